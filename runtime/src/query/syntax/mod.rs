//! What the textual languages share. Each is a recursive descent over a [`Scanner`], which bounds
//! the recursion, and builds [`Node`]s, which bound the tree.

mod call;
mod hyphen;
mod kind;
mod node;
mod path;
mod scanner;

pub(crate) use self::call::call;
pub(crate) use self::hyphen::hyphenated;
pub(crate) use self::kind::{Kind, condition};
pub(crate) use self::node::{Node, chain, fold};
pub(crate) use self::path::{event_part, index, step_prefix};
pub(crate) use self::scanner::{Scanner, is_word_part};
use crate::query::filter::{Comparison, Mistake};

/// The comparisons of `sql` and `cesql`. A sign comes before any shorter one that it begins with.
pub(crate) const SQL_COMPARISONS: &[(&str, Comparison)] = &[
    ("=", Comparison::Equal),
    ("<>", Comparison::NotEqual),
    ("!=", Comparison::NotEqual),
    ("<=", Comparison::LessOrEqual),
    ("<", Comparison::Less),
    (">=", Comparison::GreaterOrEqual),
    (">", Comparison::Greater),
];

/// A part of an expression, or what is wrong with it.
pub(crate) type Parse<T = Node> = Result<T, Mistake>;

/// A rule of a grammar.
pub(crate) type Rule = fn(&mut Scanner<'_>) -> Parse;
