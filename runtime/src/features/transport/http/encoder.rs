//! Events as JSON. A large one is written once for all the streams that get it.

use std::rc::Rc;

use bytes::Bytes;

use super::WriteEvent;
use crate::query::operator::json::write_event;
use crate::types::event::{Event, SharedEvent};

/// An event of this size or more is shared.
const LARGE: u64 = 8 << 10;

#[derive(Default)]
pub(super) struct Encoder {
    scratch: String,
    /// The last large event of this turn.
    event: Option<SharedEvent>,
    /// Its plain form and its form as a CloudEvent, each with whether it has refused to be one.
    forms: [Option<(Rc<Bytes>, bool)>; 2],
}

pub(super) enum Json<'a> {
    Small(&'a str),
    Large(&'a Rc<Bytes>),
}

impl Encoder {
    /// Writes an event with `special`, or else plainly, and says whether `special` has refused it.
    pub fn encode(&mut self, event: &Event<'_>, special: Option<WriteEvent>) -> (Json<'_>, bool) {
        if event.size() < LARGE {
            self.scratch.clear();
            let is_refused = write(&mut self.scratch, event, special);
            return (Json::Small(&self.scratch), is_refused);
        }
        let shared = event.share();
        if self.event.as_ref().is_none_or(|last| last.address() != shared.address()) {
            (self.event, self.forms) = (Some(shared), Default::default());
        }
        let (json, is_refused) =
            self.forms[usize::from(special.is_some())].get_or_insert_with(|| {
                let mut json = String::new();
                let is_refused = write(&mut json, event, special);
                (Rc::new(json.into_bytes().into_boxed_slice().into()), is_refused)
            });
        (Json::Large(json), *is_refused)
    }

    /// Lets go of the last large event.
    pub fn end_turn(&mut self) {
        (self.event, self.forms) = Default::default();
    }
}

fn write(json: &mut String, event: &Event<'_>, special: Option<WriteEvent>) -> bool {
    let is_written = special.is_some_and(|write| write(json, event));
    if !is_written {
        write_event(json, event);
    }
    special.is_some() && !is_written
}
