//! `silence(filter, for: 30s, by: key)`.

use std::time::Duration;

use brokersmith_macros::Plugin;

use crate::query::operator::{Arguments, Built, By, Charge, Draft, Input, Items, Keyed, State};
use crate::query::stream::{Item, Operator, Results};
use crate::types::event::Event;
use crate::types::time::{Time, earliest};

/// A source that has fallen quiet.
#[derive(Plugin)]
#[plugin(operator, name = "silence", build = Silence::build)]
pub(super) struct Parameters {
    #[plugin(argument)]
    filter: Input,
    #[plugin(key = "for")]
    quiet_for: Duration,
    #[plugin(key)]
    by: By,
}

/// Fires once for a key that falls quiet, and then forgets it until it returns.
struct Silence {
    parameters: Parameters,
    keys: Keyed<Option<LastHeard>>,
}

struct LastHeard {
    item: Item,
    quiet_at: Time,
    charge: Charge,
}

impl State for Option<LastHeard> {
    fn oldest(&self) -> Option<&Charge> {
        self.as_ref().map(|heard| &heard.charge)
    }

    fn deadline(&self) -> Option<Time> {
        self.as_ref().map(|heard| heard.quiet_at)
    }
}

impl Silence {
    fn build(parameters: Parameters, arguments: &mut Arguments<'_, '_>) -> Built {
        Ok(Box::new(Self { parameters, keys: Keyed::new(arguments.budget()) }))
    }

    fn hear(&mut self, items: Items, out: &mut Results) {
        let quiet_at = out.now() + self.parameters.quiet_for;
        for item in items {
            let Some(key) = self.parameters.by.key(&item, out.now()) else { continue };
            self.keys.update(&key, out, |heard, budget, _| {
                *heard = Some(LastHeard { charge: budget.overdraw(item.size()), item, quiet_at });
            });
        }
    }
}

impl Operator for Silence {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        let items = self.parameters.filter.push(event, out);
        self.hear(items, out);
    }

    fn deadline(&self) -> Option<Time> {
        earliest(self.keys.deadline(), self.parameters.filter.deadline())
    }

    fn tick(&mut self, out: &mut Results) {
        self.keys.tick(out, |key, heard, out| {
            if let Some(LastHeard { item, .. }) = heard.take() {
                Draft::default()
                    .value("key", &key.value())
                    .events_as_read([&item])
                    .emit(&item, out);
            }
        });
        let items = self.parameters.filter.tick(out);
        self.hear(items, out);
    }
}
