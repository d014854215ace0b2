//! Bytes that wait to be sent. Those of a large event are shared with its other receivers.

use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;

use bytes::Bytes;

/// Hyper takes so much at a time, which leaves a backlog here, where it is counted.
pub(super) const CHUNK: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Unsent {
    /// What is left of each, and the whole, whose count of references says how many streams have it.
    pieces: VecDeque<(Bytes, Rc<Bytes>)>,
    /// What follows those. It is less than a chunk.
    tail: Vec<u8>,
    length: usize,
    /// The longest shared piece since it was last empty.
    longest: usize,
}

impl Unsent {
    pub fn len(&self) -> usize {
        self.length
    }

    /// What counts against `http.send-buffer`. One large event does not, or it would cost a healthy
    /// client the next ones.
    pub fn backlog(&self) -> usize {
        self.length.saturating_sub(self.longest)
    }

    /// Its part of the memory that it holds.
    pub fn memory(&self) -> usize {
        let pieces = self.pieces.iter().map(|(_, whole)| whole.len() / Rc::strong_count(whole));
        pieces.sum::<usize>() + self.tail.capacity()
    }

    pub fn append(&mut self, mut bytes: &[u8]) {
        self.length += bytes.len();
        while let Some((end, rest)) = bytes.split_at_checked(CHUNK - self.tail.len()) {
            self.tail.extend_from_slice(end);
            self.close_tail();
            bytes = rest;
        }
        self.tail.extend_from_slice(bytes);
    }

    /// Appends the first `length` of some bytes, without copying them.
    pub fn append_shared(&mut self, bytes: &Rc<Bytes>, length: usize) {
        self.close_tail();
        self.length += length;
        self.longest = self.longest.max(length);
        self.pieces.push_back((bytes.slice(..length), Rc::clone(bytes)));
    }

    /// The next bytes, a chunk at most. Their allocation goes along, so that an idle stream has none.
    pub fn take(&mut self) -> Option<Bytes> {
        let chunk = match self.pieces.front_mut() {
            Some((rest, _)) if rest.len() > CHUNK => rest.split_to(CHUNK),
            Some(_) => self.pieces.pop_front()?.0,
            None => mem::take(&mut self.tail).into(),
        };
        self.length -= chunk.len();
        if self.length == 0 {
            self.longest = 0;
        }
        Some(chunk).filter(|chunk| !chunk.is_empty())
    }

    fn close_tail(&mut self) {
        if !self.tail.is_empty() {
            let piece = Bytes::from(mem::take(&mut self.tail).into_boxed_slice());
            self.pieces.push_back((piece.clone(), Rc::new(piece)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_bytes_keep_their_place_and_are_counted_once() {
        let large = Rc::new(Bytes::from(vec![b'x'; 3 * CHUNK]));
        let mut streams = [(); 4].map(|()| Unsent::default());
        for unsent in &mut streams {
            unsent.append(b"<");
            unsent.append_shared(&large, large.len() - 1);
            unsent.append(&[b'>'; CHUNK]);
        }
        drop(large);
        assert_eq!(streams.iter().map(Unsent::memory).sum::<usize>(), 7 * CHUNK + 4);
        let chunks = Vec::from_iter(std::iter::from_fn(|| streams[0].take()));
        assert!(chunks.iter().all(|chunk| chunk.len() <= CHUNK) && streams[0].len() == 0);
        assert!(chunks.concat() == [&b"<"[..], &[b'x'; 3 * CHUNK - 1], &[b'>'; CHUNK]].concat());
    }
}
