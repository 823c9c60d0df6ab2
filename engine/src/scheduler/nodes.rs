//! Runs one node: the language's own kinds here, and the registry's through their trait.
//!
//! A pure node's path is inlined by hand: its output would else be copied from frame to frame, which costs more than making it.

use wf_dsl::plan::{Action, Assignment, Merge, Node};
use wf_dsl::{Binding, Lenient, Object, Root, Scope as _, Type, Value, object};

use super::Stepper;
use super::state::{At, Job, Remedy, Running, Work};
use crate::event::What;
use crate::failure::{Failure, FailureKind};
use crate::kind::{AnyKind, Asked, Context, Memory, Output, Start};
use crate::request::{OnFailure, Request, Tag, Terms};

/// None while the node waits.
pub(super) type Stepped = Result<Option<Output>, Failure>;

impl Stepper<'_> {
    pub(super) fn attempt(&mut self, at: At) {
        let node = self.node(at);
        match self.begin(at, node).and_then(|output| self.convert(node, output)) {
            Ok(Some(Output { value, next })) => self.finish(at, value, next, false),
            Ok(None) => self.arm_timeout(at),
            Err(failure) => self.fail(at, failure, Remedy::Job(Job::Attempt(at))),
        }
    }

    #[inline(always)]
    fn begin(&mut self, at: At, node: &Node) -> Stepped {
        match &node.action {
            Action::Route => {
                self.announce(at, &Value::Null);
                Ok(Some(self.state.view(at).get(&Root::Previous).unwrap_or_else(|| object! {}).into()))
            }
            Action::Kind { kind, arguments, .. } => {
                let arguments = self.arguments(at, arguments)?;
                let choices = if node.chooses { self.choices(at)? } else { Vec::new() };
                let (started, asked) = self.in_context(at, *kind, |kind, context| {
                    context.choices = choices;
                    kind.start(arguments, context)
                });
                self.carry_on(at, started?, asked)
            }
            Action::LostCall => Err(Failure::new(
                FailureKind::Settings,
                "the workflow that this node calls is not stored with the run; resume it with `--file`",
            )),
            Action::Assign(assignments) => self.assign(at, assignments).map(|output| Some(output.into())),
            Action::Merge(merge) => self.merge(at, merge).map(|output| Some(output.into())),
            Action::Loop(repeat) => self.begin_loop(at, repeat),
            Action::Batch(batch) => self.begin_batch(at, batch),
            Action::Call { workflow, with } => {
                let input = self.arguments(at, with)?;
                self.call(at, *workflow, &input, &Terms::default(), None, OnFailure::Fail).map(|()| None)
            }
        }
    }

    /// Applies the node's `convert`, and warns of what could not be converted.
    #[inline(always)]
    fn convert(&mut self, node: &Node, output: Option<Output>) -> Stepped {
        match (&node.convert, &output) {
            (Some(wanted), Some(output)) => self.convert_to(node, output, wanted),
            _ => Ok(output),
        }
    }

    #[inline(never)]
    fn convert_to(&mut self, node: &Node, Output { value, next }: &Output, wanted: &Type) -> Stepped {
        let mut lenient = Lenient::filling();
        let value = lenient.output(value, wanted).map_err(|why| Failure::new(FailureKind::Value, why))?;
        if let Some(first) = lenient.misfits.first() {
            let text = format!("{first}, so it is left empty").into();
            self.tell(What::Warning { node: node.label().clone(), text });
        }
        Ok(Some(Output { value: value.within_limits()?, next: *next }))
    }

    /// Evaluates what the node takes, and tells that it has started with that.
    #[inline(always)]
    pub(super) fn arguments(&mut self, at: At, binding: &Binding) -> Result<Value, Failure> {
        let evaluated = binding.evaluate(&self.state.view(at));
        self.announce(at, evaluated.as_ref().unwrap_or(&Value::Null));
        Ok(evaluated?)
    }

    #[inline]
    pub(super) fn announce(&mut self, at: At, input: &Value) {
        if self.is_watched {
            let kind = self.node(at).action.name();
            self.tell_of(at, |visit| What::NodeStarted { visit, kind, input: input.clone() });
        }
    }

    pub(super) fn running(&mut self, at: At) -> &mut Running {
        self.slot(at).running.get_or_insert_default()
    }

    fn assign(&mut self, at: At, assignments: &[Assignment]) -> Result<Value, Failure> {
        self.announce(at, &Value::Null);
        let view = self.state.view(at);
        let mut values = Vec::with_capacity(assignments.len());
        for Assignment { name, value, .. } in assignments {
            values.push((name.clone(), value.evaluate(&view)?));
        }
        let output = Value::from(Object::from_distinct(values)).within_limits()?;
        for (Assignment { place, .. }, (name, value)) in assignments.iter().zip(output.fields()) {
            let Some(place) = place else {
                self.state.shared_vars.insert(name.clone(), value.clone());
                continue;
            };
            let scope = self.state.outwards(at).nth(place.up).unwrap_or(at).scope;
            self.scope(scope).vars[place.at] = value.clone();
        }
        Ok(output)
    }

    fn merge(&mut self, at: At, merge: &Merge) -> Result<Value, Failure> {
        self.announce(at, &Value::Null);
        // A pass begins when the gate finishes, or in a cycle inside that, when the merge itself last did.
        let slots = &self.state.scopes[at.scope].slots;
        let gate = self.graph(at.scope).flow.gate(at.node);
        let since = slots[at.node].finished_at.max(gate.map_or(0, |gate| slots[gate].finished_at));
        let view = self.state.view(at).only_since(&merge.of_this_pass, since);
        let mut fields = Vec::with_capacity(merge.fields.len());
        for (name, candidates) in &merge.fields {
            let mut present = candidates.iter().filter_map(|candidate| candidate.probe(&view).transpose());
            let first = present.find(|value| !matches!(value, Ok(Value::Null))).transpose()?;
            fields.push((name.clone(), first.unwrap_or_default()));
        }
        Ok(Value::from(Object::from_distinct(fields)).within_limits()?)
    }

    /// Hands a kind the result of one of its requests.
    pub(super) fn step(&mut self, at: At, tag: Tag, result: Result<Value, Failure>) {
        let stepped = self.with_memory(at, |kind, memory, context| kind.step(memory, tag, result, context));
        self.settle(at, stepped);
    }

    /// The run is resumed after this node's own failure.
    pub(super) fn again(&mut self, at: At) {
        self.running(at).retries = 0;
        if let Action::Batch(batch) = &self.node(at).action {
            let stepped = self.fill_batch(at, batch.body);
            return self.settle(at, stepped);
        }
        let mut goes_on = false;
        let stepped = self.with_memory(at, |kind, memory, context| {
            kind.again(memory, context)?;
            goes_on = !context.asked.requests.is_empty();
            Ok(None)
        });
        if goes_on {
            self.settle(at, stepped);
        } else {
            self.cancel_work(at);
            self.running(at).attempt += 1;
            self.attempt(at);
        }
    }

    pub(super) fn settle(&mut self, at: At, stepped: Stepped) {
        match stepped.and_then(|output| self.convert(self.node(at), output)) {
            Ok(Some(Output { value, next })) => self.finish(at, value, next, false),
            Ok(None) => {}
            Err(failure) => self.fail(at, failure, Remedy::Job(Job::Again(at))),
        }
    }

    fn with_memory(
        &mut self,
        at: At,
        step: impl FnOnce(&dyn AnyKind, &mut Memory, &mut Context<'_>) -> Stepped,
    ) -> Stepped {
        let (Action::Kind { kind, .. }, Work::Kind(mut memory)) =
            (&self.node(at).action, std::mem::take(&mut self.running(at).work))
        else {
            return Err(Failure::bug("a result came for a node that waits for none"));
        };
        let (stepped, asked) = self.in_context(at, *kind, |kind, context| step(kind, &mut memory, context));
        match stepped {
            Ok(output) => self.carry_on(at, output.map_or(Start::Waiting(memory), Start::Finished), asked),
            Err(failure) => {
                self.running(at).work = Work::Kind(memory);
                Err(failure)
            }
        }
    }

    fn in_context<T>(
        &mut self,
        at: At,
        kind: usize,
        step: impl FnOnce(&dyn AnyKind, &mut Context<'_>) -> T,
    ) -> (T, Asked) {
        let (node, now_ms) = (self.node(at), self.state.now_ms);
        let sandbox = if node.has_effects { self.sandbox(at) } else { Ok(Value::Null) };
        let has_messages = self.has_messages_for(at);
        let scope = &mut self.state.scopes[at.scope];
        let mut context = Context {
            plan: self.plan,
            node,
            choices: Vec::new(),
            last_output: scope.slots[at.node].output.as_ref(),
            retries: scope.slots[at.node].running.as_ref().map_or(0, |running| running.retries),
            workspace: &scope.workspace,
            inherited: &scope.inherited,
            now_ms,
            shared: &mut scope.shared,
            always_asks: self.state.given.always_asks,
            messages: if has_messages { &self.state.messages } else { &[] },
            sandbox,
            asked: Asked::default(),
        };
        let stepped = step(&*self.registry.kinds[kind], &mut context);
        let (has_heard, asked) = (has_messages && !context.has_messages(), context.asked);
        if has_heard {
            self.hand_messages_to(at);
        }
        (stepped, asked)
    }

    /// The nearest that is written: on the node, on one around it, on its workflow, and then so for its caller.
    fn sandbox(&self, at: At) -> Result<Value, Failure> {
        let written = self.state.outwards(at).find_map(|at| {
            let position = self.state.scopes[at.scope].graph;
            let workflow = &self.plan.workflows[self.plan.graphs[position].workflow];
            let of_workflow = workflow.sandbox.as_ref().filter(|_| workflow.graph == position);
            Some(self.node(at).sandbox.as_deref().or(of_workflow)?.evaluate(&self.state.view(at)))
        });
        Ok(written.transpose()?.unwrap_or_default())
    }

    /// Acts on what a kind asked for in a step.
    #[inline(always)]
    fn carry_on(&mut self, at: At, stepped: Start<Memory>, asked: Asked) -> Stepped {
        for (text, is_warning) in &asked.notices {
            let (node, text) = (self.node(at).label().clone(), text.clone());
            self.tell(if *is_warning { What::Warning { node, text } } else { What::Emitted { node, text } });
        }
        match stepped {
            Start::Finished(output) => Ok(Some(output)),
            Start::Waiting(memory) => self.wait_for(at, memory, asked.requests),
        }
    }

    fn wait_for(&mut self, at: At, memory: Memory, requests: Vec<(Tag, Request, OnFailure)>) -> Stepped {
        self.running(at).work = Work::Kind(memory);
        for (tag, request, on_failure) in requests {
            self.request_for_node(at, tag, request, on_failure)?;
        }
        let running = self.running(at);
        if running.requests.is_empty() && running.children.is_empty() {
            return Err(Failure::bug(format!("`{}` waits, but has asked for nothing", self.node(at).label())));
        }
        Ok(None)
    }
}
