//! The type of an expression or a binding. Only what is sure to fail is a fault; what is not known is `any`.

use std::ops::Range;

use super::TYPES;
use super::typing::Typing;
use crate::diagnostic::Diagnostic;
use crate::expr::{
    Applied, Arithmetic, Binding, Bound, Callee, Comparison, Condition, Conversion, Expr, Kind, Layout, Root, Way,
    result_of_filter,
};
use crate::source::Span;
use crate::suggest::{CHECK_SPELLING, is_affordable, suggest};
use crate::types::Type;
use crate::value::Value;

/// The scalar that an expression stands in.
#[derive(Clone, Copy)]
struct Written<'a> {
    span: Span,
    source: &'a str,
}

impl Written<'_> {
    fn text(&self, expr: &Expr) -> String {
        crate::shorten(self.source.get(expr.range.clone()).unwrap_or_default(), 80)
    }
}

impl Typing<'_, '_> {
    pub(super) fn binding(&mut self, binding: &mut Binding) -> Type {
        let span = binding.span;
        match &mut binding.bound {
            Bound::Constant(value) => Type::of(value),
            Bound::Describing(_, described) => described.clone(),
            Bound::Invalid => Type::Any,
            Bound::Placed(inner) => self.binding(inner),
            Bound::List(items) => Type::list(Type::common(items.iter_mut().map(|item| self.binding(item)))),
            Bound::Object(fields) => {
                Type::object(fields.iter_mut().map(|(name, field)| (name.clone(), self.binding(field))))
            }
            Bound::Template(template) => {
                let source = template.source.clone();
                let last = template
                    .pieces_mut()
                    .iter_mut()
                    .fold(Type::Any, |_, piece| self.infer(&mut piece.expr, Written { span, source: &source }));
                if matches!(template.layout, Layout::Lone) { last } else { Type::String }
            }
            Bound::Converted(Conversion::Arguments(callee, wanted), with) => {
                self.arguments(with, wanted, callee);
                Type::Any
            }
            Bound::Converted(conversion, inner) => match (conversion, self.binding(inner)) {
                (Conversion::Text, _) => Type::String,
                (Conversion::Typed(name, wanted), given) if !given.may_fit(wanted) => {
                    self.mismatch(span, name, &given, wanted);
                    wanted.clone()
                }
                (Conversion::Typed(..), given) => given,
                _ => Type::Any,
            },
        }
    }

    /// Checks a call's `with` against what the callee takes.
    pub(super) fn arguments(&mut self, with: &mut Binding, wanted: &Type, callee: &Callee) {
        let given = self.binding(with);
        let Some(wanted) = wanted.fields() else { return };
        let Some(given) = given.fields() else { return };
        let place = |name: &str| match &with.bound {
            Bound::Object(fields) => {
                fields.iter().find(|(key, _)| &**key == name).map_or(with.span, |(_, field)| field.span)
            }
            _ => with.span,
        };
        let (callee, noun, key) = match callee {
            Callee::Tool(name) => (format!("the tool `{name}`"), "argument", "with"),
            Callee::ScriptKind(name) => (format!("the kind `{name}`"), "argument", &**name),
            Callee::Workflow(name) => (format!("the workflow `{name}`"), "input", "with"),
        };
        let mut misspelt = Vec::new();
        for (name, given) in &given.known {
            match wanted.known.get(name) {
                Some(wanted) if !given.may_fit(wanted) => self.mismatch(place(name), name, given, wanted),
                None if !wanted.open && !is_affordable(self.diagnostics.len(), wanted.known.len()) => {
                    let message = format!("{callee} has no {noun} `{name}`");
                    self.diagnostics.push(Diagnostic::error(with.span, message, CHECK_SPELLING));
                }
                None if !wanted.open => {
                    misspelt.extend(crate::suggest::nearest(name, wanted.known.keys()));
                    let help = suggest(name, &format!("{noun}s"), wanted.known.keys());
                    self.diagnostics.push(Diagnostic::error(
                        place(name),
                        format!("{callee} has no {noun} `{name}`"),
                        help,
                    ));
                }
                _ => {}
            }
        }
        for (name, wanted) in
            wanted.known.iter().filter(|(name, wanted)| !wanted.is_optional() && !misspelt.contains(name))
        {
            if !given.open && !given.known.contains_key(name) {
                let message = format!("{callee} needs the {noun} `{name}` ({wanted})");
                self.diagnostics.push(Diagnostic::error(with.span, message, format!("add it: `{key}: {{{name}: …}}`")));
            }
        }
    }

    fn mismatch(&mut self, span: Span, name: &str, given: &Type, wanted: &Type) {
        let wanted = wanted.required();
        let message = format!("`{name}` must be {wanted}, but this is {}", crate::shorten(&given.to_string(), 200));
        self.diagnostics.push(Diagnostic::error(span, message, conversion_help(wanted)).named(TYPES));
    }

    /// Checks a guard, and gives the type of its left side if it is one comparison.
    pub(super) fn condition(&mut self, condition: &mut Condition) -> Type {
        let written = Written { span: condition.span, source: &condition.source };
        self.infer(&mut condition.expr, written);
        let faults = self.diagnostics.len();
        let compared =
            if let Kind::Compare(left, _) = &mut condition.expr.kind { self.infer(left, written) } else { Type::Any };
        self.diagnostics.truncate(faults);
        compared
    }

    fn fault(&mut self, written: Written<'_>, range: Range<usize>, message: String, help: impl Into<String>) -> Type {
        let span = self.sources.narrow(written.span, written.source, range);
        self.diagnostics.push(Diagnostic::error(span, message, help).named(TYPES));
        Type::Any
    }

    fn infer(&mut self, expr: &mut Expr, written: Written<'_>) -> Type {
        let range = expr.range.clone();
        match &mut expr.kind {
            Kind::Literal(value) => Type::of(value),
            Kind::Name(_) | Kind::Local(_) => Type::Any,
            Kind::Root(root) => self.root(root),
            Kind::Field { of, name, optional } => {
                let whole = self.infer(of, written);
                let field = self.field(&whole, of, name, of.range.end..range.end, written);
                *optional = field.is_optional();
                field
            }
            Kind::Index(of, index) => {
                self.infer(index, written);
                match self.infer(of, written).required() {
                    Type::List(item) => (**item).clone(),
                    scalar @ (Type::Int | Type::Number | Type::Bool) => self.fault(
                        written,
                        range,
                        format!("`{}` is {scalar}, and has no items", written.text(of)),
                        "remove the brackets",
                    ),
                    _ => Type::Any,
                }
            }
            Kind::Slice(of, bounds) => {
                bounds.iter_mut().flatten().for_each(|bound| drop(self.infer(bound, written)));
                let whole = self.infer(of, written);
                if whole.is_text() { Type::String } else { whole }
            }
            Kind::List(items) => Type::list(Type::common(items.iter_mut().map(|item| self.infer(item, written)))),
            Kind::Object(fields) => {
                let mut field = |(key, value): &mut (Expr, Expr)| {
                    let field = (self.infer(key, written), self.infer(value, written)).1;
                    if let Kind::Literal(name) = &key.kind { Some((name.to_text(), field)) } else { None }
                };
                let fields: Vec<_> = fields.iter_mut().map(&mut field).collect();
                fields.into_iter().collect::<Option<Vec<_>>>().map_or_else(Type::mapping, Type::object)
            }
            Kind::Not(denied) => (self.infer(denied, written), Type::Bool).1,
            Kind::Negate(of) => {
                let given = self.infer(of, written);
                self.arithmetic(Arithmetic::Subtract, &Type::Int, &given, range, written)
            }
            Kind::And(left, right) | Kind::Or(left, right) => {
                Type::common([self.infer(left, written), self.infer(right, written)])
            }
            Kind::If { test, then, otherwise } => {
                self.infer(test, written);
                Type::common([
                    self.infer(then, written),
                    otherwise.as_mut().map_or(Type::Any, |otherwise| self.infer(otherwise, written)),
                ])
            }
            Kind::Arithmetic(operator, left, right) => {
                let (left, right) = (self.infer(left, written), self.infer(right, written));
                self.arithmetic(*operator, &left, &right, range, written)
            }
            Kind::Compare(first, rest) => {
                let mut left = (self.infer(first, written), &**first);
                for (comparison, right) in rest {
                    let right = (self.infer(right, written), &*right);
                    self.compare(*comparison, &left, &right, written);
                    left = right;
                }
                Type::Bool
            }
            Kind::Apply(applied) => self.applied(applied, written),
        }
    }

    fn field(&mut self, whole: &Type, of: &Expr, name: &str, range: Range<usize>, written: Written<'_>) -> Type {
        let range = range.start
            + usize::from(written.source.get(range.clone()).is_some_and(|part| part.starts_with('.')))
            ..range.end;
        match whole.required() {
            Type::Any => Type::Any,
            Type::Object(fields) => match fields.known.get(name) {
                Some(field) => field.clone(),
                None if fields.open => Type::Any,
                None if !is_affordable(self.diagnostics.len(), fields.known.len()) => {
                    self.fault(written, range, format!("`{}` has no field `{name}`", written.text(of)), CHECK_SPELLING)
                }
                None if matches!(of.kind, Kind::Root(Root::Input)) => {
                    let help = match fields.known.is_empty() {
                        true => format!("declare it at the top: `inputs: {{{name}: string}}`"),
                        false => suggest(name, "inputs", fields.known.keys()),
                    };
                    self.fault(written, range, format!("unknown input `{name}`"), help)
                }
                None => {
                    let inside = fields.known.iter().find(|(_, field)| field.field(name).is_some());
                    let help = match inside {
                        Some((outer, _)) => format!("did you mean `{}.{outer}.{name}`?", written.text(of)),
                        None if name == "data" && fields.known.contains_key("text") => {
                            "give that node a `schema`, and it has `data`".to_owned()
                        }
                        None => suggest(name, "fields", fields.known.keys()),
                    };
                    self.fault(written, range, format!("`{}` has no field `{name}`", written.text(of)), help)
                }
            },
            other => {
                let help = match other {
                    _ if matches!(name, "length" | "size" | "len") => "write `| length`".to_owned(),
                    Type::List(_) => format!("pick an item with `[0]`, or all with `| map(attribute='{name}') | list`"),
                    _ if other.is_text() => {
                        "to read JSON out of text, use `| fromjson`, or give the model a `schema`".to_owned()
                    }
                    _ => format!("remove `.{name}`"),
                };
                self.fault(
                    written,
                    range,
                    format!("`{}` is {other}, and has no field `{name}`", written.text(of)),
                    help,
                )
            }
        }
    }

    fn arithmetic(
        &mut self,
        operator: Arithmetic,
        left: &Type,
        right: &Type,
        range: Range<usize>,
        written: Written<'_>,
    ) -> Type {
        let repeats = |one: &Type, other: &Type| other.is_number() && (one.is_text() || matches!(one, Type::List(_)));
        match (operator, left.required(), right.required()) {
            (Arithmetic::Concat, ..) => Type::String,
            (_, Type::Any, _) | (_, _, Type::Any) => Type::Any,
            (Arithmetic::Divide | Arithmetic::Power, Type::Int, Type::Int) => Type::Number,
            (_, Type::Int, Type::Int) => Type::Int,
            _ if left.is_number() && right.is_number() => Type::Number,
            (Arithmetic::Add, ..) if left.is_text() && right.is_text() => Type::String,
            (Arithmetic::Add, Type::List(one), Type::List(other)) => {
                Type::list(Type::common([(**one).clone(), (**other).clone()]))
            }
            (Arithmetic::Multiply, left, right) if repeats(left, right) || repeats(right, left) => Type::Any,
            _ => {
                let message = format!("`{}` does not apply to {left} and {right}", operator.sign());
                self.fault(
                    written,
                    range,
                    message,
                    "join text with `~`; turn text into a number with `| int` or `| float`",
                )
            }
        }
    }

    fn compare(&mut self, comparison: Comparison, left: &(Type, &Expr), right: &(Type, &Expr), written: Written<'_>) {
        let ((one, first), (other, second)) = (left, right);
        let range = first.range.start..second.range.end;
        let family = |given: &Type| match given.required() {
            Type::Any | Type::Optional(_) => None,
            Type::String | Type::File | Type::OneOf(_) => Some("text"),
            Type::Int | Type::Number => Some("number"),
            Type::Bool => Some("bool"),
            Type::List(_) => Some("list"),
            Type::Object(_) => Some("object"),
        };
        let clashes = family(one).zip(family(other)).is_some_and(|(one, other)| one != other);
        let help = || conversion_help(if one.is_text() { other } else { one });
        match comparison {
            Comparison::In | Comparison::NotIn if matches!(family(other), Some("number" | "bool")) => {
                self.fault(
                    written,
                    range,
                    format!("nothing can be looked for in {other}"),
                    "`in` needs a list, an object or text",
                );
            }
            Comparison::In | Comparison::NotIn => {}
            Comparison::Equal | Comparison::Unequal if clashes => {
                self.fault(written, range, format!("this compares {one} with {other}, which are never equal"), help());
            }
            Comparison::Equal | Comparison::Unequal => {
                for (choice, tested, literal) in [(one, first, second), (other, second, first)] {
                    if let (Type::OneOf(options), Kind::Literal(Value::Text(text))) = (choice.required(), &literal.kind)
                        && !options.contains(text)
                    {
                        let message = format!("`{}` is never \"{text}\"", written.text(tested));
                        self.fault(written, literal.range.clone(), message, suggest(text, "choices", options.iter()));
                    }
                }
            }
            _ if clashes => {
                drop(self.fault(written, range, format!("{one} cannot be ordered against {other}"), help()))
            }
            _ => {}
        }
    }

    fn applied(&mut self, applied: &mut Applied, written: Written<'_>) -> Type {
        applied.named.iter_mut().for_each(|(_, value)| drop(self.infer(value, written)));
        let given: Vec<Type> = applied.arguments.iter_mut().map(|argument| self.infer(argument, written)).collect();
        match (applied.way, given.as_slice()) {
            (Way::Filter, [subject, fallback, ..]) if applied.is_default() => {
                Type::common([subject.required().clone(), fallback.clone()])
            }
            (Way::Filter, [subject, ..]) => result_of_filter(&applied.name, subject),
            (Way::Test, _) => Type::Bool,
            (Way::Function, _) if &*applied.name == "range" => Type::list(Type::Int),
            _ => Type::Any,
        }
    }
}

fn conversion_help(wanted: &Type) -> &'static str {
    match wanted.required() {
        Type::Int | Type::Number => "turn text into a number with `| int` or `| float`, or declare it as one",
        Type::String | Type::File => "turn it into text with `| string`",
        Type::List(_) => "give a list, as one `{{ … }}` with no text around it; `| split(',')` makes one from text",
        Type::Bool => "give `true` or `false`, or a comparison",
        _ => "give a value of that type",
    }
}
