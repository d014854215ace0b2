//! Inside a module: arguments that stay in the broker, which evaluates them when it is asked.

use super::{Arguments, Builder, FromArgument, Input};
use crate::query::filter::{Argument, Expr, Mistake, Value};
use crate::query::stream::{Item, Operator, Results};
use crate::query::wasm::imports::{KNOWN, ask, bind};
use crate::query::wasm::{Ask, Reader, Role, Writer};
use crate::types::event::Event;
use crate::types::time::Time;

/// An expression, with what it takes to evaluate it on an event: the `temp` of `avg: temp`.
pub struct Extractor(usize);

impl Extractor {
    /// What `convert` makes of its value for `item`, unless that is null or a fault.
    #[doc(hidden)]
    #[inline]
    pub fn read<T>(
        &mut self,
        item: &Item,
        now: Time,
        convert: impl FnOnce(&Value<'_>) -> Option<T>,
    ) -> Option<T> {
        ask(
            Ask::Evaluate,
            |out| write_item(out.count(self.0).time(now), item),
            |answer| answer.value().map(|it| (it != Value::Null).then(|| convert(&it))?),
        )
    }

    /// Whether it is true for `event`.
    pub fn matches(&mut self, event: &Event<'_>, now: Time) -> bool {
        ask(Ask::Matches, |out| write_event(out.count(self.0).time(now), event), |it| it.truth())
    }
}

impl FromArgument for Extractor {
    fn read(argument: Argument, _: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        Ok(Self(bind(argument.at, Role::Extractor)))
    }
}

impl Builder<'_> {
    pub(super) fn input(&mut self, _: Expr, argument: usize) -> Result<Input, Mistake> {
        Ok(Input::of_operator(Box::new(BoundInput(bind(argument, Role::Input)))))
    }
}

struct BoundInput(usize);

impl Operator for BoundInput {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        ask(Ask::PushInput, |it| write_event(it.count(self.0), event), |it| emit_all(it, out));
    }

    fn deadline(&self) -> Option<Time> {
        deadline_of(self.0)
    }

    fn tick(&mut self, out: &mut Results) {
        ask(Ask::TickInput, |it| it.count(self.0), |it| emit_all(it, out));
    }
}

pub(super) fn deadline_of(argument: usize) -> Option<Time> {
    ask(Ask::Deadline, |out| out.count(argument), |answer| answer.optional(Reader::time))
}

pub(super) fn write_item<'w>(out: &'w mut Writer, item: &Item) -> &'w mut Writer {
    KNOWN.with_borrow(|known| _ = out.item(item, known));
    out
}

fn write_event<'w>(out: &'w mut Writer, event: &Event<'_>) -> &'w mut Writer {
    KNOWN.with_borrow(|known| _ = out.shared(&event.share(), known));
    out
}

fn emit_all(answer: &mut Reader<'_>, out: &mut Results) -> Option<()> {
    KNOWN.with_borrow(|known| answer.list(|it| it.item(known).map(|item| out.emit(item)))).map(drop)
}
