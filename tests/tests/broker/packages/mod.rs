//! What `brokersmith package` writes, installed or unpacked by the system's own tools, and run.

mod arm;
mod deb;
mod from_mosquitto;
mod image;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use brokersmith_tests::Version::V5;
use brokersmith_tests::products::{self, BUILD_PATIENCE};
use brokersmith_tests::{Broker, Message, Process, installed};
use tempfile::TempDir;

const ON_LOOPBACK: [&str; 3] =
    [Broker::ANY_PORT, "--http.listen=127.0.0.1:0", "--websocket.listen=127.0.0.1:0"];

/// Gives the command's stdout.
#[track_caller]
fn succeed(command: &mut Command) -> String {
    let outcome = Process::spawn(command).wait_at_most(BUILD_PATIENCE).expect("it finishes");
    assert_eq!(outcome.status, Some(0), "{command:?}\n{}\n{}", outcome.stdout, outcome.stderr);
    outcome.stdout
}

/// Has `compiler` write a package of `gateway` to `out`.
#[track_caller]
fn package(mut compiler: Command, flags: &[&str], out: PathBuf) -> PathBuf {
    succeed(compiler.args(["package", "products/gateway.toml", "--out"]).arg(&out).args(flags));
    out
}

/// A package for this machine, of the binary that the other tests use.
#[track_caller]
fn gateway(format: &str, out: PathBuf) -> PathBuf {
    package(products::quick_compiler(), &["--format", format], out)
}

/// A temporary folder that a service's user may enter.
fn open_folder() -> TempDir {
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    tempfile::Builder::new().permissions(permissions).tempdir().unwrap()
}

/// Only root can give files to a service's user, and become it.
fn is_root() -> bool {
    fs::metadata("/proc/self").unwrap().uid() == 0
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// Passes an event through the broker, which also retains it.
#[track_caller]
fn pass_event(broker: &Broker) {
    let mut reader = broker.subscriber(V5, "reader", "plant/#", 1);
    broker.connect(V5, "writer").publish(Message::new("plant/a", "42").qos(1).retained());
    assert_eq!(reader.take().text(), "42");
}

#[track_caller]
fn stop(mut broker: Broker) {
    broker.process.terminate();
    assert_eq!(broker.process.wait().status, Some(0));
}

#[test]
fn the_tarball_has_the_broker_and_the_files_that_its_readme_installs() {
    if !installed("tar") {
        return;
    }
    let folder = open_folder();
    let tarball = gateway("tar", folder.path().join("gateway.tar.gz"));
    succeed(Command::new("tar").arg("-xzf").arg(tarball).current_dir(&folder));
    let unpacked = folder.path().join(concat!("gateway-", env!("CARGO_PKG_VERSION")));
    let readme = read(unpacked.join("README.md"));
    for file in ["gateway", "gateway.toml", "gateway.service"] {
        assert!(unpacked.join(file).is_file() && readme.contains(&format!(" {file} /")), "{file}");
    }
    let start = "\nExecStart=/usr/local/bin/gateway --config=/etc/gateway/gateway.toml\n";
    assert!(read(unpacked.join("gateway.service")).contains(start));

    let mut command = Command::new(unpacked.join("gateway"));
    command.current_dir(unpacked).args(["--config=gateway.toml", "--disk.path=data"]);
    pass_event(&Broker::spawn(command.args(ON_LOOPBACK)));
}
