//! Goals, tasks and previews, and the loop that drives the folder's goals.

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::Deserialize;

use super::driving::Resuming;
use super::faults::Faults;
use super::refusal::{Code, Refusal};
use super::requests::Sent;
use super::{Answer, App, Shared};
use crate::goals::{Action, Board, GoalEdit, LOOK_EVERY, Preview, PreviewStatus, Ready, Task, TaskEdit};
use crate::{Value, object};

/// A server for one run leaves goals alone.
pub(super) async fn keep_going(app: App) {
    let mut known = Faults::new(app.options.warn);
    while app.options.resumes && tokio::time::timeout(LOOK_EVERY, app.stopped()).await.is_err() {
        let mut faults = Vec::new();
        for goal in app.goals.due().await.map_err(|error| faults.push(error.to_string())).unwrap_or_default() {
            let fault = app.tend(&goal).await.err();
            faults.extend(fault.map(|refusal| format!("the goal `{goal}` cannot go on: {}", refusal.message)));
        }
        known.note(faults);
    }
}

impl Shared {
    async fn tend(self: &App, goal: &str) -> Result<(), Refusal> {
        for order in self.goals.tend(goal).await? {
            // The goal stays due, so the rest is ordered again.
            let Ok(slot) = self.slot() else { break };
            if self.driven.has(&order.run) {
                continue;
            }
            match self.goals.ready(&order).await? {
                Ready::New(run) => drop(self.launch(*run, slot, false)?),
                Ready::Stopped(row, overrides) => {
                    match self.go_on(&row, slot, Resuming { overrides, ..Resuming::default() }).await {
                        Ok(()) | Err(Refusal { code: Code::Conflict, .. }) => {}
                        Err(refusal) => self.goals.give_up(&order, refusal.message).await?,
                    }
                }
                Ready::Nothing => {}
            }
        }
        Ok(())
    }

    async fn shown_goal(&self, board: Board) -> Answer<Value> {
        Ok(Json(board.view_with_tasks(&self.goals.previews(true).await?)))
    }
}

pub(super) async fn list(State(app): State<App>) -> Answer<Value> {
    let (boards, previews) = (app.goals.boards().await?, app.goals.previews(true).await?);
    Ok(Json(object! {"goals": boards.iter().rev().map(|board| board.view(&previews)).collect::<Value>()}))
}

pub(super) async fn create(State(app): State<App>, Sent(edit): Sent<GoalEdit>) -> Answer<Value> {
    app.shown_goal(app.goals.create(edit).await?).await
}

pub(super) async fn read(State(app): State<App>, Path(goal): Path<String>) -> Answer<Value> {
    app.shown_goal(app.goals.board(&goal).await?).await
}

pub(super) async fn edit(
    State(app): State<App>,
    Path(goal): Path<String>,
    Sent(edit): Sent<GoalEdit>,
) -> Answer<Value> {
    app.shown_goal(app.goals.edit(&goal, edit).await?).await
}

pub(super) async fn add_task(
    State(app): State<App>,
    Path(goal): Path<String>,
    Sent(edit): Sent<TaskEdit>,
) -> Answer<Value> {
    Ok(Json(app.goals.add_task(&goal, edit).await?.view()))
}

#[derive(Deserialize)]
pub(super) struct Since {
    since: Option<u64>,
}

pub(super) async fn tasks(State(app): State<App>, Query(Since { since }): Query<Since>) -> Answer<Value> {
    let boards = app.goals.boards().await?;
    let tasks = boards.iter().flat_map(|board| &board.tasks).filter(|task| Some(task.updated) >= since);
    Ok(Json(object! {"tasks": tasks.map(Task::view).collect::<Value>()}))
}

pub(super) async fn act(State(app): State<App>, Path(task): Path<String>, Sent(action): Sent<Action>) -> Answer<Value> {
    Ok(Json(app.goals.act(&task, action).await?.view()))
}

pub(super) async fn assignees(State(app): State<App>) -> Answer<Value> {
    Ok(Json(object! {"assignees": Value::encode(&app.goals.assignees().await?)?}))
}

#[derive(Deserialize)]
pub(super) struct Filter {
    status: Option<PreviewStatus>,
    chat: Option<String>,
    goal: Option<String>,
}

pub(super) async fn previews(
    State(app): State<App>,
    Query(Filter { status, chat, goal }): Query<Filter>,
) -> Answer<Value> {
    let is_wanted = |preview: &&Preview| {
        status.is_none_or(|status| status == preview.status)
            && (chat.is_none() || chat == preview.chat)
            && (goal.is_none() || goal == preview.goal)
    };
    let previews = app.goals.previews(status == Some(PreviewStatus::Pending)).await?;
    Ok(Json(object! {"previews": previews.iter().filter(is_wanted).map(Preview::view).collect::<Value>()}))
}

pub(super) async fn apply(State(app): State<App>, Path(preview): Path<String>) -> Answer<Value> {
    Ok(Json(app.goals.apply(&preview).await?.view()))
}

pub(super) async fn reject(State(app): State<App>, Path(preview): Path<String>) -> Answer<Value> {
    Ok(Json(app.goals.reject(&preview).await?.view()))
}

#[derive(Deserialize)]
pub(super) struct Whose {
    goal: Option<String>,
}

pub(super) async fn usage(State(app): State<App>, Query(Whose { goal }): Query<Whose>) -> Answer<Value> {
    Ok(Json(app.goals.usage(goal.as_deref().filter(|goal| !goal.is_empty())).await?))
}
