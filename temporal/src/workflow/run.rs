//! Steps one run, from stop to stop, for as long as it only waits for a person.

use std::time::Duration;

use temporalio_common::RetryPolicy;
use temporalio_sdk::LocalActivityOptions;
use wf_engine::Status;
use wf_engine::remote::{Dossier, Hosted, Letter, Pause, Stage};
use wf_engine::scheduler::Surroundings;
use wf_engine::store::Record;

use super::flights::{Flights, why};
use super::watch::{Watch, detached};
use super::{Ended, HasDesk, TASK_TIMEOUT, post_memo};
use crate::activities::Activities;
use crate::wire::{Job, Phase, pack, unpack};

pub(super) async fn host<W: HasDesk>(watch: &mut Watch<'_, W>, job: &mut Job) -> Result<Ended, String> {
    let (context, mut reached) = (watch.context, None);
    if let Phase::New = job.phase {
        job.dossier.cut_off();
        job.phase = Phase::Stopped(None);
    }
    loop {
        if let Phase::Running = job.phase {
            let stage = stage(watch, job, &[])?;
            match drive(watch, job, stage).await? {
                Ended::Stopped(limit) => reached = limit,
                full @ Ended::HistoryIsFull => return Ok(full),
            }
        }
        let mut letters = watch.letters().into_iter();
        if matches!(job.phase, Phase::Stopped(Some(due)) if due <= watch.now()) && letters.len() == 0 {
            letters = vec![Letter::wake()].into_iter();
        }
        if let Some(mut letter) = letters.find_map(|letter| job.dossier.receive(letter, watch.now())) {
            let opening = std::mem::take(&mut letter.opening);
            if !job.dossier.records.is_empty() {
                post_memo(context, &job.dossier);
            }
            job.baton.redo = letter.redo;
            watch.put_back([letter].into_iter().chain(letters));
            let stage = stage(watch, job, &opening)?;
            let found = survey(watch, job, &stage).await?;
            job.dossier.open(opening, &found, watch.now());
            match drive(watch, job, stage).await? {
                Ended::Stopped(limit) => reached = limit,
                full @ Ended::HistoryIsFull => return Ok(full),
            }
            continue;
        }
        post_memo(context, &job.dossier);
        let Phase::Stopped(due) = job.phase else { continue };
        if W::IS_ROW || job.dossier.status() != Status::Waiting {
            return Ok(Ended::Stopped(reached));
        } else if context.continue_as_new_suggested() {
            return Ok(Ended::HistoryIsFull);
        }
        watch.until(&mut job.dossier, due, |_| false).await;
    }
}

fn stage<W: HasDesk>(watch: &Watch<'_, W>, job: &Job, opening: &[Record]) -> Result<Stage, String> {
    let (machine, summary) = (watch.context.state(|workflow| workflow.desk().machine.clone()), &job.dossier.summary);
    let registry = machine.ok_or("the worker has no settings")?.equip(&summary.folder, &summary.file)?.registry;
    Stage::new(&job.dossier, opening, &job.of_batch, registry).map_err(|error| error.to_string())
}

async fn survey<W: HasDesk>(watch: &Watch<'_, W>, job: &mut Job, stage: &Stage) -> Result<Surroundings, String> {
    if !stage.site.needs_survey() {
        return Ok(Surroundings::default());
    }
    let options = LocalActivityOptions::builder()
        .start_to_close_timeout(TASK_TIMEOUT)
        .retry_policy(RetryPolicy::builder().maximum_attempts(3).build())
        .cancellation_token(detached());
    let found = watch.context.execute_local_activity(Activities::survey, pack(&stage.site), options.build());
    // With settings that the worker cannot read, the first effect fails and says so.
    watch.showing(&mut job.dossier, found).await.map_or_else(|_| Ok(Surroundings::default()), |found| unpack(&found))
}

/// The run counts as running until its `state` is kept, so that whoever sees it succeed finds that too.
async fn bequeath<W: HasDesk>(watch: &Watch<'_, W>, dossier: &mut Dossier) {
    let options = LocalActivityOptions::builder().start_to_close_timeout(TASK_TIMEOUT).cancellation_token(detached());
    let kept = watch.context.execute_local_activity(Activities::bequeath, pack(&dossier.bequests), options.build());
    let status = std::mem::replace(&mut dossier.summary.standing.status, Status::Running);
    // It is tried until it is done or refused.
    match watch.showing(dossier, kept).await {
        Ok(()) => dossier.summary.standing.status = status,
        Err(error) => dossier.fail_to_bequeath(&why(&error)),
    }
}

/// Until the run stops, or the history is full and nothing is under way.
async fn drive<W: HasDesk>(watch: &mut Watch<'_, W>, job: &mut Job, stage: Stage) -> Result<Ended, String> {
    let mut hosted = Hosted::new(stage, &job.dossier, job.baton, watch.now())
        .map_err(|error| format!("{error}; start a worker of the wf that began it, and it goes on"))?;
    let mut flights = Flights::new(watch.context, Duration::from_millis(job.heartbeat_ms));
    let drains = |watch: &Watch<'_, W>| watch.context.continue_as_new_suggested();
    let ended = loop {
        hosted.set_time(watch.now());
        flights.land(&mut hosted, &mut job.dossier);
        watch.letters().into_iter().for_each(|letter| hosted.hear(letter));
        let (orders, pause) = hosted.step(&mut job.dossier, drains(watch));
        flights.obey(orders, &hosted, &job.dossier);
        let is_held_up = flights.send(watch, &job.dossier);
        match pause {
            Pause::Until(due) => {
                let due = if is_held_up { Some(watch.now()) } else { due };
                watch.until(&mut job.dossier, due, |cx| flights.poll(cx)).await;
            }
            Pause::Drained => {
                job.phase = Phase::Running;
                break Ended::HistoryIsFull;
            }
            Pause::Stopped(due) => {
                job.phase = Phase::Stopped(due);
                break Ended::Stopped(hosted.reached());
            }
        }
    };
    job.baton = hosted.baton();
    job.dossier.home.iter_mut().for_each(|home| home.is_awaited = false);
    watch.put_back(hosted.unheard());
    if !W::IS_ROW && !job.dossier.bequests.is_empty() {
        bequeath(watch, &mut job.dossier).await;
    }
    watch.showing(&mut job.dossier, flights.finish()).await;
    Ok(ended)
}
