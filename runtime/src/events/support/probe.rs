//! Whether a type is read as its attributes say, or by a `Deserialize` that was written by hand.

use std::any::type_name;

use serde::de::value::Error;
use serde::de::{Deserializer, Error as _, Visitor};
use serde_json::json;

use crate::events::TypedEvent;

/// Whether serde has derived the `Deserialize` of `E`.
pub fn is_derived<E: TypedEvent>() -> bool {
    E::deserialize(Probe(type_name::<E>())).is_err_and(|it| it == derived())
}

/// Whether `E` writes what it has read. A transparent type has no visitor by which to tell more.
pub fn round_trips<E: TypedEvent>() -> bool {
    [json!(" Ab-é "), json!("aB"), json!(7), json!(-3), json!(1_000_003), json!(1.25)].iter().all(
        |read| match E::deserialize(read).ok().and_then(|it| serde_json::to_value(it).ok()) {
            Some(written) if read.is_number() => written.as_f64() == read.as_f64(),
            Some(written) => written == *read,
            None => true,
        },
    )
}

/// Asks a type, by its name, for its visitor. If serde ever names its visitors otherwise, filters
/// stay right and run at the subscriber.
struct Probe(&'static str);

fn derived() -> Error {
    Error::custom("derived")
}

impl<'de> Deserializer<'de> for Probe {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        let (visitor, own) = (type_name::<V>(), self.0);
        let is_direct = visitor.contains("::__Visitor") && type_name::<V::Value>() == own;
        // An enum with a tag inside begins by looking for that.
        let is_tagged = visitor.contains("TaggedContentVisitor<")
            && visitor.contains(&format!(" for {own}>::deserialize::__Field"));
        Err(if is_direct || is_tagged { derived() } else { Error::custom("by hand") })
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
