//! The context attributes of a CloudEvent, and their rules.

use std::borrow::Cow;
use std::fmt::Display;

use super::timestamp;
use crate::features::common::attribute_names::REQUIRED;
pub(super) use crate::features::common::attribute_names::{
    DATA_CONTENT_TYPE, SPEC_VERSION, is_standard,
};
use crate::types::event::{Properties, PropertiesBuf, Property};
use crate::types::refusal::Refusal;

/// Names are compared pairwise, so there cannot be any number of them.
const MAX_ATTRIBUTES: usize = 256;

/// Valid attributes, each in its canonical text.
#[derive(Default)]
pub(super) struct Attributes<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Attributes<'a> {
    /// Those of an event in binary mode. A property whose name no attribute can have is none.
    pub fn of(properties: Properties<'a>) -> Result<Self, Refusal> {
        let mut attributes = Self::default();
        for property in properties {
            if let Property::Named(name, value) = property
                && is_name(name)
            {
                attributes.add(name.into(), value.into())?;
            }
        }
        attributes.complete()
    }

    pub fn add(&mut self, name: Cow<'a, str>, value: Cow<'a, str>) -> Result<(), Refusal> {
        check_name(&name)?;
        let repeated = self.get(&name).map(|_| "is given twice");
        if let Some(flaw) = repeated.or_else(|| flaw_in(&name, &value)) {
            return Err(invalid(format_args!("`{name:.100}` {flaw}")));
        }
        if self.0.len() == MAX_ATTRIBUTES {
            return Err(invalid(format_args!("it has more than {MAX_ATTRIBUTES} attributes")));
        }
        self.0.push((name, value));
        Ok(())
    }

    /// Checks that none is missing.
    pub fn complete(self) -> Result<Self, Refusal> {
        match REQUIRED.into_iter().find(|name| self.get(name).is_none()) {
            Some(missing) => Err(invalid(format_args!("`{missing}` is missing"))),
            None => Ok(self),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// They have been held to the lengths that properties may have.
    pub fn append_to(&self, properties: &mut PropertiesBuf) {
        self.iter().for_each(|(name, value)| _ = properties.push(Property::Named(name, value)));
    }
}

pub(super) fn check_name(name: &str) -> Result<(), Refusal> {
    if is_name(name) {
        return Ok(());
    }
    Err(invalid(format_args!(
        "`{name:.100}` cannot name an attribute: a name has only a-z and 0-9, and is not `data`"
    )))
}

pub(super) fn invalid(why: impl Display) -> Refusal {
    Refusal::invalid(format!("not a valid CloudEvent: {why}"))
}

fn is_name(name: &str) -> bool {
    let is_fit = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    (1..=u16::MAX.into()).contains(&name.len()) && name.bytes().all(is_fit) && name != "data"
}

fn flaw_in(name: &str, value: &str) -> Option<&'static str> {
    Some(match name {
        _ if value.len() > u16::MAX.into() => "is longer than 65,535 bytes",
        _ if value.chars().any(is_forbidden) => "holds a control character or a noncharacter",
        _ if value.is_empty() && is_standard(name) => "is empty",
        SPEC_VERSION if value != "1.0" => "must be `1.0`",
        "time" if !timestamp::is_valid(value) => "must be a time such as `2030-04-05T17:31:00Z`",
        "dataschema" if !has_scheme(value) => "must be an absolute URI",
        DATA_CONTENT_TYPE if !value.contains('/') => "must be a media type such as `text/plain`",
        _ => return None,
    })
}

fn is_forbidden(c: char) -> bool {
    c.is_control() || ('\u{fdd0}'..='\u{fdef}').contains(&c) || u32::from(c) & 0xfffe == 0xfffe
}

fn has_scheme(uri: &str) -> bool {
    uri.split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}
