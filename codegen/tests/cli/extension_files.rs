//! What a path extension brings beside its code: included files, pins and features of the runtime.

use std::fs;

use crate::sandbox::{PLAIN, Sandbox};

const GENERATE: &str = "generate p.toml --out out";
const CHECK: &str = "generate p.toml --out out --check";

const PLUG_IN: &str = "
    use brokersmith_runtime::extension::*;
    brokersmith_runtime::export!(Idle);

    /// Does nothing.
    #[derive(Plugin)]
    #[plugin(service)]
    pub struct Idle;
    impl Service for Idle {}
";

/// A product with the extension `crates/x`, which has `code` and these `dependencies`.
fn extended(dependencies: &str, code: &str) -> Sandbox {
    let sandbox = Sandbox::with(format!("{PLAIN}[extensions]\nx = {{ path = 'crates/x' }}"));
    let manifest = format!(
        "[package]\nname = 'x'\nedition = '2024'\n[dependencies]\n{dependencies}
        brokersmith-runtime = {{ version = '0.1', features = ['extension'] }}"
    );
    sandbox.write("crates/x/Cargo.toml", manifest);
    sandbox.write("crates/x/src/lib.rs", format!("{PLUG_IN}{code}"));
    sandbox
}

#[test]
fn included_files_are_carried_from_in_and_beside_the_crate() {
    let code = r#"
        const _: () = assert!(matches!(include_bytes!("../table.bin"), [0xFF, 0, 1, ..]));
        const _: () = assert!(matches!(include_bytes!("../tests/.hidden"), [0xFE]));
        const _: () = assert!(matches!(include_bytes!("../../table.bin"), [0xFD, ..]));
        const _: () = assert!(matches!(
            include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/table.bin")),
            [0xFC]
        ));
        include!("../../../data/shared.rs");
    "#;
    let sandbox = extended("", code);
    sandbox.write("crates/x/table.bin", [0xFF, 0, 1]);
    sandbox.write("crates/x/tests/.hidden", [0xFE]);
    sandbox.write("crates/table.bin", [0xFD]);
    sandbox.write("data/table.bin", [0xFC]);
    let shared = r#"const _: () = assert!(matches!(include_bytes!("table.bin"), [0xFC]));"#;
    sandbox.write("data/shared.rs", shared.replace("assert", "insist"));
    sandbox.run("check p.toml").fails(1, "--> data/shared.rs:1:");
    sandbox.write("data/shared.rs", shared);
    sandbox.run(GENERATE).succeeds();
    sandbox.run(CHECK).succeeds();

    // A carriage return counts in a file that is not text.
    sandbox.write("crates/table.bin", [0xFD, b'\r']);
    sandbox.run(CHECK).fails(1, "table.bin is out of date");
    sandbox.run(GENERATE).succeeds();
    sandbox.run(CHECK).succeeds();

    for folder in ["crates", "data"] {
        fs::remove_dir_all(sandbox.path(folder)).unwrap();
    }
    sandbox.cargo("check --locked --manifest-path out/Cargo.toml").succeeds();
}

#[test]
fn its_lock_file_decides_the_versions_of_its_dependencies() {
    let sandbox = Sandbox::new();
    let lines = sandbox.run("new x --extension").succeeds().stdout;
    sandbox.write("p.toml", format!("{PLAIN}{lines}"));
    let manifest = sandbox.read("x/Cargo.toml");
    sandbox.write("x/Cargo.toml", manifest.replace("[dependencies]", "[dependencies]\nfnv = '1'"));
    for version in ["1.0.6", "1.0.7"] {
        let update = format!("update fnv --precise {version} --manifest-path x/Cargo.toml");
        sandbox.cargo("update --workspace --manifest-path x/Cargo.toml").succeeds();
        sandbox.cargo(&update).succeeds();
        sandbox.run(CHECK).fails(1, "not up to date");
        sandbox.run(GENERATE).succeeds();
        let tree = sandbox.cargo("tree --locked --manifest-path out/Cargo.toml").succeeds().stdout;
        assert!(tree.contains(&format!("fnv v{version}")), "{tree}");
    }
    sandbox.write("x/Cargo.lock", "<<<<<<< HEAD");
    sandbox.run("check p.toml").fails(1, "cannot read `x/Cargo.lock`");
}

#[test]
fn the_features_that_it_turns_on_in_the_runtime_are_carried() {
    let features = "[features]\ndefault = ['brokersmith-runtime/testing']";
    let sandbox = extended("", "pub use brokersmith_runtime::extension::testing::Simulation;");
    let manifest = sandbox.read("crates/x/Cargo.toml");
    sandbox.write("crates/x/Cargo.toml", format!("{manifest}\n{features}"));
    sandbox.run(GENERATE).succeeds();
    sandbox.cargo("check --locked --manifest-path out/Cargo.toml").succeeds();
}

#[test]
fn a_pin_that_the_runtime_cannot_work_with_gives_way() {
    let sandbox = extended("serde = '1'", "");
    let manifest = sandbox.read("crates/x/Cargo.toml");
    let (without_runtime, _) = manifest.rsplit_once('\n').unwrap();
    sandbox.write("crates/x/Cargo.toml", without_runtime);
    for pin in ["", "serde --precise 1.0.190"] {
        sandbox.cargo(&format!("update {pin} --manifest-path crates/x/Cargo.toml")).succeeds();
    }
    sandbox.write("crates/x/Cargo.toml", &manifest);
    assert!(sandbox.run(GENERATE).succeeds().stderr.contains("Cargo.lock gives way"));
    sandbox.run(CHECK).succeeds();
}
