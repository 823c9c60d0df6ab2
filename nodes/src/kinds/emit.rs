//! `emit`: shows text to the user at once.

use wf_dsl::catalogue::{Form, Signature};
use wf_dsl::{Type, Value, object};
use wf_engine::{Context, Failure, Kind, Start};

pub(super) struct Emit;

impl Kind for Emit {
    type State = ();

    fn signature(&self) -> Signature {
        Signature::pure("emit", Form::Text, |_| Type::object([("text", Type::String)]))
    }

    fn start(&self, text: Value, context: &mut Context<'_>) -> Result<Start<()>, Failure> {
        context.emit(text.to_text());
        Ok(object! {"text": text}.into())
    }
}
