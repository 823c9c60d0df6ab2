//! The bridge to minijinja, which supplies filters, tests and methods, and runs the tags of a template.

use std::io;
use std::sync::{Arc, LazyLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Enumerator, Kwargs, ObjectExt as _, ObjectRepr, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, Value as Jinja};
use serde::Serialize as _;

use super::eval::{EvalError, Evaluated};
use super::growth;
use super::tree::Way;
use crate::types::Type;
use crate::value::{List, Number, Object, TooLarge, Value};

/// The function that a rewritten template calls in place of each expression.
pub(crate) const CALLBACK: &str = "__wf";
/// Stops an endless or absurd template within seconds.
const FUEL: u64 = 200_000_000;
/// Only fuel bounds the text that a `set` or `filter` block gathers, and a unit of it buys 64 bytes.
const FUEL_WITH_BLOCKS: u64 = 4_000_000;

/// These take text, so any other value is first shown as a template shows it.
const TEXT_FILTERS: &[&str] = &[
    "capitalize",
    "e",
    "escape",
    "format",
    "indent",
    "lower",
    "replace",
    "safe",
    "string",
    "striptags",
    "title",
    "trim",
    "truncate",
    "upper",
];
const OTHER_FILTERS: &[&str] = &[
    "abs",
    "attr",
    "batch",
    "bool",
    "chain",
    "count",
    "d",
    "default",
    "dictsort",
    "filesizeformat",
    "first",
    "float",
    "fromjson",
    "groupby",
    "int",
    "items",
    "join",
    "last",
    "length",
    "lines",
    "list",
    "map",
    "max",
    "min",
    "pluralize",
    "reject",
    "rejectattr",
    "reverse",
    "round",
    "select",
    "selectattr",
    "slice",
    "sort",
    "split",
    "sum",
    "tojson",
    "unique",
    "urlencode",
    "zip",
];
const TESTS: &[&str] = &[
    "boolean",
    "defined",
    "divisibleby",
    "endingwith",
    "eq",
    "equalto",
    "even",
    "false",
    "float",
    "ge",
    "greaterthan",
    "gt",
    "in",
    "int",
    "integer",
    "iterable",
    "le",
    "lessthan",
    "lower",
    "lt",
    "mapping",
    "ne",
    "none",
    "null",
    "number",
    "odd",
    "sameas",
    "sequence",
    "startingwith",
    "string",
    "true",
    "undefined",
    "upper",
];
const METHODS: &[&str] = &[
    "capitalize",
    "count",
    "endswith",
    "find",
    "format",
    "get",
    "isalnum",
    "isalpha",
    "isascii",
    "isdigit",
    "islower",
    "isnumeric",
    "isspace",
    "isupper",
    "items",
    "join",
    "keys",
    "lower",
    "lstrip",
    "replace",
    "rfind",
    "rstrip",
    "split",
    "splitlines",
    "startswith",
    "strip",
    "title",
    "upper",
    "values",
];

pub(crate) fn known_names(way: Way) -> impl Iterator<Item = &'static str> + Clone {
    let (first, second): (&[&str], &[&str]) = match way {
        Way::Filter => (TEXT_FILTERS, OTHER_FILTERS),
        Way::Test => (TESTS, &[]),
        Way::Method => (METHODS, &[]),
        Way::Function => (&["dict", "range"], &[]),
    };
    let tolerant = if way == Way::Filter { super::tolerant::NAMES } else { &[] };
    first.iter().chain(second).chain(tolerant).copied()
}

/// Whether `{% filter %}` can name it. minijinja looks only when it comes to the tag.
pub(crate) fn is_block_filter(name: &str) -> bool {
    !ENVIRONMENT.empty_state().apply_filter(name, &[]).is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
}

/// What the checker knows of a filter's result.
pub(crate) fn result_of_filter(name: &str, subject: &Type) -> Type {
    match (name, subject.required()) {
        ("join" | "tojson" | "urlencode", _) => Type::String,
        ("length" | "count" | "int", _) => Type::Int,
        ("float" | "round" | "abs", _) => Type::Number,
        ("bool", _) => Type::Bool,
        ("split" | "lines", _) => Type::list(Type::String),
        ("first" | "last" | "min" | "max", Type::List(item)) => (**item).clone(),
        ("list" | "sort" | "reverse" | "unique" | "select" | "reject" | "selectattr" | "rejectattr", Type::List(_)) => {
            subject.required().clone()
        }
        _ if TEXT_FILTERS.contains(&name) => Type::String,
        _ => Type::Any,
    }
}

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    minijinja_contrib::add_to_environment(&mut environment);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_debug(false);
    environment.set_fuel(Some(FUEL));
    environment.add_test("null", |value: &Jinja| value.is_none());
    environment.add_filter("string", |value: &Jinja| Ok::<_, Error>(present(value)?.to_string()));
    environment.add_filter("join", join);
    environment.add_filter("tojson", to_json);
    environment
        .add_filter("fromjson", |text: &str| Value::parse_json(text).map(|value| export(&value)).map_err(refusal));
    environment
});

fn refusal(why: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, why.to_string())
}

fn join(items: &Jinja, separator: Option<&str>, attribute: Option<&str>, named: Kwargs) -> Result<String, Error> {
    let (separator, attribute) = (separator.or(named.get("d")?), attribute.or(named.get("attribute")?));
    named.assert_all_used()?;
    let mut joined = String::new();
    for (at, item) in items.try_iter()?.enumerate() {
        let step = |item: Jinja, name: &str| match name.parse() {
            Ok(position) if item.kind() == ValueKind::Seq => item.get_item_by_index(position),
            _ => item.get_attr(name),
        };
        let item = attribute.iter().flat_map(|path| path.split('.')).try_fold(item, step)?;
        joined += separator.filter(|_| at > 0).unwrap_or_default();
        joined += &present(&item)?.to_text();
        if joined.len() > Value::MAX_WEIGHT {
            return Err(refusal(TooLarge::Weight));
        }
    }
    Ok(joined)
}

/// Jinja's own escapes `<` and `&` for HTML, which a prompt does not want.
fn to_json(value: &Jinja, indent: Option<u8>, named: Kwargs) -> Result<String, Error> {
    let value = present(value)?;
    let Some(indent) = indent.or(named.get("indent")?) else { return Ok(value.to_json()) };
    let spaces = vec![b' '; indent.into()];
    let formatter = serde_json::ser::PrettyFormatter::with_indent(&spaces);
    let mut out = serde_json::Serializer::with_formatter(Bounded(Vec::new()), formatter);
    value.serialize(&mut out).map_err(|_| refusal(TooLarge::Weight))?;
    String::from_utf8(out.into_inner().0).map_err(refusal)
}

/// The parameters that Jinja takes by position too, and minijinja only by name.
fn named_only(filter: &str) -> &'static [&'static str] {
    match filter {
        "truncate" => &["length", "killwords", "end", "leeway"],
        "sort" => &["reverse", "case_sensitive", "attribute"],
        "dictsort" => &["case_sensitive", "by", "reverse"],
        "unique" | "min" | "max" => &["case_sensitive", "attribute"],
        _ => &[],
    }
}

/// Gives none where minijinja gives undefined, as `[] | first` does.
pub(super) fn apply(
    way: Way,
    name: &str,
    mut arguments: Vec<Value>,
    mut named: Vec<(&str, Value)>,
) -> Result<Option<Value>, String> {
    if way == Way::Filter && (2..=named_only(name).len() + 1).contains(&arguments.len()) {
        named.extend(named_only(name).iter().copied().zip(arguments.drain(1..)));
    }
    match (way, name, arguments.as_mut_slice()) {
        (Way::Filter, "length" | "count", [Value::List(list)]) => return Ok(Some(list.len().into())),
        // A reply or a file that holds a number mostly ends in a line break.
        (Way::Filter, "int" | "float", [subject @ Value::Text(_), ..]) => *subject = subject.to_text().trim().into(),
        (Way::Filter, "map", [items, Value::Text(filter), ..]) if matches!(&**filter, "int" | "float") => {
            *items = items.map_texts(&mut |text| Some(text.trim().to_owned()));
        }
        (Way::Filter, _, [subject, ..]) if TEXT_FILTERS.contains(&name) => *subject = subject.to_text().into(),
        _ => {}
    }
    growth::check(way, name, &arguments)?;
    let mut arguments: Vec<Jinja> = arguments.iter().map(export).collect();
    if !named.is_empty() {
        arguments.push(named.iter().map(|(name, value)| (*name, export(value))).collect::<Kwargs>().into());
    }
    let mut state = ENVIRONMENT.empty_state();
    let result = match (way, arguments.as_slice()) {
        (Way::Filter, _) => state.apply_filter(name, &arguments),
        (Way::Test, _) => state.perform_test(name, &arguments).map(Jinja::from),
        (Way::Method, [subject, rest @ ..]) => subject.call_method(&mut state, name, rest),
        _ => state.lookup(name).unwrap_or_default().call(&mut state, &arguments),
    };
    result.and_then(|result| import(&result)).map_err(|error| explain(&error))
}

fn explain(error: &Error) -> String {
    match error.kind() {
        ErrorKind::OutOfFuel => "it takes too many steps or too much memory".to_owned(),
        ErrorKind::WriteFailure => TooLarge::Weight.to_string(),
        kind => error.detail().map_or_else(|| kind.to_string(), str::to_owned),
    }
}

/// A template with tags, compiled once.
#[derive(Debug)]
pub(crate) struct Tags(Environment<'static>);

impl Tags {
    pub(crate) fn new(rewritten: String, gathers_text: bool) -> Result<Tags, Error> {
        let mut environment = ENVIRONMENT.clone();
        environment.set_fuel(Some(if gathers_text { FUEL_WITH_BLOCKS } else { FUEL }));
        environment.add_template_owned("", rewritten)?;
        Ok(Tags(environment))
    }

    /// `evaluate` gives the value of the expression at a position, from the locals that were passed to it.
    pub(super) fn render(
        &self,
        evaluate: impl Fn(usize, &[Option<Value>]) -> Evaluated<Value> + Send + Sync + 'static,
    ) -> Evaluated<String> {
        let callback = move |_: &mut State<'_, '_>, at: usize, locals: &[Jinja]| {
            let locals = locals.iter().map(import).collect::<Result<Vec<_>, Error>>()?;
            evaluate(at, &locals).map(|value| export(&value)).map_err(|error| refusal("").with_source(error))
        };
        let context = Jinja::from_pairs([(CALLBACK, Jinja::from_function(callback))]);
        let mut rendered = Bounded(Vec::new());
        let outcome =
            self.0.get_template("").and_then(|template| template.render_captured_to(context, &mut rendered).map(drop));
        outcome.and_then(|()| String::from_utf8(rendered.0).map_err(refusal)).map_err(|error| {
            let ours = std::error::Error::source(&error).and_then(|source| source.downcast_ref::<EvalError>());
            ours.cloned()
                .unwrap_or_else(|| EvalError::Unfit(format!("cannot render the template: {}", explain(&error)).into()))
        })
    }
}

/// Takes no more than a value may weigh.
struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > Value::MAX_WEIGHT {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Wraps, and so copies nothing.
fn export(value: &Value) -> Jinja {
    match value {
        Value::Null => Jinja::from(()),
        Value::Bool(flag) => Jinja::from(*flag),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(signed), _) => signed.into(),
            (_, Some(large)) => large.into(),
            _ => number.as_f64().unwrap_or_default().into(),
        },
        Value::Text(text) => text.clone().into(),
        Value::List(list) => Jinja::from_dyn_object(list.clone()),
        Value::Object(object) => Jinja::from_dyn_object(object.clone()),
    }
}

fn present(value: &Jinja) -> Result<Value, Error> {
    import(value)?.ok_or_else(|| refusal("an item lacks the attribute that was asked for"))
}

fn import(value: &Jinja) -> Result<Option<Value>, Error> {
    import_within(value, Value::MAX_DEPTH)?.map(|value| value.within_limits().map_err(refusal)).transpose()
}

fn import_within(value: &Jinja, depth: usize) -> Result<Option<Value>, Error> {
    if let Some(ours) = value.downcast_object().map(Value::List).or_else(|| value.downcast_object().map(Value::Object))
    {
        return Ok(Some(ours));
    }
    let inner = |part: &Jinja| import_within(part, depth.checked_sub(1).ok_or_else(|| refusal(TooLarge::Depth))?);
    Ok(Some(match value.kind() {
        ValueKind::Undefined => return Ok(None),
        ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => {
            let number = match value.is_integer() {
                true => Number::from_i128(value.clone().try_into()?),
                false => Number::from_f64(value.clone().try_into()?),
            };
            Value::Number(number.ok_or_else(|| refusal(format!("{value} is not a number of 64 bits")))?)
        }
        ValueKind::Seq | ValueKind::Iterable => {
            let item = |item: Result<Jinja, Error>| inner(&item?)?.map_or_else(|| present(&Jinja::UNDEFINED), Ok);
            value.try_iter()?.checked().map(item).collect::<Result<Value, Error>>()?
        }
        ValueKind::Map => {
            let mut fields = Vec::new();
            for key in value.try_iter()? {
                fields.extend(inner(&value.get_item(&key)?)?.map(|field| (key.to_string(), field)));
            }
            Value::object(fields)
        }
        _ => value.to_str().unwrap_or_else(|| value.to_string().into()).into(),
    }))
}

impl minijinja::value::Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, position: &Jinja) -> Option<Jinja> {
        self.get(position.as_usize()?).map(export)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.len())
    }
}

impl minijinja::value::Object for Object {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        self.get(key.as_str()?).map(export)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.mapped_enumerator(|object| Box::new(object.entries().iter().map(|(key, _)| key.clone().into())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_name_is_one_that_minijinja_has() {
        let unknown = |way, name| {
            let fails = |subject: Value| {
                apply(way, name, vec![subject], vec![])
                    .is_err_and(|why| why.contains("unknown") || why.contains("no method"))
            };
            fails("a".into()) && fails(crate::object! {})
        };
        for way in [Way::Filter, Way::Test, Way::Method] {
            assert!(unknown(way, "nonesuch"), "{way:?}");
            assert_eq!(
                known_names(way)
                    .filter(|name| unknown(way, name) && !super::super::tolerant::NAMES.contains(name))
                    .collect::<Vec<_>>(),
                [""; 0]
            );
        }
    }
}
