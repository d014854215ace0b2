//! What a listener and a bridge may both say of the protocol.

use super::backend::Backend;
use crate::types::refusal::StartError;
pub(crate) use crate::types::settings::MinVersion;

/// An empty text is a setting that is left out.
#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    /// What the settings' names begin with, such as `tls.`.
    pub prefix: &'a str,
    pub alpn: &'a [String],
    pub min_version: MinVersion,
    pub ciphers: &'a str,
    pub ciphersuites: &'a str,
    pub psk_file: &'a str,
    /// The key and the value of a server's hint, or of a client's identity.
    pub psk_name: (&'static str, &'a str),
}

impl Options<'_> {
    pub fn check(&self, backend: &dyn Backend) -> Result<(), StartError> {
        if self.alpn.iter().any(|name| !(1..=255).contains(&name.len())) {
            return Err(self.mistake("alpn", "must have names of 1 to 255 bytes"));
        }
        let for_openssl = [
            ("ciphers", self.ciphers),
            ("ciphersuites", self.ciphersuites),
            ("psk-file", self.psk_file),
            self.psk_name,
        ];
        for (key, text) in for_openssl.into_iter().filter(|(_, text)| !text.is_empty()) {
            if !backend.is_openssl() {
                return Err(self.mistake(key, "needs the feature `openssl`"));
            } else if text.contains('\0') {
                return Err(self.mistake(key, "has a NUL"));
            }
        }
        if self.psk_name.1.len() > 255 {
            return Err(self.mistake(self.psk_name.0, "is longer than 255 bytes"));
        }
        if !self.psk_file.is_empty() && self.min_version == MinVersion::Tls13 {
            return Err(self.mistake("min-version", "must be `tls12` for pre-shared keys"));
        }
        Ok(())
    }

    /// The error for the setting `key`, of which `what` is said.
    pub fn mistake(&self, key: &str, what: &str) -> StartError {
        StartError(format!("`{}{key}` {what}", self.prefix))
    }
}
