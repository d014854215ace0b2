use serde_json::{Value, json};

use super::*;
use crate::features::subscription::testing::Dialect;
use crate::query::filter::Field;

const ETCL: Dialect = Dialect(&Etcl, "etcl");

/// The tests' time as a `TimeT`.
const TICKS: i64 = 139_192_928_000_000_000;

#[track_caller]
fn selects(constraint: &str, matching: &[Value], others: &[Value]) {
    for (events, expected) in [(matching, true), (others, false)] {
        for event in events {
            ETCL.check(&[], &event.to_string(), &[(constraint, expected)]);
        }
    }
}

// The next six are Table XVI of the YANCEES dissertation.

#[test]
fn alarms_but_no_lost_packets() {
    let event = |kind, name| json!({"event_type": kind, "event_name": name});
    selects(
        "$event_type == 'CommunicationsAlarm' and not ($event_name == 'lost_packet')",
        &[event("CommunicationsAlarm", "link_down")],
        &[event("CommunicationsAlarm", "lost_packet"), event("MOVIE", "link_down")],
    );
}

#[test]
fn alarms_with_priorities_from_1_to_5() {
    let event = |priority| json!({"event_type": "CommunicationsAlarm", "priority": priority});
    selects(
        "($event_type == 'CommunicationsAlarm') and ($priority >= 1) and ($priority <= 5)",
        &[event(1), event(5)],
        &[event(0), event(6)],
    );
}

#[test]
fn movies_with_three_marx_brothers() {
    let event = |stars: &[&str]| json!({"event_type": "MOVIE", "starlist": stars});
    selects(
        "($event_type == 'MOVIE') and ((('groucho' in $.starlist) + ('chico' in $.starlist) +
         ('harpo' in $.starlist) + ('zeppo' in $.starlist) + ('gummo' in $.starlist)) > 2)",
        &[event(&["zeppo", "dumont", "groucho", "harpo"])],
        &[event(&["groucho", "dumont", "chico"]), event(&[])],
    );
}

#[test]
fn events_by_their_age() {
    let event = |age: i64| json!({"origination_timestamp": {"high": (TICKS >> 32) - age}});
    selects("$origination_timestamp.high + 2 < $curtime.high", &[event(3)], &[event(2), json!({})]);
}

#[test]
fn students_with_three_tests_that_average_80() {
    let event = |scores: &[i32]| json!({"test": Vec::from_iter(scores.iter().map(|score| json!({"score": score})))});
    let constraint = |[a, b, c]: [u8; 3]| {
        let sum = format!("$.test[{a}].score + $.test[{b}].score + $.test[{c}].score");
        format!("($.test._length == 3) and ((({sum}) / 3) >= 80)")
    };
    let others = [event(&[70, 80, 89]), event(&[90, 90]), event(&[90; 4])];
    selects(&constraint([0, 1, 2]), &[event(&[70, 80, 90])], &others);
    // The table counts from 1, and so reads past the end.
    selects(&constraint([1, 2, 3]), &[], &[event(&[90; 3])]);
}

#[test]
fn processes_over_a_threshold() {
    let event = |cputime| json!({"memsize": 5500, "cputime": cputime, "filesize": 800});
    selects(
        "$memsize/5.5 + $cputime * 1275.0 + $filesize * 1.25 > 500000.0",
        &[event(391)],
        &[event(390)],
    );
}

#[test]
fn finds_the_parts_of_a_structured_event() {
    let properties = [("event_type", "T"), ("domain_name", "D"), ("event_name", "N"), ("p", "2")];
    let filters = [
        ("$type_name == 'T' and $event_type.type_name == 'T' and $domain_name == 'D'", true),
        ("$.header.fixed_header.event_type.type_name == 'T'", true),
        ("$.header.fixed_header.event_type.domain_name == 'D'", true),
        ("$.header.fixed_header.event_name == 'N'", true),
        ("$.header.variable_header(p) == 2 and $.filterable_data(p) == 1 and $p == 1", true),
        ("$.remainder_of_body.a(b)[1] == -2.5 and $.header.own", true),
        ("exist $.event_name", false),
        ("$topic[1] == 7 and $publisher == ada", true),
        (&format!("$curtime == {TICKS} and $curtime.low == {}", TICKS as u32), true),
    ];
    let payload = r#"{"p": 1, "a": {"b": [0, -2.5]}, "header": {"own": true}}"#;
    ETCL.check(&properties, payload, &filters);
    ETCL.check(&[], "21.5", &[("$ > 21", true), ("", true)]);
}

#[test]
fn a_missing_field_or_a_wrong_type_fails_the_whole() {
    let filters = [
        ("$absent == 1 or TRUE", false),
        ("$s + 1 > 0 or TRUE", false),
        ("$s == 1 or TRUE", false),
        ("$n or TRUE", false),
        ("(exist $absent and $absent == 1) or $n / 2 == 2.5", true),
        ("not exist $n._length and exist $list._length", true),
        (r"'\'s \\' ~ $s and $s > 'a' and FALSE < TRUE and 2.0 in $list", true),
        ("$s ~ 'it'", false),
    ];
    ETCL.check(&[], r#"{"s": "it's \\", "n": 5, "list": ["x", 2]}"#, &filters);
}

#[test]
fn explains_mistakes() {
    ETCL.refuses(&[
        ("$a ‸= 1", "`==`"),
        ("$a ‸<> 1", "`!=`"),
        ("‸price < 1", "`$` before"),
        ("$a == ‸\"x\"", "single quotes"),
        ("not $a == ‸'x'", "binds tightly"),
        ("$a > ‸500000.0h", "malformed"),
        ("$.a.‸_d == 1", "unions"),
        ("$.a.‸(2) == 1", "unions"),
        ("‸default $.a._d", "unions"),
        ("$.‸_repos_id == 'x'", "IDL type"),
        ("$.‸3 == 1", "no positions"),
        ("‸$.filterable_data[0].name == 'x'", "by name"),
        ("‸$.header.fixed_header.x == 1", "the fixed header has"),
        ("1 in ‸(1, 2)", "a component"),
        ("‸$a + 1", "expected a condition"),
    ]);
}

#[test]
fn reads_calls() {
    ETCL.reads_calls("$temp", Field::named("temp"));
}

#[test]
fn bounds_depth() {
    ETCL.bounds_depth(&[
        ("(", "$a", ")"),
        ("not ", "$a", ""),
        ("-", "$a == 1", ""),
        ("f(", "$a", ")"),
        ("", "$a == 1", "*1"),
    ]);
}

#[test]
fn survives_mangling() {
    ETCL.survives_mangling(&[
        "-$a * $a * $a / -1 + ('x' in $.c) - 1.5e3 >= $d or not $e",
        "'é\\'' ~ $b and exist $.c[2].x and $.c._length != $curtime.high",
        "$.header.variable_header(a) < 1 or $.filterable_data(b) == red",
        "f($a > $1.a, within: 5s, by: $topic[0])",
    ]);
}

#[test]
fn warns_of_a_name_with_a_hyphen() {
    ETCL.warns(&[("‸$sensor-1 == 5", "subtraction")]);
}
