//! A folder with the binary, and what makes a service of it.

use anyhow::Result;

use super::archive::{Archive, gzip};
use super::service::{Service, shell_word};
use super::template;
use crate::emit::version;

pub(super) fn of(service: &Service, binary: &[u8]) -> Result<Vec<u8>> {
    let (name, user) = (service.name(), &service.user);
    let installed = format!("/usr/local/bin/{name}");
    let config_path = service.config_path();
    let config_name = format!("{name}.{}", if service.reads_config() { "toml" } else { "env" });
    let make_store = |it| format!("sudo install -d -m 700 -o {user} {}\n", shell_word(it));
    let readme = template(&format!(
        include_str!("../../templates/package/README.md"),
        name = name,
        user = user,
        binary = installed,
        folder = service.folder(),
        config = config_name,
        config_path = config_path,
        store = service.store().map(make_store).unwrap_or_default(),
    ));
    let (unit, config) = (service.unit(&installed), service.config());

    let folder = format!("{name}-{}", version(service.product));
    let mut archive = Archive::default();
    archive.program(&format!("{folder}/{name}"), binary);
    archive.file(&format!("{folder}/{name}.service"), &unit);
    archive.file(&format!("{folder}/{config_name}"), &config);
    archive.file(&format!("{folder}/README.md"), &readme);
    Ok(gzip(&archive.tar()?)?)
}
