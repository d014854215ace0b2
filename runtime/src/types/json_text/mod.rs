//! As much JSON as commands need. Even the smallest product answers them, and links no serde.

#[cfg(feature = "_filter")]
mod repair;
pub(crate) mod scanner;

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::{Index, RangeFrom};

#[cfg(feature = "_filter")]
pub use self::repair::{Damage, from_first_bracket, repair};
use self::scanner::{Quoted, Scanner};

/// A payload or a request, as text or as bytes, without the byte order mark that it may begin with.
#[inline(always)]
pub fn without_bom<T>(text: &T) -> &T
where
    T: AsRef<[u8]> + Index<RangeFrom<usize>, Output = T> + ?Sized,
{
    const BOM: &[u8] = "\u{feff}".as_bytes();
    if text.as_ref().starts_with(BOM) { &text[BOM.len()..] } else { text }
}

/// `text` as a JSON string.
pub fn quoted(text: &str) -> String {
    let mut json = String::new();
    write_string(&mut json, text);
    json
}

/// Appends `text` as a JSON string.
pub fn write_string(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\0'..='\x1f' => _ = write!(out, "\\u{:04x}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out.push('"');
}

/// The members of a JSON object, each value still as its own JSON text.
#[derive(Debug, Default)]
pub struct Object<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Object<'a> {
    /// Reads an object. The error is the offset at which `text` stops being one.
    pub fn parse(text: &'a str) -> Result<Self, usize> {
        let mut scanner = Scanner::new(text);
        let mut members = Vec::new();
        let read = scanner.object(|scanner, name| {
            scanner.peek();
            let start = scanner.offset();
            scanner.skip_value(1)?;
            members.push((name.content(), scanner.since(start)));
            Some(())
        });
        match (read, scanner.peek()) {
            (Some(()), None) => Ok(Self(members)),
            _ => Err(scanner.offset()),
        }
    }

    /// The JSON text of the last member called `name`.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.members().filter(|(key, _)| *key == name).last().map(|(_, value)| value)
    }

    /// Each member's name and JSON text, in order.
    pub fn members(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(name, value)| (&**name, *value))
    }
}

/// Whether `text` is one JSON value and nothing more.
pub fn is_value(text: &str) -> bool {
    let mut scanner = Scanner::new(text);
    scanner.skip_value(0).is_some() && scanner.peek().is_none()
}

/// The JSON text of each element, if `json` begins with an array.
pub fn read_elements(json: &str) -> Option<Vec<&str>> {
    let mut elements = Vec::new();
    Scanner::new(json).array(|scanner| {
        scanner.peek();
        let start = scanner.offset();
        scanner.skip_value(1).map(|()| elements.push(scanner.since(start)))
    })?;
    Some(elements)
}

/// The content of `json`, if it begins with a string.
pub fn read_string(json: &str) -> Option<Cow<'_, str>> {
    Scanner::new(json).string().map(Quoted::content)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_keep_their_json_text() {
        let object = Object::parse(r#" {"i\u0064": [1, {"a": -2.5e+3}], "s": "\ud83d\ude00\n"} "#);
        let object = object.unwrap();
        assert_eq!(object.get("id"), Some(r#"[1, {"a": -2.5e+3}]"#));
        assert_eq!(object.get("s").and_then(read_string).as_deref(), Some("😀\n"));
    }

    #[test]
    fn what_is_not_an_object_is_refused() {
        let deep = format!(r#"{{"a":{}"#, "[".repeat(100_000));
        for text in
            ["", "[]", "{", "{}x", r#"{"a":01}"#, r#"{"a":1,}"#, r#"{"\ud800":1}"#, "{\"\\é", &deep]
        {
            assert!(Object::parse(text).is_err(), "{text:.20}");
        }
    }

    #[test]
    fn written_strings_read_back() {
        let text = "a\"b\\c\n\0\x1fé";
        let mut json = String::new();
        write_string(&mut json, text);
        assert_eq!(read_string(&json).as_deref(), Some(text));
    }
}
