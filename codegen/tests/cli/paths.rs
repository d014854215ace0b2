//! A path that is not UTF-8 is used as it is, or refused.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::sandbox::{Outcome, PLAIN, Sandbox};

#[test]
fn no_command_alters_a_path() {
    let sandbox = Sandbox::with(PLAIN);
    let folder = sandbox.path("").join(OsStr::from_bytes(b"b\xFCro"));
    fs::create_dir(&folder).unwrap();
    let run = |arguments, name| Outcome::of(sandbox.brokersmith(arguments).arg(folder.join(name)));

    run("new", "site").succeeds();
    run("check", "site.toml").succeeds();
    run("generate p.toml --out", "out").succeeds();
    assert!(folder.join("out/Cargo.toml").exists());
    fs::write(folder.join("record"), r#"{"seconds": 1, "features": []}"#).unwrap();
    run("infer --usage", "record").succeeds();

    run("build p.toml --out", "out").fails(1, r#"b\xFCro/out" is not UTF-8"#);
    run("new --extension", "mine").fails(1, "is not UTF-8");
    assert!(!folder.join("mine").exists());
    sandbox.write("base.toml", b"name = 'p'\nsettings.disk.path = 'b\xFCro'");
    sandbox.run("infer -s a --from base.toml").fails(1, "line 2: it is not UTF-8");
}
