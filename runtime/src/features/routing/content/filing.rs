//! The order in which an alternative's tests lead down the index. Adding and removing a filter
//! both work it out from the filter, so the index need not remember where it has put anything.

use smallvec::{SmallVec, smallvec};

use super::entry::{Check, Entry, Nominee};
use super::key::{Key, ordered_bits};
use super::plan::{Alternative, Test};
use crate::query::filter::FieldId;

/// An alternative is filed in at most this many buckets, unless one list alone has more values.
const MAX_COPIES: usize = 64;

/// Where a test leads from a bucket.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot<'f> {
    Keyed(Key<&'f str>),
    /// For values up to, or from, this bound. It is [`ordered_bits`].
    AtMost(u64),
    AtLeast(u64),
}

struct Step<'f> {
    field: FieldId,
    check: Option<Check>,
    slots: SmallVec<[Slot<'f>; 2]>,
    /// Whether every value that reaches those slots passes the test.
    is_settled_by_slots: bool,
}

/// One alternative, ready to be filed.
pub(super) struct Filing<'f> {
    pub filter: usize,
    is_exact: bool,
    steps: Vec<Step<'f>>,
    /// How many of the steps may be taken.
    depth: usize,
}

impl<'f> Filing<'f> {
    /// An equality on the `lead` field goes first, and then the narrowest kinds of test.
    pub fn new(
        filter: usize,
        mut tests: Alternative<'f>,
        is_exact: bool,
        lead: Option<FieldId>,
    ) -> Self {
        tests.sort_by_key(|(field, test)| {
            let rank = match test {
                Test::OneOf(_) if Some(*field) == lead => 0,
                Test::OneOf(keys) if matches!(keys[..], [] | [_] | [_, Key::Unquoted(_)]) => 1,
                Test::OneOf(_) => 2,
                Test::Prefix(_) => 3,
                Test::Range(low, high) if low.is_finite() && high.is_finite() => 4,
                Test::Range(..) => 5,
            };
            (rank, *field)
        });
        let steps: Vec<_> = tests.iter().map(|(field, test)| Step::new(*field, test)).collect();
        let mut copies = 1;
        let affordable = steps.iter().take_while(|step| {
            let before = copies;
            copies *= step.slots.len();
            copies <= MAX_COPIES.max(before) || before == 1
        });
        Self { filter, is_exact, depth: affordable.count(), steps }
    }

    /// The most buckets that it can be filed in.
    pub fn copies(&self) -> usize {
        self.steps[..self.depth].iter().map(|step| step.slots.len()).product()
    }

    /// The field and the slots of the step that follows `taken` others.
    pub fn step(&self, taken: usize) -> Option<(FieldId, &[Slot<'f>])> {
        self.steps[..self.depth].get(taken).map(|step| (step.field, &step.slots[..]))
    }

    /// Its entry for a bucket that so many steps lead to, and whether that has all its tests.
    pub fn entry(&self, taken: usize) -> (Entry, bool) {
        let (behind, ahead) = self.steps.split_at(taken);
        let open = || ahead.iter().chain(behind.iter().filter(|step| !step.is_settled_by_slots));
        let check = open().find_map(|step| Some((step.field, step.check?)));
        let is_complete = open().count() == usize::from(check.is_some());
        let nominee = Nominee::new(self.filter, self.is_exact && is_complete);
        (Entry { nominee, check }, is_complete)
    }
}

impl<'f> Step<'f> {
    fn new(field: FieldId, test: &Test<'f>) -> Self {
        let (slots, is_settled_by_slots) = match *test {
            Test::OneOf(ref keys) => (keys.iter().copied().map(Slot::Keyed).collect(), true),
            Test::Prefix(prefix) => (smallvec![Slot::Keyed(Key::Prefix(prefix))], true),
            Test::Range(f64::NEG_INFINITY, high) => {
                (smallvec![Slot::AtMost(ordered_bits(high))], true)
            }
            Test::Range(low, high) => match Key::cells(low, high) {
                Some([first, last]) if first == last => (smallvec![Slot::Keyed(first)], false),
                Some(both) => (both.map(Slot::Keyed).into(), false),
                None => (smallvec![Slot::AtLeast(ordered_bits(low))], high == f64::INFINITY),
            },
        };
        Self { field, check: Check::of(test), slots, is_settled_by_slots }
    }
}
