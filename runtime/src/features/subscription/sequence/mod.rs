//! The `sequence` feature: events that follow one another or fail to, and sources that fall quiet.

mod matcher;
mod partials;
mod silence;
mod steps;

use crate::plugin::derive::AsOperator;
use crate::query::operator::{Arguments, Built, Operators};

/// Provides the operators `sequence` and `silence`.
#[derive(Default)]
pub struct Sequence((AsOperator<matcher::Parameters>, AsOperator<silence::Parameters>));

impl Operators for Sequence {
    fn build(&self, name: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built> {
        self.0.build(name, arguments)
    }

    fn explain_part(&self, name: &str) -> Option<&'static str> {
        (name == steps::ABSENT).then_some("`absent` can only be a whole step of a sequence")
    }
}
