//! `answer`: to a run that waits, or through the mailbox to one that another process drives.

use wf::engine::batch::Which;
use wf::engine::store::{Mail, RunRow};
use wf::engine::{Control, Overrides};
use wf::stored::{self, POLL_EVERY};
use wf::{Engine, Status, Store};

use super::batch;
use super::running::engine_of;
use crate::args::{BatchFlags, OutputFlags};
use crate::error::{Error, Exit};
use crate::place;
use crate::session::{self, Session};
use crate::terminal;

pub(super) async fn answer(
    run: &str,
    text: String,
    to: Option<&str>,
    overrides: Overrides,
    output: OutputFlags,
) -> Result<Exit, Error> {
    let store = place::store()?;
    let row = store.find(run).await?;
    let batch = match (&row.batch, row.index()) {
        (None, None) => None,
        _ => Some(store.find(row.batch_id()).await?),
    };
    let row = stored::asking(&store, row, to).await?;
    let waiting = stored::pick(&row, to)?;
    let engine = engine_of(&row, None)?;
    // The answer may be quoted in an error or put into the mailbox, and no secret may reach either.
    let text = place::replay(&store, &row, None).await?.secrets(engine.settings()).mask_text(&text);
    waiting.read(&text)?;
    if let Some(batch) = batch {
        let mail = Mail::Answer { to: waiting.id.clone(), text };
        return answer_row(&store, &batch, &row, &mail, &engine, overrides, output).await;
    }
    let resume = async || engine.take_up(&store, &row, None, overrides.clone()).await.map_err(Error::from);
    match resume().await {
        Err(error) if error.is_owned() => {}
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
            Err(error) if error.is_owned() => tokio::time::sleep(POLL_EVERY).await,
            // Its process has read the answer and stopped, since the last look.
            _ if !store.is_unread(mail).await? => break,
            // Its process has stopped without reading the answer, so this one reads it.
            run => return Session::default().drive(run?, output).await,
        }
    }
    follow(&store, &row.id, output).await
}

/// The answer goes by the row's mailbox, whichever process drives the batch.
async fn answer_row(
    store: &Store,
    parent: &RunRow,
    row: &RunRow,
    mail: &Mail,
    engine: &Engine,
    overrides: Overrides,
    output: OutputFlags,
) -> Result<Exit, Error> {
    let out = batch::apply(&BatchFlags::default(), &mut parent.batch.clone().unwrap_or_default())?;
    let resume = || async {
        match engine.take_up_batch(store, parent, Which::Unfinished, None, overrides.clone()).await.map_err(Error::from)
        {
            Err(error) if error.is_owned() => Ok(None),
            taken => taken.map(Some),
        }
    };
    let mut taken = resume().await?;
    let answered = || Error::Usage(format!("`{}` has just been answered by someone else", row.id));
    let mail = store.post(row, mail).await?.ok_or_else(answered)?;
    while taken.is_none() && store.is_unread(mail).await? {
        tokio::time::sleep(POLL_EVERY).await;
        taken = match resume().await {
            Err(_) if !store.is_unread(mail).await? => None,
            taken => taken?,
        };
    }
    if let Some(taken) = taken {
        return batch::drive(taken, engine, out, false, output).await;
    }
    terminal::note(&format!("`{}` has the answer, and goes on in the process that drives the batch", row.id));
    Ok(Exit::Succeeded)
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
        return session::conclude_stored(store, &row, output).await;
    }
}
