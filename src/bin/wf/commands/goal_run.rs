//! `goal run`: drives one goal with no server, or beside one.

use std::collections::HashMap;

use tokio::sync::watch;
use tokio::task::JoinSet;
use wf::engine::store::StoreError;
use wf::engine::{Control, Host, Run, now_ms};
use wf::goals::{Board, GoalStatus, Goals, LOOK_EVERY, Ready, TaskStatus};

use crate::error::{Error, Exit};
use crate::signals::on_signals;
use crate::terminal::{self, words};

pub(super) async fn run(goals: &Goals, goal: &str, json: bool) -> Result<Exit, Error> {
    let (id, signals) = (goals.board(goal).await?.goal.id, watch::Sender::new(()));
    let (mut signalled, heard) = (signals.subscribe(), signals.clone());
    on_signals(move |_| heard.send_replace(()))?;
    let (mut driving, mut shown) = (JoinSet::new(), HashMap::new());
    // A question's deadline may have passed while the goal was at rest.
    let mut is_first = true;
    let is_interrupted = loop {
        while let Some(ended) = driving.try_join_next() {
            ended.unwrap_or(Ok(()))?;
        }
        let (is_idle, next) = (driving.is_empty(), goals.next_look(&id).await?);
        if std::mem::take(&mut is_first) || next.is_some_and(|next| next <= now_ms()) {
            for order in goals.tend(&id).await? {
                let run = match goals.ready(&order).await? {
                    Ready::New(run) => Some(*run),
                    Ready::Stopped(row, overrides) => goals.take_up(&order, &row, overrides).await?,
                    Ready::Nothing => None,
                };
                run.into_iter().for_each(|run| drop(driving.spawn(drive(run, signalled.clone()))));
            }
            tell_news(&goals.board(&id).await?, &mut shown);
        } else if is_idle && next.is_none() {
            break false;
        }
        if tokio::time::timeout(LOOK_EVERY, signalled.changed()).await.is_ok() {
            break true;
        }
    };
    while let Some(ended) = driving.join_next().await {
        ended.unwrap_or(Ok(()))?;
    }
    let board = goals.board(&id).await?;
    super::goals::show(goals, &board, json).await?;
    let has = |status| board.tasks.iter().any(|task| task.status == status);
    if has(TaskStatus::Waiting) {
        terminal::note("`wf inbox` lists what waits for you");
    }
    Ok(match board.goal.status {
        _ if is_interrupted => Exit::Interrupted,
        GoalStatus::Met => Exit::Succeeded,
        GoalStatus::OutOfBudget => Exit::Failed,
        _ if has(TaskStatus::Failed) => Exit::Failed,
        GoalStatus::Active if board.tasks.iter().all(|task| task.status.is_over()) => Exit::Succeeded,
        _ => Exit::Waiting,
    })
}

async fn drive(run: Run, mut signalled: watch::Receiver<()>) -> Result<(), StoreError> {
    let host = Host::default();
    let (controls, mut driving) = (host.controls(), Box::pin(run.drive(host)));
    loop {
        tokio::select! {
            ended = &mut driving => return ended.map(drop),
            Ok(()) = signalled.changed() => controls.send(Control::Stop),
        }
    }
}

/// A line for each thing that is not as it was last shown.
fn tell_news(board: &Board, shown: &mut HashMap<String, String>) {
    let tasks = board.tasks.iter().map(|task| {
        (
            &task.id,
            format!("{:9} {} {}", task.status, words::one_line(&task.title, 60), super::tasks::note(board, task)),
        )
    });
    let next = board.next_heartbeat().filter(|next| *next > now_ms());
    let local = next.and_then(|next| jiff::Timestamp::from_millisecond(next.cast_signed()).ok());
    let beat = local.map(|at| {
        format!("the next heartbeat is at {}", at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T"))
    });
    for (id, line) in tasks.chain(beat.map(|line| (&board.goal.id, line))) {
        if shown.insert(id.clone(), line.clone()).as_ref() != Some(&line) {
            terminal::note(line.trim_end());
        }
    }
}
