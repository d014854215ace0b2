//! Bounds how far one client's topic filters can lead an event through a trie.
//!
//! A filter's *shape* is its number of levels and the places of its wildcards. Of all the filters
//! with one shape, a topic follows at most one to each depth. So the levels of a client's distinct
//! shapes bound its part of every walk, whether or not anything matches.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;

use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::route::Route;
use crate::types::topics;

/// Filters of up to this many levels have few shapes between them, and are not counted.
const FEW_LEVELS: usize = 8;
const MAX_LEVELS_PER_CLIENT: usize = 16_384;

/// The shapes of each client's topic filters.
#[derive(Default)]
pub struct Shapes {
    /// How many subscriptions a client has with a shape, by the hash of that.
    uses: HashMap<(SessionId, u64), usize>,
    levels: HashMap<SessionId, usize>,
}

impl Shapes {
    /// Counts the topic filter of a new route, unless its client has too many shapes.
    pub fn admit(&mut self, filter: &str, route: Route) -> Result<(), Refusal> {
        if self.add(filter, route.payer()) <= MAX_LEVELS_PER_CLIENT {
            return Ok(());
        }
        self.remove(filter, route);
        Err(Refusal::limit(
            "too many long topic filters that differ in the places of their wildcards: one of each \
             kind may have 16384 levels in all",
        ))
    }

    /// Takes back an [`admit`](Self::admit).
    pub fn remove(&mut self, filter: &str, route: Route) {
        let Some((shape, levels)) = self.shape_of(filter) else { return };
        if subtract(&mut self.uses, (route.payer(), shape), 1) {
            subtract(&mut self.levels, route.payer(), levels);
        }
    }

    /// Counts a filter for the client that has taken over its shared group.
    pub fn transfer(&mut self, filter: &str, from: Route, to: Route) {
        self.remove(filter, from);
        self.add(filter, to.payer());
    }

    /// If the shape is new to the client, this gives the levels of all its shapes.
    fn add(&mut self, filter: &str, client: SessionId) -> usize {
        let Some((shape, levels)) = self.shape_of(filter) else { return 0 };
        let uses = self.uses.entry((client, shape)).or_default();
        *uses += 1;
        if *uses > 1 {
            return 0;
        }
        let total = self.levels.entry(client).or_default();
        *total += levels;
        *total
    }

    /// The hash of its shape and the number of its levels, if it counts.
    fn shape_of(&self, filter: &str) -> Option<(u64, usize)> {
        let levels = topics::has_wildcards(filter).then(|| topics::levels(filter).count());
        let levels = levels.filter(|levels| *levels > FEW_LEVELS)?;
        let mut state = self.uses.hasher().build_hasher();
        topics::levels(filter).for_each(|level| state.write_u8(1 + u8::from(level == "+")));
        Some((state.finish(), levels))
    }
}

/// Lowers a count, and says whether that has removed it.
fn subtract<K: Eq + std::hash::Hash>(counts: &mut HashMap<K, usize>, key: K, by: usize) -> bool {
    let rest = counts.remove(&key).filter(|count| *count > by);
    rest.map(|count| counts.insert(key, count - by)).is_none()
}
