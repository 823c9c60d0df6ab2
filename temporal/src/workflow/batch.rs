//! Spreads the rows of a batch over child workflows.

use std::collections::BTreeMap;
use std::task::Context;

use futures_util::FutureExt as _;
use futures_util::future::LocalBoxFuture;
use temporalio_common::data_converters::RawValue;
use temporalio_sdk::{ChildWorkflowOptions, SignalWorkflowOptions, WorkflowContext};
use wf_engine::remote::{Baton, Letter, Pause, Spread, Turn};

use super::watch::{Watch, detached};
use super::{Ended, HasDesk, RowWorkflow, TASK_TIMEOUT, post_memo};
use crate::wire::{Job, Phase, pack, size_in_history, unpack};

/// Continuing as new waits for every row that runs, so a batch does it later than the server suggests.
const MOST_EVENTS: u32 = 10_000;
const MOST_BYTES: usize = 8 << 20;
/// A row that had not started when it was told to stop is told again.
const TELL_AGAIN_MS: u64 = 10_000;

/// Each gives nothing if its workflow has failed or was terminated.
#[derive(Default)]
struct Children<'a> {
    running: BTreeMap<u32, (String, LocalBoxFuture<'a, Option<RawValue>>)>,
    ended: Vec<(u32, Option<RawValue>)>,
    /// What the rows have added to the history.
    bytes: usize,
}

impl Children<'_> {
    fn poll(&mut self, cx: &mut Context<'_>) -> bool {
        self.running
            .retain(|index, (_, child)| child.poll_unpin(cx).map(|row| self.ended.push((*index, row))).is_pending());
        !self.ended.is_empty()
    }
}

pub(super) async fn spread<W: HasDesk>(watch: &mut Watch<'_, W>, job: &mut Job) -> Ended {
    let context = watch.context;
    let mut spread = match std::mem::take(&mut job.phase) {
        Phase::Spreading(spread) => *spread,
        _ => Spread::default(),
    };
    spread.take_up(&mut job.dossier, watch.now());
    let (mut children, mut told_ms) = (Children::default(), 0);
    loop {
        let now = watch.now();
        for (index, row) in std::mem::take(&mut children.ended) {
            children.bytes += row.as_ref().map_or(0, size_in_history);
            spread.ended(&mut job.dossier, index, row.and_then(|row| unpack(&row).ok()));
        }
        watch.letters().into_iter().for_each(|letter| spread.hear(&mut job.dossier, letter, now));
        let mut due = spread.tick(&mut job.dossier, now);
        let is_full = context.history_length() > MOST_EVENTS || children.bytes > MOST_BYTES;
        if spread.is_over() {
            let pause = std::mem::take(&mut spread).finish(&mut job.dossier);
            post_memo(context, &job.dossier);
            let Pause::Until(due) = pause else { return Ended::Stopped(None) };
            if is_full {
                return Ended::HistoryIsFull;
            }
            watch.until(&mut job.dossier, due, |_| false).await;
            spread.take_up(&mut job.dossier, watch.now());
            post_memo(context, &job.dossier);
            continue;
        }
        if spread.is_stopping() && told_ms + TELL_AGAIN_MS <= now {
            told_ms = now;
            children.running.values().for_each(|(id, _)| stop(context, id));
        }
        if spread.is_stopping() {
            due = Some(told_ms + TELL_AGAIN_MS);
        }
        if is_full && children.running.is_empty() {
            job.phase = Phase::Spreading(spread.into());
            return Ended::HistoryIsFull;
        }
        while !is_full
            && watch.has_room()
            && let Some(turn) = spread.next(&mut job.dossier)
        {
            let Turn { index, dossier, letter, allowance } = turn;
            let (id, of_batch) = (dossier.summary.id.clone(), job.dossier.records.clone());
            let baton = Baton { allowance, ..Baton::default() };
            let row = pack(&Job { of_batch, baton, ..Job::new(dossier, letter, job.heartbeat_ms) });
            watch.count(&row);
            children.bytes += size_in_history(&row);
            children.running.insert(index, (id.clone(), start(context, id, row)));
        }
        let due = if watch.has_room() { due } else { Some(now) };
        watch.until(&mut job.dossier, due, |cx| children.poll(cx)).await;
    }
}

fn start<W>(context: &WorkflowContext<W>, id: String, row: RawValue) -> LocalBoxFuture<'_, Option<RawValue>> {
    let options =
        ChildWorkflowOptions::builder().workflow_id(id).task_timeout(TASK_TIMEOUT).cancellation_token(detached());
    let starting = context.start_child_workflow(RowWorkflow::run, row, options.build());
    Box::pin(async move { starting.await.ok()?.result().await.ok() })
}

fn stop<W>(context: &WorkflowContext<W>, row: &str) {
    let letter = pack(&Letter { stops: true, ..Letter::default() });
    let options = SignalWorkflowOptions::builder().cancellation_token(detached()).build();
    // It is sent whether or not anything awaits the reply.
    let _ = context.external_workflow(row, None).signal(RowWorkflow::letter, letter, options).now_or_never();
}
