//! The text of a file that a person has written, in whichever editor.

use std::ops::Range;

use encoding_rs::UTF_8;

/// A range of bytes in a [`Source`].
pub(crate) type Span = Range<usize>;

/// A file's text, and the name by which diagnostics call it.
#[derive(Debug)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    as_written: String,
    has_bad_bytes: bool,
    line_starts: Vec<usize>,
}

impl Source {
    /// Decodes UTF-8, or UTF-16 that begins with a byte-order mark. Bytes that are no text are
    /// reported when the file is checked, and by [`Source::undecodable_lines`].
    pub fn new(name: &str, bytes: &[u8]) -> Self {
        let (as_written, _, has_bad_bytes) = UTF_8.decode(bytes);
        let text = as_written.replace("\r\n", "\n").replace('\r', "\n");
        let after_breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
        let line_starts = [0].into_iter().chain(after_breaks).collect();
        Self {
            name: name.to_owned(),
            text,
            as_written: as_written.into(),
            has_bad_bytes,
            line_starts,
        }
    }

    /// The text, with `\n` for each line end.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text, with the line ends that the file has.
    pub fn as_written(&self) -> &str {
        &self.as_written
    }

    /// For each place that is not text, the number of its line, from 1, and the line up to there.
    pub fn undecodable_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        self.undecodable().map(|span| {
            let line = self.line(span.start);
            (line, &self.text[self.line_starts[line - 1]..span.start])
        })
    }

    /// The characters that stand in for bytes which could not be decoded, and NULs: no text has
    /// one, though it is valid UTF-8.
    pub(crate) fn undecodable(&self) -> impl Iterator<Item = Span> {
        let is_bad = |c| c == '\0' || (self.has_bad_bytes && c == char::REPLACEMENT_CHARACTER);
        self.text.match_indices(is_bad).map(|(start, character)| start..start + character.len())
    }

    /// The line that holds a byte, counted from 1.
    pub(crate) fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// The column of a byte, counted in characters from 1.
    pub(crate) fn column(&self, offset: usize) -> usize {
        let start = self.line_starts[self.line(offset) - 1];
        self.text[start..].char_indices().take_while(|(at, _)| start + at < offset).count() + 1
    }

    /// The whole line that holds a byte.
    pub(crate) fn line_text(&self, offset: usize) -> &str {
        let start = self.line_starts[self.line(offset) - 1];
        self.text[start..].lines().next().unwrap_or_default()
    }

    /// The nearest span that lies within the text and splits no character.
    pub(crate) fn clamp(&self, span: &Span) -> Span {
        let length = self.text.len();
        let boundary = |offset: usize| {
            (offset..length).find(|&at| self.text.is_char_boundary(at)).unwrap_or(length)
        };
        boundary(span.start)..boundary(span.end.max(span.start))
    }
}
