//! Carries a `mosquitto.conf` over. Each directive becomes a feature or a setting, is what the
//! product does anyway, or is listed with the reason why not.

mod bridges;
mod conf;
mod listeners;

use std::path::Path;

use anyhow::Result;
use toml_edit::Value;

use self::bridges::Bridges;
use self::conf::Directive;
use self::listeners::Listeners;
use super::needs::{Needs, Place};

/// An error says why a directive is not carried over.
type Carried = Result<(), &'static str>;

/// What Mosquitto gives its clients, and the directive and value that take it away.
const OFFERS: [(&str, &str, (&str, &str)); 6] = [
    ("topic", "wildcards", ("", "")),
    ("push", "events as they come", ("", "")),
    ("shared", "shared subscriptions", ("", "")),
    ("sessions", "lasting sessions", ("", "")),
    ("qos", "QoS 1 and 2", ("max_qos", "0")),
    ("retained", "retained messages", ("retain_available", "false")),
];

pub(super) fn carry_over(file: &Path, needs: &mut Needs) -> Result<()> {
    let all = conf::read(file, needs)?;
    let last = |name: &str| all.iter().rfind(|it| it.name() == name).map(Directive::first_word);
    needs.feature("mqtt", "Mosquitto's protocol");
    for (feature, what, (directive, off)) in OFFERS {
        if last(directive) != Some(off) {
            needs.feature(feature, format!("Mosquitto offers {what}"));
        }
    }
    if last("sys_interval").is_none() {
        needs.note("If anybody reads `$SYS` topics, add `metrics`.");
    }

    let is_persistent = matches!(last("persistence"), Some("true" | "1"));
    let (mut listeners, mut bridges) = (Listeners::default(), Bridges::default());
    for directive in &all {
        let carried = (listeners.take(directive))
            .or_else(|| bridges.take(directive, needs))
            .unwrap_or_else(|| general(directive, is_persistent, needs));
        if let Err(why) = carried {
            needs.left_out.push((directive.place.clone(), why.to_owned()));
        }
    }
    listeners.finish(needs);
    bridges.finish(needs);
    Ok(())
}

/// Gives a setting a value, and needs the feature that it comes with.
fn set(needs: &mut Needs, name: &str, value: impl Into<Value>, place: &Place) {
    if let Some((feature, _)) = name.split_once('.').filter(|it| needs.model.feature(it.0).is_ok())
    {
        needs.feature(feature, because(place));
    }
    needs.settings.push((name.to_owned(), value.into(), place.clone()));
}

fn because(Place { file, line, directive }: &Place) -> String {
    format!("`{directive}` at {file}:{line}")
}

fn general(directive: &Directive, is_persistent: bool, needs: &mut Needs) -> Carried {
    let Directive { place, value } = directive;
    let has_qos = needs.has("qos");
    // Mosquitto takes 0 or -1 for no limit. Here, all has one.
    let mut limit = |name: &str, most: i64| -> Carried {
        let number = directive.number()?;
        set(needs, name, if number > 0 { number } else { most }, place);
        Ok(())
    };
    match directive.name() {
        "max_inflight_messages" | "max_queued_messages" | "max_queued_bytes" if !has_qos => {}
        "max_inflight_messages" => limit("qos.max-in-flight", 65_535)?,
        "max_queued_messages" => limit("qos.queue-length", 1_000_000_000)?,
        "max_queued_bytes" => limit("qos.queue-size", 1 << 40)?,
        "max_packet_size" | "message_size_limit" => {
            const SETTING: &str = "mqtt.max-packet-size";
            limit(SETTING, 268_435_460)?;
            // Both limits hold.
            let sizes = needs.settings.iter().filter(|it| it.0 == SETTING);
            let least = sizes.filter_map(|it| it.1.as_integer()).min();
            needs.settings.retain(|it| it.0 != SETTING || it.1.as_integer() == least);
            if directive.name() == "message_size_limit" {
                needs.note(
                    "`message_size_limit` now counts the whole packet, not just its payload.",
                );
            }
        }
        "max_topic_alias" => set(needs, "mqtt.topic-aliases", directive.number()?, place),
        "max_qos" if directive.number()? == 1 => return Err("`qos` brings QoS 1 and 2 together"),
        "max_qos" => directive.number().map(drop)?,
        "retain_available" | "per_listener_settings" => directive.switch().map(drop)?,
        "sys_interval" if directive.number()? == 0 => {}
        "sys_interval" => {
            set(needs, "metrics.interval", format!("{}s", directive.number()?), place)
        }
        "persistence" if directive.switch()? => {
            needs.feature("disk", because(place));
            needs.note("What Mosquitto has stored is not read: clients begin with new sessions.");
        }
        "persistence" => {}
        "persistence_location" if !is_persistent => return Err("`persistence` is off"),
        "persistence_location" => {
            // In a folder of its own, so that Mosquitto's file stays for a way back.
            let folder = Path::new(value).join("brokersmith");
            set(needs, "disk.path", &*folder.to_string_lossy(), place);
        }
        "persistent_client_expiration" => {
            set(needs, "sessions.expiry", expiry(directive.first_word())?, place)
        }
        "log_dest" if value == "stderr" => {}
        "log_type" if matches!(&**value, "all" | "debug") => {
            set(needs, "log.level", "debug", place)
        }
        other => return Err(why_not(other)),
    }
    Ok(())
}

fn expiry(text: &str) -> Result<String, &'static str> {
    let units = [('h', 1), ('d', 24), ('w', 7 * 24), ('m', 30 * 24), ('y', 365 * 24)];
    let hours = units.into_iter().find_map(|(unit, hours)| {
        text.strip_suffix(unit)?.parse::<u32>().ok().map(|count| u64::from(count) * hours)
    });
    let hours = hours.ok_or("its value is no number followed by h, d, w, m or y")?;
    Ok(if hours % 24 == 0 { format!("{}d", hours / 24) } else { format!("{hours}h") })
}

fn why_not(name: &str) -> &'static str {
    let begins = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
    match name {
        "user" | "pid_file" => "that is the service manager's job; the generated crate has a unit",
        "persistence_file" => "the store names its own file",
        "connection_messages" => "`log.level = \"info\"`, the default, logs connections",
        "include_dir" => "Mosquitto does not follow one in an included file either",
        "set_tcp_nodelay" => "it is always on",
        "mount_point" => "there is none; `scopes` keeps clients apart and maps their topics",
        "crlfile" => "there are no revocation lists; take the user's rights away",
        _ if begins(&["autosave_"]) => "what is acknowledged is synced; `disk.sync` relaxes that",
        _ if begins(&["log_"]) => "the log goes to stderr; see `log.level` and `log.format`",
        _ if begins(&["plugin", "auth_plugin", "auth_opt", "global_plugin"]) => {
            "Mosquitto's plug-ins do not load, so WHAT THIS ONE CHECKS IS NOT CHECKED"
        }
        _ if begins(&["psk_"]) => "`tls` takes certificates, not pre-shared keys",
        _ if begins(&["ciphers", "tls_", "dhparam"]) => {
            "`tls` has TLS 1.2 and 1.3, with fixed ciphers"
        }
        _ => "there is no such setting here",
    }
}
