//! `task`.

use wf::dsl::suggest::listed;
use wf::goals::{Action, Board, Goals, Named, Task, TaskStatus};
use wf::{Value, object};

use crate::error::{Error, Exit};
use crate::goal_args::{Family, TaskCommand};
use crate::place;
use crate::terminal::{self, words};

pub(super) async fn perform(Family { command, json }: Family<TaskCommand>) -> Result<Exit, Error> {
    let goals = place::goals()?;
    let (task, action) = match command.unwrap_or(TaskCommand::List { goal: None }) {
        TaskCommand::List { goal: Some(goal) } => return list(&[goals.board(&goal).await?], json),
        TaskCommand::List { goal: None } => return list(&goals.boards().await?, json),
        TaskCommand::Assignees => return assignees(&goals, json).await,
        TaskCommand::Add { goal, title, flags } => {
            let task = goals.add_task(&goal, flags.titled(Some(title))).await?;
            return print(&task, &task.id, json);
        }
        TaskCommand::Show { task } => {
            let task = goals.task(&task).await?;
            return print(&task, &described(&goals.board(&task.goal).await?, &task), json);
        }
        TaskCommand::Edit { task, title, flags } => (task, Action::Edit(flags.titled(title))),
        TaskCommand::Complete { task, result } => (task, Action::Complete { result }),
        TaskCommand::Block { task, reason } => (task, Action::Block { reason }),
        TaskCommand::Defer { task, until } => (task, Action::Defer { until }),
        TaskCommand::Reassign { task, assignee } => (task, Action::Reassign { assignee: Named::Name(assignee) }),
        TaskCommand::Retry { task } => (task, Action::Retry {}),
        TaskCommand::Cancel { task } => (task, Action::Cancel {}),
        TaskCommand::Message { task, text } => (task, Action::Message { text }),
        TaskCommand::Interrupt { task } => (task, Action::Interrupt {}),
    };
    let task = goals.act(&task, action).await?;
    print(&task, &heading(&task), json)
}

fn print(task: &Task, text: &str, json: bool) -> Result<Exit, Error> {
    if json { terminal::print_json(&task.view()) } else { terminal::print(&words::harmless(text)) }?;
    Ok(Exit::Succeeded)
}

fn heading(Task { title, id, status, assignee, .. }: &Task) -> String {
    format!("{title} · {id} · {status} · {assignee}")
}

fn described(board: &Board, task: &Task) -> String {
    let facts = [
        ("goal", board.goal.title.clone()),
        ("description", task.description.clone()),
        ("priority", task.priority.to_string()),
        ("needs", listed(board.needs_of(task).map(|need| &need.title), "and")),
        ("note", task.reason.clone().or(task.result.is_none().then(|| note(board, task))).unwrap_or_default()),
        ("messages", task.messages.join("\n")),
        ("run", task.run.clone().unwrap_or_default()),
        ("result", task.result.clone().unwrap_or_default()),
    ];
    let facts = facts.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("\n{label}: {text}"));
    heading(task) + &facts.collect::<String>()
}

/// Why it is not running, or what came of it.
pub(super) fn note(board: &Board, task: &Task) -> String {
    let open: Vec<_> =
        board.needs_of(task).filter(|need| need.status != TaskStatus::Done).map(|it| &it.title).collect();
    let note = match (task.reason.as_ref().or(task.result.as_ref()), task.not_before) {
        (Some(text), _) => text.clone(),
        (_, Some(time)) => format!("starts {}", words::from_now(time)),
        _ if task.status == TaskStatus::Queued && !open.is_empty() => format!("after {}", listed(open, "and")),
        _ => String::new(),
    };
    words::one_line(&note, 120)
}

pub(super) fn rows(boards: &[Board]) -> String {
    let row = |board: &Board, task: &Task| {
        let (title, assignee) = (words::one_line(&task.title, 50), words::one_line(&task.assignee.to_string(), 30));
        [task.id.clone(), task.status.to_string(), title, assignee, task.priority.to_string(), note(board, task)]
    };
    let header = ["TASK", "STATUS", "TITLE", "ASSIGNEE", "PRIORITY", "NOTE"];
    let rows = boards.iter().flat_map(|board| board.tasks.iter().map(move |task| row(board, task)));
    words::table(header, rows)
}

fn list(boards: &[Board], json: bool) -> Result<Exit, Error> {
    let tasks: Value = boards.iter().flat_map(|board| &board.tasks).map(Task::view).collect();
    if json {
        terminal::print_json(&object! {"tasks": tasks})?;
    } else if tasks.items().is_empty() {
        terminal::note("there are no tasks; `wf task add GOAL TITLE` adds one");
    } else {
        terminal::print(&rows(boards))?;
    }
    Ok(Exit::Succeeded)
}

async fn assignees(goals: &Goals, json: bool) -> Result<Exit, Error> {
    let assignees = goals.assignees().await?;
    if json {
        terminal::print_json(&serde_json::json!({"assignees": assignees}))?;
    } else {
        assignees.iter().try_for_each(|listed| terminal::print(&words::harmless(&listed.assignee.to_string())))?;
    }
    Ok(Exit::Succeeded)
}
