//! The feature model of Brokersmith, and the checking of product files against it.
//!
//! [`Model::check`] takes a product file through reading, resolving and explaining. It gives every
//! [`Diagnostic`] at once and, when none is an error, the [`Product`] that a generator works from.
//! This crate knows no Rust syntax and no sockets: its caller supplies the [`Parsers`] of values.

mod chain;
mod check;
mod diagnostic;
mod extension;
mod model;
mod model_file;
mod outlook;
mod parsers;
mod product;
mod product_file;
mod resolve;
mod rule;
mod sample;
mod schema;
mod scope;
mod setting;
mod solver;
mod source;
#[cfg(test)]
mod testing;
#[doc(hidden)]
pub mod uvl;
mod wording;

pub use check::Checked;
pub use diagnostic::{Diagnostic, Level};
pub use extension::{EventType, Extension, Kind, Origin, Parameter};
pub use model::{Constraint, Definitions, Dimension, Feature, Model, Part, Wiring};
pub use model_file::InvalidModel;
#[doc(hidden)]
pub use outlook::Standing;
pub use parsers::{NamedFinding, Parsers};
pub use product::{Optimize, Product};
pub use rule::{Finding, Rule, RuleKey, Verdict};
pub use scope::{Scope, ScopeFinding, ScopeKey};
pub use setting::{Holds, Setting, Value};
pub use source::Source;
