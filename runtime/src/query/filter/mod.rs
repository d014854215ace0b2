//! The one filter tree that every language produces, and the one evaluator that defines it.

mod arithmetic;
#[cfg(feature = "_builtins")]
mod builtin;
#[cfg_attr(not(feature = "_builtins"), path = "no_builtins.rs")]
mod builtins;
mod callable;
mod compare;
mod evaluate;
mod fields;
mod language;
mod like;
#[cfg(test)]
pub(crate) mod random;
pub(crate) mod reader;
#[cfg(feature = "_builtins")]
mod sql_builtins;
mod tree;
mod value;

pub use self::builtins::Builtin;
pub use self::callable::{Binding, Callable};
pub use self::evaluate::{Fault, Values};
pub use self::fields::{Field, Source, Step};
pub use self::language::{Language, MAX_DEPTH, MAX_LENGTH, Mistake, Parsed};
pub use self::like::Pattern;
#[cfg(feature = "scopes")]
pub(crate) use self::reader::is_bare_value;
pub use self::reader::{FieldId, Format, Place, Reader, Row, Sink};
pub(crate) use self::reader::{report_unreadable, take_unreadable};
pub use self::tree::{Argument, Arithmetic, Call, Comparison, Expr, Filter};
pub use self::tree::{Numbers, Type, Typing};
pub use self::value::{Constant, List, Real, Value};
