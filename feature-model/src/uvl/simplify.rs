//! Makes clauses smaller, and keeps the number of their solutions.

use foldhash::HashSet;

use super::cnf::{Cnf, Literal};

/// Clauses over the variables that can still go either way, no two of them equivalent.
pub(super) struct Reduced {
    /// They need not all occur in a clause.
    pub variables: Vec<usize>,
    /// Each has at least two literals.
    pub clauses: Vec<Vec<Literal>>,
    /// Above the highest variable.
    pub bound: usize,
}

/// For each variable, a literal of a lower one that always has its value; or itself.
struct Equivalences(Vec<Literal>);

impl Equivalences {
    fn find(&mut self, start: Literal) -> Literal {
        let signed = |of: Literal, like: Literal| if like.is_positive() { of } else { !of };
        let mut literal = start;
        while self.0[literal.variable()].variable() != literal.variable() {
            literal = signed(self.0[literal.variable()], literal);
        }
        self.0[start.variable()] = signed(literal, start);
        literal
    }

    fn join(&mut self, a: Literal, b: Literal) {
        let (a, b) = (self.find(a), self.find(b));
        let (low, high) = (a.min(b), a.max(b));
        self.0[high.variable()] = if high.is_positive() { low } else { !low };
    }
}

/// `fixed` are literals that hold in all solutions, of which there is at least one.
pub(super) fn reduce(cnf: &Cnf, fixed: impl Iterator<Item = Literal>) -> Reduced {
    let (mut equivalences, mut clauses) =
        (Equivalences((0..cnf.variables).map(Literal::of).collect()), cnf.clauses.clone());
    fixed.for_each(|literal| equivalences.join(literal, Literal::TRUE));
    loop {
        clauses.retain_mut(|clause| {
            clause.iter_mut().for_each(|literal| *literal = equivalences.find(*literal));
            clause.retain(|literal| *literal != !Literal::TRUE);
            clause.sort_unstable();
            clause.dedup();
            clause[0] != Literal::TRUE && clause.windows(2).all(|pair| pair[0] != !pair[1])
        });
        // A mandatory feature is equivalent to its parent.
        let pairs = HashSet::from_iter(
            clauses.iter().filter_map(|it| <[Literal; 2]>::try_from(&it[..]).ok()),
        );
        let mutual = Vec::from_iter(pairs.iter().filter(|[a, b]| pairs.contains(&[!*a, !*b])));
        let units = Vec::from_iter(clauses.iter().filter(|it| it.len() == 1));
        if mutual.is_empty() && units.is_empty() {
            break;
        }
        units.into_iter().for_each(|unit| equivalences.join(unit[0], Literal::TRUE));
        mutual.into_iter().for_each(|&[a, b]| equivalences.join(a, !b));
    }
    clauses.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    clauses.dedup();
    let variables = (1..cnf.variables)
        .filter(|&it| equivalences.find(Literal::of(it)).variable() == it)
        .collect();
    Reduced { variables, clauses: without_subsumed(clauses, cnf.variables), bound: cnf.variables }
}

/// Drops each clause that has all the literals of an earlier, shorter one.
fn without_subsumed(clauses: Vec<Vec<Literal>>, bound: usize) -> Vec<Vec<Literal>> {
    const MOST_COMPARISONS: usize = 10_000;
    let (mut kept, mut by_last) =
        (Vec::<Vec<Literal>>::new(), vec![Vec::<usize>::new(); 2 * bound]);
    for clause in clauses {
        let mut candidates =
            clause.iter().flat_map(|it| &by_last[it.index()]).take(MOST_COMPARISONS);
        if !candidates.any(|&other| kept[other].iter().all(|it| clause.binary_search(it).is_ok())) {
            by_last[clause[clause.len() - 1].index()].push(kept.len());
            kept.push(clause);
        }
    }
    kept
}
