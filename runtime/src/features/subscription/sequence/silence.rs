//! `silence(filter, for: 30s, by: key)`.

use std::time::Duration;

use brokersmith_macros::Plugin;

use crate::query::operator::{Arguments, Built, By, Charge, Draft, Input, Items, Keyed, State};
#[cfg(feature = "_durable")]
use crate::query::operator::{Key, Saved};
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
    /// When its state was restored. For a while before that, nothing could be heard.
    resumed_at: Time,
}

struct LastHeard {
    item: Item,
    quiet_at: Time,
    charge: Charge,
}

#[cfg(feature = "_durable")]
impl LastHeard {
    fn save(&self, key: &Key) {
        self.charge.save(|fields| _ = fields.put(key).put(&self.quiet_at).put(&self.item));
    }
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
        Ok(Box::new(Self {
            parameters,
            keys: Keyed::new(arguments.budget()),
            resumed_at: Time::default(),
        }))
    }

    /// A key whose time ran out while the broker was down gets all of it again.
    fn postponed(&self, quiet_at: Time) -> Time {
        if quiet_at > self.resumed_at {
            quiet_at
        } else {
            self.resumed_at + self.parameters.quiet_for
        }
    }

    fn hear(&mut self, items: Items, out: &mut Results) {
        let quiet_at = self.postponed(out.now() + self.parameters.quiet_for);
        for item in items {
            let Some(key) = self.parameters.by.key(&item, out.now()) else { continue };
            self.keys.update(&key, out, |heard, budget, _| {
                let last = LastHeard { charge: budget.overdraw(item.size()), item, quiet_at };
                #[cfg(feature = "_durable")]
                last.save(&key);
                *heard = Some(last);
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

    #[cfg(feature = "_durable")]
    fn restore(&mut self, saved: Saved) {
        self.resumed_at = saved.now();
        for part in saved {
            let Some((key, stored, item)) = part.fields().get::<(Key, Time, Item)>() else {
                continue;
            };
            let quiet_at = self.postponed(stored);
            let last = LastHeard { charge: part.adopt(item.size()), item, quiet_at };
            if quiet_at != stored {
                last.save(&key);
            }
            self.keys.restore(&key, |heard| *heard = Some(last));
        }
    }
}
