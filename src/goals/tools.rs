//! The tools by which a chat's assistant sees goals and proposes changes. Neither changes anything.
//!
//! Every engine has them, so that any process can replay or resume a turn.

use std::path::PathBuf;
use std::sync::Arc;

use wf_dsl::catalogue::{Keys, ToolSignature};
use wf_dsl::{literal, shorten};
use wf_engine::{BoxFuture, Call};
use wf_nodes::tools::{ToolOutput, ToolRequest};

use super::{Board, Error, Goal, Goals, Task};
use crate::{Failure, FailureKind, Form, Store, Tool, Value, chat, object};

// They are in stored runs, and so never change.
const PROPOSE: &str = "propose";
const LIST: &str = "list_goals";
pub(crate) const TOOLS: [&str; 2] = [PROPOSE, LIST];

const GUIDE: &str = "For work that is to go on by itself or be handed to someone (a goal, a task, a schedule), call \
    `propose`. Nothing changes until the user applies the preview, so never say that it is done.";
const LONGEST_EXCERPT: usize = 2000;

/// The entries for the assistant's `tools`, and what to add to its system prompt, as a template.
pub(crate) fn for_chat(store: &Store, goal: Option<&Goal>) -> (Vec<Value>, String) {
    let home = std::path::absolute(store.home()).unwrap_or_else(|_| store.home().to_owned());
    let entry = |name| object! {"name": name, "store": literal(&home.to_string_lossy()), "run": "{{ run.id }}"};
    let about = goal.map(|goal| {
        let (Goal { id, title, description, .. }, folder) = (goal, goal.folder());
        literal(&format!(
            "\n\nThis chat is about the goal `{id}`, whose files are in `{folder}`: {title}\n{description}"
        ))
    });
    (TOOLS.map(entry).into(), format!(" {GUIDE}{}", about.unwrap_or_default()))
}

pub(crate) fn tools() -> impl Iterator<Item = Arc<dyn Tool>> {
    TOOLS.into_iter().map(|name| Arc::new(Desk(name)) as _)
}

struct Desk(&'static str);

fn parameters_of_propose() -> Value {
    let of = |kind: &str, description: &str| object! {"type": kind, "description": description};
    let task = object! {
        "title": of("string", "Of the goal or the task: one line."),
        "description": of("string", "All that whoever does the work must know."),
        "priority": of("integer", "Of a task. Higher goes first; 0 by default."),
        "needs": of("array", "Of a task: the ids or titles of those whose results it waits for.").with("items", object! {"type": "string"}),
        "assignee": of("string", "Of a task: `assistant` (the default), an outside agent's name or a workflow's path."),
    };
    let choice = |names: &[&str]| object! {"type": "string", "enum": names.iter().copied().collect::<Value>()};
    let amounts = object! {"cost": object! {"type": "number"}, "tokens": object! {"type": "integer"}};
    let others = object! {
        "type": choice(&["create_goal", "update_goal", "add_task", "update_task", "schedule"]),
        "goal": of("string", "For update_goal and add_task: its id. By default this chat's goal."),
        "task": of("string", "For update_task: its id."),
        "budget": of("object", "Of a goal: the most that it may spend.").with("properties", amounts),
        "heartbeat": of("string", "Of a goal: how often a planner adds tasks until it is met, such as `1h`; or `off`."),
        "status": choice(&["active", "paused", "met"]).with("description", "For update_goal."),
        "tasks": of("array", "Of a goal: tasks to add.").with("items", object! {"type": "object", "properties": &task}),
        "name": of("string", "Of a schedule: a few words."),
        "cron": of("string", "Of a schedule: five fields, such as `0 9 * * *` for each day at 9:00."),
        "tz": of("string", "Of a schedule: such as `Europe/Paris`. By default the user's."),
        "prompt": of("string", "Of a schedule: what to do each time. It does not see this chat."),
        "workflow": of("string", "Of a schedule: the path of a workflow to run in place of the assistant."),
    };
    let properties = Value::object(others.fields().iter().chain(task.fields()).cloned());
    object! {"type": "object", "properties": properties, "required": vec![Value::from("type")]}
}

impl Tool for Desk {
    fn signature(&self) -> ToolSignature {
        let (description, parameters) = match self.0 {
            PROPOSE => (
                "Shows the user a preview of one change, to apply or reject. Give only the arguments that its `type` takes.",
                parameters_of_propose(),
            ),
            _ => (
                "Lists the goals with their tasks and results, the assignees, and what came of this chat's previews.",
                object! {"type": "object", "properties": object! {}},
            ),
        };
        let options = Keys::default().optional("store", Form::Text).optional("run", Form::Text);
        ToolSignature { options, ..ToolSignature::new(self.0, description, parameters) }
    }

    fn call<'a>(&'a self, request: ToolRequest, call: &'a Call) -> BoxFuture<'a, Result<ToolOutput, Failure>> {
        let answer = async move {
            let home = request.options.field("store").as_str().map(PathBuf::from).or_else(wf_nodes::settings::home);
            let home = home.ok_or_else(|| Error::Unfit("there is no home folder for goals; set WF_HOME".to_owned()))?;
            let goals = Goals::new(Store::open(&home)?, call.setting.folder.clone());
            let run = request.options.field("run").as_str();
            if self.0 == LIST {
                return goals.overview(run.unwrap_or_default()).await;
            }
            let preview = goals.propose(&call.setting.secrets.mask(&request.arguments), run).await?;
            let note = "Nothing has changed yet. The user now sees this preview, and may apply or reject it.";
            Ok(object! {"preview": preview.id, "title": preview.title, "note": note})
        };
        Box::pin(async move {
            let data = answer.await.map_err(|error: Error| Failure::new(FailureKind::Tool, error.to_string()))?;
            Ok(ToolOutput { text: data.to_string(), data })
        })
    }
}

impl Goals {
    async fn overview(&self, run: &str) -> Result<Value, Error> {
        let excerpt = |text: &str| shorten(text, LONGEST_EXCERPT);
        let task = |task: &Task| task.outline().with("result", task.result.as_deref().map(excerpt));
        let goal = |board: &Board| {
            let Goal { id, title, description, status, reason, budget, heartbeat_ms, .. } = &board.goal;
            object! {
                "id": id.as_str(),
                "title": title.as_str(),
                "description": excerpt(description),
                "status": status.to_string(),
                "reason": reason.as_deref(),
                "budget": budget.to_string(),
                "heartbeat": heartbeat_ms.map(crate::words::time),
                "folder": board.goal.folder(),
                "tasks": board.tasks.iter().map(task).collect::<Value>(),
            }
        };
        let (chat, previews) = (chat::turn_named(run).map(|(chat, _)| chat), self.previews(false).await?);
        let own = previews.iter().filter(|preview| preview.chat.as_deref() == chat);
        let own = own.map(|it| object! {"title": &*it.title, "status": Value::encode(&it.status).unwrap_or_default()});
        Ok(object! {
            "assignees": self.assignees().await?.iter().map(|listed| listed.assignee.to_string()).collect::<Value>(),
            "previews": own.collect::<Value>(),
            "goals": self.boards().await?.iter().rev().map(goal).collect::<Value>(),
        })
    }
}
