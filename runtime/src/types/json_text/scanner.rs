//! The one JSON scanner. It checks and delimits tokens, and leaves it to its caller to decode them.
//!
//! Inlining is forced only where payloads are read, so that other products stay small.

use std::borrow::Cow;

/// Objects and arrays may nest this deep.
pub(crate) const MAX_DEPTH: usize = 128;

/// A position in JSON text. A method that fails leaves it where the text stops being JSON.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

/// A value that holds no other, as it is written.
pub(crate) enum Scalar<'a> {
    Null,
    Bool(bool),
    /// A number with neither a fraction nor an exponent.
    Integer(&'a str),
    Real(&'a str),
    String(Quoted<'a>),
}

/// What stands between the quotes of a valid string.
#[derive(Clone, Copy)]
pub(crate) struct Quoted<'a> {
    written: &'a str,
    has_escapes: bool,
    /// The offset of its opening quote.
    pub at: usize,
}

impl<'a> Quoted<'a> {
    /// Its content, which is put together in `buffer` if it has escapes.
    #[inline]
    pub fn content_in<'b>(self, buffer: &'b mut String) -> &'b str
    where
        'a: 'b,
    {
        if !self.has_escapes {
            return self.written;
        }
        self.unescape(buffer);
        buffer
    }

    pub fn content(self) -> Cow<'a, str> {
        let mut buffer = String::new();
        self.content_in(&mut buffer);
        if self.has_escapes { buffer.into() } else { self.written.into() }
    }

    fn unescape(self, buffer: &mut String) {
        buffer.clear();
        let mut scanner = Scanner::new(self.written);
        loop {
            let start = scanner.at;
            scanner.skip_plain_text();
            buffer.push_str(scanner.since(start));
            let Some(escaped) = scanner.escape() else { return };
            buffer.push(escaped);
        }
    }
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// How many bytes lie behind it.
    #[inline]
    pub fn offset(&self) -> usize {
        self.at
    }

    /// The text from the offset `start` up to here.
    #[cfg_attr(feature = "json", inline(always))]
    pub fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.at).unwrap_or_default()
    }

    /// Goes to the next token, and returns its first byte.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.byte()? {
                byte if byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\n' | b'\r') => {
                    self.at += 1
                }
                byte => return Some(byte),
            }
        }
    }

    /// Takes the next token if it is `mark`.
    #[cfg_attr(feature = "json", inline(always))]
    pub fn take(&mut self, mark: u8) -> bool {
        self.eat(mark) || (self.peek() == Some(mark) && self.eat(mark))
    }

    /// Reads an object. `member` is given each name, and must read the value.
    #[inline]
    pub fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, Quoted<'a>) -> Option<()>,
    ) -> Option<()> {
        self.list(b'{', b'}', |scanner| {
            let name = scanner.string()?;
            scanner.take(b':').then_some(())?;
            member(scanner, name)
        })
    }

    /// Reads an array. `element` must read each value.
    #[inline]
    pub fn array(&mut self, element: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.list(b'[', b']', element)
    }

    /// Checks and passes a value that lies within `depth` objects and arrays.
    #[cfg_attr(feature = "json", inline(always))]
    pub fn skip_value(&mut self, depth: usize) -> Option<()> {
        match self.peek()? {
            b'{' | b'[' => self.skip_container(depth),
            _ => self.scalar().map(drop),
        }
    }

    /// Reads a value that is neither an object nor an array.
    #[cfg_attr(feature = "json", inline(always))]
    pub fn scalar(&mut self) -> Option<Scalar<'a>> {
        match self.peek()? {
            b'"' => self.string().map(Scalar::String),
            b't' => self.word("true").map(|()| Scalar::Bool(true)),
            b'f' => self.word("false").map(|()| Scalar::Bool(false)),
            b'n' => self.word("null").map(|()| Scalar::Null),
            _ => self.number(),
        }
    }

    #[cfg_attr(feature = "json", inline(always))]
    pub fn string(&mut self) -> Option<Quoted<'a>> {
        self.take(b'"').then_some(())?;
        let start = self.at;
        self.skip_plain_text();
        let has_escapes = self.byte()? != b'"';
        if has_escapes {
            self.skip_escaped_text()?;
        }
        let written = self.since(start);
        self.at += 1;
        Some(Quoted { written, has_escapes, at: start - 1 })
    }

    #[inline]
    fn list(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.take(open).then_some(())?;
        if self.take(close) {
            return Some(());
        }
        loop {
            item(self)?;
            if !self.take(b',') {
                return self.take(close).then_some(());
            }
        }
    }

    fn skip_container(&mut self, depth: usize) -> Option<()> {
        match self.byte().filter(|_| depth < MAX_DEPTH)? {
            b'{' => self.object(|scanner, _| scanner.skip_value(depth + 1)),
            _ => self.array(|scanner| scanner.skip_value(depth + 1)),
        }
    }

    #[inline]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.byte() == Some(byte);
        if found {
            self.at += 1;
        }
        found
    }

    #[cfg_attr(feature = "json", inline(always))]
    fn word(&mut self, word: &str) -> Option<()> {
        self.rest().starts_with(word.as_bytes()).then(|| self.at += word.len())
    }

    #[cfg_attr(feature = "json", inline(always))]
    fn digits(&mut self) -> Option<()> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        (count > 0).then_some(())
    }

    #[cfg_attr(feature = "json", inline(always))]
    fn number(&mut self) -> Option<Scalar<'a>> {
        let start = self.at;
        self.eat(b'-');
        if !self.eat(b'0') {
            self.digits()?;
        }
        let end_of_integer = self.at;
        if self.eat(b'.') {
            self.digits()?;
        }
        if self.eat(b'e') || self.eat(b'E') {
            _ = self.eat(b'+') || self.eat(b'-');
            self.digits()?;
        }
        let written = self.since(start);
        Some(if self.at == end_of_integer {
            Scalar::Integer(written)
        } else {
            Scalar::Real(written)
        })
    }

    /// Goes to the next quote, backslash or control character, eight bytes at a time.
    #[cfg_attr(feature = "json", inline(always))]
    fn skip_plain_text(&mut self) {
        const ONES: u64 = u64::MAX / 0xff;
        // Sets the top bit of the first byte that is less than `limit`, and of none before it.
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
        let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        while let Some(&bytes) = self.rest().first_chunk() {
            let word = u64::from_le_bytes(bytes);
            let stops = (equal(word, b'"') | equal(word, b'\\') | below(word, b' ')) & (ONES << 7);
            if stops != 0 {
                self.at += stops.trailing_zeros() as usize / 8;
                return;
            }
            self.at += 8;
        }
        while self.byte().is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')) {
            self.at += 1;
        }
    }

    /// Goes from the first escape of a string to its closing quote.
    #[cold]
    fn skip_escaped_text(&mut self) -> Option<()> {
        while self.byte()? != b'"' {
            self.escape()?;
            self.skip_plain_text();
        }
        Some(())
    }

    /// Reads an escape, from its backslash.
    pub(super) fn escape(&mut self) -> Option<char> {
        self.word("\\")?;
        if !self.eat(b'u') {
            let letter = self.byte()?;
            let index = br#""\/bfnrt"#.iter().position(|&b| b == letter)?;
            self.at += 1;
            return Some(char::from(b"\"\\/\x08\x0c\n\r\t"[index]));
        }
        let first = self.code_unit()?;
        let is_pair = (0xd800..0xdc00).contains(&first) && self.word("\\u").is_some();
        let second = if is_pair { self.code_unit()? } else { 0 };
        char::decode_utf16([first, second]).next()?.ok()
    }

    fn code_unit(&mut self) -> Option<u16> {
        let mut digits = self.rest().first_chunk::<4>()?.iter();
        let unit =
            digits.try_fold(0, |unit, &b| Some(unit << 4 | char::from(b).to_digit(16)? as u16))?;
        self.at += 4;
        Some(unit)
    }
}
