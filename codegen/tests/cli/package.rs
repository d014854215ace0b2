//! `package`: its refusals, and what it makes of a product's own words.
//! `tests/tests/broker/packages/` installs and runs what it writes.

use std::fs;

use crate::sandbox::{Outcome, PLAIN, Sandbox};

#[test]
fn what_cannot_be_packaged_is_refused_before_the_build() {
    let sandbox = Sandbox::with(PLAIN);
    for (arguments, status, complaint) in [
        ("--format rpm --out p", 2, "tar, deb, oci"),
        ("--format deb", 2, "--out"),
        ("--format deb --out p --user a;b", 2, "a user's name has"),
        ("--format oci --out p --user pi", 1, "`docker run --user`"),
        ("--format deb --out p --libraries .", 1, "is for `oci`"),
        ("--format oci --out p --libraries gone", 1, "`gone` is no folder"),
        ("--format deb --out p --target aarch64-apple-darwin", 1, "`--format tar`"),
        ("--format tar --out p --target pdp11", 1, "unknown target `pdp11`"),
        ("--format oci --out p --target s390x-unknown-linux-gnu", 1, "`rustup target add s390x"),
        ("--format tar --out gone/p", 1, "cannot write `gone/p`"),
        ("--format tar --out .", 1, "no ordinary file"),
    ] {
        let outcome = sandbox.run(&format!("package p.toml {arguments}")).fails(status, complaint);
        assert!(!outcome.stderr.contains("Generated"), "{arguments}");
    }
    assert_eq!(sandbox.tree("").len(), 1);
}

#[test]
fn a_package_has_the_same_bytes_each_time() {
    let sandbox = Sandbox::with(PLAIN);
    for format in ["tar", "deb", "oci"] {
        let [first, second] = ["first", "second"].map(|out| {
            sandbox.run(&format!("package p.toml --format {format} --out {out}")).succeeds();
            fs::read(sandbox.path(out)).unwrap()
        });
        assert!(first == second, "{format}");
    }
}

/// The files of the package of `product`, in `data/` and `control/`, and what was said of it.
/// Nothing here runs the broker, so a Cargo that builds nothing gives the shell in its place.
fn unpacked(product: &str, flags: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::with(product);
    let cargo = format!(
        "#!/bin/sh\n[ \"$1\" = build ] || exec '{}' \"$@\"\necho '{{\"executable\": \"/bin/sh\"}}'\n",
        env!("CARGO")
    );
    sandbox.write("cargo.sh", cargo);
    // A file that this process has written may still be open in another test's child.
    Outcome::of(&mut sandbox.command("install", "cargo.sh cargo")).succeeds();
    let mut package =
        sandbox.brokersmith(&format!("package p.toml --format deb --out p.deb {flags}"));
    let said = Outcome::of(package.env("CARGO", sandbox.path("cargo"))).succeeds().stderr;
    Outcome::of(&mut sandbox.command("ar", "x p.deb")).succeeds();
    for part in ["data", "control"] {
        fs::create_dir(sandbox.path(part)).unwrap();
        Outcome::of(&mut sandbox.command("tar", &format!("-xzf {part}.tar.gz -C {part}")))
            .succeeds();
    }
    (sandbox, said)
}

#[track_caller]
fn assert_has_lines(text: &str, lines: &[&str]) {
    for line in lines {
        assert!(text.lines().any(|it| it == *line), "no {line:?} in:\n{text}");
    }
}

#[test]
fn a_product_without_a_configuration_file_is_set_by_variables() {
    let (sandbox, _) =
        unpacked(&format!("version = '2.1.0-rc.1'\n{}", PLAIN.replace("plain", "My_B")), "");
    assert_has_lines(&sandbox.read("control/control"), &["Package: my-b", "Version: 2.1.0~rc.1"]);
    assert_eq!(sandbox.read("control/conffiles"), "/etc/default/My_B\n");
    assert!(sandbox.read("data/etc/default/My_B").contains("# BROKER_LOG_LEVEL=debug"));
    let unit = sandbox.read("data/usr/lib/systemd/system/My_B.service");
    assert_has_lines(&unit, &["User=_my_b", "ExecStart=/usr/bin/My_B"]);
    assert!(!unit.contains("ExecReload") && !unit.contains("StateDirectory"), "{unit}");
}

const SITE: &str = "name = 'site'
    [features]
    protocol = 'retained'
    storage = 'disk'
    security = ['auth']
    operations = 'config-file'
    [settings]
";

#[test]
fn a_service_can_have_mosquittos_user_and_folders() {
    let product = format!(
        "{SITE}disk.path = '/var/lib/mosquitto/brokersmith'
        auth.password-file = '/etc/mosquitto/passwd'"
    );
    let (_, said) = unpacked(&product, "");
    assert!(
        said.contains(r#"`_site`, who may not be able to read "/etc/mosquitto/passwd""#),
        "{said}"
    );

    let (sandbox, said) = unpacked(&product, "--user mosquitto");
    assert!(!said.contains("who may not"), "{said}");
    let unit = sandbox.read("data/usr/lib/systemd/system/site.service");
    assert_has_lines(&unit, &["User=mosquitto", "StateDirectory=mosquitto/brokersmith"]);
    assert!(!(unit + &sandbox.read("data/etc/site/site.toml")).contains("/var/lib/site"));
}

#[test]
fn the_unit_makes_the_folders_of_sockets_or_else_the_user_is_told_to() {
    let product = SITE.replace("'auth'", "'listeners'")
        + "listener.a.address = 'unix:/var/run/mosquitto/mqtt.sock'
        listener.b.address = 'unix:/srv/sockets/mqtt.sock'";
    let (sandbox, said) = unpacked(&product, "");
    let unit = sandbox.read("data/usr/lib/systemd/system/site.service");
    assert_has_lines(&unit, &["RuntimeDirectory=mosquitto site"]);
    assert!(said.contains(r#"a socket in "/srv/sockets""#) && !said.contains("/var/run"), "{said}");
}

#[test]
fn the_path_of_the_store_stays_text_in_the_unit_and_the_scripts() {
    let path = r#"/srv/it's "$(touch ran)" `touch ran` %h\n {name}"#;
    let (sandbox, _) = unpacked(&format!("{SITE}disk.path = '''{path}'''"), "");
    assert_has_lines(
        &sandbox.read("data/usr/lib/systemd/system/site.service"),
        &[r#"ReadWritePaths="/srv/it's \"$(touch ran)\" `touch ran` %%h\\n {name}""#],
    );
    sandbox.write(&format!("data{path}/format"), "");
    let mut purge = sandbox.command("sh", "control/postrm purge");
    let said = Outcome::of(purge.env("DPKG_ROOT", sandbox.path("data"))).succeeds().stdout;
    assert!(said.contains(path) && !sandbox.path("ran").exists(), "{said}");

    Sandbox::with(format!("{SITE}disk.path = \"/srv\\nUser=root\""))
        .run("package p.toml --format deb --out p.deb")
        .fails(1, "`disk.path` has a control character");
}
