//! Counts solutions exactly. Settling a variable may cut the clauses into independent *components*,
//! whose counts multiply, and a component that has been met before is not counted again.

use std::thread;
use std::time::Instant;

use foldhash::HashMap;
use num_bigint::BigUint;

use super::cnf::Literal;
use super::order;
use super::simplify::Reduced;

/// The cache begins anew once it holds about so many bytes.
const CACHE_SIZE: usize = 1 << 30;
/// The search goes one call deeper for each variable at most.
const STACK_PER_VARIABLE: usize = 2048;
/// A level in the tree of separators outweighs so many clauses.
const CLAUSES_PER_LEVEL: i64 = 100;

/// Both lists are sorted, so that it can be a key of the cache.
#[derive(PartialEq, Eq, Hash)]
struct Component {
    variables: Box<[u32]>,
    /// Those that have lost a literal. The others follow from the variables.
    clauses: Box<[u32]>,
}

struct Counter {
    /// By literal, what it implies through the clauses of two.
    implied: Vec<Vec<Literal>>,
    /// The longer clauses, and by literal those that it stands in.
    clauses: Vec<Vec<Literal>>,
    occurrences: Vec<Vec<u32>>,
    depths: Vec<u32>,
    /// By literal.
    holds: Vec<bool>,
    trail: Vec<Literal>,
    /// The last search for components that has come to each variable and clause.
    reached: (Vec<u64>, Vec<u64>),
    searches: u64,
    /// By variable, in how many open clauses that search has found it.
    scores: Vec<i64>,
    cache: HashMap<Component, BigUint>,
    cache_size: usize,
    deadline: Option<Instant>,
}

/// Gives `None` if the deadline comes first.
pub(super) fn solutions(problem: Reduced, deadline: Option<Instant>) -> Option<BigUint> {
    let (depths, bound) = (order::depths(&problem, deadline)?, problem.bound);
    let (mut implied, mut occurrences) = (vec![Vec::new(); 2 * bound], vec![Vec::new(); 2 * bound]);
    let (pairs, clauses): (Vec<_>, Vec<_>) =
        problem.clauses.into_iter().partition(|it| it.len() == 2);
    for pair in pairs {
        implied[(!pair[0]).index()].push(pair[1]);
        implied[(!pair[1]).index()].push(pair[0]);
    }
    for (clause, number) in clauses.iter().zip(0..) {
        clause.iter().for_each(|literal| occurrences[literal.index()].push(number));
    }
    let mut counter = Counter {
        reached: (vec![0; bound], vec![0; clauses.len()]),
        implied,
        clauses,
        occurrences,
        depths,
        holds: vec![false; 2 * bound],
        trail: Vec::new(),
        searches: 0,
        scores: vec![0; bound],
        cache: HashMap::default(),
        cache_size: 0,
        deadline,
    };
    let all = Vec::from_iter(problem.variables.iter().map(|&it| it as u32));
    let deep = thread::Builder::new().stack_size((1 << 20) + STACK_PER_VARIABLE * all.len());
    deep.spawn(move || counter.count_among(&all)).ok()?.join().ok()?
}

impl Counter {
    fn is_open(&self, literal: Literal) -> bool {
        !self.holds[literal.index()] && !self.holds[(!literal).index()]
    }

    /// Makes `literal` hold, and all that follows. Says whether no clause is broken.
    fn settle(&mut self, literal: Literal) -> bool {
        let Self { implied, clauses, occurrences, holds, trail, .. } = self;
        let set = |it: Literal, holds: &mut [bool], trail: &mut Vec<Literal>| {
            trail.extend((!std::mem::replace(&mut holds[it.index()], true)).then_some(it));
            !holds[(!it).index()]
        };
        let mut next = trail.len();
        set(literal, holds, trail);
        while let Some(&literal) = trail.get(next) {
            next += 1;
            if !implied[literal.index()].iter().all(|&it| set(it, holds, trail)) {
                return false;
            }
            for &number in &occurrences[(!literal).index()] {
                let mut alive =
                    clauses[number as usize].iter().filter(|it| !holds[(!**it).index()]);
                match (alive.next(), alive.next()) {
                    (None, _) => return false,
                    (Some(&last), None) => _ = set(last, holds, trail),
                    _ => {}
                }
            }
        }
        true
    }

    /// The component of an open variable.
    fn component_of(&mut self, start: u32) -> Component {
        let Self { implied, clauses, occurrences, holds, reached, searches, scores, .. } = self;
        let (mut variables, mut numbers) = (vec![start], Vec::new());
        (reached.0[start as usize], scores[start as usize]) = (*searches, 0);
        for next in 0.. {
            let Some(variable) = variables.get(next).map(|&it| Literal::of(it as usize)) else {
                break;
            };
            let mut reach = |it: &Literal| {
                if !holds[it.index()] && !holds[(!*it).index()] {
                    if std::mem::replace(&mut reached.0[it.variable()], *searches) != *searches {
                        variables.push(it.variable() as u32);
                        scores[it.variable()] = 0;
                    }
                    scores[it.variable()] += 1;
                }
            };
            for literal in [variable, !variable] {
                implied[literal.index()].iter().for_each(&mut reach);
                for &number in &occurrences[literal.index()] {
                    let clause = &clauses[number as usize];
                    if std::mem::replace(&mut reached.1[number as usize], *searches) != *searches
                        && !clause.iter().any(|it| holds[it.index()])
                    {
                        clause.iter().for_each(&mut reach);
                        numbers.extend(
                            clause.iter().any(|it| holds[(!*it).index()]).then_some(number),
                        );
                    }
                }
            }
        }
        variables.sort_unstable();
        numbers.sort_unstable();
        Component { variables: variables.into(), clauses: numbers.into() }
    }

    /// The solutions for those of `variables` that are open.
    fn count_among(&mut self, variables: &[u32]) -> Option<BigUint> {
        self.searches += 1;
        let (mut free, mut components) = (0usize, Vec::new());
        for &start in variables {
            if self.is_open(Literal::of(start as usize))
                && self.reached.0[start as usize] != self.searches
            {
                let component = self.component_of(start);
                let worth = |it: &&u32| {
                    self.scores[**it as usize]
                        - CLAUSES_PER_LEVEL * i64::from(self.depths[**it as usize])
                };
                let best = component.variables.iter().max_by_key(worth);
                match best.filter(|_| component.variables.len() > 1) {
                    Some(&best) => components.push((Literal::of(best as usize), component)),
                    None => free += 1,
                }
            }
        }
        let mut product = BigUint::from(1u8) << free;
        for (best, component) in components {
            if product != BigUint::ZERO {
                product *= self.count(best, component)?;
            }
        }
        Some(product)
    }

    fn count(&mut self, best: Literal, component: Component) -> Option<BigUint> {
        if let Some(known) = self.cache.get(&component) {
            return Some(known.clone());
        } else if self.deadline.is_some_and(|end| Instant::now() > end) {
            return None;
        }
        let (mut sum, before) = (BigUint::ZERO, self.trail.len());
        for literal in [best, !best] {
            if self.settle(literal) {
                sum += self.count_among(&component.variables)?;
            }
            self.trail.drain(before..).for_each(|it| self.holds[it.index()] = false);
        }
        self.cache_size += 128 + 4 * (component.variables.len() + component.clauses.len());
        if self.cache_size > CACHE_SIZE {
            (self.cache, self.cache_size) = Default::default();
        }
        self.cache.insert(component, sum.clone());
        Some(sum)
    }
}
