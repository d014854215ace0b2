//! From a subscription's keys to its filter and operators.

use std::rc::Rc;

use foldhash::HashMap;

use super::TOO_MUCH_WORK;
use crate::plugin::Context;
use crate::query::Dialects;
use crate::query::filter::{Fault, Filter, Language, MAX_LENGTH, Mistake, Reader};
use crate::query::operator::{Budget, BuildContext};
use crate::query::stream::Selection;
use crate::types::event::Event;
use crate::types::ids::SessionId;
use crate::types::keys::Keys;
use crate::types::refusal::{Cause, Refusal};
use crate::types::registry::Kind;

/// The selector of a product with the languages `L` and the operators `O`.
pub(super) struct Compiler {
    dialects: Dialects,
    /// Of the clients that have subscribed with an operator.
    budgets: HashMap<SessionId, Budget>,
    /// The filter that was last tried on a retained event, since the next will be too.
    replaying: Option<(Filter, Reader)>,
}

impl Compiler {
    pub fn new(dialects: Dialects) -> Self {
        Self { dialects, budgets: HashMap::default(), replaying: None }
    }

    /// The session has ended.
    pub fn forget(&mut self, session: SessionId) {
        self.budgets.remove(&session);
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

        let budget = self
            .budgets
            .get(&owner)
            .cloned()
            .unwrap_or_else(|| Budget::new(self.dialects.operator_memory));
        let build_cx = BuildContext {
            operators: &self.dialects.operators,
            format: &self.dialects.format(),
            registry,
            budget: &budget,
        };
        let selection = build_cx.compile(parsed.expr).map_err(refuse)?;
        if selection.operator.is_some() {
            self.budgets.insert(owner, budget);
        }
        let warning = parsed.warning.map(|slip| placed(slip).into());
        Ok(Selection { notify: parsed.notify.map(Box::from), warning, ..selection })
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
        let row = reader.read(event, &*self.dialects.format(), cx.now());
        row.report_if_hidden(filter, event);
        match filter.test(&row) {
            Err(Fault::TooMuchWork) => Err(TOO_MUCH_WORK),
            tested => Ok(tested == Ok(true)),
        }
    }
}
