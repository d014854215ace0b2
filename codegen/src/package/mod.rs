//! `package`: from a product's binary to one file that an operator installs.
//!
//! The same binary and libraries give the same bytes: no time, owner or order comes from the machine.

mod archive;
mod deb;
mod elf;
mod libraries;
mod oci;
mod service;
mod tarball;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brokersmith_model::Product;
use tempfile::NamedTempFile;

use self::elf::Elf;
use self::service::{Service, User};
use crate::{cargo, terminal};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// A gzipped tar of the binary, a systemd unit and a configuration file
    Tar,
    /// A Debian package, which also makes the service's user
    Deb,
    /// A container image, for `docker load` or `podman load`
    Oci,
}

/// What to make.
#[derive(clap::Args)]
pub(crate) struct Request {
    /// The kind of package
    #[arg(long)]
    format: Format,
    /// The file to write
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Build for another platform, such as aarch64-unknown-linux-gnu
    #[arg(long, value_name = "T")]
    target: Option<String>,
    /// Who the service runs as, such as `mosquitto` for that one's files [default: _NAME]
    #[arg(long, value_name = "USER")]
    user: Option<User>,
    /// A folder with the target's shared libraries for an image, ahead of the system's
    #[arg(long, value_name = "DIR")]
    libraries: Vec<PathBuf>,
}

/// Writes the package of the binary that `build` gives for a target. Since that takes minutes, all
/// that can be checked without it is checked first.
pub(crate) fn write(
    product: &Product,
    request: &Request,
    build: impl FnOnce(Option<&str>) -> Result<PathBuf>,
) -> Result<()> {
    request.check()?;
    let Request { format, out, target, user, libraries } = request;
    let cannot_write = || format!("cannot write `{}`", out.display());
    // An interrupted build is to leave nothing behind.
    drop(file_beside(out).with_context(cannot_write)?);
    let binary = || -> Result<Vec<u8>> {
        let path = build(target.as_deref())?;
        fs::read(&path).with_context(|| format!("cannot read `{}`", path.display()))
    };
    let bytes = match format {
        Format::Tar => tarball::of(&Service::new(product, user.as_ref())?, &binary()?)?,
        Format::Deb => deb::of(&Service::new(product, user.as_ref())?, &Elf::parse(binary()?)?)?,
        Format::Oci => oci::of(product, &oci::authorities()?, &Elf::parse(binary()?)?, libraries)?,
    };
    replace(out, &bytes).with_context(cannot_write)?;
    let (name, size) = (product.name(), bytes.len().div_ceil(1000));
    terminal::status("Packaged", format_args!("`{name}` in {} ({size} kB)", out.display()));
    Ok(())
}

impl Request {
    fn check(&self) -> Result<()> {
        let is_image = self.format == Format::Oci;
        ensure!(
            !is_image || self.user.is_none(),
            "`--user` is for `tar` and `deb`; a container gets another user from `docker run --user`"
        );
        ensure!(
            is_image || self.libraries.is_empty(),
            "`--libraries` is for `oci`; the other formats use the libraries of the machine that they run on"
        );
        for folder in &self.libraries {
            ensure!(folder.is_dir(), "`--libraries`: `{}` is no folder", folder.display());
        }
        let target = self.target.clone().map_or_else(cargo::host, Ok)?;
        ensure!(
            self.format == Format::Tar || target.contains("-linux-"),
            "this format is for Linux, and `{target}` is not; \
             give a `--target` such as aarch64-unknown-linux-gnu, or take `--format tar`"
        );
        Ok(())
    }
}

/// A template's text, whatever line ends its checkout has.
fn template(text: &str) -> String {
    text.replace("\r\n", "\n")
}

fn file_beside(path: &Path) -> Result<NamedTempFile> {
    ensure!(!path.exists() || path.is_file(), "it exists, and is no ordinary file");
    let path = std::path::absolute(path)?;
    let mut builder = tempfile::Builder::new();
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
    Ok(builder.tempfile_in(path.parent().unwrap_or(&path))?)
}

/// Whoever reads `path` gets the old file or the whole new one.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = file_beside(path)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
