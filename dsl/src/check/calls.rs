//! What follows from workflows calling each other.

use super::shape::can_end;
use crate::diagnostic::Diagnostic;
use crate::plan::{Action, Node, Plan};

/// A node has effects if its body or its callee has.
pub(super) fn spread_effects(plan: &mut Plan) {
    let inner = |node: &Node| match node.action {
        Action::Call { workflow, .. } => Some(plan.workflows[workflow].graph),
        _ => node.action.body(),
    };
    let mut owners = vec![Vec::new(); plan.graphs.len()];
    for (graph, nodes) in plan.graphs.iter().map(|graph| &graph.nodes).enumerate() {
        for (at, inner) in nodes.iter().enumerate().filter_map(|(at, node)| Some((at, inner(node)?))) {
            owners[inner].push((graph, at));
        }
    }
    let mut found: Vec<usize> =
        (0..plan.graphs.len()).filter(|at| plan.graphs[*at].nodes.iter().any(|node| node.has_effects)).collect();
    while let Some(inner) = found.pop() {
        for (graph, at) in std::mem::take(&mut owners[inner]) {
            plan.graphs[graph].nodes[at].has_effects = true;
            found.push(graph);
        }
    }
}

/// Finds workflows that cannot end without calling one another again.
pub(super) fn endless(plan: &Plan, diagnostics: &mut Vec<Diagnostic>) {
    let graph = |workflow: usize| &plan.graphs[plan.workflows[workflow].graph];
    let callee = |node: &Node| if let Action::Call { workflow, .. } = node.action { Some(workflow) } else { None };
    let can_end_without = |workflow: usize, blocked: &dyn Fn(usize) -> bool| {
        let graph = graph(workflow);
        can_end(&graph.flow, |node| callee(&graph.nodes[node]).is_some_and(blocked))[graph.start]
    };
    // One that cannot end even so has been reported for that.
    let is_settled = |workflow| {
        !graph(workflow).nodes.iter().any(|node| callee(node).is_some()) || !can_end_without(workflow, &|_| false)
    };
    let mut ends: Vec<bool> = (0..plan.workflows.len()).map(is_settled).collect();
    while let Some(workflow) =
        (0..ends.len()).rev().find(|at| !ends[*at] && can_end_without(*at, &|callee| !ends[callee]))
    {
        ends[workflow] = true;
    }
    let endless_call = |workflow: usize| {
        graph(workflow).nodes.iter().find_map(|node| Some((node, callee(node).filter(|callee| !ends[*callee])?)))
    };
    let mut circle: Vec<usize> = ends.iter().position(|ends| !ends).into_iter().collect();
    while let Some((call, callee)) = circle.last().and_then(|last| endless_call(*last)) {
        if let Some(from) = circle.iter().position(|workflow| *workflow == callee) {
            let names: Vec<String> =
                circle[from..].iter().chain([&callee]).map(|at| format!("`{}`", plan.workflows[*at].name)).collect();
            let message = format!("the workflows {} call each other with no way out", names.join(" → "));
            return diagnostics.push(Diagnostic::error(
                call.span,
                message,
                "put a guarded route before the call, so that some input ends without it",
            ));
        }
        circle.push(callee);
    }
}
