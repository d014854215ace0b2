//! `docs/limits.md` has each setting that is a limit, with the model's default.

use std::fs;
use std::path::Path;

use toml::{Table, Value};

/// Every other count, size and duration is a limit.
const NOT_LIMITS: [&str; 2] = ["http.heartbeat", "metrics.interval"];

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).expect(path)
}

fn entries<'a>(table: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    table.get(key).and_then(Value::as_array).into_iter().flatten()
}

/// The name and default of each limit, as the model writes them.
fn limits(model: &Value) -> Vec<(&str, &str)> {
    let features = entries(model, "dimension").flat_map(|dimension| entries(dimension, "feature"));
    let settings = features.chain([model]).flat_map(|owner| entries(owner, "setting"));
    settings
        .map(|setting| ["name", "type", "default"].map(|key| setting[key].as_str().expect(key)))
        .filter(|[name, kind, _]| {
            matches!(*kind, "count" | "size" | "duration") && !NOT_LIMITS.contains(name)
        })
        .map(|[name, _, default]| (name, default))
        .collect()
}

/// The cell after each one that holds just this name, without its commas and spaces.
fn stated_defaults(page: &str, name: &str) -> Vec<String> {
    let cell = format!("| `{name}` |");
    page.lines()
        .filter_map(|row| row.split_once(&cell)?.1.split('|').next())
        .map(|default| default.replace([',', ' '], ""))
        .collect()
}

#[test]
fn each_limit_is_on_the_page_once_with_its_default() {
    let model = Value::Table(read("feature-model/model.toml").parse::<Table>().unwrap());
    let (limits, page) = (limits(&model), read("docs/limits.md"));
    assert!(!limits.is_empty());
    let mut mistakes = Vec::new();
    for (name, default) in limits {
        let stated = stated_defaults(&page, name);
        if stated != [default] {
            mistakes.push(format!("`{name}` is {default}, and the page has {stated:?}"));
        }
    }
    assert!(mistakes.is_empty(), "docs/limits.md is out of date:\n{}", mistakes.join("\n"));
}
