//! Puts the events of sources into their accounts' histories.

use std::rc::Rc;

use super::inspector::clears_retained;
use super::{Settings, Shared, records};
use crate::plugin::derive::Services;
use crate::plugin::{Context, Lifecycle, SavedSession, Service};
use crate::storage::{QueueId, StoreError};
use crate::types::event::Event;
use crate::types::refusal::Refusal;

/// Keeps each event of a source, and restores the directory and the histories at the start.
pub struct Recorder(Rc<Shared>);

impl Recorder {
    /// It shares the histories with the [`Desk`](super::Desk) that has the same `services`.
    pub fn new(settings: &Settings, services: &Services) -> Self {
        Self(Shared::find(settings, services))
    }

    #[inline]
    fn history_for(&self, event: &Event<'_>) -> Option<QueueId> {
        let source = self.0.source_of(event.topic()).filter(|_| !clears_retained(event))?;
        self.0.directory.borrow().history_of(source)
    }
}

impl Service for Recorder {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Written(batch, result) => {
                self.0.histories.borrow_mut().finish_appends(batch, result.is_ok(), cx);
            }
            Lifecycle::Read(id, page) => self.0.histories.borrow_mut().take_listing(id, page, cx),
            _ => {}
        }
    }
}

impl Service for Recorder {
    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        for entry in records::load(cx)? {
            if let Some(queue) = entry.history {
                self.0.histories.borrow_mut().open(queue, entry.path(), cx);
            }
            self.0.directory.borrow_mut().put(entry);
        }
        Ok(Vec::new())
    }

    #[inline]
    fn check(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let Some(queue) = self.history_for(event) else { return Ok(()) };
        self.0.histories.borrow().check_room(queue, cx)
    }

    #[inline]
    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        if let Some(queue) = self.history_for(event) {
            self.0.histories.borrow_mut().append(queue, event, cx);
        }
    }
}
