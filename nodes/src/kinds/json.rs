//! `json`: parses text, or writes a value as text.

use wf_dsl::catalogue::{Form, Keys, Signature};
use wf_dsl::{Type, Value, object};
use wf_engine::{Context, Failure, FailureKind, Kind, Start};

pub(super) struct Json;

impl Kind for Json {
    type State = ();

    fn signature(&self) -> Signature {
        let keys = Keys::default().optional("parse", Form::Text).optional("stringify", Form::Value(Type::Any));
        let gives = |given: &Type| match given.field("parse") {
            Some(_) => Type::object([("value", Type::Any)]),
            None => Type::object([("text", Type::String)]),
        };
        Signature::pure("json", keys.exactly_one(&["parse", "stringify"]).into(), gives)
    }

    fn start(&self, arguments: Value, _: &mut Context<'_>) -> Result<Start<()>, Failure> {
        let Some(text) = arguments.get("parse") else {
            return Ok(object! {"text": arguments.field("stringify").to_json()}.into());
        };
        match Value::parse_json(text.to_text().trim_start_matches('\u{feff}')) {
            Ok(value) => Ok(object! {"value": value}.into()),
            Err(error) => Err(Failure::new(FailureKind::Value, format!("{} is not JSON: {error}", text.preview()))),
        }
    }
}
