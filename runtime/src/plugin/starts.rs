//! What users' plug-ins do once all features have been made.

use super::Env;
use crate::types::refusal::StartError;

type Start = Box<dyn FnOnce() -> Result<(), StartError>>;

#[derive(Default)]
pub(crate) struct Starts {
    /// They start first, since the others may use a service as they start.
    pub services: Vec<Start>,
    pub others: Vec<Start>,
    pub subscriptions: Vec<SinkSubscription>,
}

/// A subscription that the broker makes for a sink once it has started.
pub struct SinkSubscription {
    pub(crate) sink: &'static str,
    pub(crate) topic: String,
    /// Its `where`, or nothing.
    pub(crate) condition: String,
}

impl Starts {
    pub fn run(&mut self) -> Result<(), StartError> {
        self.services.drain(..).chain(self.others.drain(..)).try_for_each(|start| start())
    }
}

impl Env {
    /// What the sinks will subscribe to, for `--check` to judge.
    pub fn take_sink_subscriptions(&mut self) -> Vec<SinkSubscription> {
        std::mem::take(&mut self.starts.subscriptions)
    }
}
