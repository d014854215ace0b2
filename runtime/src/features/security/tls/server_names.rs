//! The choice of a certificate by the server name that a client asks for.

use std::collections::HashMap;

use x509_cert::ext::pkix::name::GeneralName;

use super::credentials::Credentials;
use crate::features::common::certificates::Cert;
use crate::types::refusal::StartError;

/// For each name, in lower case, the place of the first certificate that has it.
#[derive(Clone, Debug, Default)]
pub(crate) struct ServerNames(HashMap<String, usize>);

impl ServerNames {
    pub fn of(all: &[Credentials]) -> Result<Self, StartError> {
        let mut places = HashMap::new();
        for (place, Credentials { chain, cert_file, .. }) in all.iter().enumerate() {
            let known = places.len();
            for name in host_names(&chain[0]) {
                places.entry(name.to_ascii_lowercase()).or_insert(place);
            }
            if place > 0 && places.len() == known {
                let why = "the certificate has no DNS name that an earlier one lacks, so no client \
                           would get it";
                return Err(cert_file.mistake(chain[0].line, why));
            }
        }
        Ok(Self(places))
    }

    /// The place of the certificate for `name`: that with the name itself, or else with a wildcard
    /// for its first label, or else the first.
    pub fn choose(&self, name: Option<&str>) -> usize {
        let name = name.unwrap_or_default().trim_end_matches('.').to_ascii_lowercase();
        let by_wildcard = || self.0.get(&format!("*.{}", name.split_once('.')?.1));
        self.0.get(&name).or_else(by_wildcard).copied().unwrap_or(0)
    }
}

/// Its DNS names, or its common name if it has none.
fn host_names(certificate: &Cert) -> Vec<String> {
    let mut names = Vec::from_iter(certificate.alt_names().filter_map(|name| match name {
        GeneralName::DnsName(name) => Some(name.to_string()),
        _ => None,
    }));
    if names.is_empty() {
        let common_name = certificate.content().subject().common_name().ok().flatten();
        names.extend(common_name.map(|name| name.value().into_owned()));
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_beats_a_wildcard_which_stands_for_one_label() {
        let names = [("*.example.org", 1), ("a.example.org", 2)];
        let names = ServerNames(names.map(|(name, place)| (name.to_owned(), place)).into());
        let asked = ["A.Example.org.", "b.example.org", "c.b.example.org", "example.org", ""];
        assert_eq!(asked.map(|name| names.choose(Some(name))), [2, 1, 0, 0, 0]);
        assert_eq!(names.choose(None), 0);
    }
}
