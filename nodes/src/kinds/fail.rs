//! `fail`: fails with a message.

use wf_dsl::catalogue::{Form, Signature};
use wf_dsl::{Type, Value};
use wf_engine::{Context, Failure, FailureKind, Kind, Start};

pub(super) struct Fail;

impl Kind for Fail {
    type State = ();

    fn signature(&self) -> Signature {
        Signature::pure("fail", Form::Text, |_| Type::Object(Default::default()))
    }

    fn start(&self, message: Value, _: &mut Context<'_>) -> Result<Start<()>, Failure> {
        Err(Failure::new(FailureKind::Fail, message.to_string()))
    }
}
