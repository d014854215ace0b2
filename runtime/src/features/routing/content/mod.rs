//! Routing by content: a core that serves subscriptions with a `where`, and the selector that
//! compiles them.
//!
//! The index only nominates, and the evaluator defines the answer. It is spared where the index's
//! own tests are known to say the same.

mod bucket;
mod compiler;
mod entry;
mod filing;
mod index;
mod key;
mod plan;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use foldhash::HashMap;

use self::compiler::Compiler;
pub use self::index::Index;
use crate::plugin::{Context, Core, Cost, Env, Feature, Interest, Lifecycle, Selector, Service};
use crate::query::filter::{Filter, Format};
use crate::query::stream::Selection;
use crate::types::event::Event;
use crate::types::ids::SessionId;
use crate::types::keys::Keys;
use crate::types::refusal::{Cause, Refusal, StartError};
use crate::types::route::Route;
pub use crate::types::settings::Content as Settings;

const TOO_MUCH_WORK: &str = "its filters would search more than 64 MiB of text";

/// A core that serves every subscription, and is the only one for those with a filter.
pub struct Content {
    index: Index<Rc<dyn Format>>,
    compiler: Compiler,
    scanned_per_client: usize,
    /// How many scanned filters each client has. A shared group's count for its founder.
    scanned: HashMap<SessionId, usize>,
}

impl Feature<Settings> for Content {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        env.dialects.operator_memory = settings.operator_memory;
        Ok(Self {
            index: Index::new(env.dialects.format()),
            compiler: Compiler::new(env.dialects.clone()),
            scanned_per_client: settings.scanned_per_client,
            scanned: HashMap::default(),
        })
    }
}

impl Service for Content {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, _: &mut Context<'_>) {
        if let Lifecycle::Ended(session) = *event {
            self.compiler.forget(session);
        }
    }
}

impl Selector for Content {
    fn compile(
        &mut self,
        keys: &Keys,
        owner: SessionId,
        cx: &Context<'_>,
    ) -> Result<Selection, Refusal> {
        self.compiler.compile(keys, owner, cx)
    }

    fn passes(
        &mut self,
        filter: &Filter,
        event: &Event<'_>,
        cx: &Context<'_>,
    ) -> Result<bool, &'static str> {
        self.compiler.passes(filter, event, cx)
    }
}

impl Core for Content {
    fn cost(&self, _: &Interest<'_>) -> Option<Cost> {
        Some(Cost(30))
    }

    fn insert(
        &mut self,
        on: &Interest<'_>,
        route: Route,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let Some(filter) = on.filter else {
            self.index.insert_unfiltered(on.topic, route);
            return Ok(());
        };
        if !self.index.insert(on.topic, filter, route) {
            return Ok(());
        }
        let (count, limit) =
            (self.scanned.entry(route.payer()).or_default(), self.scanned_per_client);
        *count += 1;
        if *count <= limit {
            return Ok(());
        }
        self.remove(on, route, cx);
        let message = format!(
            "too many filters that no index can tell apart: `content.scanned-per-client` is \
             {limit}; add an equality, a range or a prefix, or narrow the topic"
        );
        Err(Refusal::new(Cause::Limit, message))
    }

    fn update(&mut self, on: &Interest<'_>, route: Route) {
        match on.filter {
            Some(filter) => _ = self.index.insert(on.topic, filter, route),
            None => self.index.insert_unfiltered(on.topic, route),
        }
    }

    fn remove(&mut self, on: &Interest<'_>, route: Route, _: &mut Context<'_>) {
        let Some(filter) = on.filter else { return self.index.remove_unfiltered(on.topic, route) };
        if self.index.remove(on.topic, filter, route)
            && let Some(count) = self.scanned.remove(&route.payer()).filter(|count| *count > 1)
        {
            self.scanned.insert(route.payer(), count - 1);
        }
    }

    #[inline]
    fn route(&mut self, event: &Event<'_>, found: &mut Vec<Route>, cx: &mut Context<'_>) {
        self.index.route(event, cx.now(), found);
        while let Some(route) = self.index.pop_overworked() {
            match route.session() {
                Some(session) => cx.count_drop(session, TOO_MUCH_WORK),
                None => log::warn!("a shared group missed an event: {TOO_MUCH_WORK}"),
            }
        }
    }
}
