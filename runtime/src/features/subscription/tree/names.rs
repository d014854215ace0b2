//! What version 1 calls things. Reading, writing and the schema all take their names from here.

use std::ops::RangeInclusive;

use crate::query::filter::{Arithmetic, Builtin, Comparison, Numbers, Source, Type, Typing};

pub const DEFAULT_TYPING: Typing = Typing::Ordered;
pub const DEFAULT_NUMBERS: Numbers = Numbers::Exact;

/// The units of a duration.
#[cfg(feature = "tree")]
pub const TIME_UNITS: [&str; 5] = ["ms", "s", "m", "h", "d"];

/// The reals for which JSON has no number.
pub const ODD_REALS: [(&str, f64); 3] =
    [("infinity", f64::INFINITY), ("-infinity", f64::NEG_INFINITY), ("nan", f64::NAN)];

/// An enum whose variants have names.
pub trait Named: Copy + 'static {
    const ALL: &[Self];

    fn name(self) -> &'static str;

    #[cfg(feature = "tree")]
    fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|variant| variant.name() == name)
    }

    /// All the names, as JSON strings with commas between them.
    #[cfg(feature = "tree")]
    fn listed() -> String {
        listed(Self::ALL.iter().map(|variant| variant.name()))
    }
}

/// Names that need no escapes, as JSON strings with commas between them.
#[cfg(feature = "tree")]
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(|name| format!("\"{name}\"")).collect::<Vec<_>>().join(", ")
}

macro_rules! name {
    ($($type:ty { $($variant:ident: $name:literal),* $(,)? })*) => {$(
        impl Named for $type {
            const ALL: &[Self] = &[$(Self::$variant),*];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    )*};
}

name! {
    Source {
        Any: "field", Data: "data", Property: "property", Topic: "topic", Publisher: "publisher",
    }
    Comparison {
        Equal: "eq", NotEqual: "ne", Less: "lt", LessOrEqual: "le", Greater: "gt",
        GreaterOrEqual: "ge",
    }
    Typing { Ordered: "ordered", Selector: "selector", Strict: "strict" }
    Arithmetic {
        Add: "add", Subtract: "subtract", Multiply: "multiply", Divide: "divide",
        Remainder: "remainder",
    }
    Numbers { Exact: "exact", Wrapping: "wrapping", Checked32: "checked32" }
    Type { Boolean: "boolean", Integer: "integer", Text: "text" }
}

#[cfg(not(feature = "_builtins"))]
name! { Builtin { Now: "now" } }

#[cfg(feature = "_builtins")]
name! {
    Builtin {
        Abs: "abs", Concat: "concat", ConcatWith: "concat_with", Contains: "contains",
        HasElement: "has_element", Left: "left", Length: "length", Lower: "lower", Now: "now",
        Right: "right", Substring: "substring", Trim: "trim", Upper: "upper",
        AnyEqual: "any_eq", AnyNotEqual: "any_ne", AnyLess: "any_lt", AnyLessOrEqual: "any_le",
        AnyGreater: "any_gt", AnyGreaterOrEqual: "any_ge", Case: "case", Coalesce: "coalesce",
        Magnitude: "magnitude", Round: "round", Size: "size", ToBoolean: "to_boolean",
        ToInteger: "to_integer", ToReal: "to_real", ToText: "to_text",
    }
}

/// How many arguments a function takes.
#[cfg(feature = "tree")]
pub fn arity(function: Builtin) -> RangeInclusive<usize> {
    use Builtin::*;

    match function {
        Now => 0..=0,
        Abs | Length | Lower | Trim | Upper => 1..=1,
        Magnitude | Size | ToBoolean | ToInteger | ToReal | ToText => 1..=1,
        Round => 1..=2,
        Contains | HasElement | Left | Right => 2..=2,
        AnyEqual | AnyNotEqual | AnyLess | AnyLessOrEqual | AnyGreater | AnyGreaterOrEqual => 2..=2,
        Substring => 2..=3,
        Concat => 0..=usize::MAX,
        ConcatWith | Coalesce => 1..=usize::MAX,
        Case => 2..=usize::MAX,
    }
}
