//! The stored state of `window`: a part for each pane, and after a key's panes one for the rest of
//! its series.

use foldhash::HashMap;

use super::Windows;
use super::aggregate::{Aggregate, Number, Summary, Tally};
use super::panes::Panes;
use super::series::Series;
use crate::query::operator::{Key, Part, PartReader, PartWriter, Persist, Saved};

const PANE: u8 = 0;
const HEAD: u8 = 1;

impl Series {
    /// Stores the pane that the last event has gone into.
    pub(super) fn save_pane(&self, key: &Key) {
        if let Some(pane) = self.panes.newest() {
            let (until, summary) = (&pane.until, &pane.summary);
            pane.charge.save(|fields| _ = fields.put(&PANE).put(key).put(until).put(summary));
        }
    }

    /// Stores all but its panes.
    pub(super) fn save_head(&self, key: &Key) {
        self.charge.save(|fields| {
            fields.put(&HEAD).put(key).put(&(self.end, self.offset, self.seen)).put(&self.last);
        });
    }
}

impl Windows {
    pub(super) fn load(&mut self, saved: Saved) {
        let mut panes = HashMap::default();
        saved.for_each(|part| _ = self.load_part(part, &mut panes));
    }

    /// `waiting` has the panes whose head is still to come.
    fn load_part(&mut self, part: Part, waiting: &mut HashMap<Key, Panes>) -> Option<()> {
        let mut fields = part.fields();
        match fields.get::<(u8, Key)>()? {
            (PANE, key) => {
                let (until, summary) = fields.get()?;
                waiting.entry(key).or_default().push(until, summary, |bytes| part.adopt(bytes));
            }
            (HEAD, key) => {
                let ((end, offset, seen), last) = fields.get()?;
                let panes = waiting.remove(&key)?;
                let charge = part.adopt(Series::size(&last, &panes.newest()?.summary));
                let series = Series { shape: self.shape, panes, end, offset, seen, last, charge };
                self.keys.restore(&key, |state| *state = Some(series));
            }
            _ => return None,
        }
        Some(())
    }
}

impl Persist for Summary {
    fn write(&self, fields: &mut PartWriter) {
        fields.put(&self.count).put(&self.qos).put_all(&self.tallies);
    }

    fn read(fields: &mut PartReader<'_>) -> Option<Self> {
        let (count, qos, tallies) = fields.get::<(_, _, Vec<_>)>()?;
        Some(Self { count, qos, tallies: tallies.into() })
    }
}

impl Persist for Tally {
    fn write(&self, fields: &mut PartWriter) {
        fields.put(&(self.aggregate as u8)).put(&self.numbers).put(&self.running);
    }

    fn read(fields: &mut PartReader<'_>) -> Option<Self> {
        let (code, numbers, running) = fields.get::<(u8, _, _)>()?;
        let aggregate = Aggregate::ALL.into_iter().find(|it| *it as u8 == code)?;
        Some(Self { aggregate, numbers, running })
    }
}

impl Persist for Number {
    fn write(&self, fields: &mut PartWriter) {
        match self {
            Self::Int(int) => fields.put(&false).put(int),
            Self::Real(real) => fields.put(&true).put(real),
        };
    }

    fn read(fields: &mut PartReader<'_>) -> Option<Self> {
        let is_real = fields.get()?;
        if is_real { fields.get().map(Self::Real) } else { fields.get().map(Self::Int) }
    }
}
