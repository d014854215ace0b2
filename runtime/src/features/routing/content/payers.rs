//! Who pays for the work of finding an event's routes.

use crate::plugin::Context;
use crate::query::work::Work;
use crate::types::ids::SessionId;

/// The clients' allowances. `()` stands for an index outside a broker, where all is free.
pub(super) trait Payers {
    fn work_left(&mut self, _payer: SessionId) -> Work {
        Work::UNLIMITED
    }

    fn charge(&mut self, _payer: SessionId, _work: Work) {}

    /// Counts work that is done for all.
    fn share(&mut self, _work: Work) {}

    /// Counts the event as one that a subscription of `payer` has missed.
    fn count_miss(&mut self, _payer: SessionId) {}
}

impl Payers for () {}

impl Payers for Context<'_> {
    #[inline]
    fn work_left(&mut self, payer: SessionId) -> Work {
        Context::work_left(self, payer)
    }

    #[inline]
    fn charge(&mut self, payer: SessionId, work: Work) {
        Context::charge(self, payer, work);
    }

    #[inline]
    fn share(&mut self, work: Work) {
        self.spend(work.in_slice());
    }

    fn count_miss(&mut self, payer: SessionId) {
        Context::count_miss(self, payer);
    }
}
