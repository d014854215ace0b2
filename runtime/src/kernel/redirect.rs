//! Passing the events that a member of a shared group leaves behind to another member.

use std::mem;

use super::crossing::group_key;
use super::{DeliveryRoles, Kernel, Product};
use crate::plugin::context::Action;
use crate::plugin::{Groups, Pace, Policies};
use crate::types::event::SharedEvent;
use crate::types::ids::SubscriptionId;
use crate::types::topics;

impl<P: Product> Kernel<P> {
    /// Sends an event from one member's queue to another member.
    pub(super) fn redirect(&mut self, key: &str, event: &SharedEvent) {
        if let Some(member) = self.next_member(key, event) {
            self.send_for(member, &event.view(), false);
        }
    }

    /// Offers an event that one member's policy held to another member's.
    pub(super) fn reoffer(&mut self, key: &str, event: &SharedEvent) {
        let Some(member) = self.next_member(key, event) else { return };
        match self.cx.subscription(member).pace {
            Pace::Immediate => self.send_for(member, &event.view(), false),
            Pace::Managed | Pace::Kept => {
                self.product.policies().offer(member, &event.view(), &mut self.cx)
            }
        }
    }

    /// Reoffers or drops what a policy has handed back of a subscription that is ending.
    pub(super) fn return_held(&mut self, id: SubscriptionId) {
        if self.cx.handed_back.is_empty() {
            return;
        }
        let subscription = self.cx.subscription(id);
        let session = subscription.route.session;
        let lead = subscription.lead.filter(|lead| self.product.groups().members(*lead).len() > 1);
        let key = lead.map(|lead| group_key(self.product.boundaries(), lead, session, &self.cx));
        for event in mem::take(&mut self.cx.handed_back) {
            match &key {
                Some(key) => self.cx.act(Action::Reoffer(key.clone(), event)),
                None => {
                    self.cx.count_drop(session, "its subscription ended while its policy held it")
                }
            }
        }
    }

    fn next_member(&mut self, key: &str, event: &SharedEvent) -> Option<SubscriptionId> {
        let (group, event) = (topics::in_key(key), &event.view());
        if let Some(boundaries) = self.product.boundaries() {
            boundaries.recall_for_scope_set(event, key.get(group.len() + 1..).unwrap_or_default());
        }
        let lead = self.product.groups().lead(group)?;
        let member = self.choose(self.cx.subscription(lead).route, event, true)?;
        // The group may have been founded again since, with another filter.
        let has_operator = self.cx.subscription(lead).has_operator();
        (has_operator || self.meets_filter(lead, event, member.session))
            .then_some(member.subscription)
    }
}
