//! The container image, under umoci and skopeo.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use brokersmith_tests::{Broker, installed};
use serde_json::{Value, json};

use super::{ON_LOOPBACK, gateway, is_root, open_folder, pass_event, read, succeed};
use crate::support::{names, parse};

/// An image, unpacked as a container runtime would have it.
pub(super) struct Bundle {
    pub root: PathBuf,
    /// How it is to be run.
    pub process: Value,
}

impl Bundle {
    /// Unpacks it beside its `archive`.
    pub fn of(archive: &Path) -> Self {
        let (layout, bundle) = (archive.with_extension("layout"), archive.with_extension("bundle"));
        fs::create_dir(&layout).unwrap();
        succeed(Command::new("tar").arg("-xf").arg(archive).current_dir(&layout));
        let image = format!("--image={}:{}", layout.display(), env!("CARGO_PKG_VERSION"));
        let rootless = (!is_root()).then_some("--rootless");
        succeed(Command::new("umoci").arg("unpack").args(rootless).arg(image).arg(&bundle));
        let process = parse(&read(bundle.join("config.json")))["process"].take();
        Self { root: bundle.join("rootfs"), process }
    }

    pub fn entry_point(&self) -> &str {
        self.process["args"][0].as_str().unwrap()
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        names(&self.process["env"]).into_iter().map(|it| it.split_once('=').unwrap())
    }
}

/// The image's configuration, as Podman's library reads it from an archive in `format`.
pub(super) fn inspect(format: &str, archive: &Path) -> Value {
    let image = format!("{format}:{}", archive.display());
    parse(&succeed(Command::new("skopeo").args(["inspect", "--config", &image])))
}

#[test]
fn the_entry_point_serves_with_nothing_but_the_image_and_not_as_root() {
    if !["tar", "umoci", "unshare"].into_iter().all(installed) {
        return;
    }
    let folder = open_folder();
    let bundle = Bundle::of(&gateway("oci", folder.path().join("gateway.tar")));
    let files = succeed(Command::new("find").args([".", "-type", "f"]).current_dir(&bundle.root));
    let mut others = Vec::from_iter(files.lines().filter(|it| !it.contains(".so.")));
    others.sort_unstable();
    let certificates = "./etc/ssl/certs/ca-certificates.crt";
    assert_eq!(others, ["./etc/nsswitch.conf", certificates, "./usr/local/bin/gateway"]);
    assert!(files.lines().count() <= others.len() + 4, "{files}");
    assert!(read(bundle.root.join(certificates)).contains("BEGIN CERTIFICATE"));

    let mut command = Command::new(brokersmith_tests::locate("unshare").unwrap());
    command.env_clear().envs(bundle.variables()).arg("--root").arg(&bundle.root);
    if is_root() {
        let user = &bundle.process["user"];
        assert_eq!([&user["uid"], &user["gid"]], [65534; 2]);
        command.args(["--setuid=65534", "--setgid=65534"]);
    } else {
        command.arg("--map-current-user");
    }
    pass_event(&Broker::spawn(command.arg(bundle.entry_point()).args(ON_LOOPBACK)));
    assert!(bundle.root.join("data/index.redb").exists());
}

#[test]
fn the_archive_is_both_podmans_and_dockers() {
    if !installed("skopeo") {
        return;
    }
    let folder = open_folder();
    let archive = gateway("oci", folder.path().join("gateway.tar"));
    for format in ["oci-archive", "docker-archive"] {
        let config = &inspect(format, &archive)["config"];
        assert_eq!(config["User"], "65534:65534");
        assert_eq!(config["Volumes"], json!({"/data": {}}));
        assert_eq!(config["ExposedPorts"], json!({"1883/tcp": {}, "8080/tcp": {}, "8083/tcp": {}}));
        assert!(names(&config["Env"]).contains(&"BROKER_DEFAULT_MQTT_LISTEN=0.0.0.0:1883"));
        // A copy holds each blob to its digest.
        let from = format!("{format}:{}", archive.display());
        let to = format!("dir:{}", folder.path().join(format).display());
        succeed(Command::new("skopeo").args(["copy", "--quiet", &from, &to]));
    }
}
