//! The shared groups that have a connected member here. Only for those does this broker take a share.

use std::fmt::Write;

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use crate::plugin::{Context, Lifecycle};
use crate::storage::record::RecordWriter;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::topics;

/// A group, by its lead, gains its first connected member or loses its last.
pub(crate) enum PresenceChange {
    Present(SubscriptionId),
    Absent(SubscriptionId),
}

#[derive(Default)]
pub(crate) struct Presence(HashMap<SubscriptionId, HashMap<SubscriptionId, SessionId>>);

impl Presence {
    pub fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &Context<'_>) -> Vec<PresenceChange> {
        let (session, ids, stands) = match *event {
            Lifecycle::Subscribed(session, id) => (session, vec![id], true),
            Lifecycle::Unsubscribed(session, id) => (session, vec![id], false),
            Lifecycle::Connected(session, _) | Lifecycle::Disconnected(session, _) => {
                (session, cx.subscriptions_of(session).map(|it| it.id()).collect(), true)
            }
            _ => return Vec::new(),
        };
        let is_here = stands && cx.session(session).is_taken();
        let change = |id: SubscriptionId| {
            let lead = cx
                .subscription(id)
                .lead()
                .filter(|_| !topics::is_system(cx.subscription(id).topic()))?;
            let members = self.0.entry(lead).or_default();
            let was_present = !members.is_empty();
            _ = if is_here { members.insert(id, session) } else { members.remove(&id) };
            if members.is_empty() {
                self.0.remove(&lead);
                return was_present.then_some(PresenceChange::Absent(lead));
            }
            (!was_present).then_some(PresenceChange::Present(lead))
        };
        ids.into_iter().filter_map(change).collect()
    }

    /// The sessions of a group's connected members.
    #[cfg(feature = "jetstream")]
    pub fn members(&self, lead: SubscriptionId) -> impl Iterator<Item = SessionId> {
        self.0.get(&lead).into_iter().flat_map(|members| members.values().copied())
    }
}

/// What all brokers call a group. Members with other keys make another group.
pub(crate) fn name_of(lead: SubscriptionId, cx: &Context<'_>) -> String {
    let lead = cx.subscription(lead);
    let text = RecordWriter::default().bytes(lead.name());
    token_for(
        &lead
            .keys()
            .values()
            .fold(text, |text, key| text.optional(key, RecordWriter::bytes))
            .finish(),
    )
}

/// Whether [`name_of`] may have given it. The names that a server makes up are shorter.
#[cfg(feature = "jetstream")]
pub(crate) fn is_name(name: &str) -> bool {
    name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A short name for any text, which fits into a subject.
pub(crate) fn token_for(text: &[u8]) -> String {
    let mut token = String::new();
    Sha256::digest(text)[..16].iter().for_each(|byte| _ = write!(token, "{byte:02x}"));
    token
}
