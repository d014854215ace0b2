//! Reading a segment frame by frame.

use std::io;

use super::frame::{HEADER, Header, Stored};
use super::segments::Position;
use super::volume::File;

const READ_AT_ONCE: usize = 1 << 20;

pub(super) struct Scan {
    file: File,
    length: u64,
    /// Where the next frame begins.
    pub position: Position,
    /// The file's bytes from this offset on.
    buffer: (u64, Vec<u8>),
}

impl Scan {
    pub fn new(file: File, from: Position) -> io::Result<Self> {
        Ok(Self { length: file.size()?, file, position: from, buffer: (0, Vec::new()) })
    }

    pub fn is_at_end(&self) -> bool {
        self.position.offset() >= self.length
    }

    /// Gives `take` the next frame, and goes past it if that says so. It is false where there is none.
    pub fn next(&mut self, take: impl FnOnce(Stored<'_>) -> bool) -> io::Result<bool> {
        let start = self.position;
        let Some(header) = self.header()? else { return Ok(false) };
        let frame = self.peek(header.size())?.and_then(|bytes| header.frame(bytes, start));
        let is_taken = frame.is_some_and(take);
        self.position = start.plus(if is_taken { header.size() } else { 0 });
        Ok(is_taken)
    }

    /// Goes on to the next header, or else to the end. It gives where the last byte that it has
    /// passed ends, not counting zeros.
    pub fn skip_damage(&mut self) -> io::Result<Position> {
        let mut damaged_to = self.position;
        while let Some(&[byte]) = self.peek(1)? {
            self.position = self.position.plus(1);
            damaged_to = if byte == 0 { damaged_to } else { self.position };
            if self.header()?.is_some() {
                break;
            }
        }
        Ok(damaged_to)
    }

    fn header(&mut self) -> io::Result<Option<Header>> {
        let start = self.position;
        Ok(self.peek(HEADER)?.and_then(|bytes| Header::read(bytes.first_chunk()?, start)))
    }

    /// So many bytes from the position on, if the file has them.
    fn peek(&mut self, count: usize) -> io::Result<Option<&[u8]>> {
        let (offset, (base, bytes)) = (self.position.offset(), &mut self.buffer);
        let left = usize::try_from(self.length.saturating_sub(offset)).unwrap_or(usize::MAX);
        if left < count {
            return Ok(None);
        }
        if offset + count as u64 > *base + bytes.len() as u64 {
            bytes.resize(count.max(READ_AT_ONCE).min(left), 0);
            *base = offset;
            self.file.read(offset, bytes).inspect_err(|_| bytes.clear())?;
        }
        Ok(bytes.get((offset - *base) as usize..).and_then(|rest| rest.get(..count)))
    }
}
