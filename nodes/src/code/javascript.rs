//! JavaScript in QuickJS. Each call has a runtime of its own, which has no way to a file or the network.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dashmap::DashMap;
use rquickjs::context::EvalOptions;
use rquickjs::{Context, Ctx, Function, Module, Promise, Runtime};
use wf_dsl::{Text, Value};
use wf_engine::{Failure, FailureKind};

use super::typescript::{self, Script};
use super::{failed, parse_result};

const HARNESS: &str = include_str!("harness.js");
const FILE_NAME: &str = "<code>";
/// Hands `main` over, however it was declared.
const FIND_MAIN: &str = "\n;globalThis.wfMain = typeof main == 'function' ? main : undefined;";
/// Any thrown value as text that Rust can hold, which half a surrogate pair is not.
const SHOW: &str = "thrown => {
    try { if (typeof thrown == 'object' && !(thrown instanceof Error)) return JSON.stringify(thrown) ?? 'an object' } catch {}
    return String(thrown).toWellFormed()
}";
const MAX_MEMORY_BYTES: usize = 512 << 20;
const MAX_STACK_BYTES: usize = 16 << 20;
const MAX_KEPT_SCRIPTS: usize = 1000;
/// JavaScript's numbers hold every integer with fewer digits.
const INEXACT_DIGITS: usize = 16;

/// Each source that was run, with its types stripped.
#[derive(Default)]
pub(super) struct Scripts(Arc<DashMap<Text, Arc<Script>>>);

struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Scripts {
    pub(super) async fn call(&self, source: Text, with: Value) -> Result<Value, Failure> {
        let (stop, scripts) = (StopOnDrop(Arc::default()), self.0.clone());
        let (stopped, (sender, result)) = (stop.0.clone(), tokio::sync::oneshot::channel());
        let work =
            move || drop(sender.send(stripped(&scripts, source).and_then(|script| run(&script, &with, stopped))));
        // tokio's threads have too small a stack, and the process would wait for them as it exits.
        let thread = std::thread::Builder::new().stack_size(2 * MAX_STACK_BYTES).spawn(work);
        thread.map_err(|error| failed(format!("cannot start JavaScript: {error}")))?;
        result.await.map_err(Failure::bug)?
    }
}

fn stripped(scripts: &DashMap<Text, Arc<Script>>, source: Text) -> Result<Arc<Script>, Failure> {
    if scripts.len() > MAX_KEPT_SCRIPTS {
        scripts.clear();
    }
    let strip = || typescript::strip(&source).map(Arc::new).map_err(|(_, message)| failed(message));
    Ok(scripts.entry(source.clone()).or_try_insert_with(strip)?.clone())
}

fn run(script: &Script, with: &Value, stopped: Arc<AtomicBool>) -> Result<Value, Failure> {
    let runtime = Runtime::new().map_err(Failure::bug)?;
    runtime.set_memory_limit(MAX_MEMORY_BYTES);
    runtime.set_max_stack_size(MAX_STACK_BYTES);
    runtime.set_interrupt_handler(Some(Box::new(move || stopped.load(Ordering::Relaxed))));
    let context = Context::full(&runtime).map_err(Failure::bug)?;
    let json = context.with(|ctx| {
        call_main(&ctx, script, with).map_err(|ending| match ending {
            Ending::Thrown(rquickjs::Error::Exception) => exception(&ctx, script),
            Ending::Thrown(rquickjs::Error::WouldBlock) => {
                failed("the code waits for a promise that nothing will settle")
            }
            Ending::Thrown(other) => failed(other.to_string()),
            Ending::NoMain => failed("the code defines no function `main`; write `function main({ params }) {…}`"),
        })
    })?;
    parse_result(&json)
}

enum Ending {
    Thrown(rquickjs::Error),
    NoMain,
}

impl From<rquickjs::Error> for Ending {
    fn from(error: rquickjs::Error) -> Ending {
        Ending::Thrown(error)
    }
}

fn call_main<'js>(ctx: &Ctx<'js>, script: &Script, with: &Value) -> Result<String, Ending> {
    let harness: Function<'js> = ctx.eval(HARNESS)?;
    let code = format!("{}{FIND_MAIN}", script.code);
    if script.is_module {
        Module::declare(ctx.clone(), FILE_NAME, code)?.eval()?.1.finish::<()>()?;
    } else {
        let mut options = EvalOptions::default();
        (options.strict, options.filename) = (false, Some(FILE_NAME.to_owned()));
        ctx.eval_with_options::<(), _>(code, options)?;
    }
    let main = ctx.globals().get::<_, Option<Function<'js>>>("wfMain")?.ok_or(Ending::NoMain)?;
    let json = with.to_json();
    let has_long_numbers = json.split(|letter: char| !letter.is_ascii_digit()).any(|run| run.len() >= INEXACT_DIGITS);
    Ok(harness.call::<_, Promise<'js>>((main, json, has_long_numbers))?.finish()?)
}

fn exception(ctx: &Ctx<'_>, script: &Script) -> Failure {
    let thrown = ctx.catch();
    let text = ctx.eval::<Function<'_>, _>(SHOW).and_then(|show| show.call::<_, String>((&thrown,))).ok();
    // With no memory left to make an error, QuickJS throws null. That memory is free again by now, so nothing tells
    // this from a `throw null` in the code.
    let Some(text) = text.filter(|text| !thrown.is_null() && text != "InternalError: out of memory") else {
        let most = MAX_MEMORY_BYTES >> 20;
        let what = if thrown.is_null() { "the code threw null, or was stopped" } else { "it was stopped," };
        return Failure::new(FailureKind::Sandbox, format!("{what} as it used more than {most} MiB of memory"));
    };
    let line = thrown.as_exception().and_then(|error| error.stack()).and_then(|stack| {
        let (_, place) = stack.split_once(&format!("{FILE_NAME}:"))?;
        let mut numbers = place.split([':', ')', '\n']).map(|number| number.parse().ok());
        script.source_line(numbers.next()??, numbers.next().flatten().unwrap_or(1))
    });
    match line {
        Some(line) => failed(format!("line {line} of the code threw {text}")),
        None => failed(format!("the code threw {text}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_call_ends_however_the_code_resists() {
        for source in [
            "function main() { for (;;) try { for (;;) {} } catch {} }",
            "async function main() { for (;;) try { await (async () => { for (;;) {} })() } catch {} }",
            "const again = () => { Promise.resolve().then(again).catch(again) }; main = () => new Promise(again)",
            "function main() { /(a+)+b/.test('a'.repeat(99)) }",
        ] {
            let stopped = StopOnDrop(Arc::default()).0.clone();
            let failure = run(&typescript::strip(source).unwrap(), &Value::Null, stopped).unwrap_err();
            assert!(failure.message.contains("interrupted"), "{source}: {failure}");
        }
    }
}
