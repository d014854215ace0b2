//! What the operator says of one bridge.

use std::iter;

use super::topic_map::{TopicMap, has_no_events};
use crate::host::net::dial::{Remote, Trust};
use crate::mqtt_codec::Version;
use crate::types::settings::MinVersion;
pub use crate::types::settings::{Bridge as Settings, Notifications, Protocol};
use crate::types::topics;

/// In `client-id`, it stands for the name of this machine.
const HOSTNAME: &str = "{hostname}";

/// Judges one text of the setting `bridge.NAME.KEY`. An error reads "expected …".
pub fn check_text(key: &str, text: &str) -> Result<(), String> {
    let is_topic = topics::is_publishable(text) && text.len() <= usize::from(u16::MAX);
    match key {
        "out" | "in" => {
            topics::check_filter(text).map_err(|why| format!("expected a topic filter: {why}"))
        }
        "topics" => TopicMap::default().add_line(text),
        "fallbacks" => Remote::parse(text).map(drop),
        _ if text.is_empty() => Ok(()),
        "address" => Remote::parse(text).map(drop),
        "local-prefix" | "remote-prefix" if !(is_topic && text.ends_with('/')) => {
            Err("expected topic levels that end in `/`, without wildcards".into())
        }
        "notification-topic" if !is_topic || has_no_events(text) => {
            Err("expected a topic without wildcards, and not under `$cmd`, `$reply`, `$sub` or \
                 `$share`"
                .into())
        }
        "client-id" | "user" if text.len() > usize::from(u16::MAX) || text.contains('\0') => {
            Err("expected at most 65,535 bytes, without NUL".into())
        }
        _ => Ok(()),
    }
}

impl<'a> From<&'a Settings> for Trust<'a> {
    fn from(bridge: &'a Settings) -> Self {
        Self {
            ca: &bridge.ca,
            cert: &bridge.cert,
            key: &bridge.key,
            verifies_name: bridge.verify_name,
            alpn: &bridge.alpn,
            requires_tls13: bridge.min_version == MinVersion::Tls13,
            ciphers: &bridge.ciphers,
            ciphersuites: &bridge.ciphersuites,
            psk_identity: &bridge.psk_identity,
            psk_file: &bridge.psk_file,
        }
    }
}

impl Settings {
    /// Finds what is missing or at odds. The error continues "bridge `NAME`: ".
    pub(super) fn check(&self) -> Result<Vec<Remote>, String> {
        let texts = [
            ("client-id", &self.client_id),
            ("user", &self.user),
            ("address", &self.address),
            ("local-prefix", &self.local_prefix),
            ("remote-prefix", &self.remote_prefix),
            ("notification-topic", &self.notification_topic),
        ];
        let lists = [("out", &self.out), ("in", &self.r#in), ("fallbacks", &self.fallbacks)];
        let lists = lists.into_iter().flat_map(|(key, all)| all.iter().map(move |it| (key, it)));
        for (key, text) in texts.into_iter().chain(lists) {
            check_text(key, text).map_err(|why| format!("in `{key}`: {why}"))?;
        }
        let remotes: Result<Vec<_>, _> = self.addresses().map(|it| Remote::parse(it)).collect();
        let remotes = remotes.map_err(|_| "it has no `address`")?;
        let (remote, map) = (&remotes[0], TopicMap::new(self)?);
        let is_set = |text: &String| !text.is_empty();
        let has_lists = !(self.out.is_empty() && self.r#in.is_empty());
        let mistakes = [
            (
                !is_set(&self.client_id),
                "it has no `client-id`, which no other client of that broker may have",
            ),
            (!has_lists && self.topics.is_empty(), "it has no topic in `out`, `in` or `topics`"),
            (
                !has_lists && (is_set(&self.local_prefix) || is_set(&self.remote_prefix)),
                "`local-prefix` and `remote-prefix` apply to `out` and `in`, which are empty",
            ),
            (
                is_set(&self.r#where) && map.local_subscriptions().is_empty(),
                "`where` applies to `out` and to the `topics` that go out, and there are none",
            ),
            (
                remotes.iter().any(|it| it.is_tls != remote.is_tls),
                "of `address` and `fallbacks`, all or none must begin with `tls://`",
            ),
            (is_set(&self.password_file) && !is_set(&self.user), "`password-file` needs `user`"),
            (is_set(&self.cert) != is_set(&self.key), "`cert` and `key` need each other"),
            (
                !remote.is_tls && Trust::from(self) != Trust::default(),
                "it has a setting of TLS, such as `ca`, but its `address` does not begin with `tls://`",
            ),
        ];
        mistakes
            .into_iter()
            .find(|(is_made, _)| *is_made)
            .map_or(Ok(remotes), |(_, why)| Err(why.into()))
    }

    /// Fills in the host name, and the default of `notification-topic`. The error is as for `check`.
    pub(super) fn completed(&self) -> Result<Self, String> {
        let system = rustix::system::uname();
        let client_id = self.client_id.replace(HOSTNAME, &system.nodename().to_string_lossy());
        check_text("client-id", &client_id).map_err(|why| format!("in `client-id`: {why}"))?;
        let mut notification_topic = self.notification_topic.clone();
        if notification_topic.is_empty() && self.notifications != Notifications::Off {
            notification_topic = format!("$SYS/broker/connection/{client_id}/state");
            check_text("notification-topic", &notification_topic).map_err(
                |_| "no topic can hold its `client-id`, so it needs `notification-topic`",
            )?;
        }
        Ok(Self { client_id, notification_topic, ..self.clone() })
    }

    /// `address`, and then the `fallbacks`.
    pub(super) fn addresses(&self) -> impl Iterator<Item = &String> {
        iter::once(&self.address).chain(&self.fallbacks)
    }

    /// How its packets are encoded.
    pub(super) fn version(&self) -> Version {
        if self.protocol == Protocol::Mqtt5 { Version::V5 } else { Version::V311 }
    }
}
