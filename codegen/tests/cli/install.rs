//! An installed `brokersmith` has no checkout to read from, so all that it needs must be packaged.

use std::fs;
use std::path::Path;

use expect_test::expect_file;

use crate::sandbox::{Outcome, Sandbox, shared_target};

/// Each published package, and its folder in the repository.
const PACKAGES: [(&str, &str); 4] = [
    ("brokersmith", "codegen"),
    ("brokersmith-macros", "macros"),
    ("brokersmith-model", "feature-model"),
    ("brokersmith-runtime", "runtime"),
];

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `UPDATE_EXPECT=1` writes the copies.
#[test]
fn the_copies_in_packages_equal_their_originals() {
    let compare = |copy: &Path, original: &Path| {
        expect_file![copy].assert_eq(&fs::read_to_string(repository().join(original)).unwrap());
    };
    for entry in fs::read_dir(repository().join("codegen/templates/products")).unwrap() {
        let entry = entry.unwrap();
        compare(&entry.path(), &Path::new("products").join(entry.file_name()));
    }
    for (_, folder) in PACKAGES {
        for name in ["LICENSE-APACHE", "LICENSE-MIT"] {
            compare(&repository().join(folder).join(name), Path::new(name));
        }
    }
}

#[test]
fn no_package_holds_a_symbolic_link() {
    let mut pending = Vec::from(PACKAGES.map(|(_, folder)| repository().join(folder)));
    while let Some(path) = pending.pop() {
        assert!(!path.is_symlink(), "{path:?}");
        pending.extend(fs::read_dir(path).into_iter().flatten().map(|it| it.unwrap().path()));
    }
}

#[test]
fn the_packages_build_a_compiler_that_writes_the_same_crates() {
    let (sandbox, version) = (Sandbox::new(), env!("CARGO_PKG_VERSION"));
    let mut package = sandbox.command(env!("CARGO"), "package --no-verify --allow-dirty");
    package.args(PACKAGES.map(|(name, _)| format!("--package={name}")));
    package.current_dir(repository()).env("CARGO_TARGET_DIR", sandbox.path("packed"));
    Outcome::of(&mut package).succeeds();

    let mut patches = "[patch.crates-io]\n".to_owned();
    for (name, _) in PACKAGES {
        // The files get the present time, or Cargo would take an earlier run's build for theirs.
        let unpack = format!("-xmzf packed/package/{name}-{version}.crate");
        Outcome::of(&mut sandbox.command("tar", &unpack)).succeeds();
        if name != "brokersmith" {
            patches += &format!("{name} = {{ path = '{name}-{version}' }}\n");
        }
    }
    // Paths in a configuration file start at the parent of its folder.
    sandbox.write("config/patches.toml", patches);
    let mut build =
        sandbox.command(env!("CARGO"), "build --config config/patches.toml --manifest-path");
    build.arg(format!("brokersmith-{version}/Cargo.toml"));
    build.envs([("CARGO_INCREMENTAL", "0"), ("CARGO_PROFILE_DEV_DEBUG", "0")]);
    let target = shared_target().with_file_name("packaged");
    Outcome::of(build.env("CARGO_TARGET_DIR", &target)).succeeds();

    let installed = target.join("debug/brokersmith");
    let run = |arguments| Outcome::of(&mut sandbox.command(&installed, arguments)).succeeds();
    run("new p --from full");
    run("generate p.toml --out out");
    sandbox.run("generate p.toml --out out --check").succeeds();
    run("new small --from minimal");
    assert_eq!(run("run small.toml --debug -- --describe").json()["name"], "small");
}
