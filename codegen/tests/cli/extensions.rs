//! Extension crates, from the scaffold to the generated crate. The model's own tests have the
//! diagnostics that need no probe.

use crate::sandbox::{PLAIN, Sandbox};

fn product(extensions: &str) -> String {
    format!("{PLAIN}[extensions]\n{extensions}\n")
}

#[test]
fn a_scaffold_passes_its_test_and_joins_a_product() {
    let sandbox = Sandbox::new();
    let lines = sandbox.run("new door-bell --extension").succeeds().stdout;
    sandbox.run("new door-bell --extension").fails(1, "cannot create `door-bell`");
    let tested = sandbox.cargo("test --manifest-path door-bell/Cargo.toml").succeeds();
    assert!(tested.stdout.contains("1 passed"), "{}", tested.stdout);

    sandbox.write("p.toml", format!("{PLAIN}{lines}"));
    assert!(sandbox.run("check p.toml").succeeds().stdout.contains("push, cooldown"));
    let explained = sandbox.run("explain cooldown p.toml").succeeds();
    assert!(explained.stdout.contains("the extension `door-bell` exports it"));
    assert!(!explained.stderr.contains("Probing"), "{}", explained.stderr);

    let library = sandbox.read("door-bell/src/lib.rs");
    sandbox.write("door-bell/src/lib.rs", library.replace("self.pause", "self.paws"));
    sandbox
        .run("check p.toml")
        .fails(1, "does not compile")
        .fails(1, "p.toml:5:1")
        .fails(1, "--> door-bell/src/lib.rs:")
        .fails(1, "paws");
    assert!(!sandbox.run("check p.toml").stderr.contains("extensions/door-bell"));
    sandbox.write("door-bell/src/lib.rs", "");
    sandbox.run("check p.toml").fails(1, "exports nothing");
}

const WORKSPACE: &str = r#"
    [workspace]
    members = ["all", "helper"]
    package.edition = "2024"
    dependencies.helper = { path = "helper" }
    dependencies.brokersmith-runtime = { path = "/no/such/checkout", features = ["extension"] }
"#;

const MEMBER: &str = r#"
    [package]
    name = "all"
    edition.workspace = true
    [dependencies]
    helper.workspace = true
    brokersmith-runtime.workspace = true
    [dev-dependencies]
    only-for-tests = { path = "../absent" }
"#;

const PLUG_INS: &str = r#"
    use brokersmith_runtime::extension::*;
    brokersmith_runtime::export!(Tally, Late, Twice, Each);

    /// Has a setting of each type.
    #[derive(Plugin)]
    #[plugin(service, name = "self")]
    #[allow(dead_code)]
    pub struct Tally {
        /** A. */ #[plugin(setting = "true")] on: bool,
        /** B. */ #[plugin(setting = "3")] r#type: usize,
        /** C. */ #[plugin(setting = "-1.5")] low_mark: f64,
        /** D. */ #[plugin(setting = "a \"b\"")] label: String,
        /** E. */ #[plugin(setting = "5s")] every: std::time::Duration,
        /** F. */ #[plugin(setting = "2KiB")] room: Size,
        /** G. */ #[plugin(setting = "127.0.0.1:0")] listen: Vec<Address>,
    }
    impl Service for Tally {}

    /// Comes later, and runs first.
    #[derive(Plugin)]
    #[plugin(service, before = "self")]
    pub struct Late;
    impl Service for Late {}

    /// Doubles.
    #[derive(Plugin)]
    #[plugin(function)]
    pub struct Twice { value: f64 }
    impl Function for Twice {
        type Output = f64;
        fn call(self) -> f64 { self.value * helper::TWO }
    }

    /// Passes all.
    #[derive(Plugin)]
    #[plugin(operator)]
    pub struct Each;
    impl Operator for Each {
        fn push(&mut self, event: &Event<'_>, out: &mut Results) { out.emit(event.share()); }
    }
"#;

#[test]
fn a_member_of_a_workspace_is_carried_with_what_it_leans_on() {
    let rule = |condition: &str| {
        let rule = format!("[[rule]]\ntopic = 'a'\npublish = 'b'\nwhere = '{condition}'");
        product(&format!("topic = {{ path = 'crates/all' }}\n{rule}"))
    };
    let sandbox = Sandbox::with(rule("twice(x) > 2 OR each()"));
    sandbox.write("crates/Cargo.toml", WORKSPACE);
    sandbox.write("crates/all/Cargo.toml", MEMBER);
    sandbox.write("crates/all/src/lib.rs", PLUG_INS);
    sandbox.write("crates/all/target/junk", "");
    sandbox.write("crates/helper/Cargo.toml", "[package]\nname = 'helper'\nedition = '2021'");
    sandbox.write("crates/helper/src/lib.rs", "pub const TWO: f64 = 2.0;");
    let checked = sandbox.run("check p.toml").succeeds().stdout;
    assert!(checked.contains("The chain `service` is late, then self."), "{checked}");
    sandbox.run("generate p.toml --out out").succeeds();

    for (condition, complaint) in [
        ("twice(x, y) > 2", "`twice` takes no more arguments"),
        ("each(by: x)", "`each` takes no `by:`"),
        ("x > 1 AND each()", "cannot stand inside a condition"),
    ] {
        sandbox.write("p.toml", rule(condition));
        sandbox.run("check p.toml").fails(1, complaint);
    }

    let here = sandbox.path("crates");
    for (path, text) in sandbox.tree("out") {
        let strays = [here.to_str().unwrap(), "/no/such", "only-for-tests"];
        assert!(!strays.iter().any(|it| text.contains(it)) && !path.ends_with("junk"), "{path:?}");
    }
    std::fs::remove_dir_all(here).unwrap();
    let clippy = sandbox.cargo("clippy --locked --manifest-path out/Cargo.toml").succeeds();
    assert!(!clippy.stderr.contains("warning"), "{}", clippy.stderr);
}

#[test]
fn a_crate_that_cannot_be_carried_is_refused_with_the_cause() {
    let sandbox = Sandbox::with(product("x = { path = 'x' }"));
    sandbox.run("check p.toml").fails(1, "cannot read `x/Cargo.toml`");
    for (manifest, cause) in [
        ("[dependencies]\nbrokersmith-runtime = '7'", "a broker can hold only one"),
        ("[dependencies]\ny = { path = '../y' }", "`x` depends on `y`"),
        ("edition.workspace = true", "inherits `edition`: it is in no workspace"),
    ] {
        sandbox.write("x/Cargo.toml", format!("[package]\nname = 'x'\n{manifest}"));
        let outcome = sandbox.run("check p.toml --json").fails(1, "not a valid").json();
        let diagnostic = &outcome["diagnostics"][0];
        assert!(diagnostic["message"].as_str().unwrap().contains(cause), "{diagnostic}");
        assert_eq!(diagnostic["line"], 5);
    }
}

#[test]
fn a_scaffold_leaves_the_workspace_around_it_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "# Ours\r\n[workspace]\r\nmembers = ['crates/*']\r\n");
    sandbox.write("crates/app/Cargo.toml", "[package]\nname = 'app'\nedition = '2024'");
    sandbox.write("crates/app/src/lib.rs", "");
    sandbox.write("inner/Cargo.toml", "[workspace]\n");
    for folder in ["crates/one", "two", "inner/three"] {
        assert!(
            sandbox
                .run(&format!("new {folder} --extension"))
                .succeeds()
                .stderr
                .contains("Excluded")
        );
        sandbox.cargo("tree --workspace").succeeds();
        sandbox.cargo(&format!("tree --manifest-path {folder}/Cargo.toml")).succeeds();
    }
    assert_eq!(
        sandbox.read("Cargo.toml"),
        "# Ours\r\n[workspace]\r\nmembers = ['crates/*']\r\nexclude = [\"crates/one\", \"two\"]\r\n"
    );
}
