//! The values that every other module deals in.

pub mod event;
pub mod flag;
pub mod json_text;
pub mod refusal;
#[cfg(any(feature = "_dial", feature = "client"))]
pub mod remote;
pub mod time;
pub mod topics;
pub mod units;
