//! `llm`: a model and its service, as an entry of the Document's `models`.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::Importer;
use super::agent::Config;
use super::values::variable;
use crate::document::{Entry, Tree};
use crate::import::keys::key_reference;
use crate::import::mapping::Mapping;
use crate::providers::{OPENAI, Protocol, Provider};
use crate::source::Span;
use crate::suggest::{listed, nearest};
use crate::value::Text;

const SERVICES: [&str; 4] = ["openai", "modelscope", "dashscope", "anthropic"];
const ANY_ENDPOINT: &str =
    "use an OpenAI-compatible endpoint: write `service: openai`, with its address in `openai_base_url`";

impl Importer<'_, '_> {
    /// The model's name in `models`.
    pub(super) fn model(&mut self, config: &Config, llm: &Tree) -> Option<Tree> {
        let place = config.tree.entry("llm").map_or(llm.span, |entry| entry.key_span);
        for (key, example) in [("service", "openai"), ("model", "…")] {
            if llm.get(key).is_none_or(|value| value.as_str().is_some_and(|text| text.trim().is_empty())) {
                let help = format!("add `{key}: {example}`, or remove `llm` to use the default model");
                self.reader.error(place, format!("`llm` needs `{key}`"), help);
            }
        }
        let id = self.text(llm, "model");
        let provider = self.service(llm)?;
        let (service, endpoint) = (provider.name, (*provider != OPENAI).then_some(provider.base_url));
        let (url_key, key_key) = (format!("{service}_base_url"), format!("{service}_api_key"));
        // Files keep the settings of services that they have switched from.
        let is_of_a_service = |entry: &&Entry| {
            let owner = entry.key.strip_suffix("_base_url").or(entry.key.strip_suffix("_api_key"));
            owner.is_some_and(|owner| SERVICES.contains(&owner))
        };
        let others = Tree::map(llm.span, llm.entries().iter().filter(|entry| !is_of_a_service(entry)).cloned());
        self.reader.warn_of_unknown_keys(
            &others,
            "`llm`",
            &["service", "model", &url_key, &key_key, "max_continue_runs"],
        );

        let mut settings = Mapping::new(place);
        settings.put("model", id.clone());
        settings.put("provider", (provider.protocol == Protocol::Messages).then(|| Tree::of(place, service)));
        match self.scalar(llm, &url_key).map(variable) {
            Some(Some(name)) => settings.set("base_url_env", name),
            Some(None) => settings.put("base_url", self.text(llm, &url_key)),
            None => {
                settings.put("base_url", endpoint.map(|url| Tree::of(place, url)));
                settings.set("base_url_env", url_key.to_uppercase());
            }
        }
        match self.scalar(llm, &key_key).map(|key| (key.span, variable(key))) {
            Some((_, Some(name))) => settings.set("api_key_env", name),
            Some((span, None)) => {
                let at = config.at.iter().cloned().chain(["llm".into(), key_key.into()]);
                settings.put("api_key", key_reference(span, &self.reader.files.absolute(&config.path), at));
            }
            None => settings.set("api_key_env", key_key.to_uppercase()),
        }
        let id = id?;
        let stem = id.as_str().filter(|id| !id.contains('{')).unwrap_or(service);
        Some(Tree::of(id.span, self.models.add(stem, settings.tree())))
    }

    fn service(&mut self, llm: &Tree) -> Option<&'static Provider> {
        let written = self.scalar(llm, "service")?;
        let name = written.to_value().to_text();
        let found = Provider::named(name.trim()).filter(|provider| SERVICES.contains(&provider.name));
        if found.is_none() {
            let help = match nearest(&name, SERVICES) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the services are {}; for another, {ANY_ENDPOINT}", listed(SERVICES, "and")),
            };
            self.reader.error(written.span, format!("unknown service `{name}`"), help);
        }
        found
    }
}

/// The Document's `models`.
#[derive(Default)]
pub(super) struct Models {
    settings: IndexMap<Text, Tree>,
    /// By the settings as JSON: agents with the same settings share an entry.
    names: HashMap<String, Text>,
}

impl Models {
    fn add(&mut self, stem: &str, settings: Tree) -> Text {
        let written = settings.to_value().to_json();
        if let Some(name) = self.names.get(&written) {
            return name.clone();
        }
        let mut name = Text::from(stem);
        while self.settings.contains_key(&name) {
            name = format!("{name}-{}", self.settings.len() + 1).into();
        }
        self.names.insert(written, name.clone());
        self.settings.insert(name.clone(), settings);
        name
    }

    pub(super) fn tree(self, span: Span) -> Option<Tree> {
        let is_empty = self.settings.is_empty();
        (!is_empty).then(|| Tree::map(span, self.settings.into_iter().map(|(name, tree)| Entry::new(name, tree))))
    }
}
