use std::collections::BTreeMap;

use super::{Features, sources};

fn tailored(files: &[(&str, &str)]) -> BTreeMap<String, String> {
    let manifest = "features = { on = ['implied'], implied = [], off = [] }".parse().unwrap();
    sources(files, &Features::of(&manifest, ["on"])).unwrap()
}

#[test]
fn a_module_stays_if_some_build_compiles_it() {
    for (condition, stays) in [
        (r#"feature = "implied""#, true),
        (r#"feature = "off""#, false),
        (r#"not(feature = "on")"#, true),
        (r#"not(not(feature = "off"))"#, false),
        (r#"any(feature = "off", windows)"#, true),
        (r#"any(feature = "off", test)"#, false),
        (r#"all(test, feature = "on")"#, false),
        ("not(test)", true),
    ] {
        let root = format!("#[cfg({condition})]\nmod a;\n");
        let files = tailored(&[("src/lib.rs", &root), ("src/a.rs", "")]);
        assert_eq!(files.contains_key("src/a.rs"), stays, "{condition}");
    }
}

#[test]
fn files_are_found_where_rustc_looks() {
    let root = r#"
        mod a;
        mod inline { mod r#type; }
        #[cfg_attr(not(feature = "off"), path = "stand_in.rs")] mod real;
        #[cfg_attr(not(feature = "on"), path = "neither.rs")] mod either;
    "#;
    let kept = [
        ("src/a.rs", "mod b; #[path = \"beside.rs\"] mod c;"),
        ("src/a/b/mod.rs", r#"m!(include_str!("../x.txt"), include_str!(concat!("page/", $it)));"#),
        ("src/a/b/page/dom.js", ""),
        ("src/a/x.txt", ""),
        ("src/beside.rs", ""),
        ("src/either.rs", ""),
        ("src/inline/type.rs", ""),
        ("src/lib.rs", root),
        ("src/neither.rs", ""),
        ("src/stand_in.rs", ""),
    ];
    let left = [("src/real.rs", ""), ("src/a/b/pages.rs", ""), ("src/a/x.txt.old", "")];
    let files = tailored(&[&kept[..], &left].concat());
    assert_eq!(Vec::from_iter(files.keys()), kept.map(|(name, _)| name));
}

#[test]
fn an_item_goes_with_its_comments() {
    let code = "\
//! Über.

// Why.
#[cfg(feature = \"off\")]
use a::{b, c};

impl A {
    fn kept() {}

    /// What.
    #[cfg(test)]
    fn probe() {}
}

#[cfg(test)]
mod tests {
    const DATA: &str = include_str!(\"data\");
}
";
    let files = tailored(&[("src/lib.rs", code), ("src/data", "")]);
    assert_eq!(Vec::from_iter(files.values()), ["//! Über.\n\nimpl A {\n    fn kept() {}\n}\n"]);
}

#[test]
fn fields_variants_arms_and_statements_go_too() {
    let off = "#[cfg(feature = \"off\")]";
    let code = format!(
        "struct A {{\n{off}\nb: B,\nc: (u8, u8),\n}}\nenum E {{\n{off}\nF,\n}}\n\
         trait T {{\n{off}\nfn f();\n}}\nfn g() {{\n{off}\nself.h = 1;\n\
         match (A {{\n{off}\nb,\n}}) {{\n{off}\nE::F => {{\n}}\n_ => {{}}\n}}\n}}\n"
    );
    let left = "struct A {\nc: (u8, u8),\n}\nenum E {\n}\ntrait T {\n}\nfn g() {\n\
                match (A {\n}) {\n_ => {}\n}\n}\n";
    assert_eq!(tailored(&[("src/lib.rs", &code)])["src/lib.rs"], left);
}
