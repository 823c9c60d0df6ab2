//! Shows one turn, and hears the user while it runs.

use std::collections::VecDeque;
use std::io::{self, IsTerminal as _};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use wf::chat::{Ended, Steering};
use wf::engine::{Control, Controls, Event, Outcome, What};
use wf::{Status, Value};

use super::lines::{Heard, Lines};
use super::{Session, aside, command};
use crate::error::{Error, Exit};
use crate::terminal::{self, Display, words};

const LISTEN_EVERY: Duration = Duration::from_millis(20);

/// The lines that were typed during the turn and did not join it are added to `ahead`.
pub(super) async fn take(session: &mut Session, line: &str, ahead: &mut VecDeque<String>) -> Result<Exit, Error> {
    let Session { chat, lines, is_quiet, .. } = session;
    let turn = chat.turn(line).await?;
    turn.warnings.iter().for_each(|warning| terminal::warning(warning));
    let (controls, steering) = (turn.controls(), turn.steering());
    let display = Display::for_chat(&turn.plan(), *is_quiet, controls.clone());
    let last_reply = Arc::new(Mutex::new(Value::Null));
    let (shown, replied) = (display.clone(), last_reply.clone());
    let observer = move |event: Event| {
        if let What::EffectFinished { effect, outcome: Outcome::Result(reply), .. } = &event.what
            && [wf::nodes::MODEL_EFFECT, wf::nodes::OUTSIDE_EFFECT].contains(&&*effect.effect)
        {
            *replied.lock().unwrap_or_else(PoisonError::into_inner) = reply.field("text").clone();
        }
        shown.show(&event);
    };
    let mut commands = Vec::new();
    let ended = tokio::select! {
        ended = turn.drive(Some(Arc::new(observer)), true) => ended.map_err(Error::from),
        error = listen(lines, &display, &controls, &steering, &mut commands) => Err(error),
    };
    lines.begin_with(display.take_unfinished_line());
    display.close();
    let Ended { report, unheard } = ended?;
    match report.status {
        Status::Succeeded => {
            let reply = report.output.field("text");
            let has_streamed = !*is_quiet && *last_reply.lock().unwrap_or_else(PoisonError::into_inner) == *reply;
            if !(has_streamed && io::stdout().is_terminal() && io::stderr().is_terminal()) {
                terminal::print_result(reply)?;
            }
        }
        Status::Interrupted | Status::Cancelled => aside("■ stopped"),
        Status::Waiting | Status::Running => terminal::closing(&report, true, false),
        Status::Failed => report.error.iter().for_each(|error| terminal::fault(&error.message)),
    }
    if let Some(usage) = words::usage(&report.usage).filter(|_| !*is_quiet) {
        aside(&format!("{} · {usage}", words::time(report.time_ms)));
    }
    super::previews::show(chat, &report.run).await?;
    // After a stop, what was typed ahead is offered again, and not sent.
    if report.status == Status::Succeeded {
        ahead.push_back(unheard.join("\n"));
    } else {
        lines.begin_with(unheard.join("\n"));
    }
    ahead.extend(commands);
    Ok(report.status.into())
}

/// It ends only if stdin cannot be read. From a pipe a line is read only to answer a question.
async fn listen(
    lines: &mut Lines,
    display: &Display,
    controls: &Controls,
    steering: &Steering,
    commands: &mut Vec<String>,
) -> Error {
    loop {
        let keys = lines.is_terminal().then(terminal::typed_keys).flatten();
        let is_plain = keys.is_none() && display.is_asking();
        keys.iter().filter(|keys| !keys.is_empty()).for_each(|keys| display.hear_keys(Some(keys)));
        for line in display.take_lines().into_iter().filter(|line| !line.trim().is_empty()) {
            if command(&line).is_some() { commands.push(line) } else { steering.say(line) }
        }
        let heard = async {
            if is_plain {
                return lines.plain().await;
            }
            lines.signal().await;
            Ok(Heard::Signal)
        };
        match tokio::time::timeout(LISTEN_EVERY, heard).await {
            Ok(Ok(Heard::Line(line))) => display.hear_keys(Some(format!("{line}\n").as_bytes())),
            Ok(Ok(Heard::End)) => display.hear_keys(None),
            Ok(Ok(Heard::Signal)) => controls.send(Control::Stop),
            Ok(Err(error)) => return error,
            Err(_) => {}
        }
    }
}
