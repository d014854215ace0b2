//! One text of `topics`, in the syntax of Mosquitto's `topic` directive.

use crate::types::event::QoS;
use crate::types::topics;

const SYNTAX: &str = "expected `PATTERN [out|in|both [QOS [LOCAL-PREFIX [REMOTE-PREFIX]]]]`";
/// Stands for an empty pattern or prefix.
const EMPTY: &str = "\"\"";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Out,
    In,
    Both,
}

/// The topics that begin with a prefix on each side, and go on as the pattern says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TopicLine<'a> {
    pub pattern: &'a str,
    pub direction: Direction,
    pub qos: QoS,
    pub local_prefix: &'a str,
    pub remote_prefix: &'a str,
}

impl<'a> TopicLine<'a> {
    /// An error reads "expected …".
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let (pattern, rest) = split_pattern(text.trim_ascii())?;
        let mut words = rest.split_ascii_whitespace();
        let direction = match words.next().map(str::to_ascii_lowercase).as_deref() {
            None | Some("out") => Direction::Out,
            Some("in") => Direction::In,
            Some("both") => Direction::Both,
            Some(_) => return Err("expected `out`, `in` or `both` after the pattern".into()),
        };
        let mut words = words.take_while(|word| !word.starts_with('#')).fuse();
        let qos = words.next().unwrap_or("0").parse().ok().and_then(QoS::from_level);
        let qos = qos.ok_or("expected a QoS of 0, 1 or 2 after the direction")?;
        let (local_prefix, remote_prefix) = (prefix(words.next())?, prefix(words.next())?);
        if words.next().is_some() {
            return Err(format!("{SYNTAX}, and nothing after it"));
        }
        if pattern.is_empty() && (local_prefix.is_empty() || remote_prefix.is_empty()) {
            return Err("expected both prefixes after an empty pattern".into());
        }
        Ok(Self { pattern, direction, qos, local_prefix, remote_prefix })
    }
}

fn split_pattern(text: &str) -> Result<(&str, &str), &'static str> {
    match text.strip_prefix('"') {
        Some(quoted) => (quoted.split_once('"'))
            .filter(|(_, rest)| rest.bytes().next().is_none_or(|it| it.is_ascii_whitespace()))
            .ok_or("expected the pattern to end with a `\"`"),
        None if text.is_empty() => Err(SYNTAX),
        None => Ok(text.split_once([' ', '\t']).unwrap_or((text, ""))),
    }
}

fn prefix(word: Option<&str>) -> Result<&str, &'static str> {
    match word {
        None | Some(EMPTY) => Ok(""),
        Some(prefix) if topics::is_publishable(prefix) => Ok(prefix),
        Some(_) => Err("expected a prefix without wildcards or control characters"),
    }
}

#[cfg(test)]
mod tests {
    use super::Direction::{Both, In, Out};
    use super::*;

    #[test]
    fn it_reads_what_mosquitto_does() {
        for (text, expected) in [
            ("#", ("#", Out, 0, "", "")),
            (" a/+  IN ", ("a/+", In, 0, "", "")),
            ("a both 2 here/", ("a", Both, 2, "here/", "")),
            (r#"# out 1 "" $aws/"#, ("#", Out, 1, "", "$aws/")),
            (r#""" in 1 a b"#, ("", In, 1, "a", "b")),
            (r##""living room/#" in 1"##, ("living room/#", In, 1, "", "")),
            ("a in # 1 b c", ("a", In, 0, "", "")),
            ("a in 1 b #c d e f", ("a", In, 1, "b", "")),
        ] {
            let it = TopicLine::parse(text).unwrap();
            let read = (it.pattern, it.direction, it.qos as u8, it.local_prefix, it.remote_prefix);
            assert_eq!(read, expected, "{text}");
        }
    }

    #[test]
    fn it_says_what_it_expected() {
        for (text, why) in [
            (" ", "PATTERN"),
            ("a up", "`out`, `in` or `both`"),
            ("a out 3", "QoS"),
            ("a out here/ there/", "QoS"),
            ("a out 1 +/", "without wildcards"),
            ("a out 1 b c d", "nothing after it"),
            (r#""a b out"#, "to end with"),
            (r#""a"b out"#, "to end with"),
            (r#""" out 1 a """#, "both prefixes"),
        ] {
            assert!(TopicLine::parse(text).unwrap_err().contains(why), "{text}");
        }
    }
}
