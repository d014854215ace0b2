//! UVL, the exchange format of feature-modelling tools, at its Boolean level: reading any model,
//! analysing it, and writing our own.

mod analysis;
mod cnf;
mod count;
mod export;
mod formula;
mod mistake;
mod order;
mod read;
mod simplify;
#[cfg(test)]
mod tests;
mod tokens;

pub use self::analysis::Analysis;
pub use self::export::{diagram, export};
pub use self::mistake::Mistake;
pub use self::read::{Document, Imports};
