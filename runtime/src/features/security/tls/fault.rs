//! Why TLS fails with a peer, and what the operator can do about it.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::backend::Backend;
use crate::features::common::certificates::NeedsOpenssl;

/// A failure, whichever library has met it. "It" is the peer.
#[derive(Debug)]
#[allow(dead_code, reason = "each library knows only some")]
pub(crate) enum Fault {
    NotTls,
    /// It broke the rules of TLS.
    Protocol,
    /// It closed the connection without an alert.
    Left,
    /// It sent the alert with this number.
    Alert(u8),
    NoCommonVersion,
    NoCommonCipher,
    NoCommonAlpn,
    NoCertificate,
    UnknownIssuer,
    Expired,
    NotYetValid,
    Revoked,
    NoRevocationList,
    ExpiredRevocationList,
    ForeignRevocationList,
    WrongName,
    WrongPurpose,
    /// Its certificate has a short key or an old signature.
    Weak,
    BeyondRustls(NeedsOpenssl),
    /// Its certificate is malformed, or breaks a rarer rule.
    BadCertificate,
    UnknownIdentity,
    Undecryptable,
    /// In OpenSSL's own words.
    Other(&'static str),
    Io(io::Error),
}

/// Our end of a connection, whose settings the advice names.
#[derive(Clone)]
pub(crate) struct Side {
    /// What the names of a listener's settings begin with. A dialling end has none.
    listener: Option<Arc<str>>,
    has_openssl: bool,
}

impl Side {
    pub fn serving(prefix: &str, backend: &dyn Backend) -> Self {
        Self { listener: Some(prefix.into()), has_openssl: backend.is_openssl() }
    }

    #[cfg(feature = "_dial")]
    pub fn dialling(backend: &dyn Backend) -> Self {
        Self { listener: None, has_openssl: backend.is_openssl() }
    }

    fn setting(&self, key: &str) -> String {
        format!("`{}{key}`", self.listener.as_deref().unwrap_or_default())
    }

    /// The first on a listener, and the second when dialling.
    fn either<T>(&self, serving: T, dialling: T) -> T {
        if self.listener.is_some() { serving } else { dialling }
    }

    fn cipher_advice(&self) -> String {
        if self.has_openssl {
            let [ciphers, suites] = ["ciphers", "ciphersuites"].map(|key| self.setting(key));
            format!("see {ciphers} and {suites}, and whether both ends use a pre-shared key")
        } else {
            "pre-shared keys and older ciphers need the feature `openssl`".to_owned()
        }
    }
}

impl Fault {
    /// What has happened, and what to do.
    pub fn explain(&self, side: &Side) -> String {
        let (ca, crl) = (side.setting(side.either("client-ca", "ca")), side.setting("crl"));
        match self {
            Self::NotTls => side
                .either(
                    "it does not speak TLS, which this listener serves; give it a CA file, or a plain listener",
                    "it does not speak TLS; dial its TLS port, or leave out `tls://`",
                )
                .to_owned(),
            Self::Protocol => "it breaks the rules of TLS; update its TLS library".to_owned(),
            Self::Left => left(side),
            Self::Io(error) => match error.kind() {
                ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => left(side),
                _ => error.to_string(),
            },
            Self::Alert(number) => alert(*number, side),
            Self::NoCommonVersion => format!(
                "it has no TLS version in common with the broker, which has none before 1.2; see {}",
                side.setting("min-version")
            ),
            Self::NoCommonCipher => {
                format!("it has no cipher in common with the broker; {}", side.cipher_advice())
            }
            Self::NoCommonAlpn => format!(
                "it has none of the protocols in {}; add its own, or leave the setting out",
                side.setting("alpn")
            ),
            Self::NoCertificate if side.listener.is_some() => format!(
                "it has no certificate, and {} is set; give it one from {ca}",
                side.setting("require-client-cert")
            ),
            Self::NoCertificate => "it shows no certificate; give it one".to_owned(),
            Self::UnknownIssuer => format!(
                "its certificate is not signed by an authority in {ca}; add that authority, or have it send its intermediate certificates"
            ),
            Self::Expired => "its certificate has expired; renew it, or set this machine's clock".to_owned(),
            Self::NotYetValid => "its certificate is not valid yet; set this machine's clock".to_owned(),
            Self::Revoked => format!("its certificate is revoked in {crl}; issue it a new one"),
            Self::NoRevocationList => {
                format!("{crl} has no list from the authority of its certificate; add one, even if it is empty")
            }
            Self::ExpiredRevocationList => format!(
                "its authority's list in {crl} is out of date; issue a new one and send SIGHUP, or set this machine's clock"
            ),
            Self::ForeignRevocationList => {
                format!("the list in {crl} is not signed by the authority that it names; issue it again")
            }
            Self::WrongName => {
                "its certificate is not for the host that was dialled; dial a name that it has, or set a bridge's `verify-name` to false".to_owned()
            }
            Self::WrongPurpose => format!(
                "its certificate is not for a TLS {}; issue one with the extended key usage {}",
                side.either("client", "server"),
                side.either("clientAuth", "serverAuth")
            ),
            Self::Weak if side.has_openssl => format!(
                "its certificate has a key or a signature that is too weak; issue a new one, or lower `@SECLEVEL` in {}",
                side.setting("ciphers")
            ),
            Self::Weak => {
                "its certificate has a key or a signature that is too weak or too rare; issue a new one, or add the feature `openssl`".to_owned()
            }
            Self::BeyondRustls(why) => {
                format!("its certificate needs the feature `openssl`, since {why}; add that, or issue another")
            }
            Self::BadCertificate => {
                "its certificate is malformed, or breaks a constraint of its authority; `openssl verify` says how".to_owned()
            }
            Self::UnknownIdentity => {
                format!("the identity of its pre-shared key is not in {}; add it", side.setting("psk-file"))
            }
            Self::Undecryptable if side.has_openssl => format!(
                "what it sends cannot be decrypted; if it has a pre-shared key, compare that with {}",
                side.setting("psk-file")
            ),
            Self::Undecryptable => {
                "what it sends cannot be decrypted; look for a fault in its TLS library or on the way".to_owned()
            }
            Self::Other(words) => format!("OpenSSL says: {words}"),
        }
    }
}

fn left(side: &Side) -> String {
    let Some(prefix) = &side.listener else {
        return "it closed the connection; see whether that port has TLS, and whether it wants a `cert`"
            .to_owned();
    };
    let others = if side.has_openssl {
        ""
    } else {
        ", and those that ask for short records, which need the feature `openssl`"
    };
    format!("it left halfway, as clients do that distrust `{prefix}cert`{others}")
}

/// The alerts are those of RFC 8446, section 6.
fn alert(number: u8, side: &Side) -> String {
    let setting = |key| side.setting(key);
    let cert = setting("cert");
    match number {
        0 | 90 => left(side),
        20 if side.has_openssl => format!(
            "it cannot decrypt what the broker sends; if it has a pre-shared key, compare that with {}",
            setting("psk-file")
        ),
        22 if !side.has_openssl => {
            "the broker's records are too long for it; short ones need the feature `openssl`"
                .to_owned()
        }
        40 | 71 => format!(
            "it has no cipher in common with the broker{}; {}",
            side.either("", ", or wants a `cert`"),
            side.cipher_advice()
        ),
        41 | 116 => format!("it wants a certificate; set {cert} and {}", setting("key")),
        42 | 43 | 46 | 51 => format!(
            "it does not accept the certificate in {cert}; see whether it trusts the authority{}",
            side.either(", and dials a name that the certificate has", "")
        ),
        44 => format!("it holds the certificate in {cert} to be revoked; get a new one"),
        45 => {
            format!("it holds the certificate in {cert} to be expired; renew it, or set its clock")
        }
        48 => format!(
            "it does not trust the authority of {cert}; give it that authority, or add the intermediate certificates to the file"
        ),
        49 => "it denies access; its log may say why".to_owned(),
        70 => Fault::NoCommonVersion.explain(side),
        112 => "it does not serve the host name that was dialled; dial one of its own".to_owned(),
        115 => format!("it has no pre-shared key for {}; add one there", setting("psk-identity")),
        120 => Fault::NoCommonAlpn.explain(side),
        _ => format!("it broke off with TLS alert {number}; its log may say why"),
    }
}
