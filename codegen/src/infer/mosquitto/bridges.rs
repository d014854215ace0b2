//! Mosquitto's `connection` sections.

use toml_edit::Array;

use super::conf::Directive;
use super::{Carried, because, set};
use crate::infer::needs::{Needs, Place};

/// Directives whose value is that of a bridge's key.
const AS_THEY_ARE: [(&str, &str); 7] = [
    ("remote_clientid", "client-id"),
    ("clientid", "client-id"),
    ("remote_username", "user"),
    ("username", "user"),
    ("bridge_cafile", "ca"),
    ("bridge_certfile", "cert"),
    ("bridge_keyfile", "key"),
];

#[derive(Default)]
pub(super) struct Bridges(Vec<Bridge>);

struct Bridge {
    name: String,
    place: Place,
    address: Option<String>,
    has_tls: bool,
    /// Of what goes out, and of what comes in.
    topics: [Array; 2],
    /// Local and remote. Those of its first topic must be those of all.
    prefixes: Option<[String; 2]>,
    qos: i64,
}

impl Bridges {
    /// Takes a directive, if it is about a bridge and has a counterpart.
    pub fn take(&mut self, directive: &Directive, needs: &mut Needs) -> Option<Carried> {
        if directive.name() != "connection" {
            return self.0.last_mut()?.take(directive, needs);
        }
        let name =
            directive.value.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let mut name = format!("{:.40}", name.trim_matches('-'));
        if !name.starts_with(char::is_alphabetic) || self.0.iter().any(|it| it.name == name) {
            name = format!("bridge-{}", self.0.len() + 1);
        }
        let place = directive.place.clone();
        let (address, has_tls, topics, prefixes, qos) = Default::default();
        let bridge = Bridge { name, place, address, has_tls, topics, prefixes, qos };
        // Mosquitto's defaults, which later directives replace.
        bridge.set(needs, "client-id", &directive.value, &directive.place);
        bridge.set(needs, "protocol", "mqtt311", &directive.place);
        self.0.push(bridge);
        Some(Ok(()))
    }

    pub fn finish(self, needs: &mut Needs) {
        self.0.into_iter().for_each(|bridge| bridge.finish(needs));
    }
}

impl Bridge {
    fn set(&self, needs: &mut Needs, key: &str, value: impl Into<toml_edit::Value>, place: &Place) {
        set(needs, &format!("bridge.{}.{key}", self.name), value, place);
    }

    fn take(&mut self, directive: &Directive, needs: &mut Needs) -> Option<Carried> {
        let Directive { place, value } = directive;
        self.has_tls |=
            matches!(directive.name(), "bridge_cafile" | "bridge_capath" | "bridge_psk")
                || directive.name() == "bridge_tls_use_os_certs" && directive.switch() != Ok(false);
        match directive.name() {
            "address" | "addresses" => {
                let words = directive.words();
                self.address = words.first().map(|it| match it.rsplit_once(':') {
                    Some((host, port)) if host.contains(':') && !host.starts_with('[') => {
                        format!("[{host}]:{port}")
                    }
                    Some(_) => (*it).to_owned(),
                    None => format!("{it}:1883"),
                });
                if words.len() > 1 {
                    return Some(Err("a bridge has one address, so only the first is used"));
                }
            }
            "topic" => return Some(self.topic(directive)),
            "remote_password" | "password" => {
                let file = format!("{}.password", self.name);
                self.set(needs, "password-file", &file, place);
                needs.left_out.push((
                    place.clone(),
                    format!("a product file holds no secret: write it to `{file}`"),
                ));
            }
            "bridge_protocol_version" => match directive.first_word() {
                "mqttv50" => self.set(needs, "protocol", "mqtt5", place),
                "mqttv311" => {}
                _ => return Some(Err("a bridge speaks MQTT 3.1.1 or 5")),
            },
            "keepalive_interval" => {
                self.set(needs, "keep-alive", format!("{}s", directive.first_word()), place)
            }
            // A bridge without a `ca` trusts the system's authorities.
            "bridge_tls_use_os_certs" => {}
            "cleansession" if directive.switch() == Ok(false) => {}
            name => {
                let (_, key) = AS_THEY_ARE.iter().find(|(known, _)| *known == name)?;
                self.set(needs, key, value, place);
            }
        }
        Some(Ok(()))
    }

    /// `topic PATTERN [[[out | in | both] QOS] LOCAL-PREFIX REMOTE-PREFIX]`
    fn topic(&mut self, directive: &Directive) -> Carried {
        let words = directive.words();
        let word = |at: usize| words.get(at).map_or("", |it| if *it == "\"\"" { "" } else { it });
        let ways = match word(1) {
            "" | "out" => 0..1,
            "in" => 1..2,
            "both" => 0..2,
            _ => return Err("its direction is not `out`, `in` or `both`"),
        };
        let prefixes = [word(3), word(4)].map(str::to_owned);
        if word(0).is_empty() || prefixes.iter().any(|it| !it.is_empty() && !it.ends_with('/')) {
            return Err("a bridge needs a topic filter, and prefixes that are whole levels");
        }
        if *self.prefixes.get_or_insert_with(|| prefixes.clone()) != prefixes {
            return Err("a bridge has one pair of prefixes: make another bridge for this topic");
        }
        self.qos |= i64::from(!matches!(word(2), "" | "0"));
        self.topics[ways].iter_mut().for_each(|list| list.push(word(0)));
        Ok(())
    }

    fn finish(self, needs: &mut Needs) {
        let Some(address) = self.address.as_ref().filter(|_| self.prefixes.is_some()) else {
            let own = format!("bridge.{}.", self.name);
            needs.settings.retain(|(name, ..)| !name.starts_with(&own));
            return needs.left_out.push((self.place, "it has no address, or no topic".to_owned()));
        };
        if self.has_tls {
            needs.feature("tls", format!("the {} has it", because(&self.place)));
        }
        let scheme = if self.has_tls { "tls://" } else { "" };
        self.set(needs, "address", format!("{scheme}{address}"), &self.place);
        self.set(needs, "qos", self.qos, &self.place);
        for (key, list) in ["out", "in"].into_iter().zip(&self.topics).filter(|it| !it.1.is_empty())
        {
            self.set(needs, key, list.clone(), &self.place);
        }
        let prefixes =
            ["local-prefix", "remote-prefix"].into_iter().zip(self.prefixes.iter().flatten());
        for (key, prefix) in prefixes.filter(|it| !it.1.is_empty()) {
            self.set(needs, key, prefix, &self.place);
        }
    }
}
