//! The address of a broker to connect to.

use std::fmt;
use std::net::SocketAddrV6;

/// Where a broker listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    pub is_tls: bool,
    pub host: String,
    pub port: u16,
}

impl Remote {
    /// The error does not quote the text, in case that holds a password.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("tcp", text));
        let is_tls = matches!(scheme, "tls" | "mqtts");
        let (host, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok().filter(|port| *port > 0)),
            None => (rest, Some(if is_tls { 8883 } else { 1883 })),
        };
        let in_brackets = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
        let is_fit = match in_brackets {
            // Unlike an `Ipv6Addr`, this may have a scope, as a link-local address does.
            Some(_) => format!("{host}:1").parse::<SocketAddrV6>().is_ok(),
            None => !host.is_empty() && host.chars().all(is_name),
        };
        match port.filter(|_| is_fit && (is_tls || matches!(scheme, "tcp" | "mqtt"))) {
            Some(port) => Ok(Self { is_tls, host: in_brackets.unwrap_or(host).to_owned(), port }),
            None => Err("expected `HOST:PORT` or `tls://HOST:PORT`".to_owned()),
        }
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { host, port, .. }, scheme) = (self, if self.is_tls { "tls://" } else { "" });
        match host.contains(':') {
            true => write!(f, "{scheme}[{host}]:{port}"),
            false => write!(f, "{scheme}{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Remote;

    #[test]
    fn an_address_has_a_default_port_by_its_scheme() {
        for (text, is_tls, host, port) in [
            ("hub", false, "hub", 1883),
            ("mqtt://10.0.0.1:9", false, "10.0.0.1", 9),
            ("tls://hub.example", true, "hub.example", 8883),
            ("[::1]", false, "::1", 1883),
            ("[fe80::1%2]:9", false, "fe80::1%2", 9),
            ("mqtts://[::1]:9", true, "::1", 9),
        ] {
            assert_eq!(Remote::parse(text), Ok(Remote { is_tls, host: host.into(), port }));
        }
        for text in
            ["", ":1", "hub:", "hub:0", "hub:65536", "::1", "ws://hub", "a:b@hub:1", "hub/x"]
        {
            assert!(Remote::parse(text).is_err(), "{text}");
        }
    }
}
