//! The notification policy that sends each event as it comes.

use crate::plugin::{Pace, Policies, features_by_default};
use crate::types::refusal::Refusal;

/// Provides `notify=push`.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Push;

features_by_default!(Push);

impl Policies for Push {
    fn check(&self, name: &str, arguments: &str) -> Option<Result<Pace, Refusal>> {
        name.eq_ignore_ascii_case("push").then(|| match arguments {
            "" => Ok(Pace::Immediate),
            _ => Err(Refusal::invalid("`push` takes no arguments")),
        })
    }
}
