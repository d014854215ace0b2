use std::collections::BTreeMap;

use yaml_rust2::{Yaml, YamlLoader};

use super::*;
use crate::features::subscription::testing::{Dialect, shared, with_event};
use crate::query::filter::{Constant, Expr, Fault, Field, Source, Typing};

const CESQL: Dialect = Dialect(&Cesql, "cesql");

/// A scalar as text, which is how an attribute of any type travels.
fn spelled(yaml: &Yaml) -> String {
    match yaml {
        Yaml::Boolean(truth) => truth.to_string(),
        Yaml::Integer(int) => int.to_string(),
        other => other.as_str().expect("a scalar").into(),
    }
}

/// The value of a case's expression, or the kit's name for its error.
fn outcome(expression: &str, case: &Yaml) -> Result<Constant, &'static str> {
    let required = ["specversion", "id", "source", "type"].map(|name| (name, "1.0".to_owned()));
    let given = ["event", "eventOverrides"].into_iter().filter_map(|key| case[key].as_hash());
    let mut attributes = BTreeMap::from(required);
    attributes.extend(given.flatten().map(|(name, it)| (name.as_str().unwrap(), spelled(it))));
    let properties: Vec<_> = attributes.iter().map(|(name, text)| (*name, &**text)).collect();

    let expr = match parse_value(expression) {
        Ok(node) => node.expr,
        Err(mistake) if mistake.message.contains("argument") => return Err("missingFunction"),
        Err(_) => return Err("parse"),
    };
    let value = with_event(&expr, &properties, "", |it| Ok(expr.evaluate(it)?.to_constant()));
    value.map_err(|fault| match fault {
        Fault::Missing => "missingAttribute",
        Fault::Cast => "cast",
        Fault::Math => "math",
        Fault::Function => "functionEvaluation",
        Fault::TooMuchWork => "generic",
    })
}

#[test]
fn passes_the_compatibility_kit() {
    let Some(folder) = shared("cesql-tck") else { return };
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    for file in files.filter(|file| file.extension().is_some_and(|it| it == "yaml")) {
        let source = std::fs::read_to_string(file).unwrap();
        // Quoted, so that YAML does not read `tRuE` or `-10` in the parser's place.
        let lines = source.lines().map(|line| match line.split_once(" expression: ") {
            Some((indent, text)) if !text.starts_with(['"', '\'']) => {
                format!("{indent} expression: '{}'\n", text.replace('\'', "''"))
            }
            _ => format!("{line}\n"),
        });
        let documents = YamlLoader::load_from_str(&String::from_iter(lines)).unwrap();
        for case in documents[0]["tests"].as_vec().unwrap() {
            let expression = case["expression"].as_str().unwrap();
            let actual = outcome(expression, case);
            let expected = match (case["error"].as_str(), &case["result"], &actual) {
                (Some(kind), ..) => Err(kind),
                (_, result, Ok(Constant::Untyped(_))) => {
                    Ok(Constant::Untyped(spelled(result).into()))
                }
                (_, &Yaml::Boolean(truth), _) => Ok(truth.into()),
                (_, &Yaml::Integer(int), _) => Ok(int.into()),
                (_, text, _) => Ok(text.as_str().unwrap().into()),
            };
            assert_eq!(actual, expected, "{expression}");
            count += 1;
        }
    }
    assert!(count >= 228, "only {count} cases");
}

#[test]
fn follows_the_specification_beyond_the_kit() {
    let filters = [
        ("TRUE OR TRUE AND FALSE", false),
        ("FALSE AND TRUE OR TRUE XOR FALSE", true),
        ("2 * 3 IN (3) = 2 AND 7 -1 = 6 AND -7 % 4 = -3 AND -7 / 2 = -3", true),
        ("hop < TTL AND hop = 5 AND hop != '5' AND 5 != hop", true),
        ("hop IN (5)", false),
        ("INT(hop) IN ('5') AND ttl IN (hop, 5 + 5) AND ttl NOT IN (hop)", true),
        ("flag", true),
        ("2 AND flag AND 2 = TRUE", true),
        ("' true' = TRUE", false),
        ("2147483647 + 1 != 0 OR TRUE", false),
        ("absent = 1 OR TRUE", false),
        ("EXISTS inpayload", false),
        (r"'a\\b' LIKE 'a\\b' AND 'a\%' LIKE 'a\\%' AND 'it''s' = 'it\'s'", true),
        ("$topic[1] = 7 AND $publisher = 'ada' AND 2nd = ''", true),
    ];
    let properties = [("hop", "05"), ("ttl", "10"), ("flag", "true"), ("2nd", "")];
    CESQL.check(&properties, r#"{"inpayload": 1}"#, &filters);
}

#[test]
fn casts_literals_for_the_index() {
    let field = Expr::Required(Field::new(Source::Property, ["a".into()]));
    let among = Expr::In(Box::new(field), Typing::Strict, vec!["-1".into(), "x".into()]);
    assert_eq!(CESQL.tree("a IN (-1, 'x')"), among);
    assert_eq!(CESQL.tree("a < '5'"), CESQL.tree("INT(a) < 5"));
}

#[test]
fn explains_mistakes() {
    CESQL.refuses(&[
        ("a ‸== 1", "write `=`"),
        ("a > 1‸.5", "real numbers"),
        ("a = ‸2147483648", "integers run"),
        ("‸a + 1", "expected a condition"),
        ("‸STRING(a)", "expected a condition"),
        ("‸a_b = 1", "letters and digits"),
        ("‸left(a) = 'x'", "`LEFT` takes 2 arguments"),
        ("a IN ‸()", "at least one"),
    ]);
}

#[test]
fn reads_calls() {
    CESQL.reads_calls("temp", Field::new(Source::Property, ["temp".into()]));
}

#[test]
fn bounds_depth_and_size() {
    CESQL.bounds_depth(&[
        ("(", "a", ")"),
        ("NOT ", "a", ""),
        ("-", "a = 1", ""),
        ("TRIM(", "a", ")=a"),
        ("a IN(", "b", ")"),
        ("", "a", "=1"),
        ("", "a", " LIKE ''"),
        ("", "a", " XOR a"),
        ("", "a", " AND a OR a"),
    ]);
    let doubling = format!("a{}", " IN (b, c)".repeat(40));
    assert!(CESQL.parse(&doubling).unwrap_err().message.contains("too long"));
}

#[test]
fn survives_mangling() {
    CESQL.survives_mangling(&[
        "-a * 2 / -1 % ABS(a) + 1 >= LENGTH(b) XOR NOT e",
        "SUBSTRING(LOWER(b), -2, 1) NOT LIKE '%\\_é' OR EXISTS c",
        "CONCAT_WS(b, LEFT(b, 1), RIGHT(TRIM(b), 2)) IN (\"x\", UPPER(b), 1)",
        "f(BOOL(e), a > $1.a, within: 5s, by: $topic[0])",
    ]);
}

#[test]
fn warns_of_a_name_with_a_hyphen() {
    CESQL.warns(&[("‸battery-low = 1", "subtraction")]);
}
