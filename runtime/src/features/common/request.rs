//! Reading the members of a command's request. One that is `null` counts as left out.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::types::event::{PropertiesBuf, Property};
use crate::types::json_text::{Object, read_string};
use crate::types::refusal::Refusal;
use crate::types::units::parse_duration;

/// A request whose members are all known to its command.
#[derive(Clone, Copy)]
pub struct Members<'a>(&'a Object<'a>);

#[allow(dead_code, reason = "each feature with commands uses some of these")]
impl<'a> Members<'a> {
    /// Refuses a member beside `id` that is not `known`: a mistyped one must not be passed over.
    pub fn of(command: &str, known: &[&str], request: &'a Object<'a>) -> Result<Self, Refusal> {
        match request.members().find(|(name, _)| *name != "id" && !known.contains(name)) {
            Some((unknown, _)) => {
                let only = match known {
                    [] => String::new(),
                    _ => format!(", only `{}`", known.join("`, `")),
                };
                Err(Refusal::invalid(format!("`{command}` takes no `{unknown:.100}`{only}")))
            }
            None => Ok(Self(request)),
        }
    }

    /// A member's JSON text, even if that is `null`.
    pub fn raw(self, name: &str) -> Option<&'a str> {
        self.0.get(name)
    }

    /// A member's JSON text.
    pub fn get(self, name: &str) -> Option<&'a str> {
        self.raw(name).filter(|json| *json != "null")
    }

    pub fn text(self, name: &str) -> Result<Option<Cow<'a, str>>, Refusal> {
        let wrong = || Refusal::invalid(format!("`{name}` must be a string"));
        self.get(name).map(|json| read_string(json).ok_or_else(wrong)).transpose()
    }

    pub fn required_text(self, name: &str) -> Result<Cow<'a, str>, Refusal> {
        self.text(name)?.ok_or_else(|| missing(name))
    }

    /// Off if it is left out.
    pub fn switch(self, name: &str) -> Result<bool, Refusal> {
        let on = self.get(name).map_or(Ok(false), str::parse);
        on.map_err(|_| Refusal::invalid(format!("`{name}` must be `true` or `false`")))
    }

    pub fn duration(self, name: &str) -> Result<Option<Duration>, Refusal> {
        let wrong = |why| Refusal::invalid(format!("in `{name}`: {why}"));
        self.text(name)?.map(|text| parse_duration(&text).map_err(wrong)).transpose()
    }

    pub fn duration_in(
        self,
        name: &str,
        range: RangeInclusive<Duration>,
    ) -> Result<Option<Duration>, Refusal> {
        let is_in_range = |span: &Option<Duration>| span.is_none_or(|span| range.contains(&span));
        self.duration(name).ok().filter(is_in_range).ok_or_else(|| {
            let (least, most) = (range.start().as_millis(), range.end().as_secs());
            Refusal::invalid(format!(
                r#"`{name}` must be a duration from "{least}ms" to "{most}s""#
            ))
        })
    }

    /// A whole number from 1 to `most`.
    pub fn count(self, name: &str, most: usize) -> Result<Option<usize>, Refusal> {
        let wrong =
            || Refusal::invalid(format!("`{name}` must be a whole number from 1 to {most}"));
        let read = |json: &str| json.parse().ok().filter(|count| (1..=most).contains(count));
        self.get(name).map(|json| read(json).ok_or_else(wrong)).transpose()
    }

    /// The properties of an event that the request describes.
    pub fn properties(self) -> Result<PropertiesBuf, Refusal> {
        let wrong = || {
            Refusal::invalid("`properties` is an object of strings, under 64 KiB and without NUL")
        };
        let object = Object::parse(self.get("properties").unwrap_or("{}")).map_err(|_| wrong())?;
        let mut properties = PropertiesBuf::default();
        for (name, json) in object.members() {
            let value = read_string(json).ok_or_else(wrong)?;
            let has_nul = name.contains('\0') || value.contains('\0');
            if has_nul || !properties.push(Property::Named(name, &value)) {
                return Err(wrong());
            }
        }
        Ok(properties)
    }

    /// Serial numbers travel as text, since JavaScript would round them.
    pub fn serial(self, name: &str) -> Result<Option<u64>, Refusal> {
        let wrong = |_| Refusal::invalid(format!("`{name}` must be as the broker gave it"));
        self.text(name)?.map(|text| text.parse().map_err(wrong)).transpose()
    }
}

/// The refusal of a request that lacks the member `name`.
pub fn missing(name: &str) -> Refusal {
    Refusal::invalid(format!("the request needs `{name}`"))
}
