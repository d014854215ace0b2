//! Tables that several features build on.

mod exact;
#[cfg(feature = "_wildcards")]
mod filters;
mod routes;
#[cfg(feature = "_wildcards")]
mod shapes;
mod table;
#[cfg(feature = "_wildcards")]
mod trie;

pub use self::exact::Exact;
#[cfg(feature = "_wildcards")]
pub use self::filters::TopicIndex;
pub use self::routes::{Positions, RouteSet};
#[cfg(feature = "_wildcards")]
pub use self::shapes::Shapes;
pub use self::table::Table;
