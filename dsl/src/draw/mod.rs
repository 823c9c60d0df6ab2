//! Draws a workflow as DOT or Mermaid.

mod dot;
mod mermaid;

use std::collections::{HashMap, HashSet};

pub use dot::dot;
pub use mermaid::mermaid;

use crate::plan::{Action, Node, Plan, Repeat, Route};
use crate::value::shorten;

/// What a run did, to colour the picture by. A place is the position of a graph in the plan, and of a node in that.
#[derive(Debug, Default)]
pub struct Trace {
    /// How each node that started last stood, and how often it started.
    pub nodes: HashMap<(usize, usize), (Mark, u64)>,
    /// The routes taken: the node's place, whether the route is of `on_error`, and its position.
    pub routes: HashSet<((usize, usize), bool, usize)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Unfinished,
    Finished,
    Failed,
}

/// One graph, as either format draws it.
#[derive(Default)]
struct Picture {
    boxes: Vec<Shape>,
    arrows: Vec<Arrow>,
}

struct Shape {
    id: String,
    lines: Vec<String>,
    outline: Outline,
    /// A fill and a border.
    colours: (&'static str, &'static str),
    /// The body of a loop or a batch, and the id at which that starts.
    body: Option<(Picture, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Outline {
    Work,
    Selector,
    Terminal,
}

struct Arrow {
    from: String,
    to: String,
    label: String,
    is_on_error: bool,
    /// Whether it returns to a node that has run.
    goes_back: bool,
    /// None if there is no run to show.
    is_taken: Option<bool>,
}

const GREY: (&str, &str) = ("#f6f8fa", "#8c959f");
const BLUE: (&str, &str) = ("#ddf4ff", "#0969da");
const GREEN: (&str, &str) = ("#dafbe1", "#1a7f37");
const YELLOW: (&str, &str) = ("#fff8c5", "#9a6700");
const RED: (&str, &str) = ("#ffebe9", "#cf222e");

impl Picture {
    fn of_workflow(plan: &Plan, trace: Option<&Trace>) -> Picture {
        let (mut picture, first) = Picture::of_graph(plan, plan.main().graph, trace);
        picture.boxes.insert(0, terminal("start".to_owned(), "start"));
        picture.arrows.insert(
            0,
            Arrow {
                from: "start".to_owned(),
                to: first,
                label: String::new(),
                is_on_error: false,
                goes_back: false,
                is_taken: trace.map(|_| true),
            },
        );
        picture
    }

    /// The picture, and the id of its first node.
    fn of_graph(plan: &Plan, position: usize, trace: Option<&Trace>) -> (Picture, String) {
        let graph = &plan.graphs[position];
        let id = |node: usize| format!("n{position}_{node}");
        let (mut picture, mut terminals) = (Picture::default(), HashSet::new());
        for (at, node) in graph.nodes.iter().enumerate() {
            picture.boxes.push(shape(
                plan,
                node,
                id(at),
                trace.map(|trace| trace.nodes.get(&(position, at)).copied()),
                trace,
            ));
            for (is_on_error, number, route) in node.all_routes() {
                let mut targets: Vec<(String, bool)> =
                    route.targets.iter().map(|target| (id(*target), graph.flow.dominates(*target, at))).collect();
                if route.breaks || targets.is_empty() {
                    let name = if route.breaks { "break" } else { "exit" };
                    targets.push((format!("{name}{position}"), false));
                    if terminals.insert(name) {
                        picture.boxes.push(terminal(format!("{name}{position}"), name));
                    }
                }
                let is_taken = trace.map(|trace| trace.routes.contains(&((position, at), is_on_error, number)));
                let label = label(route, is_on_error, node.routes.len() > 1 && !node.chooses);
                picture.arrows.extend(targets.into_iter().map(|(to, goes_back)| Arrow {
                    goes_back,
                    from: id(at),
                    to,
                    label: label.clone(),
                    is_on_error,
                    is_taken,
                }));
            }
        }
        (picture, id(graph.start))
    }
}

fn terminal(id: String, name: &str) -> Shape {
    Shape { id, lines: vec![name.to_owned()], outline: Outline::Terminal, colours: GREY, body: None }
}

/// `mark` is none with no run to show, and some none for a node that did not start.
fn shape(plan: &Plan, node: &Node, id: String, mark: Option<Option<(Mark, u64)>>, trace: Option<&Trace>) -> Shape {
    let kind = match &node.action {
        Action::Call { workflow, .. } => format!("workflow {}", plan.workflows[*workflow].name),
        Action::Batch(batch) if batch.is_each => format!("{} for each", plan.graphs[batch.body].nodes[0].action.name()),
        Action::Loop(repeat) => match &repeat.repeat {
            Repeat::While(condition) => format!("loop while {}", shorten(condition.text(), 40)),
            Repeat::Over(_) | Repeat::Times(_) => "loop".to_owned(),
        },
        action => action.name().to_owned(),
    };
    let count = mark.flatten().filter(|(_, starts)| *starts > 1).map(|(_, starts)| format!("×{starts}"));
    let kind = if kind.is_empty() { kind } else { format!("({kind})") };
    let detail = [kind].into_iter().chain(count).collect::<Vec<_>>().join(" ").trim().to_owned();
    let outline = match node.action {
        Action::Route if node.routes.is_empty() => Outline::Terminal,
        Action::Route => Outline::Selector,
        _ => Outline::Work,
    };
    let colours = match mark {
        None if node.has_effects => BLUE,
        None | Some(None) => GREY,
        Some(Some((Mark::Finished, _))) => GREEN,
        Some(Some((Mark::Unfinished, _))) => YELLOW,
        Some(Some((Mark::Failed, _))) => RED,
    };
    let body = node.action.body().filter(|_| !node.action.is_each()).map(|body| Picture::of_graph(plan, body, trace));
    Shape {
        id,
        lines: [shorten(node.label(), 80), shorten(&detail, 80)].into_iter().filter(|line| !line.is_empty()).collect(),
        outline,
        colours,
        body,
    }
}

fn label(route: &Route, is_on_error: bool, is_one_of_several: bool) -> String {
    let guard =
        route.guard.as_ref().map(|guard| shorten(&guard.text().split_whitespace().collect::<Vec<_>>().join(" "), 60));
    match (guard, is_on_error) {
        (Some(guard), true) => format!("on error, if {guard}"),
        (None, true) => "on error".to_owned(),
        (Some(guard), false) => guard,
        (None, false) => if is_one_of_several { "else" } else { "" }.to_owned(),
    }
}
