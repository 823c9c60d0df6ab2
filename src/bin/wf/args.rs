//! The commands and their flags.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use wf::dsl::{Limits, Type, duration};
use wf::engine::Overrides;

const EXIT_STATUS: &str =
    "Exit status: 0 succeeded, 1 failed, 2 invalid file, input or usage (nothing ran), 3 waiting, 130 interrupted.";

/// A workflow engine for LLM agents: checked before it runs, durable while it does.
#[derive(Parser)]
#[command(name = "wf", version, after_help = EXIT_STATUS)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Add a line of JSON to this file for each event of a run
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) log: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) cluster: ClusterFlags,
}

#[derive(Args, Default)]
pub(crate) struct ClusterFlags {
    /// Use the runs of the Temporal server at this HOST:PORT
    #[arg(long, global = true, value_name = "ADDRESS")]
    pub(crate) temporal: Option<String>,
    /// Its namespace; by default `default`
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) namespace: Option<String>,
    /// Its task queue; by default `wf`
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) queue: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a workflow
    Run(RunArguments),
    /// Run a workflow once for each row of a table
    Batch(BatchArguments),
    /// Talk with a model, an agent or a workflow
    Chat(ChatArguments),
    /// List goals, or make, change or run one
    Goal(crate::goal_args::Family<crate::goal_args::GoalCommand>),
    /// List the tasks of goals, or add or steer one
    Task(crate::goal_args::Family<crate::goal_args::TaskCommand>),
    /// List the changes that chats have proposed, or apply or reject one
    Preview(crate::goal_args::Family<crate::goal_args::PreviewCommand>),
    /// Find the faults in workflows, without running them
    Validate {
        /// Workflow files, or folders that hold a workflow.yaml
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Print the diagnostics as JSON
        #[arg(long)]
        json: bool,
    },
    /// Draw a workflow, or what a run did
    Graph {
        #[arg(required_unless_present = "run")]
        file: Option<PathBuf>,
        #[arg(long, value_enum, default_value_t)]
        format: GraphFormat,
        /// Draw the workflow as this run had it, and colour what ran
        #[arg(long)]
        run: Option<String>,
    },
    /// Print a file of any format in the workflow language
    Convert { file: PathBuf },
    /// Write files to start from
    New {
        /// The bundled example to copy into this folder; with none, they are listed
        #[arg(conflicts_with_all = ["plugins", "rust"])]
        name: Option<String>,
        /// Write a Python skeleton in tools/ for each plugin that this workflow lacks
        #[arg(long, value_name = "FILE", conflicts_with_all = ["rust", "out", "source"])]
        plugins: Option<PathBuf>,
        /// Write a Rust crate that embeds this workflow and runs it
        #[arg(long, value_name = "FILE")]
        rust: Option<PathBuf>,
        /// The crate's folder, which must be new; by default NAME-app
        #[arg(long, value_name = "FOLDER", requires = "rust", conflicts_with = "name")]
        out: Option<PathBuf>,
        /// The folder or git URL of wf's source, for the crate to depend on; by default where this wf was built
        #[arg(long, requires = "rust", conflicts_with = "name")]
        source: Option<String>,
    },
    /// List or forget what agents have remembered in this folder
    Memory {
        #[command(subcommand)]
        command: Option<MemoryCommand>,
        #[arg(long, global = true)]
        json: bool,
    },
    /// List the schedules and webhooks of this folder with their next times, or pause or resume a schedule
    Schedules {
        #[command(subcommand)]
        command: Option<SchedulesCommand>,
        #[arg(long, global = true)]
        json: bool,
    },
    /// Show the `state` that the next run of a workflow inherits
    State {
        file: PathBuf,
        /// Forget it, so that the next run starts from the first values
        #[arg(long)]
        reset: bool,
        #[arg(long, conflicts_with = "reset")]
        json: bool,
    },
    /// Offer workflows as tools to MCP clients, on stdio
    Mcp {
        /// Workflow files, or folders to look in; by default the current one
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Serve streamable HTTP at http://127.0.0.1:PORT/mcp; 0 takes a free port
        #[arg(long)]
        port: Option<u16>,
        /// Offer the built-in tools too, to those who hold WF_TOKEN
        #[arg(long)]
        tools: bool,
    },
    /// List runs, the latest first
    Runs {
        /// List all, and not only the latest 20
        #[arg(long)]
        all: bool,
        #[arg(long)]
        json: bool,
    },
    /// Show a run's timeline: each node's input, output, time, tokens and cost
    Show {
        run: String,
        /// Show values whole
        #[arg(long)]
        full: bool,
        #[arg(long)]
        json: bool,
    },
    /// List every question that waits
    Inbox {
        /// List all of a batch's questions, and not only those of its first 20 rows that wait
        #[arg(long)]
        all: bool,
        #[arg(long)]
        json: bool,
    },
    /// Answer what a run waits for, and go on
    Answer {
        run: String,
        /// The answer; an empty one takes the default
        #[arg(allow_negative_numbers = true)]
        text: String,
        /// Which question, by its id or its node; by default the first
        #[arg(long, value_name = "ID")]
        to: Option<String>,
        #[command(flatten)]
        overrides: OverrideFlags,
        #[command(flatten)]
        output: OutputFlags,
    },
    /// Send a message to the agent at work in a run, for its next step
    Tell {
        run: String,
        #[arg(allow_negative_numbers = true)]
        text: String,
        #[command(flatten)]
        output: OutputFlags,
    },
    /// Cut the step that an agent has in hand; it then waits for an instruction
    Interrupt { run: String },
    /// Go on after a crash, a failure, an interruption or a limit
    Resume {
        run: String,
        /// Repeat the writes that are in doubt
        #[arg(long)]
        redo: bool,
        /// Go on with this mended workflow, reusing each result whose request is unchanged
        #[arg(long, value_name = "FIXED")]
        file: Option<PathBuf>,
        #[command(flatten)]
        flags: BatchFlags,
        #[command(flatten)]
        overrides: OverrideFlags,
        #[command(flatten)]
        output: OutputFlags,
    },
    /// Show a run again from its journal, calling nothing
    Replay {
        run: String,
        /// Write a batch's results to this .jsonl, .csv, .tsv or .xlsx file
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        output: OutputFlags,
    },
    /// Start a new run that reuses each recorded result whose request is unchanged
    Fork(ForkArguments),
    /// Run the *.test.yaml files of workflows, calling nothing
    Test {
        /// Folders, test files or workflows
        #[arg(default_value = ".", value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Make a test of this run
        #[arg(long, value_name = "RUN", conflicts_with = "paths")]
        record: Option<String>,
        /// The test file to make or add to; by default NAME.test.yaml beside the workflow
        #[arg(long, value_name = "FILE", requires = "record", conflicts_with = "paths")]
        out: Option<PathBuf>,
    },
    /// Check the settings, keys, models, sandbox and servers, and print a report fit for a bug
    Doctor {
        #[arg(long)]
        json: bool,
    },
    /// Serve this folder's workflows: the studio, the HTTP API and MCP
    Serve(ServeArguments),
    /// Serve a task queue of a Temporal cluster
    Worker {
        /// How many effects it performs at once
        #[arg(long, value_name = "EFFECTS", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
        concurrency: u16,
        /// Workers of one name stand in for each other; by default it follows from WF_HOME and this folder
        #[arg(long)]
        name: Option<String>,
    },
    /// Print the JSON Schema of the workflow language, for an editor
    Schema {
        /// The folder or workflow whose script kinds and plugins it includes
        #[arg(default_value = ".")]
        path: PathBuf,
    },
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man {
        /// Write it, and one for each command, into this folder
        #[arg(long, value_name = "FOLDER")]
        out: Option<PathBuf>,
    },
    /// Stop a run for good
    Cancel { run: String },
    /// Remove runs that have succeeded or been cancelled
    Clean(CleanArguments),
}

#[derive(Subcommand)]
pub(crate) enum MemoryCommand {
    /// List the notes, the latest first
    List,
    /// Delete notes for good
    Forget {
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<String>,
        /// Every note of this folder
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum SchedulesCommand {
    /// List them, by path
    List,
    /// Start no ticks until it is resumed; a run that is under way goes on
    Pause {
        /// Its path from this folder, or its name
        workflow: String,
    },
    /// Start ticks again, from the next one on
    Resume {
        /// Its path from this folder, or its name
        workflow: String,
    },
}

#[derive(Args)]
pub(crate) struct RunArguments {
    /// A workflow file of any format, or a folder that holds a workflow.yaml
    pub(crate) file: PathBuf,
    #[command(flatten)]
    pub(crate) inputs: InputFlags,
    #[command(flatten)]
    pub(crate) overrides: OverrideFlags,
    /// The run's id; by default one is made up
    #[arg(long, value_name = "RUN")]
    pub(crate) id: Option<String>,
    /// Keep no journal; the run cannot then be resumed or looked at
    #[arg(long)]
    pub(crate) no_journal: bool,
    /// Follow and answer it in the studio, which stays open until Ctrl-C
    #[arg(long, conflicts_with_all = ["no_journal", "events"])]
    pub(crate) ui: bool,
    #[command(flatten)]
    pub(crate) output: OutputFlags,
}

#[derive(Args)]
pub(crate) struct ChatArguments {
    /// An agent or a workflow of any format; by default an assistant with tools for this folder
    #[arg(group = "which")]
    pub(crate) file: Option<PathBuf>,
    /// Go on with this folder's latest chat
    #[arg(short = 'c', long = "continue", group = "which")]
    pub(crate) latest: bool,
    /// Go on with this chat
    #[arg(short, long, value_name = "CHAT", group = "which")]
    pub(crate) resume: Option<String>,
    /// List the saved chats, the latest first
    #[arg(long, group = "which")]
    pub(crate) list: bool,
    /// Print the list as JSON
    #[arg(long, requires = "list", conflicts_with_all = ["file", "latest", "resume"])]
    pub(crate) json: bool,
    /// One of the file's other inputs, read by its declared type
    #[arg(short, long = "input", value_name = "NAME=VALUE", requires = "file", conflicts_with_all = ["list", "latest", "resume"])]
    pub(crate) inputs: Vec<String>,
    #[command(flatten)]
    pub(crate) overrides: OverrideFlags,
    /// Show only the replies
    #[arg(short, long)]
    pub(crate) quiet: bool,
}

#[derive(Args)]
pub(crate) struct BatchArguments {
    /// A workflow file of any format, or a folder that holds a workflow.yaml
    pub(crate) file: PathBuf,
    /// A .csv, .tsv, .json, .jsonl or .xlsx file, whose columns fill the inputs
    #[arg(long, value_name = "ROWS")]
    pub(crate) items: PathBuf,
    /// The sheet of an xlsx file; by default the one that has the columns
    #[arg(long, value_name = "NAME")]
    pub(crate) sheet: Option<String>,
    /// Fill an input from a column of another name
    #[arg(long = "map", value_name = "INPUT=COLUMN", value_parser = parse_map)]
    pub(crate) maps: Vec<(String, String)>,
    #[command(flatten)]
    pub(crate) flags: BatchFlags,
    #[command(flatten)]
    pub(crate) overrides: OverrideFlags,
    /// The batch's id; by default one is made up
    #[arg(long, value_name = "RUN")]
    pub(crate) id: Option<String>,
    /// Changes nothing, as the rows are always printed as JSON
    #[arg(long, hide = true)]
    json: bool,
    /// Print each event of each row as a line of JSON
    #[arg(long)]
    pub(crate) events: bool,
    /// Show no progress
    #[arg(short, long)]
    pub(crate) quiet: bool,
}

#[derive(Args, Default)]
pub(crate) struct BatchFlags {
    /// How many rows of a batch run at once; at first 8
    #[arg(long, value_name = "ROWS", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub(crate) concurrency: Option<u16>,
    /// Write a batch's results to this .jsonl, .csv, .tsv or .xlsx file whenever it stops
    #[arg(long, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct ForkArguments {
    pub(crate) run: String,
    /// The edited workflow; by default the one that the run had
    #[arg(long, value_name = "EDITED")]
    pub(crate) file: Option<PathBuf>,
    /// From this node on, call afresh
    #[arg(long, value_name = "NODE")]
    pub(crate) at: Option<String>,
    /// Make again, without asking, the writes that cannot be reused
    #[arg(long)]
    pub(crate) redo: bool,
    /// The new run's id
    #[arg(long, value_name = "RUN")]
    pub(crate) id: Option<String>,
    #[command(flatten)]
    pub(crate) inputs: InputFlags,
    #[command(flatten)]
    pub(crate) overrides: OverrideFlags,
    #[command(flatten)]
    pub(crate) output: OutputFlags,
}

#[derive(Args)]
pub(crate) struct ServeArguments {
    /// 0 takes any that is free
    #[arg(long, default_value_t = 7878)]
    pub(crate) port: u16,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    pub(crate) host: IpAddr,
    /// A name by which the server is reached, besides localhost
    #[arg(long = "allow-host", value_name = "NAME")]
    pub(crate) allowed_hosts: Vec<String>,
    /// How many runs go on at once; more are refused
    #[arg(long, value_name = "RUNS", default_value_t = wf::server::MOST_RUNS)]
    pub(crate) max_runs: NonZeroUsize,
}

#[derive(Args)]
pub(crate) struct CleanArguments {
    /// Remove only these, even if they could go on
    #[arg(value_name = "RUN")]
    pub(crate) runs: Vec<String>,
    /// Remove those that could go on too: failed, interrupted and waiting runs, and chats
    #[arg(long)]
    pub(crate) all: bool,
    /// Only those that have not changed for this long, such as 7d
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(crate) older_than: Option<Duration>,
    /// List what would be removed, and remove nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
}

#[derive(Args)]
pub(crate) struct InputFlags {
    /// The input `query`, or else the only required input
    #[arg(long, visible_alias = "task", value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) query: Option<String>,
    /// One input, read by its declared type
    #[arg(short, long = "input", value_name = "NAME=VALUE")]
    pub(crate) inputs: Vec<String>,
    /// The inputs as a JSON object, or @FILE for a file that holds one (@- for stdin)
    #[arg(long, value_name = "JSON")]
    pub(crate) input_json: Option<String>,
}

#[derive(Args)]
pub(crate) struct OverrideFlags {
    /// Use this model in place of every one that the workflow names
    #[arg(long)]
    model: Option<String>,
    /// A limit on visits, tokens, cost or time, such as cost=2 or time=10m
    #[arg(long = "limit", value_name = "NAME=VALUE", value_parser = parse_limit, value_delimiter = ',')]
    limits: Vec<Limits>,
}

impl From<OverrideFlags> for Overrides {
    fn from(OverrideFlags { model, limits }: OverrideFlags) -> Overrides {
        Overrides { model, limits: limits.into_iter().fold(Limits::default(), |earlier, later| later.or(earlier)) }
    }
}

#[derive(Args, Clone, Copy)]
pub(crate) struct OutputFlags {
    /// Print the run's id, status, output, path, usage and error as one JSON object
    #[arg(long)]
    pub(crate) json: bool,
    /// Print each event as a line of JSON
    #[arg(long)]
    pub(crate) events: bool,
    /// Show no progress and no streamed text
    #[arg(short, long)]
    pub(crate) quiet: bool,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum GraphFormat {
    #[default]
    Dot,
    Mermaid,
}

pub(crate) fn parse_limit(written: &str) -> Result<Limits, String> {
    let (name, value) = written.split_once('=').ok_or("write a name and a value, such as cost=2")?;
    let mut limits = Limits::default();
    limits.set(name.trim(), &Type::Any.read(value)).map_err(|error| error.to_string())?;
    Ok(limits)
}

fn parse_map(written: &str) -> Result<(String, String), &'static str> {
    let pair = written.split_once('=').filter(|(_, column)| !column.trim().is_empty());
    pair.map(|(input, column)| (input.trim().to_owned(), column.to_owned()))
        .ok_or("write an input and a column, such as query=Message")
}

fn parse_duration(written: &str) -> Result<Duration, &'static str> {
    duration::parse(&written.into()).ok_or(duration::HELP)
}
