//! Loops and batches. A loop has one scope, which is cleared for each item; a batch has one for each item that runs.

use wf_dsl::plan::{Action, Batch, Loop, Repeat};
use wf_dsl::{TooLarge, Value, object};

use super::Stepper;
use super::nodes::Stepped;
use super::state::{At, Batching, Job, Looping, Role, Scope, Slot, Work};
use crate::failure::{Failure, FailureKind};

impl Stepper<'_> {
    pub(super) fn begin_loop(&mut self, at: At, Loop { repeat, body }: &Loop) -> Stepped {
        let (items, count) = match repeat {
            Repeat::Over(over) => self.arguments(at, over).map(|items| (items.clone(), Some(items.items().len())))?,
            Repeat::Times(times) => (Value::Null, Some(self.arguments(at, times)?.as_usize().unwrap_or(0))),
            Repeat::While(_) => (self.announce(at, &Value::Null), (Value::Null, None)).1,
        };
        let view = self.state.view(at);
        let vars =
            self.plan.graphs[*body].vars.iter().map(|(_, first)| first.evaluate(&view)).collect::<Result<_, _>>()?;
        let first = item(&items, 0);
        self.running(at).work = Work::Loop(Looping { items, count, ..Looping::default() });
        self.open(Scope { vars, ..self.child(at, *body, first) });
        Ok(None)
    }

    pub(super) fn begin_batch(&mut self, at: At, batch: &Batch) -> Stepped {
        let items = self.arguments(at, &batch.over)?;
        let view = self.state.view(at);
        let concurrency = batch.concurrency.evaluate(&view)?.as_usize().filter(|count| *count > 0);
        let concurrency =
            concurrency.ok_or_else(|| Failure::new(FailureKind::Value, "`concurrency` must be at least 1"))?;
        let nth = batch.nth.as_ref().map(|nth| nth.evaluate(&view)).transpose()?.and_then(|nth| nth.as_i64());
        let results = vec![(Value::Null, false); items.items().len()];
        self.running(at).work = Work::Batch(Batching { items, concurrency, nth, results, ..Batching::default() });
        self.fill_batch(at, batch.body)
    }

    pub(super) fn enter_item(&mut self, scope: usize, owner: At) -> Result<(), Failure> {
        if let Action::Loop(repeat) = &self.node(owner).action {
            let breaks = self.scope(scope).breaks;
            let goes_on = match (&repeat.repeat, &self.running(owner).work) {
                _ if breaks => false,
                (Repeat::While(condition), _) => condition.holds(&self.state.view_of_scope(scope))?,
                (_, Work::Loop(looping)) => Some(looping.results.len()) < looping.count,
                _ => false,
            };
            if !goes_on {
                let output = self.loop_output(scope, owner)?;
                self.settle(owner, Ok(Some(output.into())));
                return Ok(());
            }
        }
        // The body's first node is handed what its loop or batch was.
        let previous = self.slot(owner).previous.clone();
        self.make_live(At { scope, node: self.graph(scope).start }, previous);
        Ok(())
    }

    /// It takes nothing apart, so that a run which halts here need not run the items again.
    fn loop_output(&mut self, scope: usize, owner: At) -> Result<Value, Failure> {
        let names = self.graph(scope).vars.iter().map(|(name, _)| name.clone());
        let vars = Value::object(names.zip(self.scope(scope).vars.iter().cloned()));
        let Work::Loop(Looping { results, .. }) = &self.running(owner).work else {
            return Err(Failure::bug("a loop has lost its results"));
        };
        Ok(object! {"results": results.clone(), "vars": vars}.within_limits()?)
    }

    pub(super) fn end_item(&mut self, scope: usize, owner: At, index: usize, result: Value) -> Result<(), Failure> {
        if let Action::Batch(batch) = &self.node(owner).action {
            let view = self.state.view_of_scope(scope).with_result(&result);
            let is_kept = batch.filter.as_ref().map_or(Ok(true), |filter| filter.holds(&view))?;
            self.settle_item(scope, owner, |batching| batching.results[index] = (result, is_kept));
            return Ok(());
        }
        let Work::Loop(looping) = &mut self.running(owner).work else { return Ok(()) };
        if looping.weight + result.weight() > Value::MAX_WEIGHT {
            return Err(Failure::new(
                FailureKind::Value,
                format!("the loop's results are too large, as {}; `collect` less", TooLarge::Weight),
            ));
        }
        looping.weight += result.weight();
        looping.results.push(result);
        let (next, counts_as_one_pass) = (item(&looping.items, index + 1), looping.count.is_none());
        let body = self.scope(scope);
        (body.role, body.last, body.shared) = (next, None, Value::Null);
        for slot in &mut body.slots {
            *slot = Slot { starts: if counts_as_one_pass { slot.starts } else { 0 }, ..Slot::default() };
        }
        self.queue(Job::Enter(scope));
        Ok(())
    }

    /// Notes how an item of a batch ended, and goes on with the batch.
    pub(super) fn settle_item(&mut self, scope: usize, owner: At, note: impl FnOnce(&mut Batching)) {
        let body = self.scope(scope).graph;
        self.close(scope);
        if let Work::Batch(batching) = &mut self.running(owner).work {
            note(batching);
        }
        let stepped = self.fill_batch(owner, body);
        self.settle(owner, stepped);
    }

    /// Starts items while there is room, and gives the output when none is left.
    pub(super) fn fill_batch(&mut self, at: At, body: usize) -> Stepped {
        loop {
            let running = self.running(at);
            let Work::Batch(batching) = &mut running.work else { return Ok(None) };
            if batching.started == batching.results.len() && running.children.is_empty() {
                return Ok(Some(batch_output(batching)?.into()));
            }
            if batching.started == batching.results.len() || running.children.len() >= batching.concurrency {
                return Ok(None);
            }
            let next = item(&batching.items, batching.started);
            batching.started += 1;
            self.open(self.child(at, body, next));
        }
    }
}

fn item(items: &Value, index: usize) -> Role {
    Role::Item { index, item: items.items().get(index).cloned().unwrap_or_else(|| index.into()) }
}

fn batch_output(Batching { results, errors, nth, .. }: &mut Batching) -> Result<Value, TooLarge> {
    errors.sort();
    let errors: Value =
        errors.iter().map(|(index, message)| object! {"index": *index, "message": message.as_str()}).collect();
    let filtered: Value = results.iter().filter(|(_, is_kept)| *is_kept).map(|(result, _)| result).collect();
    let position = |nth: i64| {
        if nth < 0 {
            filtered.items().len().checked_sub(nth.unsigned_abs().try_into().ok()?)
        } else {
            nth.try_into().ok()
        }
    };
    let nth = nth.and_then(position).and_then(|position| filtered.items().get(position).cloned());
    let results = if filtered.items().len() == results.len() {
        filtered.clone()
    } else {
        results.iter().map(|(result, _)| result).collect()
    };
    // `filtered` shares its items with `results`, so only those count against the limit on size.
    let results = object! {"results": results}.within_limits()?;
    Ok(object! {"results": results.field("results"), "errors": errors, "filtered": filtered, "nth": nth})
}
