//! `schedule` and `webhook`.

use super::{Frame, Lowering};
use crate::cron::{self, Cron, CronError};
use crate::document::{Entry, Tree};
use crate::expr::Binding;
use crate::inputs::{Input, Inputs};
use crate::source::Span;
use crate::suggest::{nearest, suggest};
use crate::triggers::{CatchUp, Known, OF_A_DELIVERY, OF_A_TICK, Overlap, Schedule, Signing, Webhook};
use crate::types::Type;
use crate::value::{Text, Value};

const SCHEDULE_KEYS: [&str; 5] = ["cron", "tz", "overlap", "catch_up", "input"];
const WEBHOOK_KEYS: [&str; 6] = ["secret", "name", "scheme", "header", "if", "input"];
pub(super) const OVERLAPS: [(&str, Overlap); 3] =
    [("skip", Overlap::Skip), ("queue", Overlap::Queue), ("allow", Overlap::Allow)];
pub(super) const CATCH_UPS: [(&str, CatchUp); 3] =
    [("latest", CatchUp::Latest), ("all", CatchUp::All), ("none", CatchUp::None)];
pub(super) const SCHEMES: [(&str, bool); 2] = [("github", false), ("standard", true)];
const GITHUB_HEADER: &str = "x-hub-signature-256";

impl Lowering<'_, '_> {
    pub(super) fn schedule(&mut self, tree: &Tree, inputs: &Inputs) -> Option<Schedule> {
        let tree = &tree.in_full("cron");
        self.reject_unknown_keys(tree, "`schedule`", SCHEDULE_KEYS.into_iter());
        let overlap = self.choice(tree, "overlap", OVERLAPS).unwrap_or_default();
        let catch_up = self.choice(tree, "catch_up", CATCH_UPS).unwrap_or_default();
        let input = self.reading_only(OF_A_TICK, |lowering| {
            lowering.given_inputs(tree, "a tick", inputs, Some(&["2030-01-31T09:00:00+00:00".into()]))
        });
        self.one_of(tree, "schedule", &["cron"], true);
        let cron = self.read_with(tree, "cron", Cron::parse);
        let zone = self.read_with(tree, "tz", |name| cron::zone(name).map(|_| name.to_owned()));
        let cron = match zone {
            Some(zone) => cron?.in_zone(&zone).ok()?,
            None => cron?,
        };
        Some(Schedule { cron, overlap, catch_up, input })
    }

    pub(super) fn webhook(&mut self, tree: &Tree, inputs: &Inputs) -> Option<Webhook> {
        let tree = &tree.in_full("secret");
        self.reject_unknown_keys(tree, "`webhook`", WEBHOOK_KEYS.into_iter());
        let (input, condition) = self.reading_only(OF_A_DELIVERY, |lowering| {
            let input = tree.get("input").map(|_| lowering.given_inputs(tree, "a delivery", inputs, None));
            (input, tree.get("if").and_then(|condition| lowering.condition(condition)))
        });
        let (name, signing) = (self.webhook_name(tree), self.signing(tree));
        Some(Webhook { name, secret: self.webhook_secret(tree)?, signing, input, condition })
    }

    fn webhook_name(&mut self, tree: &Tree) -> Text {
        let is_plain = |letter: char| letter.is_alphanumeric() || matches!(letter, '-' | '_');
        let Some(name) = self.plain_text(tree, "name") else {
            return self.plan.main().name.replace(|letter| !is_plain(letter), "-").into();
        };
        if name.is_empty() || !name.chars().all(is_plain) {
            let span = tree.get("name").unwrap_or(tree).span;
            self.error(span, format!("`{name}` cannot name a webhook"), "use letters, digits, `-` and `_`");
        }
        name
    }

    fn signing(&mut self, tree: &Tree) -> Signing {
        let (is_standard, header) = (self.choice(tree, "scheme", SCHEMES), self.plain_text(tree, "header"));
        let span = tree.get("header").unwrap_or(tree).span;
        if is_standard == Some(true) {
            if header.is_some() {
                self.error(span, "the scheme `standard` has headers of its own", "remove `header`");
            }
            return Signing::Standard;
        }
        let header = header.unwrap_or_else(|| GITHUB_HEADER.into());
        if header.is_empty() || !header.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter)) {
            self.error(span, format!("`{header}` cannot name a header"), "write a name such as `X-Signature`");
        }
        Signing::Github { header: header.to_ascii_lowercase().into() }
    }

    fn webhook_secret(&mut self, tree: &Tree) -> Option<Text> {
        const HELP: &str = "write `secret: \"{{ secret.HOOK_SECRET }}\"`, and put its value in `.env`";
        let Some(written) = tree.get("secret") else {
            if nearest("secret", tree.entries().iter().map(|entry| &entry.key)).is_none() {
                self.error(tree.span, "a webhook needs a `secret`, with which its deliveries are signed", HELP);
            }
            return None;
        };
        let text = written.as_str().unwrap_or_default().trim();
        let read = text.strip_prefix("{{").and_then(|text| text.strip_suffix("}}")).unwrap_or(text).trim();
        let Some(name) = read.strip_prefix("secret.").filter(|name| crate::syntax::is_name(name)) else {
            self.error(written.span, "a webhook's `secret` must name a secret, and not hold one", HELP);
            return None;
        };
        self.plan.secrets.insert(name.into());
        Some(name.into())
    }

    fn choice<T: Copy, const COUNT: usize>(&mut self, tree: &Tree, key: &str, all: [(&str, T); COUNT]) -> Option<T> {
        let written = tree.get(key)?;
        let chosen = all.iter().find(|(name, _)| written.as_str() == Some(name)).map(|(_, choice)| *choice);
        if chosen.is_none() {
            let text = written.to_value().to_text();
            let help = suggest(&text, "choices", all.map(|(name, _)| name));
            self.error(written.span, format!("`{key}` cannot be `{text}`"), help);
        }
        chosen
    }

    fn read_with<T>(&mut self, tree: &Tree, key: &str, read: impl Fn(&str) -> Result<T, CronError>) -> Option<T> {
        let (text, span) = (self.plain_text(tree, key)?, tree.get(key)?.span);
        read(&text).map_err(|CronError { message, help }| self.error(span, message, help)).ok()
    }

    /// Lowers expressions that are evaluated before there is a run, and see these names alone.
    fn reading_only<T>(&mut self, names: &'static [&'static str], lower: impl FnOnce(&mut Self) -> T) -> T {
        let nodes = names.iter().enumerate().map(|(at, name)| (Text::from(*name), at)).collect();
        self.frames.push(Frame { nodes, ..Frame::default() });
        self.current.only_names = Some(names);
        let readings = self.plan.readings.len();
        let lowered = lower(self);
        self.plan.readings.truncate(readings);
        self.current.only_names = None;
        self.frames.pop();
        lowered
    }

    /// The `input` of `tree`, held against what the workflow takes. `sample` is what its expressions might read.
    fn given_inputs(&mut self, tree: &Tree, giver: &str, inputs: &Inputs, sample: Option<&[Value]>) -> Binding {
        let nothing = Tree::default();
        let written = tree.get("input").unwrap_or(&nothing);
        let mut fields = Vec::new();
        for Entry { key, key_span, value } in self.mapping(written, "input", "input: {name: value}") {
            let faults = self.reader.diagnostics.len();
            let field = self.value(value);
            let tried = sample.map(|sample| field.evaluate(&Known(sample)).map_err(|error| error.to_string()));
            match (inputs.get(key), field.as_constant().cloned().map(Ok).or(tried)) {
                (None, _) => {
                    self.error(*key_span, format!("unknown input `{key}`"), suggest(key, "inputs", inputs.names()))
                }
                _ if self.reader.diagnostics.len() > faults => {}
                (Some(input), Some(Ok(given))) => self.check_input(input, given, value.span, "change one of the two"),
                (_, Some(Err(why))) => {
                    self.error(value.span, why, "`tick` is text, such as `2030-01-31T09:00:00+01:00`")
                }
                (_, None) => {}
            }
            fields.push((key.clone(), field));
        }
        let unknown = || written.entries().iter().filter(|entry| inputs.get(&entry.key).is_none());
        for Input { name, takes, .. } in inputs.0.iter().filter(|input| input.is_required()) {
            if written.entry(name).is_none() && nearest(name, unknown().map(|entry| &entry.key)).is_none() {
                let help = format!("add `input: {{{name}: …}}` here, or give the input a `default`");
                self.error(tree.span, format!("{giver} cannot fill the input `{name}` ({takes})"), help);
            }
        }
        Binding::object(tree.span, fields)
    }

    pub(super) fn check_input(&mut self, input: &Input, given: Value, span: Span, help: &str) {
        if let Err(error) = Inputs(vec![input.clone()]).bind(&Value::object([(input.name.clone(), given)])) {
            self.error(span, error.to_string(), help);
        }
    }
}

/// For the language's schema.
pub(super) fn one_of<T, const COUNT: usize>(all: [(&'static str, T); COUNT]) -> Type {
    Type::one_of(all.map(|(name, _)| name))
}
