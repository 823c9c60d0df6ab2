//! What an agent remembers from one visit to the next, and the board on which agents' transitions are posted.

use wf_dsl::{Text, Value, object};
use wf_engine::{Context, Failure};

use crate::kinds::prompting::{self, message};

/// The conversation with which a visit begins.
pub(super) fn opening(arguments: &Value, context: &mut Context<'_>) -> Result<Vec<Value>, Failure> {
    let memory = arguments.field("memory").as_str().unwrap_or("fresh");
    let earlier =
        context.last_output.and_then(|output| output.get("messages")?.as_list()).filter(|_| memory != "fresh");
    let mut messages = match earlier {
        None => prompting::opening(arguments)?,
        Some(earlier) if memory == "kept" => {
            earlier.iter().cloned().chain(prompting::prompt_messages(arguments)).collect()
        }
        Some(earlier) => earlier.to_vec(),
    };
    if memory == "board" {
        match (news(context, earlier.is_some()), earlier) {
            (Some(news), _) => messages.push(message("user", news)),
            (None, Some(_)) => messages.push(message("user", "It is your turn again.")),
            (None, None) => {}
        }
    }
    Ok(messages)
}

pub(super) fn post(context: &mut Context<'_>, to: &str, text: &Text) {
    let post = object! {"from": context.node.label().clone(), "to": to, "text": text.clone()};
    let board: Value = context.shared.field("board").items().iter().chain([&post]).collect();
    *context.shared = context.shared.with("board", board);
}

/// What the others have posted since this agent last did, or all of it if it does not remember that. Oldest first.
fn news(context: &Context<'_>, remembers: bool) -> Option<String> {
    let board = context.shared.field("board").items();
    let is_own = |post: &Value| post.field("from").as_str() == Some(context.node.label());
    let unseen = board.iter().rposition(is_own).filter(|_| remembers).map_or(board, |last| &board[last + 1..]);
    let line = |post: &Value| format!("[{} → {}]\n{}", post.field("from"), post.field("to"), post.field("text"));
    let lines: Vec<String> = unseen.iter().map(line).collect();
    (!lines.is_empty()).then(|| format!("Messages between the states, oldest first:\n\n{}", lines.join("\n\n")))
}
