//! Holds a payload reader to what another decoder makes of the same bytes.

use std::cell::Cell;
use std::rc::Rc;

use brokersmith_runtime::wiring::filter::{Field, Format, Reader, Sink, Source, Step, Value};
use brokersmith_runtime::wiring::{Envelope, Event, PropertiesBuf, Property};

use crate::product::START;

/// The deepest that arrays and objects may nest.
pub const MAX_DEPTH: usize = 128;
/// More paths than this would slow a run down, and find nothing new.
const MAX_PATHS: usize = 48;

/// A payload, as the other decoder reads it.
#[derive(Debug)]
pub enum Model {
    /// What has no parts.
    Scalar(Value<'static>),
    /// An array.
    Array(Vec<Model>),
    /// An object, whose names may repeat.
    Object(Vec<(String, Model)>),
}

impl Model {
    fn at(&self, path: &[Step]) -> Option<&Self> {
        let [step, rest @ ..] = path else { return Some(self) };
        match (self, step) {
            (Self::Array(elements), Step::Index(index)) => elements.get(*index as usize)?.at(rest),
            (Self::Object(members), Step::Name(name)) => {
                members.iter().rfind(|member| member.0 == *name)?.1.at(rest)
            }
            _ => None,
        }
    }

    fn children(&self) -> Vec<(Step, &Self)> {
        match self {
            Self::Scalar(_) => Vec::new(),
            Self::Array(elements) => (0..).map(Step::Index).zip(elements).collect(),
            Self::Object(members) => {
                members.iter().map(|(name, value)| (name.as_str().into(), value)).collect()
            }
        }
    }

    fn gather_paths(&self, own: Vec<Step>, paths: &mut Vec<Vec<Step>>) {
        if paths.len() < MAX_PATHS {
            paths.push(own.clone());
            for (step, child) in self.children() {
                child.gather_paths([&own[..], &[step]].concat(), paths);
            }
        }
    }

    fn is(&self, value: &Value<'_>) -> bool {
        match (self, value) {
            (Self::Scalar(Value::Float(own)), Value::Float(other)) => {
                own == other || own.is_nan() && other.is_nan()
            }
            // Decoders differ on whether `-0` is an integer.
            (Self::Scalar(Value::Float(own)), Value::Int(0)) => *own == 0.0,
            (Self::Scalar(own), _) => own == value,
            (Self::Array(own), Value::List(list)) => {
                own.len() == list.iter().len()
                    && own.iter().zip(list.iter()).all(|(own, element)| match own {
                        Self::Scalar(_) => own.is(&element),
                        _ => element == Value::Opaque,
                    })
            }
            (Self::Array(_), _) => false,
            (Self::Object(_), _) => *value == Value::Opaque,
        }
    }
}

/// Panics unless `format` takes the payload just if there is a `model`, and finds the same in it,
/// whichever fields are wanted.
pub fn check(format: &dyn Format, content_type: &str, payload: &[u8], model: Option<&Model>) {
    let mut properties = PropertiesBuf::default();
    properties.push(Property::ContentType(content_type));
    let publisher = Rc::default();
    let event = Event::new("t", properties.view(), payload, &publisher, Envelope::default());

    let mut paths = vec![vec!["a".into(), 0.into()], vec![0.into(), "a".into()]];
    if let Some(model) = model {
        model.gather_paths(Vec::new(), &mut paths);
    }
    for wanted in [&paths[..], &paths[..1], &paths[paths.len() - 1..]] {
        let mut reader = Reader::default();
        let field = |path: &Vec<Step>| Field::new(Source::Data, path.clone());
        let ids: Vec<_> = wanted.iter().map(|path| reader.add(&field(path))).collect();
        let watched = Watched { format, has_taken: Cell::new(false) };
        let row = reader.read(&event, &watched, START);
        assert_eq!(watched.has_taken.get(), model.is_some(), "{model:?}");
        for (path, id) in wanted.iter().zip(ids) {
            let (found, expected) = (row.value(id), model.and_then(|model| model.at(path)));
            let agrees = expected.map_or(found == Value::Null, |expected| expected.is(&found));
            assert!(agrees, "{path:?} is {found:?}, and not {expected:?}");
        }
    }
}

/// A reader does not say whether its format took the payload.
struct Watched<'a> {
    format: &'a dyn Format,
    has_taken: Cell<bool>,
}

impl Format for Watched<'_> {
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        self.has_taken.set(self.format.read(event, sink));
        self.has_taken.get()
    }
}
