//! What a subscription asks for, and how events are matched against that.

#[cfg(any(feature = "_rules", feature = "scopes", feature = "wasm"))]
#[cfg_attr(not(feature = "wasm"), path = "no_callers.rs")]
pub(crate) mod callers;
#[cfg(feature = "_filter")]
mod dialects;
#[cfg_attr(not(feature = "_filter"), path = "no_filter.rs")]
pub mod filter;
#[cfg(feature = "_index")]
pub mod index;
#[cfg(feature = "_filter")]
pub mod operator;
#[cfg(feature = "_schemas")]
pub mod schemas;
#[cfg(feature = "sql")]
pub mod sql;
pub mod stored_filters;
pub mod stream;
#[cfg(feature = "_syntax")]
pub mod syntax;
#[cfg(feature = "_wasm_interface")]
pub(crate) mod wasm;
#[cfg(any(feature = "_allowance", feature = "_filter"))]
pub mod work;

#[cfg(feature = "_filter")]
pub use self::dialects::Dialects;
