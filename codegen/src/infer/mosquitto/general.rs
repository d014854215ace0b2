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
/// The least that `limits.memory` can be.
const LEAST_MEMORY: i64 = 16 << 20;
/// A longer `disk.sync` would lose more, and spare an SD card little more.
const LONGEST_SYNC_SECONDS: i64 = 5;

/// Each `log_type` that has a `log.level`, the most talkative first.
const LOG_LEVELS: [(&str, &str); 7] = [
    ("all", "debug"),
    ("debug", "debug"),
    ("information", "info"),
    ("notice", "info"),
    ("warning", "warn"),
    ("error", "error"),
    ("none", "error"),
];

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
            "global_max_clients" => {
                if let Some(most) = directive.limit()? {
                    try_set(needs, "sessions.max-count", most, place)?;
                    limit(needs, "mqtt.max-connections", most, place);
                    return harmless("it bounds connections and persistent sessions, each apart");
                }
            }
            "memory_limit" => {
                if let Some(most) = directive.limit()? {
                    try_set(needs, "limits.memory", most.max(LEAST_MEMORY), place)?;
                    if most < LEAST_MEMORY {
                        return harmless("`limits.memory` is at least 16MiB");
                    }
                }
            }
            "max_keepalive" => {
                try_set(needs, "mqtt.max-keep-alive", format!("{}s", directive.number()?), place)?
            }
            "autosave_on_changes" | "persistence" | "retain_available" => _ = directive.switch()?,
            "sys_interval" if directive.number()? == 0 => {}
            "sys_interval" => {
                try_set(needs, "metrics.interval", format!("{}s", directive.number()?), place)?
            }
            "autosave_interval" | "persistence_file" | "persistence_location"
                if !self.is("persistence", true) =>
            {
                return harmless("`persistence` is off");
            }
            "persistence_file" => _ = directive.text()?,
            // Whoever counts changes wants them saved soon, as they are by default.
            "autosave_interval" if self.is("autosave_on_changes", true) => {
                _ = directive.number()?
            }
            "autosave_interval" => {
                let seconds = directive.limit()?.unwrap_or(i64::MAX).min(LONGEST_SYNC_SECONDS);
                set(needs, "disk.sync", format!("{seconds}s"), place);
                needs.note(
                    "`autosave_interval` allows a crash to lose data, and so does `disk.sync`, \
                     which spares SD cards. Take it out to lose nothing that was acknowledged.",
                );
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
            "log_type" if LOG_LEVELS.iter().any(|it| it.0 == directive.first_word()) => {}
            "log_type" => return harmless("the log has levels only"),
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
            ("metrics", "`$SYS` topics", self.last("sys_interval").is_none()),
            ("config-file", "a configuration file", true),
        ] {
            if is_offered {
                needs.feature(feature, format!("Mosquitto offers {what}"));
            }
        }
        if has_qos {
            self.limit_queues(needs);
        }
        let types = self.all.iter().filter(|it| it.name() == "log_type");
        let most_talkative = LOG_LEVELS.into_iter().find_map(|(kind, level)| {
            Some((types.clone().find(|it| it.first_word() == kind)?, level))
        });
        if let Some((directive, level)) = most_talkative {
            set(needs, "log.level", level, &directive.place);
        }
    }

    /// With `persistence`, adds a store, and says how the broker `name` gets what Mosquitto's holds.
    pub fn persist(&self, name: &str, needs: &mut Needs) {
        let Some(persistence) = self.last("persistence").filter(|it| it.is_on()) else { return };
        needs.feature("disk", persistence.place.to_string());
        needs.feature("import-mosquitto", "it reads what Mosquitto has stored");
        let folder = self.last("persistence_location").map_or("", |it| &it.value);
        let file = self.last("persistence_file").map_or("mosquitto.db", |it| &it.value);
        // Mosquitto joins the two as text, even if the second begins with `/`.
        let path = match folder {
            "" => file.to_owned(),
            _ => format!("{}/{file}", folder.trim_end_matches('/')),
        };
        needs.to_do.push(format!(
            "Stop Mosquitto, and then bring its sessions and retained messages over: \
             {name} --import-mosquitto={}",
            shell_word(&path)
        ));
    }

    fn limit_queues(&self, needs: &mut Needs) {
        for (name, most, place) in &self.queues {
            most.iter().for_each(|most| set(needs, name, *most, place));
        }
        if self.last("max_queued_messages").is_none() {
            needs.defaults.push(("qos.queue-length", QUEUE_LENGTH.into()));
        }
        needs.defaults.push(("sessions.overflow", "drop-oldest".into()));
    }
}

fn shell_word(text: &str) -> String {
    if text.chars().all(|it| it.is_alphanumeric() || "/._-".contains(it)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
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
