//! Shared subscriptions: `$share/GROUP/FILTER` gives each event to one member of the group.

use crate::plugin::{Groups, Readiness, features_by_default};
use crate::query::index::{Exact, Positions, RouteSet, Table};
use crate::types::ids::SubscriptionId;
use crate::types::route::Route;

/// Members take turns. One that is behind or away is passed over while another is ready.
#[derive(Default)]
pub struct Shared {
    leads: Exact<Option<SubscriptionId>>,
    groups: Table<Group>,
    positions: Positions,
}

features_by_default!(Shared);

struct Group {
    lead: SubscriptionId,
    members: RouteSet,
    /// The position of the member whose turn is next.
    turn: usize,
}

fn hash(lead: SubscriptionId) -> u64 {
    (lead.index() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Groups for Shared {
    fn lead(&self, name: &str) -> Option<SubscriptionId> {
        *self.leads.get(name)?
    }

    fn join(&mut self, name: &str, lead: SubscriptionId, member: Route) {
        *self.leads.entry(name) = Some(lead);
        let found = || Group { lead, members: RouteSet::default(), turn: 0 };
        let group =
            self.groups.find_or_insert(hash(lead), |it| it.lead == lead, |it| hash(it.lead), found);
        self.positions.put(&mut group.members, member);
    }

    fn leave(&mut self, name: &str, member: SubscriptionId) {
        if let Some(lead) = self.lead(name)
            && let Some(group) = self.groups.find_mut(hash(lead), |it| it.lead == lead)
            && self.positions.remove(&mut group.members, member)
        {
            self.groups.remove(hash(lead), |it| it.lead == lead);
            self.leads.remove(name);
        }
    }

    fn members(&self, lead: SubscriptionId) -> &[Route] {
        self.groups
            .find(hash(lead), |it| it.lead == lead)
            .map_or(&[], |group| group.members.as_slice())
    }

    fn choose(
        &mut self,
        lead: SubscriptionId,
        mut rank: impl FnMut(Route) -> Option<Readiness>,
    ) -> Option<Route> {
        let group = self.groups.find_mut(hash(lead), |it| it.lead == lead)?;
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
