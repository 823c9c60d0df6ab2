//! The workflow and the input of a task's run, and of a heartbeat's. What people and models wrote goes in as input
//! only, so none of it is ever a template.

use std::fmt::Write as _;
use std::path::Path;

use wf_dsl::{Bundle, shorten};

use super::heartbeat::{MOST_PLANNED, PLAN};
use super::roster::input_for;
use super::{AssigneeKind, Board, Error, Goals, Task};
use crate::{Engine, Value, Workflow, chat, object};

const WORKER: &str = "You do one task towards a goal, with nobody watching. Your tools work in the goal's own folder, \
    which its other tasks share. Your last message is the task's result, and all that later tasks will see of it.";
const PLANNER: &str = "You are the planner of a goal. Look at how it stands, and decide. If it is reached, `status` is \
    `met`. If it cannot go on without a person, `status` is `blocked`. Otherwise `status` is `continue`, and `tasks` are \
    the new tasks to do next, if any: never one that is there already. A task sees only its own title and description, \
    and the results of the tasks that it `needs`, which you name by id or title. `reason` is one sentence for the \
    person. Your tools read the goal's own folder.";
/// They cannot leave the goal's folder, and so need no approval.
const CONFINED_WRITES: [&str; 2] = ["write_file", "edit_file"];
const PLANNERS_TOOLS: [&str; 3] = ["list_files", "read_file", "grep"];
const MOST_STEPS: usize = 50;
/// Of each task's result and description, for the planner.
const LONGEST_EXCERPT: usize = 2000;

/// The chat's assistant, for work with nobody at the keyboard. It asks before the tools in `approve`.
pub(super) fn assistant(engine: &Engine, approve: Value) -> Value {
    object! {
        "prompt": "{{ input.query }}",
        "tools": chat::tools_of_assistant(engine).map(|tool| tool.name.as_str()).collect::<Value>(),
        "approve": approve,
        "max_steps": MOST_STEPS,
    }
}

/// A task's workflow is compiled from a bundle with no plugins, so these tools are the built-in ones.
fn worker(engine: &Engine) -> Value {
    let asking = chat::tools_of_assistant(engine).filter(|tool| tool.writes && !CONFINED_WRITES.contains(&&*tool.name));
    assistant(engine, asking.map(|tool| tool.name.as_str()).collect()).with("system", WORKER)
}

impl Goals {
    pub(super) fn brief(&self, board: &Board, run: &str) -> Result<(Engine, Workflow, Value), Error> {
        self.make_folder(&board.goal)?;
        let Some(task) = board.tasks.iter().find(|task| task.run.as_deref() == Some(run)) else {
            let tools: Value = PLANNERS_TOOLS.into_iter().collect();
            let planner = object! {"system": PLANNER, "prompt": "{{ input.query }}", "tools": tools, "schema": PLAN};
            return self.lone_agent(board, ("heartbeat", "planner"), planner, self.standing(board)?);
        };
        let (name, work) = (task.assignee.name.as_deref().unwrap_or_default(), work_of(board, task));
        let in_full =
            format!("{work}\n\nThis task is part of the goal: {}\n{}", board.goal.title, board.goal.description);
        let (node, agent) = match task.assignee.kind {
            AssigneeKind::Workflow => return self.in_file(board, Path::new(name), &work),
            AssigneeKind::Agent => ("agent", object! {"backend": name, "prompt": "{{ input.query }}"}),
            AssigneeKind::Assistant => ("assistant", worker(&self.own_engine()?)),
        };
        self.lone_agent(board, (&task.title, node), agent, in_full)
    }

    fn lone_agent(
        &self,
        board: &Board,
        (name, node): (&str, &str),
        agent: Value,
        query: String,
    ) -> Result<(Engine, Workflow, Value), Error> {
        let field = if agent.get("schema").is_some() { "data" } else { "text" };
        let document = object! {
            "name": name,
            "inputs": object! {"query": "string"},
            "workspace": board.goal.folder(),
            "nodes": object! {}.with(node, object! {"agent": agent}),
            "outputs": object! {}.with(field, format!("{{{{ {node}.{field} }}}}")),
        };
        let (engine, mut bundle) = (self.own_engine()?, Bundle::default());
        bundle.documents.insert(self.root.join("<task>").to_string_lossy().into_owned(), document);
        let workflow = engine.accept(engine.compile(bundle.entry(), &bundle))?;
        Ok((engine, workflow, object! {"query": query.trim_end()}))
    }

    /// A file that names no `workspace` works in the goal's folder.
    fn in_file(&self, board: &Board, file: &Path, work: &str) -> Result<(Engine, Workflow, Value), Error> {
        let engine = self.engine(file)?;
        let mut bundle = engine.load(self.root.join(file))?.bundle;
        if let Some((_, document)) = bundle.documents.first_mut().filter(|(_, it)| it.get("workspace").is_none()) {
            *document = document.with("workspace", board.goal.folder());
        }
        let workflow = engine.accept(engine.compile(bundle.entry(), &bundle))?;
        let input = input_for(&workflow, work).map_err(Error::Unfit)?;
        Ok((engine, workflow, input))
    }

    /// What the planner is told.
    fn standing(&self, board: &Board) -> Result<String, Error> {
        let (goal, excerpt) = (&board.goal, |text: &str| shorten(text, LONGEST_EXCERPT));
        let task = |task: &Task| {
            let brief = task.outline().with("description", excerpt(&task.description));
            format!("\n{}", brief.with("result", task.result.as_deref().map(excerpt)))
        };
        let assignees: Value = self.scan(&[])?.listed.iter().map(|listed| listed.assignee.to_string()).collect();
        Ok(format!(
            "The goal: {}\n{}\n\nIts tasks so far:{}\n\nAfter the last heartbeat: {}\nLeft of the budget: {}\n\
             You may add {MOST_PLANNED} tasks. The assignees: {assignees}. A task for any but `assistant`, the default, \
             waits for a person's consent.",
            goal.title,
            goal.description,
            if board.tasks.is_empty() { " none".to_owned() } else { board.tasks.iter().map(task).collect() },
            goal.reason.as_deref().unwrap_or("nothing to note"),
            goal.budget.less(super::Budget::of(board.spent())),
        ))
    }
}

/// The task, the results that it needs, and what it was told before it started.
fn work_of(board: &Board, task: &Task) -> String {
    let mut work = [&*task.title, &task.description].join("\n\n").trim_end().to_owned();
    for Task { title, result, .. } in board.needs_of(task) {
        let _ = write!(work, "\n\nThe result of `{title}`:\n{}", result.as_deref().unwrap_or("It is done."));
    }
    for message in task.messages.iter().take(task.attempt.as_ref().map_or(0, |attempt| attempt.in_prompt)) {
        let _ = write!(work, "\n\nThe person adds:\n{message}");
    }
    work
}
