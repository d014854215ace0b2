//! From a constraint's tokens to clauses. Nothing here recurses, so a constraint may be of any depth.

use super::cnf::{Cnf, Literal};
use super::tokens::Token;

/// A clause with a conjunction in it is multiplied out while that gives no more clauses than this.
const MOST_CLAUSES: usize = 16;

/// A part of a formula, as clauses that must all hold.
struct Part(Vec<Vec<Literal>>);

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Bracket,
    Equivalent,
    Implies,
    Or,
    And,
    Not,
}

impl Part {
    fn of(literal: Literal) -> Self {
        Self(vec![vec![literal]])
    }

    fn literal(self, cnf: &mut Cnf) -> Literal {
        let clauses =
            self.0.into_iter().map(|clause| !cnf.and(clause.into_iter().map(|it| !it).collect()));
        let clauses = clauses.collect();
        cnf.and(clauses)
    }

    fn not(self, cnf: &mut Cnf) -> Self {
        match &self.0[..] {
            // Each of a long chain of `!` would otherwise go through all of it.
            [clause] if clause.len() <= MOST_CLAUSES => {
                Self(clause.iter().map(|&it| vec![!it]).collect())
            }
            all if all.len() <= MOST_CLAUSES && all.iter().all(|clause| clause.len() == 1) => {
                Self(vec![all.iter().map(|clause| !clause[0]).collect()])
            }
            _ => Self::of(!self.literal(cnf)),
        }
    }

    fn and(self, other: Self) -> Self {
        Self(join(self.0, other.0))
    }

    fn or(self, other: Self, cnf: &mut Cnf) -> Self {
        let (mut few, mut many) =
            if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        if let ([left], [right]) = (&mut few.0[..], &mut many.0[..]) {
            return Self(vec![join(std::mem::take(left), std::mem::take(right))]);
        }
        let is_short = |part: &Self| part.0.iter().all(|clause| clause.len() <= MOST_CLAUSES);
        if few.0.len() * many.0.len() <= MOST_CLAUSES && is_short(&few) && is_short(&many) {
            let pairs = few.0.iter().flat_map(|a| many.0.iter().map(move |b| [&a[..], b].concat()));
            return Self(pairs.collect());
        }
        Self::of(many.literal(cnf)).or(few, cnf)
    }
}

/// Moves the shorter into the longer, so that a long chain takes no quadratic time.
fn join<T>(a: Vec<T>, b: Vec<T>) -> Vec<T> {
    let (mut longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    longer.extend(shorter);
    longer
}

struct Reader<'c> {
    cnf: &'c mut Cnf,
    parts: Vec<Part>,
    operators: Vec<Operator>,
}

impl Reader<'_> {
    /// Applies the waiting operators that bind at least as tightly as `next`.
    fn reduce(&mut self, next: Operator) -> Option<()> {
        while let Some(operator) = self.operators.pop_if(|it| *it >= next) {
            let (right, cnf) = (self.parts.pop()?, &mut *self.cnf);
            let part = match operator {
                Operator::Not | Operator::Bracket => right.not(cnf),
                Operator::And => self.parts.pop()?.and(right),
                Operator::Or => self.parts.pop()?.or(right, cnf),
                Operator::Implies => self.parts.pop()?.not(cnf).or(right, cnf),
                Operator::Equivalent => {
                    let (left, right) = (self.parts.pop()?.literal(cnf), right.literal(cnf));
                    Part(vec![vec![!left, right], vec![left, !right]])
                }
            };
            self.parts.push(part);
        }
        Some(())
    }
}

/// Adds a constraint that holds wherever `root` does. `find` gives the feature of a name.
pub(super) fn require(
    tokens: &[Token],
    find: impl Fn(&str) -> Option<Literal>,
    cnf: &mut Cnf,
    root: Literal,
) -> Result<(), String> {
    const BEYOND: &str = "it calculates or compares, which is beyond UVL's Boolean level";
    let (mut reader, mut wants_operand) =
        (Reader { cnf, parts: Vec::new(), operators: Vec::new() }, true);
    if tokens.iter().any(|it| matches!(it, Token::Sign("==" | "!=" | "<=" | ">=" | "<" | ">"))) {
        return Err(BEYOND.to_owned());
    }
    for token in tokens {
        let binary = match (token, wants_operand) {
            (Token::Sign(sign @ ("!" | "(")), true) => {
                reader.operators.push(if *sign == "!" { Operator::Not } else { Operator::Bracket });
                continue;
            }
            (Token::Word(name) | Token::Quoted(name), true) => {
                let feature = find(name)
                    .ok_or_else(|| format!("there is no feature {:?}", format!("{name:.100}")))?;
                reader.parts.push(Part::of(feature));
                wants_operand = false;
                continue;
            }
            (Token::Sign(")"), false) => {
                reader
                    .reduce(Operator::Equivalent)
                    .and(reader.operators.pop())
                    .ok_or("a `)` has no `(`")?;
                continue;
            }
            (Token::Sign("&"), false) => Operator::And,
            (Token::Sign("|"), false) => Operator::Or,
            (Token::Sign("=>"), false) => Operator::Implies,
            (Token::Sign("<=>"), false) => Operator::Equivalent,
            (_, true) => return Err("expected a feature, `!` or `(`".to_owned()),
            (_, false) => return Err("expected `&`, `|`, `=>`, `<=>` or `)`".to_owned()),
        };
        reader.reduce(binary);
        reader.operators.push(binary);
        wants_operand = true;
    }
    let whole =
        (!wants_operand).then(|| reader.reduce(Operator::Equivalent).and(reader.parts.pop()));
    let Part(clauses) = whole
        .flatten()
        .filter(|_| reader.operators.is_empty())
        .ok_or("the constraint ends too soon")?;
    clauses.into_iter().for_each(|clause| reader.cnf.add(clause.into_iter().chain([!root])));
    Ok(())
}
