//! Clauses, and the gates that formulas and groups are made of. Each gate's variable follows from
//! its inputs, so the clauses have one solution for each configuration.

use std::ops::{Not, RangeInclusive};

use foldhash::HashMap;

/// Up to so many features exclude one another pair by pair.
const MOST_IN_PAIRS: usize = 256;

/// A variable, or its opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Literal(pub u32);

impl Literal {
    /// Holds in every solution.
    pub const TRUE: Self = Self(0);

    pub fn of(variable: usize) -> Self {
        Self(2 * variable as u32)
    }

    pub fn variable(self) -> usize {
        self.index() / 2
    }

    /// Its place in a table of all literals.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn is_positive(self) -> bool {
        self.0 & 1 == 0
    }
}

impl Not for Literal {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

pub(super) struct Cnf {
    pub variables: usize,
    pub clauses: Vec<Vec<Literal>>,
    gates: HashMap<Vec<Literal>, Literal>,
}

impl Default for Cnf {
    fn default() -> Self {
        Self { variables: 1, clauses: vec![vec![Literal::TRUE]], gates: HashMap::default() }
    }
}

impl Cnf {
    pub fn add_variable(&mut self) -> Literal {
        self.variables += 1;
        Literal::of(self.variables - 1)
    }

    pub fn add(&mut self, clause: impl IntoIterator<Item = Literal>) {
        self.clauses.push(clause.into_iter().collect());
    }

    /// What holds just if all of `inputs` do.
    pub fn and(&mut self, mut inputs: Vec<Literal>) -> Literal {
        inputs.retain(|input| *input != Literal::TRUE);
        inputs.sort_unstable();
        inputs.dedup();
        match inputs[..] {
            [] => return Literal::TRUE,
            [first, ..] if inputs.len() == 1 || first == !Literal::TRUE => return first,
            _ => {}
        }
        if let Some(&known) = self.gates.get(&inputs) {
            return known;
        }
        let gate = self.add_variable();
        inputs.iter().for_each(|&input| self.add([!gate, input]));
        self.add(inputs.iter().map(|&input| !input).chain([gate]));
        self.gates.insert(inputs, gate);
        gate
    }

    /// If `parent` holds, the number of `members` that do is within `range`. None holds without it.
    pub fn bound(&mut self, parent: Literal, members: &[Literal], range: RangeInclusive<usize>) {
        let (mut least, mut most) = range.into_inner();
        if least == members.len() {
            members.iter().for_each(|&member| self.add([!parent, member]));
            least = 0;
        } else if least == 1 || least > members.len() {
            self.add(members.iter().copied().filter(|_| least == 1).chain([!parent]));
            least = 0;
        }
        if most == 1 && members.len() <= MOST_IN_PAIRS {
            for (position, &first) in members.iter().enumerate() {
                members[..position].iter().for_each(|&second| self.add([!first, !second]));
            }
            most = usize::MAX;
        }
        let too_many = (most < members.len()).then(|| most + 1);
        // `at_least[n]` says that n of the members so far hold.
        let mut at_least = vec![!Literal::TRUE; 1 + too_many.unwrap_or_default().max(least)];
        at_least[0] = Literal::TRUE;
        for &member in members {
            for count in (1..at_least.len()).rev() {
                let reaches = self.and(vec![at_least[count - 1], member]);
                at_least[count] = !self.and(vec![!at_least[count], !reaches]);
            }
        }
        self.add([!parent, at_least[least]]);
        too_many.into_iter().for_each(|count| self.add([!at_least[count]]));
    }
}
