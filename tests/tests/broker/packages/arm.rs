//! Packages for 64-bit ARM, run under QEMU.

use std::process::Command;

use brokersmith_tests::{Broker, installed, products};

use super::deb::field;
use super::image::{Bundle, inspect};
use super::{ON_LOOPBACK, open_folder, package, pass_event, succeed};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const QEMU: &str = "qemu-aarch64-static";

/// It is one test, so that its one build holds only one thread.
#[test]
fn each_format_has_a_gateway_that_passes_an_event() {
    let programs = ["aarch64-linux-gnu-gcc", QEMU, "dpkg", "skopeo", "tar", "umoci"];
    let Some(rustc) = products::rustc_for(TARGET).filter(|_| programs.into_iter().all(installed))
    else {
        return;
    };
    let folder = open_folder();
    let [tarball, deb, image] = ["tar", "deb", "oci"].map(|format| {
        let mut compiler = products::quick_compiler();
        compiler.env("RUSTC", &rustc).env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        compiler.env("CARGO_TARGET_DIR", products::scratch().join("arm"));
        package(compiler, &["--format", format, "--target", TARGET], folder.path().join(format))
    });

    assert_eq!(field(&deb, "Architecture"), "arm64");
    assert!(field(&deb, "Depends").starts_with("libc6 (>= 2."));
    assert_eq!(inspect("oci-archive", &image)["architecture"], "arm64");
    succeed(Command::new("tar").arg("-xzf").arg(tarball).current_dir(&folder));
    succeed(Command::new("dpkg-deb").arg("--extract").arg(deb).arg(folder.path().join("root")));
    let bundle = Bundle::of(&image);

    for binary in [
        folder.path().join(concat!("gateway-", env!("CARGO_PKG_VERSION"), "/gateway")),
        folder.path().join("root/usr/bin/gateway"),
        bundle.root.join(&bundle.entry_point()[1..]),
    ] {
        let store = open_folder();
        // The loader and the libraries are the image's.
        let mut qemu = Command::new(brokersmith_tests::locate(QEMU).unwrap());
        qemu.env_clear().envs(bundle.variables()).arg("-L").arg(&bundle.root).arg(binary);
        pass_event(&Broker::spawn(qemu.args(ON_LOOPBACK).arg("--disk.path").arg(store.path())));
    }
}
