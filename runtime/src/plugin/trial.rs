//! The subscriptions that the broker makes for itself once it has started, which `--check` judges.

use super::Env;

/// A subscription that a sink or a bridge will make.
pub struct OwnSubscription {
    /// Whom it is for, as an error names that.
    pub(crate) owner: String,
    pub(crate) topic: String,
    /// Its `where`, or nothing.
    pub(crate) condition: String,
}

impl Env {
    pub(crate) fn note_own_subscription(&mut self, owner: String, topic: &str, condition: &str) {
        let (topic, condition) = (topic.to_owned(), condition.to_owned());
        self.own_subscriptions.push(OwnSubscription { owner, topic, condition });
    }

    /// What sinks and bridges will subscribe to.
    pub fn take_own_subscriptions(&mut self) -> Vec<OwnSubscription> {
        std::mem::take(&mut self.own_subscriptions)
    }
}
