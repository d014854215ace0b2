//! Routing by content: a core that serves subscriptions with a `where`, and the selector that
//! compiles them.
//!
//! The index only nominates, and the evaluator defines the answer. It is spared where the index's
//! own tests are known to say the same.

mod bucket;
mod compiler;
mod entry;
mod filing;
mod footprint;
mod holders;
mod index;
mod key;
mod payers;
mod plan;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use foldhash::HashMap;

use self::compiler::Compiler;
use self::index::SCANNED;
pub use self::index::{Filed, Index};
use crate::plugin::{Context, Core, Cost, Env, Feature, Interest, Lifecycle, Selector, Service};
use crate::query::filter::{Filter, Format};
use crate::query::index::Shapes;
use crate::query::stream::Selection;
use crate::types::event::Event;
use crate::types::ids::SessionId;
use crate::types::keys::Keys;
use crate::types::refusal::{Cause, Refusal, StartError};
use crate::types::route::Route;
pub use crate::types::settings::Content as Settings;

/// A core that serves every subscription, and is the only one for those with a filter.
pub struct Content {
    index: Index<Rc<dyn Format>>,
    compiler: Compiler,
    scanned_per_client: usize,
    /// The sum of the [weights](Filed::weight) of each client's filters.
    weights: HashMap<SessionId, usize>,
    shapes: Shapes,
}

impl Feature<Settings> for Content {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        env.dialects.operator_memory = settings.operator_memory;
        Ok(Self {
            index: Index::new(env.dialects.format()),
            compiler: Compiler::new(env.dialects.clone()),
            scanned_per_client: settings.scanned_per_client,
            weights: HashMap::default(),
            shapes: Shapes::default(),
        })
    }
}

impl Content {
    /// Puts a route into the index, and says whether its client's filters now weigh too much.
    fn file(&mut self, on: &Interest<'_>, route: Route) -> bool {
        let Filed { weight, replaced } = match on.filter {
            Some(filter) => self.index.insert(on.topic, filter, route),
            None => self.index.insert_unfiltered(on.topic, route),
        };
        if let Some(old) = replaced {
            self.shapes.transfer(on.topic, old, route);
            self.subtract_weight(old.payer(), weight);
        }
        weight > 0 && {
            let total = self.weights.entry(route.payer()).or_default();
            *total += weight;
            *total > self.scanned_per_client.saturating_mul(SCANNED)
        }
    }

    fn subtract_weight(&mut self, payer: SessionId, weight: usize) {
        if let Some(total) = self.weights.remove(&payer).filter(|total| *total > weight) {
            self.weights.insert(payer, total - weight);
        }
    }
}

impl Service for Content {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Ended(session) => self.compiler.holders.forget(session),
            Lifecycle::CountMemory => self.compiler.holders.count(cx),
            _ => {}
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
        let selection = self.compiler.compile(keys, owner, cx)?;
        let memory = selection.filter.as_ref().map_or(0, |it| self.index.footprint(it))
            + selection.written.as_deref().map_or(0, footprint::of_operators);
        Ok(Selection { memory, ..selection })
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
        self.shapes.admit(on.topic, route)?;
        if !self.file(on, route) {
            return Ok(());
        }
        self.remove(on, route, cx);
        let message = format!(
            "too many filters that no index can tell apart: `content.scanned-per-client` is {}, \
             and a long filter counts as several; add an equality, a range or a prefix, or narrow \
             the topic",
            self.scanned_per_client
        );
        Err(Refusal::new(Cause::Limit, message))
    }

    fn update(&mut self, on: &Interest<'_>, route: Route) {
        self.file(on, route);
    }

    fn remove(&mut self, on: &Interest<'_>, route: Route, _: &mut Context<'_>) {
        self.shapes.remove(on.topic, route);
        let Some(filter) = on.filter else { return self.index.remove_unfiltered(on.topic, route) };
        self.compiler.forget(filter);
        let weight = self.index.remove(on.topic, filter, route);
        self.subtract_weight(route.payer(), weight);
    }

    #[inline]
    fn route(&mut self, event: &Event<'_>, found: &mut Vec<Route>, cx: &mut Context<'_>) {
        self.compiler.holders.relax(cx);
        let now = cx.now();
        self.index.route_for(cx, event, now, found);
    }
}
