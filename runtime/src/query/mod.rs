//! What a subscription asks for, and how events are matched against that.

#[cfg_attr(not(feature = "_filter"), path = "no_filter.rs")]
pub mod filter;
#[cfg(feature = "_index")]
pub mod index;
#[cfg(feature = "_filter")]
pub mod operator;
#[cfg(feature = "_schemas")]
pub mod schemas;
pub mod stored_filters;
#[cfg(feature = "_syntax")]
pub mod syntax;
