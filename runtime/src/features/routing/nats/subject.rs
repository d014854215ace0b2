//! Topics as NATS subjects, and back. Levels become tokens, and nothing is lost either way.
//!
//! A level becomes a token by percent-encoding what NATS forbids, and decoding what MQTT does. An
//! escape of such a character gains or loses one layer too: `.` becomes `%2E`, and `%2E` becomes
//! `%252E`. Other text is not touched, so `50%` stays as it is.

use std::fmt::Write;

use crate::types::topics;

/// NATS hangs up on a longer line than 4096 bytes, of which a subject is not the only part.
pub(crate) const MAX_LENGTH: usize = 3072;

/// `async-nats` splits lines at all of Unicode's white space.
fn is_not_for_nats(it: char) -> bool {
    matches!(it, '\x01'..=' ' | '.' | '*' | '>' | '\x7f') || it.is_whitespace()
}

fn is_not_for_mqtt(it: char) -> bool {
    matches!(it, '/' | '+' | '#')
}

/// The subject of a topic, or of a filter up to its `#`.
pub(crate) fn of_topic(topic: &str) -> String {
    let mut subject = String::with_capacity(topic.len());
    for (position, level) in topics::levels(topic).enumerate() {
        subject.push_str(if position == 0 { "" } else { "." });
        match level {
            "+" => subject.push('*'),
            "#" => subject.push('>'),
            // A token cannot be empty, so the empty level is `%`, and `%` is `%%`.
            _ if level.bytes().all(|byte| byte == b'%') => subject.extend([level, "%"]),
            _ => recode(level, is_not_for_nats, is_not_for_mqtt, &mut subject),
        }
    }
    subject
}

/// The subjects that a filter matches. `a/#` matches `a` too, and `a.>` does not.
pub(super) fn of_filter(filter: &str) -> Vec<String> {
    [filter].into_iter().chain(filter.strip_suffix("/#")).map(of_topic).collect()
}

/// The topic of a subject, unless that would be none, or one of a broker's own.
pub(crate) fn to_topic(subject: &str) -> Option<String> {
    let topic = read(subject, false);
    let is_fit = topics::is_name(&topic) && !topics::is_system(&topic);
    Some(topic).filter(|topic| is_fit && topic.len() <= usize::from(u16::MAX))
}

/// The reverse of [`of_topic`].
#[cfg(feature = "jetstream")]
pub(crate) fn to_filter(subject: &str) -> String {
    read(subject, true)
}

fn read(subject: &str, has_wildcards: bool) -> String {
    let mut topic = String::with_capacity(subject.len());
    for (position, token) in subject.split('.').enumerate() {
        topic.push_str(if position == 0 { "" } else { "/" });
        match token.strip_prefix('%').filter(|rest| rest.bytes().all(|byte| byte == b'%')) {
            Some(rest) => topic.push_str(rest),
            None if has_wildcards && token == "*" => topic.push('+'),
            None if has_wildcards && token == ">" => topic.push('#'),
            None => recode(token, is_not_for_mqtt, is_not_for_nats, &mut topic),
        }
    }
    topic
}

/// The character that `text` begins with as `2E` or `u00A0`, and what follows it.
fn read_code(text: &str) -> Option<(char, &str)> {
    let wide = text.strip_prefix('u');
    let (digits, rest) = wide.map_or(text.split_at_checked(2), |it| it.split_at_checked(4))?;
    let is_upper_hex = digits.bytes().all(|it| matches!(it, b'0'..=b'9' | b'A'..=b'F'));
    let found = char::from_u32(u32::from_str_radix(digits, 16).ok()?)?;
    (is_upper_hex && found.is_ascii() == wide.is_none()).then_some((found, rest))
}

/// Adds a layer of percent-encoding for the characters that it `encodes`, and takes one off for
/// those that it `decodes`.
fn recode(mut text: &str, encodes: fn(char) -> bool, decodes: fn(char) -> bool, out: &mut String) {
    while let Some((at, found)) = text.char_indices().find(|(_, it)| *it == '%' || encodes(*it)) {
        out.push_str(&text[..at]);
        text = &text[at + found.len_utf8()..];
        match read_code(text.trim_start_matches("25")) {
            _ if !found.is_ascii() => _ = write!(out, "%u{:04X}", u32::from(found)),
            _ if found != '%' => _ = write!(out, "%{:02X}", u32::from(found)),
            Some((escaped, _)) if encodes(escaped) => out.push_str("%25"),
            Some((escaped, rest)) if decodes(escaped) => {
                let (lower, rest) = text.strip_prefix("25").map_or((escaped, rest), |it| ('%', it));
                out.push(lower);
                text = rest;
            }
            _ => out.push('%'),
        }
    }
    out.push_str(text);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mapping_is_as_the_guide_gives_it() {
        for (topic, subject) in [
            ("plant/line1/temp", "plant.line1.temp"),
            ("v1.2/room 7", "v1%2E2.room%207"),
            ("/a//b/", "%.a.%.b.%"),
            ("a*/>", "a%2A.%3E"),
            ("a\u{a0}b", "a%u00A0b"),
            ("50%/é", "50%.é"),
            ("a%2E/%", "a%252E.%%"),
            ("km%2Fh", "km/h"),
        ] {
            assert_eq!((&*of_topic(topic), to_topic(subject).as_deref()), (subject, Some(topic)));
        }
        assert_eq!(of_filter("+/b/#"), ["*.b.>", "*.b"]);
        assert_eq!(to_topic("$JS.API.INFO"), None);
    }

    #[test]
    fn every_topic_and_every_subject_comes_back() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut text = |own: &[&'static str]| {
            let codes = ["2E", "2F", "2e", "20", "23", "A0", "u00A0", "u002E"];
            let parts = [&["%", "%", "25", "2", "5", "E", "é"], &codes[..], own].concat();
            String::from_iter((0..rng.usize(1..9)).map(|_| parts[rng.usize(..parts.len())]))
        };
        for _ in 0..50_000 {
            let topic = text(&["/", ".", " ", "*", ">", "\n", "\u{a0}", "\u{3000}"]);
            let subject = of_topic(&topic);
            let is_fit = |it: &str| !it.is_empty() && !it.contains(is_not_for_nats);
            assert!(subject.split('.').all(is_fit), "{subject:?}");
            assert_eq!(to_topic(&subject), Some(topic));

            let subject = [text(&["/", "+", "#"]), text(&["/"])].join(".");
            assert_eq!(to_topic(&subject).map(|topic| of_topic(&topic)), Some(subject));
        }
    }
}
