//! The TLS settings of a named listener.

use super::Settings;
use super::backend::Backend;
use super::endpoints::Endpoints;
use super::server::Endpoint;
use crate::plugin::{Certificates, NamedListener, NamedListeners};
use crate::types::refusal::StartError;
use crate::types::settings::Listener;

impl Endpoints {
    /// Adds those of the named listeners.
    pub(super) fn with_named(
        mut self,
        listeners: &NamedListeners,
        global: &Settings,
        backend: &dyn Backend,
    ) -> Result<Self, StartError> {
        let named = listeners.iter().map(|it| read(it, global, backend));
        self.named = named.collect::<Result<_, _>>()?;
        Ok(self)
    }
}

/// Reads its files, as its latest settings name them. Gives `None` for a plain listener.
fn read(
    listener: &NamedListener,
    global: &Settings,
    backend: &dyn Backend,
) -> Result<Option<Endpoint>, StartError> {
    let (prefix, mut own) = (listener.setting(""), settings_of(&listener.latest.borrow()));
    let mistake = |what: &str| StartError(format!("the listener `{}` {what}", listener.name));
    let certificates =
        Certificates { can_serve: listener.is_tls(), verifies_clients: own.verifies_clients() };
    // Who may be anonymous, and whose a session is, was settled at the start.
    let at_start = listener.certificates.get().unwrap_or(certificates);
    if at_start.verifies_clients != certificates.verifies_clients {
        return Err(mistake("takes a restart to begin or cease to verify its clients"));
    }
    listener.certificates.set(Some(at_start));

    if !listener.is_tls() {
        let why = "has a setting of TLS, but its `address` does not begin with `tls://`";
        return if is_unset(&own) { Ok(None) } else { Err(mistake(why)) };
    }
    // Beside pre-shared keys, a certificate would let in clients that have none.
    if !own.can_serve() && own.key.is_empty() {
        (own.cert, own.key) = (global.cert.clone(), global.key.clone());
        if own.more_certs.is_empty() {
            own.more_certs.clone_from(&global.more_certs);
        }
    }
    let endpoint = Endpoint::read(&own, &prefix, listener.settings.cert_is_user, backend)?;
    let why = "needs its own `cert` and `key`, or `tls.cert` and `tls.key`";
    endpoint.map(Some).ok_or_else(|| mistake(why))
}

fn is_unset(it: &Settings) -> bool {
    let files = [&it.cert, &it.key, &it.client_ca, &it.crl, &it.psk_file];
    files.into_iter().chain([&it.ciphers, &it.ciphersuites, &it.psk_hint]).all(String::is_empty)
        && it.more_certs.is_empty()
        && it.alpn.is_empty()
        && !(it.require_client_cert || it.subject_is_user)
        && it.min_version == Settings::default().min_version
}

fn settings_of(listener: &Listener) -> Settings {
    let it = listener.clone();
    Settings {
        cert: it.cert,
        key: it.key,
        more_certs: it.more_certs,
        client_ca: it.client_ca,
        require_client_cert: it.require_client_cert,
        crl: it.crl,
        subject_is_user: it.subject_is_user,
        alpn: it.alpn,
        min_version: it.min_version,
        ciphers: it.ciphers,
        ciphersuites: it.ciphersuites,
        psk_file: it.psk_file,
        psk_hint: it.psk_hint,
    }
}
