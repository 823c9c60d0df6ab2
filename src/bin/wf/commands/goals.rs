//! `goal`.

use std::fmt::Write as _;

use wf::goals::{Board, Goal, GoalEdit, GoalStatus, Goals};
use wf::{Value, object};

use super::{goal_run, tasks};
use crate::error::{Error, Exit};
use crate::goal_args::{Family, GoalCommand};
use crate::terminal::{self, words};
use crate::{chat, place};

pub(super) async fn perform(Family { command, json }: Family<GoalCommand>) -> Result<Exit, Error> {
    let goals = place::goals()?;
    let set = |status| GoalEdit { status: Some(status), ..GoalEdit::default() };
    let board = match command.unwrap_or(GoalCommand::List) {
        GoalCommand::List => return list(&goals, json).await,
        GoalCommand::Run { goal } => return goal_run::run(&goals, &goal, json).await,
        GoalCommand::Chat { goal } => return chat::about(goals.board(&goal).await?.goal).await,
        GoalCommand::Files { goal } => return files(&goals, &goals.board(&goal).await?.goal, json),
        GoalCommand::New { title, flags } => {
            let board = goals.create(flags.titled(Some(title))).await?;
            if !json {
                terminal::print(&board.goal.id)?;
                terminal::note(&format!(
                    "add tasks with `wf task add {0} TITLE`; `wf goal run {0}` or `wf serve` drives it",
                    board.goal.id
                ));
                return Ok(Exit::Succeeded);
            }
            board
        }
        GoalCommand::Show { goal } => goals.board(&goal).await?,
        GoalCommand::Edit { goal, title, flags } => goals.edit(&goal, flags.titled(title)).await?,
        GoalCommand::Pause { goal } => goals.edit(&goal, set(GoalStatus::Paused)).await?,
        GoalCommand::Resume { goal } => goals.edit(&goal, set(GoalStatus::Active)).await?,
        GoalCommand::Met { goal } => goals.edit(&goal, set(GoalStatus::Met)).await?,
    };
    show(&goals, &board, json).await.map(|()| Exit::Succeeded)
}

async fn list(goals: &Goals, json: bool) -> Result<Exit, Error> {
    let (boards, previews) = (goals.boards().await?, goals.previews(true).await?);
    let row = |board: &Board| {
        let (goal, spent) = (&board.goal, board.spent());
        let over = board.tasks.iter().filter(|task| task.status.is_over()).count();
        let (tasks, cost) = (format!("{over}/{}", board.tasks.len()), words::cost(&spent).unwrap_or_default());
        [
            goal.id.clone(),
            goal.status.to_string(),
            words::one_line(&goal.title, 60),
            tasks,
            spent.tokens().to_string(),
            cost,
        ]
    };
    if json {
        terminal::print_json(
            &object! {"goals": boards.iter().rev().map(|board| board.view(&previews)).collect::<Value>()},
        )?;
    } else if boards.is_empty() {
        terminal::note("this folder has no goals; `wf goal new TITLE` makes one");
    } else {
        let header = ["GOAL", "STATUS", "TITLE", "DONE", "TOKENS", "COST"];
        terminal::print(&words::table(header, boards.iter().rev().map(row)))?;
    }
    Ok(Exit::Succeeded)
}

pub(super) async fn show(goals: &Goals, board: &Board, json: bool) -> Result<(), Error> {
    if json {
        return terminal::print_json(&board.view_with_tasks(&goals.previews(true).await?));
    }
    let Goal { id, title, description, status, reason, budget, heartbeat_ms, .. } = &board.goal;
    let mut text = format!("{title} · {id} · {status}\n");
    for line in [description].into_iter().chain(reason).filter(|line| !line.is_empty()) {
        let _ = writeln!(text, "{line}");
    }
    let spent = words::usage(&board.spent()).unwrap_or_else(|| "nothing".to_owned());
    let _ = writeln!(text, "budget: {budget}\nspent: {spent}\nfiles: {}", board.goal.folder());
    if let Some(every) = heartbeat_ms {
        let next = board.next_heartbeat().map(|next| format!(", due {}", words::from_now(next)));
        let _ = writeln!(text, "heartbeat: every {}{}", words::time(*every), next.unwrap_or_default());
    }
    if !board.tasks.is_empty() {
        let _ = write!(text, "\n{}", tasks::rows(std::slice::from_ref(board)));
    }
    terminal::print(&words::harmless(&text))
}

fn files(goals: &Goals, goal: &Goal, json: bool) -> Result<Exit, Error> {
    let files = goals.files(goal);
    if json {
        terminal::print_json(&serde_json::json!({"folder": goal.folder(), "files": files}))?;
    } else if files.is_empty() {
        terminal::note(&format!("there are no files in `{}` yet", goal.folder()));
    } else {
        files
            .iter()
            .try_for_each(|file| terminal::print(&words::harmless(&format!("{}/{}", goal.folder(), file.path))))?;
    }
    Ok(Exit::Succeeded)
}
