//! The `sequence` feature: events that follow one another or fail to, and sources that fall quiet.

mod matcher;
mod partials;
mod silence;
#[cfg_attr(not(any(feature = "content", feature = "_rules")), path = "scanned_stage.rs")]
mod stage;
mod steps;
#[cfg_attr(not(feature = "_durable"), path = "no_stored.rs")]
mod stored;

use crate::plugin::derive::AsOperator;
use crate::plugin::{Env, Feature};
use crate::query::operator::{Arguments, Built, Operators};
use crate::types::refusal::StartError;

/// Provides the operators `sequence` and `silence`.
pub struct Sequence((AsOperator<matcher::Parameters>, AsOperator<silence::Parameters>));

impl Feature for Sequence {
    fn new((): &(), env: &mut Env) -> Result<Self, StartError> {
        Ok(Self((AsOperator::new(&(), env)?, AsOperator::new(&(), env)?)))
    }
}

impl Operators for Sequence {
    fn build(&self, name: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built> {
        self.0.build(name, arguments)
    }

    fn explain_part(&self, name: &str) -> Option<&'static str> {
        (name == steps::ABSENT).then_some("`absent` can only be a whole step of a sequence")
    }
}
