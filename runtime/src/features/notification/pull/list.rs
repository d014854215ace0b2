//! A page of the mailboxes that a client may use, which may be a few among very many.

use std::collections::BTreeMap;
use std::ops::Bound;

use foldhash::HashMap;
use serde::Serialize;

use super::mailbox::Mailbox;
use super::readers::MAX_REPLY_SIZE;
use crate::features::common::listings::must_stop;
use crate::features::common::request::{Items, to_json, to_raw};
use crate::plugin::Context;
use crate::types::ids::SessionId;

/// A `mailbox.list`, and how far it has come.
pub(super) struct MailboxList {
    after: Option<String>,
    page: Items,
}

#[derive(Serialize)]
struct Page<'a> {
    mailboxes: &'a Items,
    more: bool,
}

#[derive(Serialize)]
struct Summary<'a> {
    mailbox: &'a str,
    events: u64,
    bytes: u64,
    lost: u64,
    subscriptions: usize,
}

impl MailboxList {
    pub fn after(after: Option<String>) -> Self {
        Self { after, page: Items::default() }
    }

    /// Gives the reply, unless it runs out of time.
    pub fn go_on(
        &mut self,
        names: &BTreeMap<Box<str>, SessionId>,
        mailboxes: &HashMap<SessionId, Mailbox>,
        caller: SessionId,
        cx: &Context<'_>,
    ) -> Option<String> {
        let caller = cx.session(caller).identity();
        let from = self.after.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
        let rest = names.range::<str, _>((from, Bound::Unbounded));
        for (seen, (name, session)) in rest.enumerate() {
            let mailbox = &mailboxes[session];
            if mailbox.is_open_to(caller, cx) {
                if self.page.size() >= MAX_REPLY_SIZE {
                    return Some(to_json(&Page { mailboxes: &self.page, more: true }));
                }
                self.page.push(to_raw(&Summary {
                    mailbox: name,
                    events: mailbox.extent().count,
                    bytes: mailbox.extent().bytes,
                    lost: mailbox.lost(),
                    subscriptions: mailbox.holders.len(),
                }));
            }
            if must_stop(seen, cx) {
                self.after = Some(name.to_string());
                return None;
            }
        }
        Some(to_json(&Page { mailboxes: &self.page, more: false }))
    }
}
