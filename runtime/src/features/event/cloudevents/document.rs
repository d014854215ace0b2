//! Reading a CloudEvent in the JSON format.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::attributes::{Attributes, DATA_CONTENT_TYPE, invalid, is_standard};
use super::media_type;
use crate::types::json_text::{Object, read_string, repair, without_bom};
use crate::types::refusal::Refusal;

/// A JSON object that is meant as a CloudEvent.
pub(super) struct Document<'a>(Object<'a>);

/// An event's data, as it would be in binary mode.
#[derive(Default)]
pub(super) struct Data<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub media_type: Option<Cow<'a, str>>,
}

impl<'a> Document<'a> {
    pub fn parse(json: &'a [u8]) -> Result<Self, Refusal> {
        let object = text_of(json).and_then(Object::parse);
        object.map(Self).map_err(|at| invalid(format_args!("it is no JSON object: see byte {at}")))
    }

    /// As [`parse`](Self::parse), but JSON with the usual flaws is read from a repair in `buffer`.
    pub fn parse_flawed(json: &'a [u8], buffer: &'a mut String) -> Result<Self, Refusal> {
        Self::parse(json).or_else(|refusal| {
            repair(json, buffer).map_err(|_| refusal)?;
            Self::parse(buffer.as_bytes())
        })
    }

    pub fn attributes(&self) -> Result<Attributes<'_>, Refusal> {
        let mut attributes = Attributes::default();
        for (name, json) in self.0.members() {
            if !matches!(name, "data" | "data_base64") && json != "null" {
                attributes.add(name.into(), canonical(name, json)?)?;
            }
        }
        attributes.complete()
    }

    pub fn data(&self) -> Result<Data<'a>, Refusal> {
        let media_type = self.0.get(DATA_CONTENT_TYPE).and_then(read_string);
        let encoded = self.0.get("data_base64").filter(|json| *json != "null");
        let bytes = match (self.0.get("data"), encoded, &media_type) {
            (None, None, _) => Cow::default(),
            (None | Some("null"), Some(json), _) => {
                let bytes = read_string(json).and_then(|text| STANDARD.decode(&*text).ok());
                bytes.ok_or_else(|| invalid("`data_base64` must be a string in Base64"))?.into()
            }
            (Some(_), Some(_), _) => return Err(invalid("it has both `data` and `data_base64`")),
            (Some(json), None, None) => {
                let media_type = Some(media_type::JSON.into());
                return Ok(Data { bytes: json.as_bytes().into(), media_type });
            }
            (Some(json), None, Some(declared)) if media_type::is_json(declared) => {
                json.as_bytes().into()
            }
            (Some(json), None, Some(_)) => match read_string(json) {
                Some(text) => text.into_owned().into_bytes().into(),
                None => json.as_bytes().into(),
            },
        };
        Ok(Data { bytes, media_type })
    }
}

/// JSON text without its byte order mark. The error is where it stops being UTF-8.
pub(super) fn text_of(json: &[u8]) -> Result<&str, usize> {
    let text = str::from_utf8(json).map_err(|error| error.valid_up_to())?;
    Ok(without_bom(text))
}

/// The text of an attribute's JSON value.
fn canonical<'a>(name: &str, json: &'a str) -> Result<Cow<'a, str>, Refusal> {
    match read_string(json) {
        Some(text) => Ok(text),
        None if is_standard(name) => Err(invalid(format_args!("`{name}` must be a string"))),
        None if matches!(json, "true" | "false") || json.parse::<i32>().is_ok() => Ok(json.into()),
        None => Err(invalid(format_args!(
            "`{name:.100}` must be a string, a truth value or an integer of 32 bits"
        ))),
    }
}
