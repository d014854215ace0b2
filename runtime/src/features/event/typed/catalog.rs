//! The event types of a product, by their topics.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::{Value, json};

use super::EventType;
use super::known::Known;
use super::limits::fits_as_tree;
use crate::plugin::Context;
use crate::query::filter::Expr;
use crate::query::schemas::{find_misfit, listed, shortened};
use crate::types::event::Event;
use crate::types::refusal::Refusal;
use crate::types::topics;

/// An event is checked in one piece. This is half a million values, and about 50 ms.
const LARGEST_TREE: u64 = 32 << 20;

pub(super) struct Catalog {
    /// In the order of their topics.
    types: Vec<Known>,
    root: Level,
}

/// A node of the tree of the types' topics.
#[derive(Default)]
struct Level {
    /// The position of the type whose topic ends here.
    known: Option<usize>,
    /// By name; or by `+`, for a level that a field fills.
    below: HashMap<&'static str, Level>,
}

impl Catalog {
    /// Of `types` and their ancestors.
    pub fn new(types: &[EventType]) -> Self {
        let all = types.iter().flat_map(|it| it.ancestry());
        let by_topic: BTreeMap<_, _> = all.map(|it| (it.topic, it)).collect();
        let mut root = Level::default();
        for (position, topic) in by_topic.keys().enumerate() {
            let end =
                topics::levels(topic).fold(&mut root, |at, it| at.below.entry(it).or_default());
            end.known = Some(position);
        }
        Self { types: by_topic.into_values().map(Known::new).collect(), root }
    }

    /// Holds an event to the type whose topic it has, or else to the nearest one above that.
    pub fn check_event(&self, event: &Event<'_>, cx: &Context<'_>) -> Result<(), Refusal> {
        if event.clears_retained() || topics::is_system(event.topic()) {
            return Ok(());
        }
        let Some(known) = self.root.nearest(Some(event.topic())).map(|at| &self.types[at]) else {
            return Ok(());
        };
        if !fits_as_tree(event.payload(), LARGEST_TREE.min(cx.memory_limit() / 8)) {
            return Err(Refusal::limit(
                "the event has too many values to check: their tree may take 32 MiB, and an eighth of \
                 `limits.memory`",
            ));
        }
        cx.spend_unknown();
        known.check(event.topic(), event.payload()).map_err(|why| {
            Refusal::invalid(format!("the event does not fit `{}`: {why}", known.name()))
        })
    }

    /// Holds a `where`, with its operators and with its functions bound, to the types on `topic`.
    pub fn check_subscription(&self, topic: &str, expr: &Expr) -> Result<(), Refusal> {
        let shapes = self.types.iter().map(Known::shape);
        match find_misfit(shapes, topic, expr, &|call| call.is_operator()) {
            Some(misfit) if misfit.is_certain => Err(Refusal::invalid(misfit.message)),
            _ => Ok(()),
        }
    }

    /// The reply to `types.list`.
    pub fn list(&self) -> Value {
        json!({"types": Value::from_iter(self.types.iter().map(Known::summary))})
    }

    /// The reply to `types.schema`.
    pub fn schema(&self, wanted: Option<&str>) -> Result<Value, Refusal> {
        let wanted = wanted.ok_or_else(|| Refusal::invalid("`type` must be a name or a topic"))?;
        let has_topic = |it: &&Known| it.template() == wanted || it.shape().topic == wanted;
        let named: Vec<_> = match self.types.iter().find(has_topic) {
            Some(known) => vec![known],
            None => self.types.iter().filter(|known| known.name() == wanted).collect(),
        };
        let [known] = named[..] else {
            let (wanted, topics) =
                (shortened(wanted), listed(self.types.iter().map(Known::template)));
            let count = if named.is_empty() { "no" } else { "more than one" };
            return Err(Refusal::invalid(format!(
                "{count} type is called `{wanted}`; the types are {topics}"
            )));
        };
        let mut reply = known.summary();
        reply["schema"] = known.shape().schema.clone();
        Ok(reply)
    }
}

impl Level {
    /// The deepest type on the way that the `rest` of a topic takes from here. The compiler has seen
    /// to it that no topic has two unrelated types.
    fn nearest(&self, rest: Option<&str>) -> Option<usize> {
        let deeper = rest.map(topics::first_level).and_then(|(level, rest)| {
            [level, "+"].into_iter().find_map(|name| self.below.get(name)?.nearest(rest))
        });
        deeper.or(self.known)
    }
}
