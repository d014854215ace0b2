//! One of Mosquitto's listeners: where it is, and whom it lets in.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::conf::Directive;
use crate::infer::needs::Place;

/// The directives of one listener, or those that all have in common.
#[derive(Default)]
pub(super) struct Section<'d> {
    pub directives: Vec<&'d Directive>,
    /// The first of its restrictions that is not carried over.
    pub lost: Option<&'d Place>,
}

#[derive(Clone, Copy)]
pub(super) struct Listener<'d> {
    own: &'d Section<'d>,
    common: &'d Section<'d>,
    /// Whether the configuration has no `listener` line.
    is_alone: bool,
}

impl<'d> Listener<'d> {
    pub fn new(own: &'d Section<'d>, common: &'d Section<'d>, is_alone: bool) -> Self {
        Self { own, common, is_alone }
    }

    pub fn get(&self, name: &str) -> Option<&'d Directive> {
        self.last_of(&[name])
    }

    fn last_of(&self, names: &[&str]) -> Option<&'d Directive> {
        let all = self.common.directives.iter().chain(&self.own.directives);
        all.copied().rfind(|it| names.contains(&it.name()))
    }

    fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|it| it.switch() == Ok(true))
    }

    /// The directive that opens it.
    pub fn head(&self) -> Option<&'d Directive> {
        ["listener", "port", "bind_address"].into_iter().find_map(|name| self.get(name))
    }

    /// Whether it is the one on loopback that Mosquitto opens when it is told of none.
    fn is_local_only(&self) -> bool {
        self.is_alone && self.head().is_none()
    }

    /// Beside other listeners, Mosquitto opens the default one only if a directive sets it up.
    pub fn exists(&self) -> bool {
        let sets_up = |it: &&Directive| match it.name() {
            "allow_anonymous" | "max_topic_alias" => false,
            "max_connections" => it.limit() != Ok(None),
            "max_qos" => it.number() != Ok(2),
            "protocol" => it.first_word() != "mqtt",
            _ => true,
        };
        self.is_alone || self.own.directives.iter().any(sets_up)
    }

    pub fn is_websocket(&self) -> bool {
        self.get("protocol").is_some_and(|it| it.first_word() == "websockets")
    }

    pub fn is_tls(&self) -> bool {
        self.get("certfile").is_some()
    }

    pub fn requires_certificate(&self) -> bool {
        self.is_on("require_certificate")
    }

    /// The authorities whose certificate each client needs.
    pub fn client_ca(&self) -> Option<&'d Directive> {
        self.get("cafile").filter(|_| self.requires_certificate())
    }

    /// The directive that says whether anonymous clients may connect.
    pub fn anonymity(&self) -> Option<&'d Directive> {
        self.last_of(&["allow_anonymous", "listener_allow_anonymous"])
    }

    pub fn allows_anonymous(&self) -> bool {
        let by_default = self.is_local_only() && self.get("password_file").is_none();
        self.anonymity().map_or(by_default, |it| it.switch() == Ok(true))
    }

    pub fn has_qos(&self) -> bool {
        self.get("max_qos").is_none_or(|it| it.number() != Ok(0))
    }

    /// Its `max_connections`, if that is a limit.
    pub fn connection_limit(&self) -> Option<(i64, &'d Directive)> {
        let directive = self.get("max_connections")?;
        Some((directive.limit().ok()??, directive))
    }

    pub fn address(&self) -> Result<String, &'static str> {
        let words = self.get("listener").map(Directive::words).unwrap_or_default();
        let words = Vec::from_iter(words.into_iter().take_while(|it| !it.starts_with('#')));
        let part =
            |at: usize, name| words.get(at).copied().or(self.get(name).map(Directive::first_word));
        let port = part(0, "port").unwrap_or("1883").parse().map_err(|_| "it names no port")?;
        let host = match part(1, "bind_address") {
            _ if port == 0 => return Err("there are no Unix sockets"),
            None if self.is_local_only() => IpAddr::from(Ipv4Addr::LOCALHOST),
            None => Ipv4Addr::UNSPECIFIED.into(),
            Some("localhost") => Ipv4Addr::LOCALHOST.into(),
            Some(host) => host.parse().map_err(|_| "a listener takes an IP address, not a name")?,
        };
        if host == Ipv6Addr::UNSPECIFIED {
            return Err("it is for IPv6 only, and here `[::]` takes IPv4 too");
        }
        let scheme = if self.is_tls() { "tls://" } else { "" };
        Ok(format!("{scheme}{}", SocketAddr::new(host, port)))
    }

    /// Whether a product could have it as its only listener. An error says why not.
    pub fn check(&self) -> Result<(), String> {
        if let Some(lost) = self.common.lost.or(self.own.lost) {
            return Err(format!("the {lost} is not carried over"));
        }
        if self.head().is_none() && !self.is_alone {
            return Err("directives set it up that follow no `listener` in their file".to_owned());
        }
        self.address()?;
        Ok(self.check_login()?)
    }

    fn check_login(&self) -> Result<(), &'static str> {
        let has_users = self.get("password_file").is_some();
        let is_named_by_certificate = self.is_on("use_identity_as_username");
        if self.is_tls() != self.get("keyfile").is_some() {
            Err("it has only one of `certfile` and `keyfile`")
        } else if self.requires_certificate() && !(self.is_tls() && self.client_ca().is_some()) {
            Err("to require certificates takes a `certfile` and a `cafile`")
        } else if is_named_by_certificate && !self.requires_certificate() {
            Err("it has `use_identity_as_username` without `require_certificate`")
        } else if is_named_by_certificate {
            Ok(())
        } else if self.requires_certificate() && has_users {
            Err("it asks for a certificate and a password, and here the certificate is enough")
        } else if !has_users && !self.allows_anonymous() {
            Err("Mosquitto lets nobody in there, for want of a `password_file`")
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Listener<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.head().or(self.own.directives.first().copied()).map(|it| &it.place) {
            Some(Place { file, line, .. }) if self.get("listener").is_some() => {
                write!(f, "the listener at {file}:{line}")
            }
            Some(Place { file, line, .. }) => write!(f, "the default listener at {file}:{line}"),
            None => f.write_str("the default listener"),
        }
    }
}
