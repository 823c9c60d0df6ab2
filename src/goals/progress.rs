//! How a board follows its runs, and what it starts next. Nothing here reads a clock or the store.

use std::collections::{HashMap, HashSet};

use wf_engine::store::{Charge, Standing};
use wf_engine::{Limit, RunError};

use super::model::Attempt;
use super::next::{Quota, pick, ready};
use super::roster::Roster;
use super::{Board, Budget, GoalStatus, TaskStatus};
use crate::{Status, Value, words};

/// A process that dies tells nobody, so a goal with a run under way is looked at this often.
const CRASH_CHECK_MS: u64 = 3000;

/// What has been read from the journals of the runs that have succeeded.
#[derive(Default)]
pub(super) struct Harvest {
    pub(super) outputs: HashMap<String, Value>,
    /// There if a planner's is among them.
    pub(super) roster: Roster,
}

/// How the run of an attempt stands.
#[derive(PartialEq)]
pub(super) enum Fate {
    /// It has yet to be started, or to be taken up again.
    Idle,
    Running,
    Waiting(String),
    Succeeded,
    /// Its share of the budget was too little. This much of it was left.
    Short(Budget),
    Failed(String),
    Cancelled,
}

impl Board {
    pub(super) fn fate(&self, attempt: &Attempt) -> Fate {
        let Some(Charge { standing, updated, is_driven, is_removed, has_message, .. }) = self.runs.get(&attempt.run)
        else {
            return Fate::Idle;
        };
        let Standing { status, waiting, error, usage, .. } = standing;
        let is_overdue = waiting.iter().filter_map(|asked| asked.deadline).any(|deadline| deadline <= self.read_at);
        match (status, waiting.first(), error) {
            (Status::Succeeded, ..) => Fate::Succeeded,
            (Status::Cancelled, ..) => Fate::Cancelled,
            (Status::Failed, _, Some(error)) if !is_driven && attempt.seen != Some(*updated) => {
                shortage(error, attempt.limit, Budget::of(*usage))
                    .map_or_else(|| Fate::Failed(error.message.clone()), Fate::Short)
            }
            _ if *is_removed => Fate::Failed("its run was removed before it had ended".to_owned()),
            // A message may be the instruction that it waits for.
            (_, Some(asked), _) if *is_driven || *status == Status::Waiting && !has_message && !is_overdue => {
                Fate::Waiting(words::harmless(&wf_dsl::shorten(&asked.question.prompt, 500)))
            }
            _ if *is_driven => Fate::Running,
            _ => Fate::Idle,
        }
    }

    /// Brings the goal and its tasks up to date with their runs and the time. It starts nothing.
    pub(super) fn settle(&mut self, harvest: &Harvest, now: u64) {
        for at in 0..self.tasks.len() {
            self.follow_run(at, harvest);
        }
        let cancelled = self.tasks.iter().filter(|task| task.status == TaskStatus::Cancelled);
        let cancelled: HashMap<String, String> = cancelled.map(|task| (task.id.clone(), task.title.clone())).collect();
        for at in 0..self.tasks.len() {
            if self.tasks[at].not_before.is_some_and(|time| time <= now) {
                self.put(at, TaskStatus::Queued, None);
            }
            let task = &self.tasks[at];
            let lost = task.needs.iter().find_map(|need| cancelled.get(need));
            if let Some(lost) = lost.filter(|_| task.status == TaskStatus::Queued) {
                let reason = format!("it needs `{lost}`, which is cancelled; retry it to go on without");
                self.put(at, TaskStatus::Blocked, Some(reason));
            }
        }
        self.follow_heartbeat(harvest, now);
    }

    /// A task that has failed still follows its run, as a person may resume that.
    fn follow_run(&mut self, at: usize, harvest: &Harvest) {
        let Some(attempt) = self.tasks[at].attempt.clone() else { return };
        let (fate, run) = (self.fate(&attempt), self.runs.get(&attempt.run));
        let (updated, task) = (run.map(|run| run.updated), &mut self.tasks[at]);
        if !task.status.is_under_way() && attempt.seen == updated {
            return;
        }
        (task.status, task.reason, task.short_of) = match fate {
            Fate::Idle | Fate::Running => (TaskStatus::Running, None, None),
            Fate::Waiting(question) => (TaskStatus::Waiting, Some(question), None),
            Fate::Short(left) => (TaskStatus::Queued, Some("it waits for more of the budget".to_owned()), Some(left)),
            Fate::Failed(why) => return self.fail(at, why),
            Fate::Cancelled => return self.put(at, TaskStatus::Cancelled, Some("its run was cancelled".to_owned())),
            Fate::Succeeded => {
                let Some(output) = harvest.outputs.get(&attempt.run) else { return };
                task.result = Some(crate::chat::reply(output).to_string());
                return self.put(at, TaskStatus::Done, None);
            }
        };
        if task.short_of.is_some() {
            task.attempt = Some(Attempt { seen: updated, ..attempt });
        }
    }

    pub(super) fn fail(&mut self, at: usize, why: String) {
        let attempt = self.tasks[at].attempt.take();
        self.put(at, TaskStatus::Failed, Some(why));
        let seen = attempt.as_ref().and_then(|attempt| self.runs.get(&attempt.run)).map(|run| run.updated);
        self.tasks[at].attempt = attempt.map(|attempt| Attempt { seen, ..attempt });
    }

    /// Gives an attempt to each task that starts now, and to the heartbeat if it is due.
    pub(super) fn advance(&mut self, now: u64) {
        // Until a stray has stopped, it may still write and spend.
        if self.goal.status != GoalStatus::Active || self.strays().next().is_some() {
            return;
        }
        let quota = Quota { at_once: self.goal.at_once, per_assignee: self.goal.per_assignee, free: self.free() };
        for (at, share) in pick(&self.tasks, quota) {
            let earlier = self.tasks[at].attempt.take();
            let limit = earlier.as_ref().map_or(share, |earlier| share.plus(self.used_by(&earlier.run)));
            let task = &mut self.tasks[at];
            let attempt = earlier.unwrap_or_else(|| {
                task.attempts += 1;
                let (run, told) = (format!("{}.{}", task.id, task.attempts), task.messages.len());
                Attempt { run, in_prompt: told, told, ..Attempt::default() }
            });
            (task.status, task.reason, task.short_of) = (TaskStatus::Running, None, None);
            (task.run, task.attempt) = (Some(attempt.run.clone()), Some(Attempt { limit, ..attempt }));
        }
        if self.attempts().next().is_none() && !ready(&self.tasks).is_empty() {
            return self.run_out();
        }
        self.beat(now);
    }

    pub(super) fn run_out(&mut self) {
        let reason = format!("too little is left of its budget ({}); raise that to go on", self.goal.budget);
        (self.goal.status, self.goal.reason) = (GoalStatus::OutOfBudget, Some(reason));
    }

    /// The messages that a run under way has yet to be sent, each after its id. They count as sent from now on.
    pub(super) fn take_mail(&mut self) -> Vec<(String, String)> {
        let mut mail = Vec::new();
        for task in self.tasks.iter_mut().filter(|task| task.status.is_under_way()) {
            let Some(attempt) = &mut task.attempt else { continue };
            let Some(run) = self.runs.get_mut(&attempt.run) else { continue };
            let told = std::mem::replace(&mut attempt.told, task.messages.len());
            run.has_message |= told < attempt.told;
            mail.extend(task.messages.iter().skip(told).map(|text| (attempt.run.clone(), text.clone())));
        }
        mail
    }

    /// The runs that have succeeded, and whose outputs have yet to be taken.
    pub(super) fn ripe(&self) -> HashSet<String> {
        let attempts = self.tasks.iter().filter_map(|task| task.attempt.as_ref()).chain(&self.goal.pulse.attempt);
        attempts.filter(|attempt| self.fate(attempt) == Fate::Succeeded).map(|attempt| attempt.run.clone()).collect()
    }

    /// When it next needs a look, if nothing is written before that.
    pub(super) fn due(&self, now: u64) -> Option<u64> {
        if self.attempts().any(|attempt| self.fate(attempt) == Fate::Idle) || !self.ripe().is_empty() {
            return Some(0);
        }
        let is_driven = |attempt: &Attempt| self.runs.get(&attempt.run).is_some_and(|run| run.is_driven);
        let check = (self.attempts().any(is_driven) || self.strays().next().is_some()).then(|| now + CRASH_CHECK_MS);
        let deferred = self.tasks.iter().filter_map(|task| task.not_before);
        // One that is overdue waits for a run to give its share back.
        deferred.chain(check).chain(self.next_heartbeat().filter(|next| *next > now)).min()
    }
}

/// What a run had left of `limit`, if it was that limit which stopped it, and none of its workflow's own.
fn shortage(error: &RunError, limit: Budget, used: Budget) -> Option<Budget> {
    let ((reached, how), left) = (error.limit()?, limit.less(used));
    let (figure, left) = match reached {
        Limit::Tokens => (limit.tokens?.to_string(), Budget { cost: None, ..left }),
        Limit::Cost => (limit.cost?.to_string(), Budget { tokens: None, ..left }),
        Limit::Time | Limit::Visits => return None,
    };
    (how.contains(&format!(" of {figure} ")) || how.starts_with("the reply")).then_some(left)
}
