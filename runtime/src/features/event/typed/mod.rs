//! The `typed` feature: the broker holds events and filters to the product's event types.

mod catalog;
mod known;
mod limits;

use std::rc::Rc;

use self::catalog::Catalog;
pub use crate::events::support::EventType;
use crate::kernel::{Context, SessionId};
use crate::plugin::{Command, InputFilter, Interest, Lifecycle, Reply, Service, Verdict};
use crate::types::event::Event;
use crate::types::ids::SessionId;
use crate::types::json_text::{Object, read_string};
use crate::types::refusal::Refusal;

/// Checks events and filters, and answers `types.list` and `types.schema`. Clones share the types.
#[derive(Clone)]
pub struct Typed(Rc<Catalog>);

impl Typed {
    /// Knows `types` and their ancestors.
    pub fn new(types: &[EventType]) -> Self {
        Self(Rc::new(Catalog::new(types)))
    }
}

impl InputFilter for Typed {
    fn inbound(&mut self, event: &Event<'_>, _: &mut Context) -> Result<Verdict, Refusal> {
        self.0.check_event(event).map(|()| Verdict::Pass)
    }
}

impl Service for Typed {
    fn check_interest(&mut self, on: &Interest<'_>, _: &Context) -> Result<(), Refusal> {
        on.filter.map_or(Ok(()), |expr| self.0.check_subscription(on.topic, expr))
    }
}

impl Commands for Typed {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        _: SessionId,
        _: &mut Context<'_>,
    ) -> Option<Reply> {
        let reply = match name {
            "types.list" => Ok(self.0.list()),
            "types.schema" => self.0.schema(request.get("type").and_then(read_string).as_deref()),
            _ => return None,
        };
        Some(reply.map(|json| json.to_string()))
    }
}
