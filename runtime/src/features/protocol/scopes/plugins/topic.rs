//! The mapping of topics.

use brokersmith_macros::Plugin;

use crate::plugin::Verdict;
use crate::plugin::derive::Mapping;
use crate::types::event::Event;
use crate::types::refusal::Refusal;
use crate::types::time::Time;
use crate::types::topics;

/// Moves the events on one topic filter to another: `topic('alarms/#', 'line1/alarms/#')`.
#[derive(Plugin)]
#[plugin(mapping, check = Self::check)]
pub struct Topic {
    #[plugin(argument)]
    from: String,
    #[plugin(argument)]
    to: String,
}

fn is_wildcard(level: &&str) -> bool {
    matches!(*level, "+" | "#")
}

impl Topic {
    fn check(&self) -> Result<(), &str> {
        let both = [&self.from, &self.to];
        if both.iter().any(|it| topics::check_filter(it).is_err() || topics::is_system(it)) {
            return Err("takes two topic filters, neither of which begins with `$`");
        }
        let [from, to] = both.map(|filter| topics::levels(filter).filter(is_wildcard));
        if from.eq(to) {
            Ok(())
        } else {
            Err("needs the same wildcards on both sides, in one order")
        }
    }
}

impl Mapping for Topic {
    fn map(&mut self, event: &Event<'_>, _: Time) -> Result<Verdict, Refusal> {
        if !topics::matches(&self.from, event.topic()) {
            return Ok(Verdict::Pass);
        }
        let (mut rest, mut taken) = (Some(event.topic()), Vec::new());
        for wanted in topics::levels(&self.from) {
            let (level, after) = rest.map(topics::first_level).unzip();
            taken.extend(is_wildcard(&wanted).then_some(if wanted == "#" { rest } else { level }));
            rest = after.flatten();
        }
        // `a/#` also matches `a`, and then stands for no level at all.
        let mut taken = taken.into_iter();
        let fill = |level| if is_wildcard(&level) { taken.next().flatten() } else { Some(level) };
        let topic = Vec::from_iter(topics::levels(&self.to).filter_map(fill)).join("/");
        if !(1..=usize::from(u16::MAX)).contains(&topic.len()) {
            return Err(Refusal::invalid("its new topic would be empty or too long"));
        }
        let (properties, payload) = (event.properties(), event.payload());
        let moved = Event::new(&topic, properties, payload, event.publisher(), *event.envelope());
        Ok(Verdict::Replace(moved.share()))
    }

    fn rewrites(&self) -> Option<(&str, &str)> {
        Some((&self.from, &self.to))
    }
}
