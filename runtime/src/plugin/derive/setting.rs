//! The types that a plug-in's setting may have.

use std::time::Duration;

use crate::types::flag::Field;
use crate::types::units::Address;

/// A setting that is a number of bytes, written `512`, `64KiB` or `1GiB`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

/// A type that a flag can set.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a setting",
    note = "a setting is a `bool`, `usize`, `f64`, `String`, `Duration`, `Size` or `Vec<Address>`"
)]
pub trait Setting: Clone + Default {
    /// Its type in the feature model.
    const TYPE: &'static str;

    /// Its place, for a flag.
    fn field(&mut self) -> Field<'_>;
}

macro_rules! settings {
    ($($type:ty: $name:literal, |$value:ident| $field:expr;)*) => {$(
        impl Setting for $type {
            const TYPE: &'static str = $name;

            fn field(&mut self) -> Field<'_> {
                let $value = self;
                $field
            }
        }
    )*};
}

settings! {
    bool: "switch", |on| Field::Switch(on);
    usize: "count", |count| Field::Count(count, 0..=u64::MAX);
    f64: "number", |number| Field::Number(number);
    String: "text", |text| Field::Text(text);
    Duration: "duration", |span| Field::Duration(span, 0..=u64::MAX);
    Size: "size", |size| Field::Size(&mut size.0, 0..=u64::MAX);
    Vec<Address>: "addresses", |addresses| Field::Addresses(addresses);
}
