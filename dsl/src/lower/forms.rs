//! Lowers an argument by the form that its kind declares.

use super::Lowering;
use super::plugins::python_fault;
use crate::catalogue::{FindFault, Form, Keys};
use crate::diagnostic::{Diagnostic, Severity};
use crate::document::{Entry, Shape, Tree};
use crate::expr::{Binding, Bound, Conversion};
use crate::object;
use crate::source::Span;
use crate::suggest::{listed, suggest};
use crate::syntax;
use crate::types::Type;
use crate::value::{Text, Value};

impl Lowering<'_, '_> {
    /// `name` is the key under which `tree` stands.
    pub(super) fn form(&mut self, tree: &Tree, name: &str, form: &Form) -> Binding {
        let span = tree.span;
        match form {
            Form::Value(Type::Any) => self.value(tree),
            Form::Value(wanted) => self.typed(tree, name, wanted),
            Form::Literal(wanted) => Binding::constant(span, self.literal(tree, name, wanted)),
            Form::Text => self.text(tree, name),
            Form::Prompt => match &tree.shape {
                Shape::List(parts) => Binding::list(span, parts.iter().map(|part| self.prompt(part, name)).collect()),
                _ => self.prompt(tree, name),
            },
            Form::Code(fault) => self.code(tree, name, *fault, Severity::Error),
            Form::Python => self.code(tree, name, python_fault, Severity::Warning),
            Form::Url => self.url(tree, name),
            Form::Schema => self.schema(tree),
            Form::Options => self.options(tree, name),
            Form::Duration => match self.value(tree) {
                fixed if fixed.as_constant().is_some() => Binding::constant(span, self.millis(tree)),
                computed => computed.converted(Conversion::Millis),
            },
            Form::Model => self.model(tree),
            Form::Tools => self.tools(tree),
            Form::Team(keys) => self.team(tree, keys),
            Form::Skills => self.skills(tree),
            Form::ToolCall => self.tool_call(tree),
            Form::Mapping(form) => {
                let entries = self.mapping(tree, name, format_args!("{name}: {{name: …}}")).iter();
                Binding::object(
                    span,
                    entries.map(|entry| (entry.key.clone(), self.form(&entry.value, name, form))).collect(),
                )
            }
            Form::List(form) => {
                Binding::list(span, tree.one_or_many().iter().map(|item| self.form(item, name, form)).collect())
            }
            Form::Keys(keys) => self.keys(tree, name, keys),
        }
    }

    /// Evaluated leaf by leaf.
    pub(super) fn value(&mut self, tree: &Tree) -> Binding {
        match &tree.shape {
            Shape::Scalar(Value::Text(text)) if crate::is_template(text) => self.template(tree.span, text, false),
            Shape::Scalar(value) => Binding::constant(tree.span, value),
            Shape::List(items) => Binding::list(tree.span, items.iter().map(|item| self.value(item)).collect()),
            Shape::Map(entries) => Binding::object(
                tree.span,
                entries.iter().map(|entry| (entry.key.clone(), self.value(&entry.value))).collect(),
            ),
        }
    }

    /// As `value`, but a mapping's fields keep their own places, for the checker to point at.
    pub(super) fn fields(&mut self, tree: &Tree) -> Binding {
        if !tree.is_map() {
            return self.typed(tree, "with", &Type::mapping());
        }
        let field = |entry: &Entry| {
            (entry.key.clone(), Binding { span: entry.key_span, bound: Bound::Placed(self.value(&entry.value).into()) })
        };
        Binding { span: tree.span, bound: Bound::Object(tree.entries().iter().map(field).collect()) }
    }

    fn template(&mut self, span: Span, text: &Text, is_url: bool) -> Binding {
        match syntax::template(text) {
            Ok(mut template) => {
                template.is_url = is_url;
                self.resolve_template(span, &mut template);
                Binding { span, bound: Bound::Template(template.into()) }
            }
            Err(error) => {
                self.syntax_error(span, text, error);
                Binding { span, bound: Bound::Invalid }
            }
        }
    }

    fn typed(&mut self, tree: &Tree, name: &str, wanted: &Type) -> Binding {
        match self.value(tree) {
            fixed if fixed.as_constant().is_some() => Binding::constant(tree.span, self.literal(tree, name, wanted)),
            mapping
                if tree.is_map()
                    && matches!(wanted, Type::Object(fields) if fields.open && fields.known.is_empty()) =>
            {
                mapping
            }
            computed => computed.converted(Conversion::Typed(name.into(), wanted.clone())),
        }
    }

    pub(super) fn literal(&mut self, tree: &Tree, name: &str, wanted: &Type) -> Value {
        let value = match (wanted.required(), &tree.shape) {
            (Type::String, Shape::Scalar(Value::Number(_) | Value::Bool(_))) => self.reader.as_written(tree).into(),
            _ => tree.to_value(),
        };
        if let Err(mut mismatch) = wanted.check(&value) {
            mismatch.wanted = mismatch.wanted.required().clone();
            let help = match (mismatch.wanted.required(), value.as_str()) {
                (Type::OneOf(options), Some(text)) => suggest(text, "choices", options.iter()),
                (Type::Bool, _) => "write `true` or `false`".to_owned(),
                (Type::Int | Type::Number, _) => "write a number such as `3`, with no quotes".to_owned(),
                (Type::List(_), _) => {
                    "write a list, such as `[a, b]`, or an expression in `{{ }}` that gives one".to_owned()
                }
                (Type::Object(_), _) => "write a mapping, such as `{name: value}`".to_owned(),
                _ => "put quotes around it".to_owned(),
            };
            self.error(tree.span, mismatch.about(name), help);
        }
        value
    }

    fn text(&mut self, tree: &Tree, name: &str) -> Binding {
        if tree.as_str().is_none() {
            return Binding::constant(tree.span, self.literal(tree, name, &Type::String));
        }
        match self.value(tree) {
            fixed if fixed.as_constant().is_some() => fixed,
            computed => computed.converted(Conversion::Text),
        }
    }

    fn prompt(&mut self, tree: &Tree, name: &str) -> Binding {
        let Some(named) = tree.get("file") else { return self.text(tree, name) };
        self.reject_unknown_keys(tree, &format!("`{name}`"), ["file"].into_iter());
        match self.prompt_file(named) {
            Some(text) => self.text(&text, name),
            None => Binding { span: tree.span, bound: Bound::Invalid },
        }
    }

    fn code(&mut self, tree: &Tree, name: &str, fault: FindFault, severity: Severity) -> Binding {
        let source = match tree.get("file") {
            Some(named) => {
                self.reject_unknown_keys(tree, &format!("`{name}`"), ["file"].into_iter());
                self.prompt_file(named)
            }
            None => Some(tree.clone()),
        };
        let Some(source) = source else { return Binding { span: tree.span, bound: Bound::Invalid } };
        if let Some(text) = source.as_str()
            && let Some((part, message)) = fault(text)
        {
            let span = self.reader.sources.narrow(source.span, text, part);
            let found = Diagnostic::error(span, message, "mend the code; it is never a template");
            self.reader.diagnostics.push(Diagnostic { severity, ..found });
        }
        Binding::constant(tree.span, self.literal(&source, name, &Type::String))
    }

    fn url(&mut self, tree: &Tree, name: &str) -> Binding {
        let text = self.literal(tree, name, &Type::String).to_text();
        if !["http://", "https://", "{"].iter().any(|start| text.trim_start().to_ascii_lowercase().starts_with(start)) {
            self.error(tree.span, "a URL starts with `https://` or `http://`", "write the whole address");
        }
        match text.contains('{') {
            true => self.template(tree.span, &text, true),
            false => Binding::constant(tree.span, object! {"text": text.trim(), "trusted": true}),
        }
    }

    fn options(&mut self, tree: &Tree, name: &str) -> Binding {
        let Shape::List(items) = &tree.shape else { return self.typed(tree, name, &Type::list(Type::String)) };
        if items.is_empty() {
            self.error(tree.span, format!("`{name}` is empty"), "list at least one");
        }
        let options = Binding::list(tree.span, items.iter().map(|item| self.text(item, name)).collect());
        match options.as_constant() {
            Some(list) => {
                let described = Type::one_of(list.items().iter().map(Value::to_text));
                Binding { span: tree.span, bound: Bound::Describing(list.clone(), described) }
            }
            None => options,
        }
    }

    pub(super) fn keys(&mut self, tree: &Tree, name: &str, keys: &Keys) -> Binding {
        if let Some(key) = keys.shorthand.filter(|_| !tree.is_map() && !tree.is_null()) {
            return self.keys(&tree.in_full(key), name, keys);
        }
        if let Some(key) = keys.shorthand.filter(|key| tree.is_null() && keys.needs(key)) {
            self.error(tree.span, format!("`{name}` has nothing after it"), format!("write its {key} after the `:`"));
            return Binding { span: tree.span, bound: Bound::Invalid };
        }
        self.mapping(tree, name, format_args!("{name}: {{{}: …}}", keys.keys.first().map_or("", |key| key.name)));
        self.reject_unknown_keys(tree, &format!("`{name}`"), keys.keys.iter().map(|key| key.name));
        for (at, group) in keys.exclusive.iter().enumerate() {
            self.one_of(tree, name, group, at == 0 && keys.needs_one);
        }
        let mut fields = Vec::new();
        for key in &keys.keys {
            match tree.entry(key.name).filter(|entry| !entry.value.is_null()) {
                Some(entry) => fields.push((entry.key.clone(), self.form(&entry.value, key.name, &key.form))),
                None if key.required => drop(self.one_of(tree, name, &[key.name], true)),
                None => {}
            }
        }
        Binding::object(tree.span, fields)
    }

    /// The entry of the one key of `group` that is written.
    pub(super) fn one_of<'t>(
        &mut self,
        tree: &'t Tree,
        name: &str,
        group: &[&str],
        required: bool,
    ) -> Option<&'t Entry> {
        let mut written = tree.entries().iter().filter(|entry| group.contains(&&*entry.key) && !entry.value.is_null());
        let first = written.next();
        // A misspelt key has been reported as that already.
        let is_misspelt = || tree.entries().iter().any(|entry| crate::suggest::nearest(&entry.key, group).is_some());
        match (first, written.next()) {
            (Some(first), Some(second)) => {
                let message = format!("`{name}` takes `{}` or `{}`, but not both", first.key, second.key);
                self.error(second.key_span, message, "remove one of them");
            }
            (None, _) if required && (tree.is_map() || tree.is_null()) && !is_misspelt() => {
                let help = format!("add `{}: …` inside `{name}`", group.first().copied().unwrap_or_default());
                self.error(tree.span, format!("`{name}` needs {}", listed(group, "or")), help);
            }
            _ => {}
        }
        first
    }
}
