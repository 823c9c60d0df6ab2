//! Holds the checker and the scheduler against the join rule, on random graphs.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use wf_dsl::{Value, object};
use wf_engine::{Program, Request, What};

use crate::graphs::{Set, Shape};
use crate::kit::{self, seeds};
use crate::sim::Sim;

/// A diagnostic, with the comment that ends its line.
#[derive(Debug)]
struct Finding {
    check: Option<&'static str>,
    is_error: bool,
    about: String,
    numbers: (usize, usize),
}

fn findings(text: &str) -> Vec<Finding> {
    let compiled = kit::compile(text);
    let lines: Vec<&str> = text.lines().collect();
    let finding = |diagnostic: &wf_dsl::Diagnostic| {
        let line = lines[diagnostic.locate(&compiled.sources).line.unwrap() - 1];
        let words: Vec<&str> = line.split_once("# ").map_or("none 0 0", |(_, comment)| comment).split(' ').collect();
        let numbers = (words[1].parse().unwrap(), words[2].parse().unwrap());
        Finding { check: diagnostic.check, is_error: diagnostic.is_error(), about: words[0].to_owned(), numbers }
    };
    compiled.diagnostics.iter().map(finding).collect()
}

fn is_sound(shape: &Shape) -> bool {
    let siblings = shape.siblings();
    siblings.hold_each_other.is_empty() && siblings.overtake.is_empty()
}

#[test]
fn the_two_join_errors_fire_exactly_as_defined() {
    let (mut deadlocks, mut overtakes, mut plain) = (0, 0, 0);
    for seed in seeds(600) {
        let shape = Shape::random(&mut Rng::with_seed(seed));
        let (text, siblings) = (shape.to_yaml(|_| String::new()), shape.siblings());
        let errors: Vec<Finding> = findings(&text).into_iter().filter(|finding| finding.is_error).collect();
        assert_eq!(errors.is_empty(), is_sound(&shape), "seed {seed}: {errors:?}\n{text}");
        for Finding { about, numbers, .. } in &errors {
            let is_faulty = siblings.hold_each_other.contains(numbers) || siblings.overtake.contains(numbers);
            assert!(about == "route" && is_faulty, "seed {seed}: {errors:?} is at the wrong route\n{text}");
        }
        if !shape.has_fork() || !shape.has_cycle() {
            assert!(errors.is_empty(), "seed {seed}: a state machine or a DAG is refused\n{text}");
            plain += 1;
        }
        deadlocks += usize::from(!siblings.hold_each_other.is_empty() && siblings.overtake.is_empty());
        overtakes += usize::from(siblings.hold_each_other.is_empty() && !siblings.overtake.is_empty());
    }
    assert!(deadlocks >= 5 && overtakes >= 5 && plain >= 100, "{deadlocks}, {overtakes}, {plain}");
}

/// For each node, and last for the end: the nodes that have finished whenever it starts, whichever routes are taken.
fn always_before(shape: &Shape) -> Vec<Set> {
    let count = shape.nodes.len();
    let mut before: Vec<Set> = vec![(0..count).collect(); count + 1];
    let (mut seen, mut open) = (BTreeSet::new(), vec![(Set::from([0]), Set::new())]);
    while let Some((live, finished)) = open.pop() {
        let free = shape.free(&live);
        assert_eq!(free.is_empty(), live.is_empty(), "a deadlock at {live:?}");
        if live.is_empty() {
            before[count].retain(|node| finished.contains(node));
        }
        for node in free {
            before[node].retain(|node| finished.contains(node));
            for route in shape.nodes[node].all() {
                let live = live.iter().filter(|other| **other != node).chain(&route.targets).copied().collect::<Set>();
                let next = (live, finished.iter().copied().chain([node]).collect::<Set>());
                if seen.insert(next.clone()) {
                    open.push(next);
                }
            }
        }
    }
    before
}

#[test]
fn parallel_equals_its_definition_and_a_read_with_no_warning_is_safe() {
    /// A fork starts both the reader and what it reads, which a cycle also leads back from.
    const RARE_SHAPE: u64 = 3070;
    let (mut races, mut safe_after_forks) = (0, 0);
    for seed in seeds(200).chain([RARE_SHAPE]) {
        let shape = Shape::random(&mut Rng::with_seed(seed));
        if !is_sound(&shape) {
            continue;
        }
        let count = shape.nodes.len();
        let lines = |reader: usize, about: &str, prefix: &str| -> String {
            (0..count).map(|n| format!("      {about}{n}: '{{{{ {prefix}n{n} }}}}' # {about} {reader} {n}\n")).collect()
        };
        let text = shape
            .to_yaml(|node| format!("    work:\n{}{}", lines(node, "count", "visits."), lines(node, "read", "")))
            + "outputs:\n"
            + &lines(count, "read", "");
        let found = findings(&text);
        let at = |about: &str| -> BTreeSet<(usize, usize)> {
            found.iter().filter(|finding| finding.about == about).map(|finding| finding.numbers).collect()
        };
        let (parallel, flagged) = (shape.siblings().parallel, at("read"));
        assert_eq!(at("count"), parallel, "seed {seed}\n{}", shape.to_yaml(|_| String::new()));
        races += parallel.len();
        for (reader, before) in always_before(&shape).iter().enumerate() {
            for node in 0..count {
                let is_refused = found.iter().any(|f| f.about == "read" && f.numbers == (reader, node) && f.is_error);
                let cannot =
                    reader < count && (parallel.contains(&(reader, node)) || !shape.reaches(node, reader, None));
                let is_safe = flagged.contains(&(reader, node)) || before.contains(&node);
                assert!(
                    is_safe && is_refused == cannot,
                    "seed {seed}: n{reader} reads n{node}; safe: {is_safe}, refused: {is_refused}\n{}",
                    shape.to_yaml(|_| String::new())
                );
                let is_above = reader < count && (node == 0 || !shape.reaches(0, reader, Some(node)));
                safe_after_forks += usize::from(!flagged.contains(&(reader, node)) && reader < count && !is_above);
            }
        }
    }
    assert!(races > 100 && safe_after_forks > 20, "{races}, {safe_after_forks}");
}

#[derive(Clone, PartialEq)]
enum Does {
    Route,
    Assign,
    Merge(Vec<usize>),
    Work { reads: Vec<usize>, reads_var: bool },
}

impl Does {
    fn random(shape: &Shape, node: usize, parallel: &BTreeSet<(usize, usize)>, rng: &mut Rng) -> Does {
        let may_read = |other: &usize| shape.reaches(*other, node, None) && !parallel.contains(&(node, *other));
        let mut reads: Vec<usize> = (0..shape.nodes.len()).filter(may_read).collect();
        rng.shuffle(&mut reads);
        reads.truncate(3);
        match rng.u8(..8) {
            _ if shape.nodes[node].on_error.is_some() => Does::Work { reads, reads_var: false },
            0 => Does::Route,
            1 => Does::Assign,
            2 | 3 if !reads.is_empty() => Does::Merge(reads),
            _ => Does::Work { reads, reads_var: rng.u8(..3) == 0 },
        }
    }

    fn uses_var(&self) -> bool {
        matches!(self, Does::Assign | Does::Work { reads_var: true, .. })
    }

    fn to_yaml(&self, node: usize) -> String {
        match self {
            Does::Route => String::new(),
            Does::Assign => format!("    assign: {{x: '{{{{ vars.x }}}}n{node}'}}\n"),
            Does::Merge(reads) => {
                let reads: Vec<String> = reads.iter().map(|read| format!("'{{{{ n{read} }}}}'")).collect();
                format!("    merge: {{first: [{}]}}\n", reads.join(", "))
            }
            Does::Work { reads, reads_var } => {
                let reads: String =
                    reads.iter().map(|n| format!(", '{{{{ n{n} | default(0) }}}}', '{{{{ visits.n{n} }}}}'")).collect();
                let var = if *reads_var { ", '{{ vars.x }}'" } else { "" };
                format!(
                    "    work: [{node}, '{{{{ visits.n{node} }}}}', '{{{{ previous | default(0) }}}}'{reads}{var}]\n"
                )
            }
        }
    }
}

fn digest(arguments: &Value) -> Value {
    let mut hasher = DefaultHasher::new();
    arguments.to_json().hash(&mut hasher);
    format!("{:x}", hasher.finish()).into()
}

fn fails(shape: &Shape, node: usize, visit: u64) -> bool {
    shape.nodes[node].on_error.as_ref().is_some_and(|route| route.on_visit == Some(visit))
}

/// Every output of each node, and the run's.
type Ending = (Vec<Vec<Value>>, Value);

/// Runs one free node at a time.
fn interpret(shape: &Shape, does: &[Does], rng: &mut Rng) -> Ending {
    let mut outputs: Vec<Vec<Value>> = vec![Vec::new(); does.len()];
    let mut routed_from: Vec<Vec<(usize, Value)>> = vec![Vec::new(); does.len()];
    let (mut live, mut history, mut var, mut ends) = (Set::from([0]), Vec::new(), String::new(), Vec::new());
    while !live.is_empty() {
        let node = rng.choice(shape.free(&live)).expect("a deadlock");
        let previous = routed_from[node].drain(..).max_by_key(|(from, _)| *from).map(|(_, output)| output);
        let visit = outputs[node].len() as u64 + 1;
        let output = match &does[node] {
            Does::Route => previous.unwrap_or_else(|| object! {}),
            Does::Assign => {
                var += &format!("n{node}");
                object! {"x": var.as_str()}
            }
            Does::Merge(reads) => {
                let pass = history.rsplit(|ran| *ran == node || Some(*ran) == shape.gates[node]).next().unwrap();
                let counts = |read: &&usize| !shape.holders[node].contains(read) || pass.contains(read);
                object! {"first": reads.iter().filter(counts).find_map(|read| outputs[*read].last().cloned())}
            }
            Does::Work { .. } if fails(shape, node, visit) => {
                kit::json(r#"{"error": {"kind": "tool", "message": "no"}}"#)
            }
            Does::Work { reads, reads_var } => {
                let mut arguments: Vec<Value> = vec![node.into(), (visit - 1).into(), previous.unwrap_or(0u64.into())];
                for read in reads {
                    arguments
                        .extend([outputs[*read].last().cloned().unwrap_or(0u64.into()), outputs[*read].len().into()]);
                }
                arguments.extend(reads_var.then(|| var.as_str().into()));
                digest(&arguments.into())
            }
        };
        let exits = &shape.nodes[node];
        let holds = |route: &&crate::graphs::Route| route.on_visit.is_none_or(|wanted| wanted == visit);
        let route = exits.on_error.iter().chain(&exits.routes).find(holds).unwrap();
        live.remove(&node);
        live.extend(&route.targets);
        route.targets.iter().for_each(|target| routed_from[*target].push((node, output.clone())));
        ends.extend(route.targets.is_empty().then(|| (node, output.clone())));
        outputs[node].push(output);
        history.push(node);
    }
    (outputs, ends.into_iter().max_by_key(|(node, _)| *node).unwrap().1)
}

/// Also gives the commands, in order.
fn schedule(shape: &Shape, program: &Program, order: u64, restore_one_in: Option<u8>) -> (Ending, Vec<String>) {
    let (mut rng, mut restores) = (Rng::with_seed(order), Rng::with_seed(order + 1));
    let restores = move || restore_one_in.is_some_and(|odds| restores.u8(..odds) == 0);
    let mut sim = Sim::unstarted(program.clone(), object! {}, restores);
    sim.scheduler.watch(true);
    sim.advance();
    while sim.scheduler.ending().is_none() {
        let address = rng.choice(sim.open()).expect("the run hangs");
        let Request::Effect(effect) = sim.request(&address).clone() else { panic!("`{address}` is no effect") };
        let [node, visits] = [0, 1].map(|at| effect.arguments.items()[at].as_u64().unwrap());
        match fails(shape, node as usize, visits + 1) {
            true => sim.refuse(&address),
            false => sim.give(&address, digest(&effect.arguments)),
        }
    }
    let mut outputs = vec![Vec::new(); shape.nodes.len()];
    for event in &sim.events {
        if let What::NodeFinished { visit, output } = &event.what {
            outputs[visit.place.1].push(output.clone());
        }
    }
    ((outputs, sim.output()), sim.commands)
}

#[test]
fn accepted_graphs_end_as_the_rule_says_under_every_order() {
    let (mut accepted, mut with_both, mut clashes) = (0, 0, 0);
    for seed in seeds(600) {
        let mut rng = Rng::with_seed(seed);
        let shape = Shape::random(&mut rng);
        if !is_sound(&shape) {
            continue;
        }
        let parallel = shape.siblings().parallel;
        let does: Vec<Does> =
            (0..shape.nodes.len()).map(|node| Does::random(&shape, node, &parallel, &mut rng)).collect();
        let text = shape.to_yaml(|node| does[node].to_yaml(node));
        if parallel.iter().any(|(one, other)| does[*one] == Does::Assign && does[*other].uses_var()) {
            let is_found = findings(&text).iter().any(|finding| finding.check == Some("parallel_assign"));
            assert!(is_found, "seed {seed}: a race for a variable is accepted\n{text}");
            clashes += 1;
            continue;
        }
        let program = kit::workflow(&text, kit::registry()).program;
        let expected = interpret(&shape, &does, &mut rng);
        assert_eq!(interpret(&shape, &does, &mut rng), expected, "seed {seed}: the rule depends on order\n{text}");
        for order in 0..4 {
            assert_eq!(schedule(&shape, &program, order, None).0, expected, "seed {seed}, order {order}\n{text}");
        }
        let restored = schedule(&shape, &program, seed, Some(4));
        assert_eq!(restored, schedule(&shape, &program, seed, None), "seed {seed}\n{text}");
        accepted += 1;
        with_both += usize::from(shape.has_fork() && shape.has_cycle());
    }
    assert!(accepted >= 300 && with_both * 7 >= accepted && clashes >= 5, "{accepted}, {with_both}, {clashes}");
}

#[test]
fn a_merge_after_a_cycle_counts_only_the_last_pass() {
    let mut sim = Sim::new(
        "nodes:
  pick: {next: [a if visits.pick == 1, b]}
  a: {work: stale, next: [pick if visits.a == 1, both]}
  b: {work: fresh, next: both}
  both: {merge: {first: ['{{ a }}', '{{ b }}']}}",
    );
    sim.echo();
    assert_eq!(sim.output(), object! {"first": "fresh"});
}
