//! What `federation` and `peers` make of their settings.

use std::rc::Rc;
use std::time::Duration;

use hmac::{Hmac, KeyInit};
use sha2::Sha256;

use crate::features::common::tls_client::TlsClient;
use crate::host::files;
use crate::host::net::dial::{Remote, Trust};
use crate::types::refusal::StartError;
use crate::types::topics;
use crate::types::units::Address;

/// A shorter secret could be guessed from one handshake.
const SHORTEST_SECRET: usize = 16;
pub(super) const LONGEST_NAME: usize = 63;

/// How brokers are linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Each dials one parent, and passes on what its neighbours want and send.
    Tree,
    /// Each is linked to all, and speaks for itself alone.
    Mesh,
}

impl Shape {
    /// The feature that links brokers so.
    pub(super) fn feature(self) -> &'static str {
        if self == Self::Tree { "federation" } else { "peers" }
    }
}

/// One broker's part. An empty text is one that is not set.
#[derive(Clone, Debug)]
pub struct Plan {
    /// How it is linked.
    pub shape: Shape,
    /// What neighbours know it by.
    pub name: String,
    /// Where it listens.
    pub listen: Vec<String>,
    /// Whom it dials.
    pub dial: Vec<String>,
    /// The file of the secret that all share.
    pub secret_file: String,
    /// The file of the authorities that sign the certificates of those whom it dials.
    pub ca: String,
    /// The file of the certificate that it shows them.
    pub cert: String,
    /// The file of that certificate's private key.
    pub key: String,
    /// The topic filters of what is published on it.
    pub advertise: Vec<String>,
    /// How long events are kept for a neighbour that is away.
    pub expiry: Duration,
    /// How long a neighbour may be silent.
    pub timeout: Duration,
}

/// What brokers prove that they know.
#[derive(Clone)]
pub(super) struct Secret(pub Rc<Hmac<Sha256>>);

/// Judges one text of the setting `FEATURE.KEY`. An error reads "expected …".
pub fn check_text(key: &str, text: &str) -> Result<(), String> {
    match key {
        _ if text.is_empty() => Ok(()),
        "name" | "bus" if !is_name(text) => {
            Err(format!("expected at most {LONGEST_NAME} letters, digits, `-` and `_`"))
        }
        "listen" => Address::parse_listener(text).map(drop).map_err(|why| why.to_string()),
        "parent" | "list" if !text.rsplit(']').take(1).any(has_port) => {
            Err("expected `HOST:PORT` or `tls://HOST:PORT`".to_owned())
        }
        "parent" | "list" => Remote::parse(text).map(drop),
        "advertise" if topics::is_system(text) => Err("expected a topic filter without `$`".into()),
        "advertise" => {
            topics::check_filter(text).map_err(|why| format!("expected a topic filter: {why}"))
        }
        _ => Ok(()),
    }
}

fn has_port(address: &str) -> bool {
    address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
}

pub(super) fn is_name(text: &str) -> bool {
    (1..=LONGEST_NAME).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

impl Plan {
    /// Whether it is to have any link.
    pub fn is_active(&self) -> bool {
        !self.secret_file.is_empty() && self.listen.len() + self.dial.len() > 0
    }

    pub(super) fn listeners(&self) -> Vec<Address> {
        self.listen.iter().filter_map(|text| Address::parse_listener(text).ok()).collect()
    }

    pub(super) fn remotes(&self) -> impl Iterator<Item = Remote> {
        self.dial.iter().filter_map(|text| Remote::parse(text).ok())
    }

    pub(super) fn trust(&self) -> Trust<'_> {
        Trust { ca: &self.ca, cert: &self.cert, key: &self.key, ..Trust::default() }
    }

    /// Checks it, and reads the secret, if it has one.
    pub(super) fn load(&self, tls: TlsClient) -> Result<Option<Secret>, StartError> {
        let feature = self.shape.feature();
        let dialled = if self.shape == Shape::Tree { "parent" } else { "list" };
        let lists =
            [("listen", &self.listen), (dialled, &self.dial), ("advertise", &self.advertise)];
        let texts = lists.into_iter().flat_map(|(key, all)| all.iter().map(move |it| (key, it)));
        for (key, text) in texts.chain([("name", &self.name)]) {
            check_text(key, text).map_err(|why| StartError(format!("`{feature}.{key}`: {why}")))?;
        }
        for remote in self.remotes().filter(|remote| remote.is_tls) {
            tls.prepare(self.trust(), &remote.host)?;
        }
        if self.listeners().iter().any(|address| address.is_tls()) && !tls.is_available {
            return Err(StartError(format!(
                "`{feature}.listen`: `tls://` needs the feature `tls`"
            )));
        }
        let setting = format!("{feature}.secret-file");
        if self.secret_file.is_empty() {
            // A peer listens on loopback by default, and may be tried out alone.
            let is_alone = |it: &Address| self.shape == Shape::Mesh && it.is_loopback();
            if self.dial.is_empty() && self.listeners().iter().all(is_alone) {
                return Ok(None);
            }
            return Err(StartError(format!(
                "links need `{setting}`, the same on all brokers: \
                 `openssl rand -base64 32 > secret` makes one"
            )));
        }
        let secret = files::secret(&setting, &self.secret_file)?;
        let key = Hmac::new_from_slice(secret.as_bytes()).ok();
        let key = key.filter(|_| secret.len() >= SHORTEST_SECRET).ok_or_else(|| {
            StartError(format!("the `{setting}` must hold at least {SHORTEST_SECRET} bytes"))
        })?;
        Ok(Some(Secret(Rc::new(key))))
    }
}
