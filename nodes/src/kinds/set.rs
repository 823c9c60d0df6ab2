//! `set`: gives the fields that it is written with.

use wf_dsl::catalogue::{Form, Signature};
use wf_dsl::{Type, Value};
use wf_engine::{Context, Failure, Kind, Start};

pub(super) struct Set;

impl Kind for Set {
    type State = ();

    fn signature(&self) -> Signature {
        Signature::pure("set", Form::Value(Type::mapping()), Type::clone)
    }

    fn start(&self, fields: Value, _: &mut Context<'_>) -> Result<Start<()>, Failure> {
        Ok(fields.into())
    }
}
