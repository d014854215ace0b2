//! What the tests of payload formats share.

use std::cell::Cell;
use std::rc::Rc;

use fastrand::Rng;

use super::{FieldId, Format, Reader, Sink};
use crate::query::filter::{Field, Source, Step, Value};
use crate::types::event::{Envelope, Event, Identity, PropertiesBuf, Property};
use crate::types::time::Time;

/// So few names that random paths find members, and that members repeat.
pub const NAMES: [&str; 5] = ["a", "7", "", "é\"😀", "longer than a word or two"];

/// A [`Value`] that owns its parts.
#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    /// The format did not take the payload.
    Refused,
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    List(Vec<Seen>),
    Opaque,
}

impl From<Value<'_>> for Seen {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(truth),
            Value::Int(int) => Self::Int(int),
            Value::Float(float) => Self::Float(float),
            Value::Text(text) => Self::Text(text.into()),
            Value::List(list) => Self::List(list.iter().map(Self::from).collect()),
            Value::Untyped(_) | Value::Opaque => Self::Opaque,
        }
    }
}

/// Steps with dots between them: digits are an index, and `#7` is the name `7`.
pub fn path(steps: &str) -> Vec<Step> {
    let step = |step: &str| step.parse().map_or(step.trim_start_matches('#').into(), Step::Index);
    steps.split_terminator('.').map(step).collect()
}

/// Reads the same paths from one payload after another.
pub struct Probe {
    pub paths: Vec<Vec<Step>>,
    ids: Vec<FieldId>,
    reader: Reader,
}

impl Probe {
    pub fn new(paths: Vec<Vec<Step>>) -> Self {
        let mut reader = Reader::default();
        let ids = paths.iter().map(|path| reader.add(&Field::new(Source::Data, path.clone())));
        Self { ids: ids.collect(), paths, reader }
    }

    pub fn random(rng: &mut Rng) -> Self {
        let step = |rng: &mut Rng| match NAMES.get(rng.usize(..NAMES.len() + 2)) {
            Some(&name) => name.into(),
            None => Step::Index(rng.u32(..3)),
        };
        let paths = (0..rng.usize(1..30)).map(|_| (0..rng.usize(..4)).map(|_| step(rng)).collect());
        Self::new(paths.collect())
    }

    /// Changes, adds or removes a byte, or cuts the payload short.
    pub fn mangle(rng: &mut Rng, payload: &mut Vec<u8>, bytes: &[u8]) {
        let (at, byte) = (rng.usize(..payload.len()), bytes[rng.usize(..bytes.len())]);
        match rng.u8(..7) {
            0 | 1 => payload[at] = byte,
            2 | 3 => payload.insert(at, byte),
            4 | 5 => _ = payload.remove(at),
            _ => payload.truncate(at),
        }
    }

    /// The value at each path, if `format` takes the payload.
    pub fn read(
        &mut self,
        format: &dyn Format,
        content_type: Option<&str>,
        payload: &[u8],
    ) -> Option<Vec<Seen>> {
        struct Watched<'a>(&'a dyn Format, Cell<bool>);

        impl Format for Watched<'_> {
            fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
                self.1.set(self.0.read(event, sink));
                self.1.get()
            }
        }

        let mut properties = PropertiesBuf::default();
        content_type.into_iter().for_each(|name| _ = properties.push(Property::ContentType(name)));
        let publisher = Rc::new(Identity::default());
        let event = Event::new("t", properties.view(), payload, &publisher, Envelope::default());
        let watched = Watched(format, Cell::new(false));
        let row = self.reader.read(&event, &watched, Time::from_millis(0));
        watched.1.get().then(|| self.ids.iter().map(|&id| row.value(id).into()).collect())
    }
}
