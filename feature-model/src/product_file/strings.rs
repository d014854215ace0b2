//! From a place in a string's value to the place in the file where it is written.

use std::ops::Range;

/// Where the byte `at` of the value that stands at `whole` in `text` is written. That is all of a
/// value which has no quotes.
pub(super) fn place_in(text: &str, whole: &Range<usize>, at: usize) -> Range<usize> {
    let written = &text[whole.clone()];
    let part =
        if written.starts_with(['"', '\'']) { locate(written, at) } else { 0..written.len() };
    whole.start + part.start..whole.start + part.end
}

/// The bytes of `written`, a valid TOML string with its quotes, that give the character at the
/// byte `offset` of its value. Past the last character, that is the closing quote.
fn locate(written: &str, offset: usize) -> Range<usize> {
    let is_multiline = written.starts_with("'''") || written.starts_with("\"\"\"");
    let quotes = if is_multiline { 3 } else { 1 };
    let has_escapes = written.starts_with('"');
    let end = written.len().saturating_sub(quotes);
    let mut at = quotes + usize::from(is_multiline && written[quotes..].starts_with('\n'));
    let mut decoded = 0;
    while let Some(rest) = written.get(at..end)
        && let Some(first) = rest.chars().next()
    {
        let (takes, gives) = match first {
            '\\' if has_escapes => escape(rest),
            _ => (first.len_utf8(), first.len_utf8()),
        };
        decoded += gives;
        if decoded > offset {
            return at..at + takes;
        }
        at += takes;
    }
    end..end + 1
}

/// How many bytes the escape that begins `text` takes, and how many it gives.
fn escape(text: &str) -> (usize, usize) {
    let digits = match text.as_bytes().get(1) {
        Some(b'x') => 2,
        Some(b'u') => 4,
        Some(b'U') => 8,
        Some(b' ' | b'\t' | b'\n') => return (text.len() - text[1..].trim_ascii_start().len(), 0),
        _ => return (2, 1),
    };
    let code = text.get(2..2 + digits).and_then(|hex| u32::from_str_radix(hex, 16).ok());
    (2 + digits, code.and_then(char::from_u32).map_or(1, char::len_utf8))
}

#[cfg(test)]
mod tests {
    use super::locate;

    #[test]
    fn finds_a_character_however_the_string_is_written() {
        for written in [
            r#""a ? b""#,
            r#"'\n\u00e9 ? b'"#,
            r#""\"é\"\t\\\u00e9\U0001F600\xe9?""#,
            "'''\n'a' \\\n ?'''",
            "\"\"\"\n\n\"a\" \\  \n\n\t ?\"\"\"\"",
        ] {
            let table: toml::Table = format!("key = {written}").parse().unwrap();
            let value = table["key"].as_str().unwrap();
            assert_eq!(&written[locate(written, value.find('?').unwrap())], "?", "{written}");
            assert!(written[locate(written, value.len())].starts_with(['"', '\'']), "{written}");
        }
        assert_eq!(locate(r#""a\u003Fb""#, 1), 2..8);
        assert_eq!(locate("''", 0), 1..2);
    }
}
