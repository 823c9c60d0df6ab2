//! All that the scheduler knows. It can be serialised at any point.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use slab::Slab;
use wf_dsl::{Limits, Text, Value};

use super::alarm::Alarm;
use super::{Command, Given};
use crate::failure::Failure;
use crate::kind::{Memory, Next};
use crate::report::RunError;
use crate::request::{OnFailure, Request, Tag};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RequestId(pub(super) u64);

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    pub(super) given: Given,
    pub(super) now_ms: u64,
    /// Rises with everything that needs a number of its own: a scope, a request, a node's finishing.
    pub(super) serial: u64,
    pub(super) scopes: Slab<Scope>,
    /// Each with the serial of its scope.
    pub(super) jobs: VecDeque<(u64, Job)>,
    /// Boxed, as the map makes room for eleven at once and most runs have one.
    pub(super) pending: BTreeMap<RequestId, Box<Pending>>,
    pub(super) commands: Vec<Command>,
    pub(super) path: Vec<usize>,
    /// The variables under `shared` that have been assigned.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) shared_vars: BTreeMap<Text, Value>,
    /// The `state` of each workflow that has ended, by its position in the plan.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) to_keep: BTreeMap<usize, Value>,
    /// From people, and not yet taken by a node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) messages: Vec<Text>,
    pub(super) halt: Option<Halt>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) alarm: Option<Box<Alarm>>,
    /// How often `on_failure` has started.
    pub(super) alarms: u64,
    /// The serial when a result last came. The requests up to it may be under way, and later ones are hardly.
    pub(super) heard_at: u64,
    #[serde(with = "present")]
    pub(super) output: Option<Value>,
    /// What filters could not convert during this job, each with the graph and the node that read it.
    #[serde(skip)]
    pub(super) misfits: std::sync::Mutex<Vec<(usize, Option<usize>, String)>>,
}

impl State {
    pub(super) fn new(given: Given) -> State {
        State { now_ms: given.started_ms, given, scopes: Slab::with_capacity(1), ..State::default() }
    }

    pub(super) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}

/// A node in a scope.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct At {
    pub(super) scope: usize,
    pub(super) node: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Job {
    /// Start a live node, unless another holds it.
    Start(At),
    /// Run a started node from its beginning.
    Attempt(At),
    /// Let a node that failed go on.
    Again(At),
    /// Take a route of a node that has its output.
    Route { at: At, next: Next, on_error: bool },
    /// A result that came while the run was halted.
    Deliver { scope: usize, id: RequestId, result: Box<Result<Value, Failure>> },
    /// Begin a pass of a scope's graph.
    Enter(usize),
    /// Every path of the scope has ended.
    End(usize),
}

impl Job {
    pub(super) fn scope(&self) -> usize {
        match self {
            Job::Start(at) | Job::Attempt(at) | Job::Again(at) | Job::Route { at, .. } => at.scope,
            Job::Deliver { scope, .. } | Job::Enter(scope) | Job::End(scope) => *scope,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Scope {
    pub(super) serial: u64,
    pub(super) graph: usize,
    /// The node whose body or callee this is; none for the run's own.
    pub(super) owner: Option<At>,
    pub(super) role: Role,
    /// How many calls are around it.
    pub(super) calls: usize,
    pub(super) input: Value,
    pub(super) workspace: Value,
    pub(super) inherited: Value,
    /// What its caller allows it.
    pub(super) budget: Option<Box<Limits>>,
    pub(super) vars: Vec<Value>,
    pub(super) shared: Value,
    pub(super) slots: Vec<Slot>,
    pub(super) live: usize,
    /// The rank and position of each live node, kept only in a graph with a fork.
    pub(super) live_ranks: BTreeSet<(usize, usize)>,
    /// Of the nodes that ended a path, the one latest in the file, with its output.
    pub(super) last: Option<(usize, Value)>,
    pub(super) breaks: bool,
    /// The timer of a callee's own limit on time.
    pub(super) time_limit: Option<RequestId>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) enum Role {
    #[default]
    Main,
    Item {
        index: usize,
        item: Value,
    },
    /// By a `workflow` node, or with a tag by another kind.
    Called {
        tag: Option<Tag>,
        on_failure: OnFailure,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Slot {
    #[serde(with = "present")]
    pub(super) output: Option<Value>,
    /// Times finished.
    pub(super) visits: u64,
    /// Times started, over all items if the scope is a `while` loop's.
    pub(super) starts: u64,
    pub(super) finished_at: u64,
    pub(super) is_live: bool,
    /// It has its output, and has yet to take a route.
    pub(super) is_routing: bool,
    /// Of the nodes that routed here, the one latest in the file, with its output.
    pub(super) previous: Option<(usize, Value)>,
    /// The live nodes that this one holds, to look at again when it finishes.
    pub(super) parked: Vec<usize>,
    pub(super) held: Option<Box<Held>>,
    /// A pure node never has one.
    pub(super) running: Option<Box<Running>>,
}

/// What a parked node knows of the nodes that hold it.
#[derive(Serialize, Deserialize)]
pub(super) struct Held {
    /// The one that it is parked on.
    pub(super) by: usize,
    /// Those that its last search came by, sorted, and how many of them it has since seen not to be live.
    pub(super) holders: Vec<usize>,
    pub(super) passed: usize,
}

/// JSON would make one thing of no output and a null one.
mod present {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use wf_dsl::Value;

    pub(super) fn serialize<S: Serializer>(value: &Option<Value>, out: S) -> Result<S::Ok, S::Error> {
        value.as_slice().serialize(out)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Value>, D::Error> {
        Ok(Vec::deserialize(source)?.pop())
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Running {
    pub(super) attempt: u32,
    /// How many of the node's `retry` are used.
    pub(super) retries: u32,
    pub(super) requests: BTreeSet<RequestId>,
    /// Each scope after its serial. Positions are handed out differently after a restore, so they must decide no order.
    pub(super) children: BTreeSet<(u64, usize)>,
    pub(super) timeout: Option<RequestId>,
    pub(super) work: Work,
    /// The messages that this attempt has taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) heard: Vec<Text>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) enum Work {
    /// It waits for a callee, or for its next attempt.
    #[default]
    Waiting,
    Kind(Memory),
    Loop(Looping),
    Batch(Batching),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Looping {
    /// A list, or null if an item is its own index.
    pub(super) items: Value,
    /// None for `while`.
    pub(super) count: Option<usize>,
    pub(super) results: Vec<Value>,
    pub(super) weight: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Batching {
    pub(super) items: Value,
    pub(super) started: usize,
    pub(super) concurrency: usize,
    pub(super) nth: Option<i64>,
    /// Each item's result, and whether it is among `filtered`.
    pub(super) results: Vec<(Value, bool)>,
    pub(super) errors: Vec<(usize, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pending {
    /// The same in every replay of the run, and no other pending request's.
    pub address: Text,
    pub request: Request,
    pub purpose: Purpose,
    pub on_failure: OnFailure,
    pub(super) at: At,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// The node asked for it.
    Node(Tag),
    /// A timer that ends the node's attempt.
    Timeout,
    /// A timer before its next attempt.
    Backoff,
    /// A timer for the limit on time of the callee that runs in this scope.
    TimeLimit(usize),
}

impl Purpose {
    /// Whether it is a timer that only cuts other work short, and so is no reason to keep a process waiting.
    pub fn is_deadline(self) -> bool {
        matches!(self, Purpose::Timeout | Purpose::TimeLimit(_))
    }
}

/// A failure that nothing handles stops the run with its state whole, so that it can be resumed.
#[derive(Serialize, Deserialize)]
pub(super) struct Halt {
    pub(super) error: RunError,
    pub(super) remedy: Remedy,
    /// There once `on_failure` has run: the requests that were cancelled for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) set_aside: Option<Vec<(RequestId, Pending)>>,
}

/// What resuming does about the failure.
#[derive(Serialize, Deserialize)]
pub(super) enum Remedy {
    Job(Job),
    /// Make the request again; a deadline is set anew.
    Request(Box<Pending>),
    /// The host stopped it, and no node failed.
    Nothing,
}
