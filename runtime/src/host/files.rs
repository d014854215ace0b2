//! The files that an operator keeps: users, rights, certificates and settings.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};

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

/// A file's text, without the byte order mark that some editors add.
pub fn text(bytes: &[u8]) -> Result<&str, BadLine> {
    let bytes = unmarked(bytes);
    str::from_utf8(bytes).map_err(|error| {
        BadLine::new(line_at(bytes, error.valid_up_to()), "it is not UTF-8: save the file as that")
    })
}

/// Only UTF-8's mark is known here: a library of encodings would outweigh the code that reads files.
fn unmarked(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes)
}

/// The one line of a file that holds a password or another secret.
#[cfg(any(feature = "_dial", feature = "nats"))]
pub fn secret(setting: &str, path: &str) -> Result<String, StartError> {
    let bytes = read(setting, path)?;
    let line = text(&bytes).map_err(|bad| bad.in_file(path))?.trim_end_matches(['\r', '\n']);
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

/// Each line that is neither blank nor a `#` comment, trimmed, with its number. A comment may be
/// in any encoding.
#[cfg(any(feature = "acl", feature = "auth"))]
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = Result<(usize, &str), BadLine>> {
    let lines = bytes.split(|byte| *byte == b'\n').zip(1..);
    // Files that were joined have a mark at the start of each.
    let lines = lines.map(|(it, n)| (unmarked(it).trim_ascii(), n));
    lines.filter_map(|(line, number)| match line {
        // Also in a comment, which would hide all that an editor shows as the lines after it.
        _ if line.contains(&b'\r') => {
            Some(Err(BadLine::new(number, "it has a carriage return without a line feed")))
        }
        [] | [b'#', ..] => None,
        _ if line.contains(&0) => {
            Some(Err(BadLine::new(number, "it has a NUL: save the file as UTF-8")))
        }
        _ => Some(text(line).map(|line| (number, line)).map_err(|bad| BadLine { number, ..bad })),
    })
}
