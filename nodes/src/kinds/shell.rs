//! `shell`: runs a program in the sandbox.

use wf_dsl::catalogue::{Form, Keys, Signature};
use wf_dsl::{Type, Value};
use wf_engine::{Context, Failure, Kind, Start};

use crate::sandbox;

pub(super) struct Shell;

impl Kind for Shell {
    type State = ();

    fn signature(&self) -> Signature {
        // As a list of texts, `1.10` and `007` stay as they are written.
        let keys = Keys::default().required("run", Form::Options).optional("stdin", Form::Text).shorthand("run");
        Signature::with_effects("shell", keys.into(), |_| {
            Type::object([("status", Type::Int), ("stdout", Type::String), ("stderr", Type::String)])
        })
    }

    fn start(&self, arguments: Value, context: &mut Context<'_>) -> Result<Start<()>, Failure> {
        let request = sandbox::shell_request(arguments.field("run"), arguments.field("stdin"), context)?;
        Ok(context.wait_for(request))
    }
}
