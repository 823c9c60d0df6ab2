//! Which model a request goes to, given what the workflow, `--model` and the settings each say.

use wf_dsl::Value;
use wf_dsl::providers::{Protocol, Provider};
use wf_engine::Failure;

use super::{HOW_TO_START, unsettled};
use crate::settings::{ModelSettings, Prices, Settings};

pub(super) struct Choice {
    /// What the user calls it.
    pub(super) name: String,
    /// What the provider calls it.
    pub(super) id: String,
    pub(super) settings: ModelSettings,
}

impl Choice {
    pub(super) fn of(written: &Value, flag: Option<&str>, all: &Settings) -> Result<Choice, Failure> {
        let flag = flag.filter(|name| !name.is_empty());
        let choice = match flag {
            Some(name) if all.model(name).is_some() || Provider::split(name).is_some() => Choice::named(name, all),
            Some(id) => Choice::written(written, all)?.with_id(id, all),
            None => Choice::written(written, all)?,
        };
        if choice.id.is_empty() { Err(unsettled(format!("no model is set: {HOW_TO_START}"))) } else { Ok(choice) }
    }

    pub(super) fn protocol(&self) -> Protocol {
        self.settings.provider.map(|provider| provider.protocol).unwrap_or_default()
    }

    /// This model, and then those that it falls back to. Their own fallbacks do not count.
    pub(super) fn with_fallbacks(self, all: &Settings) -> Result<Vec<Choice>, Failure> {
        // With no room to spare, as each call keeps it while it waits.
        let mut chain = Vec::with_capacity(1 + self.settings.fallback.len());
        for model in &self.settings.fallback {
            chain.push(Choice::of(model, None, all)?);
        }
        chain.insert(0, self);
        Ok(chain)
    }

    /// The id is empty if nothing names a model.
    fn written(written: &Value, all: &Settings) -> Result<Choice, Failure> {
        match written {
            Value::Text(name) if !name.trim().is_empty() => Ok(Choice::named(name.trim(), all)),
            Value::Null | Value::Text(_) => Ok(Choice::default_of(all)),
            Value::Object(_) if written.get("prefer").is_some() => match written.field("prefer").to_text() {
                _ if written.fields().len() > 1 => Err(unsettled("`prefer` goes with no other setting under `model`")),
                name if all.model(&name).is_some() => Ok(Choice::named(&name, all)),
                _ => Ok(Choice::default_of(all)),
            },
            Value::Object(_) => match ModelSettings::inline(written) {
                Ok(inline) => Ok(Choice::inline(inline, all)),
                Err(flaw) => Err(unsettled(format!("in the settings under `model`: {}", flaw.message))),
            },
            other => Err(unsettled(format!("`model` must be a name or settings, not a {}", other.type_name()))),
        }
    }

    fn default_of(all: &Settings) -> Choice {
        Choice::named(all.default_model().unwrap_or_default().trim(), all)
    }

    pub(super) fn named(name: &str, all: &Settings) -> Choice {
        let unnamed = || {
            let settings = ModelSettings::default().or_named(name);
            ModelSettings { price: settings.model.as_deref().and_then(|id| listed_price(id, all)), ..settings }
        };
        let settings = all.model(name).cloned().unwrap_or_else(unnamed);
        Choice { name: name.to_owned(), id: settings.model.as_deref().unwrap_or(name).to_owned(), settings }
    }

    fn inline(mut settings: ModelSettings, all: &Settings) -> Choice {
        if let Some(id) = settings.model.clone() {
            settings.price = settings.price.or_else(|| listed_price(&id, all));
            return Choice { name: id.clone(), id, settings };
        }
        let Choice { name, id, settings: default } = Choice::default_of(all);
        settings.price = settings.price.or(default.price);
        // The default model's id means something only at its own endpoint, and its key goes nowhere else.
        if settings.base_url.is_none() && settings.base_url_env.is_none() && settings.provider.is_none() {
            (settings.provider, settings.base_url) = (default.provider, default.base_url);
            settings.context_window = settings.context_window.or(default.context_window);
            settings.prompt_cache = settings.prompt_cache.or(default.prompt_cache);
            settings.timeout = settings.timeout.or(default.timeout);
            settings.attempts = settings.attempts.or(default.attempts);
            settings.rotate_keys = settings.rotate_keys.or(default.rotate_keys);
            if settings.fallback.is_empty() {
                (settings.fallback, settings.resets) = (default.fallback, default.resets);
            }
            settings.extra = Value::object(default.extra.fields().iter().chain(settings.extra.fields()).cloned());
            if settings.api_key.is_none() && settings.api_key_env.is_empty() {
                (settings.api_key, settings.api_key_env) = (default.api_key, default.api_key_env);
            }
        }
        Choice { name, id, settings }
    }

    fn with_id(self, id: &str, all: &Settings) -> Choice {
        let settings = match self.settings {
            same if self.id == id => same,
            // These belong to the model that they were written for.
            other => ModelSettings {
                price: listed_price(id, all),
                context_window: None,
                fallback: Vec::new(),
                rate: Default::default(),
                ..other
            },
        };
        Choice { name: id.to_owned(), id: id.to_owned(), settings }
    }
}

/// The price of the `wf.toml` model with this name, or else with this id.
fn listed_price(id: &str, all: &Settings) -> Option<Prices> {
    let same_id =
        all.model_names().filter_map(|name| all.model(name)).filter(|model| model.model.as_deref() == Some(id));
    all.model(id).into_iter().chain(same_id).find_map(|model| model.price)
}
