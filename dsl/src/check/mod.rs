//! The checks that need a whole graph, or all of them.

mod assured;
mod calls;
mod coverage;
mod infer;
mod reads;
mod shape;
mod siblings;
mod typing;
mod variables;

use std::ops::Range;

use crate::diagnostic::Diagnostic;
use crate::plan::{Action, Graph, Plan};
use crate::reader::Reader;
use crate::source::{Sources, Span};
use crate::value::Text;

// The checks that `allow` can turn off. The scheduler stays sound without them.
const UNREACHABLE: &str = "unreachable";
const NO_WAY_OUT: &str = "no_way_out";
const READ_ORDER: &str = "read_order";
const MAY_NOT_HAVE_RUN: &str = "may_not_have_run";
const PARALLEL_ASSIGN: &str = "parallel_assign";
const NO_ROUTE: &str = "no_route";
const ENDS_APART: &str = "ends_apart";
const TYPES: &str = "types";
pub(crate) const NAMES: [&str; 8] =
    [UNREACHABLE, NO_WAY_OUT, READ_ORDER, MAY_NOT_HAVE_RUN, PARALLEL_ASSIGN, NO_ROUTE, ENDS_APART, TYPES];

/// What the nodes of one graph read and assign, their bodies included.
#[derive(Default)]
pub(crate) struct Uses {
    /// Where lowering is at.
    pub(crate) position: Position,
    pub(crate) reads: Vec<Read>,
    pub(crate) vars: Vec<VarUse>,
    /// Some route could not be read, so the graph's shape is not known.
    pub(crate) has_broken_routes: bool,
}

/// When an expression is evaluated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Position {
    /// Before any node.
    #[default]
    Before,
    /// As the node starts.
    Node(usize),
    /// When it has its output: in a guard.
    After(usize),
    /// When every path has ended.
    End,
}

pub(crate) struct Read {
    pub(crate) from: Position,
    pub(crate) node: usize,
    /// Of `visits.NODE`, and not of the output.
    pub(crate) is_count: bool,
    /// It is only tested, or has a default.
    pub(crate) is_tested: bool,
    /// The nodes that the same template tests for. Where one of them has run, so has all that dominates it.
    pub(crate) tested_beside: Vec<usize>,
    pub(crate) spot: Spot,
}

pub(crate) struct VarUse {
    /// The depth of the graph that declares it, and its position there.
    pub(crate) var: (usize, usize),
    pub(crate) name: Text,
    pub(crate) from: Position,
    pub(crate) assigns: bool,
    pub(crate) spot: Spot,
}

/// A part of a scalar. Finding it in the file takes a search, which waits until there is a fault to show.
#[derive(Clone)]
pub(crate) struct Spot {
    pub(crate) span: Span,
    pub(crate) source: Text,
    pub(crate) range: Option<Range<usize>>,
}

impl Spot {
    pub(crate) fn place(&self, sources: &Sources) -> Span {
        self.range.clone().map_or(self.span, |range| sources.narrow(self.span, &self.source, range))
    }
}

pub(crate) fn graph(graph: &mut Graph, mut uses: Uses, is_body: bool, reader: &mut Reader<'_>) {
    if uses.has_broken_routes {
        return;
    }
    let Reader { sources, diagnostics, .. } = reader;
    shape::unreachable(graph, diagnostics);
    shape::endless(graph, diagnostics);
    let parallel = siblings::Parallel::find(graph, diagnostics);
    if graph.result.is_none() {
        shape::ends_apart(graph, &parallel, is_body, diagnostics);
    }
    reads::check(graph, &parallel, &uses.reads, sources, diagnostics);
    variables::check(graph, &parallel, &mut uses.vars, sources, diagnostics);
    settle_merges(graph, &uses.reads);
}

fn settle_merges(graph: &mut Graph, reads: &[Read]) {
    for reads in reads.chunk_by(|one, other| one.from == other.from) {
        if let Position::Node(at) = reads[0].from
            && [Some(at), graph.flow.gate(at)].into_iter().flatten().any(|node| graph.flow.on_cycle(node))
            && let Action::Merge(merge) = &mut graph.nodes[at].action
        {
            let holders = graph.flow.holders(at);
            merge.of_this_pass.extend(reads.iter().map(|read| read.node).filter(|node| holders.contains(node)));
            merge.of_this_pass.sort_unstable();
        }
    }
}

pub(crate) fn across_graphs(plan: &mut Plan, reader: &mut Reader<'_>) {
    calls::spread_effects(plan);
    calls::endless(plan, &mut reader.diagnostics);
    typing::check(plan, reader);
}

/// Drops, of the diagnostics from `from` on, those whose check is allowed.
pub(crate) fn drop_allowed(diagnostics: &mut Vec<Diagnostic>, from: usize, allowed: &[Text]) {
    let is_allowed = |diagnostic: &mut Diagnostic| allowed.iter().any(|name| diagnostic.check == Some(name));
    diagnostics.extract_if(from.., is_allowed).for_each(drop);
}
