//! `brokersmith test`.

use expect_test::expect;

use crate::sandbox::{Outcome, PLAIN, Sandbox};

const RULES: &str = r#"
[[rule]]
topic = "beats/+"
where = "silence(TRUE, for: 30d, by: $topic[1])"
publish = "quiet/{key}"
[[rule]]
topic = "quiet/+"
publish = "lamp"
payload = "{$topic[1]} OFF"
"#;

fn run(case: &str) -> Outcome {
    Sandbox::with(format!("{PLAIN}{RULES}[[test]]\nname = 'it'\n{case}")).run("test p.toml")
}

#[test]
fn a_month_passes_at_once_and_rules_feed_rules() {
    let outcome = run("events = [{ topic = 'beats/a' }, { at = '1d', topic = 'beats/a' }]
        expect = [
            { at = '31d', topic = 'quiet/a', payload = { key = 'a' } },
            { topic = 'lamp', payload = 'a OFF' },
        ]");
    assert_eq!(outcome.succeeds().stdout.trim(), "ok      it");
}

#[test]
fn a_missing_or_an_unexpected_event_fails_it() {
    let missing =
        run("events = [{ topic = 'quiet/a' }]\nexpect = [{ topic = 'lamp', payload = 'b OFF' }]");
    expect![[r#"
        FAILED  it (p.toml, line 13)
          event 1
            expected on "lamp": b OFF
            found    at 0s on "lamp": a OFF
    "#]]
    .assert_eq(&missing.fails(1, "1 of 1 tests failed").stdout);
    let unexpected = run("events = [{ topic = 'beats/a' }]\nexpect = []\nuntil = '30d'");
    assert!(unexpected.fails(1, "failed").stdout.contains("expected nothing"));
}

#[test]
fn a_mistake_in_a_case_has_its_line() {
    run("events = [{ at = '2s', topic = 'a' },\n{ at = '1s', topic = 'a' }]\nexpect = []")
        .fails(1, "line 16");
    run("events = []\nexpected = []").fails(1, "expected");
    Sandbox::with(PLAIN).run("test p.toml").fails(1, "no `[[test]]`");
}
