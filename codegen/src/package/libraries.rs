//! Finds the shared libraries without which a binary would not start in an empty image.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::deb;
use super::elf::{Elf, Versions};
use crate::platform::Platform;

/// Where an image has them.
pub(super) const FOLDER: &str = "/usr/lib";

const GLIBC: &str = "libc.so.6";
/// An older glibc loads [`RESOLVERS`] when it first looks up a host.
const WITH_RESOLVERS: &str = "GLIBC_2.34";
const RESOLVERS: [&str; 2] = ["libnss_dns.so.2", "libnss_files.so.2"];

/// The loader of `binary`, its libraries and theirs, each by its path in an image. The `given`
/// folders are searched before the system's.
pub(super) fn of(binary: &Elf, given: &[PathBuf]) -> Result<BTreeMap<String, Elf>> {
    let Elf { platform, linkage, .. } = binary;
    let folders = [given, &system_folders(platform)].concat();
    let loader = linkage.loader.as_deref().and_then(|path| Some((path.rsplit_once('/')?.1, path)));
    let mut pending = Vec::from_iter(linkage.needs.clone());
    pending.extend(loader.map(|(name, _)| (name.to_owned(), Versions::new())));

    let mut found = BTreeMap::new();
    while let Some((name, versions)) = pending.pop() {
        let path = match loader {
            Some((loader, path)) if loader == name => path.to_owned(),
            _ => format!("{FOLDER}/{name}"),
        };
        if !found.contains_key(&path) {
            let library = find(&name, platform, &folders)?;
            pending.extend(library.linkage.needs.clone());
            if name == GLIBC && !library.linkage.defines.contains(WITH_RESOLVERS) {
                pending.extend(RESOLVERS.map(|name| (name.to_owned(), Versions::new())));
            }
            found.insert(path.clone(), library);
        }
        let lacking = Vec::from_iter(versions.difference(&found[&path].linkage.defines).cloned());
        ensure!(
            lacking.is_empty(),
            "the `{name}` that was found lacks {}; name the folder of a newer one with `--libraries`",
            lacking.join(", ")
        );
    }
    Ok(found)
}

/// Those of Debian, of its cross compilers, and of other systems.
fn system_folders(Platform { triplet, .. }: &Platform) -> Vec<PathBuf> {
    let own =
        [format!("/usr/lib/{triplet}"), format!("/lib/{triplet}"), format!("/usr/{triplet}/lib")];
    let shared = ["/usr/lib64", "/lib64", "/usr/lib", "/lib"].map(String::from);
    own.into_iter().chain(shared).map(PathBuf::from).collect()
}

fn find(name: &str, platform: &Platform, folders: &[PathBuf]) -> Result<Elf> {
    ensure!(
        !name.contains('/'),
        "the library `{name}` is named by a path, which an image does not have; give it a SONAME"
    );
    let files = folders.iter().filter_map(|folder| fs::read(folder.join(name)).ok());
    if let Some(library) = files.flat_map(Elf::parse).find(|it| it.platform == platform) {
        return Ok(library);
    }
    let architecture = platform.debian;
    let package = match deb::packages_with(name) {
        Some([package, ..]) => format!(" (on Debian, `{package}:{architecture}`)"),
        _ => String::new(),
    };
    bail!(
        "the image needs the library `{name}` for {architecture}; \
         install it{package}, or name its folder with `--libraries`"
    )
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use super::*;

    /// What is said of the shell, if it also needed `version` of `library`.
    fn complaint(library: &str, version: &str) -> String {
        let mut binary = Elf::parse(fs::read("/bin/sh").unwrap()).unwrap();
        binary.linkage.needs.entry(library.to_owned()).or_default().insert(version.to_owned());
        of(&binary, &[]).err().unwrap().to_string()
    }

    #[test]
    fn a_library_that_is_missing_or_too_old_is_named_with_the_remedy() {
        for (library, version, words) in [
            ("libnone.so.7", "NONE_1", ["`libnone.so.7`", "`--libraries`"]),
            ("libssl.so.3", "OPENSSL_3.999.0", ["`libssl.so.3`", "`--libraries`"]),
            (GLIBC, "GLIBC_2.999", ["lacks GLIBC_2.999", "`--libraries`"]),
            ("/opt/libown.so", "OWN_1", ["`/opt/libown.so`", "SONAME"]),
        ] {
            let complaint = complaint(library, version);
            assert!(words.iter().all(|it| complaint.contains(it)), "{complaint}");
        }
    }
}
