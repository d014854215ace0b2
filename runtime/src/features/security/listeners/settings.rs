//! The mistakes in one listener's settings. `brokersmith check` finds them by the same functions.

use crate::host::net::named::parse_mode;
use crate::types::event::MountPoint;
use crate::types::listener_address::{ListenerAddress, Place};
use crate::types::registry::Registry;
pub use crate::types::settings::Listener as Settings;
use crate::types::settings::ListenerProtocol;

const VERSIONS: [&str; 3] = ["3.1", "3.1.1", "5"];
const MQTT_KEYS: [&str; 5] =
    ["user-is-client-id", "max-qos", "versions", "client-id-prefixes", "allow-empty-client-id"];

/// Judges the text of the setting `key`, or one of its texts. An error reads "expected …".
pub fn check_text(key: &str, text: &str) -> Result<(), String> {
    let checked = match key {
        _ if text.is_empty() => Ok(()),
        "address" => text.parse::<ListenerAddress>().map(drop),
        "mount-point" => MountPoint::check(text),
        "socket-mode" => parse_mode(text).map(drop),
        "versions" if !VERSIONS.contains(&text) => Err("expected `3.1`, `3.1.1` or `5`"),
        _ => Ok(()),
    };
    checked.map_err(str::to_owned)
}

/// Says whether the setting `key` has any effect on a listener, and if not, whom it is for.
pub fn is_for(key: &str, address: &str, is_http: bool) -> Result<(), &'static str> {
    match key {
        "socket-mode" if !address.starts_with("unix:") => Err("is only for a `unix:` address"),
        _ if is_http && MQTT_KEYS.contains(&key) => Err("is only for MQTT, and not for `http`"),
        _ => Ok(()),
    }
}

impl Settings {
    /// Finds its first mistake, or else the places where it binds.
    pub(super) fn check(&self, name: &str, registry: &Registry) -> Result<Vec<Place>, String> {
        let setting = |key: &str| format!("`listener.{name}.{key}`");
        if self.address.is_empty() {
            return Err(format!("the listener `{name}` needs {}", setting("address")));
        }
        for (key, text) in self.texts() {
            check_text(key, text).map_err(|why| format!("{} is {text:?}: {why}", setting(key)))?;
        }
        let is_http = self.protocol == ListenerProtocol::Http;
        for key in self.changed_keys() {
            is_for(key, &self.address, is_http).map_err(|why| format!("{} {why}", setting(key)))?;
        }
        if let Some((key, feature)) = self.needs().find(|(_, it)| !registry.features.contains(it)) {
            let key = setting(key);
            return Err(format!("{key} needs the feature `{feature}`, which this broker lacks"));
        }
        let address: ListenerAddress = self.address.parse()?;
        let cannot =
            |why| format!("cannot look up {:?}, the {}: {why}", self.address, setting("address"));
        address.resolve().map_err(cannot)
    }

    fn texts(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let single = [
            ("address", &self.address),
            ("mount-point", &self.mount_point),
            ("socket-mode", &self.socket_mode),
        ];
        single.into_iter().chain(self.versions.iter().map(|it| ("versions", it)))
    }

    /// Of the keys that only some listeners can have, those that are not at their default.
    fn changed_keys(&self) -> impl Iterator<Item = &'static str> {
        let default = Self::default();
        let keys = [
            ("socket-mode", self.socket_mode != default.socket_mode),
            ("user-is-client-id", self.user_is_client_id != default.user_is_client_id),
            ("max-qos", self.max_qos != default.max_qos),
            ("versions", self.versions != default.versions),
            ("client-id-prefixes", self.client_id_prefixes != default.client_id_prefixes),
            ("allow-empty-client-id", self.allow_empty_client_id != default.allow_empty_client_id),
        ];
        keys.into_iter().filter_map(|(key, is_changed)| is_changed.then_some(key))
    }

    /// The keys that need a feature, each with that.
    fn needs(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let transport = match self.protocol {
            ListenerProtocol::Mqtt => "mqtt",
            ListenerProtocol::Websocket => "websocket",
            ListenerProtocol::Http => "http",
        };
        let needs = [
            ("protocol", transport, true),
            ("address", "tls", self.address.starts_with("tls://")),
            ("cert", "tls", !self.cert.is_empty()),
            ("client-ca", "tls", !self.client_ca.is_empty()),
            ("require-client-cert", "tls", self.require_client_cert),
            ("password-file", "auth", !self.password_file.is_empty()),
            ("acl-file", "acl", !self.acl_file.is_empty()),
        ];
        needs.into_iter().filter_map(|(key, feature, is_set)| is_set.then_some((key, feature)))
    }
}
