//! Mosquitto's directives about the whole broker, and what it offers unasked.

use std::path::Path;

use super::conf::Directive;
use super::directives::{Carried, harmless, without_counterpart};
use super::settings::{limit, set, try_set};
use crate::infer::needs::{Needs, Place};

/// Mosquitto's `max_queued_messages`, unless it is told another.
const QUEUE_LENGTH: i64 = 1000;
/// The largest that MQTT allows.
const PACKET_SIZE: i64 = 268_435_460;

pub(super) struct General<'d> {
    all: &'d [Directive],
    /// The settings that apply only if the product has `qos`.
    queues: Vec<(&'static str, Option<i64>, &'d Place)>,
}

impl<'d> General<'d> {
    pub fn new(all: &'d [Directive]) -> Self {
        Self { all, queues: Vec::new() }
    }

    fn last(&self, name: &str) -> Option<&'d Directive> {
        self.all.iter().rfind(|it| it.name() == name)
    }

    fn is(&self, name: &str, state: bool) -> bool {
        self.last(name).is_some_and(|it| it.switch() == Ok(state))
    }

    pub fn take(&mut self, directive: &'d Directive, needs: &mut Needs) -> Carried {
        let Directive { place, value, .. } = directive;
        let mut queue = |name, most: Option<i64>| -> Carried {
            most.map_or(Ok(()), |most| needs.check(name, &most.into()))?;
            self.queues.retain(|it| it.0 != name);
            self.queues.push((name, most, place));
            Ok(())
        };
        match directive.name() {
            "max_inflight_messages" => {
                queue("qos.max-in-flight", directive.limit()?.or(Some(65_535)))?
            }
            "max_queued_messages" => queue("qos.queue-length", directive.limit()?)?,
            "max_queued_bytes" => queue("qos.queue-size", directive.limit()?)?,
            "max_packet_size" | "message_size_limit" => {
                let most = directive.limit()?.unwrap_or(PACKET_SIZE).min(PACKET_SIZE);
                needs.check("mqtt.max-packet-size", &most.into())?;
                limit(needs, "mqtt.max-packet-size", most, place);
                if directive.name() == "message_size_limit" {
                    needs.note(
                        "`message_size_limit` now counts the whole packet, not just its payload.",
                    );
                }
            }
            "global_max_connections" => {
                if let Some(most) = directive.limit()? {
                    needs.check("mqtt.max-connections", &most.into())?;
                    limit(needs, "mqtt.max-connections", most, place);
                }
            }
            "retain_available" | "persistence" => _ = directive.switch()?,
            "sys_interval" if directive.number()? == 0 => {}
            "sys_interval" => {
                try_set(needs, "metrics.interval", format!("{}s", directive.number()?), place)?
            }
            "persistence_location" if !self.is("persistence", true) => {
                return harmless("`persistence` is off");
            }
            "persistence_location" => {
                // In a folder of its own, so that Mosquitto's file stays for a way back.
                let folder = Path::new(value).join("brokersmith");
                try_set(needs, "disk.path", folder.display().to_string(), place)?;
            }
            "persistent_client_expiration" => {
                try_set(needs, "sessions.expiry", expiry(directive.first_word())?, place)?;
                return harmless(
                    "it holds for MQTT 3.1.1; an MQTT 5 session lasts as long as it asks",
                );
            }
            "log_dest" if value == "stderr" => {}
            "log_type" if matches!(&**value, "all" | "debug") => {
                set(needs, "log.level", "debug", place)
            }
            _ => return without_counterpart(directive),
        }
        Ok(())
    }

    /// Adds what Mosquitto gives its clients unless it is told not to.
    pub fn finish(&self, has_qos: bool, needs: &mut Needs) {
        needs.feature("mqtt", "Mosquitto's protocol");
        for (feature, what, is_offered) in [
            ("topic", "wildcards", true),
            ("push", "events as they come", true),
            ("shared", "shared subscriptions", true),
            ("sessions", "persistent sessions", true),
            ("qos", "QoS 1 and 2", has_qos),
            ("retained", "retained messages", !self.is("retain_available", false)),
        ] {
            if is_offered {
                needs.feature(feature, format!("Mosquitto offers {what}"));
            }
        }
        if self.last("sys_interval").is_none() {
            needs.note("If anybody reads `$SYS` topics, add `metrics`.");
        }
        if let Some(persistence) = self.last("persistence").filter(|it| it.switch() == Ok(true)) {
            needs.feature("disk", persistence.place.to_string());
            needs.note("What Mosquitto has stored is not read: clients begin with new sessions.");
        }
        if has_qos {
            self.limit_queues(needs);
        }
    }

    fn limit_queues(&self, needs: &mut Needs) {
        for (name, most, place) in &self.queues {
            most.iter().for_each(|most| set(needs, name, *most, place));
        }
        if self.last("max_queued_messages").is_none() {
            needs.defaults.push(("qos.queue-length", QUEUE_LENGTH.into()));
        }
        needs.defaults.push(("sessions.overflow", "drop-oldest".into()));
        needs.note(
            "Mosquitto drops from a full queue, and so does `drop-oldest`. \
             `reject` refuses the publish instead.",
        );
    }
}

fn expiry(text: &str) -> Result<String, &'static str> {
    const DAY: u64 = 24 * 3600;
    let units =
        [('s', 1), ('h', 3600), ('d', DAY), ('w', 7 * DAY), ('m', 30 * DAY), ('y', 365 * DAY)];
    let seconds = units.into_iter().find_map(|(unit, seconds)| {
        text.strip_suffix(unit)?.parse::<u32>().ok().map(|count| u64::from(count) * seconds)
    });
    Ok(match seconds.ok_or("its value is no number followed by s, h, d, w, m or y")? {
        seconds if seconds % DAY == 0 => format!("{}d", seconds / DAY),
        seconds if seconds % 3600 == 0 => format!("{}h", seconds / 3600),
        seconds => format!("{seconds}s"),
    })
}
