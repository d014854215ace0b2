//! Reads Mosquitto's ACL format.

use super::rights::{Rights, Ruling};
use crate::host::files::{BadLine, Text};
use crate::types::topics;

/// Reads a file of `user`, `topic` and `pattern` lines.
pub fn parse(bytes: &[u8]) -> Result<Rights, BadLine> {
    let mut rights = Rights::default();
    let mut user = None;
    let text = Text::decode(bytes);
    for line in text.lines() {
        let (number, line) = line?;
        let rule = |rest| read_rule(rest).map_err(|why| BadLine::new(number, why));
        match first_word(line) {
            ("user", "") => return Err(BadLine::new(number, "`user` needs a name")),
            ("user", name) => user = Some(name),
            ("topic", rest) => {
                let (filter, ruling) = rule(rest)?;
                match user {
                    Some(user) => rights.users.entry(user.into()).or_default().add(filter, ruling),
                    None => rights.anonymous.add(filter, ruling),
                }
            }
            ("pattern", rest) => {
                let (filter, ruling) = rule(rest)?;
                rights.patterns.push((filter.into(), ruling));
            }
            // The line is not quoted, since this may be the password file by mistake.
            _ => return Err(BadLine::new(number, "expected `user`, `topic` or `pattern`")),
        }
    }
    Ok(rights)
}

/// Reads `[read|write|readwrite|deny] FILTER`. A filter with a space needs the word before it.
fn read_rule(text: &str) -> Result<(&str, Ruling), String> {
    let (filter, ruling) = match first_word(text) {
        // Or the line would give a topic of that name, and deny nothing.
        (word, "")
            if word.strip_prefix("deny").is_some_and(|it| it.starts_with(char::is_whitespace)) =>
        {
            return Err("`deny` must be followed by a plain space, not a no-break one".to_owned());
        }
        (filter, "") => (filter, Ruling::READ | Ruling::WRITE),
        ("read", filter) => (filter, Ruling::READ),
        ("write", filter) => (filter, Ruling::WRITE),
        ("readwrite", filter) => (filter, Ruling::READ | Ruling::WRITE),
        ("deny", filter) => (filter, Ruling::DENY),
        (other, _) => {
            return Err(format!("expected `read`, `write`, `readwrite` or `deny`, not {other:?}"));
        }
    };
    topics::check_filter(filter)?;
    Ok((filter, ruling))
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t']).map_or((text, ""), |(word, rest)| (word, rest.trim_ascii_start()))
}
