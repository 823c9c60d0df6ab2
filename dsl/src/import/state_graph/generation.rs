//! `generation_config`: the standard fields of a request are sent, and others are not.

use super::Importer;
use crate::document::{Entry, Tree};
use crate::import::mapping::Mapping;
use crate::suggest::nearest;

/// The workflow language has an option for each of these.
const NUMBERS: [&str; 4] = ["temperature", "top_p", "presence_penalty", "frequency_penalty"];
const OTHER_OPTIONS: [&str; 6] = ["max_tokens", "seed", "stop", "reasoning_effort", "stream", "extra_body"];
/// These go through `extra`.
const EXTRA_WHOLES: [&str; 3] = ["max_completion_tokens", "n", "top_logprobs"];
const EXTRA_FLAGS: [&str; 3] = ["logprobs", "parallel_tool_calls", "store"];
const EXTRA_DATA: [&str; 13] = [
    "audio",
    "logit_bias",
    "metadata",
    "modalities",
    "prediction",
    "prompt_cache_key",
    "response_format",
    "safety_identifier",
    "service_tier",
    "tool_choice",
    "user",
    "verbosity",
    "web_search_options",
];
/// Nearly every file has `top_k`, which never had an effect. The model client sets `stream_options` itself.
const DROPPED: [&str; 2] = ["top_k", "stream_options"];

impl Importer<'_, '_> {
    pub(super) fn generation(&mut self, file: &Tree, options: &mut Mapping) {
        options.set("stream", false);
        let Some(config) = self.mapping(file, "generation_config", "temperature: 0.2") else { return };
        options.put("stream", self.flag(config, "stream"));
        NUMBERS.iter().for_each(|key| options.put(key, self.number(config, key)));
        options.put("max_tokens", self.whole(config, "max_tokens", i64::MIN, 0));
        options.put("seed", self.whole(config, "seed", i64::MIN, 0));
        options.put("stop", config.get("stop").map(|stop| self.data(stop)));
        options.put("reasoning_effort", self.text(config, "reasoning_effort"));

        let mut standard = Vec::new();
        standard.extend(EXTRA_WHOLES.map(|key| (key, self.whole(config, key, 0, 0))));
        standard.extend(EXTRA_FLAGS.map(|key| (key, self.flag(config, key))));
        standard.extend(EXTRA_DATA.map(|key| (key, config.get(key).map(|value| self.data(value)))));
        let body = self.mapping(config, "extra_body", "enable_thinking: false");
        let extra: Vec<Entry> = standard
            .into_iter()
            .filter(|(key, _)| body.is_none_or(|body| body.entry(key).is_none()))
            .filter_map(|(key, value)| Some(Entry::new(key, value?)))
            .chain(body.map_or(&[][..], Tree::entries).iter().map(|entry| self.field(entry)))
            .collect();
        options.put("extra", (!extra.is_empty()).then(|| Tree::map(config.span, extra)));

        let known = [&NUMBERS[..], &OTHER_OPTIONS, &EXTRA_WHOLES, &EXTRA_FLAGS, &EXTRA_DATA, &DROPPED].concat();
        for Entry { key, key_span, .. } in config.entries().iter().filter(|entry| !known.contains(&&*entry.key)) {
            let help = match nearest(key, &known) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "to send it, move it under `extra_body`".to_owned(),
            };
            self.omit(*key_span, format!("`{key}` is not a standard field of a request, and is not sent"), &help);
        }
    }
}
