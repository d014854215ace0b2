//! A container image of one layer, as a tar of the OCI image layout.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use brokersmith_model::Product;
use serde_json::{Map, Value as Json, json};
use sha2::{Digest, Sha256};

use super::archive::{Archive, DATE, gzip};
use super::elf::Elf;
use super::libraries;
use crate::emit::{deployment, version};

/// The user and the group, as in the crate's Dockerfile.
const NOBODY: u64 = 65534;
const VOLUME: &str = "/data";
const AUTHORITIES: &str = "/etc/ssl/certs/ca-certificates.crt";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const LONGEST_TAG: usize = 128;

/// This machine's root certificates, by which links to other brokers check theirs.
pub(super) fn authorities() -> Result<Vec<u8>> {
    let file = openssl_probe::probe().cert_file.context(
        "an image needs root certificates; install `ca-certificates`, or name a file in SSL_CERT_FILE",
    )?;
    fs::read(&file).with_context(|| format!("cannot read `{}`", file.display()))
}

pub(super) fn of(
    product: &Product,
    authorities: &[u8],
    binary: &Elf,
    library_folders: &[PathBuf],
) -> Result<Vec<u8>> {
    let entry_point = format!("/usr/local/bin/{}", product.name());
    let libraries = libraries::of(binary, library_folders)?;
    let mut files = Archive::default();
    // A link or a bridge may reach its broker by a name that `--add-host` gives.
    files.file("/etc/nsswitch.conf", "hosts: files dns\n");
    files.file(AUTHORITIES, authorities);
    files.program(&entry_point, &binary.bytes);
    libraries.iter().for_each(|(path, library)| files.program(path, &library.bytes));
    for folder in deployment::socket_folders(product) {
        if folder.strip_prefix('/').is_some_and(deployment::is_plain) {
            files.folder_of(NOBODY, folder);
        }
    }
    if deployment::state(product).is_some() {
        files.folder_of(NOBODY, VOLUME);
    }
    let files = files.tar()?;

    let config = json!({
        "created": DATE,
        "architecture": binary.platform.oci,
        "os": "linux",
        "config": process(product, &entry_point),
        "rootfs": { "type": "layers", "diff_ids": [format!("sha256:{}", sha256(&files))] },
        "history": [{ "created": DATE, "created_by": "brokersmith package" }],
    });
    let layer = Blob::new("application/vnd.oci.image.layer.v1.tar+gzip", gzip(&files)?);
    let config = Blob::new("application/vnd.oci.image.config.v1+json", config.to_string().into());
    let platform = json!({ "architecture": binary.platform.oci, "os": "linux" });
    layout(product, &platform, &config, &layer)
}

/// How a container runs.
fn process(product: &Product, entry_point: &str) -> Json {
    let mut variables = vec![
        // Loaders differ in where they look by themselves, and so do builds of OpenSSL.
        format!("LD_LIBRARY_PATH={}", libraries::FOLDER),
        format!("SSL_CERT_FILE={AUTHORITIES}"),
        "PATH=/usr/local/bin".to_owned(),
    ];
    let (mut ports, mut volumes) = (Map::new(), Map::new());
    for listener in deployment::container_listeners(product) {
        variables.extend(listener.default);
        ports.extend(listener.ports.iter().map(|port| (format!("{port}/tcp"), json!({}))));
    }
    if let Some(state) = deployment::state(product) {
        variables.push(format!("{}={VOLUME}", deployment::default_variable(state.setting)));
        volumes.insert(VOLUME.to_owned(), json!({}));
    }
    json!({
        "User": format!("{NOBODY}:{NOBODY}"),
        "Entrypoint": [entry_point],
        "WorkingDir": "/",
        "Env": variables,
        "ExposedPorts": ports,
        "Volumes": volumes,
    })
}

fn layout(product: &Product, platform: &Json, config: &Blob, layer: &Blob) -> Result<Vec<u8>> {
    let tag = String::from_iter(version(product).replace('+', "_").chars().take(LONGEST_TAG));
    // Docker and Podman would each complete a name without a host in their own way.
    let name = format!("localhost/{}:{tag}", deployment::image_name(product.name()));
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": config.descriptor(),
        "layers": [layer.descriptor()],
    });
    let manifest = Blob::new(MANIFEST, manifest.to_string().into());
    let mut entry = manifest.descriptor();
    entry["platform"] = platform.clone();
    entry["annotations"] =
        json!({ "io.containerd.image.name": name, "org.opencontainers.image.ref.name": tag });
    let index = json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.index.v1+json",
        "manifests": [entry],
    });
    // Docker reads this in place of the index, unless containerd stores its images.
    let for_docker =
        json!([{ "Config": config.path(), "RepoTags": [name], "Layers": [layer.path()] }]);
    let (index, for_docker) = (index.to_string(), for_docker.to_string());

    let mut archive = Archive::default();
    archive.file("oci-layout", r#"{"imageLayoutVersion":"1.0.0"}"#);
    archive.file("index.json", &index);
    archive.file("manifest.json", &for_docker);
    for blob in [&manifest, config, layer] {
        archive.file(&blob.path(), &blob.bytes);
    }
    Ok(archive.tar()?)
}

/// A file that is known by its digest.
struct Blob {
    media_type: &'static str,
    sha256: String,
    bytes: Vec<u8>,
}

impl Blob {
    fn new(media_type: &'static str, bytes: Vec<u8>) -> Self {
        Self { media_type, sha256: sha256(&bytes), bytes }
    }

    fn path(&self) -> String {
        format!("blobs/sha256/{}", self.sha256)
    }

    fn descriptor(&self) -> Json {
        let digest = format!("sha256:{}", self.sha256);
        json!({ "mediaType": self.media_type, "digest": digest, "size": self.bytes.len() })
    }
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
