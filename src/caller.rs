//! Who has asked for the work, so that a message names an option as they would write it.

#[derive(Debug, Clone, Copy)]
pub enum Caller {
    Command,
    Request,
}

impl Caller {
    pub(crate) fn either<T>(self, of_a_command: T, of_a_request: T) -> T {
        match self {
            Caller::Command => of_a_command,
            Caller::Request => of_a_request,
        }
    }
}
