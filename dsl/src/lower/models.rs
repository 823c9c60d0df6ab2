//! A node's `model`, and the top level's `models`.

use super::Lowering;
use crate::catalogue::{Form, Keys};
use crate::document::{Entry, Shape, Tree};
use crate::expr::{Binding, Bound, Conversion};
use crate::providers::Provider;
use crate::suggest::nearest;
use crate::types::Type;
use crate::value::{Text, Value};

pub(super) fn settings_keys() -> Keys {
    let price = Keys::default()
        .required("input", Form::Literal(Type::Number))
        .required("output", Form::Literal(Type::Number))
        .optional("cache_read", Form::Literal(Type::Number))
        .optional("cache_write", Form::Literal(Type::Number));
    Keys::default()
        .optional("model", Form::Text)
        .optional("prefer", Form::Text)
        .at_most_one(&["model", "prefer"])
        .optional("provider", Form::Value(Type::one_of(Provider::names())))
        .optional("base_url", Form::Text)
        .optional("base_url_env", Form::Literal(Type::String))
        .optional("api_key", Form::Value(Type::Any))
        .optional("api_key_env", Form::Literal(Type::Any))
        .optional("rotate_keys", Form::Literal(Type::Bool))
        .optional("price", price.into())
        .optional("extra", Form::Value(Type::mapping()))
        .optional("context_window", Form::Value(Type::Int))
        .optional("prompt_cache", Form::Literal(Type::Bool))
        .optional("timeout", Form::Literal(Type::Any))
        .optional("attempts", Form::Value(Type::Int))
        .optional("requests_per_minute", Form::Value(Type::Int))
        .optional("tokens_per_minute", Form::Value(Type::Int))
        .optional("fallback", Form::Literal(Type::Any))
        .optional("fallback_policy", Form::Literal(Type::one_of(["sticky", "reset"])))
        .shorthand("model")
}

impl Lowering<'_, '_> {
    pub(super) fn check_models(&mut self, models: &Tree) {
        for entry in self.mapping(models, "models", "models: {fast: {model: …, base_url: …}}") {
            self.named_model(entry);
        }
    }

    pub(super) fn model(&mut self, tree: &Tree) -> Binding {
        let models = self.current.models.clone();
        let binding = match tree.as_str().and_then(|name| models.entry(name)) {
            Some(entry) => self.named_model(entry),
            None if tree.is_map() => self.model_settings(tree, "model"),
            None => self.form(tree, "model", &Form::Text),
        };
        self.warn_of_near_model(tree, &models);
        match binding.as_constant() {
            Some(model) => self.note_model(model),
            None if tree.as_str().is_some_and(|name| models.entry(name).is_none()) && models.is_map() => {
                let all = models.entries().iter().map(|entry| (entry.key.clone(), self.named_model(entry))).collect();
                return Binding::list(tree.span, vec![binding, Binding::object(models.span, all)])
                    .converted(Conversion::LookUp);
            }
            None => {}
        }
        binding
    }

    fn named_model(&mut self, Entry { key, key_span, value }: &Entry) -> Binding {
        let mut settings = value.clone();
        match &mut settings.shape {
            Shape::Scalar(Value::Text(_)) => return self.form(value, key, &Form::Text),
            Shape::Map(entries) if value.entry("model").is_none() => {
                entries.push(Entry::new("model", Tree::of(*key_span, key.clone())))
            }
            _ => {}
        }
        self.model_settings(&settings, key)
    }

    fn model_settings(&mut self, tree: &Tree, name: &str) -> Binding {
        if let Some(timeout) = tree.get("timeout") {
            self.millis(timeout);
        }
        for key in ["context_window", "attempts", "requests_per_minute", "tokens_per_minute"] {
            if let Some(count) = tree.get(key)
                && count.as_scalar().and_then(Value::as_i64).is_some_and(|count| count < 1)
            {
                self.error(count.span, format!("`{key}` must be above 0"), "raise it, or remove it");
            }
        }
        if let Some(keys) = tree.entry("api_key").filter(|entry| matches!(entry.value.shape, Shape::List(_))) {
            let help = "put each key in a variable, and list those in `api_key_env`";
            self.error(keys.key_span, "`api_key` takes one key", help);
        }
        tree.get("api_key").into_iter().for_each(|key| self.reader.check_key_file(key));
        let settings = self.keys(tree, name, &settings_keys());
        let Some(fallback) = tree.get("fallback") else { return settings };
        let mut fields: Vec<(Text, Binding)> = match (settings.as_constant(), &settings.bound) {
            (Some(fixed), _) => {
                fixed.fields().iter().map(|(key, value)| (key.clone(), Binding::constant(tree.span, value))).collect()
            }
            (None, Bound::Object(fields)) => fields.to_vec(),
            (None, _) => return settings,
        };
        fields.retain(|(key, _)| &**key != "fallback");
        let models = fallback.one_or_many().iter().map(|model| self.fallback(model)).collect();
        fields.push(("fallback".into(), Binding::list(fallback.span, models)));
        Binding::object(tree.span, fields)
    }

    /// A model of `models` comes without its own `fallback`, so that two can name each other.
    fn fallback(&mut self, tree: &Tree) -> Binding {
        if tree.as_str().is_none() {
            self.error(
                tree.span,
                "`fallback` takes the names of models",
                "put settings under `models`, and name them here",
            );
            return Binding::constant(tree.span, Value::Null);
        }
        let models = self.current.models.clone();
        let Some(mut entry) = tree.as_str().and_then(|name| models.entry(name)).cloned() else {
            self.warn_of_near_model(tree, &models);
            return self.form(tree, "fallback", &Form::Text);
        };
        if let Shape::Map(entries) = &mut entry.value.shape {
            entries.retain(|entry| &*entry.key != "fallback");
        }
        self.named_model(&entry)
    }

    fn warn_of_near_model(&mut self, tree: &Tree, models: &Tree) {
        if let Some(name) = tree.as_str().filter(|name| models.entry(name).is_none() && !name.contains('{'))
            && let Some(near) = nearest(name, models.entries().iter().map(|entry| &entry.key))
        {
            let message = format!("`models` has no `{name}`, so that name is sent to the provider as it is");
            self.reader.warn(tree.span, message, format!("did you mean `{near}`?"));
        }
    }

    pub(super) fn note_model(&mut self, model: &Value) {
        if !self.plan.models.contains(model) {
            self.plan.models.push(model.clone());
        }
    }
}
