//! A value of a Document with templates at its leaves, ready to be evaluated.

use super::eval::{EvalError, Evaluated, Scope};
use super::growth::Tally;
use super::template::Template;
use crate::duration;
use crate::source::Span;
use crate::types::Type;
use crate::value::{Object, Text, Value};

#[derive(Debug, Clone)]
pub struct Binding {
    pub(crate) span: Span,
    pub(crate) bound: Bound,
}

#[derive(Debug, Clone)]
pub(crate) enum Bound {
    Constant(Value),
    /// A constant of which the checker is told another type: the one that a schema describes.
    Describing(Value, Type),
    /// What could not be compiled. The file has an error, and only a stored run can still come here.
    Invalid,
    Template(Box<Template>),
    List(Vec<Binding>),
    Object(Vec<(Text, Binding)>),
    Converted(Conversion, Box<Binding>),
    /// An argument of a call, whose span is that of its name.
    Placed(Box<Binding>),
}

#[derive(Debug, Clone)]
pub(crate) enum Conversion {
    Text,
    /// The argument of this name must have this type.
    Typed(Text, Type),
    /// The arguments of a callee that takes these and no others.
    Arguments(Callee, Type),
    Millis,
    /// Of `[name, table]`: the table's entry of that name, or else the name.
    LookUp,
}

/// What a call's arguments are given to.
#[derive(Debug, Clone)]
pub(crate) enum Callee {
    Tool(Text),
    ScriptKind(Text),
    Workflow(Text),
}

impl Binding {
    pub(crate) fn constant(span: Span, value: impl Into<Value>) -> Binding {
        Binding { span, bound: Bound::Constant(value.into()) }
    }

    pub(crate) fn list(span: Span, items: Vec<Binding>) -> Binding {
        match items.iter().map(Binding::plain_constant).collect::<Option<Value>>() {
            Some(list) => Binding::constant(span, list),
            None => Binding { span, bound: Bound::List(items) },
        }
    }

    /// No key may be repeated.
    pub(crate) fn object(span: Span, fields: Vec<(Text, Binding)>) -> Binding {
        match fields.iter().map(|(key, field)| Some((key.clone(), field.plain_constant()?.clone()))).collect() {
            Some(entries) => Binding::constant(span, Object::from_distinct(entries)),
            None => Binding { span, bound: Bound::Object(fields) },
        }
    }

    fn plain_constant(&self) -> Option<&Value> {
        if let Bound::Constant(value) = &self.bound { Some(value) } else { None }
    }

    #[must_use]
    pub(crate) fn converted(self, conversion: Conversion) -> Binding {
        Binding { span: self.span, bound: Bound::Converted(conversion, self.into()) }
    }

    /// Whether it holds only what the file, `env` or `secret` says.
    pub(crate) fn is_trusted(&self) -> bool {
        match &self.bound {
            Bound::Template(template) => template.is_trusted(),
            Bound::List(items) => items.iter().all(Binding::is_trusted),
            Bound::Object(fields) => fields.iter().all(|(_, field)| field.is_trusted()),
            _ => self.as_constant().is_some(),
        }
    }

    /// Its value, if that is the same in every run.
    pub fn as_constant(&self) -> Option<&Value> {
        match &self.bound {
            Bound::Constant(value) | Bound::Describing(value, _) => Some(value),
            _ => None,
        }
    }

    /// The value of one key, if that is the same in every run.
    pub fn constant_field(&self, key: &str) -> Option<&Value> {
        match &self.bound {
            Bound::Object(fields) => fields.iter().find(|(name, _)| &**name == key)?.1.as_constant(),
            _ => self.as_constant()?.get(key),
        }
    }

    #[inline]
    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value, EvalError> {
        match &self.bound {
            Bound::Constant(value) | Bound::Describing(value, _) => Ok(value.clone()),
            Bound::Invalid => Err(unfit("this part of the workflow has an error; see `wf validate`")),
            Bound::Template(template) => template.evaluate(scope),
            Bound::List(items) => list(items, scope),
            Bound::Object(fields) => object(fields, scope),
            Bound::Converted(conversion, inner) => conversion.apply(inner.evaluate(scope)?),
            Bound::Placed(inner) => inner.evaluate(scope),
        }
    }

    /// The value, or none if it reads what is not there.
    pub fn probe(&self, scope: &dyn Scope) -> Result<Option<Value>, EvalError> {
        match &self.bound {
            Bound::Template(template) => template.probe(scope),
            _ => match self.evaluate(scope) {
                Err(EvalError::Missing { .. }) => Ok(None),
                other => other.map(Some),
            },
        }
    }
}

fn list(items: &[Binding], scope: &dyn Scope) -> Evaluated<Value> {
    let mut tally = Tally::default();
    let items = items.iter().map(|item| tally.add(item.evaluate(scope)?).map_err(unfit));
    items.collect::<Evaluated<Value>>()?.within_limits().map_err(unfit)
}

fn object(fields: &[(Text, Binding)], scope: &dyn Scope) -> Evaluated<Value> {
    let mut tally = Tally::default();
    let mut entries = Vec::with_capacity(fields.len());
    for (key, field) in fields {
        let value = tally.add(field.evaluate(scope)?).map_err(unfit)?;
        entries.push((key.clone(), value));
    }
    Value::from(Object::from_distinct(entries)).within_limits().map_err(unfit)
}

#[cold]
fn unfit(why: impl ToString) -> EvalError {
    EvalError::Unfit(why.to_string().into())
}

impl Conversion {
    fn apply(&self, value: Value) -> Evaluated<Value> {
        match self {
            Conversion::Text => Ok(value.to_text().into()),
            Conversion::Typed(name, wanted) => match wanted.check(&value) {
                Ok(()) => Ok(value),
                Err(mismatch) => Err(unfit(mismatch.about(name))),
            },
            Conversion::Arguments(_, wanted) => Conversion::Typed("with".into(), wanted.clone()).apply(value),
            Conversion::LookUp => match value.items() {
                [name, table] => Ok(table.get(&name.to_text()).unwrap_or(name).clone()),
                _ => Ok(value),
            },
            Conversion::Millis => match duration::parse(&value) {
                Some(duration) => Ok(duration::millis(duration).into()),
                None => Err(unfit(format!("{} is not a duration", value.preview()))),
            },
        }
    }
}
