//! What clients may do.

use super::Env;
use crate::types::event::{Event, Identity};

/// Decides what each client may do. Every authorizer of a product must agree.
///
/// Reads are judged at the one gate that all events pass on their way to a client, be they live,
/// retained, queued or fetched by a command. The gate stands before operators, shared groups and
/// mailboxes, so none of those can get round it.
pub trait Authorizer {
    /// Whether `client` may publish on `topic`. A will is judged when it is published.
    fn may_publish(&self, client: &Identity, topic: &str) -> bool;

    /// Whether `client` may read events on `topic`. For an event that has waited in a queue or a
    /// mailbox this is asked again, since a right can be taken away.
    fn may_read(&self, client: &Identity, topic: &str) -> bool;

    /// Whether `client` may read this event, on a topic that it [may read](Self::may_read). This too
    /// is asked again, if a client published the event.
    fn may_read_event(&self, _client: &Identity, _event: &Event<'_>) -> bool {
        true
    }

    /// Whether `client` may subscribe to the topic filter. If so, each event is still judged.
    fn may_subscribe(&self, _client: &Identity, _filter: &str) -> bool {
        true
    }

    /// Whether `client` may read any topic that `filter` matches. If not, its subscription stands
    /// and the log says that it will get nothing, so this only explains.
    fn may_read_any(&self, _client: &Identity, _filter: &str) -> bool {
        true
    }

    /// Whether `client` may run the command. One that administers the broker also needs a
    /// [grant](Self::grants).
    fn may_run(&self, _client: &Identity, _command: &str) -> bool {
        true
    }

    /// Whether `client` has the right to a command that administers the broker. One authorizer's
    /// grant is enough.
    fn grants(&self, _client: &Identity, _command: &str) -> bool {
        false
    }

    /// What it would take to be [granted](Self::grants) a command, for the refusal to say.
    fn way_to_grant(&self, _command: &str) -> Option<String> {
        None
    }

    /// What refusals call the source of this authorizer's rules. By default that is its name.
    fn source(&self) -> Option<&'static str> {
        None
    }

    /// Whether this authorizer has any rules now. While it has none, it is not asked.
    fn is_in_force(&self) -> bool {
        true
    }

    /// The [source](Self::source) of its rules for this client.
    #[doc(hidden)]
    fn source_for(&self, _client: &Identity) -> Option<&str> {
        self.source()
    }

    /// Whether its last no was only because it could not tell.
    #[doc(hidden)]
    fn has_failed(&self) -> bool {
        false
    }

    /// Whether it has any for this client, given that it is in force.
    #[doc(hidden)]
    fn has_rules_for(&self, _client: &Identity) -> bool {
        true
    }
}

impl Env {
    /// Adds the authorizer `name` to those that the gate asks.
    pub fn add_authorizer(&mut self, name: &'static str, authorizer: impl Authorizer + 'static) {
        self.authorizers.push((name, Box::new(authorizer)));
    }
}
