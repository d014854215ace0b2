//! What the operator says of one bridge.

use std::time::Duration;

use crate::host::net::dial::Remote;
use crate::types::flag::Choice;
use crate::types::topics;

/// The `bridge.NAME.*` settings. An empty text is one that is not set.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where the other broker is.
    pub address: String,
    /// The version of MQTT to speak.
    pub protocol: Protocol,
    /// The client id there.
    pub client_id: String,
    /// The user name there.
    pub user: String,
    /// The file of its password.
    pub password_file: String,
    /// The file of the authorities that may have signed the other broker's certificate.
    pub ca: String,
    /// The file of the bridge's own certificate.
    pub cert: String,
    /// The file of its private key.
    pub key: String,
    /// The topic filters of what goes there, without a prefix.
    pub out: Vec<String>,
    /// Those of what comes from there.
    pub r#in: Vec<String>,
    /// What must hold for an event to go out.
    pub r#where: String,
    /// What the topics begin with here.
    pub local_prefix: String,
    /// What they begin with there.
    pub remote_prefix: String,
    /// The highest QoS on the link: 0 or 1.
    pub qos: usize,
    /// How often the link is tested, and how long it may take to come up.
    pub keep_alive: Duration,
    /// The longest pause between two attempts.
    pub max_pause: Duration,
    /// How long the other broker is asked to keep the bridge's session.
    pub session_expiry: Duration,
    /// The largest packet that is taken.
    pub max_packet_size: u64,
}

/// A version of MQTT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// MQTT 5.
    Mqtt5,
    /// MQTT 3.1.1.
    Mqtt311,
}

impl Choice for Protocol {
    fn names(&self) -> &'static [&'static str] {
        &["mqtt5", "mqtt311"]
    }

    fn choose(&mut self, position: usize) {
        *self = [Self::Mqtt5, Self::Mqtt311][position];
    }
}

/// Judges one text of the setting `bridge.NAME.KEY`. An error reads "expected …".
pub fn check_text(key: &str, text: &str) -> Result<(), String> {
    let is_prefix = text.ends_with('/') && topics::is_publishable(text) && !topics::is_system(text);
    match key {
        "out" | "in" if text.starts_with('$') => Err("expected a topic filter without `$`".into()),
        "out" | "in" => {
            topics::check_filter(text).map_err(|why| format!("expected a topic filter: {why}"))
        }
        _ if text.is_empty() => Ok(()),
        "address" => Remote::parse(text).map(drop),
        "local-prefix" | "remote-prefix" if !is_prefix => {
            Err("expected topic levels that end in `/`, without wildcards or a leading `$`".into())
        }
        "client-id" | "user" if text.len() > usize::from(u16::MAX) || text.contains('\0') => {
            Err("expected at most 65,535 bytes, without NUL".into())
        }
        _ => Ok(()),
    }
}

impl Settings {
    /// Finds what is missing or at odds. The error continues "bridge `NAME`: ".
    pub(super) fn check(&self) -> Result<Remote, String> {
        let texts = [
            ("client-id", &self.client_id),
            ("user", &self.user),
            ("address", &self.address),
            ("local-prefix", &self.local_prefix),
            ("remote-prefix", &self.remote_prefix),
        ];
        let lists =
            self.out.iter().map(|it| ("out", it)).chain(self.r#in.iter().map(|it| ("in", it)));
        for (key, text) in texts.into_iter().chain(lists) {
            check_text(key, text).map_err(|why| format!("in `{key}`: {why}"))?;
        }
        let remote = Remote::parse(&self.address).map_err(|_| "it has no `address`")?;
        let is_set = |text: &String| !text.is_empty();
        let is_too_long = |it: &String| it.len() + self.remote_prefix.len() > usize::from(u16::MAX);
        let mistakes = [
            (
                !is_set(&self.client_id),
                "it has no `client-id`, which no other client of that broker may have",
            ),
            (self.out.is_empty() && self.r#in.is_empty(), "it has no topic in `out` or `in`"),
            (self.r#in.iter().any(is_too_long), "a topic filter has at most 65,535 bytes"),
            (
                is_set(&self.r#where) && self.out.is_empty(),
                "`where` applies to `out`, which is empty",
            ),
            (is_set(&self.password_file) && !is_set(&self.user), "`password-file` needs `user`"),
            (is_set(&self.cert) != is_set(&self.key), "`cert` and `key` need each other"),
            (
                !remote.is_tls && (is_set(&self.ca) || is_set(&self.cert)),
                "it has `ca` or `cert`, but its `address` does not begin with `tls://`",
            ),
        ];
        mistakes
            .into_iter()
            .find(|(is_made, _)| *is_made)
            .map_or(Ok(remote), |(_, why)| Err(why.into()))
    }

    /// The topic filters of what goes out, as they are here.
    pub(super) fn local_filters(&self) -> Vec<String> {
        self.out.iter().map(|filter| [&*self.local_prefix, filter].concat()).collect()
    }

    /// Those of what comes in, as they are there. One that another covers is left out, since some
    /// brokers send a copy for each filter that matches.
    pub(super) fn remote_filters(&self) -> Vec<String> {
        let widest = topics::widest(self.r#in.iter().map(String::as_str));
        widest.iter().map(|filter| [&*self.remote_prefix, filter].concat()).collect()
    }
}

/// `topic` under another prefix, unless it lacks the first, or would be none or one of a broker's own.
pub(super) fn moved(topic: &str, from: &str, to: &str) -> Option<String> {
    let new = [to, topic.strip_prefix(from)?].concat();
    Some(new).filter(|it| (1..=usize::from(u16::MAX)).contains(&it.len()) && !topics::is_system(it))
}
