//! Evaluates an expression straight from its tree.

use std::borrow::Cow;

use super::growth::Tally;
use super::tree::{Applied, Arithmetic, Comparison, Expr, Kind, Root};
use super::{jinja, operators, tolerant};
use crate::lenient::Lenient;
use crate::suggest::suggest;
use crate::value::{Value, shorten};

/// What the names in an expression stand for at one point of a run.
pub trait Scope {
    /// None if it is not there, as a node that has not run is not.
    fn get(&self, root: &Root) -> Option<Value>;

    /// The same where the scope holds it as it is, so that reading a part of it takes no share of the whole.
    fn peek(&self, _root: &Root) -> Option<&Value> {
        None
    }

    /// Hears of a value that a filter could not convert.
    fn misfit(&self, _sentence: String) {}
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum EvalError {
    #[error("`{path}` is not there: {why}")]
    Missing { path: Box<str>, why: Box<str> },
    #[error("cannot work out `{expression}`: {why}")]
    Operation { expression: Box<str>, why: Box<str> },
    #[error("{0}")]
    Unfit(Box<str>),
}

pub(super) type Evaluated<T> = Result<T, EvalError>;

pub(super) struct Evaluator<'a> {
    pub(super) source: &'a str,
    pub(super) scope: &'a dyn Scope,
    pub(super) locals: &'a [Option<Value>],
}

impl Evaluator<'_> {
    /// The value, which must be there.
    pub(super) fn value(&self, expr: &Expr) -> Evaluated<Value> {
        match &expr.kind {
            Kind::Arithmetic(operator, left, right) => self.arithmetic(expr, *operator, left, right),
            _ => self.probe(expr)?.map_or_else(|| self.missing(expr), Ok),
        }
    }

    #[cold]
    fn missing(&self, expr: &Expr) -> Evaluated<Value> {
        if self.is_left_out(expr)? {
            return Ok(Value::Null);
        }
        Err(EvalError::Missing { path: self.quote(expr), why: self.why_missing(expr).into() })
    }

    #[cold]
    fn failed(&self, expr: &Expr, why: String) -> EvalError {
        EvalError::Operation { expression: self.quote(expr), why: why.into() }
    }

    /// As `value`, for one that is only looked at.
    #[inline]
    fn operand<'v>(&'v self, expr: &'v Expr) -> Evaluated<Cow<'v, Value>> {
        self.peek(expr).map_or_else(|| self.value(expr).map(Cow::Owned), |value| Ok(Cow::Borrowed(value)))
    }

    /// The value where it lies, if the expression is a literal or a plain path to something that is there.
    #[inline(always)]
    fn peek<'v>(&'v self, expr: &'v Expr) -> Option<&'v Value> {
        match &expr.kind {
            Kind::Literal(value) => Some(value),
            Kind::Root(root) => self.scope.peek(root),
            Kind::Field { of, name, .. } => self.peek_field(of, name),
            _ => None,
        }
    }

    fn peek_field<'v>(&'v self, of: &'v Expr, name: &str) -> Option<&'v Value> {
        self.peek(of)?.get(name)
    }

    /// Whether it holds. What is not there does not.
    pub(super) fn holds(&self, expr: &Expr) -> Evaluated<bool> {
        Ok(match &expr.kind {
            Kind::Not(denied) => !self.holds(denied)?,
            Kind::And(left, right) => self.holds(left)? && self.holds(right)?,
            Kind::Or(left, right) => self.holds(left)? || self.holds(right)?,
            Kind::Compare(first, rest) => self.compare(expr, first, rest)?,
            _ => self.probe(expr)?.is_some_and(|value| value.is_true()),
        })
    }

    fn arithmetic(&self, whole: &Expr, operator: Arithmetic, left: &Expr, right: &Expr) -> Evaluated<Value> {
        operators::arithmetic(operator, &*self.operand(left)?, &*self.operand(right)?)
            .map_err(|why| self.failed(whole, why))
    }

    fn compare(&self, whole: &Expr, first: &Expr, rest: &[(Comparison, Expr)]) -> Evaluated<bool> {
        let mut left = self.operand(first)?;
        for (comparison, right) in rest {
            let right = self.operand(right)?;
            if !operators::compare(*comparison, &left, &right).map_err(|why| self.failed(whole, why))? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    /// The value, or none if the expression is a path to something that is not there.
    pub(super) fn probe(&self, expr: &Expr) -> Evaluated<Option<Value>> {
        let failed = |why: String| self.failed(expr, why);
        let kept = |value: Value| value.within_limits().map_err(|error| failed(error.to_string()));
        let value = match &expr.kind {
            Kind::Literal(value) => value.clone(),
            Kind::Name(_) => return Ok(None),
            Kind::Root(root) => return Ok(self.scope.get(root)),
            Kind::Local(at) => return Ok(self.locals.get(*at).cloned().flatten()),
            Kind::Field { of, name, .. } => {
                return Ok(match self.peek(of) {
                    Some(of) => of.get(name).cloned(),
                    None => self.probe(of)?.and_then(|of| of.get(name).cloned()),
                });
            }
            Kind::Index(of, index) => {
                let Some(of) = self.probe(of)? else { return Ok(None) };
                return Ok(operators::index(&of, &self.value(index)?));
            }
            Kind::Slice(of, bounds) => {
                let Some(of) = self.probe(of)? else { return Ok(None) };
                let bound = |at: usize| bounds[at].as_ref().map_or(Ok(Value::Null), |bound| self.value(bound));
                operators::slice(&of, &[bound(0)?, bound(1)?, bound(2)?]).map_err(failed)?
            }
            Kind::List(items) => kept(items.iter().map(self.parts(&failed)).collect::<Evaluated<_>>()?)?,
            Kind::Object(fields) => {
                let mut part = self.parts(&failed);
                let field = |(key, value): &(Expr, Expr)| Ok((part(key)?.to_text(), part(value)?));
                kept(Value::object(fields.iter().map(field).collect::<Evaluated<Vec<_>>>()?))?
            }
            Kind::Not(denied) => (!self.holds(denied)?).into(),
            Kind::Negate(of) => operators::negate(&self.value(of)?).map_err(failed)?,
            Kind::And(left, right) => match self.probe(left)? {
                Some(left) if left.is_true() => return self.probe(right),
                left => left.unwrap_or(Value::Bool(false)),
            },
            Kind::Or(left, right) => match self.probe(left)? {
                Some(left) if left.is_true() => left,
                _ => return self.probe(right),
            },
            Kind::Arithmetic(operator, left, right) => self.arithmetic(expr, *operator, left, right)?,
            Kind::Compare(first, rest) => self.compare(expr, first, rest)?.into(),
            Kind::If { test, then, otherwise } => match (self.holds(test)?, otherwise) {
                (true, _) => return self.probe(then),
                (false, Some(otherwise)) => return self.probe(otherwise),
                (false, None) => Value::Null,
            },
            Kind::Apply(applied) => return self.apply(applied, failed),
        };
        Ok(Some(value))
    }

    /// Evaluates the parts of one value.
    fn parts(&self, failed: &impl Fn(String) -> EvalError) -> impl FnMut(&Expr) -> Evaluated<Value> {
        let mut tally = Tally::default();
        move |part| tally.add(self.value(part)?).map_err(|error| failed(error.to_string()))
    }

    fn apply(&self, applied: &Applied, failed: impl Fn(String) -> EvalError) -> Evaluated<Option<Value>> {
        if let [subject, rest @ ..] = applied.arguments.as_slice() {
            if let Some(answer) = applied.asks_defined() {
                return Ok(Some((self.probe(subject)?.is_some() == answer).into()));
            }
            if applied.is_default() {
                let argument = |at: usize, name: &str| {
                    rest.get(at)
                        .or_else(|| applied.named.iter().find(|(key, _)| &**key == name).map(|(_, value)| value))
                };
                let replaces_false = argument(1, "boolean").map_or(Ok(false), |flag| self.holds(flag))?;
                return match (self.probe(subject)?, argument(0, "default_value")) {
                    (Some(value), _) if value.is_true() || !replaces_false => Ok(Some(value)),
                    (_, Some(fallback)) => self.probe(fallback),
                    (_, None) => Ok(Some("".into())),
                };
            }
        }
        if applied.is_tolerant() {
            if let Some((name, _)) = applied.named.first() {
                return Err(failed(format!("`{}` has no argument `{name}`", applied.name)));
            }
            let given = applied.arguments.iter().map(|argument| Ok(self.probe(argument)?.unwrap_or_default()));
            let mut lenient = Lenient::default();
            let value = tolerant::apply(&applied.name, &given.collect::<Evaluated<Vec<_>>>()?, &mut lenient);
            if let Some((misfit, subject)) = lenient.misfits.first().zip(applied.arguments.first()) {
                // The sentence starts with a path inside the subject.
                let rest = misfit.strip_prefix('`').unwrap_or(misfit);
                let dot = if rest.starts_with(['`', '[']) { "" } else { "." };
                self.scope.misfit(format!("`{}{dot}{rest}", self.quote(subject)));
            }
            return value.map(Some).map_err(failed);
        }
        let arguments = applied.arguments.iter().map(|argument| self.value(argument)).collect::<Evaluated<_>>()?;
        let named =
            applied.named.iter().map(|(name, value)| Ok((&**name, self.value(value)?))).collect::<Evaluated<_>>()?;
        jinja::apply(applied.way, &applied.name, arguments, named).map_err(failed)
    }

    /// The part whose being missing makes all of `expr` missing, where `expr` only passes it on.
    fn culprit<'e>(&self, expr: &'e Expr) -> &'e Expr {
        match &expr.kind {
            Kind::And(_, last) | Kind::Or(_, last) => self.culprit(last),
            Kind::If { test, then, .. } if self.holds(test) == Ok(true) => self.culprit(then),
            Kind::If { otherwise: Some(otherwise), .. } => self.culprit(otherwise),
            Kind::Apply(applied) if applied.is_default() => {
                applied.arguments.get(1).map_or(expr, |last| self.culprit(last))
            }
            _ => expr,
        }
    }

    fn is_left_out(&self, expr: &Expr) -> Evaluated<bool> {
        match &self.culprit(expr).kind {
            Kind::Field { of, optional: true, .. } => Ok(self.probe(of)?.is_some_and(|of| of.as_object().is_some())),
            _ => Ok(false),
        }
    }

    fn why_missing(&self, expr: &Expr) -> String {
        let expr = self.culprit(expr);
        let (of, key) = match &expr.kind {
            Kind::Root(Root::Node(_)) => return format!("`{}` has not run", self.quote(expr)),
            Kind::Root(Root::Previous) => return "no node has run before this one".to_owned(),
            Kind::Root(Root::Secret(name)) if name.contains('.') => {
                return "the key is no longer in the file that `secrets` names; put it back, or remove its entry there and set it in `.env`".to_owned();
            }
            Kind::Root(Root::Env(name) | Root::Secret(name)) => {
                return format!("set {name} in the environment or in `.env`");
            }
            Kind::Field { of, name, .. } => (of, Value::from(name.clone())),
            Kind::Index(of, index) => (of, self.value(index).unwrap_or_default()),
            Kind::Slice(of, _) => (of, Value::Null),
            _ => return format!("`{}` gives nothing", self.quote(expr)),
        };
        let name = self.quote(of);
        match self.probe(of).ok().flatten() {
            None => self.why_missing(of),
            Some(Value::Object(object)) => {
                format!("`{name}` has no `{key}`; {}", suggest(&key.to_text(), "fields", object.keys()))
            }
            Some(Value::List(list)) => format!("`{name}` is a list of {}", list.len()),
            Some(other) => format!("`{name}` is {}", other.preview()),
        }
    }

    fn quote(&self, expr: &Expr) -> Box<str> {
        shorten(self.source.get(expr.range.clone()).unwrap_or_default(), 120).into()
    }
}
