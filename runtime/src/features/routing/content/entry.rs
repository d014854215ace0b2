//! One alternative of one filter, as it lies in a bucket: half a cache line, with a test that can
//! be made on the spot.

use prefetch_index::prefetch_index;

use super::key::{Key, is_same, number_in, ordered_bits, text_in};
use super::plan::Test;
use crate::query::filter::{FieldId, Row, Value};
use crate::types::route::Route;

/// A filter that the index puts forward for an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Nominee(u32);

impl Nominee {
    pub fn new(filter: usize, is_certain: bool) -> Self {
        Self((filter as u32) << 1 | u32::from(is_certain))
    }

    #[inline]
    pub fn filter(self) -> usize {
        (self.0 >> 1) as usize
    }

    /// Whether it is known to match, so that the evaluator need not be asked.
    #[inline]
    pub fn is_certain(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The nominees of one event, as they are gathered.
pub(super) struct Nominees<'a> {
    pub list: &'a mut Vec<Nominee>,
    /// What will be read next, by filter. It is fetched while the checks are made.
    pub sole_routes: &'a [Option<Route>],
    /// How many entries have been checked.
    pub checked: usize,
    /// Once those are many, one in [`ENTRIES_PER_SAMPLE`] of the rest, whose clients pay for them.
    pub samples: &'a mut Vec<Nominee>,
}

/// So many entries are checked for an event at nobody's cost.
const FREE_ENTRIES: usize = 1024;
pub(super) const ENTRIES_PER_SAMPLE: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub nominee: Nominee,
    /// The field and the test that an event must pass first.
    pub check: Option<(FieldId, Check)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Check {
    /// Its ends as [`ordered_bits`]. They are kept as bytes, which need no padding.
    Range([u8; 8], [u8; 8]),
    /// That text, or the number that it spells.
    Text(ShortText),
    Prefix(ShortText),
    Bool(bool),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ShortText {
    length: u8,
    bytes: [u8; 22],
}

impl ShortText {
    fn new(text: &str) -> Option<Self> {
        let mut short = Self { length: text.len() as u8, bytes: [0; 22] };
        short.bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(short)
    }

    #[inline]
    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    /// Whether `field` holds the number that this spells.
    #[inline(never)]
    fn spells(&self, row: Row<'_>, field: FieldId) -> bool {
        let spelled = || number_in(&Value::Untyped(str::from_utf8(self.as_bytes()).ok()?));
        number_in(&row.value(field)).is_some_and(|number| spelled() == Some(number))
    }
}

impl Check {
    /// The check that is the same as `test`, if there is room for one.
    pub fn of(test: &Test<'_>) -> Option<Self> {
        let range = |low: u64, high: u64| Self::Range(low.to_ne_bytes(), high.to_ne_bytes());
        match test {
            Test::Range(low, high) => Some(range(ordered_bits(*low), ordered_bits(*high))),
            Test::Prefix(prefix) => ShortText::new(prefix).map(Self::Prefix),
            Test::OneOf(keys) => match keys[..] {
                [Key::Text(text)] | [Key::Text(text), Key::Unquoted(_)] => {
                    ShortText::new(text).map(Self::Text)
                }
                [Key::Number(bits)] => Some(range(bits, bits)),
                [Key::Bool(truth)] => Some(Self::Bool(truth)),
                _ => None,
            },
        }
    }
}

/// Appends the nominee of each entry whose check the event passes.
#[inline]
pub(super) fn scan(entries: &[Entry], row: Row<'_>, nominees: &mut Nominees<'_>) {
    let Nominees { list, sole_routes, checked, samples } = nominees;
    if *checked > FREE_ENTRIES {
        let first = checked.next_multiple_of(ENTRIES_PER_SAMPLE) - *checked;
        samples.extend(entries.iter().skip(first).step_by(ENTRIES_PER_SAMPLE).map(|it| it.nominee));
    }
    *checked += entries.len();
    entries.iter().for_each(|it| prefetch_index(*sole_routes, it.nominee.filter()));
    // Neighbours mostly test one field.
    let mut last_number = None;
    for Entry { nominee, check } in entries {
        let passes = match *check {
            None => true,
            Some((field, Check::Range(low, high))) => {
                last_number.take_if(|(known, _)| *known != field);
                let read = || (field, number_in(&row.value(field)).map(ordered_bits));
                last_number.get_or_insert_with(read).1.is_some_and(|bits| {
                    (u64::from_ne_bytes(low) <= bits) & (bits <= u64::from_ne_bytes(high))
                })
            }
            Some((field, Check::Text(ref whole))) => match text(row, field) {
                Some(all) => is_same(all, whole.as_bytes()),
                None => row.value(field).is_number() && whole.spells(row, field),
            },
            Some((field, Check::Prefix(ref prefix))) => {
                text(row, field).is_some_and(|all| all.starts_with(prefix.as_bytes()))
            }
            Some((field, Check::Bool(truth))) => row.value(field).as_bool() == Some(truth),
        };
        // A branch on the outcome would be mispredicted half the time.
        list.push(*nominee);
        list.truncate(list.len() - usize::from(!passes));
    }
}

#[inline(always)]
fn text(row: Row<'_>, field: FieldId) -> Option<&[u8]> {
    text_in(&row.value(field)).map(str::as_bytes)
}

const _: () = assert!(size_of::<Entry>() == 32);
