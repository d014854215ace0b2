//! The files that an operator keeps: users, rights, certificates and settings.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8};

use crate::types::refusal::StartError;

/// So that a path to a device cannot take all memory.
const MAX_SIZE: u64 = 256 << 20;

/// What is wrong with a line. It never quotes what may be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadLine {
    /// The line, counted from 1.
    pub number: usize,
    /// What is wrong with it.
    pub why: String,
}

impl BadLine {
    /// The mistake `why`, on the line `number`.
    pub fn new(number: usize, why: impl Display) -> Self {
        Self { number, why: why.to_string() }
    }

    /// The error for the file at `path`.
    pub fn in_file(self, path: &str) -> StartError {
        StartError(format!("{path}, line {}: {}", self.number, self.why))
    }
}

/// The bytes of the file that `setting` names.
pub fn read(setting: &str, path: &str) -> Result<Vec<u8>, StartError> {
    let read = || {
        let mut bytes = Vec::new();
        match File::open(path)?.take(MAX_SIZE + 1).read_to_end(&mut bytes)? as u64 {
            ..=MAX_SIZE => Ok(bytes),
            _ => Err(io::Error::other("it is larger than 256 MiB")),
        }
    };
    read().map_err(|error| StartError(format!("cannot read {path}, the `{setting}`: {error}")))
}

/// Reads each of several files, so that a mistake in one does not hold up a revocation in another.
pub fn all_read(each: impl Iterator<Item = Result<(), StartError>>) -> Result<(), StartError> {
    let mistakes = Vec::from_iter(each.filter_map(Result::err).map(|error| error.0));
    if mistakes.is_empty() { Ok(()) } else { Err(StartError(mistakes.join("; "))) }
}

/// A file's text: UTF-8, or UTF-16 that begins with a byte order mark.
pub struct Text<'a> {
    /// With U+FFFD for each stretch of bytes that is no text.
    pub lossy: Cow<'a, str>,
    /// What the file is written in.
    pub encoding: &'static Encoding,
    has_bad_bytes: bool,
}

impl<'a> Text<'a> {
    /// Decodes the bytes of a file.
    pub fn decode(bytes: &'a [u8]) -> Self {
        let (lossy, encoding, has_bad_bytes) = UTF_8.decode(bytes);
        Self { lossy, encoding, has_bad_bytes }
    }

    /// All of it, unless some bytes are no text.
    pub fn whole(&self) -> Result<&str, BadLine> {
        let mut lines = self.lossy.split('\n').zip(1..);
        lines.try_for_each(|(line, number)| self.check(line, number)).map(|()| &*self.lossy)
    }

    /// Each line that is neither blank nor a `#` comment, [trimmed](trim), with its number. A comment
    /// may hold any bytes.
    pub fn lines(&self) -> impl Iterator<Item = Result<(usize, &str), BadLine>> {
        self.lossy.split('\n').map(trim).zip(1..).filter_map(|(line, number)| {
            // Also in a comment, which would hide all that an editor shows as the lines after it.
            if line.contains('\r') {
                return Some(Err(BadLine::new(
                    number,
                    "it has a carriage return without a line feed",
                )));
            }
            let is_content = !line.is_empty() && !line.starts_with('#');
            is_content.then(|| self.check(line, number).map(|()| (number, line)))
        })
    }

    fn check(&self, line: &str, number: usize) -> Result<(), BadLine> {
        let why = if self.has_bad_bytes && line.contains(char::REPLACEMENT_CHARACTER) {
            format!("it has bytes that are not {}", self.encoding.name())
        } else if line.contains('\0') {
            "it has a NUL".to_owned()
        } else {
            return Ok(());
        };
        Err(BadLine::new(number, why + ": save the file as UTF-8"))
    }
}

/// A line without the space around it. In a file that was joined from several, the byte order mark
/// of each later part is a character, and counts as space.
pub fn trim(line: &str) -> &str {
    line.trim_start_matches('\u{FEFF}').trim_ascii()
}

/// The one line of a file that holds a password or another secret.
#[cfg(any(feature = "_dial", feature = "nats"))]
pub fn secret(setting: &str, path: &str) -> Result<String, StartError> {
    let bytes = read(setting, path)?;
    let text = Text::decode(&bytes);
    let line = text.whole().map_err(|bad| bad.in_file(path))?.trim_end_matches(['\r', '\n']);
    if !(1..=usize::from(u16::MAX)).contains(&line.len()) || line.contains(['\r', '\n', '\0']) {
        return Err(StartError(format!(
            "{path} must hold a password on one line, and nothing else"
        )));
    }
    Ok(line.to_owned())
}

/// The number of the line that holds the byte at `offset`.
pub fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        let text = "\u{FEFF}# Büro\r\nuser jürgen\r\n";
        let wide = |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(bytes));
        for file in [text.into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
            let decoded = Text::decode(&file);
            assert_eq!(decoded.whole(), Ok(&text[3..]));
            assert_eq!(Vec::from_iter(decoded.lines()), [Ok((2, "user jürgen"))]);
        }
    }

    #[test]
    fn bytes_that_are_no_text_are_given_their_line() {
        for (file, why) in [
            (&b"a\nb\xFCro\n"[..], "it has bytes that are not UTF-8"),
            (b"\xFF\xFEa\0\n\0\x00\xD8", "it has bytes that are not UTF-16LE"),
            (b"a\nb\0", "it has a NUL"),
        ] {
            let bad = BadLine::new(2, format!("{why}: save the file as UTF-8"));
            assert_eq!(Text::decode(file).whole(), Err(bad.clone()));
            assert_eq!(Text::decode(file).lines().last(), Some(Err(bad)));
        }
        assert_eq!(Text::decode("\u{FFFD}".as_bytes()).whole(), Ok("\u{FFFD}"));
    }
}
