//! The trait that a node kind implements: a synchronous `step(state, result)` that gives requests or its output.

use std::any::Any;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wf_dsl::catalogue::Signature;
use wf_dsl::plan::Node;
use wf_dsl::{Plan, Text, Value};

use crate::failure::Failure;
use crate::request::{OnFailure, Request, Tag};

/// A kind does no I/O and reads no clock. Given the same results it makes the same requests, which is how a run resumes.
pub trait Kind: Send + Sync + 'static {
    /// What it remembers between its requests and their results.
    type State: Serialize + DeserializeOwned + Send + 'static;

    fn signature(&self) -> Signature;

    fn start(&self, arguments: Value, context: &mut Context<'_>) -> Result<Start<Self::State>, Failure>;

    /// Takes the result of the request that had `tag`. It is a failure only if the request asked to be told.
    /// By default the result is the output.
    fn step(
        &self,
        _state: &mut Self::State,
        _tag: Tag,
        result: Result<Value, Failure>,
        _context: &mut Context<'_>,
    ) -> Result<Option<Output>, Failure> {
        result.map(|value| Some(value.into()))
    }

    /// A run that this node failed is resumed. It may go on from where it was, by making a request.
    /// If it makes none, it starts afresh.
    fn again(&self, _state: &mut Self::State, _context: &mut Context<'_>) {}
}

pub enum Start<State> {
    Finished(Output),
    /// It has made at least one request.
    Waiting(State),
}

impl<State> Start<State> {
    /// For a kind that wraps another, and so that one's state.
    pub fn map<Outer>(self, wrap: impl FnOnce(State) -> Outer) -> Start<Outer> {
        match self {
            Start::Finished(output) => Start::Finished(output),
            Start::Waiting(state) => Start::Waiting(wrap(state)),
        }
    }
}

impl<State> From<Value> for Start<State> {
    fn from(value: Value) -> Start<State> {
        Start::Finished(value.into())
    }
}

pub struct Output {
    pub value: Value,
    pub next: Next,
}

impl From<Value> for Output {
    fn from(value: Value) -> Output {
        Output { value, next: Next::ByGuards }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Next {
    /// The first route whose guard holds.
    ByGuards,
    /// The route at this position, from a [`Choice`].
    Route(usize),
    /// None: the path ends.
    End,
}

/// A route that is open to a node that chooses.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Choice {
    pub route: usize,
    pub name: String,
    pub description: String,
}

/// What a node can see and ask for in one step.
pub struct Context<'a> {
    pub plan: &'a Plan,
    pub node: &'a Node,
    /// As it starts, the routes whose guards hold, if the node chooses.
    pub choices: Vec<Choice>,
    /// Its own output from its last visit.
    pub last_output: Option<&'a Value>,
    /// How many of the node's `retry` are used.
    pub retries: u32,
    /// The workflow's `workspace`, or null.
    pub workspace: &'a Value,
    /// What the nearest caller with [`Terms`](crate::Terms) has handed down, or null.
    pub inherited: &'a Value,
    /// When the last result arrived, in milliseconds since 1970.
    pub now_ms: u64,
    /// What the nodes of this pass of the graph share: an object, in which a kind keeps a key of its own.
    pub shared: &'a mut Value,
    /// Whether a call of a tool that publishes, deletes or pays must wait for a person.
    pub always_asks: bool,
    pub(crate) messages: &'a [Text],
    pub(crate) sandbox: Result<Value, Failure>,
    pub(crate) asked: Asked,
}

#[derive(Default)]
pub(crate) struct Asked {
    pub(crate) requests: Vec<(Tag, Request, OnFailure)>,
    /// Each text, and whether it is a warning.
    pub(crate) notices: Vec<(Text, bool)>,
}

impl Context<'_> {
    /// The `sandbox` that holds for the node: a mapping, `false`, or null for the default.
    pub fn sandbox(&self) -> Result<Value, Failure> {
        self.sandbox.clone()
    }

    /// Whether people have said something to the run that no node has taken.
    pub fn has_messages(&self) -> bool {
        !self.messages.is_empty()
    }

    /// Those messages, the oldest first. No other node gets them.
    pub fn take_messages(&mut self) -> Vec<Text> {
        std::mem::take(&mut self.messages).to_vec()
    }

    /// No two open requests of one node may have the same tag and name.
    pub fn request(&mut self, tag: Tag, request: impl Into<Request>, on_failure: OnFailure) {
        self.asked.requests.push((tag, request.into(), on_failure));
    }

    /// Makes the node's one request, whose failure is the node's.
    pub fn wait_for(&mut self, request: impl Into<Request>) -> Start<()> {
        self.request(Tag::default(), request, OnFailure::Fail);
        Start::Waiting(())
    }

    /// Shows text to the user.
    pub fn emit(&mut self, text: Text) {
        self.asked.notices.push((text, false));
    }

    pub fn warn(&mut self, text: impl Into<Text>) {
        self.asked.notices.push((text.into(), true));
    }
}

/// A node's state with its type erased. One that was deserialised gets its type back at the next step.
pub(crate) enum Memory {
    Live(Box<dyn Remembered>),
    Saved(serde_json::Value),
}

pub(crate) trait Remembered: Any + Send {
    fn save(&self) -> Result<serde_json::Value, serde_json::Error>;
}

impl<State: Serialize + Send + 'static> Remembered for State {
    fn save(&self) -> Result<serde_json::Value, serde_json::Error> {
        serde_json::to_value(self)
    }
}

impl Memory {
    fn recall<State: Serialize + DeserializeOwned + Send + 'static>(&mut self) -> Result<&mut State, Failure> {
        if let Memory::Saved(saved) = self {
            *self = Memory::Live(Box::new(serde_json::from_value::<State>(saved.take()).map_err(Failure::bug)?));
        }
        let live = if let Memory::Live(live) = self { (&mut **live as &mut dyn Any).downcast_mut() } else { None };
        live.ok_or_else(|| Failure::bug("a node was given another kind's state"))
    }
}

impl Serialize for Memory {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Memory::Live(live) => (**live).save().map_err(serde::ser::Error::custom)?.serialize(out),
            Memory::Saved(saved) => saved.serialize(out),
        }
    }
}

impl<'de> Deserialize<'de> for Memory {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Memory, D::Error> {
        serde_json::Value::deserialize(source).map(Memory::Saved)
    }
}

/// [`Kind`] as the scheduler holds it.
pub(crate) trait AnyKind: Send + Sync {
    fn start(&self, arguments: Value, context: &mut Context<'_>) -> Result<Start<Memory>, Failure>;

    fn step(
        &self,
        memory: &mut Memory,
        tag: Tag,
        result: Result<Value, Failure>,
        context: &mut Context<'_>,
    ) -> Result<Option<Output>, Failure>;

    fn again(&self, memory: &mut Memory, context: &mut Context<'_>) -> Result<(), Failure>;
}

impl<K: Kind> AnyKind for K {
    fn start(&self, arguments: Value, context: &mut Context<'_>) -> Result<Start<Memory>, Failure> {
        Ok(Kind::start(self, arguments, context)?.map(|state| Memory::Live(Box::new(state))))
    }

    fn step(
        &self,
        memory: &mut Memory,
        tag: Tag,
        result: Result<Value, Failure>,
        context: &mut Context<'_>,
    ) -> Result<Option<Output>, Failure> {
        Kind::step(self, memory.recall()?, tag, result, context)
    }

    fn again(&self, memory: &mut Memory, context: &mut Context<'_>) -> Result<(), Failure> {
        Kind::again(self, memory.recall()?, context);
        Ok(())
    }
}
