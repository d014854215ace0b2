//! The files that the settings name.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirEntry};
use std::path::Path;

use brokersmith_runtime::wiring::certificates::{PemFile, Role, needs_openssl};

use super::conf::Directive;
use crate::infer::needs::Needs;

/// The last parts of the names of the settings that hold a path.
const PATHS: [&str; 11] = [
    "acl-file",
    "ca",
    "cert",
    "client-ca",
    "crl",
    "file",
    "key",
    "password-file",
    "path",
    "psk-file",
    "address",
];

/// Selects `openssl` if a setting or a certificate calls for it, and says what is left to do about the files.
pub(super) fn review(needs: &mut Needs) {
    let texts = needs
        .settings
        .iter()
        .filter_map(|(name, it)| Some((name.clone(), it.as_str()?.to_owned())));
    let (mut relative, mut unread) = (BTreeSet::new(), BTreeSet::new());
    let mut has_files = false;
    for (setting, text) in BTreeMap::from_iter(texts) {
        let key = setting.rsplit('.').next().unwrap_or_default();
        if key.starts_with("cipher") || key.starts_with("psk-") {
            needs.feature("openssl", format!("`{setting}` needs it"));
        }
        let path = if key == "address" { text.strip_prefix("unix:") } else { Some(text.as_str()) };
        let Some(path) = path.filter(|_| PATHS.contains(&key)) else { continue };
        has_files = true;
        if Path::new(path).is_relative() {
            relative.insert(format!("`{path}`"));
        }
        let role = match key {
            "cert" if setting.starts_with("bridge.") => Role::Client,
            "cert" => Role::Server,
            "ca" | "client-ca" => Role::Authorities,
            "crl" => Role::RevocationLists,
            _ => continue,
        };
        match needs_openssl(&setting, path, role) {
            Ok(None) => {}
            Ok(Some(why)) => needs.feature("openssl", format!("for `{path}`: {why}")),
            Err(_) => _ = unread.insert(format!("`{path}`")),
        }
    }

    let list = |paths: BTreeSet<String>| Vec::from_iter(paths).join(", ");
    if !unread.is_empty() && !needs.has("openssl") {
        needs.to_do.push(format!(
            "Run this again where these can be read, or add the feature `openssl` if the broker \
             refuses them: {}",
            list(unread)
        ));
    }
    if !relative.is_empty() {
        needs.to_do.push(format!(
            "Start the broker in the folder that holds these, or make their paths absolute: {}",
            list(relative)
        ));
    }
    if has_files {
        needs
            .to_do
            .push("Give the broker's user access to the files that the settings name.".to_owned());
    }
}

/// Mosquitto finds authorities in a folder only under the names that `openssl rehash` gives them.
/// The product would trust those of a folder without any such name too.
pub(super) fn check_folder(folder: &Directive) -> Result<(), String> {
    let is_hashed = |entry: DirEntry| entry.path().extension().is_some_and(|it| it == "0");
    match fs::read_dir(&folder.value).map(|entries| entries.flatten().any(is_hashed)) {
        Ok(false) => {
            Err(format!("the {} trusts nobody until `openssl rehash` has run there", folder.place))
        }
        Ok(true) | Err(_) => Ok(()),
    }
}

/// Whether a file has more certificates than a server's own.
pub(super) fn holds_a_chain(path: &str) -> bool {
    PemFile::read("certfile", path).and_then(|it| it.certificates()).is_ok_and(|it| it.len() > 1)
}
