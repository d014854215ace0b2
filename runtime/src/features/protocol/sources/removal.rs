//! The unregistering of a whole branch. It is prepared in turns, and takes effect in one step.

use std::mem;

use super::directory::{Directory, Usage};
use super::records::{self, SOURCES};
use crate::plugin::Context;
use crate::storage::{Change, QueueId};
use crate::types::event::Identity;
use crate::types::refusal::Refusal;

/// The directory must not change while there is one.
pub(super) struct Removal {
    pub top: Box<str>,
    /// That of `top`, if it is an account.
    pub history: Option<QueueId>,
    /// Of the entries that it has been through.
    pub usage: Usage,
    /// The last of those.
    after: Box<str>,
    changes: Vec<Change>,
}

impl Removal {
    pub fn new(top: Box<str>, directory: &Directory) -> Self {
        let history = directory.get(&top).and_then(|entry| entry.history);
        let changes = Vec::from_iter(history.map(records::end_of).map(Change::Note));
        Self { top, history, usage: Usage::default(), after: Box::default(), changes }
    }

    /// Checks that `client` may remove each entry. Says whether it is through, or out of time.
    pub fn prepare(
        &mut self,
        client: &Identity,
        directory: &Directory,
        cx: &Context<'_>,
    ) -> Result<bool, Refusal> {
        let after = mem::take(&mut self.after);
        let mut rest = directory.branch(Some(&self.top), &after).peekable();
        while let Some(entry) = rest.next() {
            cx.authorize_publish(client, entry.card.topic())?;
            self.usage = [self.usage, entry.usage()].into_iter().sum();
            if cx.store_is_persistent() {
                self.changes.push(Change::Strike(SOURCES, entry.path().into()));
            }
            if rest.peek().is_some() && cx.is_out_of_time() {
                self.after = entry.path().into();
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What the store is to be given.
    pub fn take_changes(&mut self) -> Vec<Change> {
        mem::take(&mut self.changes)
    }
}
