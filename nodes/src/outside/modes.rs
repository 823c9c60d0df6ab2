//! The mode in which an outside agent asks before it acts.

use agent_client_protocol::v1::schema::{
    SessionConfigId, SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOptions,
    SessionModeState,
};

/// The modes in which the known programs ask, whatever their own settings say. The first is the stricter.
const ASKING: [&str; 2] = ["read-only", "default"];

/// What a session offers. The protocol has two ways to say it, and is to drop the older.
#[derive(Default)]
pub(super) struct Modes {
    /// The option that sets the mode, in the newer way.
    pub(super) option: Option<SessionConfigId>,
    current: String,
    offered: Vec<String>,
}

impl Modes {
    pub(super) fn of(modes: Option<SessionModeState>, options: Option<Vec<SessionConfigOption>>) -> Modes {
        let older = modes.map(|modes| Modes {
            option: None,
            current: modes.current_mode_id.0.to_string(),
            offered: modes.available_modes.iter().map(|mode| mode.id.0.to_string()).collect(),
        });
        older.or_else(|| options?.into_iter().find_map(Modes::of_option)).unwrap_or_default()
    }

    fn of_option(SessionConfigOption { id, category, kind, .. }: SessionConfigOption) -> Option<Modes> {
        let (Some(SessionConfigOptionCategory::Mode), SessionConfigKind::Select(select)) = (category, kind) else {
            return None;
        };
        let choices = match select.options {
            SessionConfigSelectOptions::Ungrouped(choices) => choices,
            SessionConfigSelectOptions::Grouped(groups) => groups.into_iter().flat_map(|group| group.options).collect(),
            _ => return None,
        };
        let offered = choices.iter().map(|choice| choice.value.0.to_string()).collect();
        Some(Modes { option: Some(id), current: select.current_value.0.to_string(), offered })
    }

    /// None if it has no such mode, or is in it already.
    pub(super) fn wanted(&self, writes: bool) -> Option<&'static str> {
        let is_offered = |mode: &&str| self.offered.iter().any(|offered| offered == mode);
        ASKING.into_iter().skip(writes.into()).find(is_offered).filter(|mode| *mode != self.current)
    }
}
