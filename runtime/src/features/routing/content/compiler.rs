//! From a subscription's keys to its filter and operators.

use std::rc::Rc;

use super::holders::Holders;
use crate::features::common::operator_memory::OperatorMemory;
use crate::plugin::Context;
use crate::query::Dialects;
use crate::query::filter::{Filter, Language, MAX_LENGTH, Mistake, Reader};
use crate::query::operator::BuildContext;
use crate::query::stream::Selection;
use crate::query::work::{self, Work};
use crate::types::event::Event;
use crate::types::ids::SessionId;
use crate::types::keys::Keys;
use crate::types::refusal::{Cause, Refusal};
use crate::types::registry::Kind;

/// Compiles a `where` with the product's languages and operators, and tries it on retained events.
pub(super) struct Compiler {
    dialects: Dialects,
    /// Of the clients that have subscribed with an operator.
    pub holders: Holders,
    /// The filter that was last tried on a retained event, since the next will be too.
    replaying: Option<(Filter, Reader)>,
}

impl Compiler {
    pub fn new(dialects: Dialects) -> Self {
        Self { dialects, holders: Holders::default(), replaying: None }
    }

    pub fn compile(
        &mut self,
        keys: &Keys,
        owner: SessionId,
        cx: &Context<'_>,
    ) -> Result<Selection, Refusal> {
        let registry = cx.registry();
        let dialect =
            keys.dialect().unwrap_or_else(|| registry.default_dialect()).to_ascii_lowercase();
        let unknown = || registry.unknown(Kind::Language, &dialect);
        let Some(text) = keys.expression() else {
            return registry
                .provides(Kind::Language, &dialect)
                .then(Selection::default)
                .ok_or_else(unknown);
        };
        if text.len() > MAX_LENGTH {
            return Err(Refusal::invalid(format!("`where` is longer than {MAX_LENGTH} bytes")));
        }
        let placed = |mistake: Mistake| format!("in `where`: {}", mistake.in_text(text));
        let refuse = |mistake| Refusal::new(Cause::Invalid, placed(mistake));
        let parsed =
            self.dialects.languages.parse(&dialect, text).ok_or_else(unknown)?.map_err(refuse)?;

        let memory = self.holders.get(owner).cloned();
        let memory = memory.unwrap_or_else(|| OperatorMemory::new(self.dialects.operator_memory));
        let build_cx = BuildContext {
            operators: &self.dialects.operators,
            format: &self.dialects.format(),
            registry,
            budget: &memory.state,
        };
        let mut selection = build_cx.compile(parsed.expr).map_err(refuse)?;
        if selection.operator.is_some() {
            memory.add_backlog(&mut selection);
            self.holders.insert(owner, memory);
        }
        let warning = parsed.warning.map(|slip| placed(slip).into());
        Ok(Selection { notify: parsed.notify.map(Box::from), warning, ..selection })
    }

    /// Lets go of the filter that it keeps for retained events, if it is this one.
    pub fn forget(&mut self, filter: &Filter) {
        self.replaying.take_if(|(last, _)| last == filter);
    }

    pub fn passes(
        &mut self,
        filter: &Filter,
        event: &Event<'_>,
        cx: &Context<'_>,
    ) -> Result<bool, &'static str> {
        self.replaying.take_if(|(last, _)| !Rc::ptr_eq(last, filter));
        let (_, reader) =
            self.replaying.get_or_insert_with(|| (Rc::clone(filter), Reader::of(filter)));
        let tested = work::within(Work::UNLIMITED, || {
            reader.try_read(event, &*self.dialects.format(), cx.now()).is_some_and(|row| {
                row.report_if_hidden(filter, event);
                filter.matches(&row)
            })
        });
        cx.spend(tested.spent.in_slice());
        if tested.has_given_up {
            return Err("its filter would search more than 64 MiB of text");
        }
        Ok(tested.value)
    }
}
