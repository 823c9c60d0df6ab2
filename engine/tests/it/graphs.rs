//! Random graphs, and the join rule as the manual words it: sets and brute force, with nothing of `Flow`.

use std::collections::BTreeSet;

use fastrand::Rng;

pub(crate) type Set = BTreeSet<usize>;

#[derive(Debug, Clone)]
pub(crate) struct Route {
    /// Empty for `exit`.
    pub(crate) targets: Vec<usize>,
    /// It holds when its node has finished this many times.
    pub(crate) on_visit: Option<u64>,
}

#[derive(Debug, Clone)]
pub(crate) struct Exits {
    pub(crate) routes: Vec<Route>,
    /// The node fails on the visit that this names, and then takes it.
    pub(crate) on_error: Option<Route>,
}

impl Exits {
    pub(crate) fn all(&self) -> impl Iterator<Item = &Route> {
        self.routes.iter().chain(&self.on_error)
    }
}

/// Node 0 is the start.
pub(crate) struct Shape {
    pub(crate) nodes: Vec<Exits>,
    pub(crate) gates: Vec<Option<usize>>,
    pub(crate) holders: Vec<Set>,
}

/// What following all siblings finds.
#[derive(Default)]
pub(crate) struct Siblings {
    /// In both orders.
    pub(crate) parallel: BTreeSet<(usize, usize)>,
    /// The routes that make a faulty pair, as a node and a position among its exits.
    pub(crate) hold_each_other: BTreeSet<(usize, usize)>,
    pub(crate) overtake: BTreeSet<(usize, usize)>,
}

impl Shape {
    /// Every node can be reached. Only a route that is taken once goes back, so every run ends.
    pub(crate) fn random(rng: &mut Rng) -> Shape {
        let count = rng.usize(3..=8);
        let (forks, cycles) = ([0.0, 0.3, 0.5, 0.7][rng.usize(..4)], [0.0, 0.2, 0.3, 0.5][rng.usize(..4)]);
        // The order of the file is not that of the routes.
        let mut place: Vec<usize> = (0..count).collect();
        rng.shuffle(&mut place[1..]);
        loop {
            let mut nodes = vec![Exits { routes: Vec::new(), on_error: None }; count];
            for at in 0..count {
                let route = |rng: &mut Rng, on_visit: Option<u64>| {
                    let mut targets = Vec::new();
                    while targets.is_empty() || targets.len() < 3 && rng.f64() < forks / targets.len() as f64 {
                        let goes_back = on_visit.is_some() && rng.f64() < cycles * 1.5;
                        let target = if goes_back { rng.usize(..=at) } else { rng.usize(at + 1..=(at + 4).min(count)) };
                        if target == count || targets.contains(&place[target]) {
                            break;
                        }
                        targets.push(place[target]);
                    }
                    Route { targets, on_visit }
                };
                let guarded = [0, 0, 0, 1, 1, 2][rng.usize(..6)];
                let mut routes: Vec<Route> = (1..=guarded).map(|visit| route(rng, Some(visit))).collect();
                routes.push(route(rng, None));
                let fails_on = rng.u64(1..=2);
                nodes[place[at]] = Exits { routes, on_error: (rng.u8(..7) == 0).then(|| route(rng, Some(fails_on))) };
            }
            let mut shape = Shape { nodes, gates: Vec::new(), holders: Vec::new() };
            if (1..count).all(|node| shape.reaches(0, node, None)) {
                shape.gates = (0..count).map(|node| shape.gate(node)).collect();
                shape.holders = (0..count).map(|node| shape.held_by(node)).collect();
                return shape;
            }
        }
    }

    /// Whether one route or more lead from `from` to `to` without crossing `avoided`.
    pub(crate) fn reaches(&self, from: usize, to: usize, avoided: Option<usize>) -> bool {
        let (mut seen, mut open) = (Set::new(), vec![from]);
        while let Some(node) = open.pop() {
            if Some(node) != avoided {
                open.extend(self.nodes[node].all().flat_map(|route| &route.targets).filter(|next| seen.insert(**next)));
            }
        }
        seen.contains(&to)
    }

    fn dominates(&self, by: usize, node: usize) -> bool {
        by != node && node != 0 && !self.reaches(0, node, Some(by))
    }

    fn gate(&self, node: usize) -> Option<usize> {
        let all: Set = (0..self.nodes.len()).filter(|by| self.dominates(*by, node)).collect();
        all.iter().copied().find(|gate| all.iter().all(|other| other == gate || self.dominates(*other, *gate)))
    }

    fn held_by(&self, node: usize) -> Set {
        let gate = self.gates[node];
        (0..self.nodes.len()).filter(|by| *by != node && Some(*by) != gate && self.reaches(*by, node, gate)).collect()
    }

    pub(crate) fn has_fork(&self) -> bool {
        self.nodes.iter().flat_map(Exits::all).any(|route| route.targets.len() > 1)
    }

    pub(crate) fn has_cycle(&self) -> bool {
        (0..self.nodes.len()).any(|node| self.reaches(node, node, None))
    }

    pub(crate) fn siblings(&self) -> Siblings {
        let mut open = Vec::new();
        for (node, exits) in self.nodes.iter().enumerate() {
            for (at, Route { targets, .. }) in exits.all().enumerate() {
                open.extend(targets.iter().flat_map(|one| targets.iter().map(move |other| (*one, *other, (node, at)))));
            }
        }
        let (mut found, mut seen) = (Siblings::default(), BTreeSet::new());
        while let Some(pair @ (one, other, made_by)) = open.pop() {
            if one == other || !seen.insert(pair) {
                continue;
            }
            open.push((other, one, made_by));
            match (self.holders[one].contains(&other), self.holders[other].contains(&one)) {
                (true, true) => drop(found.hold_each_other.insert(made_by)),
                (true, false) => {}
                (false, other_is_held) => {
                    if self.dominates(one, other) {
                        found.overtake.insert(made_by);
                    }
                    if !other_is_held {
                        found.parallel.insert((one, other));
                    }
                    for (at, route) in self.nodes[one].all().enumerate() {
                        open.extend(route.targets.iter().map(|target| (*target, other, (one, at))));
                    }
                }
            }
        }
        found
    }

    /// The live nodes that no live node holds.
    pub(crate) fn free(&self, live: &Set) -> Vec<usize> {
        live.iter().copied().filter(|node| self.holders[*node].is_disjoint(live)).collect()
    }

    /// The file, with `kind` giving the lines of each node's kind. Each route's line ends with `# route NODE POSITION`.
    pub(crate) fn to_yaml(&self, kind: impl Fn(usize) -> String) -> String {
        let mut text = "vars: {x: ''}\nnodes:\n".to_owned();
        for (node, exits) in self.nodes.iter().enumerate() {
            let names = |route: &Route| match &route.targets[..] {
                [] => "exit".to_owned(),
                targets => targets.iter().map(|target| format!("n{target}")).collect::<Vec<_>>().join(" & "),
            };
            text += &format!("  n{node}:\n{}    next:\n", kind(node));
            for (at, route) in exits.routes.iter().enumerate() {
                let guard = route.on_visit.map(|visit| format!(" if visits.n{node} == {visit}")).unwrap_or_default();
                text += &format!("      - {}{guard} # route {node} {at}\n", names(route));
            }
            if let Some(route) = &exits.on_error {
                text += &format!("    on_error: {{next: {}}} # route {node} {}\n", names(route), exits.routes.len());
            }
        }
        text
    }
}
