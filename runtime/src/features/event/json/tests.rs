use fastrand::Rng;
use serde_json::Value as Reference;

use super::*;
use crate::query::filter::Step;
use crate::query::filter::reader::testing::{NAMES, Probe, Seen, path};
use crate::types::json_text::is_value;

fn read(payload: &str, steps: &str) -> Seen {
    Probe::new(vec![path(steps)])
        .read(&Json, None, payload.as_bytes())
        .map_or(Seen::Refused, |mut seen| seen.remove(0))
}

#[test]
fn integers_keep_all_64_bits() {
    assert_eq!(read("18446744073709551615", ""), Seen::Int(u64::MAX.into()));
    assert_eq!(read("-9223372036854775808", ""), Seen::Int(i64::MIN.into()));
    assert_eq!(read("18446744073709551616", ""), Seen::Float(2f64.powi(64)));
    assert_eq!(read("-1e999", ""), Seen::Float(f64::NEG_INFINITY));
}

#[test]
fn a_byte_order_mark_is_passed_over() {
    assert_eq!(read("\u{feff}{\"a\":1}", "a"), Seen::Int(1));
    assert_eq!(read(" \u{feff}{\"a\":1}", "a"), Seen::Refused);
}

#[test]
fn the_later_of_two_members_replaces_the_whole_earlier() {
    assert_eq!(read(r#"{"a":{"b":1},"\u0061":{"c":2}}"#, "a.b"), Seen::Null);
    assert_eq!(read(r#"{"a":{"b":1},"\u0061":{"c":2}}"#, "a.c"), Seen::Int(2));
}

#[test]
fn nesting_has_the_same_limit_whatever_is_wanted() {
    let nested = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
    let innermost = ["0"; MAX_DEPTH].join(".");
    assert_eq!(read(&nested(MAX_DEPTH), &innermost), Seen::Int(1));
    for steps in ["", "a", &innermost] {
        assert_ne!(read(&nested(MAX_DEPTH), steps), Seen::Refused);
        assert_eq!(read(&nested(MAX_DEPTH + 1), steps), Seen::Refused);
        assert_eq!(read(&nested(100_000), steps), Seen::Refused);
    }
}

fn write_digits(rng: &mut Rng, most: usize, out: &mut String) {
    (0..rng.usize(1..=most)).for_each(|_| out.push(rng.digit(10)));
}

fn write_string(rng: &mut Rng, content: &str, out: &mut String) {
    out.push('"');
    for c in content.chars() {
        match rng.u8(..8) {
            0 => c
                .encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| *out += &format!("\\u{unit:04X}")),
            _ if c == '/' => *out += "\\/",
            _ => {
                let quoted = Reference::from(c.to_string()).to_string();
                *out += &quoted[1..quoted.len() - 1];
            }
        }
    }
    out.push('"');
}

fn write_value(rng: &mut Rng, depth: usize, out: &mut String) {
    let space = |rng: &mut Rng| ["", "", "", " ", "\r\n\t"][rng.usize(..5)];
    *out += space(rng);
    match rng.usize(depth.min(3) * 2..12) {
        kind @ 0..6 => {
            let is_object = kind % 3 != 2;
            out.push(if is_object { '{' } else { '[' });
            for index in 0..rng.usize(..5) {
                *out += if index > 0 { "," } else { "" };
                *out += space(rng);
                if is_object {
                    let name = NAMES[rng.usize(..NAMES.len())];
                    write_string(rng, name, out);
                    *out += space(rng);
                    out.push(':');
                }
                write_value(rng, depth + 1, out);
            }
            out.push(if is_object { '}' } else { ']' });
        }
        6 => *out += ["true", "false", "null", "0", "0.0"][rng.usize(..5)],
        7 | 8 => {
            let alphabet: Vec<_> =
                "abcdefgh !#[]\"\\/\x08\x0c\n\r\t\0\x1f\x7fé¢ܐ€😀".chars().collect();
            let content: String =
                (0..rng.usize(..24)).filter_map(|_| rng.choice(&alphabet)).collect();
            write_string(rng, &content, out);
        }
        _ => {
            *out += ["", "-"][rng.usize(..2)];
            out.push(rng.char('1'..='9'));
            let most = [3, 8, 21][rng.usize(..3)];
            write_digits(rng, most, out);
            for (marks, most) in [([".", "."], 12), (["e-", "E+"], 2)] {
                if rng.u8(..3) == 0 {
                    *out += marks[rng.usize(..2)];
                    write_digits(rng, most, out);
                }
            }
        }
    }
    *out += space(rng);
}

fn seen(value: &Reference, is_element: bool) -> Seen {
    match value {
        Reference::Null => Seen::Null,
        Reference::Bool(truth) => Seen::Bool(*truth),
        Reference::Number(number) => {
            number.as_i128().map_or_else(|| Seen::Float(number.as_f64().unwrap()), Seen::Int)
        }
        Reference::String(text) => Seen::Text(text.clone()),
        Reference::Array(all) if !is_element => {
            Seen::List(all.iter().map(|one| seen(one, true)).collect())
        }
        _ => Seen::Opaque,
    }
}

#[test]
fn it_reads_what_serde_json_reads() {
    let mut rng = Rng::with_seed(3);
    let (mut refused, mut repaired, mut found) = (0, 0, 0);
    for _ in 0..300 {
        let mut probe = Probe::random(&mut rng);
        for _ in 0..60 {
            let mut text = String::new();
            write_value(&mut rng, 0, &mut text);
            let mut payload = text.into_bytes();
            if rng.bool() {
                Probe::mangle(&mut rng, &mut payload, b"\"\\{}[],:.-+eEu0d8 \n\0\x1f\xc3\xff");
            }
            let shown = String::from_utf8_lossy(&payload);
            // A repair must be valid, and must change nothing that was.
            let (strict, mut json) = (serde_json::from_slice::<Reference>(&payload), String::new());
            let mended = repair(&payload, &mut json).map(|()| serde_json::from_str(&json));
            let reference = match (strict, mended) {
                (Ok(strict), Ok(mended)) => mended.inspect(|it| assert_eq!(*it, strict, "{shown}")),
                (Err(_), Ok(mended)) => {
                    assert!(is_value(&json), "{shown} became {json}");
                    repaired += 1;
                    mended
                }
                (strict, Err(_)) => strict,
            };
            let reference = match reference {
                // Here such a number is infinite, and `-0` is an integer.
                Err(error) if error.to_string().contains("out of range") => continue,
                Ok(value) if value.to_string().contains("-0.0") || shown.contains("-0") => continue,
                reference => reference.ok(),
            };
            let expected = reference.map(|root| {
                let at = |path: &Vec<Step>| {
                    let value = path.iter().try_fold(&root, |value, step| match step {
                        Step::Name(name) => value.get(name.as_str()),
                        Step::Index(index) => value.get(*index as usize),
                    });
                    value.map_or(Seen::Null, |value| seen(value, false))
                };
                probe.paths.iter().map(at).collect::<Vec<_>>()
            });
            refused += usize::from(expected.is_none());
            found += expected.iter().flatten().filter(|seen| **seen != Seen::Null).count();
            assert_eq!(probe.read(&Json, None, &payload), expected, "{shown} at {:?}", probe.paths);
        }
    }
    assert!(refused > 3000 && repaired > 500, "{refused} refused, {repaired} repaired");
    assert!(found > 10_000, "{found} found");
}
