//! Goals and tasks as the API and `--json` give them.

use std::time::UNIX_EPOCH;

use serde::Serialize;

use super::schedule::PATH_LABEL;
use super::{Board, Field, Goal, Goals, Preview, PreviewStatus, Task, TaskStatus};
use crate::{Value, object};

const MOST_FILES: usize = 10_000;

#[derive(Serialize)]
pub struct File {
    /// From the goal's folder.
    pub path: String,
    pub bytes: u64,
    pub updated: u64,
}

fn without(stored: &impl Serialize, keys: &[&str]) -> Value {
    let whole = Value::encode(stored).unwrap_or_default();
    Value::object(whole.fields().iter().filter(|(key, _)| !keys.contains(&&**key)).cloned())
}

impl Board {
    /// `previews` are the folder's.
    pub fn view(&self, previews: &[Preview]) -> Value {
        use TaskStatus::{Blocked, Cancelled, Deferred, Done, Failed, Queued, Running, Waiting};
        let count = |column: &[TaskStatus]| self.tasks.iter().filter(|task| column.contains(&task.status)).count();
        let is_open = |it: &&Preview| it.status == PreviewStatus::Pending && it.goal.as_ref() == Some(&self.goal.id);
        let counts = object! {
            "to_confirm": count(&[Waiting, Blocked, Failed]) + previews.iter().filter(is_open).count(),
            "in_progress": count(&[Running]),
            "scheduled": count(&[Queued, Deferred]),
            "done": count(&[Done, Cancelled]),
        };
        let ms = self.runs.values().map(|run| run.standing.time_ms).fold(0, u64::saturating_add);
        let spent = self.spent();
        // With a budget on cost, it is the figure that the budget is held against.
        let cost = spent.cost.filter(|_| spent.unpriced_tokens == 0 || self.goal.budget.cost.is_some());
        without(&self.goal, &["pulse"])
            .with("spent", object! {"tokens": spent.tokens(), "cost": cost, "ms": ms})
            .with("next_heartbeat", self.next_heartbeat())
            .with("counts", counts)
            .with("folder", self.goal.folder())
    }

    pub fn view_with_tasks(&self, previews: &[Preview]) -> Value {
        self.view(previews).with("tasks", self.tasks.iter().map(Task::view).collect::<Value>())
    }
}

impl Task {
    pub fn view(&self) -> Value {
        without(self, &["attempt", "short_of"])
    }

    /// For a model.
    pub(super) fn outline(&self) -> Value {
        object! {
            "id": self.id.as_str(),
            "title": self.title.as_str(),
            "status": self.status.to_string(),
            "reason": self.reason.as_deref(),
            "assignee": self.assignee.to_string(),
            "priority": self.priority,
            "needs": self.needs.iter().map(String::as_str).collect::<Value>(),
        }
    }
}

impl Preview {
    pub fn view(&self) -> Value {
        let field = |field: &Field| {
            let shown = Value::encode(field).unwrap_or_default();
            if field.label == PATH_LABEL { shown.with("diagnostic", true) } else { shown }
        };
        without(self, &["basis"]).with("fields", self.fields.iter().map(field).collect::<Value>())
    }
}

impl Goals {
    /// By path, less links and what is hidden.
    pub fn files(&self, goal: &Goal) -> Vec<File> {
        let folder = self.root.join(goal.folder());
        let mut walk = ignore::WalkBuilder::new(&folder);
        walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp);
        let file = |entry: ignore::DirEntry| {
            let facts = entry.metadata().ok().filter(std::fs::Metadata::is_file)?;
            let path = entry.path().strip_prefix(&folder).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
            let updated = facts.modified().ok()?.duration_since(UNIX_EPOCH).map_or(0, wf_dsl::duration::millis);
            Some(File { path, bytes: facts.len(), updated })
        };
        walk.build().flatten().filter_map(file).take(MOST_FILES).collect()
    }
}
