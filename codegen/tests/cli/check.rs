//! Product files against what `check` says of them.

use std::fs;
use std::path::Path;

use expect_test::expect_file;
use serde_json::json;

use crate::sandbox::{Outcome, PLAIN, Sandbox};

/// `UPDATE_EXPECT=1` writes the `.txt` beside each file.
#[test]
fn diagnostics_match_their_snapshots() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/diagnostics");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|file| file.extension().unwrap() == "toml").collect();
    assert!(!files.is_empty());
    for file in files {
        let Outcome { status, stdout, stderr } =
            Sandbox::with(fs::read(&file).unwrap()).run("check p.toml");
        let transcript = format!("{stderr}{stdout}exit status {}\n", status.unwrap());
        expect_file![file.with_extension("txt")].assert_eq(&transcript);
    }
}

#[test]
fn json_has_the_resolved_features_and_why_they_were_added() {
    let sandbox = Sandbox::with("name = 'p'\n[features]\nprotocol = ['qos', 'retained']\n");
    let why = "`retained` requires `memory`, `disk` or `jetstream`: a retained message is kept in a store until \
         it is replaced\n`memory` is taken when none is named";
    assert_eq!(
        sandbox.run("check p.toml --json").succeeds().json(),
        json!({
            "valid": true,
            "features": ["mqtt", "topic", "push", "qos", "retained", "memory"],
            "diagnostics": [
                { "level": "note", "message": format!("added `memory`\n{why}"), "line": 3, "column": 20 },
            ],
        })
    );
}

#[test]
fn a_sink_gets_a_disk_unless_another_store_is_named() {
    for sink in ["webhook", "postgres"] {
        for (more, store) in [("", "disk"), ("storage = ['memory']", "memory")] {
            let file = format!("name = 'p'\n[features]\nnotification = ['{sink}']\n{more}");
            let outcome = Sandbox::with(file).run("check p.toml --json").succeeds().json();
            assert!(outcome["features"].as_array().unwrap().contains(&json!(store)), "{outcome}");
            let is_warned = outcome.to_string().contains(r#"write `storage = [\"disk\"]`"#);
            assert_eq!(is_warned, store == "memory", "{outcome}");
        }
    }
}

#[test]
fn a_switch_takes_the_words_that_its_flag_does() {
    for word in ["true", "'on'", "'Yes'", "1", "'off'"] {
        let file = format!("name = 'p'\n[settings]\nallow-anonymous = {word}");
        Sandbox::with(file).run("check p.toml").succeeds();
    }
    let file = "name = 'p'\n[settings]\nallow-anonymous = 'maybe'";
    Sandbox::with(file).run("check p.toml").fails(1, "expected `true` or `false`");
}

#[test]
fn json_counts_columns_in_characters() {
    let sandbox =
        Sandbox::with("\u{FEFF}name = 'p'\r\n[features]\r\nprotocol = ['qös', 'session']");
    let outcome = sandbox.run("check p.toml --json").fails(1, "not a valid").json();
    assert_eq!(outcome["valid"], false);
    let message = "unknown feature `session`\ndid you mean `sessions`?";
    assert_eq!(
        outcome["diagnostics"][1],
        json!({ "level": "error", "message": message, "line": 3, "column": 20 })
    );
}

#[test]
fn json_is_printed_even_for_a_missing_file() {
    let outcome = Sandbox::new().run("check gone.toml --json").fails(1, "gone.toml").json();
    assert!(outcome["diagnostics"][0]["message"].as_str().unwrap().starts_with("cannot read"));
}

#[test]
fn reads_files_as_people_save_them() {
    let usual = format!("{PLAIN}# café\n[settings]\nqos.queue-length = 5000\n");
    let with_mark = format!("\u{FEFF}{usual}");
    let settings = |section: &str| format!("{PLAIN}{section}").into_bytes();
    let forms: [Vec<u8>; 11] = [
        with_mark.clone().into(),
        usual.replace('\n', "\r\n").into(),
        usual.replace('\n', "\r").into(),
        with_mark.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        with_mark.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        usual.replace("['qos']", "'QoS'").into(),
        usual.replace("[features]\nprotocol", "[Features]\nProtocol").into(),
        settings("[settings]\n\"qos.queue-length\" = 5_000"),
        settings("[settings.qos]\nqueue-length = 5000"),
        settings("[settings]\nqos = { queue-length = 5000 }"),
        settings("[settings]\nQOS.queue_length = '5000'"),
    ];
    let explained = |file: &[u8]| Sandbox::with(file).run("explain qos p.toml").succeeds().stdout;
    let expected = explained(usual.as_bytes());
    assert!(expected.contains("qos.queue-length = 5000") && expected.contains("is selected"));
    for form in forms {
        assert_eq!(explained(&form), expected, "{}", form.escape_ascii());
    }
}

#[test]
fn names_the_cause_when_a_file_cannot_be_read() {
    let check = |file: &[u8]| Sandbox::with(file).run("check p.toml");
    check(b"name = 'p'\n# caf\xE9\n").fails(1, "not UTF-8").fails(1, "p.toml:2:6");
    check("name\u{A0}= 'p'\n".as_bytes()).fails(1, "no-break space");
    check(b"```toml\nname = 'p'\n```\n").fails(1, "Markdown");
    check(b"").fails(1, "has no `name`");
    check(&vec![b'\n'; 2 << 20]).fails(1, "too large");
    check(format!("a = {}", "[".repeat(100_000)).as_bytes()).fails(1, "invalid TOML");
    check("?\n".repeat(5000).as_bytes()).fails(1, "not a valid product file");
}
