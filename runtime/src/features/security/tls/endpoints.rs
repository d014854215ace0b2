//! What is in force on each listener.

use super::Settings;
use super::backend::Backend;
use super::server::Endpoint;
use crate::host::net::Arrival;
use crate::types::refusal::StartError;

/// All that one reading of the settings and their files has made.
pub struct Endpoints {
    /// That of the listeners without a name.
    global: Option<Endpoint>,
    /// In the order of the named listeners.
    pub(super) named: Vec<Option<Endpoint>>,
}

impl Endpoints {
    /// Reads the files of the listeners without a name.
    pub(super) fn read(settings: &Settings, backend: &dyn Backend) -> Result<Self, StartError> {
        Ok(Self { global: Endpoint::read(settings, "tls.", true, backend)?, named: Vec::new() })
    }

    #[cfg_attr(not(feature = "listeners"), allow(unused_variables, reason = "there is only one"))]
    pub(super) fn of(&self, arrival: &Arrival) -> Option<&Endpoint> {
        #[cfg(feature = "listeners")]
        if let Some(position) = arrival.listener {
            return self.named.get(position)?.as_ref();
        }
        self.global.as_ref()
    }

    /// Whether any listener can have TLS.
    pub(super) fn serve_any(&self) -> bool {
        self.global.is_some() || self.named.iter().any(Option::is_some)
    }

    /// Whether they can take the place of `old`, whose listeners stay open.
    pub(super) fn check_replaces(&self, old: &Self) -> Result<(), StartError> {
        if self.global.is_none() && old.global.is_some() {
            let why = "`tls.cert` and `tls.key`, or `tls.psk-file`, cannot be unset while the broker runs";
            return Err(StartError(why.to_owned()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use brokersmith_tests::certificates::Authority;

    use super::*;
    use crate::features::tls::rustls::Rustls;

    #[test]
    fn the_certificate_may_be_unset_only_if_it_never_was_set() {
        let read = |settings| Endpoints::read(settings, &Rustls).unwrap();
        let (authority, unset) = (Authority::new(), Settings::default());
        let (cert, key) = (authority.server.cert.clone(), authority.server.key.clone());
        let set = Settings { cert, key, ..Settings::default() };
        assert_eq!(read(&unset).check_replaces(&read(&unset)), Ok(()));
        let refused = read(&unset).check_replaces(&read(&set)).unwrap_err();
        assert!(refused.0.contains("cannot be unset"));
    }
}
