//! `tool`: one call of a tool, with no model.

use wf_dsl::catalogue::{Form, Signature};
use wf_dsl::{Type, Value, object};
use wf_engine::{Context, Failure, Kind, Output, Request, Start, Tag};

use crate::plugins;
use crate::tools::Toolbox;

pub(super) struct ToolKind(pub(super) Toolbox);

impl Kind for ToolKind {
    /// Whether the tool is a workflow.
    type State = bool;

    fn signature(&self) -> Signature {
        Signature::with_effects("tool", Form::ToolCall, |_| Type::object([("text", Type::String), ("data", Type::Any)]))
    }

    fn start(&self, arguments: Value, context: &mut Context<'_>) -> Result<Start<bool>, Failure> {
        let (with, workflow) = (arguments.field("with"), arguments.field("workflow").as_usize());
        let request = match (workflow, arguments.get("plugin")) {
            (Some(workflow), _) => Request::Workflow { workflow, input: with.clone() },
            (None, Some(_)) => plugins::request(&arguments, with, context.workspace, false, context)?.into(),
            (None, None) => self.0.request(&arguments, with, context.workspace, false).into(),
        };
        context.wait_for(request);
        Ok(Start::Waiting(workflow.is_some()))
    }

    fn step(
        &self,
        is_workflow: &mut bool,
        _: Tag,
        result: Result<Value, Failure>,
        _: &mut Context<'_>,
    ) -> Result<Option<Output>, Failure> {
        let result = result?;
        Ok(Some(
            if *is_workflow {
                object! {"text": result.to_text(), "data": result}
            } else {
                result
            }
            .into(),
        ))
    }
}
