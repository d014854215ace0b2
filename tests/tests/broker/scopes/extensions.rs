//! The mappings, policies and functions of an extension, in scopes.

use brokersmith_tests::{Process, products};
use serde_json::json;

use super::{Site, login, numbered, numbers_heard};
use crate::support::ask;

#[test]
fn a_scope_calls_what_an_extension_exports() {
    let site = Site::start(&["--stamp.officer=night shift"]);
    let [mut boss, mut first, mut last] = ["boss", "port1", "port2"].map(|it| site.user(it));
    boss.subscribe("cargo", 1);
    (1..=2).for_each(|n| first.publish(numbered("cargo", n, true)));
    assert_eq!(numbers_heard(&mut boss), [0; 0]);
    first.publish(numbered("cargo", 3, true));
    for n in [1, 3] {
        let stamp = vec![("checked".to_owned(), "night shift".to_owned())];
        assert_eq!(boss.take(), numbered("cargo", n, true).with(|p| p.user_properties = stamp));
    }

    [&mut first, &mut last].into_iter().for_each(|client| client.subscribe("jobs", 1));
    boss.publish(numbered("jobs", 4, true));
    assert_eq!(last.take(), numbered("jobs", 4, true));
    first.expect_silence();
}

#[test]
fn a_command_calls_them_too() {
    let site = Site::start(&[]);
    let mut boss = site.broker.connect_with(&login("boss"));
    let mut change =
        |mapping| ask(&mut boss, "scope.change", &json!({"name": "masked", "export-map": mapping}));
    assert_eq!(change("stamp('seen')"), json!({}));
    let refusal = change("stamp(7)");
    assert!(refusal["error"]["message"].as_str().unwrap().contains("text in quotes"), "{refusal}");
}

#[test]
fn check_knows_their_kinds_and_keys() {
    let folder = tempfile::tempdir().unwrap();
    let (file, customs) =
        (folder.path().join("p.toml"), products::workspace().join("tests/fixtures/customs"));
    let scope = "name = 's'\ndelivery = 'stamp'\npublishing = 'convoy(size: 2)'";
    let text =
        format!("name = 'p'\n[extensions]\ncustoms = {{ path = {customs:?} }}\n[[scope]]\n{scope}");
    std::fs::write(&file, text).unwrap();
    let mut check = Process::spawn(products::compiler().arg("check").arg(file));
    let outcome = check.wait_at_most(products::BUILD_PATIENCE).unwrap();
    for why in ["`stamp` is a plug-in for another key", "`convoy` takes no `size:`"] {
        assert!(outcome.stderr.contains(why), "{outcome:?}");
    }
}
