//! Moves goals on. It keeps nothing between two looks, so any number of processes may do it, and die at any moment.

use std::time::Duration;

use wf_dsl::Limits;
use wf_engine::store::{Book, Mail, RunRow, StoreError};
use wf_engine::{Launch, Overrides, Replayed, Run, StartError, now_ms};

use super::progress::{Fate, Harvest};
use super::{Board, Budget, Error, Goals};
use crate::{Value, stored};

/// How often to ask [`Goals::due`].
pub const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A run's limit can be raised but not removed, so this stands for a budget that is gone.
const BOUNDLESS: u32 = u32::MAX;

/// A run that should be under way, and that no process drives.
pub struct Order {
    pub run: String,
    limit: Budget,
    board: std::sync::Arc<Board>,
}

pub enum Ready {
    New(Box<Run>),
    /// To take up with these limits. Tell [`Goals::give_up`] if that fails.
    Stopped(Box<RunRow>, Overrides),
    /// Another process has it, or it could not start, and its task says why.
    Nothing,
}

impl Goals {
    /// The ids of the goals that need a look.
    pub async fn due(&self) -> Result<Vec<String>, Error> {
        Ok(self.store.read_goals(|book| book.due_goals(&self.root, now_ms())).await?)
    }

    /// When a goal next needs a look, if it does before a person acts.
    pub async fn next_look(&self, goal: &str) -> Result<Option<u64>, Error> {
        Ok(self.store.read_goals(|book| book.due(goal)).await?)
    }

    /// Takes in what runs have done. The goals stay due, for whoever starts their tasks.
    pub(super) async fn catch_up(&self) -> Result<(), Error> {
        for goal in self.due().await? {
            self.change(&goal, |_, _, _| Ok(())).await?;
        }
        Ok(())
    }

    /// Does `work` on a board that is up to date, and saves it unless that fails.
    pub(super) async fn change<T>(
        &self,
        goal: &str,
        work: impl FnOnce(&mut Board, &Book, u64) -> Result<T, Error>,
    ) -> Result<(Board, T), Error> {
        let harvest = self.harvest(goal).await?;
        self.store.write_goals(|book| self.change_in(book, goal, &harvest, work)).await
    }

    pub(super) fn change_in<T>(
        &self,
        book: &Book,
        goal: &str,
        harvest: &Harvest,
        work: impl FnOnce(&mut Board, &Book, u64) -> Result<T, Error>,
    ) -> Result<(Board, T), Error> {
        let (before, now) = (self.board_in(book, goal)?, now_ms());
        let mut board = before.clone();
        board.settle(harvest, now);
        let done = work(&mut board, book, now)?;
        board.take_mail().into_iter().try_for_each(|(run, text)| book.post(&run, &Mail::Message { text }))?;
        board.save(book, &self.root, &before, now)?;
        Ok((board, done))
    }

    /// Replays outside the transaction, as that may take long.
    pub(super) async fn harvest(&self, goal: &str) -> Result<Harvest, Error> {
        let (board, mut harvest) = (self.store.read_goals(|book| self.board_in(book, goal)).await?, Harvest::default());
        for run in board.ripe() {
            let output = match self.replayed(&run).await {
                Ok((row, replayed)) => replayed.report_of(&row).output,
                // It has succeeded all the same, and must not run again.
                Err(Error::Library(_) | Error::Store(StoreError::NoSuchRun { .. } | StoreError::DamagedRun { .. })) => {
                    Value::Null
                }
                Err(error) => return Err(error),
            };
            if run.starts_with(&board.goal.id) {
                harvest.roster = self.whole_roster(Vec::new()).await.unwrap_or_default();
            }
            harvest.outputs.insert(run, output);
        }
        Ok(harvest)
    }

    async fn replayed(&self, run: &str) -> Result<(RunRow, Replayed), Error> {
        let row = self.store.find(run).await?;
        if row.id != run {
            return Err(StoreError::NoSuchRun { id: run.to_owned(), help: "it has been removed".to_owned() }.into());
        }
        let records = self.store.records(&row).await?;
        self.blocking(move |_| {
            let replayed = stored::replay_records(&row.id, &records, None).map_err(crate::Error::from)?;
            Ok((row, replayed))
        })
        .await
    }

    /// Decides what runs next, and gives the runs to drive. The goal stays due until each is under way.
    pub async fn tend(&self, goal: &str) -> Result<Vec<Order>, Error> {
        let harvest = self.harvest(goal).await?;
        let tend = |book: &Book| {
            let advance = |board: &mut Board, _: &Book, now| {
                board.advance(now);
                Ok(now)
            };
            let (board, now) = self.change_in(book, goal, &harvest, advance)?;
            book.set_due(&board.goal.id, board.due(now))?;
            Ok::<_, Error>(std::sync::Arc::new(board))
        };
        let board = self.store.write_goals(tend).await?;
        self.cancel_strays(&board).await?;
        let idle = board.attempts().filter(|attempt| board.fate(attempt) == Fate::Idle);
        Ok(idle.map(|attempt| Order { run: attempt.run.clone(), limit: attempt.limit, board: board.clone() }).collect())
    }

    pub(super) async fn cancel_strays(&self, board: &Board) -> Result<(), Error> {
        for run in board.strays() {
            let row = self.store.find(run).await?;
            match Run::cancel(&self.store, &row).await {
                Err(StartError::Store(StoreError::Owned(_))) => drop(self.store.post(&row, &Mail::Cancel).await?),
                Err(StartError::Store(error)) => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }

    pub async fn ready(&self, order: &Order) -> Result<Ready, Error> {
        let ready =
            if order.board.runs.contains_key(&order.run) { self.stopped(order).await } else { self.start(order).await };
        match ready {
            Err(Error::Store(error)) if !matches!(error, StoreError::DamagedRun { .. }) => Err(error.into()),
            Err(error) => self.give_up(order, error.to_string()).await.map(|()| Ready::Nothing),
            ready => ready,
        }
    }

    async fn start(&self, Order { run, limit, board }: &Order) -> Result<Ready, Error> {
        let (id, board) = (run.clone(), board.clone());
        let (engine, workflow, input) = self.blocking(move |goals| goals.brief(&board, &id)).await?;
        let overrides = Overrides { limits: limit.within(workflow.program.plan.main().limits), model: None };
        engine.check_prices(&workflow.program, &overrides).map_err(crate::Error::from)?;
        let launch = Launch { id: Some(run.clone()), input, folder: self.root.clone(), overrides, always_asks: true };
        match Run::start(workflow, launch, engine.settings(), Some(&self.store)).await {
            Ok(run) => Ok(Ready::New(run.into())),
            Err(StartError::Store(StoreError::IdTaken(_))) => Ok(Ready::Nothing),
            Err(StartError::Store(error)) => Err(error.into()),
            Err(error) => Err(Error::Library(error.into())),
        }
    }

    async fn stopped(&self, Order { run, limit, board }: &Order) -> Result<Ready, Error> {
        let (_, replayed) = self.replayed(run).await?;
        let had = replayed.scheduler.given().surroundings.limits;
        let limit = Budget {
            cost: limit.cost.or(had.cost.map(|_| BOUNDLESS.into())),
            tokens: limit.tokens.or(had.tokens.map(|_| BOUNDLESS.into())),
        };
        let limits: Limits = limit.within(replayed.scheduler.program().plan.main().limits);
        // Another process may have taken it up since, and it may have failed there.
        let row = self.store.find(run).await?;
        let is_as_it_was = !row.is_driven && board.runs.get(run).is_some_and(|then| then.updated == row.updated);
        Ok(if is_as_it_was { Ready::Stopped(row.into(), Overrides { limits, model: None }) } else { Ready::Nothing })
    }

    /// Takes up a stopped run, where no server does that. None if another process has it, or it cannot go on.
    pub async fn take_up(&self, order: &Order, row: &RunRow, overrides: Overrides) -> Result<Option<Run>, Error> {
        let taken = match self.engine(&row.file) {
            Ok(engine) => engine.take_up(&self.store, row, None, overrides).await.map_err(Error::from),
            Err(error) => Err(error),
        };
        match taken {
            Ok(run) => Ok(Some(run)),
            Err(Error::Library(
                crate::Error::Store(StoreError::Owned(_))
                | crate::Error::Start(StartError::Finished(_) | StartError::Cancelled(_)),
            )) => Ok(None),
            Err(error) => self.give_up(order, error.to_string()).await.map(|()| None),
        }
    }

    /// Fails the task or the heartbeat whose run cannot get going.
    pub async fn give_up(&self, Order { run, board, .. }: &Order, why: String) -> Result<(), Error> {
        let give_up = |board: &mut Board, _: &Book, now| {
            if board.attempts().any(|attempt| attempt.run == *run && board.fate(attempt) == Fate::Idle) {
                match board.tasks.iter().position(|task| task.run.as_ref() == Some(run)) {
                    Some(at) => board.fail(at, why),
                    None => board.end_heartbeat(Err(why), now),
                }
            }
            Ok(())
        };
        self.change(&board.goal.id, give_up).await.map(drop)
    }
}
