//! Trees that know their depth. A parser reads `1 + 1 + 1 + …` in a loop, but evaluating, hashing
//! and dropping the result all recurse, so a tree is refused before it grows too deep.

use super::{Parse, Rule, Scanner};
use crate::query::filter::{Expr, MAX_DEPTH, Mistake};

/// An expression and its place. Each closure that is given operands puts one level on them.
#[derive(Clone)]
pub(crate) struct Node {
    pub expr: Expr,
    /// The byte offset at which it begins.
    pub at: usize,
    depth: usize,
}

pub(super) fn too_deep(at: usize) -> Mistake {
    Mistake::new(at, format!("the expression is more than {MAX_DEPTH} levels deep"))
}

impl Node {
    /// An expression without operands.
    pub fn leaf(at: usize, expr: Expr) -> Self {
        Self { expr, at, depth: 1 }
    }

    pub fn placed(self, at: usize) -> Self {
        Self { at, ..self }
    }

    /// A copy of a part of the tree. Copies within copies would grow exponentially.
    pub fn copy(&self, scanner: &mut Scanner<'_>) -> Parse {
        let too_large =
            || Mistake::new(self.at, "this is too large once it is written out for each use");
        scanner.repeat(self.expr.nodes().count() - 1).then(|| self.clone()).ok_or_else(too_large)
    }

    pub fn wrap(self, build: impl FnOnce(Box<Expr>) -> Expr) -> Parse {
        Self::above(self.depth, self.at, build(Box::new(self.expr)))
    }

    pub fn join(self, other: Self, build: impl FnOnce(Expr, Expr) -> Expr) -> Parse {
        Self::above(self.depth.max(other.depth), self.at, build(self.expr, other.expr))
    }

    pub fn gather(at: usize, nodes: Vec<Self>, build: impl FnOnce(Vec<Expr>) -> Expr) -> Parse {
        let depth = nodes.iter().map(|node| node.depth).max().unwrap_or(0);
        Self::above(depth, at, build(nodes.into_iter().map(|node| node.expr).collect()))
    }

    /// Joins conditions by [`Expr::And`] or [`Expr::Or`]. Those that are joined in the same way
    /// themselves become part of the one chain.
    pub fn connect(mut nodes: Vec<Self>, connective: fn(Vec<Expr>) -> Expr) -> Parse {
        if nodes.len() == 1 {
            return Ok(nodes.remove(0));
        }
        let at = nodes.first().map_or(0, |first| first.at);
        let (kind, mut operands, mut deepest) = (connective(Vec::new()), Vec::new(), 0);
        for Self { expr, depth, .. } in nodes {
            match (&kind, expr) {
                (Expr::And(_), Expr::And(inner)) | (Expr::Or(_), Expr::Or(inner)) => {
                    deepest = deepest.max(depth - 1);
                    operands.extend(inner);
                }
                (_, other) => {
                    deepest = deepest.max(depth);
                    operands.push(other);
                }
            }
        }
        operands.shrink_to_fit();
        Self::above(deepest, at, connective(operands))
    }

    fn above(depth: usize, at: usize, expr: Expr) -> Parse {
        if depth < MAX_DEPTH { Ok(Self { expr, at, depth: depth + 1 }) } else { Err(too_deep(at)) }
    }
}

/// Reads `operand keyword operand keyword …` as one flat chain. If there are several operands,
/// each goes through `as_condition`.
pub(crate) fn chain(
    scanner: &mut Scanner<'_>,
    (keyword, connective): (&str, fn(Vec<Expr>) -> Expr),
    operand: Rule,
    as_condition: fn(Node) -> Parse,
) -> Parse {
    let first = operand(scanner)?;
    if !scanner.sees(keyword) {
        return Ok(first);
    }
    let mut operands = vec![as_condition(first)?];
    while scanner.eat(keyword) {
        operands.push(as_condition(operand(scanner)?)?);
    }
    Node::connect(operands, connective)
}

/// Reads operands with `operators` between them, and combines them from the left.
pub(crate) fn fold<T: Copy>(
    scanner: &mut Scanner<'_>,
    operators: &[(&str, T)],
    operand: Rule,
    combine: fn(Node, T, Node) -> Parse,
) -> Parse {
    let mut left = operand(scanner)?;
    while let Some(operator) = scanner.eat_one_of(operators) {
        left = combine(left, operator, operand(scanner)?)?;
    }
    Ok(left)
}
