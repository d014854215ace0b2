//! One of Mosquitto's listeners: where it is, and whom it lets in.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use toml_edit::Array;

use super::conf::Directive;
use super::directives::{Carried, harmless, without_counterpart};
use super::files::check_folder;
use super::plugins::Guard;
use super::settings::Keys;
use crate::infer::needs::Place;

/// The directives of one listener, or those that all have in common.
#[derive(Default)]
pub(super) struct Section<'d> {
    pub directives: Vec<&'d Directive>,
    pub plugins: Vec<Guard<'d>>,
    /// The first of its restrictions that is not carried over.
    pub lost: Option<&'d Place>,
}

impl<'d> Section<'d> {
    /// In the order in which Mosquitto asks them.
    fn guards(&self) -> impl Iterator<Item = Guard<'d>> {
        let last = |name| self.directives.iter().copied().rfind(|it| it.name() == name);
        let files = [last("password_file").map(Guard::Passwords), last("acl_file").map(Guard::Acl)];
        self.plugins.iter().copied().chain(files.into_iter().flatten())
    }
}

/// Where a listener listens.
pub(super) enum Address<'d> {
    Ip(SocketAddr),
    /// `[::]`, without the IPv4 clients that it would take too.
    AnyIpv6(u16),
    Name(&'d str, u16),
    Unix(&'d str),
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(address) => address.fmt(f),
            Self::AnyIpv6(port) => write!(f, "[::]:{port}"),
            Self::Name(host, port) => write!(f, "{host}:{port}"),
            Self::Unix(path) => write!(f, "unix:{path}"),
        }
    }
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

    fn directives(&self) -> impl DoubleEndedIterator<Item = &'d Directive> + use<'d> {
        self.common.directives.iter().chain(&self.own.directives).copied()
    }

    pub fn get(&self, name: &str) -> Option<&'d Directive> {
        self.directives().rfind(|it| it.name() == name)
    }

    /// A switch, if it is on.
    fn on(&self, name: &str) -> Option<&'d Directive> {
        self.get(name).filter(|it| it.is_on())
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
            "allow_anonymous" | "max_topic_alias" | "max_topic_alias_broker" => false,
            "max_connections" => it.limit() != Ok(None),
            "max_qos" => it.number() != Ok(2),
            "protocol" => it.first_word() != "mqtt",
            _ => true,
        };
        self.is_alone || self.own.directives.iter().any(sets_up)
    }

    /// The directive that makes it one for WebSockets.
    pub fn websocket(&self) -> Option<&'d Directive> {
        self.get("protocol").filter(|it| it.first_word() == "websockets")
    }

    /// The origins whose pages may connect. With none, all may.
    pub fn origins(&self) -> Vec<&'d Directive> {
        self.directives().filter(|it| it.name() == "websockets_origin").collect()
    }

    /// The directive that gives it TLS.
    pub fn tls(&self) -> Option<&'d Directive> {
        self.get("certfile").or(self.get("psk_hint"))
    }

    fn requires_certificate(&self) -> bool {
        self.on("require_certificate").is_some()
    }

    /// The authorities whose certificate each client needs.
    pub fn client_ca(&self) -> Option<&'d Directive> {
        self.get("cafile").or(self.get("capath")).filter(|_| self.requires_certificate())
    }

    /// Whether a client's certificate or pre-shared key is its login.
    pub fn is_named_by_tls(&self) -> bool {
        self.on("use_identity_as_username").or(self.on("use_subject_as_username")).is_some()
    }

    pub fn guards(&self) -> impl Iterator<Item = Guard<'d>> + use<'d> {
        self.common.guards().chain(self.own.guards())
    }

    /// Where its users are. What the first source refuses, no later one accepts.
    pub fn users(&self) -> Option<Guard<'d>> {
        self.guards().find(|it| !matches!(it, Guard::Acl(_)))
    }

    /// Where its rights are.
    pub fn rights(&self) -> Option<Guard<'d>> {
        self.guards().find(|it| !matches!(it, Guard::Passwords(_)))
    }

    /// The directive that says whether anonymous clients may connect.
    pub fn anonymity(&self) -> Option<&'d Directive> {
        self.directives()
            .rfind(|it| matches!(it.name(), "allow_anonymous" | "listener_allow_anonymous"))
    }

    pub fn allows_anonymous(&self) -> bool {
        !self.is_named_by_tls() && self.anonymity().map_or(self.is_local_only(), Directive::is_on)
    }

    pub fn has_qos(&self) -> bool {
        self.get("max_qos").is_none_or(|it| it.number() != Ok(0))
    }

    fn host(&self) -> Option<&'d str> {
        let own = self.get("listener").and_then(|it| it.words().get(1).copied());
        own.or(self.get("bind_address").map(Directive::first_word))
    }

    pub fn has_numeric_host(&self) -> bool {
        self.host().is_some_and(|it| it.parse::<IpAddr>().is_ok())
    }

    pub fn address(&self) -> Result<Address<'d>, &'static str> {
        let word = |name| self.get(name).map(Directive::first_word);
        let port = word("listener").or(word("port")).unwrap_or("1883");
        let (host, port) = (self.host(), port.parse().map_err(|_| "it names no port")?);
        let host = match (host, word("bind_interface")) {
            _ if port == 0 => return host.map(Address::Unix).ok_or("it names no socket"),
            // Mosquitto does not start unless that is an address of the interface.
            (Some(host), Some(_)) if host.parse().is_ok_and(|it: IpAddr| !it.is_unspecified()) => {
                Some(host)
            }
            (_, Some("lo")) => Some("localhost"),
            (_, Some(_)) => return Err("name the address of its `bind_interface` after the port"),
            (host, None) => host.or(self.is_local_only().then_some("localhost")),
        };
        let ip: IpAddr = match (host, word("socket_domain")) {
            (None, None) => Ipv6Addr::UNSPECIFIED.into(),
            (None, Some("ipv4")) => Ipv4Addr::UNSPECIFIED.into(),
            (None, Some(_)) => return Ok(Address::AnyIpv6(port)),
            (Some("localhost"), Some("ipv6")) => Ipv6Addr::LOCALHOST.into(),
            (Some("localhost"), _) => Ipv4Addr::LOCALHOST.into(),
            (Some(host), domain) => match host.parse() {
                Ok(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => return Ok(Address::AnyIpv6(port)),
                Ok(ip) => ip,
                Err(_) if domain.is_none() => return Ok(Address::Name(host, port)),
                Err(_) => return Err("with `socket_domain`, its host must be an IP address"),
            },
        };
        Ok(Address::Ip(SocketAddr::new(ip, port)))
    }

    /// Whether a product can have it. An error says why not.
    pub fn check(&self) -> Result<(), String> {
        if let Some(lost) = self.common.lost.or(self.own.lost) {
            return Err(format!("the {lost} is not carried over"));
        }
        if self.head().is_none() && !self.is_alone {
            return Err("directives set it up that follow no `listener` in their file".to_owned());
        }
        self.address()?;
        self.client_ca().into_iter().try_for_each(check_folder)?;
        Ok(self.check_login()?)
    }

    fn check_login(&self) -> Result<(), &'static str> {
        let has = |name| self.get(name).is_some();
        let has_keys = has("psk_hint");
        if has("certfile") != has("keyfile") {
            Err("it has only one of `certfile` and `keyfile`")
        } else if self.requires_certificate() && !(has("certfile") && self.client_ca().is_some()) {
            Err("to require certificates takes a `certfile` and a `cafile`")
        } else if has_keys && !has("psk_file") {
            Err("it has a `psk_hint` and no `psk_file`")
        } else if has_keys
            && has("certfile")
            && (self.is_named_by_tls() || self.requires_certificate())
        {
            Err("it takes both pre-shared keys and certificates: give each its own listener")
        } else if self.is_named_by_tls() && !(self.requires_certificate() || has_keys) {
            Err("it names users by their certificates, and has no `require_certificate`")
        } else if !self.is_named_by_tls() && self.users().is_none() && !self.allows_anonymous() {
            Err("Mosquitto lets nobody in there, for want of a `password_file`")
        } else {
            Ok(())
        }
    }

    /// Its keys that `tls` has too.
    pub fn tls_keys(&self) -> Keys<'d> {
        let mut keys = Keys::default();
        if self.tls().is_none() {
            return keys;
        }
        keys.copy("cert", self.get("certfile"));
        keys.copy("key", self.get("keyfile"));
        if let Some(authorities) = self.client_ca() {
            keys.copy("client-ca", Some(authorities));
            keys.add("require-client-cert", true, authorities);
            keys.copy("crl", self.get("crlfile"));
            if let (Some(subject), None) =
                (self.on("use_subject_as_username"), self.on("use_identity_as_username"))
            {
                keys.add("subject-is-user", true, subject);
            }
        }
        if let Some(version) = self.get("tls_version").filter(|it| it.first_word() == "tlsv1.3") {
            keys.add("min-version", "tls13", version);
        }
        keys.copy("ciphers", self.get("ciphers"));
        keys.copy("ciphersuites", self.get("ciphers_tls1.3"));
        keys.copy("psk-hint", self.get("psk_hint"));
        keys.copy("psk-file", self.get("psk_hint").and(self.get("psk_file")));
        keys
    }

    /// Its keys that only a named listener has.
    pub fn own_keys(&self) -> Keys<'d> {
        let mut keys = Keys::default();
        if let (Ok(Address::AnyIpv6(_)), Some(head)) = (self.address(), self.head()) {
            keys.add("ipv6-only", true, head);
        }
        if let Some(proof) = self.client_ca().or(self.get("psk_hint"))
            && !self.is_named_by_tls()
        {
            keys.add("cert-is-user", false, proof);
        }
        keys.copy("mount-point", self.get("mount_point"));
        if let Some(it) = self.get("enable_proxy_protocol") {
            keys.add("proxy-protocol", true, it);
        }
        if let Some(it) = self.on("use_username_as_clientid") {
            keys.add("user-is-client-id", true, it);
        }
        if let Some(it) = self.get("allow_zero_length_clientid").filter(|it| !it.is_on()) {
            keys.add("allow-empty-client-id", false, it);
        }
        if let Some(it) = self.get("clientid_prefixes") {
            keys.add("client-id-prefixes", Array::from_iter([&it.value]), it);
        }
        if let Some(it) = self.get("accept_protocol_versions")
            && let Ok(versions) = versions(it)
            && versions.len() < VERSIONS.len()
        {
            keys.add("versions", Array::from_iter(versions), it);
        }
        if let Some(it) = self.get("max_qos")
            && let Ok(most @ 0..2) = it.number()
        {
            keys.add("max-qos", most, it);
        }
        if let Some(it) = self.get("max_connections")
            && let Ok(Some(most)) = it.limit()
        {
            keys.add("max-connections", most, it);
        }
        keys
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

/// Each protocol level, and its version of MQTT.
const VERSIONS: [(&str, &str); 3] = [("3", "3.1"), ("4", "3.1.1"), ("5", "5")];

fn versions(directive: &Directive) -> Result<Vec<&'static str>, &'static str> {
    let levels = Vec::from_iter(directive.words().into_iter().flat_map(|it| it.split(',')));
    let accepted = VERSIONS.into_iter().filter(|(level, _)| levels.contains(level));
    let versions = Vec::from_iter(accepted.map(|(_, version)| version));
    if versions.is_empty() { Err("it names none of 3, 4 and 5") } else { Ok(versions) }
}

/// Whether a [`Listener`] can make use of a directive.
pub(super) fn check(directive: &Directive) -> Carried {
    let word = directive.first_word();
    match directive.name() {
        "acl_file" | "bind_address" | "bind_interface" | "cafile" | "capath" | "certfile"
        | "ciphers" | "ciphers_tls1.3" | "clientid_prefixes" | "crlfile" | "keyfile"
        | "password_file" | "psk_file" | "psk_hint" | "websockets_origin" => {
            _ = directive.text()?
        }
        "allow_anonymous"
        | "allow_zero_length_clientid"
        | "listener_allow_anonymous"
        | "require_certificate"
        | "use_identity_as_username"
        | "use_subject_as_username"
        | "use_username_as_clientid" => _ = directive.switch()?,
        "mount_point" if directive.text()?.ends_with('/') => {}
        "mount_point" => {
            return Err("a mount point must be whole levels here, and end in `/`".into());
        }
        "listener" | "port" => _ = directive.number()?,
        "accept_protocol_versions" => _ = versions(directive)?,
        "enable_proxy_protocol" if matches!(word, "1" | "2") => {}
        "enable_proxy_protocol" => return Err("its value is neither 1 nor 2".into()),
        "max_connections" => _ = directive.number()?,
        "max_qos" if matches!(directive.number()?, 0..=2) => {}
        "max_qos" => return Err("its value is not 0, 1 or 2".into()),
        "max_topic_alias" | "max_topic_alias_broker" => {
            u16::try_from(directive.number()?).map_err(|_| "its value is not from 0 to 65535")?;
        }
        "protocol" if matches!(word, "mqtt" | "websockets") => {}
        "protocol" => return Err("the protocols are `mqtt` and `websockets`".into()),
        "socket_domain" if matches!(word, "ipv4" | "ipv6") => {}
        "socket_domain" => return Err("its value is neither `ipv4` nor `ipv6`".into()),
        "tls_version" => return check_tls_version(directive),
        _ => return without_counterpart(directive),
    }
    Ok(())
}

/// Judges the oldest version of TLS that a listener or a bridge speaks.
pub(super) fn check_tls_version(directive: &Directive) -> Carried {
    match directive.first_word() {
        "tlsv1.2" | "tlsv1.3" => Ok(()),
        "tlsv1" | "tlsv1.1" => harmless("the oldest version here is TLS 1.2"),
        _ => Err("it names no version of TLS".into()),
    }
}
