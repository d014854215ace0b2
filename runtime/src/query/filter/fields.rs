//! The parts of an event that a filter can name.

use compact_str::CompactString;

/// Where in an event a [`Field`] is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// In the payload; or else, if the path is one name, among the properties.
    Any,
    /// In the payload. An empty path is the whole of it, as text if no format can read it.
    Data,
    /// Among the properties. The path is one name.
    Property,
    /// The topic, or with one index, that level of it. It is read as a property is.
    Topic,
    /// Who published the event.
    Publisher,
}

/// One step of a path into a payload.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// A member of an object.
    Name(CompactString),
    /// An element of an array, counting from zero.
    Index(u32),
}

impl From<&str> for Step {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

impl From<u32> for Step {
    fn from(index: u32) -> Self {
        Self::Index(index)
    }
}

/// A part of an event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// Where it is looked for.
    pub source: Source,
    /// The way to it from there.
    pub path: Box<[Step]>,
    /// For `$1.temp`, the step of a sequence whose event is meant. Zero is the event at hand.
    pub of_step: u8,
}

impl Field {
    /// A part of the event at hand.
    pub fn new(source: Source, path: impl IntoIterator<Item = Step>) -> Self {
        Self { source, path: path.into_iter().collect(), of_step: 0 }
    }

    /// A payload field, or else a property.
    pub fn named(name: &str) -> Self {
        Self::new(Source::Any, [name.into()])
    }

    /// The same part of the event that filled a step of a sequence, or with zero, of the event at
    /// hand.
    pub fn of_step(self, of_step: u8) -> Self {
        Self { of_step, ..self }
    }

    /// Whether it can only be found with a payload format.
    pub fn may_need_format(&self) -> bool {
        matches!(self.source, Source::Any | Source::Data) && !self.path.is_empty()
    }

    /// The property that it is, or falls back on.
    pub(super) fn property(&self) -> Option<&str> {
        match (self.source, &*self.path) {
            (Source::Any | Source::Property, [Step::Name(name)]) => Some(name),
            _ => None,
        }
    }
}
