//! An event's properties. They are held as MQTT 5 encodes them, so that the commonest path
//! forwards them with one copy and never decodes them.

const PAYLOAD_FORMAT: u8 = 0x01;
const CONTENT_TYPE: u8 = 0x03;
const RESPONSE_TOPIC: u8 = 0x08;
const CORRELATION_DATA: u8 = 0x09;
const NAMED: u8 = 0x26;

/// One property of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Property<'a> {
    /// Whether the publisher says that the payload is UTF-8.
    PayloadIsText(bool),
    /// The payload's media type.
    ContentType(&'a str),
    /// Where the publisher wants a reply.
    ResponseTopic(&'a str),
    /// What a reply should carry back.
    CorrelationData(&'a [u8]),
    /// A name and a value of the user's own. A name may repeat.
    Named(&'a str, &'a str),
}

/// The properties of an event, and an iterator over them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Properties<'a>(&'a [u8]);

impl<'a> Properties<'a> {
    /// Wraps bytes that are known to hold only well-formed [`Property`] values.
    #[inline]
    pub fn from_checked(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The encoded form.
    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// The first value of the user's property `name`.
    pub fn named(mut self, name: &str) -> Option<&'a str> {
        self.find_map(|property| match property {
            Property::Named(key, value) if key == name => Some(value),
            _ => None,
        })
    }

    /// The payload's media type.
    pub fn content_type(mut self) -> Option<&'a str> {
        self.find_map(|property| match property {
            Property::ContentType(media_type) => Some(media_type),
            _ => None,
        })
    }

    fn binary(&mut self) -> Option<&'a [u8]> {
        let (length, rest) = self.0.split_first_chunk()?;
        let bytes;
        (bytes, self.0) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
        Some(bytes)
    }

    fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.binary()?).ok()
    }
}

impl<'a> Iterator for Properties<'a> {
    type Item = Property<'a>;

    fn next(&mut self) -> Option<Property<'a>> {
        Some(match *self.0.split_off_first()? {
            PAYLOAD_FORMAT => Property::PayloadIsText(*self.0.split_off_first()? == 1),
            CONTENT_TYPE => Property::ContentType(self.text()?),
            RESPONSE_TOPIC => Property::ResponseTopic(self.text()?),
            CORRELATION_DATA => Property::CorrelationData(self.binary()?),
            NAMED => Property::Named(self.text()?, self.text()?),
            _ => return None,
        })
    }
}

/// Properties being put together for a new event.
#[derive(Clone, Debug, Default)]
pub struct PropertiesBuf(Vec<u8>);

impl PropertiesBuf {
    /// Adds a property, or returns `false` if a part of it is longer than 65,535 bytes.
    pub fn push(&mut self, property: Property<'_>) -> bool {
        match property {
            Property::PayloadIsText(is_text) => {
                self.0.extend([PAYLOAD_FORMAT, is_text.into()]);
                true
            }
            Property::ContentType(text) => self.push_parts(CONTENT_TYPE, &[text.as_bytes()]),
            Property::ResponseTopic(topic) => self.push_parts(RESPONSE_TOPIC, &[topic.as_bytes()]),
            Property::CorrelationData(bytes) => self.push_parts(CORRELATION_DATA, &[bytes]),
            Property::Named(name, value) => {
                self.push_parts(NAMED, &[name.as_bytes(), value.as_bytes()])
            }
        }
    }

    /// Borrows what has been added.
    pub fn view(&self) -> Properties<'_> {
        Properties(&self.0)
    }

    fn push_parts(&mut self, id: u8, parts: &[&[u8]]) -> bool {
        if parts.iter().any(|part| part.len() > usize::from(u16::MAX)) {
            return false;
        }
        self.0.push(id);
        for part in parts {
            self.0.extend((part.len() as u16).to_be_bytes());
            self.0.extend_from_slice(part);
        }
        true
    }
}
