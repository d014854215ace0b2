//! Where a named listener binds.

use std::net::{IpAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::str::FromStr;
use std::{fmt, io};

use crate::types::units::Address;

/// What fits into a `sockaddr_un` on every system.
const MAX_PATH_SIZE: usize = 103;

/// As it is written in `listener.NAME.address`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListenerAddress {
    /// One that needs no look-up.
    Place(Place),
    /// All addresses of a host name.
    Host {
        /// The name.
        host: String,
        /// The port.
        port: u16,
        /// Whether it begins with `tls://`.
        is_tls: bool,
    },
}

/// What one socket is bound to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// An IP address and a port.
    Tcp(Address),
    /// The file of a Unix socket.
    Unix(PathBuf),
}

impl ListenerAddress {
    /// Looks up its host name, if it has one. That blocks.
    pub fn resolve(self) -> io::Result<Vec<Place>> {
        let (host, port, is_tls) = match self {
            Self::Place(place) => return Ok(vec![place]),
            Self::Host { host, port, is_tls } => (host, port, is_tls),
        };
        let mut sockets = Vec::from_iter((host, port).to_socket_addrs()?);
        sockets.sort();
        sockets.dedup();
        let address = if is_tls { Address::tls } else { Address::tcp };
        Ok(sockets.into_iter().map(address).map(Place::Tcp).collect())
    }
}

impl FromStr for ListenerAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(path) = text.strip_prefix("unix:") {
            let fits = (1..=MAX_PATH_SIZE).contains(&path.len()) && !path.contains('\0');
            let place = fits.then(|| Self::Place(Place::Unix(path.into())));
            return place.ok_or("expected a path of 1 to 103 bytes after `unix:`");
        }
        if let Ok(address) = Address::parse_listener(text) {
            return Ok(Self::Place(Place::Tcp(address)));
        }
        let rest = text.strip_prefix("tls://");
        let named = rest.unwrap_or(text).split_once(':').filter(|(host, _)| is_host_name(host));
        let named = named.and_then(|(host, port)| {
            Some(Self::Host { host: host.into(), port: port.parse().ok()?, is_tls: rest.is_some() })
        });
        named.ok_or("expected `HOST:PORT`, `tls://HOST:PORT` or `unix:PATH`")
    }
}

fn is_host_name(text: &str) -> bool {
    let is_fit = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    text.chars().all(is_fit) && text.contains(|c: char| c.is_ascii_alphabetic())
}

impl Place {
    /// Whether only this machine can reach it.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Tcp(address) => address.is_loopback(),
            Self::Unix(_) => true,
        }
    }

    /// Whether a socket here takes connections that are meant for `other`.
    pub fn covers(&self, other: &Self, is_ipv6_only: bool) -> bool {
        let (Self::Tcp(own), Self::Tcp(other)) = (self, other) else { return self == other };
        let (own, other) = (own.socket(), other.socket());
        let covers_ip = match own.ip() {
            ip if !ip.is_unspecified() => ip == other.ip(),
            IpAddr::V4(_) => other.is_ipv4(),
            IpAddr::V6(_) => other.is_ipv6() || !is_ipv6_only,
        };
        covers_ip && own.port() == other.port() && own.port() != 0
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(text: &str) -> Place {
        text.parse::<ListenerAddress>().unwrap().resolve().unwrap().remove(0)
    }

    #[test]
    fn reads_addresses_names_and_paths() {
        for text in ["127.0.0.1:1", "tls://[::]:8883", "unix:/run/a b.sock"] {
            assert_eq!(place(text).to_string(), text);
        }
        let named = ListenerAddress::Host { host: "pi.local".into(), port: 1, is_tls: true };
        assert_eq!("tls://pi.local:1".parse(), Ok(named));
        for text in ["", "1883", ":1", "unix:", "a:b", "1.2.3.999:1", "ws://a:1", "tls://unix:/a"] {
            assert!(text.parse::<ListenerAddress>().is_err(), "{text}");
        }
    }

    #[test]
    fn an_unspecified_address_covers_those_of_its_family() {
        assert!(place("0.0.0.0:1").covers(&place("tls://127.0.0.1:1"), false));
        assert!(place("[::]:1").covers(&place("0.0.0.0:1"), false));
        assert!(!place("[::]:1").covers(&place("0.0.0.0:1"), true));
        assert!(!place("0.0.0.0:1").covers(&place("[::1]:1"), false));
        assert!(!place("127.0.0.1:0").covers(&place("127.0.0.1:0"), false));
    }
}
