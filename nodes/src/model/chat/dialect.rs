//! Where one model's server departs from the usual request. It is learned from what the server refuses.

use crate::model::fault::Complaint;
use crate::model::request::Request;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(in crate::model) struct Dialect {
    pub(super) wants_max_completion_tokens: bool,
    pub(super) refuses_stream_options: bool,
    pub(super) only_streams: bool,
    pub(super) format: Format,
}

/// The strongest `response_format` that the server takes.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Format {
    #[default]
    JsonSchema,
    JsonObject,
    None,
}

impl Dialect {
    pub(super) fn streams(self, request: &Request) -> bool {
        request.stream || self.only_streams
    }

    /// The dialect that answers `complaint`, and what changed. No change is ever undone, so they come to an end.
    pub(in crate::model) fn adapted(self, complaint: &Complaint, request: &Request) -> Option<(Dialect, &'static str)> {
        if !matches!(complaint.status, Some(400 | 422)) || complaint.is_about_a_long_prompt() {
            return None;
        }
        let user_set = |field| request.fields.get(field).is_some();
        let refuses_our_format = !request.schema.is_null()
            && !user_set("response_format")
            && complaint.mentions(&["response_format", "response format", "json_schema", "json_object", "json mode"]);
        if !self.wants_max_completion_tokens && user_set("max_tokens") && complaint.mentions(&["max_completion_tokens"])
        {
            Some((Dialect { wants_max_completion_tokens: true, ..self }, "wants `max_completion_tokens`"))
        } else if refuses_our_format && self.format == Format::JsonSchema {
            Some((Dialect { format: Format::JsonObject, ..self }, "does not take a JSON schema"))
        } else if refuses_our_format && self.format == Format::JsonObject {
            Some((Dialect { format: Format::None, ..self }, "does not take `response_format`"))
        } else if self.streams(request) {
            let is_refused =
                !self.refuses_stream_options && !user_set("stream_options") && complaint.mentions(&["stream_options"]);
            is_refused.then_some((Dialect { refuses_stream_options: true, ..self }, "does not take `stream_options`"))
        } else {
            let must_stream = complaint.mentions(&["non-streaming", "only support stream", "only supports stream"]);
            must_stream.then_some((Dialect { only_streams: true, ..self }, "only streams"))
        }
    }
}
