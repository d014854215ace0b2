//! The languages in which a subscription's `where` is written, and the operators that it may call.

#[cfg(feature = "alarm")]
pub mod alarm;
#[cfg(feature = "cesql")]
pub mod cesql;
#[cfg(feature = "changed")]
pub mod changed;
#[cfg(feature = "etcl")]
pub mod etcl;
#[cfg(feature = "sequence")]
pub mod sequence;
#[cfg(feature = "sql")]
pub mod sql;
#[cfg(all(test, feature = "json"))]
mod testing;
#[cfg(any(feature = "_client", feature = "tree"))]
pub mod tree;
#[cfg(feature = "window")]
pub mod window;
#[cfg(feature = "xml")]
pub mod xml;
