//! Imports point down the list of the runtime's layers.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// From the bottom. A layer may import those before it. The last is the Rust client and its typed
/// events.
const LAYERS: [&[&str]; 9] = [
    &["types"],
    &["mqtt_codec"],
    &["query"],
    &["storage"],
    &["plugin"],
    &["kernel"],
    &["host"],
    &["features"],
    &["client", "events"],
];

/// What users and generated code see. These may import anything, and no layer imports them.
const FACADES: [&str; 5] = ["embedded", "extension", "carried", "wiring", "lib"];

/// A file, the module above its own that it imports, and why it must.
const EXCEPTIONS: [(&str, &str, &str); 3] = [
    ("features/transport/embedded/pipes.rs", "client", "this transport hands out Rust clients"),
    ("features/transport/embedded/thread.rs", "embedded", "it makes the application's `Builder`"),
    (
        "query/operator/stored/guest_per_key.rs",
        "storage",
        "a module encodes events as the store does",
    ),
];

fn height(module: &str) -> Option<usize> {
    let facade = || FACADES.contains(&module).then_some(LAYERS.len());
    LAYERS.iter().position(|layer| layer.contains(&module)).or_else(facade)
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|it| it == "rs")).collect()
}

/// The names at the crate's root that `source` reaches. Its module is `depth` below that root.
fn imports(source: &str, depth: usize) -> Vec<String> {
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = Vec::from_iter(code).join("\n");
    // What follows `$crate` is imported by whoever calls the macro.
    let root = format!(r"(?:[^$\w]crate::|\bbrokersmith_runtime::|(?:super::){{{depth},}})");
    let paths = Regex::new(&root).unwrap();
    paths.find_iter(&code).flat_map(|root| first_names(&code[root.end()..])).collect()
}

/// The first segment of a path, or of each path in braces.
fn first_names(path: &str) -> Vec<String> {
    let name = |text: &str| {
        text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
    };
    let (mut names, mut depth) = (Vec::new(), 0);
    for (at, character) in path.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        match (depth, character) {
            (0, '}') => break,
            (0, _) => return vec![name(path)],
            (1, '{' | ',') => names.push(name(&path[at + 1..])),
            _ => {}
        }
    }
    names
}

#[test]
fn no_layer_imports_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut upward = Vec::new();
    for path in sources(&root) {
        let file = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        let module = file.trim_end_matches(".rs").trim_end_matches("/mod");
        let top = module.split('/').next().unwrap();
        let own = height(top).unwrap_or_else(|| panic!("`{top}` is in no layer"));
        let names = imports(&fs::read_to_string(&path).unwrap(), module.split('/').count());
        let above = names.into_iter().filter(|name| height(name).is_some_and(|it| it > own));
        upward.extend(above.map(|name| format!("{file} imports {name}")));
    }
    upward.sort();
    upward.dedup();
    assert_eq!(upward, EXCEPTIONS.map(|(file, name, _)| format!("{file} imports {name}")));
}

#[test]
fn each_way_to_write_an_import_is_found() {
    let source = "
        use crate::a::B;
        use crate::{b::{C, D}, c};
        use super::super::d;
        use super::sibling;
        /// See [`crate::documented`].
        fn f() { brokersmith_runtime::e::g(); $crate::expanded!() }";
    assert_eq!(imports(source, 2), ["a", "b", "c", "d", "e"]);
}
