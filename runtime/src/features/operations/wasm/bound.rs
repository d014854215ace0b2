//! The arguments of a loaded operator that the broker evaluates for it.

use crate::query::filter::{Argument, Mistake, Value};
use crate::query::operator::{
    Arguments, Encoded, Extractor, FromArgument, Input, Key, PerKey, Saved,
};
use crate::query::stream::{Item, Results};
use crate::query::wasm::{Ask, KnownEvents, Reader, Role, Writer};
use crate::types::time::Time;

pub(super) enum Bound {
    Extractor(Box<Extractor>),
    Input(Input),
    PerKey(PerKey<Encoded>),
}

impl Bound {
    /// It gives `None` if the argument is left out, and its role needs one.
    pub fn new(
        argument: Option<Argument>,
        role: Role,
        call: &mut Arguments<'_, '_>,
    ) -> Option<Result<Self, Mistake>> {
        Some(match (role, argument) {
            (Role::PerKey, None) => Ok(Self::PerKey(PerKey::if_missing_from(call)?)),
            (Role::PerKey, Some(by)) => PerKey::read(by, call).map(Self::PerKey),
            (Role::Input, input) => Input::read(input?, call).map(Self::Input),
            (Role::Extractor, value) => {
                FromArgument::read(value?, call).map(Box::new).map(Self::Extractor)
            }
        })
    }

    pub fn deadline(&self) -> Option<Time> {
        match self {
            Self::Extractor(_) => None,
            Self::Input(input) => input.deadline(),
            Self::PerKey(values) => values.deadline(),
        }
    }

    /// Gives the stored state to the first `PerKey`, as a compiled operator does.
    pub fn restore(all: &mut [Self], saved: Saved) {
        if let Some(Self::PerKey(values)) = all.iter_mut().find(|it| matches!(it, Self::PerKey(_)))
        {
            values.restore(saved);
        }
    }

    pub fn answer(
        &mut self,
        ask: Ask,
        (message, answer): (&mut Reader<'_>, &mut Writer),
        known: &KnownEvents,
        out: &mut Results,
    ) -> Option<()> {
        let write_items = |answer: &mut Writer, items| {
            answer.list::<Item>(items, |answer, item| answer.item(&item, known));
        };
        match (self, ask) {
            (this, Ask::Deadline) => _ = answer.optional(this.deadline(), Writer::time),
            (Self::Extractor(extractor), Ask::Evaluate) => {
                let (now, item) = (message.time()?, message.item(known)?);
                if extractor.read(&item, now, |value| Some(_ = answer.value(value))).is_none() {
                    answer.value(&Value::Null);
                }
            }
            (Self::Extractor(extractor), Ask::Matches) => {
                let (now, event) = (message.time()?, message.shared(known)?);
                answer.byte(extractor.matches(&event.view(), now));
            }
            (Self::Input(input), Ask::PushInput) => {
                write_items(answer, input.push(&message.shared(known)?.view(), out));
            }
            (Self::Input(input), Ask::TickInput) => write_items(answer, input.tick(out)),
            (Self::PerKey(values), _) => answer_for(values, ask, (message, answer), known, out)?,
            _ => return None,
        }
        Some(())
    }
}

fn answer_for(
    values: &mut PerKey<Encoded>,
    ask: Ask,
    (message, answer): (&mut Reader<'_>, &mut Writer),
    known: &KnownEvents,
    out: &mut Results,
) -> Option<()> {
    let mut key = || message.value().map(|value| Key::exactly(&value));
    match ask {
        Ask::Get => answer.optional(values.get(&key()?).map(|it| it.0), Writer::bytes),
        Ask::Remove => answer.optional(values.remove(&key()?, out).map(|it| it.0), Writer::bytes),
        Ask::Set => {
            let (key, due) = (key()?, message.optional(Reader::time)?);
            values.hold(&key, Encoded(message.bytes()?.to_vec()), due, out);
            answer
        }
        Ask::Key => {
            let (now, item) = (message.time()?, message.item(known)?);
            answer.optional(values.key(&item, now), |answer, key| answer.value(&key.value()))
        }
        Ask::TakeDue => answer.list(values.take_due(out), |answer, (key, value)| {
            answer.value(&key.value()).bytes(value.0)
        }),
        _ => return None,
    };
    Some(())
}
