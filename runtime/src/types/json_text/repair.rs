//! Rewrites the JSON that firmware prints as JSON that is valid.
//!
//! It is tried only after the scanner has failed, and never on commands. A flaw is mended only if
//! it leaves no doubt where each value begins and ends.

use std::fmt::{self, Write};

use super::scanner::{MAX_DEPTH, Scanner};
use super::{is_value, without_bom, write_string};

/// What C, Arduino, Python and JavaScript print where they have no number, in any case.
const NO_VALUE: [&str; 9] =
    ["", "nan", "inf", "infinity", "ovf", "null", "none", "nil", "undefined"];

/// Why a payload cannot be repaired. It is shown as a clause about the payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    /// It does not begin as an object or an array does.
    NotJson,
    /// It ends inside a value.
    CutShort,
    /// It has more levels than any JSON here may.
    TooDeep,
    /// Nothing can be made of the byte at this offset.
    At(usize),
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotJson => f.write_str("it is no JSON object"),
            Self::CutShort => f.write_str("its JSON is cut short"),
            Self::TooDeep => write!(f, "its JSON is nested more than {MAX_DEPTH} deep"),
            Self::At(offset) => write!(f, "its JSON is broken at byte {offset}"),
        }
    }
}

/// Appends the object or array that `payload` is meant to be, as valid JSON on one line.
///
/// # Errors
///
/// What has been appended by then is of no use.
pub fn repair(payload: &[u8], out: &mut String) -> Result<(), Damage> {
    let rest = from_first_bracket(payload).ok_or(Damage::NotJson)?;
    let mut repair = Repair { rest, length: payload.len(), out };
    repair.value(0)?;
    match repair.peek() {
        // After the end of a C string comes whatever else was in its buffer.
        None | Some(0) => Ok(()),
        Some(_) => Err(repair.damage()),
    }
}

/// `payload` without what may stand before an object or an array, if it begins as one does.
#[inline]
pub fn from_first_bracket(payload: &[u8]) -> Option<&[u8]> {
    let rest = without_bom(payload).trim_ascii_start();
    matches!(rest.first(), Some(b'{' | b'[')).then_some(rest)
}

struct Repair<'a> {
    rest: &'a [u8],
    /// Of the whole payload.
    length: usize,
    out: &'a mut String,
}

impl<'a> Repair<'a> {
    /// Copies a value that lies within `depth` objects and arrays.
    fn value(&mut self, depth: usize) -> Result<(), Damage> {
        match self.peek() {
            Some(b'{' | b'[') if depth == MAX_DEPTH => Err(Damage::TooDeep),
            Some(b'{') => self.list(b'}', |it| it.member(depth + 1)),
            Some(b'[') => self.list(b']', |it| it.value(depth + 1)),
            Some(b'"' | b'\'') => self.string(),
            _ => self.unquoted_value(),
        }
    }

    /// Copies an object or an array. A comma before its end is passed over.
    fn list(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<(), Damage>,
    ) -> Result<(), Damage> {
        let open = self.take(1)[0];
        self.out.push(open.into());
        let mut separator = "";
        loop {
            // In an array, a stray comma stands for a missing element, and keeps the others' places.
            while close == b'}' && self.eat(b',') {}
            if self.eat(close) {
                self.out.push(close.into());
                return Ok(());
            }
            self.out.push_str(std::mem::replace(&mut separator, ","));
            item(self)?;
            if !self.eat(b',') && self.peek() != Some(close) {
                return Err(self.damage());
            }
        }
    }

    fn member(&mut self, depth: usize) -> Result<(), Damage> {
        if matches!(self.peek(), Some(b'"' | b'\'')) {
            self.string()?;
        } else {
            match self.take_until(|byte| byte == b':' || ends_unquoted(byte)).trim_ascii() {
                [] => return Err(self.damage()),
                name => write_string(self.out, &String::from_utf8_lossy(name)),
            }
        }
        if !self.eat(b':') {
            return Err(self.damage());
        }
        self.out.push(':');
        self.value(depth)
    }

    /// Copies text in either kind of quotes. A byte that is not UTF-8 becomes U+FFFD.
    fn string(&mut self) -> Result<(), Damage> {
        let quote = self.take(1)[0];
        self.out.push('"');
        loop {
            let plain = self.take_until(|it| it == quote || matches!(it, b'"' | b'\\' | ..b' '));
            self.out.push_str(&String::from_utf8_lossy(plain));
            match *self.rest.first().ok_or(Damage::CutShort)? {
                b'\\' => self.escape(),
                byte if byte == quote => break,
                byte => {
                    self.take(1);
                    self.push_escaped(byte.into());
                }
            }
        }
        self.take(1);
        self.out.push('"');
        Ok(())
    }

    /// Copies an escape. A backslash that begins none, as in a Windows path, stands for itself.
    fn escape(&mut self) {
        const LONGEST: usize = r"\ud83d\ude00".len();
        let ahead = &self.rest[..self.rest.len().min(LONGEST)];
        let mut scanner = Scanner::new(ahead.utf8_chunks().next().map_or("", |it| it.valid()));
        let (length, meaning) = match (scanner.escape(), ahead) {
            (Some(meaning), _) => (scanner.offset(), meaning),
            (None, [_, b'\'', ..]) => (2, '\''),
            (None, _) => (1, '\\'),
        };
        self.take(length);
        self.push_escaped(meaning);
    }

    fn push_escaped(&mut self, c: char) {
        match c {
            '"' | '\\' => self.out.extend(['\\', c]),
            ..' ' => _ = write!(self.out, "\\u{:04x}", u32::from(c)),
            _ => self.out.push(c),
        }
    }

    fn unquoted_value(&mut self) -> Result<(), Damage> {
        // A colon may belong to a time of day. Anywhere else, it shows that a member has run on.
        let is_in_time = |at: usize| {
            let around = self.rest.get(at.wrapping_sub(1)..at + 2);
            around.is_some_and(|it| it[0].is_ascii_digit() && it[2].is_ascii_digit())
        };
        let ends =
            |(at, &byte): (usize, &u8)| ends_unquoted(byte) || byte == b':' && !is_in_time(at);
        let length = self.rest.iter().enumerate().position(ends).ok_or(Damage::CutShort)?;
        let word = String::from_utf8_lossy(self.take(length).trim_ascii());
        write_unquoted(self.out, &word);
        Ok(())
    }

    /// Goes to the next token, and returns its first byte.
    fn peek(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_ascii_start();
        self.rest.first().copied()
    }

    fn eat(&mut self, mark: u8) -> bool {
        let is_next = self.peek() == Some(mark);
        self.take(is_next.into());
        is_next
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn take_until(&mut self, ends: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(self.rest.iter().position(|&byte| ends(byte)).unwrap_or(self.rest.len()))
    }

    fn damage(&self) -> Damage {
        let is_at_end = self.rest.iter().all(|&byte| byte == 0);
        if is_at_end { Damage::CutShort } else { Damage::At(self.length - self.rest.len()) }
    }
}

fn ends_unquoted(byte: u8) -> bool {
    matches!(byte, b',' | b'{' | b'}' | b'[' | b']' | b'"' | b'\'' | b';' | b'=' | ..b' ')
}

/// Appends the null, truth value or number that `word` spells, or else `word` as text.
fn write_unquoted(out: &mut String, word: &str) {
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
    let is = |name: &&str| unsigned.eq_ignore_ascii_case(name);
    let hex = word.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    if is_value(word) {
        out.push_str(word);
    // Microsoft's C library prints `-nan(ind)` and `1.#INF`.
    } else if NO_VALUE.iter().any(is) || ["nan(", "1.#"].iter().any(|it| unsigned.starts_with(it)) {
        out.push_str("null");
    } else if let Some(truth) = ["true", "false"].iter().find(|it| word.eq_ignore_ascii_case(it)) {
        out.push_str(truth);
    } else if let Some(int) = word.parse::<i128>().ok().or(hex.map(i128::from)) {
        _ = write!(out, "{int}");
    } else if let Some(real) = word.parse().ok().filter(|real: &f64| real.is_finite()) {
        _ = write!(out, "{real:?}");
    } else {
        write_string(out, word);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repaired(payload: &[u8]) -> Result<String, Damage> {
        let mut json = String::new();
        repair(payload, &mut json).map(|()| json)
    }

    #[test]
    fn the_usual_flaws_are_mended() {
        let cases: [(&[u8], &str); 12] = [
            (b"[nan,-NaN,inf,-Infinity,ovf,None]", "[null,null,null,null,null,null]"),
            (b"[-nan(ind), 1.#INF, 1,,2,]", "[null,null,1,null,2]"),
            (b"[007, +5, .5, -5., 0x1F, 1.50, True]", "[7,5,0.5,-5.0,31,1.50,true]"),
            (b"{\"h\":,\"t\":95}", r#"{"h":null,"t":95}"#),
            (b"{,\"a\":1,,\"b\":[2,],}", r#"{"a":1,"b":[2]}"#),
            (b"\xef\xbb\xbf{\"t\":95}\r\n\0\"old\":1}", r#"{"t":95}"#),
            (b"{\"u\":\"\xb0C\"}", "{\"u\":\"\u{fffd}C\"}"),
            (b"{\"s\":\"a\tb\n\"}", r#"{"s":"a\u0009b\u000a"}"#),
            (br#"["C:\dir\u00e9\ud83d\ude00\ud83d\""]"#, r#"["C:\\diré😀\\ud83d\""]"#),
            (br#"{'a': 'it\'s "so"', b c: 1}"#, r#"{"a":"it's \"so\"","b c":1}"#),
            (b"{\"s\": ON ,\"ip\":10.0.0.7}", r#"{"s":"ON","ip":"10.0.0.7"}"#),
            (b"{at: 2024-05-01 12:30:00}", r#"{"at":"2024-05-01 12:30:00"}"#),
        ];
        for (payload, json) in cases {
            assert_eq!(repaired(payload).as_deref(), Ok(json));
        }
    }

    #[test]
    fn what_leaves_a_doubt_is_not_guessed_at() {
        for (payload, damage) in [
            ("ON", Damage::NotJson),
            (r#"{"t":95"#, Damage::CutShort),
            ("{\"t\":95\0\0", Damage::CutShort),
            (r#"{"t":95,"s":"a\"#, Damage::CutShort),
            (r#"{"t":95,5}"#, Damage::At(9)),
            (r#"{"a":"x,"t":95}"#, Damage::At(9)),
            ("{a:1 t:95}", Damage::At(6)),
            (r#"{"t":1}{"t":95}"#, Damage::At(7)),
            (&"[".repeat(100_000), Damage::TooDeep),
        ] {
            assert_eq!(repaired(payload.as_bytes()), Err(damage), "{payload:.20}");
        }
    }
}
