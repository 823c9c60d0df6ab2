//! Works out what each node gives, in the order in which nodes run, and checks every expression against that.

use std::sync::Arc;

use super::{NO_ROUTE, coverage, drop_allowed};
use crate::catalogue::Catalogue;
use crate::diagnostic::Diagnostic;
use crate::expr::{Callee, Condition, Place, Root};
use crate::plan::{Action, Batch, Graph, Loop, Node, Plan, Repeat, Route};
use crate::reader::Reader;
use crate::source::Sources;
use crate::types::{Fields, Type};

/// Each sweep learns the types that the last one read too early. Few files need a third.
const MAX_SWEEPS: usize = 4;

pub(super) struct Typing<'a, 'r> {
    plan: &'a mut Plan,
    catalogue: &'r Catalogue,
    pub(super) sources: &'a Sources,
    pub(super) diagnostics: Vec<Diagnostic>,
    /// What each workflow gives, where that is known yet.
    gives: Vec<Type>,
    input: Type,
    /// By graph, then by node or by variable.
    outputs: Vec<Vec<Option<Type>>>,
    vars: Vec<Vec<Option<Type>>>,
    /// The graph being checked, after those around it, each with the type of its `item`.
    frames: Vec<(usize, Type)>,
    previous: Type,
    result: Type,
    /// Something was read before its type was known, or its type has changed since.
    unsettled: bool,
}

pub(super) fn check(plan: &mut Plan, reader: &mut Reader<'_>) {
    let mut typing = Typing {
        catalogue: reader.catalogue,
        sources: &reader.sources,
        diagnostics: Vec::new(),
        gives: vec![Type::Any; plan.workflows.len()],
        input: Type::Any,
        outputs: plan.graphs.iter().map(|graph| vec![None; graph.nodes.len()]).collect(),
        vars: plan.graphs.iter().map(|graph| vec![None; graph.vars.len()]).collect(),
        frames: Vec::new(),
        previous: Type::Any,
        result: Type::Any,
        unsettled: false,
        plan,
    };
    // A callee is found after its caller, so this order mostly knows what a call gives.
    for workflow in (0..typing.gives.len()).rev() {
        for _ in 0..MAX_SWEEPS {
            typing.diagnostics.clear();
            typing.unsettled = false;
            typing.workflow(workflow);
            if !typing.unsettled {
                break;
            }
        }
        drop_allowed(&mut typing.diagnostics, 0, &typing.plan.workflows[workflow].allowed);
        reader.diagnostics.append(&mut typing.diagnostics);
    }
}

impl Typing<'_, '_> {
    pub(super) fn root(&mut self, root: &Root) -> Type {
        let frame = |up: usize| &self.frames[self.frames.len() - 1 - up];
        let known = match root {
            Root::Node(Place { up, at }) => self.outputs[frame(*up).0][*at].clone(),
            Root::Var(Place { up, at }) => self.vars[frame(*up).0][*at].clone(),
            Root::Item(up) => Some(frame(*up).1.clone()),
            Root::Shared(_) => Some(Type::Any),
            Root::Input => Some(self.input.clone()),
            Root::Visits(_) | Root::Index(_) => Some(Type::Int),
            Root::Previous => Some(self.previous.clone()),
            Root::Result => Some(self.result.clone()),
            Root::Run => Some(Type::object([("id", Type::String), ("started", Type::String)])),
            Root::Env(_) | Root::Secret(_) => Some(Type::String),
        };
        self.unsettled |= known.is_none();
        known.unwrap_or_default()
    }

    fn workflow(&mut self, position: usize) {
        let workflow = &mut self.plan.workflows[position];
        let (graph, mut workspace) = (workflow.graph, workflow.workspace.take());
        (self.input, self.previous) = (workflow.inputs.as_type(), Type::Any);
        workspace.as_mut().map(|workspace| self.binding(workspace));
        self.plan.workflows[position].workspace = workspace;
        let mut sandbox = self.plan.workflows[position].sandbox.take();
        sandbox.as_mut().map(|sandbox| self.binding(sandbox));
        self.plan.workflows[position].sandbox = sandbox;
        self.gives[position] = self.graph(graph, Type::Any, None);
        self.plan.workflows[position].gives = self.gives[position].clone();
    }

    /// The type of the graph's result. `condition` is a `while` or a `where`, which sees the graph's names.
    fn graph(&mut self, position: usize, item: Type, condition: Option<&mut Condition>) -> Type {
        let mut graph = std::mem::take(&mut self.plan.graphs[position]);
        for (at, (_, first)) in graph.vars.iter_mut().enumerate() {
            let first = self.binding(first);
            self.widen_var(position, at, first);
        }
        let outer_previous = std::mem::take(&mut self.previous);
        self.frames.push((position, item));
        let unreachable = (0..graph.nodes.len()).filter(|node| !graph.flow.is_reachable(*node));
        for at in graph.flow.order.iter().copied().chain(unreachable).collect::<Vec<_>>() {
            self.previous = if at == graph.start { Type::Any } else { self.handed_to(&graph, at) };
            self.node(position, at, &mut graph.nodes[at]);
        }
        self.previous = self.handed_to(&graph, graph.flow.end());
        let last = self.previous.clone();
        self.result = graph.result.as_mut().map_or(last, |result| self.binding(result));
        let result = self.result.clone();
        condition.map(|condition| self.condition(condition));
        self.frames.pop();
        self.previous = outer_previous;
        self.plan.graphs[position] = graph;
        result
    }

    /// The type of `previous` at a node, where only one node leads to it.
    fn handed_to(&self, graph: &Graph, node: usize) -> Type {
        let mut sources = graph.flow.sources(node);
        let only = sources.next().filter(|first| sources.all(|other| other == *first));
        only.zip(self.frames.last())
            .and_then(|(source, (graph, _))| self.outputs[*graph][source].clone())
            .unwrap_or_default()
    }

    fn node(&mut self, graph: usize, at: usize, node: &mut Node) {
        node.sandbox.as_mut().map(|sandbox| self.binding(sandbox));
        let mut gives = self.action(&mut node.action);
        if let Some(converted) = &node.convert {
            gives = either(&gives, converted);
        }
        if let Some(recovery) = &mut node.recovery {
            let error = Type::object([("error", Type::object([("kind", Type::String), ("message", Type::String)]))]);
            gives = either(&gives, &error);
            self.outputs[graph][at] = Some(gives.clone());
            if let Some(output) = &mut recovery.output {
                gives = either(&gives, &self.binding(output));
            }
        }
        node.gives = manageable(gives);
        self.outputs[graph][at] = Some(node.gives.clone());
        let label = node.label().clone();
        self.routes(&label, &mut node.routes);
        node.recovery.iter_mut().for_each(|recovery| self.routes(&label, &mut recovery.routes));
    }

    fn routes(&mut self, node: &str, routes: &mut [Route]) {
        let compared: Vec<Type> =
            routes.iter_mut().filter_map(|route| Some(self.condition(route.guard.as_mut()?))).collect();
        let Some(last) = routes.last().filter(|_| compared.len() == routes.len()) else { return };
        let guards: Vec<(&Condition, Type)> =
            routes.iter().filter_map(|route| route.guard.as_ref()).zip(compared).collect();
        if !coverage::one_must_hold(&guards) {
            let message = format!("every route of `{node}` has a guard, and the run fails if none holds");
            let help = "end the list with a route that has no guard, such as `exit`";
            self.diagnostics.push(Diagnostic::warning(last.span, message, help).named(NO_ROUTE));
        }
    }

    fn action(&mut self, action: &mut Action) -> Type {
        match action {
            Action::Route => self.previous.clone(),
            Action::LostCall => Type::Any,
            Action::Kind { kind, arguments, .. } => (self.catalogue.kinds[*kind].gives)(&self.binding(arguments)),
            Action::Assign(assignments) => Type::object(assignments.iter_mut().map(|assignment| {
                let value = self.binding(&mut assignment.value);
                if let Some(Place { up, at }) = assignment.place {
                    self.widen_var(self.frames[self.frames.len() - 1 - up].0, at, value.clone());
                }
                (assignment.name.clone(), value)
            })),
            Action::Merge(merge) => Type::object(merge.fields.iter_mut().map(|(name, values)| {
                (name.clone(), Type::common(values.iter_mut().map(|value| self.binding(value))))
            })),
            Action::Loop(repeat) => self.repeat(repeat),
            Action::Batch(batch) => self.batch(batch),
            Action::Call { workflow, with } => {
                let callee = &self.plan.workflows[*workflow];
                let wanted = Type::object(callee.inputs.0.iter().map(|input| {
                    (
                        input.name.clone(),
                        if input.is_required() { input.takes.clone() } else { input.takes.clone().optional() },
                    )
                }));
                self.arguments(with, &wanted, &Callee::Workflow(callee.name.clone()));
                self.gives[*workflow].clone()
            }
        }
    }

    fn repeat(&mut self, Loop { repeat, body }: &mut Loop) -> Type {
        let (item, condition) = match repeat {
            Repeat::Over(over) => (item_of(&self.binding(over)), None),
            Repeat::Times(times) => ((self.binding(times), Type::Int).1, None),
            Repeat::While(condition) => (Type::Int, Some(condition)),
        };
        let result = self.graph(*body, item, condition);
        let names = self.plan.graphs[*body].vars.iter().map(|(name, _)| name.clone());
        let vars = Type::object(names.zip(self.vars[*body].iter().map(|var| var.clone().unwrap_or_default())));
        Type::object([("results", Type::list(result)), ("vars", vars)])
    }

    fn batch(&mut self, batch: &mut Batch) -> Type {
        let item = item_of(&self.binding(&mut batch.over));
        [&mut batch.concurrency].into_iter().chain(&mut batch.nth).for_each(|number| drop(self.binding(number)));
        let result = self.graph(batch.body, item, batch.filter.as_mut());
        let errors = Type::list(Type::object([("index", Type::Int), ("message", Type::String)]));
        let results = Type::list(result.clone());
        Type::object([
            ("results", results.clone()),
            ("errors", errors),
            ("filtered", results),
            ("nth", result.optional()),
        ])
    }

    /// A variable has the one type of all that it is ever given, or else `any`.
    fn widen_var(&mut self, graph: usize, at: usize, given: Type) {
        // `{}` is a start that says nothing of the fields to come.
        let given = if given.fields().is_some_and(|fields| fields.known.is_empty()) { Type::mapping() } else { given };
        let known = &mut self.vars[graph][at];
        let widened = manageable(Type::common(known.iter().cloned().chain([given])));
        self.unsettled |= known.as_ref().is_some_and(|known| *known != widened);
        *known = Some(widened);
    }
}

fn item_of(list: &Type) -> Type {
    if let Type::List(item) = list.required() { (**item).clone() } else { Type::Any }
}

/// The type of an output that is one object or the other.
fn either(one: &Type, other: &Type) -> Type {
    let (Some(one), Some(other)) = (one.fields(), other.fields()) else { return Type::Any };
    let mut known = one.known.clone();
    for (name, field) in &other.known {
        known
            .entry(name.clone())
            .and_modify(|known| *known = Type::common([known.clone(), field.clone()]))
            .or_insert(field.clone());
    }
    Type::Object(Arc::new(Fields { known, open: one.open || other.open }))
}

/// Nodes that each wrap the last one's output would make a type without bound, so a large one keeps only its top.
fn manageable(given: Type) -> Type {
    fn fits(given: &Type, room: &mut usize) -> bool {
        let Some(left) = room.checked_sub(1) else { return false };
        *room = left;
        match given {
            Type::List(inner) | Type::Optional(inner) => fits(inner, room),
            Type::Object(fields) => fields.known.values().all(|field| fits(field, room)),
            _ => true,
        }
    }
    match given.fields() {
        _ if fits(&given, &mut 500) => given,
        Some(fields) if !fields.open => Type::object(fields.known.keys().map(|name| (name.clone(), Type::Any))),
        _ => Type::Any,
    }
}
