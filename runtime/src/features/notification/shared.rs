//! Shared subscriptions: `$share/GROUP/FILTER` gives each event to one member of the group.

use foldhash::HashMap;

use crate::plugin::{Groups, Readiness, features_by_default};
use crate::query::index::{Positions, RouteSet};
use crate::types::ids::SubscriptionId;
use crate::types::route::Route;

/// Members take turns. One that is behind or away is passed over while another is ready.
#[derive(Default)]
pub struct Shared {
    leads: HashMap<Box<str>, SubscriptionId>,
    groups: HashMap<SubscriptionId, Group>,
    positions: Positions,
}

features_by_default!(Shared);

#[derive(Default)]
struct Group {
    members: RouteSet,
    /// The position of the member whose turn is next.
    turn: usize,
}

impl Groups for Shared {
    fn lead(&self, name: &str) -> Option<SubscriptionId> {
        self.leads.get(name).copied()
    }

    fn join(&mut self, name: &str, lead: SubscriptionId, member: Route) {
        self.leads.insert(name.into(), lead);
        self.positions.put(&mut self.groups.entry(lead).or_default().members, member);
    }

    fn leave(&mut self, name: &str, member: SubscriptionId) {
        if let Some(lead) = self.lead(name)
            && let Some(group) = self.groups.get_mut(&lead)
            && self.positions.remove(&mut group.members, member)
        {
            self.groups.remove(&lead);
            self.leads.remove(name);
        }
    }

    fn members(&self, lead: SubscriptionId) -> &[Route] {
        self.groups.get(&lead).map_or(&[], |group| group.members.as_slice())
    }

    fn choose(
        &mut self,
        lead: SubscriptionId,
        mut rank: impl FnMut(Route) -> Option<Readiness>,
    ) -> Option<Route> {
        let group = self.groups.get_mut(&lead)?;
        let members = group.members.as_slice();
        let turn = group.turn.min(members.len());
        let (mut best, mut chosen) = (None, None);
        for position in (turn..members.len()).chain(0..turn) {
            let readiness = rank(members[position]);
            if readiness > best {
                (best, chosen) = (readiness, Some(position));
            }
            if best == Some(Readiness::Ready) {
                break;
            }
        }
        group.turn = chosen? + 1;
        Some(members[chosen?])
    }
}
