//! From text to the tree.

use std::fmt;

use super::Expr;

/// The most bytes that an expression may have.
pub const MAX_LENGTH: usize = 64 << 10;
/// The most levels that its tree may have. A chain of `AND`s or `OR`s is one level.
pub const MAX_DEPTH: usize = 128;

/// What is wrong with an expression, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mistake {
    /// A byte offset into its text.
    pub at: usize,
    /// A sentence without its capital and full stop.
    pub message: String,
}

impl Mistake {
    /// A mistake at the byte offset `at`.
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }

    /// Shows it with its place in `text`, counted in characters from 1.
    #[doc(hidden)]
    pub fn in_text<'a>(&'a self, text: &'a str) -> impl fmt::Display + 'a {
        struct Placed<'a>(&'a Mistake, &'a str);

        impl fmt::Display for Placed<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let Self(Mistake { at, message }, text) = *self;
                let before = text.char_indices().take_while(|(offset, _)| offset < at);
                let (line, column) = before.fold((1, 1), |(line, column), (_, c)| match c {
                    '\n' => (line + 1, 1),
                    _ => (line, column + 1),
                });
                match line {
                    1 => write!(f, "{message}, at column {column}"),
                    _ => write!(f, "{message}, at line {line}, column {column}"),
                }
            }
        }

        Placed(self, text)
    }
}

/// What a language makes of a `where`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parsed {
    /// A condition, or the call of an operator.
    pub expr: Expr,
    /// The call of a notification policy, in a language that can name one.
    pub notify: Option<String>,
    /// The first thing in it that is valid, and probably not meant.
    pub warning: Option<Mistake>,
}

impl From<Expr> for Parsed {
    fn from(expr: Expr) -> Self {
        Self { expr, notify: None, warning: None }
    }
}

/// A subscription language, or a pair of them.
pub trait Language {
    /// Parses `text`, or returns `None` if `dialect` is not its name. The text has at most
    /// [`MAX_LENGTH`] bytes, and no tree may grow much deeper than [`MAX_DEPTH`].
    fn parse(&self, dialect: &str, text: &str) -> Option<Result<Parsed, Mistake>>;
}

impl Language for () {
    fn parse(&self, _: &str, _: &str) -> Option<Result<Parsed, Mistake>> {
        None
    }
}

impl<A: Language, B: Language> Language for (A, B) {
    fn parse(&self, dialect: &str, text: &str) -> Option<Result<Parsed, Mistake>> {
        self.0.parse(dialect, text).or_else(|| self.1.parse(dialect, text))
    }
}
