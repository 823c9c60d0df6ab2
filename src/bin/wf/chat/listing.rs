//! The list of saved chats.

use serde::Serialize;
use wf::Store;
use wf::chat::{self, Listed};

use crate::error::Error;
use crate::terminal::{self, words};

#[derive(Serialize)]
struct Titled {
    #[serde(flatten)]
    chat: Listed,
    title: String,
}

pub(super) async fn list(store: &Store, json: bool) -> Result<(), Error> {
    let mut chats = Vec::new();
    for chat in chat::list(store).await? {
        // One damaged chat does not hide the others.
        chats.push(Titled { title: chat.title(store).await.unwrap_or_else(|error| error.to_string()), chat });
    }
    if json {
        return terminal::print_json(&serde_json::json!({"chats": chats}));
    }
    if chats.is_empty() {
        terminal::note("there are no chats yet");
        return Ok(());
    }
    let row = |Titled { chat, title }: &Titled| {
        let folder = words::one_line(&chat.folder.file_name().unwrap_or_default().to_string_lossy(), 20);
        [chat.id.clone(), chat.turns.to_string(), words::from_now(chat.updated), folder, words::one_line(title, 50)]
    };
    let header = ["CHAT", "TURNS", "LAST", "FOLDER", "BEGAN WITH"];
    terminal::print(&words::table(header, chats.iter().map(row)))
}
