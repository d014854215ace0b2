//! `generate`, `build` and `run`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use brokersmith_model::Product;

use crate::cargo::{self, BuildOptions};
use crate::digest::digest;
use crate::emit::{Crate, Files};
use crate::extensions::Extensions;
use crate::folder::{self, Differences};
use crate::{lock, terminal};

pub(super) fn generate(product: &Product, extensions: &Extensions, out: &Path) -> Result<()> {
    write(Crate::of(product, extensions)?, extensions, out, BuildOptions::default())
}

/// Fails unless `out` holds what [`generate`] would write. It changes nothing there.
pub(super) fn compare(product: &Product, extensions: &Extensions, out: &Path) -> Result<()> {
    const MOST_SHOWN: usize = 20;
    let files = with_lock(Crate::of(product, extensions)?.files, extensions, out, false)?;
    let Differences { obstacles, stale } = folder::differences(&files, out)?;
    let advice = match obstacles.is_empty() {
        true => "run the command without `--check` to write it",
        false => {
            "`generate` overwrites no file of yours: move those away, then run the command without `--check`"
        }
    };
    let mut lines = [obstacles, stale].concat();
    if lines.len() > MOST_SHOWN {
        let more = lines.drain(MOST_SHOWN..).count();
        lines.push(format!("and {more} more"));
    }
    ensure!(
        lines.is_empty(),
        "`{}` is not up to date:\n  {}\n{advice}",
        out.display(),
        lines.join("\n  ")
    );
    terminal::status("Checked", format_args!("{} is up to date", out.display()));
    Ok(())
}

/// Gives the path of the binary.
pub(super) fn build(
    product: &Product,
    extensions: &Extensions,
    out: Option<&Path>,
    target: Option<&str>,
    options: BuildOptions,
) -> Result<PathBuf> {
    if let Some(target) = target {
        cargo::check_target(target)?;
    }
    let generated = Crate::of(product, extensions)?;
    let (out, target_dir, _turn) = match out {
        Some(out) => {
            write(generated, extensions, out, options)?;
            let target_dir = cargo::target_dir(out)?;
            let turn = folder::wait_for_turn(&target_dir)?;
            (out.to_owned(), target_dir, turn)
        }
        None => {
            let target_dir = cargo::shared_target_dir()?;
            let turn = folder::wait_for_turn(&target_dir)?;
            let out = target_dir.join(format!("crates/{}-{}", generated.name, generated.stamp));
            write(generated, extensions, &out, options)?;
            (out, target_dir, turn)
        }
    };
    let binary = cargo::build(&out, &target_dir, target, options)?;
    if fs::canonicalize(&target_dir)?.starts_with(fs::canonicalize(&out)?) {
        return Ok(binary);
    }
    set_aside(&binary, &target_dir).with_context(|| format!("cannot copy `{}`", binary.display()))
}

pub(super) fn run(
    product: &Product,
    extensions: &Extensions,
    options: BuildOptions,
    flags: &[OsString],
) -> Result<()> {
    let binary = build(product, extensions, None, None, options)?;
    terminal::status("Running", binary.display());
    // The process becomes the broker, so that signals and the exit status are the broker's.
    Err(Command::new(&binary).args(flags).exec())
        .with_context(|| format!("cannot start `{}`", binary.display()))
}

fn write(
    generated: Crate,
    extensions: &Extensions,
    out: &Path,
    options: BuildOptions,
) -> Result<()> {
    folder::write(&with_lock(generated.files, extensions, out, options.offline)?, out)?;
    terminal::status("Generated", format_args!("`{}` in {}", generated.name, out.display()));
    Ok(())
}

fn with_lock(
    mut files: Files,
    extensions: &Extensions,
    out: &Path,
    offline: bool,
) -> Result<Files> {
    let lock = lock::resolve(&files, &extensions.pins, &extensions.locks, out, offline)?;
    files.insert(lock::FILE.to_owned(), lock.into());
    Ok(files)
}

/// In a shared target folder, the next product of the same name replaces Cargo's binary. This
/// copies it to a path that its contents decide, and that so never holds anything else.
fn set_aside(binary: &Path, target_dir: &Path) -> io::Result<PathBuf> {
    let folder = target_dir.join("brokers").join(digest([fs::read(binary)?]));
    let copy = folder.join(binary.file_name().unwrap_or_default());
    if !copy.exists() {
        let partial = folder.join(".partial");
        fs::create_dir_all(&folder)?;
        fs::copy(binary, &partial)?;
        fs::rename(&partial, &copy)?;
    }
    Ok(copy)
}
