//! The types that a plug-in's setting may have.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::types::flag::Field;
use crate::types::units::Address;

/// A setting that is a number of bytes, written `512`, `64KiB` or `1GiB`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

/// A setting that must not be shown, such as a password. A product file cannot hold one, since its
/// settings are compiled into the binary and listed by `--help`.
#[derive(Clone, Default)]
pub struct Secret(String);

impl Secret {
    /// The text.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// A type that a flag can set.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a setting",
    note = "a setting is a `bool`, `usize`, `f64`, `String`, `PathBuf`, `Secret`, `Duration`, `Size`, `Vec<String>` or `Vec<Address>`, or an `Option` of one"
)]
pub trait Setting: Clone + Default {
    /// Its type in the feature model.
    const TYPE: &'static str;

    /// Whether it can be left unset.
    const IS_OPTIONAL: bool = false;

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
    PathBuf: "path", |path| Field::Path(path);
    Secret: "secret", |secret| Field::Text(&mut secret.0);
    Vec<String>: "texts", |texts| Field::Texts(texts);
    Duration: "duration", |span| Field::Duration(span, 0..=u64::MAX);
    Size: "size", |size| Field::Size(&mut size.0, 0..=u64::MAX);
    Vec<Address>: "addresses", |addresses| Field::Addresses(addresses);
}
