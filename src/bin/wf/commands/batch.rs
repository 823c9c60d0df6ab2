//! `batch`, and what `resume`, `replay` and `show` do with a batch.

use std::io::{self, IsTerminal as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use wf::engine::batch::{Batch, Facts, Progress, Results, RowResult, Tally, Watcher, Which};
use wf::engine::store::RunRow;
use wf::engine::{Event, Host, Launch, Observer, Overrides, Waiting};
use wf::tables::{self, CONCURRENCY, Line, Out, Wanted};
use wf::{Caller, Engine, Status, Store};

use super::running::engine_of;
use crate::args::{BatchArguments, BatchFlags, OutputFlags};
use crate::error::{Error, Exit};
use crate::terminal::progress::{self, Bar, Causes};
use crate::terminal::{self, Display, words};
use crate::{place, signals};

/// How many of the rows that failed are told of in words.
const FAILURES_SHOWN: usize = 5;

pub(super) async fn batch(arguments: BatchArguments) -> Result<Exit, Error> {
    let BatchArguments { file, items, sheet, maps, id, flags, overrides, events, quiet, .. } = arguments;
    let folder = place::current_folder()?;
    let engine = place::engine_for(&folder, &file)?;
    let workflow = place::workflow(&engine, &file)?;
    let wanted = Wanted::new(&workflow.program.plan.main().inputs, &maps, Caller::Command, terminal::warning)?;
    let mut facts = Facts {
        items: folder.join(&items).to_string_lossy().into_owned(),
        concurrency: CONCURRENCY,
        ..Facts::default()
    };
    let out = apply(&flags, &mut facts)?;
    let launch = Launch { id, folder, overrides: overrides.into(), ..Launch::default() };
    engine.check_prices(&workflow.program, &launch.overrides)?;
    let bar = Bar::new(quiet);
    let rows = tables::rows(items, sheet, wanted).enumerate().map(|(count, row)| {
        if count % 10_000 == 9_999 {
            bar.say(format!("reading the table: {} rows", count + 1));
        }
        row
    });
    let batch = Batch::start(workflow, launch, facts, rows, engine.settings(), &place::store()?).await?;
    drop(bar);
    drive(batch, &engine, out, false, OutputFlags { json: false, events, quiet }).await
}

/// Puts the flags that were given into `facts`, and gives the file for the results.
pub(super) fn apply(flags: &BatchFlags, facts: &mut Facts) -> Result<Option<Out>, Error> {
    let path = flags.out.clone().or_else(|| facts.out.as_ref().map(PathBuf::from));
    let out = path.map(|path| Out::new(&path, Path::new(&facts.items))).transpose()?;
    facts.out = out.as_ref().map(|out| out.path.to_string_lossy().into_owned());
    facts.concurrency = flags.concurrency.map_or(facts.concurrency, usize::from);
    Ok(out)
}

pub(super) async fn resume(
    store: Store,
    row: RunRow,
    redo: bool,
    fixed: Option<&Path>,
    flags: &BatchFlags,
    overrides: Overrides,
    output: OutputFlags,
) -> Result<Exit, Error> {
    if row.standing.status == Status::Succeeded && fixed.is_none() {
        let out = flags.out.clone().or_else(|| row.batch.as_ref()?.out.as_ref().map(PathBuf::from));
        return replay(store, row, out.as_deref(), output).await;
    }
    let engine = engine_of(&row, fixed)?;
    let fixed = fixed.map(|file| place::workflow(&engine, file)).transpose()?;
    let mut batch = engine.take_up_batch(&store, &row, Which::NotSucceeded, fixed, overrides).await?;
    let out = apply(flags, batch.facts_mut())?;
    drive(batch, &engine, out, redo, output).await
}

pub(super) async fn drive(
    batch: Batch,
    engine: &Engine,
    out: Option<Out>,
    redo: bool,
    output: OutputFlags,
) -> Result<Exit, Error> {
    let mut host = Host::default();
    (host.redo, host.wants_detail, host.is_attended) = (redo, output.events, terminal::is_attended());
    host.uses_cluster = true;
    signals::stop_on_signals(&host.controls())?;
    let (run, mut printer) = (batch.id().to_owned(), Printer::new(out, output));
    printer.asker = host.is_attended.then(|| Display::new(&batch.program().plan, true, Some(host.controls())));
    let results = batch.drive(host, engine.settings(), &mut printer).await;
    printer.asker.iter().for_each(Display::close);
    let results = results.map_err(|error| Error::stopped(run, error))?;
    let rows = results.batch.batch.as_ref().map(|facts| facts.rows).unwrap_or_default();
    printer.conclude(&results, &rows).await
}

/// Prints the rows as they stand, and runs none.
pub(super) async fn replay(store: Store, row: RunRow, out: Option<&Path>, output: OutputFlags) -> Result<Exit, Error> {
    if output.events {
        let mend = format!("for those of a row: wf replay {}:0 --events", row.batch_id());
        return Err(Error::Usage(format!("a batch that runs no row has no events; {mend}")));
    }
    let items = Path::new(row.batch.as_ref().map_or("", |facts| &facts.items));
    let mut printer = Printer::new(out.map(|out| Out::new(out, items)).transpose()?, output);
    let (rows, results) = (store.tally(&row).await?, Results { store, batch: row });
    let print = |page: &[RowResult]| {
        printer.results(page);
        Ok::<_, Error>(())
    };
    results.pages(print).await?;
    printer.conclude(&results, &rows).await
}

#[derive(Serialize)]
struct OfRow<'a> {
    index: u32,
    #[serde(flatten)]
    event: &'a Event,
}

/// A row's line, among events.
#[derive(Serialize)]
struct RowEvent<'a> {
    at: i64,
    event: &'static str,
    #[serde(flatten)]
    line: Line<'a>,
}

struct Printer {
    bar: Bar,
    out: Option<Out>,
    is_quiet: bool,
    prints: bool,
    tells_events: bool,
    /// A stdout that fails is no reason to give up rows that are being paid for.
    unprinted: Option<Error>,
    failures: Vec<String>,
    causes: Causes,
    /// There only if a person can answer in place.
    asker: Option<Display>,
    has_asked: bool,
}

impl Printer {
    fn new(out: Option<Out>, OutputFlags { quiet: is_quiet, events, .. }: OutputFlags) -> Printer {
        let prints = events || out.is_none() || !io::stdout().is_terminal();
        Printer {
            bar: Bar::new(is_quiet),
            out,
            is_quiet,
            prints,
            tells_events: events,
            unprinted: None,
            failures: Vec::new(),
            causes: Causes::default(),
            asker: None,
            has_asked: false,
        }
    }

    async fn conclude(self, results: &Results, rows: &Tally) -> Result<Exit, Error> {
        let Printer { bar, out, is_quiet, unprinted, failures, causes, .. } = self;
        drop(bar);
        let written = match &out {
            Some(out) => out.write(results, terminal::warning).await,
            None => Ok(()),
        };
        failures.iter().for_each(|failure| terminal::note(failure));
        progress::closing(&results.batch, rows, &causes, is_quiet);
        crate::cluster::remind_of_flags(results.batch.standing.status);
        written?;
        unprinted.map_or(Ok(results.batch.standing.status.into()), Err)
    }
}

impl Watcher for Printer {
    fn observer(&self, index: u32) -> Option<Observer> {
        let shown = self.bar.observer(index);
        if !self.tells_events {
            return Some(shown);
        }
        Some(Arc::new(move |event| {
            // A reader that has gone is no reason to give up rows that are being paid for.
            let _ = terminal::print_json(&OfRow { index, event: &event });
            shown(event);
        }))
    }

    fn progress(&mut self, progress: &Progress) {
        self.bar.show(progress);
    }

    fn ask(&mut self, question: Option<(u32, &Waiting)>) {
        if let Some(asker) = &self.asker {
            let in_row = |(index, waiting): (u32, &Waiting)| Waiting {
                node: format!("row {index}, {}", waiting.node).into(),
                ..waiting.clone()
            };
            if question.is_some() {
                self.bar.set_hidden(true);
            }
            if !std::mem::replace(&mut self.has_asked, true) {
                terminal::note("the rows that are left wait for you; Ctrl-D leaves their questions for `wf answer`");
            }
            asker.ask(question.map(in_row).as_slice());
            self.bar.set_hidden(question.is_some());
        }
    }

    fn results(&mut self, rows: &[RowResult]) {
        rows.iter().for_each(|row| self.causes.add(row));
        let room = FAILURES_SHOWN.saturating_sub(self.failures.len());
        self.failures.extend(rows.iter().filter_map(failure).take(room));
        if self.prints && self.unprinted.is_none() {
            let at = jiff::Timestamp::now().as_millisecond();
            let json = |line| match self.tells_events {
                true => serde_json::to_string(&RowEvent { at, event: "row", line }),
                false => serde_json::to_string(&line),
            };
            let line = |row| json(Line::from(row)).unwrap_or_default() + "\n";
            let lines: String = rows.iter().map(line).collect();
            let lines = if io::stdout().is_terminal() { words::harmless(&lines) } else { lines };
            self.unprinted = self.bar.around(|| terminal::print(&lines)).err();
        }
    }
}

fn failure(row: &RowResult) -> Option<String> {
    let error = row.standing.as_ref()?.error.as_ref()?;
    Some(format!("row {} failed: {}", row.index, words::one_line(&words::run_error(error), 300)))
}

/// The counts, and the first rows that have not succeeded; with `is_full`, every row.
pub(super) async fn show(store: Store, mut row: RunRow, is_full: bool, json: bool) -> Result<Exit, Error> {
    const ROWS_SHOWN: u32 = 20;
    let facts = Facts { rows: store.tally(&row).await?, ..row.batch.clone().unwrap_or_default() };
    row.batch = Some(facts.clone());
    if json {
        return terminal::print_json(&row).map(|()| Exit::Succeeded);
    }
    let RunRow { id, workflow, started, standing, .. } = &row.clone();
    let heading = [
        Some(format!("batch {id} · {} · {}", words::one_line(workflow, 60), standing.status)),
        Some(format!("started {} · {}", words::from_now(*started), words::time(standing.time_ms))),
        words::usage(&standing.usage),
    ];
    let lines = [
        Some(words::joined(heading)),
        Some(format!("items  {}", facts.items)),
        facts.out.map(|out| format!("out    {out}")),
        standing.error.as_ref().map(|error| format!("error  {}", error.message)),
        Some(progress::tally(&facts.rows, standing.status)),
    ];
    terminal::print(&words::harmless(&lines.into_iter().flatten().collect::<Vec<_>>().join("\n")))?;
    let (lists_all, mut listed) = (is_full || facts.rows.total <= ROWS_SHOWN, 0);
    let list = |result: &RowResult| {
        let standing = result.standing.as_ref();
        let is_notable = standing.is_some_and(|standing| standing.status != Status::Succeeded);
        if !lists_all && (!is_notable || listed == ROWS_SHOWN) {
            return Ok(());
        }
        listed += 1;
        let error = standing.and_then(|standing| standing.error.as_ref()).map(words::run_error);
        let question =
            standing.and_then(|standing| standing.waiting.first()).map(|open| open.question.prompt.to_string());
        let gist = error.or(question).unwrap_or_else(|| result.output.to_string());
        let status = standing.map_or_else(|| "pending".to_owned(), |standing| standing.status.to_string());
        terminal::print(format!("  {id}:{} {status} {}", result.index, words::one_line(&gist, 110)).trim_end())
    };
    Results { store, batch: row }.each(list).await?;
    let more = if lists_all { "" } else { "`--full` lists every row; " };
    terminal::note(&format!("{more}`wf show {id}:INDEX` shows a row's timeline"));
    Ok(Exit::Succeeded)
}
