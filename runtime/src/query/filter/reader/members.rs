//! The wanted members of one object. Every name in a payload is looked up here.

use foldhash::HashMap;

use super::Place;

/// A name of at most 16 bytes, which can be hashed and compared without a loop or a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Short {
    /// Bytes from the start and from the end, which between them are all of the name.
    ends: u128,
    length: u8,
}

impl Short {
    #[inline(always)]
    fn of(name: &[u8]) -> Option<Self> {
        let word = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes));
        let (start, end) = match name.len() {
            0 => (0, 0),
            length @ 1..4 => (word(&[name[0], name[length / 2], name[length - 1], 0]), 0),
            4..8 => (word(name.first_chunk()?), word(name.last_chunk()?)),
            8..=16 => {
                (u64::from_le_bytes(*name.first_chunk()?), u64::from_le_bytes(*name.last_chunk()?))
            }
            _ => return None,
        };
        Some(Self { ends: u128::from(start) << 64 | u128::from(end), length: name.len() as u8 })
    }
}

#[derive(Default)]
pub(super) struct Members {
    /// A Bloom filter. It has the [`bit`] of each name set, and perhaps those of names that are gone.
    sieve: u64,
    short: HashMap<Short, Place>,
    long: HashMap<Box<[u8]>, Place>,
}

/// Tells most names apart for less than a hash costs.
#[inline(always)]
fn bit(name: &[u8]) -> u64 {
    1 << ((name.len() * 11 + name.first().map_or(0, |&byte| usize::from(byte))) % 64)
}

impl Members {
    pub fn is_empty(&self) -> bool {
        self.short.is_empty() && self.long.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, name: &[u8]) -> Option<Place> {
        if self.sieve & bit(name) == 0 {
            return None;
        }
        match Short::of(name) {
            Some(short) => self.short.get(&short).copied(),
            None => self.long.get(name).copied(),
        }
    }

    pub fn insert(&mut self, name: &[u8], place: Place) -> Option<Place> {
        self.sieve |= bit(name);
        match Short::of(name) {
            Some(short) => self.short.insert(short, place),
            None => self.long.insert(name.into(), place),
        }
    }

    #[cfg(feature = "content")]
    pub fn remove(&mut self, name: &[u8]) -> Option<Place> {
        match Short::of(name) {
            Some(short) => self.short.remove(&short),
            None => self.long.remove(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_of_a_name_counts() {
        for length in 0..20 {
            let (name, mut members) = (vec![0; length], Members::default());
            members.insert(&name, Place::ROOT);
            members.sieve = u64::MAX;
            assert_eq!(members.get(&name), Some(Place::ROOT));
            assert_eq!(members.get(&vec![0; length + 1]), None);
            for at in 0..length {
                let mut other = name.clone();
                other[at] = 1;
                assert_eq!(members.get(&other), None);
            }
            members.remove(&name);
            assert!(members.is_empty());
        }
    }
}
