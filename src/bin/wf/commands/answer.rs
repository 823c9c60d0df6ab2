//! `answer`: to a run that waits, or through the mailbox to one that another process drives.

use std::time::Duration;

use wf::dsl::suggest::suggest;
use wf::engine::store::{Mail, RunRow, StoreError};
use wf::engine::{Control, Overrides, Waiting, now_ms};
use wf::{Status, Store};

use super::running::{engine_of, take_up};
use crate::args::OutputFlags;
use crate::error::{Error, Exit};
use crate::place;
use crate::session::{self, Session};
use crate::terminal::words;

pub(super) const POLL_EVERY: Duration = Duration::from_millis(50);

pub(super) async fn answer(
    run: &str,
    text: String,
    to: Option<&str>,
    overrides: Overrides,
    output: OutputFlags,
) -> Result<Exit, Error> {
    let store = place::store()?;
    let row = store.find(run).await?;
    let waiting = pick(&row, to)?;
    let engine = engine_of(&row, None)?;
    // The answer may be quoted in an error or put into the mailbox, and no secret may reach either.
    let text = place::replay(&store, &row, None).await?.secrets(engine.settings()).mask_text(&text);
    waiting.read(&text)?;
    let resume = || take_up(&store, &row, &engine, None, overrides.clone());
    match resume().await {
        Err(Error::Store(StoreError::Owned(_))) => {}
        run => {
            return Session { first: Some(Control::Answer { to: waiting.id.clone(), text }), ..Session::default() }
                .drive(run?, output)
                .await;
        }
    }
    let answered = || Error::Usage(format!("`{}` has just been answered by someone else", waiting.id));
    let mail = store.post(&row, &Mail::Answer { to: waiting.id.clone(), text }).await?.ok_or_else(answered)?;
    while store.is_unread(mail).await? {
        match resume().await {
            Err(Error::Store(StoreError::Owned(_))) => tokio::time::sleep(POLL_EVERY).await,
            // Its process has read the answer and stopped, since the last look.
            _ if !store.is_unread(mail).await? => break,
            // Its process has stopped without reading the answer, so this one reads it.
            run => return Session::default().drive(run?, output).await,
        }
    }
    follow(&store, &row.id, output).await
}

/// Waits while another process goes on with the run, until it stops or has another question.
async fn follow(store: &Store, run: &str, output: OutputFlags) -> Result<Exit, Error> {
    loop {
        let mut row = store.find(run).await?;
        if row.is_driven && row.standing.waiting.is_empty() {
            tokio::time::sleep(POLL_EVERY).await;
            continue;
        }
        if row.standing.status == Status::Running {
            row.standing.status = Status::Waiting;
        }
        return session::conclude(&place::replay(store, &row, None).await?.report_of(&row), output, false);
    }
}

fn pick<'a>(RunRow { id: run, standing, .. }: &'a RunRow, to: Option<&str>) -> Result<&'a Waiting, Error> {
    let all = &standing.waiting;
    let Some(first) = all.first() else {
        let next = if matches!(standing.status, Status::Failed | Status::Interrupted) {
            format!("; go on with: wf resume {run}")
        } else {
            String::new()
        };
        return Err(Error::Usage(format!(
            "the run `{run}` waits for nothing: its status is {}{next}",
            standing.status
        )));
    };
    let waiting = match to {
        None => first,
        Some(to) => all
            .iter()
            .find(|waiting| waiting.id == to || *waiting.address == *to || *waiting.node == *to)
            .ok_or_else(|| {
                Error::Usage(format!(
                    "nothing called `{to}` waits in the run `{run}`; {}",
                    suggest(to, "ids", all.iter().map(|waiting| &waiting.id))
                ))
            })?,
    };
    match waiting.deadline.filter(|deadline| *deadline <= now_ms()) {
        Some(deadline) => {
            let (node, when) = (&waiting.node, words::from_now(deadline));
            Err(Error::Usage(format!(
                "`{node}` timed out {when}, so the answer comes too late; go on with: wf resume {run}"
            )))
        }
        None => Ok(waiting),
    }
}
