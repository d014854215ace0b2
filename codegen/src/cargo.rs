//! Runs Cargo on a generated crate.
//!
//! Cargo always runs in the user's own folder, so that their configuration, toolchain and relative
//! paths mean what they would in the shell.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;

use crate::platform::Platform;
use crate::{paths, terminal};

const NO_RUST: &str = "Rust is needed to build a broker; see https://rustup.rs";

/// Flags that are passed on to Cargo.
#[derive(Clone, Copy, Default, clap::Args)]
pub(crate) struct BuildOptions {
    /// Build quickly, without optimizing, and with debug assertions
    #[arg(long)]
    pub debug: bool,
    /// Have Cargo fail rather than change the crate's Cargo.lock
    #[arg(long)]
    pub locked: bool,
    /// Do not use the network
    #[arg(long)]
    pub offline: bool,
}

/// Builds a broker, with Cargo's progress on stderr, and gives the path of the binary.
pub(crate) fn build(
    folder: &Path,
    target_dir: &Path,
    target: Option<&str>,
    options: BuildOptions,
) -> Result<PathBuf> {
    [folder, target_dir].into_iter().try_for_each(check_path)?;
    let mut command = cargo("build", folder);
    command.args((!options.debug).then_some("--release"));
    command.arg("--message-format=json-diagnostic-rendered-ansi");
    command.arg("--target-dir").arg(target_dir);
    command.args(target.map(|target| format!("--target={target}")));
    command.args(target.and_then(Platform::foreign).and_then(default_linker));
    command.args(options.locked.then_some("--locked")).args(options.offline.then_some("--offline"));
    let mut child = command.stdout(Stdio::piped()).spawn().with_context(|| missing(&command))?;

    let (mut binary, mut failure, mut has_errors) = (None, None, false);
    let stdout = child.stdout.take().context("cannot read Cargo's output")?;
    for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
        let Ok(event) = serde_json::from_slice::<Json>(&line) else { continue };
        if let Some(path) = event["executable"].as_str() {
            binary = Some(PathBuf::from(path));
        }
        if let Some(rendered) = event["message"]["rendered"].as_str() {
            terminal::say(rendered.trim_end());
            let headline = event["message"]["message"].as_str().unwrap_or_default();
            failure = failure.or_else(|| linker_advice(headline, rendered, target));
            has_errors |= event["message"]["level"] == "error";
        }
    }
    if !child.wait()?.success() {
        let advice = if has_errors { String::new() } else { build_script_advice(target) };
        bail!(failure.unwrap_or_else(|| format!("cannot build `{}`{advice}", folder.display())));
    }
    binary.context("Cargo built no binary")
}

/// A crate's workspace as Cargo reads its manifests. This resolves nothing, and takes no lock.
pub(crate) fn workspace(folder: &Path) -> Result<Json> {
    check_path(folder)?;
    let metadata = output(cargo("metadata", folder).args(["--format-version=1", "--no-deps"]))?;
    serde_json::from_str(&metadata).context("cannot read Cargo's metadata")
}

/// Where Cargo would build a crate, given the user's variables and configuration.
pub(crate) fn target_dir(folder: &Path) -> Result<PathBuf> {
    let metadata = workspace(folder)?;
    metadata["target_directory"].as_str().map(PathBuf::from).context("Cargo has no target folder")
}

/// The target folder of builds that have no crate of the user's.
pub(crate) fn shared_target_dir() -> Result<PathBuf> {
    let chosen = env::var_os("CARGO_TARGET_DIR").filter(|dir| !dir.is_empty());
    Ok(std::path::absolute(chosen.unwrap_or("target/brokersmith".into()))?)
}

/// How [`build_for_host`] ended.
pub(crate) enum Outcome {
    Built {
        binary: PathBuf,
        /// The Cargo features that the runtime was built with.
        runtime_features: Vec<String>,
    },
    /// Rustc's errors, as it would show them.
    Failed(Vec<String>),
}

/// Builds a program to run here, whatever target is configured, with Cargo's progress on stderr.
/// All that Cargo and rustc say passes through `reword`.
pub(crate) fn build_for_host(
    folder: &Path,
    target_dir: &Path,
    offline: bool,
    reword: impl Fn(&str) -> String + Sync,
) -> Result<Outcome> {
    [folder, target_dir].into_iter().try_for_each(check_path)?;
    let mut command = cargo("build", folder);
    command.args(["--message-format=json", "--target", &host()?]);
    command.arg("--target-dir").arg(target_dir).args(offline.then_some("--offline"));
    // Cargo sets these for a build script, and they are meant for the crate that has the script.
    command.env_remove("CARGO_ENCODED_RUSTFLAGS").env_remove("RUSTC_WORKSPACE_WRAPPER");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| missing(&command))?;
    let progress = child.stderr.take().context("cannot read Cargo's output")?;
    let output = thread::scope(|scope| {
        scope.spawn(|| {
            for line in BufReader::new(progress).split(b'\n').map_while(Result::ok) {
                terminal::say(reword(&String::from_utf8_lossy(&line)));
            }
        });
        child.wait_with_output()
    })?;

    let (mut binary, mut runtime_features, mut errors) = (None, Vec::new(), Vec::new());
    for line in output.stdout.split(|&byte| byte == b'\n') {
        let Ok(event) = serde_json::from_slice::<Json>(line) else { continue };
        binary = event["executable"].as_str().map(PathBuf::from).or(binary);
        if event["target"]["name"] == "brokersmith_runtime" {
            let features = event["features"].as_array().into_iter().flatten();
            runtime_features.extend(features.filter_map(Json::as_str).map(str::to_owned));
        }
        if event["message"]["level"] == "error" {
            errors.extend(event["message"]["rendered"].as_str().map(&reword));
        }
    }
    Ok(match binary.filter(|_| output.status.success()) {
        Some(binary) => Outcome::Built { binary, runtime_features },
        None => Outcome::Failed(errors),
    })
}

/// Makes a crate's lock file fit its manifests, and changes no pin that still fits.
pub(crate) fn settle_lock(folder: &Path, offline: bool) -> Result<()> {
    let mut command = cargo("update", folder);
    output(command.args(["--workspace", "--quiet"]).args(offline.then_some("--offline"))).map(drop)
}

/// The target that is this machine.
pub(crate) fn host() -> Result<String> {
    Ok(output(rustc().arg("--print=host-tuple"))?.trim_end().to_owned())
}

/// Fails, with the remedy, unless Rust's standard library is installed for `target`.
pub(crate) fn check_target(target: &str) -> Result<()> {
    let known = output(rustc().arg("--print=target-list"))?;
    ensure!(
        known.lines().any(|known| known == target),
        "unknown target `{target}`; `rustc --print target-list` lists them"
    );
    let libraries = output(rustc().args(["--print=target-libdir", "--target", target]))?;
    ensure!(
        Path::new(libraries.trim_end()).is_dir(),
        "the target `{target}` is not installed; `rustup target add {target}` adds it"
    );
    Ok(())
}

/// The flag that has Cargo link with Debian's cross compiler, if that is installed. It names a
/// `cfg`, so that a linker which the user has named for the target comes first.
fn default_linker(platform: &Platform) -> Option<String> {
    let (arch, compiler) = (platform.arch, platform.compiler());
    output(Command::new(&compiler).arg("--version")).ok()?;
    Some(format!("--config=target.'cfg(target_arch = \"{arch}\")'.linker = '{compiler}'"))
}

/// What to do about an error of rustc's, if it is about the linker.
fn linker_advice(headline: &str, details: &str, target: Option<&str>) -> Option<String> {
    let linker = headline.split('`').nth(1)?;
    let has_failed = headline.starts_with("linking with `");
    if has_failed && let Some(library) = missing_library(details) {
        return Some(format!(
            "the linker cannot find the library `lib{library}`; install its development package{}",
            target.map(|target| format!(" for `{target}`")).unwrap_or_default()
        ));
    }
    let problem = if headline.starts_with("linker `") && headline.ends_with("not found") {
        format!("the linker `{linker}` is not installed")
    } else if has_failed && target.is_some() {
        format!("the linker `{linker}` failed, and may be for another platform")
    } else {
        return None;
    };
    let Some(target) = target else {
        return Some(format!("{problem}; it comes with a C compiler, such as gcc or clang"));
    };
    let variable = target.to_uppercase().replace(['-', '.'], "_");
    let on_debian = Platform::foreign(target).map_or(String::new(), |platform| {
        format!("; on Debian it is enough to install `{}`", platform.compiler_package())
    });
    Some(format!(
        "{problem}; install one for `{target}` and name it in CARGO_TARGET_{variable}_LINKER{on_debian}"
    ))
}

/// In the words of GNU's linker, or of LLVM's.
fn missing_library(details: &str) -> Option<&str> {
    let phrases = ["cannot find -l", "unable to find library -l"];
    let (_, rest) = phrases.iter().find_map(|phrase| details.split_once(phrase))?;
    rest.split(|c: char| c == ':' || c.is_whitespace()).next()
}

/// Cargo shows a failed build script itself. Most of those lack a C compiler or a library.
fn build_script_advice(target: Option<&str>) -> String {
    let (compiler, suffix) = match target.and_then(Platform::foreign) {
        Some(platform) => (platform.compiler_package(), format!(":{}", platform.debian)),
        None => ("gcc".to_owned(), String::new()),
    };
    format!(
        "\nif a C compiler is missing, Debian has it in `{compiler}`; \
         a library takes `pkgconf{suffix}` and a package such as `libssl-dev{suffix}`"
    )
}

/// Cargo reports paths in JSON, which has only text.
fn check_path(path: &Path) -> Result<()> {
    paths::text(&std::path::absolute(path)?).map(drop).context("Cargo cannot work there")
}

fn rustc() -> Command {
    Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
}

fn cargo(subcommand: &str, folder: &Path) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    let mut manifest = std::ffi::OsString::from("--manifest-path=");
    manifest.push(folder.join("Cargo.toml"));
    command.arg(subcommand).arg(manifest).stdin(Stdio::null());
    command
}

pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| missing(command))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", complaint.trim().trim_start_matches("error: "));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn missing(command: &Command) -> String {
    format!("cannot run `{}` ({NO_RUST})", command.get_program().display())
}

#[cfg(all(test, not(target_arch = "riscv64")))]
mod tests {
    use super::*;

    const TARGET: Option<&str> = Some("riscv64gc-unknown-linux-gnu");
    const FAILED: &str = "linking with `cc` failed: exit status: 1";

    #[test]
    fn what_a_build_for_another_processor_lacks_is_named_with_the_remedy() {
        for (headline, details, remedy) in [
            (FAILED, "ld: file in wrong format", "install `gcc-riscv64-linux-gnu`"),
            ("linker `own` not found", "", "CARGO_TARGET_RISCV64GC_UNKNOWN_LINUX_GNU_LINKER"),
            (FAILED, "ld: cannot find -lssl: No such file", "`libssl`; install its development"),
            (FAILED, "error: unable to find library -lz\n", "`libz`; install its development"),
        ] {
            let advice = linker_advice(headline, details, TARGET).unwrap();
            assert!(advice.contains(remedy), "{advice}");
        }
        assert!(build_script_advice(TARGET).contains("`libssl-dev:riscv64`"));
    }
}
