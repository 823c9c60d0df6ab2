//! `http`: one request.

use wf_dsl::Value;
use wf_dsl::catalogue::Signature;
use wf_engine::{Context, EffectRequest, Failure, Kind, Nature, Output, Start, Tag};

use crate::{HTTP_EFFECT, http};

pub(super) struct Http;

impl Kind for Http {
    type State = ();

    fn signature(&self) -> Signature {
        http::signature()
    }

    fn start(&self, arguments: Value, context: &mut Context<'_>) -> Result<Start<()>, Failure> {
        let nature = if http::writes(&arguments) { Nature::Writes } else { Nature::Reads };
        Ok(context.wait_for(EffectRequest::new(HTTP_EFFECT, arguments, nature)))
    }

    fn step(
        &self,
        (): &mut (),
        _: Tag,
        result: Result<Value, Failure>,
        _: &mut Context<'_>,
    ) -> Result<Option<Output>, Failure> {
        Ok(Some(http::output(&result?).into()))
    }
}
