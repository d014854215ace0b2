//! Mosquitto's listeners, and who may use them. There each has its own certificate and may have its
//! own users; here all share one set, and where they differ the stricter choice is carried over.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use toml_edit::Array;

use super::conf::Directive;
use super::{Carried, because, set};
use crate::infer::needs::Needs;

const OWN: [&str; 14] = [
    "port",
    "bind_address",
    "protocol",
    "certfile",
    "keyfile",
    "cafile",
    "require_certificate",
    "use_identity_as_username",
    "max_connections",
    "allow_anonymous",
    "password_file",
    "acl_file",
    "listener",
    "capath",
];

/// The directives of one listener, beginning with `listener` unless it is the default one.
#[derive(Default)]
struct Listener<'d>(Vec<&'d Directive>);

impl<'d> Listener<'d> {
    fn get(&self, name: &str) -> Option<&'d Directive> {
        self.0.iter().rfind(|it| it.name() == name).copied()
    }

    fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|it| it.switch() == Ok(true))
    }

    /// The directive that opens it.
    fn head(&self) -> Option<&'d Directive> {
        ["listener", "port", "bind_address"].into_iter().find_map(|name| self.get(name))
    }

    fn address(&self) -> Result<String, &'static str> {
        let words = self.get("listener").map(Directive::words).unwrap_or_default();
        let words = Vec::from_iter(words.into_iter().take_while(|it| !it.starts_with('#')));
        let part =
            |at: usize, name| words.get(at).copied().or(self.get(name).map(Directive::first_word));
        let port = part(0, "port").unwrap_or("1883").parse().map_err(|_| "it names no port")?;
        let host = match part(1, "bind_address") {
            _ if port == 0 => return Err("there are no Unix sockets"),
            None => IpAddr::from(Ipv4Addr::UNSPECIFIED),
            Some("localhost") => Ipv4Addr::LOCALHOST.into(),
            Some(host) => host.parse().map_err(|_| "a listener takes an IP address, not a name")?,
        };
        let scheme = if self.get("certfile").is_some() { "tls://" } else { "" };
        Ok(format!("{scheme}{}", SocketAddr::new(host, port)))
    }
}

#[derive(Default)]
pub(super) struct Listeners<'d> {
    all: Vec<Listener<'d>>,
    is_each_its_own: bool,
    /// The positions of those with a guard that has no counterpart.
    guarded: Vec<usize>,
}

impl<'d> Listeners<'d> {
    /// Takes a directive, if it is about a listener.
    pub fn take(&mut self, directive: &'d Directive) -> Option<Carried> {
        let name = directive.name();
        if name == "listener" || self.all.is_empty() {
            self.all.push(Listener::default());
        }
        self.is_each_its_own |= name == "per_listener_settings" && directive.switch() == Ok(true);
        self.guarded.extend(
            (matches!(name, "psk_hint" | "bind_interface" | "mount_point")
                || name == "require_certificate" && directive.switch().is_err())
            .then_some(self.all.len() - 1),
        );
        let checked = match name {
            _ if !OWN.contains(&name) => return None,
            _ if directive.value.is_empty() => Err("it has no value"),
            "capath" => Err("`tls.client-ca` takes one file: join the certificates into one"),
            "allow_anonymous" | "require_certificate" | "use_identity_as_username" => {
                directive.switch().map(drop)
            }
            "max_connections" => directive.number().map(drop),
            "protocol" if !matches!(directive.first_word(), "mqtt" | "websockets") => {
                Err("the protocols are `mqtt` and `websockets`")
            }
            _ => Ok(()),
        };
        Some(
            checked
                .inspect(|()| self.all.last_mut().into_iter().for_each(|it| it.0.push(directive))),
        )
    }

    pub fn finish(&self, needs: &mut Needs) {
        self.addresses(needs);
        for (directive, setting) in [
            ("certfile", "tls.cert"),
            ("keyfile", "tls.key"),
            ("password_file", "auth.password-file"),
            ("acl_file", "acl.file"),
        ] {
            first_of(&self.given(directive), setting, needs);
        }
        self.client_certificates(needs);
        self.anonymous(needs);
        self.connection_limit(needs);
    }

    /// The sum of the listeners' limits, if each has one.
    fn connection_limit(&self, needs: &mut Needs) {
        let limits = self.given("max_connections");
        let is_unlimited =
            |it: &Listener| it.head().is_some() && it.get("max_connections").is_none();
        let total: Option<i64> = limits
            .iter()
            .map(|it| it.number().ok().filter(|n| *n > 0))
            .try_fold(0, |sum: i64, n| sum.checked_add(n?));
        match (limits.first(), total.filter(|_| !self.all.iter().any(is_unlimited))) {
            (Some(first), Some(total)) => set(needs, "mqtt.max-connections", total, &first.place),
            _ => {
                let why = "`mqtt.max-connections` is for all listeners, and one has no limit";
                let given = limits.iter().filter(|it| it.number().is_ok_and(|n| n > 0));
                needs.left_out.extend(given.map(|it| (it.place.clone(), why.to_owned())));
            }
        }
    }

    fn given(&self, name: &str) -> Vec<&'d Directive> {
        self.all.iter().filter_map(|listener| listener.get(name)).collect()
    }

    fn addresses(&self, needs: &mut Needs) {
        for (setting, is_websocket) in [("mqtt.listen", false), ("websocket.listen", true)] {
            let (mut addresses, mut first) = (Array::new(), None);
            for (position, listener) in self.all.iter().enumerate() {
                let protocol =
                    listener.get("protocol").is_some_and(|it| it.first_word() == "websockets");
                let Some(head) = listener.head().filter(|_| protocol == is_websocket) else {
                    continue;
                };
                let address = match self.guarded.contains(&position) {
                    true => {
                        Err("without its guard, which is not carried over, it would be more open")
                    }
                    false => listener.address(),
                };
                match address {
                    Ok(address) => {
                        first = first.or(Some(&head.place));
                        addresses.push(address);
                    }
                    Err(why) => needs.left_out.push((head.place.clone(), why.to_owned())),
                }
            }
            let Some(first) = first else { continue };
            if addresses.iter().any(|it| it.as_str().is_some_and(|it| it.contains("0.0.0.0"))) {
                needs.note(
                    "A listener without an address is on IPv4 only; `[::]:PORT` is for IPv6.",
                );
            }
            if is_websocket {
                needs.note("A web page may connect only if `websocket.origins` lists its origin.");
            }
            set(needs, setting, addresses, first);
        }
    }

    fn client_certificates(&self, needs: &mut Needs) {
        let (strict, lax): (Vec<_>, Vec<_>) =
            self.all.iter().partition(|it| it.is_on("require_certificate"));
        for unused in lax.iter().filter_map(|it| it.get("cafile")) {
            let why = "its listener asks clients for no certificate";
            needs.left_out.push((unused.place.clone(), why.to_owned()));
        }
        let Some(required) = strict.iter().find_map(|it| it.get("require_certificate")) else {
            return;
        };
        let authorities = Vec::from_iter(strict.iter().filter_map(|it| it.get("cafile")));
        first_of(&authorities, "tls.client-ca", needs);
        set(needs, "tls.require-client-cert", true, &required.place);
        needs.feature("auth", "it makes a certificate's name its client's user");
        needs.note("Every TLS listener requires a certificate, which names the user: no password is asked.");
    }

    fn anonymous(&self, needs: &mut Needs) {
        let given = self.given("allow_anonymous");
        let mut open = self.all.iter().filter(|it| it.head().is_some());
        // Since Mosquitto 2, a listener is closed to anonymous clients unless it is opened.
        let Some(last) = given.last().copied().or_else(|| open.clone().next()?.head()) else {
            return;
        };
        let is_for_all = match self.is_each_its_own {
            _ if given.is_empty() => false,
            true => open.all(|it| it.is_on("allow_anonymous")) && last.switch() == Ok(true),
            false => last.switch() == Ok(true),
        };
        if is_for_all {
            return set(needs, "allow-anonymous", true, &last.place);
        }
        for directive in given.iter().filter(|it| it.switch() == Ok(true)) {
            let why = "it would hold for all listeners, and another forbids it";
            needs.left_out.push((directive.place.clone(), why.to_owned()));
        }
        needs.forbids_anonymous = true;
        if !needs.has("auth") {
            needs.feature("auth", because(&last.place));
            needs.note(
                "Until `auth.password-file` gives it users, it starts only on loopback, and LETS EVERYBODY IN there.",
            );
        }
    }
}

fn first_of(given: &[&Directive], setting: &str, needs: &mut Needs) {
    let Some(first) = given.first() else { return };
    set(needs, setting, &first.value, &first.place);
    for other in given.iter().filter(|it| it.value != first.value) {
        let why = format!("all listeners share one, which is the {}", because(&first.place));
        needs.left_out.push((other.place.clone(), why));
    }
}
