//! Topics as NATS subjects, and back. Levels become tokens, and nothing is lost either way.
//!
//! Each character that one side cannot have stands on a ladder: `.`, `%2E`, `%252E`, and so on. A
//! level becomes a token by going up a rung for what NATS forbids, and down a rung for what MQTT
//! does. So only text that looks like such an escape is touched, and `50%` stays as it is.

use std::fmt::Write;

use crate::topics;

/// NATS hangs up on a longer line than 4096 bytes, of which a subject is not the only part.
pub(crate) const MAX_LENGTH: usize = 3072;

fn is_not_for_nats(byte: u8) -> bool {
    matches!(byte, 1..=b' ' | b'.' | b'*' | b'>' | 0x7f)
}

fn is_not_for_mqtt(byte: u8) -> bool {
    matches!(byte, b'/' | b'+' | b'#')
}

/// The subject of a topic, or of a filter up to its `#`.
pub(crate) fn of_topic(topic: &str) -> String {
    let mut subject = String::with_capacity(topic.len());
    for (position, level) in topics::levels(topic).enumerate() {
        subject.push_str(if position == 0 { "" } else { "." });
        match level {
            "+" => subject.push('*'),
            "#" => subject.push('>'),
            // The empty level has a ladder too: nothing, `%`, `%%`.
            _ if level.bytes().all(|byte| byte == b'%') => subject.extend([level, "%"]),
            _ => climb(level, is_not_for_nats, is_not_for_mqtt, &mut subject),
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
    let mut topic = String::with_capacity(subject.len());
    for (position, token) in subject.split('.').enumerate() {
        topic.push_str(if position == 0 { "" } else { "/" });
        match token.strip_prefix('%').filter(|rest| rest.bytes().all(|byte| byte == b'%')) {
            Some(rest) => topic.push_str(rest),
            None => climb(token, is_not_for_mqtt, is_not_for_nats, &mut topic),
        }
    }
    let is_fit = topics::is_name(&topic) && !topics::is_system(&topic);
    Some(topic).filter(|topic| is_fit && topic.len() <= usize::from(u16::MAX))
}

fn climb(mut text: &str, goes_up: fn(u8) -> bool, goes_down: fn(u8) -> bool, out: &mut String) {
    while let Some(at) = text.bytes().position(|byte| byte == b'%' || goes_up(byte)) {
        out.push_str(&text[..at]);
        let (byte, after) = (text.as_bytes()[at], &text[at + 1..]);
        let digits = after.trim_start_matches("25");
        let is_upper_hex = |it: &&str| it.bytes().all(|it| matches!(it, b'0'..=b'9' | b'A'..=b'F'));
        let escaped =
            digits.get(..2).filter(is_upper_hex).and_then(|it| u8::from_str_radix(it, 16).ok());
        text = after;
        match escaped {
            _ if byte != b'%' => _ = write!(out, "%{byte:02X}"),
            Some(escaped) if goes_up(escaped) => out.push_str("%25"),
            Some(escaped) if goes_down(escaped) => {
                out.push(if digits.len() == after.len() { escaped.into() } else { '%' });
                text = &after[2..];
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
            let parts =
                [&["%", "%", "25", "2", "5", "2E", "2F", "2e", "20", "23", "E", "é"], own].concat();
            String::from_iter((0..rng.usize(1..9)).map(|_| parts[rng.usize(..parts.len())]))
        };
        for _ in 0..50_000 {
            let topic = text(&["/", ".", " ", "*", ">", "\n"]);
            let subject = of_topic(&topic);
            let is_fit = |it: &str| !it.is_empty() && !it.bytes().any(is_not_for_nats);
            assert!(subject.split('.').all(is_fit), "{subject:?}");
            assert_eq!(to_topic(&subject), Some(topic));

            let subject = [text(&["/", "+", "#"]), text(&["/"])].join(".");
            assert_eq!(to_topic(&subject).map(|topic| of_topic(&topic)), Some(subject));
        }
    }
}
