//! The payload that a rule publishes.

use super::failures::Failure;
use super::template::{self, Piece};
use crate::features::common::attribute_names::{SPEC_VERSION, is_standard};
use crate::query::filter::{Expr, Field, Value};
use crate::query::operator::json_source::JsonSource;
use crate::types::event::{PropertiesBuf, Property};
use crate::types::json_text::write_string;

/// What a rule publishes.
#[derive(Clone, Debug)]
pub enum Body {
    /// The payload of the event, or of the operator's result.
    Same,
    /// `select`: a JSON object of these members.
    Select(Vec<(String, Expr)>),
    /// `payload`: plain text.
    Text(Vec<Piece>),
}

impl Body {
    /// The parts of an event that it reads.
    pub fn fields(&self) -> Vec<&Field> {
        match self {
            Self::Same => Vec::new(),
            Self::Select(members) => members.iter().flat_map(|(_, it)| it.fields()).collect(),
            Self::Text(pieces) => template::fields(pieces).collect(),
        }
    }

    /// Those of `select`.
    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let members = if let Self::Select(members) = self { &members[..] } else { &[] };
        members.iter().map(|(_, value)| value)
    }

    /// The properties and the payload that take the place of those of the event, if any do.
    pub(super) fn make(
        &self,
        source: JsonSource<'_>,
    ) -> Result<Option<(PropertiesBuf, String)>, Failure> {
        let (payload, content_type) = match self {
            Self::Same => return Ok(None),
            Self::Select(members) => (select(members, source), Some("application/json")),
            Self::Text(pieces) => (fill(pieces, source).ok_or(Failure::MissingValue)?, None),
        };
        // With other data it is no longer the CloudEvent that has this id and this type.
        let is_cloud_event = source.event.property(SPEC_VERSION).is_some();
        let is_of_payload = |it: &Property<'_>| match it {
            Property::ContentType(_) | Property::PayloadIsText(_) => true,
            Property::Named(name, _) => is_cloud_event && is_standard(name),
            _ => false,
        };
        let mut properties = PropertiesBuf::default();
        let kept = source.event.properties().filter(|it| !is_of_payload(it));
        kept.chain(content_type.map(Property::ContentType)).for_each(|it| _ = properties.push(it));
        Ok(Some((properties, payload)))
    }
}

fn select(members: &[(String, Expr)], source: JsonSource<'_>) -> String {
    let mut object = String::from("{");
    for (name, expr) in members {
        object.push_str(if object.len() == 1 { "" } else { "," });
        write_string(&mut object, name);
        object.push(':');
        source.write(&mut object, expr);
    }
    object + "}"
}

fn fill(pieces: &[Piece], source: JsonSource<'_>) -> Option<String> {
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(fixed) => text.push_str(fixed),
            Piece::Field(field) => match source.values.get(field) {
                Value::List(_) | Value::Opaque => text.push_str(&source.part(field)?),
                value => text.push_str(&template::text_of(value)?),
            },
        }
    }
    Some(text)
}
