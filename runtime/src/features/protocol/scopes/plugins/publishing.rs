//! The built-in publishing policies.

use std::time::Duration;

use brokersmith_macros::Plugin;

use crate::plugin::derive::{PublishingPolicy, Timing};
use crate::query::operator::Extractor;
use crate::types::event::Event;
use crate::types::time::Time;

/// One parent gets only the events that meet a condition: `to('alarms', when: severity > 3)`.
#[derive(Plugin)]
#[plugin(publishing_policy)]
pub struct To {
    #[plugin(argument)]
    parent: String,
    #[plugin(key)]
    when: Extractor,
}

impl PublishingPolicy for To {
    fn publishes_to(&mut self, event: &Event<'_>, parent: &str, now: Time) -> bool {
        parent != self.parent || self.when.decide(event, now) == Some(true)
    }

    fn parent(&self) -> Option<&str> {
        Some(&self.parent)
    }
}

/// Events leave so much later: `delay(5s)`.
#[derive(Plugin)]
#[plugin(publishing_policy)]
pub struct Delay {
    #[plugin(argument)]
    span: Duration,
    #[plugin(key)]
    when: Option<Extractor>,
}

impl PublishingPolicy for Delay {
    fn timing(&mut self, event: &Event<'_>, now: Time) -> Timing {
        if is_meant(&mut self.when, event, now) { Timing::At(now + self.span) } else { Timing::Now }
    }
}

/// Events wait for one that meets a condition: `hold(until: status = 'passed')`.
#[derive(Plugin)]
#[plugin(publishing_policy)]
pub struct Hold {
    #[plugin(key)]
    until: Extractor,
    #[plugin(key)]
    when: Option<Extractor>,
    #[plugin(key)]
    at_most: Option<Duration>,
}

impl PublishingPolicy for Hold {
    fn timing(&mut self, event: &Event<'_>, now: Time) -> Timing {
        if self.until.decide(event, now) == Some(true) {
            Timing::Release
        } else if is_meant(&mut self.when, event, now) {
            self.at_most.map_or(Timing::Hold, |span| Timing::At(now + span))
        } else {
            Timing::Now
        }
    }
}

/// In doubt it is, so that nothing leaves early for being unreadable.
fn is_meant(when: &mut Option<Extractor>, event: &Event<'_>, now: Time) -> bool {
    when.as_mut().is_none_or(|when| when.decide(event, now) != Some(false))
}
