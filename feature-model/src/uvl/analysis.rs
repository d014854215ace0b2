//! Core, dead and false-optional features, by a SAT solver; and the number of configurations.

use std::time::{Duration, Instant};

use batsat::{BasicSolver, Lit, SolverInterface, lbool};

use super::cnf::{Cnf, Literal};
use super::read::Document;
use super::{count, simplify};

/// What is known of a model. Features are in the order of its text.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    /// How many it has, with the root and the abstract ones.
    pub features: usize,
    /// How many constraints it has beside its tree.
    pub constraints: usize,
    /// Those in every configuration, if there is any.
    pub core: Vec<String>,
    /// Those in none.
    pub dead: Vec<String>,
    /// Those that are neither mandatory nor dead, and yet always come with their parent.
    pub false_optional: Vec<String>,
    /// How many configurations it has, in decimal, unless counting them took too long.
    pub configurations: Option<String>,
}

/// Answers many questions with few searches: a solution to one settles most others.
struct Oracle {
    solver: BasicSolver,
    variables: Vec<Lit>,
}

impl Oracle {
    fn new(cnf: &Cnf) -> Self {
        let mut solver = BasicSolver::default();
        let variables =
            (0..cnf.variables).map(|_| Lit::new(solver.new_var_default(), true)).collect();
        let mut oracle = Self { solver, variables };
        for clause in &cnf.clauses {
            let mut clause = clause.iter().map(|&literal| oracle.own(literal)).collect();
            oracle.solver.add_clause_reuse(&mut clause);
        }
        oracle
    }

    fn own(&self, literal: Literal) -> Lit {
        let variable = self.variables[literal.variable()];
        if literal.is_positive() { variable } else { !variable }
    }

    /// Some literals that hold in every solution, given that `facts` do: those, and what they force.
    fn follows_from(
        &mut self,
        facts: impl Iterator<Item = Literal>,
    ) -> impl Iterator<Item = Literal> {
        for fact in facts {
            let mut clause = vec![self.own(fact)];
            self.solver.add_clause_reuse(&mut clause);
        }
        self.solver.solve_limited(&[]);
        let literals = (0..2 * self.variables.len() as u32).map(Literal);
        literals.filter(|it| self.solver.value_lvl_0(self.own(*it)) == lbool::TRUE)
    }

    /// Whether each pair holds in some solution.
    fn allows(&mut self, pairs: &[[Literal; 2]]) -> Vec<bool> {
        let (mut answers, mut open) = (vec![false; pairs.len()], Vec::from_iter(0..pairs.len()));
        while let Some(asked) = open.pop() {
            let pair = pairs[asked].map(|it| self.own(it));
            if self.solver.solve_limited(&pair) == lbool::TRUE {
                let holds = |it: &Literal| self.solver.value_lit(self.own(*it)) == lbool::TRUE;
                answers[asked] = true;
                open.retain(|&other| {
                    answers[other] = pairs[other].iter().all(holds);
                    !answers[other]
                });
            }
        }
        answers
    }
}

impl Document {
    /// Analyses it. Counting is given up after `limit`.
    pub fn analyze(&self, limit: Duration) -> Analysis {
        let mut oracle = Oracle::new(&self.cnf);
        // Asking about the gates too would take quadratic time for one very long constraint.
        let asked = self.features.iter().map(|it| it.literal).chain([Literal::TRUE]);
        let asked = Vec::from_iter(asked.flat_map(|it| [[it, it], [!it, !it]]));
        let mut possible = vec![false; 2 * self.cnf.variables];
        for ([literal, _], answer) in asked.iter().zip(oracle.allows(&asked)) {
            possible[literal.index()] = answer;
        }
        let is_fixed = |it: Literal| possible[it.index()] && !possible[(!it).index()];

        let optional = self.features.iter().filter(|it| possible[it.literal.index()]);
        let (optional, pairs): (Vec<_>, Vec<_>) =
            optional.filter_map(|it| Some((&it.name, [it.optional_under?, !it.literal]))).unzip();
        let false_optional =
            optional.into_iter().zip(oracle.allows(&pairs)).filter(|(_, is_free)| !is_free);

        let named = |test: &dyn Fn(Literal) -> bool| {
            self.features.iter().filter(|it| test(it.literal)).map(|it| it.name.clone()).collect()
        };
        let mut count = || {
            let fixed =
                oracle.follows_from(asked.iter().map(|it| it[0]).filter(|it| is_fixed(*it)));
            count::solutions(simplify::reduce(&self.cnf, fixed), Instant::now().checked_add(limit))
        };
        Analysis {
            features: self.features.len(),
            constraints: self.constraints,
            core: named(&is_fixed),
            dead: named(&|it| !possible[it.index()]),
            false_optional: false_optional.map(|(name, _)| name.clone()).collect(),
            configurations: if is_fixed(Literal::TRUE) { count() } else { Some(0u8.into()) }
                .map(|it| it.to_string()),
        }
    }
}
