//! Requests and replies of commands, through serde.
//!
//! A request is a struct that derives `Deserialize`, and is given to [`read`]. A member that may be
//! left out is an `Option`, so that `null` counts as left out. Each refusal names the member at
//! fault. A reply derives `Serialize`, and is given to [`to_json`].

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, IntoDeserializer, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, forward_to_deserialize_any};
use serde_json::value::RawValue;

use crate::types::event::{PropertiesBuf, Property};
use crate::types::json_text::{Object, read_elements, read_string};
use crate::types::refusal::Refusal;
use crate::types::units::parse_duration;

/// How the refusal of a request begins that lacks a member.
const NEEDS: &str = "the request needs";

/// Reads the request of `command`. A member beside `id` that `T` lacks is refused, since a mistyped
/// one must not be passed over. Of two members with one name, the last counts.
pub fn read<'a, T: Deserialize<'a>>(command: &str, request: &Object<'a>) -> Result<T, Refusal> {
    T::deserialize(Request { command, request, fields: &[], current: ("", "") })
        .map_err(|fault| Refusal::invalid(fault.to_string()))
}

/// The refusal of a request that lacks the member `name`.
pub fn missing(name: &'static str) -> Refusal {
    Refusal::invalid(<Fault as de::Error>::missing_field(name).to_string())
}

/// The refusal of a request whose caller has disconnected while it was under way.
pub fn connection_gone() -> Refusal {
    Refusal::failed("the connection has gone")
}

/// The text of a reply.
pub fn to_json(reply: &impl Serialize) -> String {
    serde_json::to_string(reply).expect("the keys of a reply are strings")
}

/// The reply of a command that has nothing to tell.
pub fn done() -> String {
    to_json(&Empty {})
}

/// An item of a reply, written ahead of it so that its size is known.
pub fn to_raw(item: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(item).expect("the keys of a reply are strings")
}

/// An event in a reply, in the form that operators and streams also give it.
#[cfg(feature = "_operators")]
pub fn event_json(event: &crate::types::event::Event<'_>) -> Box<RawValue> {
    let mut json = String::with_capacity(event.topic().len() + event.payload().len() + 64);
    crate::query::operator::json::write_event(&mut json, event);
    RawValue::from_string(json).expect("`write_event` writes one JSON value")
}

/// The same, with `more` members at its end.
#[cfg(feature = "_operators")]
pub fn event_json_with(
    event: &crate::types::event::Event<'_>,
    more: &[(&str, Box<RawValue>)],
) -> Box<RawValue> {
    let json = event_json(event);
    let mut members: Entries<&RawValue> =
        serde_json::from_str(json.get()).expect("`write_event` writes an object");
    members.0.extend(more.iter().map(|(name, value)| ((*name).to_owned(), &**value)));
    to_raw(&members)
}

/// A list in a reply, which is filled up to some size.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Items {
    all: Vec<Box<RawValue>>,
    #[serde(skip)]
    size: usize,
}

impl Items {
    pub fn push(&mut self, item: Box<RawValue>) {
        self.size += item.get().len() + 1;
        self.all.push(item);
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The bytes of its items, with a comma after each.
    pub fn size(&self) -> usize {
        self.size
    }
}

/// A request or a reply without members.
#[derive(Deserialize, Serialize)]
pub struct Empty {}

/// For `#[serde(default, deserialize_with = "present")]`, on a member whose `null` is a value.
pub fn present<'a, T: Deserialize<'a>, D: Deserializer<'a>>(
    json: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(json).map(Some)
}

/// Reads a member as a `T`, and converts that. If either fails, the member "must be `expected`".
pub fn convert<'a, T: Deserialize<'a>, U, D: Deserializer<'a>>(
    json: D,
    expected: &str,
    convert: impl FnOnce(T) -> Option<U>,
) -> Result<U, D::Error> {
    let value = match T::deserialize(json) {
        // serde also comes here for a member that is not there, and then knows its name.
        Err(fault) if fault.to_string().starts_with(NEEDS) => return Err(fault),
        read => read.ok().and_then(convert),
    };
    value.ok_or_else(|| de::Error::invalid_value(Unexpected::Other("value"), &expected))
}

/// A whole number from 1 to `MOST`.
#[derive(Clone, Copy)]
pub struct Count<const MOST: usize>(pub usize);

impl<'a, const MOST: usize> Deserialize<'a> for Count<MOST> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        let expected = format!("a whole number from 1 to {MOST}");
        convert(json, &expected, |count| (1..=MOST).contains(&count).then_some(Self(count)))
    }
}

/// A serial number. It travels as text, since JavaScript would round it.
#[derive(Clone, Copy)]
pub struct Serial(pub u64);

impl<'a> Deserialize<'a> for Serial {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        convert(json, "a string, as the broker gave it", |it: String| it.parse().ok().map(Self))
    }
}

impl Serialize for Serial {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        json.collect_str(&self.0)
    }
}

/// A duration as text. Its command parses it, since the range may depend on a setting.
pub struct Span(String);

impl<'a> Deserialize<'a> for Span {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        convert(json, r#"a duration in a string, such as "5s""#, |text| Some(Self(text)))
    }
}

impl Span {
    /// The duration in the member `name`.
    pub fn parse(&self, name: &str) -> Result<Duration, Refusal> {
        parse_duration(&self.0).map_err(|why| Refusal::invalid(format!("in `{name}`: {why}")))
    }

    /// The same, if it is in `range`.
    pub fn within(&self, name: &str, range: RangeInclusive<Duration>) -> Result<Duration, Refusal> {
        parse_duration(&self.0).ok().filter(|span| range.contains(span)).ok_or_else(|| {
            let (least, most) = (range.start().as_millis(), range.end().as_secs());
            Refusal::invalid(format!(
                r#"`{name}` must be a duration from "{least}ms" to "{most}s""#
            ))
        })
    }
}

/// The members of an object, in their order and with any repeats.
#[derive(Clone)]
pub struct Entries<T>(pub Vec<(String, T)>);

impl<'a, T: Deserialize<'a>> Deserialize<'a> for Entries<T> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        struct Collect<T>(PhantomData<T>);

        impl<'a, T: Deserialize<'a>> Visitor<'a> for Collect<T> {
            type Value = Entries<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Entries<T>, M::Error> {
                let entries = std::iter::from_fn(|| map.next_entry().transpose());
                entries.collect::<Result<_, _>>().map(Entries)
            }
        }

        json.deserialize_map(Collect(PhantomData))
    }
}

impl<T: Serialize> Serialize for Entries<T> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        json.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// The properties of an event that a request describes.
#[derive(Default)]
pub struct NamedProperties(pub PropertiesBuf);

impl<'a> Deserialize<'a> for NamedProperties {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        let expected = "an object of strings, under 64 KiB and without NUL";
        convert(json, expected, |Entries::<String>(entries)| {
            let mut properties = PropertiesBuf::default();
            let all_fit = entries.iter().all(|(name, value)| {
                let has_nul = name.contains('\0') || value.contains('\0');
                !has_nul && properties.push(Property::Named(name, value))
            });
            all_fit.then_some(Self(properties))
        })
    }
}

/// What is wrong with a request. It never quotes a value, which may be a password.
#[derive(Debug)]
enum Fault {
    /// What a value must be.
    Expected(String),
    Other(String),
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expected(what) => write!(f, "expected {what}"),
            Self::Other(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Self::Other(message.to_string())
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::Expected(match &*expected.to_string() {
            "a boolean" => "`true` or `false`".to_owned(),
            "usize" | "u64" => "a whole number, from 0".to_owned(),
            "a sequence" => "a list".to_owned(),
            other => other.to_owned(),
        })
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
        Self::Expected(format!("`{}`", known.join("` or `")))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::Other(format!("{NEEDS} `{name}`"))
    }
}

/// Hands a struct the members of a request, which the kernel has parsed already.
struct Request<'r, 'a> {
    command: &'r str,
    request: &'r Object<'a>,
    /// The struct's fields that have yet to be looked for.
    fields: &'static [&'static str],
    /// The name and the JSON text of the member being read.
    current: (&'static str, &'a str),
}

impl<'a> Deserializer<'a> for Request<'_, 'a> {
    type Error = Fault;

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let mut names = self.request.members().map(|(name, _)| name);
        let Some(unknown) = names.find(|name| *name != "id" && !fields.contains(name)) else {
            return visitor.visit_map(Self { fields, ..self });
        };
        let only = match fields {
            [] => String::new(),
            _ => format!(", only `{}`", fields.join("`, `")),
        };
        Err(Fault::Other(format!("`{}` takes no `{unknown:.100}`{only}", self.command)))
    }

    fn deserialize_any<V: Visitor<'a>>(self, _: V) -> Result<V::Value, Fault> {
        Err(de::Error::custom("a request is read as a struct, and no field of it is flattened"))
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'a> MapAccess<'a> for Request<'_, 'a> {
    type Error = Fault;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, key: K) -> Result<Option<K::Value>, Fault> {
        while let Some(&name) = self.fields.split_off_first() {
            if let Some(json) = self.request.get(name) {
                self.current = (name, json);
                return key.deserialize(name.into_deserializer()).map(Some);
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, value: V) -> Result<V::Value, Fault> {
        let (name, json) = self.current;
        value.deserialize(Member(json)).map_err(|fault| match fault {
            _ if json == "null" => de::Error::missing_field(name),
            Fault::Expected(what) => Fault::Other(format!("`{name}` must be {what}")),
            Fault::Other(why) => Fault::Other(format!("in `{name}`: {why}")),
        })
    }
}

/// The JSON text of one value. serde_json's own errors would hide what was expected in a sentence.
struct Member<'a>(&'a str);

impl<'a> IntoDeserializer<'a, Fault> for Member<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Member<'a> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        let Self(json) = self;
        if let Some(text) = read_string(json) {
            match text {
                Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
                Cow::Owned(text) => visitor.visit_string(text),
            }
        } else if let Some(elements) = read_elements(json) {
            SeqDeserializer::new(elements.into_iter().map(Member)).deserialize_any(visitor)
        } else if let Ok(object) = Object::parse(json) {
            let members = object.members().map(|(name, json)| (name, Member(json)));
            MapDeserializer::new(members).deserialize_any(visitor)
        } else if let Ok(truth) = json.parse() {
            visitor.visit_bool(truth)
        } else if let Ok(number) = json.parse() {
            visitor.visit_u64(number)
        } else if let Ok(number) = json.parse() {
            visitor.visit_i64(number)
        } else if let Ok(number) = json.parse() {
            visitor.visit_f64(number)
        } else {
            visitor.visit_unit()
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.0 == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// A [`RawValue`] asks for this, and only serde_json can make one.
    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let mut json = serde_json::Deserializer::from_str(self.0);
        json.deserialize_newtype_struct(name, visitor).map_err(de::Error::custom)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match read_string(self.0) {
            Some(name) => visitor.visit_enum(name.into_deserializer()),
            None => Err(de::Error::unknown_variant("", known)),
        }
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Format {
        Json,
        Text,
    }

    #[derive(Deserialize)]
    #[allow(dead_code, reason = "some members are only there to be refused")]
    struct Example<'a> {
        name: String,
        max: Option<Count<10>>,
        all: Option<bool>,
        depth: Option<usize>,
        format: Option<Format>,
        properties: Option<NamedProperties>,
        #[serde(borrow, default, deserialize_with = "present")]
        data: Option<&'a RawValue>,
    }

    fn example(json: &str) -> Result<Example<'_>, Refusal> {
        read("try", &Object::parse(json).unwrap())
    }

    #[test]
    fn a_refusal_names_the_member_at_fault() {
        for (json, message) in [
            (r#"{"id": 1}"#, "the request needs `name`"),
            (r#"{"name": null}"#, "the request needs `name`"),
            (r#"{"name": 1}"#, "`name` must be a string"),
            (r#"{"nam": "a"}"#, "`try` takes no `nam`, only `name`, `max`, "),
            (r#"{"max": 11}"#, "`max` must be a whole number from 1 to 10"),
            (r#"{"all": "yes"}"#, "`all` must be `true` or `false`"),
            (r#"{"depth": -1}"#, "`depth` must be a whole number, from 0"),
            (r#"{"depth": 1.5}"#, "`depth` must be a whole number, from 0"),
            (r#"{"format": "xml"}"#, "`format` must be `json` or `text`"),
            (r#"{"properties": {"a": 1}}"#, "`properties` must be an object of strings"),
        ] {
            let refusal = example(json).err().unwrap();
            assert!(refusal.message().starts_with(message), "{json}: {refusal}");
        }
    }

    #[test]
    fn null_is_left_out_unless_it_is_a_value() {
        let request =
            example(r#"{"name": 1, "name": "\u0061", "max": null, "data": null}"#).unwrap();
        assert_eq!((&*request.name, request.data.map(RawValue::get)), ("a", Some("null")));
        assert!(request.max.is_none());
    }

    #[test]
    fn embedded_json_keeps_its_text() {
        let request = example(r#"{"name": "", "data": [1.10, 1e999, "\u0061"]}"#).unwrap();
        assert_eq!(request.data.unwrap().get(), r#"[1.10, 1e999, "\u0061"]"#);
    }
}
