//! `tool`: one call of a tool, with no model.

use wf_dsl::catalogue::{Form, Signature};
use wf_dsl::{Type, Value};
use wf_engine::{Context, Failure, Kind, Start};

use crate::tools::Toolbox;

pub(super) struct ToolKind(pub(super) Toolbox);

impl Kind for ToolKind {
    type State = ();

    fn signature(&self) -> Signature {
        Signature::with_effects("tool", Form::ToolCall, |_| Type::object([("text", Type::String), ("data", Type::Any)]))
    }

    fn start(&self, arguments: Value, context: &mut Context<'_>) -> Result<Start<()>, Failure> {
        Ok(context.wait_for(self.0.request(&arguments, arguments.field("with"), context.workspace, false)))
    }
}
