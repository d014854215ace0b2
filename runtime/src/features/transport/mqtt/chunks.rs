//! Output that connections which are behind hold together, in place of a copy each.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use crate::types::event::SharedEvent;

/// Bytes that no longer change.
#[derive(Debug)]
pub(super) enum Source {
    Packets(Rc<[u8]>),
    Payload(SharedEvent),
}

/// Parts of sources, in the order in which they are to be sent.
#[derive(Debug, Default)]
pub(super) struct Chunks {
    all: VecDeque<(Source, Range<usize>)>,
    /// The length of the longest that it has had.
    pub longest: usize,
}

impl Chunks {
    pub fn push(&mut self, source: Source, range: Range<usize>) {
        self.longest = self.longest.max(range.len());
        self.all.push_back((source, range));
    }

    pub fn first(&self) -> &[u8] {
        match self.all.front() {
            Some((Source::Packets(bytes), range)) => &bytes[range.clone()],
            Some((Source::Payload(event), range)) => &event.view().payload()[range.clone()],
            None => &[],
        }
    }

    /// Drops `count` bytes of the [first](Self::first).
    pub fn skip(&mut self, count: usize) {
        if let Some((_, range)) = self.all.front_mut() {
            range.start += count;
            if range.start == range.end {
                self.all.pop_front();
            }
        }
    }

    /// Their share of the memory that their sources take.
    pub fn memory(&self) -> usize {
        let shares = self.all.iter().map(|(source, _)| match source {
            Source::Packets(bytes) => bytes.len() / Rc::strong_count(bytes),
            Source::Payload(event) => event.size() as usize / event.holders(),
        });
        shares.sum::<usize>() + self.all.capacity() * size_of::<(Source, Range<usize>)>()
    }
}
