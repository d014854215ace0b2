//! UVL, the exchange format of feature-modelling tools, at its Boolean level: reading any model,
//! analysing it, and writing our own.

mod analysis;
mod cnf;
mod count;
mod export;
mod formula;
mod order;
mod read;
mod simplify;
#[cfg(test)]
mod tests;
mod tokens;

use std::fmt;

pub use self::analysis::Analysis;
pub use self::export::{diagram, export};
pub use self::read::{Document, Imports};

/// Why a text is no model that can be analysed.
#[derive(Debug, PartialEq, Eq)]
pub struct Mistake {
    /// Counted from 1.
    pub line: usize,
    /// What is wrong there.
    pub why: String,
}

impl Mistake {
    fn new(line: usize, why: impl Into<String>) -> Self {
        Self { line, why: why.into() }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.why)
    }
}

impl std::error::Error for Mistake {}
