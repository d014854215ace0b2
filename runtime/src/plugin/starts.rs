//! What users' plug-ins do once all features have been made.

use crate::types::refusal::StartError;

type Start = Box<dyn FnOnce() -> Result<(), StartError>>;

#[derive(Default)]
pub(crate) struct Starts {
    /// They start first, since the others may use a service as they start.
    pub services: Vec<Start>,
    pub others: Vec<Start>,
}

impl Starts {
    pub fn run(&mut self) -> Result<(), StartError> {
        self.services.drain(..).chain(self.others.drain(..)).try_for_each(|start| start())
    }
}
