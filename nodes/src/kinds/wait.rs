//! `wait`: waits until a time that is fixed as it starts, and so survives a restart.

use wf_dsl::catalogue::{Form, Signature};
use wf_dsl::{Type, Value, object};
use wf_engine::{Context, Failure, Kind, Output, Request, Start, Tag};

pub(super) struct Wait;

impl Kind for Wait {
    type State = ();

    fn signature(&self) -> Signature {
        Signature::with_effects("wait", Form::Duration, |_| Type::Object(Default::default()))
    }

    fn start(&self, millis: Value, context: &mut Context<'_>) -> Result<Start<()>, Failure> {
        Ok(context.wait_for(Request::Timer { until_ms: context.now_ms.saturating_add(millis.as_u64().unwrap_or(0)) }))
    }

    fn step(
        &self,
        (): &mut (),
        _: Tag,
        _: Result<Value, Failure>,
        _: &mut Context<'_>,
    ) -> Result<Option<Output>, Failure> {
        Ok(Some(object! {}.into()))
    }
}
