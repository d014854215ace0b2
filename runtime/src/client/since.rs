//! Where a subscription with `since` stands in the broker's history.

use std::sync::Mutex;

use super::Message;
use crate::types::sync::lock;

/// Shared by a subscription and the task that serves its connection.
#[derive(Debug)]
pub struct Since {
    /// What the application has given.
    start: String,
    progress: Mutex<Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    last_offset: Option<u64>,
    warning: Option<String>,
}

impl Since {
    pub fn new(start: String) -> Self {
        Self { start, progress: Mutex::default() }
    }

    /// The value with which to subscribe now.
    pub fn value(&self) -> String {
        lock(&self.progress)
            .last_offset
            .map_or_else(|| self.start.clone(), |offset| offset.to_string())
    }

    /// Notes an event that has arrived.
    pub fn advance(&self, message: &Message) {
        let mut progress = lock(&self.progress);
        progress.last_offset = progress.last_offset.max(message.offset());
    }

    /// Takes the reason string of a SUBACK that grants the subscription.
    pub fn take_reason(&self, reason: &str) {
        if !reason.is_empty() {
            log::warn!("the broker warns of a subscription with `since`: {reason}");
            lock(&self.progress).warning = Some(reason.to_owned());
        }
    }

    pub fn warning(&self) -> Option<String> {
        lock(&self.progress).warning.clone()
    }
}
