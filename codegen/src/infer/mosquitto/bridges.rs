//! Mosquitto's `connection` sections.

use toml_edit::{Array, Value};

use super::conf::Directive;
use super::directives::{Carried, Reach, harmless, without_counterpart};
use super::settings::set;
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
pub(super) struct Bridges<'d>(Vec<Bridge<'d>>);

struct Bridge<'d> {
    name: String,
    head: &'d Directive,
    keys: Vec<(&'static str, Value)>,
    address: Option<String>,
    has_tls: bool,
    /// Its `bridge_capath`.
    ca_folder: Option<&'d Place>,
    topics: Vec<Topic<'d>>,
    /// The first of its restrictions that is not carried over.
    lost: Option<&'d Place>,
}

/// `topic PATTERN [[[out | in | both] QOS] LOCAL-PREFIX REMOTE-PREFIX]`
struct Topic<'d> {
    place: &'d Place,
    filter: &'d str,
    /// The keys that list it: `out`, `in` or both.
    ways: &'static [&'static str],
    is_queued: bool,
    prefixes: [(&'static str, &'d str); 2],
}

impl<'d> Bridges<'d> {
    /// Takes a directive about a bridge.
    pub fn take(&mut self, directive: &'d Directive, needs: &mut Needs) -> Carried {
        if directive.name() != "connection" {
            let bridge = self.of(directive).ok_or("it follows no `connection` in its file")?;
            return bridge.take(directive, needs);
        }
        let given = directive.first_word();
        let name = given.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let mut name = format!("{:.40}", name.trim_matches('-'));
        let mut number = self.0.len();
        while !name.starts_with(char::is_alphabetic) || self.0.iter().any(|it| it.name == name) {
            number += 1;
            name = format!("bridge-{number}");
        }
        self.0.push(Bridge {
            name,
            head: directive,
            // Mosquitto's defaults, which later directives replace.
            keys: vec![("client-id", given.into()), ("protocol", "mqtt311".into())],
            address: None,
            has_tls: false,
            ca_folder: None,
            topics: Vec::new(),
            lost: None,
        });
        Ok(())
    }

    /// Leaves out the bridge that a directive restricts, and says whether it is about one.
    pub fn close(&mut self, directive: &'d Directive) -> bool {
        self.of(directive).map(|bridge| bridge.lost.get_or_insert(&directive.place)).is_some()
    }

    fn of(&mut self, directive: &Directive) -> Option<&mut Bridge<'d>> {
        let mut latest_first = self.0.iter_mut().rev();
        let bridge = latest_first.find(|it| it.head.file == directive.file);
        bridge.filter(|_| Reach::of(directive) == Reach::Bridge)
    }

    /// Gives the name and the place of each bridge that is kept.
    pub fn finish(self, needs: &mut Needs) -> Vec<(String, &'d Place)> {
        let mut kept = Vec::new();
        for mut bridge in self.0 {
            let place @ Place { file, line, .. } = &bridge.head.place;
            match bridge.finish(needs) {
                Ok(()) => kept.push((bridge.name, place)),
                Err(why) => needs.left_out.push(format!("the bridge at {file}:{line}: {why}")),
            }
        }
        kept
    }
}

impl<'d> Bridge<'d> {
    fn setting(&self, key: &str) -> String {
        format!("bridge.{}.{key}", self.name)
    }

    fn set(
        &mut self,
        needs: &Needs,
        key: &'static str,
        value: impl Into<Value>,
    ) -> Result<(), String> {
        let value = value.into();
        needs.check(&self.setting(key), &value)?;
        self.keys.push((key, value));
        Ok(())
    }

    fn take(&mut self, directive: &'d Directive, needs: &mut Needs) -> Carried {
        let Directive { place, value, .. } = directive;
        self.has_tls |= directive.name() == "bridge_cafile";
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
                if words.get(1).is_some_and(|it| !it.starts_with('#')) {
                    return harmless("a bridge has one address, so only the first is used");
                }
            }
            "topic" => match self.topic(directive, needs) {
                Ok(topic) => self.topics.push(topic),
                Err(why) => topic_left_out(place, &why, needs),
            },
            "remote_password" | "password" => {
                let file = format!("{}.password", self.name);
                self.set(needs, "password-file", &file)?;
                return harmless(format!("a product file holds no secret: write it to `{file}`"));
            }
            "bridge_protocol_version" => match directive.first_word() {
                "mqttv50" => self.set(needs, "protocol", "mqtt5")?,
                "mqttv311" => {}
                _ => return harmless("a bridge speaks MQTT 3.1.1 or 5"),
            },
            "keepalive_interval" => {
                let seconds = format!("{}s", directive.number()?);
                return self.set(needs, "keep-alive", seconds).or_else(harmless);
            }
            "bridge_session_expiry_interval" => {
                self.set(needs, "session-expiry", format!("{}s", directive.number()?))?;
            }
            // A bridge without a `ca` trusts the system's authorities.
            "bridge_tls_use_os_certs" => self.has_tls |= directive.switch()?,
            "bridge_capath" => {
                self.ca_folder = Some(place);
                return harmless("`ca` takes one file: join the certificates");
            }
            name => match AS_THEY_ARE.iter().find(|(known, _)| *known == name) {
                Some(_) if value.is_empty() => return Err("it has no value".into()),
                Some((_, key)) => self.set(needs, key, value)?,
                None => return without_counterpart(directive),
            },
        }
        Ok(())
    }

    fn topic(&self, directive: &'d Directive, needs: &Needs) -> Result<Topic<'d>, String> {
        let mut words = directive.words();
        // After the direction, a `#` begins a comment.
        words.truncate((2..words.len()).find(|at| words[*at].starts_with('#')).unwrap_or(5));
        let word = |at: usize| words.get(at).map_or("", |it| if *it == "\"\"" { "" } else { *it });
        let ways: &[_] = match &*word(1).to_ascii_lowercase() {
            _ if word(0).is_empty() || word(0).starts_with('"') => {
                return Err("a bridge needs a topic filter, without quotes".into());
            }
            "" | "out" => &["out"],
            "in" => &["in"],
            "both" => &["out", "in"],
            _ => return Err("its direction is not `out`, `in` or `both`".into()),
        };
        let is_queued = match word(2) {
            "" | "0" => false,
            "1" | "2" => true,
            _ => return Err("its QoS is not 0, 1 or 2".into()),
        };
        let prefixes = [("local-prefix", word(3)), ("remote-prefix", word(4))];
        if prefixes.iter().any(|(_, it)| !it.is_empty() && !it.ends_with('/')) {
            return Err("a bridge's prefixes are whole levels".into());
        }
        for (key, text) in prefixes.into_iter().chain([(ways[0], word(0))]) {
            needs.check(&self.setting(key), &text.into())?;
        }
        if self.topics.first().is_some_and(|first| first.prefixes != prefixes) {
            return Err("a bridge has one pair of prefixes: make another bridge for it".into());
        }
        Ok(Topic { place: &directive.place, filter: word(0), ways, is_queued, prefixes })
    }

    /// An error says why it is left out.
    fn finish(&mut self, needs: &mut Needs) -> Result<(), String> {
        // Without a file of authorities it would trust all of the system's.
        let has_ca = self.keys.iter().any(|(key, _)| *key == "ca");
        if let Some(lost) = self.lost.or(self.ca_folder.filter(|_| !has_ca)) {
            return Err(format!("the {lost} is not carried over"));
        }
        let prefixes = self.topics.first().ok_or("it has no topic")?.prefixes;
        let scheme = if self.has_tls { "tls://" } else { "" };
        let address = [scheme, self.address.as_ref().ok_or("it has no address")?].concat();
        self.set(needs, "address", address)?;

        let is_queued = self.topics.iter().any(|it| it.is_queued);
        for topic in self.topics.extract_if(.., |it| it.is_queued != is_queued) {
            let why = "a bridge has one QoS, and at 1 it would deliver what QoS 0 lets go stale";
            topic_left_out(topic.place, why, needs);
        }
        self.set(needs, "qos", i64::from(is_queued))?;
        for way in ["out", "in"] {
            let own = self.topics.iter().filter(|it| it.ways.contains(&way));
            let filters = Array::from_iter(own.map(|it| it.filter));
            if !filters.is_empty() {
                self.set(needs, way, filters)?;
            }
        }
        for (key, prefix) in prefixes.into_iter().filter(|(_, prefix)| !prefix.is_empty()) {
            self.set(needs, key, prefix)?;
        }

        let place = &self.head.place;
        if self.keys.iter().filter(|(key, _)| *key == "client-id").count() == 1 {
            let why = "its `client-id` lacks Mosquitto's host name: give each site its own";
            needs.not_carried.push((place.clone(), why.to_owned()));
        }
        if self.has_tls {
            needs.feature("tls", format!("the {place} has it"));
        }
        for (key, value) in &self.keys {
            set(needs, &self.setting(key), value.clone(), place);
        }
        Ok(())
    }
}

fn topic_left_out(Place { file, line, .. }: &Place, why: &str, needs: &mut Needs) {
    needs.left_out.push(format!("the bridged topic at {file}:{line}: {why}"));
}
