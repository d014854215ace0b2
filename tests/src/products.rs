//! Builds the compiler and the products, each at most once in a run of the tests.
//!
//! `cargo test` runs tests as threads and `cargo nextest` as processes, so they agree through
//! files: the first to want a binary builds it under a lock, and leaves the result for the rest.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};
use std::{env, io};

use rustix::fs::{FlockOperation, flock};

use crate::Process;

/// How long a build may take.
pub const BUILD_PATIENCE: Duration = Duration::from_secs(20 * 60);

static RUN: LazyLock<String> = LazyLock::new(|| {
    env::var("NEXTEST_RUN_ID")
        .unwrap_or_else(|_| format!("{} {:?}", process::id(), SystemTime::now()))
});

/// The root of the repository.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is in a workspace")
}

/// The folder, in the workspace's target folder, that holds all that the tests generate and build.
pub fn scratch() -> PathBuf {
    target().join("products")
}

/// Where an ignored test puts a fixture that it makes. Those in the repository stand for earlier
/// releases, so no test writes there.
pub fn new_fixture(name: &str) -> PathBuf {
    let folder = scratch().join("new-fixtures");
    fs::create_dir_all(&folder).expect("the target folder can be written to");
    folder.join(name)
}

/// The Cargo that runs the tests, in the root of the repository.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(workspace());
    command
}

/// `brokersmith`, in the root of the repository, with the target folder that all products share.
pub fn compiler() -> Command {
    let mut command = clean_command(&once("brokersmith", || {
        let mut build = cargo();
        build.args(["build", "--package", "brokersmith", "--target-dir"]).arg(target());
        succeed(&mut build).map(|_| target().join("debug/brokersmith"))
    }));
    command.current_dir(workspace()).env("CARGO_TARGET_DIR", scratch());
    command
}

/// The [`compiler`] as it builds most products: barely optimized, in a target folder of their own.
pub fn quick_compiler() -> Command {
    let mut command = compiler();
    command.env("CARGO_TARGET_DIR", scratch().join("quick"));
    command.envs(
        [("OPT_LEVEL", "1"), ("LTO", "off"), ("CODEGEN_UNITS", "16")]
            .map(|(key, value)| (format!("CARGO_PROFILE_RELEASE_{key}"), value)),
    );
    command
}

/// A `rustc` that has `target`, or else the test is to skip.
pub fn rustc_for(target: &str) -> Option<PathBuf> {
    let rustc =
        PathBuf::from(env::var_os("BROKERSMITH_TEST_CROSS_RUSTC").unwrap_or("rustc".into()));
    let library = succeed(Command::new(&rustc).args(["--print=target-libdir", "--target", target]));
    let lack = format!("Rust lacks the target; `rustup target add {target}` adds it");
    (library.is_ok_and(|it| Path::new(it.trim()).is_dir()) || crate::skip(&lack)).then_some(rustc)
}

/// The binary of `NAME.toml` from `products/`, or else from `tests/products/`.
pub fn binary(name: &str) -> PathBuf {
    once(name, || {
        let shipped = workspace().join(format!("products/{name}.toml"));
        let for_tests = workspace().join(format!("tests/products/{name}.toml"));
        // The tests that watch size, memory and overload get the binary that a user would. Fully
        // optimizing the others would take most of the run.
        let mut build =
            if ["minimal", "mqtt"].contains(&name) { compiler() } else { quick_compiler() };
        build.arg("build").arg(if for_tests.exists() { for_tests } else { shipped });
        Ok(succeed(&mut build)?.lines().last().ok_or("it printed no path")?.into())
    })
}

/// A command for the [`binary`] of a product, which no `BROKER_*` variable of ours reaches.
pub fn command(name: &str) -> Command {
    clean_command(&binary(name))
}

fn clean_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"BROKER_") {
            command.env_remove(name);
        }
    }
    command
}

fn target() -> PathBuf {
    let test = env::current_exe().expect("the test has a path");
    test.ancestors().nth(3).expect("tests run from TARGET/PROFILE/deps").to_owned()
}

fn succeed(command: &mut Command) -> Result<String, String> {
    match Process::spawn(command).wait_at_most(BUILD_PATIENCE) {
        Some(outcome) if outcome.status == Some(0) => Ok(outcome.stdout),
        Some(outcome) => Err(format!("{command:?} failed:\n{}", outcome.stderr)),
        None => Err(format!("{command:?} did not finish")),
    }
}

fn once(name: &str, build: impl FnOnce() -> Result<PathBuf, String>) -> PathBuf {
    let ready = env::var_os("BROKERSMITH_TEST_BINARIES").map(|dir| Path::new(&dir).join(name));
    ready.filter(|binary| binary.is_file()).unwrap_or_else(|| {
        build_once(name, build).unwrap_or_else(|error| panic!("cannot build `{name}`: {error}"))
    })
}

fn build_once(name: &str, build: impl FnOnce() -> Result<PathBuf, String>) -> io::Result<PathBuf> {
    let folder = scratch().join("stamps");
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join(format!("{name}.lock")))?;
    flock(&lock, FlockOperation::LockExclusive)?;

    // The stamp holds the run and its result, so that a failed build is not repeated either.
    let (stamp, heading) = (folder.join(name), format!("{}\n", *RUN));
    if !fs::read_to_string(&stamp).is_ok_and(|text| text.starts_with(&heading)) {
        let result = build().map_or_else(|error| error, |path| format!("built {}", path.display()));
        fs::write(&stamp, format!("{heading}{result}"))?;
    }
    let result = &fs::read_to_string(&stamp)?[heading.len()..];
    result.strip_prefix("built ").map(PathBuf::from).ok_or_else(|| io::Error::other(result))
}
