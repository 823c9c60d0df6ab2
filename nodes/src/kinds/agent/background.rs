//! Tasks that an agent has delegated without waiting for them.

use serde::{Deserialize, Serialize};
use wf_dsl::{Text, Value};
use wf_engine::{Failure, Tag};

use super::call::Outcome;
use super::prompts::NEWS;
use super::team;
use crate::kinds::prompting::message;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tasks(Vec<Task>);

#[derive(Serialize, Deserialize)]
struct Task {
    id: String,
    member: Text,
    tag: Tag,
    result: Option<Result<Text, String>>,
    /// Whether the model has seen its result.
    is_told: bool,
}

impl Task {
    fn is_news(&self) -> bool {
        self.result.is_some() && !self.is_told
    }

    fn tell(&mut self) -> String {
        self.is_told = self.result.is_some();
        let status = match &self.result {
            None => "running".to_owned(),
            Some(Ok(answer)) => format!("completed: {answer}"),
            Some(Err(why)) => format!("failed: {why}"),
        };
        format!("{} (`{}`) {status}", self.id, self.member)
    }
}

impl Tasks {
    /// Gives what the model is told.
    pub(super) fn add(&mut self, member: &Text, tag: Tag) -> String {
        let id = format!("task-{}", self.0.len() + 1);
        let told = format!("{id} is running. You will be told when it ends.");
        self.0.push(Task { id, member: member.clone(), tag, result: None, is_told: false });
        told
    }

    pub(super) fn has(&self, tag: Tag) -> bool {
        self.0.iter().any(|task| task.tag == tag)
    }

    pub(super) fn take(&mut self, tag: Tag, result: Result<Value, Failure>) {
        if let Some(task) = self.0.iter_mut().find(|task| task.tag == tag) {
            task.result = Some(result.map(|outputs| team::answer_of(&outputs)).map_err(|failure| failure.message));
        }
    }

    pub(super) fn are_running(&self) -> bool {
        self.0.iter().any(|task| task.result.is_none())
    }

    pub(super) fn have_news(&self) -> bool {
        self.0.iter().any(Task::is_news)
    }

    /// A message with the results that the model has not seen.
    pub(super) fn news(&mut self) -> Option<Value> {
        let lines: Vec<String> = self.0.iter_mut().filter(|task| task.is_news()).map(Task::tell).collect();
        (!lines.is_empty()).then(|| message("user", format!("{NEWS}\n\n{}", lines.join("\n\n"))))
    }

    /// Answers `check_tasks`, unless that has yet to wait.
    pub(super) fn check(&mut self, arguments: &Value) -> Option<Outcome> {
        let ids = arguments.field("task_ids").items_or_itself().iter();
        let ids: Vec<Text> = ids.filter(|id| !id.is_null()).map(Value::to_text).collect();
        if let Some(unknown) = ids.iter().find(|id| self.0.iter().all(|task| *task.id != ***id)) {
            return Some(Outcome::error(format!("there is no task `{unknown}`")));
        }
        let asked: Vec<&mut Task> =
            self.0.iter_mut().filter(|task| ids.is_empty() || ids.iter().any(|id| **id == *task.id)).collect();
        if arguments.field("wait").is_true() && asked.iter().any(|task| task.result.is_none()) {
            return None;
        }
        Some(Outcome::Says(asked.into_iter().map(Task::tell).collect::<Vec<_>>().join("\n\n").into()))
    }
}
