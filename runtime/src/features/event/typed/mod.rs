//! The `typed` feature: the broker holds events and filters to the product's event types.

mod catalog;
mod known;
mod limits;

use self::catalog::Catalog;
use crate::plugin::{
    Commands, Context, Define, Env, Feature, InputFilter, Interest, Reply, SubscriptionCheck,
    Validator, Verdict,
};
use crate::types::event::Event;
pub use crate::types::event_type::EventType;
use crate::types::ids::SessionId;
use crate::types::json_text::{Object, read_string};
use crate::types::refusal::{Refusal, StartError};

/// Checks events and filters, and answers `types.list` and `types.schema`.
pub struct Typed(Catalog);

impl Feature for Typed {
    fn new((): &(), _: &mut Env) -> Result<Self, StartError> {
        Ok(Self(Catalog::new(&[])))
    }
}

impl Define<&[EventType]> for Typed {
    fn define(&mut self, types: &[EventType]) -> Result<(), StartError> {
        self.0 = Catalog::new(types);
        Ok(())
    }
}

impl InputFilter for Typed {
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<Verdict, Refusal> {
        self.0.check_event(event, cx).map(|()| Verdict::Pass)
    }
}

impl Validator for Typed {
    fn check_subscription(
        &mut self,
        it: &SubscriptionCheck<'_>,
        _: &Context<'_>,
    ) -> Result<(), Refusal> {
        let Interest { topic, filter } = it.interest;
        filter.map_or(Ok(()), |filter| self.0.check_subscription(topic, filter))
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
