//! The built-in mappings and policies. They are declared as an extension's are.

mod delivery;
mod fields;
mod payload;
mod publishing;
mod topic;

use crate::plugin::derive::AsScopePlugin;

/// Nests plug-ins into the pairs that make a set of them.
macro_rules! set_of {
    () => { () };
    ($first:ty $(, $rest:ty)*) => { (AsScopePlugin<$first>, set_of!($($rest),*)) };
}

pub(super) type BuiltIn = set_of!(
    topic::Topic,
    fields::Rename,
    fields::Remove,
    fields::Add,
    fields::Convert,
    delivery::All,
    delivery::One,
    publishing::To,
    publishing::Delay,
    publishing::Hold
);
