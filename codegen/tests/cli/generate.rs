//! What `generate` writes, and what it leaves alone.

use std::fs;
use std::path::Path;

use expect_test::expect_file;

use crate::sandbox::{Outcome, PLAIN, Sandbox};

const GENERATE: &str = "generate p.toml --out out";

fn generated(product: &str) -> Sandbox {
    let sandbox = Sandbox::with(product);
    sandbox.run(GENERATE).succeeds();
    sandbox
}

/// The registry packages of a lock file, each with its version.
fn pins(lock: &str) -> Vec<(String, String)> {
    let lock: toml::Table = lock.parse().unwrap();
    let packages = lock["package"].as_array().unwrap().iter();
    let text = |package: &toml::Value, key| package[key].as_str().unwrap().to_owned();
    let packages = packages.filter(|package| package.get("source").is_some());
    packages.map(|package| (text(package, "name"), text(package, "version"))).collect()
}

#[test]
fn the_broker_is_composed_from_its_features() {
    let sandbox =
        generated(&PLAIN.replace("[features]", "[features]\nrouting = ['topic', 'channel']"));
    expect_file!["../snapshots/broker.rs.txt"].assert_eq(&sandbox.read("out/src/broker.rs"));
}

#[test]
fn the_same_product_gives_the_same_bytes_anywhere() {
    let first = generated("name = 'p'\n[features]\nprotocol = ['qos', 'retained']\n");
    let second = generated("name = 'p' # Mine.\nfeatures.protocol = ['Retained', 'qos']\n");
    let files = first.tree("out");
    assert!(files == second.tree("out"));

    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    for path in [repository, &first.path("out")] {
        assert!(files.values().all(|text| !text.contains(path.to_str().unwrap())));
    }
    for name in ["README.md", "Dockerfile", "p.service"] {
        let mut after_braces = files[Path::new(name)].split('{').skip(1);
        assert!(
            after_braces.all(|it| it.starts_with(' ')),
            "{name} has a blank that is not filled"
        );
    }
}

#[test]
fn generating_again_touches_only_what_changed() {
    let sandbox = generated(PLAIN);
    let times = || {
        let time =
            |name: &Path| sandbox.path("out").join(name).metadata().unwrap().modified().unwrap();
        sandbox.tree("out").into_keys().map(|name| (time(&name), name)).collect::<Vec<_>>()
    };
    let before = times();
    sandbox.run(GENERATE).succeeds();
    assert_eq!(times(), before);

    sandbox.write("p.toml", format!("{PLAIN}[settings]\nlog.level = 'warn'"));
    sandbox.run(GENERATE).succeeds();
    let touched = times().into_iter().filter(|file| !before.contains(file));
    assert_eq!(
        touched.map(|(_, name)| name).collect::<Vec<_>>(),
        [".brokersmith", "Cargo.lock", "Cargo.toml", "README.md", "src/settings.rs"].map(Path::new)
    );
}

#[test]
fn a_file_of_the_users_stops_generation_before_anything_is_written() {
    for name in ["Cargo.toml", "src/main.rs", ".brokersmith"] {
        let sandbox = Sandbox::with(PLAIN);
        sandbox.write(&format!("out/{name}"), "mine");
        sandbox.run(GENERATE).fails(1, name).fails(1, "not written by Brokersmith");
        assert_eq!(sandbox.tree("out").into_values().collect::<Vec<_>>(), ["mine"]);
    }
    Sandbox::with(PLAIN).run("generate p.toml --out p.toml").fails(1, "is not a folder");
}

#[test]
fn an_edited_file_stays_until_the_user_removes_it() {
    let sandbox = generated(PLAIN);
    sandbox.write("out/Dockerfile", "mine");
    sandbox.run(GENERATE).fails(1, "Dockerfile was edited");
    assert_eq!(sandbox.read("out/Dockerfile"), "mine");

    fs::remove_file(sandbox.path("out/Dockerfile")).unwrap();
    sandbox.run(GENERATE).succeeds();
    assert!(sandbox.read("out/Dockerfile").starts_with("FROM"));
}

#[test]
fn only_its_own_stale_files_are_removed() {
    let sandbox = generated(PLAIN);
    sandbox.write("out/notes.txt", "mine");
    sandbox.write("p.toml", PLAIN.replace("plain", "second"));
    sandbox.run(GENERATE).succeeds();
    assert!(!sandbox.path("out/plain.service").exists());

    sandbox.write("out/second.service", "mine");
    sandbox.write("p.toml", PLAIN);
    assert!(sandbox.run(GENERATE).succeeds().stderr.contains("`second.service` is no longer"));
    assert_eq!([sandbox.read("out/notes.txt"), sandbox.read("out/second.service")], ["mine"; 2]);
}

#[test]
fn the_ledger_reaches_nothing_outside_its_folder() {
    let sandbox = generated(PLAIN);
    sandbox.write("outside", sandbox.read("out/Dockerfile"));
    let ledger = sandbox.read("out/.brokersmith").replace(" Dockerfile", " ../outside");
    sandbox.write("out/.brokersmith", ledger);
    sandbox.run(GENERATE).succeeds();
    assert!(sandbox.path("outside").exists());
}

#[test]
fn the_lock_file_is_complete_and_has_the_generators_pins() {
    let sandbox = generated(PLAIN);
    let ours = pins(brokersmith_runtime::wiring::LOCK);
    let theirs = pins(&sandbox.read("out/Cargo.lock"));
    assert!(theirs.iter().any(|(name, _)| name == "tokio"));
    assert!(theirs.iter().all(|pin| ours.contains(pin)), "{theirs:?}");
    sandbox.cargo("tree --locked --manifest-path out/Cargo.toml").succeeds();
}

#[test]
fn pins_that_are_found_are_kept() {
    let sandbox = generated(PLAIN);
    sandbox.cargo("update slab --precise 0.4.11 --manifest-path out/Cargo.toml").succeeds();
    sandbox.write("p.toml", "name = 'renamed'\nfeatures.protocol = ['qos', 'sessions']");
    sandbox.run(GENERATE).succeeds();
    assert!(pins(&sandbox.read("out/Cargo.lock")).contains(&("slab".into(), "0.4.11".into())));
    sandbox.cargo("update --workspace --locked --manifest-path out/Cargo.toml").succeeds();

    sandbox.write("out/Cargo.lock", "<<<<<<< HEAD");
    sandbox.run(GENERATE).fails(1, "cannot keep the pins");
}

#[test]
fn without_cargo_it_generates_but_does_not_build() {
    let sandbox = Sandbox::with(PLAIN);
    let run = |arguments| Outcome::of(sandbox.brokersmith(arguments).env("CARGO", "no-such-cargo"));
    assert!(run(GENERATE).succeeds().stderr.contains("without `--locked`"));
    assert!(pins(&sandbox.read("out/Cargo.lock")).iter().any(|(name, _)| name == "tokio"));
    run("build p.toml --out out").fails(1, "Rust is needed");
}

#[test]
fn a_store_on_disk_gets_a_folder_in_a_container_and_under_systemd() {
    let sandbox = generated("name = 'kept'\n[features]\nprotocol = 'retained'\nstorage = 'disk'");
    assert!(
        sandbox
            .read("out/Dockerfile")
            .contains("VOLUME /data\nENV BROKER_DEFAULT_DISK_PATH=/data\n")
    );
    assert!(sandbox.read("out/kept.service").contains("\nStateDirectory=kept\n"));
    assert!(sandbox.read("out/README.md").contains("-v kept-data:/data kept"));
}

#[test]
fn an_image_opens_listeners_only_if_the_product_file_places_none() {
    const WEB: &str = "name = 'p'\n[features]\ntransport = ['mqtt', 'http']\n[settings]\n";
    let dockerfile = |settings| generated(&[WEB, settings].concat()).read("out/Dockerfile");
    let open = dockerfile("");
    assert!(open.contains("ENV BROKER_DEFAULT_MQTT_LISTEN=0.0.0.0:1883\nEXPOSE 1883\n"), "{open}");
    assert!(open.contains("/etc/ssl/certs/ca-certificates.crt"));

    let local = dockerfile("mqtt.listen = '127.0.0.1:1883'");
    assert!(!local.contains("LISTEN") && !local.contains("EXPOSE"), "{local}");
    let secured = dockerfile("mqtt.listen = ['127.0.0.1:1883', 'tls://0.0.0.0:8883']");
    assert!(
        !secured.contains("LISTEN") && secured.contains("65534\nEXPOSE 8883\nENTRY"),
        "{secured}"
    );
}

#[test]
fn an_image_exposes_a_named_listener_and_opens_no_other() {
    let product = "name = 'p'\nfeatures.security = 'listeners'\n\
        [settings.listener.outside]\naddress = '0.0.0.0:1884'\nallow-anonymous = true";
    let dockerfile = generated(product).read("out/Dockerfile");
    assert!(dockerfile.contains("65534\nEXPOSE 1884\nENTRY"), "{dockerfile}");
}

#[test]
fn check_names_what_is_stale_and_writes_nothing() {
    let check = format!("{GENERATE} --check");
    let sandbox = Sandbox::with(PLAIN);
    sandbox.run(&check).fails(1, "Cargo.toml is missing").fails(1, "to write it");
    assert!(!sandbox.path("out").exists());

    sandbox.run(GENERATE).succeeds();
    sandbox.write("out/notes.txt", "mine");
    sandbox.write("out/README.md", sandbox.read("out/README.md").replace('\n', "\r\n"));
    sandbox.run(&check).succeeds();

    sandbox.write("out/Dockerfile", "mine");
    sandbox.write("p.toml", PLAIN.replace("plain", "second"));
    let before = sandbox.tree("out");
    sandbox
        .run(&check)
        .fails(1, "Cargo.toml is out of date")
        .fails(1, "Dockerfile was edited")
        .fails(1, "move those away")
        .fails(1, "plain.service is no longer generated");
    assert!(sandbox.tree("out") == before);
}

#[test]
fn a_product_states_the_version_and_licence_of_its_crate() {
    let sandbox = generated(&format!("version = '2.1.0-rc.1+site'\nlicense = 'MPL-2.0'\n{PLAIN}"));
    let metadata = sandbox.cargo("metadata --no-deps --manifest-path out/Cargo.toml").succeeds();
    let package = &metadata.json()["packages"][0];
    assert!(package["version"].as_str().unwrap().starts_with("2.1.0-rc.1+site."), "{package}");
    assert_eq!(package["license"], "MPL-2.0");

    for (line, complaint) in [
        ("version = '2.1'", "invalid value for `version`"),
        ("version = 2", "invalid value for `version`"),
        ("license = 'a\"b'", "invalid value for `license`"),
        ("licence = 'MIT'", "did you mean `license`?"),
    ] {
        Sandbox::with(format!("{line}\n{PLAIN}")).run("check p.toml").fails(1, complaint);
    }
}
