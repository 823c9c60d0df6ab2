//! The arguments of `wf goal`, `wf task` and `wf preview`.

use clap::{Args, Subcommand};
use wf::dsl::{Limits, duration};
use wf::goals::{Budget, GoalEdit, Named, TaskEdit};

use crate::args::parse_limit;

/// A command that lists, unless it is told to do something else.
#[derive(Args)]
pub(crate) struct Family<Command: Subcommand> {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Subcommand)]
pub(crate) enum GoalCommand {
    /// List this folder's goals, the latest first
    List,
    /// Make a goal, and print its id
    #[command(visible_alias = "add")]
    New {
        title: String,
        #[command(flatten)]
        flags: GoalFlags,
    },
    /// Show a goal and its tasks
    Show { goal: String },
    /// Change a goal
    Edit {
        goal: String,
        #[arg(long)]
        title: Option<String>,
        #[command(flatten)]
        flags: GoalFlags,
    },
    /// Drive a goal here, until nothing more can happen without you
    Run { goal: String },
    /// Start no more of its tasks; those under way finish
    Pause { goal: String },
    /// Set a goal going again
    Resume { goal: String },
    /// Say that a goal is met
    Met { goal: String },
    /// Talk in a goal's own chat
    Chat { goal: String },
    /// List a goal's files
    Files { goal: String },
}

#[derive(Args)]
pub(crate) struct GoalFlags {
    /// What is to be reached, and how to tell
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// The most that it may spend, such as cost=2 or cost=2,tokens=500000; or none
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_budget)]
    budget: Option<Budget>,
    /// How often a planner pushes it on, such as 1h; or off
    #[arg(long, value_name = "DURATION")]
    heartbeat: Option<String>,
    /// How many heartbeats it has before it asks for you; 50 at first
    #[arg(long, value_name = "COUNT")]
    max_heartbeats: Option<u64>,
    /// How many of its tasks run at once; 4 at first
    #[arg(long, value_name = "TASKS")]
    at_once: Option<usize>,
    /// How many of those one assignee has; 2 at first
    #[arg(long, value_name = "TASKS")]
    per_assignee: Option<usize>,
}

#[derive(Subcommand)]
pub(crate) enum TaskCommand {
    /// List the tasks of one goal, or of all
    List { goal: Option<String> },
    /// Add a task to a goal, and print its id
    #[command(visible_alias = "new")]
    Add {
        goal: String,
        title: String,
        #[command(flatten)]
        flags: TaskFlags,
    },
    /// Show a task and its result
    Show { task: String },
    /// Change a task
    Edit {
        task: String,
        #[arg(long)]
        title: Option<String>,
        #[command(flatten)]
        flags: TaskFlags,
    },
    /// Say that a task is done
    Complete {
        task: String,
        /// What the tasks that need it are given
        result: Option<String>,
    },
    /// Hold a task until it is retried
    Block { task: String, reason: String },
    /// Put a task off
    Defer {
        task: String,
        /// A duration such as 2h, or a time such as 2030-01-31T09:00
        #[arg(value_parser = parse_time)]
        until: u64,
    },
    /// Give a task to someone else
    Reassign { task: String, assignee: String },
    /// Queue a failed, blocked, deferred or cancelled task again
    Retry { task: String },
    /// Drop a task
    Cancel { task: String },
    /// Tell a task something, which joins at its next step
    Message { task: String, text: String },
    /// Cut the step that a task has in hand; it then waits for a message
    Interrupt { task: String },
    /// List who can be given a task
    Assignees,
}

#[derive(Args)]
pub(crate) struct TaskFlags {
    /// All that its assignee must know
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// Higher goes first; 0 at first
    #[arg(short, long, allow_negative_numbers = true)]
    priority: Option<i64>,
    /// A task whose result it waits for; give it once for each, or '' for none
    #[arg(long, value_name = "TASK")]
    needs: Option<Vec<String>>,
    /// assistant, a workflow's file, or an outside agent
    #[arg(short, long, value_name = "NAME")]
    assignee: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum PreviewCommand {
    /// Show this folder's previews that wait
    List,
    /// Make a preview's change
    Apply { preview: String },
    /// Drop a preview
    Reject { preview: String },
}

impl GoalFlags {
    pub(crate) fn titled(self, title: Option<String>) -> GoalEdit {
        let GoalFlags { description, budget, heartbeat, max_heartbeats, at_once, per_assignee } = self;
        let heartbeat = heartbeat.map(Into::into);
        GoalEdit { title, description, budget, heartbeat, max_heartbeats, at_once, per_assignee, ..GoalEdit::default() }
    }
}

impl TaskFlags {
    pub(crate) fn titled(self, title: Option<String>) -> TaskEdit {
        let TaskFlags { description, priority, mut needs, assignee } = self;
        needs.iter_mut().for_each(|needs| needs.retain(|need| !need.is_empty()));
        TaskEdit { title, description, priority, needs, assignee: assignee.map(Named::Name) }
    }
}

fn parse_budget(written: &str) -> Result<Budget, String> {
    let mut parts = written.split(',').filter(|_| written != "none");
    match parts.try_fold(Limits::default(), |earlier, part| parse_limit(part).map(|later| later.or(earlier)))? {
        Limits { cost, tokens, visits: None, time_ms: None } => Ok(Budget { cost, tokens }),
        _ => Err("a budget has `cost`, `tokens` or both".to_owned()),
    }
}

fn parse_time(written: &str) -> Result<u64, &'static str> {
    let local = || {
        written
            .parse::<jiff::civil::DateTime>()?
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .map(|at| at.timestamp())
    };
    // The other two parsers pass over a zone in brackets.
    let time = match written.contains('[') {
        true => written.parse::<jiff::ZonedDateTime>().map(|at| at.timestamp()).ok(),
        false => written.parse::<jiff::Timestamp>().or_else(|_| local()).ok(),
    };
    let time = time.map(|time| u64::try_from(time.as_millisecond()).unwrap_or(0));
    let after = || duration::parse(&written.into()).map(|wait| wf::engine::now_ms() + duration::millis(wait));
    time.filter(|_| written.contains('-'))
        .or_else(after)
        .ok_or("write a duration such as 2h, or a time such as 2030-01-31T09:00")
}
