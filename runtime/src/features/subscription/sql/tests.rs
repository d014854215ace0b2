use super::*;
use crate::features::subscription::testing::{Dialect, shared};
use crate::query::filter::{Comparison, Constant, Expr, Field, Source, Step, Typing};

const SQL: Dialect = Dialect(&Sql, "sql");

#[test]
fn passes_the_selector_cases() {
    let Some(path) = shared("selectors/cases.jsonl") else { return };
    let cases = std::fs::read_to_string(path).unwrap();
    let mut departures = 0;
    for line in cases.lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let (filter, event) = (case["filter"].as_str().unwrap(), case["event"].to_string());
        // Unlike JMS, `sql` takes text for the number that it spells.
        let departs = case["event"]["crew"] == "12";
        departures += usize::from(departs);
        match case["expect"].as_str().unwrap() {
            "syntax-error" => assert!(parse(filter).is_err(), "{line}"),
            outcome => SQL.check(&[], &event, &[(filter, (outcome == "match") != departs)]),
        }
    }
    assert!(cases.lines().count() >= 72);
    assert_eq!(departures, 3);
}

#[test]
fn follows_the_specification_where_implementations_differ() {
    let filters = [
        ("crew / 2 = 4 AND -crew / 2 = -4", true),
        ("ship <> 12", false),
        ("NOT (ship <> 12)", true),
        ("depth = draft", false),
        ("NOT (depth = draft)", false),
        ("NOT crew = 8", true),
        ("NOT crew = 9", false),
        ("ship NOT BETWEEN 1 AND 2", false),
        ("crew / 0 IS NULL", true),
        (" ", true),
    ];
    SQL.check(&[], r#"{"crew": 9, "ship": "Ada"}"#, &filters);
}

#[test]
fn reads_java_numbers() {
    let numbers: [(_, Constant); 10] = [
        ("57L", 57.into()),
        ("+1_000", 1000.into()),
        ("-0b101", (-5).into()),
        ("0xFFFFFFFFFFFFFFFFL", (-1).into()),
        ("0x1d", 29.into()),
        ("18446744073709551615", i128::from(u64::MAX).into()),
        ("-.5E-1", (-0.05).into()),
        ("30d", 30.0.into()),
        ("0.1f", f64::from(0.1f32).into()),
        ("09.5", 9.5.into()),
    ];
    for (text, number) in numbers {
        let field = Expr::Field(Field::named("a"));
        let tree = field.compare(Comparison::Equal, Typing::Selector, Expr::Constant(number));
        assert_eq!(SQL.tree(&format!("a = {text}")), tree);
    }
}

#[test]
fn names_every_part_of_an_event() {
    let payload = r#"{"a": {"b": [4], "in": 1}, "odd \"name": 2, "zone": "n", "$1": 3}"#;
    let filters = [
        (r#"a.b[0] IN (-1, 4.0) AND a.in != 2 AND "odd ""name" = 2 AND $1 = 3"#, true),
        ("zone = 'n' AND $data.zone = 'n' AND $properties.zone = 's'", true),
        ("rank > 9 AND rank = '10' AND $data.rank IS NULL", true),
        ("$topic = 'dock/7' AND $topic[1] = 7 AND $publisher = 'ada'", true),
        (r#""zone" = "zone""#, true),
        ("a.b[1] = 4", false),
    ];
    SQL.check(&[("zone", "s"), ("rank", "10")], payload, &filters);
    SQL.check(&[], "21.5", &[("$data > 21", true)]);
    SQL.check(&[], "ON", &[("$data = 'ON'", true)]);
    assert_eq!(parse_field(" $topic[1]"), Ok(Field::new(Source::Topic, [Step::Index(1)])));
    assert_eq!(parse_field("$2.$data"), Ok(Field::new(Source::Data, []).of_step(2)));
    assert!(parse_field("a + 1").is_err() && parse_field("7").is_err());
}

#[test]
fn gives_the_index_plain_shapes() {
    assert_eq!(parse("a BETWEEN -1 AND 2 AND b = 3"), parse("a >= -1 AND a <= 2 AND b = 3"));
    let field = Box::new(Expr::Field(Field::named("a")));
    let among = Expr::In(field, Typing::Selector, vec![(-1).into(), 2.5.into()]);
    assert_eq!(parse("a IN (-1, 2.5)"), Ok(among));
}

#[test]
fn explains_mistakes() {
    SQL.refuses(&[
        ("a ‸== 1", "write `=`"),
        ("(a = 1 ‸&& b = 2)", "write `AND`"),
        ("a = ‸\"Telco\"", "single quotes"),
        ("id = ‸\"sensor-1\"", "single quotes"),
        ("id <> ‸\"\"", "single quotes"),
        ("t > ‸\"-9.5\"", "single quotes"),
        ("a = ‸‘x’", "straight"),
        ("‸DS18B20-1.Temperature > 20", "`\"DS18B20-1\"`"),
        ("a.‸in-use-2x = 1", "`\"in-use-2x\"`"),
        ("NOT ‸is-on", "`\"is-on\"`"),
        ("‸device-id LIKE 'a%'", "`\"device-id\"`"),
        ("a = 1 ‸b-c", "expected the end"),
        ("a IN ('x', ‸\"y\")", "single quotes"),
        ("a = ‸NULL", "IS NULL"),
        ("a > ‸'x'", "only numbers"),
        ("a AND ‸(b + 1)", "expected a condition"),
        ("a = ‸'é", "never closed"),
        ("a = ‸08", "malformed"),
        ("a = ‸-9223372036854775809", "out of range"),
        ("a = ‸5s", "duration"),
        ("a[‸-1] = 1", "index"),
        ("‸$0.a = 1", "numbered"),
        ("‸$properties.a.b = 1", "one name"),
        ("f(a, by: ‸)", "found `)`"),
        ("(a = 1‸", "ends"),
    ]);
}

#[test]
fn takes_text_for_the_number_that_it_spells() {
    let filters = [
        ("t > 90 AND t = 95.5 AND t * 2 = 191 AND t BETWEEN 95 AND 96 AND t IN (95.5)", true),
        ("id = 7 AND id <> '7' AND id = '007' AND id < t AND n = '7.0'", true),
        ("id = other", false),
        ("word > 0 OR word <= 0 OR word + 1 IS NOT NULL", false),
    ];
    SQL.check(&[], r#"{"t": "95.5", "id": "007", "other": "7", "n": 7, "word": "nan"}"#, &filters);
}

#[test]
fn reads_a_printed_line_without_its_end() {
    SQL.check(&[], "ON\r\n", &[("$data = 'ON'", true)]);
}

#[test]
fn warns_of_what_is_probably_not_meant() {
    SQL.warns(&[
        ("‸battery-low = 1", "`\"battery-low\"`"),
        ("id = ‸sensor-1", "subtraction"),
        ("window(TRUE, count: 2, by: a.‸b-c)", "`\"b-c\"`"),
        ("\"a-b\" = ‸\"c-d\"", "two fields"),
        ("\"Telco\" = ‸company", "two fields"),
        ("state = ‸ON", "two fields"),
        ("POWER1 = ‸OFF", "two fields"),
        ("StatusSNS.TempUnit = ‸C", "two fields"),
        ("state = ‸online", "two fields"),
        ("‸'temp' = 5", "this is text"),
        ("name LIKE ‸'a*'", "`%`"),
        ("$topic = ‸'a/#'", "no topic"),
        ("$topic LIKE ‸'a/+/%'", "no topic"),
        ("t BETWEEN ‸10 AND -5", "lower bound"),
        ("t BETWEEN ‸\"1\" AND \"5\"", "double quotes"),
        ("code = ‸010", "octal for 8"),
        ("‸$payload.t > 1", "`$data`"),
        ("‸$Topic = 'a'", "`$topic`"),
    ]);
    for sound in [
        "a - b = -1e-5 AND a*-b < 3-a AND \"a-b\" = 'c-d' AND code = 007",
        "depth = draft AND \"a b\" = $data.\"c d\" AND 'x' = \"a b\" AND a = \"b c\" + 1",
        "name LIKE '%*' AND t BETWEEN -5 AND 10 AND $fee = '#'",
    ] {
        assert_eq!(read(sound).map(|parsed| parsed.warning), Ok(None), "{sound}");
    }
}

#[test]
fn reads_calls() {
    SQL.reads_calls("temp", Field::named("temp"));
}

#[test]
fn bounds_depth() {
    SQL.bounds_depth(&[
        ("(", "a", ")"),
        ("NOT ", "a", ""),
        ("-", "a = 1", ""),
        ("f(", "a", ")"),
        ("", "a = 1", "+1"),
        ("(", "a", " AND b OR c)"),
    ]);
}

#[test]
fn survives_mangling() {
    SQL.survives_mangling(&[
        "a * -1 / d + 0x7F - 1.5e3 >= c[0] OR NOT e",
        "b NOT LIKE '%é_#%' ESCAPE '#' AND \"a\" IN (1, 'x''y', TRUE)",
        "-a NOT BETWEEN 1 AND $topic[1] AND $data.c[2].x IS NOT NULL",
        "f(a > $1.a, g(), within: 5s, by: $properties.b)",
    ]);
}

#[test]
fn has_the_usual_functions() {
    let filters = [
        ("ABS(n) = 7 AND abs(-1.5) = 1.5 AND ABS(s) IS NULL", true),
        (
            "ROUND(2.5) = 3 AND ROUND(-2.5) = -3 AND ROUND(r, 1) = 21.5 AND ROUND(1250, -2) = 1300",
            true,
        ),
        ("LOWER(s) = 'äb' AND UPPER(s) = 'ÄB' AND LENGTH(s) = 2 AND LENGTH(list) = 3", true),
        ("COALESCE(gone, NULL, n) = -7 AND COALESCE(gone) IS NULL", true),
        (
            "CAST(r AS INTEGER) = 21 AND CAST(n AS REAL) / 2 = -3.5 AND CAST(n AS TEXT) LIKE '-%'",
            true,
        ),
        ("CAST('ON' AS BOOLEAN) AND CAST(s AS INT) IS NULL AND CAST(1e300 AS INT) IS NULL", true),
        ("CASE WHEN gone > 0 THEN 1 WHEN n < 0 THEN 2 ELSE 3 END = 2", true),
        ("CASE s WHEN 'a' THEN 1 END IS NULL AND CASE n WHEN -7 THEN TRUE ELSE FALSE END", true),
        ("ANY(list) > 90 AND 'x' = ANY(list) AND 1 < ANY(list)", true),
        ("ANY(list) > 95 OR ANY(gone) = 1 OR ANY(n) = -7", false),
        ("length = 1 AND case = 2", true),
    ];
    let payload =
        r#"{"n": -7, "r": 21.54, "s": "Äb", "list": [1, 95, "x"], "length": 1, "case": 2}"#;
    SQL.check(&[], payload, &filters);
    SQL.refuses(&[
        ("‸ROUND(a, 1, 2) = 1", "`ROUND` takes"),
        ("CAST(a AS ‸DATE) = 1", "`INTEGER`"),
        ("CASE WHEN a THEN 1 ‸", "END"),
        ("1 + ‸ANY(a) = 2", "one side of a comparison"),
    ]);
    SQL.survives_mangling(&filters.map(|(text, _)| text));
}
