//! Loading, replacing and unloading, with the module that the interface's page writes in text.

use std::fs;

use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Process, products};
use serde_json::{Value, json};

use super::{Home, passed};
use crate::support::{PASSWORD, event};

const PAGE: &str = include_str!("../../../../docs/wasm-interface.md");
const EVEN: &str = "$sub/where=is_even($data)/n";
const NUMBERS: [(&str, &str); 3] = [("n", "1"), ("n", "2"), ("n", "4")];

/// The page's module, with some of its text replaced.
fn module(edits: &[(&str, &str)]) -> Vec<u8> {
    let text = PAGE.split("```wat").nth(1).unwrap().split("```").next().unwrap().to_owned();
    let edited = edits.iter().fold(text, |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    });
    wat::parse_str(edited).unwrap()
}

/// One whose plug-in has these members too.
fn declaring(members: Value) -> Vec<u8> {
    let members = members.to_string();
    let members = members[1..members.len() - 1].replace('"', "\\\"");
    module(&[(r#"\"kinds\""#, &format!(r#"{members}, \"kinds\""#))])
}

fn for_odd_numbers() -> Vec<u8> {
    module(&[("i32.eqz", "i32.popcnt")])
}

#[test]
fn only_an_administrator_loads_lists_and_unloads() {
    let home = Home::new();
    let site = home.start(&[]);
    let guest = HttpClient::of(&site.broker).basic("guest", PASSWORD);
    for command in ["plugin.load", "plugin.list", "plugin.unload"] {
        guest.command(command, &json!({})).expect_error(403, "administers the broker");
    }
    site.load(&module(&[]), json!({}));
    site.broker.log().wait_for(&["user \"root\" runs `plugin.load` for \"parity\""]);
}

#[test]
fn a_new_version_takes_over_and_one_in_use_is_not_unloaded() {
    let home = Home::new();
    let site = home.start(&[]);
    site.load(&module(&[]), json!({}));
    let (mut watcher, mut guest) = (site.watch("watcher", EVEN), site.connect("guest", "guest"));
    assert_eq!(passed(&mut guest, &NUMBERS, &mut watcher), ["2", "4"]);
    site.load(&for_odd_numbers(), json!({}));
    assert_eq!(passed(&mut guest, &NUMBERS, &mut watcher), ["1"]);

    let rule =
        json!({ "name": "r", "topic": "a", "publish": "b", "select": { "e": "is_even(n)" } });
    assert_eq!(site.root.command("rule.put", &rule).status, 200);
    let scope = json!({ "name": "s", "export": "is_even(n)" });
    assert_eq!(site.root.command("scope.create", &scope).status, 200);
    for user in ["rule \"r\"", "scope \"s\"", "of client \"watcher\""] {
        site.unload("parity").expect_error(400, user);
    }
    let renamed = module(&[(r#"\"number\""#, r#"\"n\", \"has_key\": true"#)]);
    site.try_load(&renamed, json!({})).expect_error(400, "has other parameters");
    site.unload("is_even").expect_error(400, "part of the module `parity`");

    site.root.command("scope.delete", &json!({ "name": "s" }));
    site.root.command("rule.delete", &json!({ "name": "r" }));
    guest.publish(event("n", 1).retained());
    watcher.subscribe(EVEN, 1);
    watcher.unsubscribe(&[EVEN]);
    assert_eq!(site.unload("parity").status, 200);
    drop(site);
    assert_eq!(home.start(&[]).modules(), json!([]));
}

#[test]
fn a_module_that_does_not_fit_is_refused_with_the_cause() {
    let home = Home::new();
    let site = home.start(&[]);
    let whole = module(&[]);
    let rule = |feature| json!([{ "feature": feature, "reason": "so it is" }]);
    let body = "(call $read (i32.const 16))";
    for (module, cause) in [
        (b"#!/bin/sh".to_vec(), "no WebAssembly module"),
        (whole[..40].to_vec(), "malformed"),
        (module(&[("@custom \"brokersmith\"", "@custom \"other\"")]), "has no manifest"),
        (module(&[(r#"\"interface\": 1"#, r#"\"interface\": 2"#)]), "version 2 of the interface"),
        (module(&[(r#"\"function\""#, r#"\"sink\""#)]), "unknown variant `sink`"),
        (module(&[("is_even", "round")]), "a filter cannot call `round`"),
        (module(&[("is_even", "window")]), "has `window` compiled in"),
        (module(&[("import \"brokersmith\"", "import \"wasi\"")]), "no files, network or clock"),
        (module(&[("brokersmith_call", "main")]), "does not export `brokersmith_call"),
        (module(&[("\"memory\") 1", "\"memory\") 1000")]), "`wasm.memory`"),
        (module(&[(body, "(loop (br 0))")]), "`wasm.fuel`"),
        (module(&[(body, "unreachable")]), "unreachable"),
        (module(&[(body, "(call $read (i32.const -1))")]), "out of bounds"),
        (module(&[("(i64.const 2)", "(i64.const -1)")]), "the interface does not allow"),
        (
            declaring(json!({ "requires": rule("nats") })),
            "requires `nats`, which this broker would lack: so it is",
        ),
        (
            declaring(json!({ "excludes": rule("cbor") })),
            "excludes `cbor`, which this broker would have: so it is",
        ),
        (declaring(json!({ "before": ["cloudevents"] })), "must run before `cloudevents`"),
    ] {
        site.try_load(&module, json!({})).expect_error(400, cause);
    }
    assert_eq!(site.modules(), json!([]));

    site.load(&whole, json!({}));
    site.try_load(&module(&[("parity", "twin")]), json!({})).expect_error(400, "two plug-ins");
    let needs = r#"\"requires\": [{\"feature\": \"is_even\", \"reason\": \"why\"}], \"kinds\""#;
    site.load(
        &module(&[("is_even", "second"), ("parity", "a"), (r#"\"kinds\""#, needs)]),
        json!({}),
    );
    site.unload("parity").expect_error(400, "`second` requires `is_even`");
}

#[test]
fn the_folder_is_read_at_the_start_and_at_sighup() {
    let home = Home::new();
    let file = home.path("modules/parity.wasm");
    fs::write(&file, "half a file").unwrap();
    let checked = Process::run(products::command("full").args(home.flags()).arg("--check"));
    assert!(
        checked.stderr.contains("parity.wasm: it is no WebAssembly module"),
        "{}",
        checked.stderr
    );

    fs::write(&file, module(&[])).unwrap();
    let site = home.start(&[]);
    let (mut watcher, mut guest) = (site.watch("watcher", EVEN), site.connect("guest", "guest"));
    site.unload("parity").expect_error(400, "change it there");
    for (content, logged, seen) in [
        (Some(b"half a file".to_vec()), "no WebAssembly module", &["2", "4"][..]),
        (Some(for_odd_numbers()), "loaded the module `parity`", &["1"]),
        (None, "`is_even` is in use by", &["1"]),
    ] {
        content.map_or_else(|| fs::remove_file(&file), |it| fs::write(&file, it)).unwrap();
        site.broker.reload();
        site.broker.log().wait_for(&[logged]);
        assert_eq!(passed(&mut guest, &NUMBERS, &mut watcher), seen);
    }
    watcher.unsubscribe(&[EVEN]);
    site.broker.reload();
    assert_eq!(site.modules(), json!([]));
}

/// An authorizer that says yes to everything, or else traps when it is asked about reading.
fn authorizer(traps: bool) -> Vec<u8> {
    let call = "(i32.load8_u (i32.const 16))";
    let trap = format!("(if (i32.eq {call} (i32.const 21)) (then unreachable))");
    let reply = format!("(i32.store8 (i32.const 0) (i32.ne {call} (i32.const 0)))");
    module(&[
        (r#"\"function\""#, r#"\"authorizer\""#),
        ("\"memory\") 1", "\"memory\") 32"),
        ("(i32.store8 (i32.const 0) (i32.const 0))", &(reply + if traps { &trap } else { "" })),
    ])
}

#[test]
fn the_broker_does_not_start_without_a_stored_module_unless_it_is_told_to() {
    let home = Home::new();
    home.start(&[]).load(&authorizer(false), json!({}));
    let refused =
        Process::run(products::command("full").args(home.flags()).arg("--wasm.memory=1MiB"));
    for part in ["needs more than `wasm.memory`", "`--wasm.forget=parity`"] {
        assert!(refused.stderr.contains(part), "{}", refused.stderr);
    }
    assert_eq!(home.start(&[]).modules()[0]["name"], "parity");
    let site = home.start(&["--wasm.memory=1MiB", "--wasm.forget=parity"]);
    assert_eq!(site.modules(), json!([]));
}

#[test]
fn what_is_queued_waits_while_an_authorizer_fails() {
    let home = Home::new();
    let site = home.start(&[]);
    site.watch("watcher", "n").disconnect();
    let mailbox = json!({ "mailbox": "m" });
    let mut maker = site.watch("maker", "$sub/notify=pull(mailbox: 'm')/n");
    maker.publish(event("n", 1));
    site.load(&authorizer(true), json!({}));
    assert!(site.connect("root", "watcher").expect_closed(0x80).contains("which is kept"));
    site.root.command("mailbox.poll", &mailbox).expect_error(503, "which is kept");

    assert_eq!(site.unload("parity").status, 200);
    assert_eq!(site.connect("root", "watcher").take().text(), "1");
    assert_eq!(site.root.command("mailbox.poll", &mailbox).json()["events"][0]["data"], 1);
}

#[test]
fn build_plugin_names_a_missing_target() {
    let folder = tempfile::tempdir().unwrap();
    let rustc = folder.path().join("rustc");
    fs::write(
        &rustc,
        format!("#!/bin/sh\nexec rustc --sysroot {} \"$@\"\n", folder.path().display()),
    )
    .unwrap();
    fs::set_permissions(&rustc, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let outcome = Process::run(
        products::compiler().env("RUSTC", rustc).args(["build-plugin", "products/geo"]),
    );
    assert!(
        outcome.stderr.contains("`rustup target add wasm32-unknown-unknown`"),
        "{}",
        outcome.stderr
    );
}
