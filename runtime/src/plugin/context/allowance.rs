//! What each client's subscriptions may cost, for one event and over time.
//!
//! A client has a balance of [steps](Work::steps). Time adds to it, and so does each event that
//! costs it anything, so that no publisher can exhaust a modest subscriber by its rate. Nor by the
//! size of its events: text is charged as if an event had at most 1 KiB.

use std::time::Duration;

use super::{Action, Context};
use crate::query::work::Work;
use crate::types::ids::SessionId;
use crate::types::time::Time;

/// The most that one event may cost a client: about 15 ms for each part.
const PER_EVENT: Work = Work { steps: 400_000, text: 16 << 20 };
/// The same while it is throttled, which still serves a few cheap subscriptions.
const PER_EVENT_THROTTLED: Work = Work { steps: 1024, text: 32 << 10 };
/// Beyond those, an event may be gone through this often.
const PASSES_OVER_EVENT: i64 = 4;
const LARGEST_CHARGED_EVENT: i64 = 1024;

/// What an event adds to the balance: about half a millisecond.
const EARNED_PER_EVENT: i64 = 16_384;
/// What time adds: about a tenth of itself.
const EARNED_PER_MILLISECOND: i64 = 3200;
/// Time fills the balance up to here, where it also begins.
const SAVED_FROM_TIME: i64 = 1000 * EARNED_PER_MILLISECOND;
/// Events fill it further, since their windows may all close at once.
const SAVED_FROM_EVENTS: i64 = 20 * SAVED_FROM_TIME;

/// How long a client is throttled that has overdrawn its balance.
pub(crate) const THROTTLED_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Allowances {
    /// By session. Only those that have cost anything are up to date.
    accounts: Vec<Account>,
    round: Round,
}

/// The routing of one event, or one call of an operator whose timer is due.
#[derive(Clone, Copy, Default)]
struct Round {
    number: u64,
    event_size: i64,
    earns: i64,
}

#[derive(Clone, Copy, Default)]
struct Account {
    /// The serial number of the session, whose id may have been another's.
    owner: Option<u64>,
    balance: i64,
    /// The last round that cost it anything, and when that was.
    round: u64,
    round_at: Time,
    spent: Work,
    has_missed: bool,
    /// Whether the kernel has yet to act on its overdraft.
    is_overdrawn: bool,
    throttled_until: Time,
}

impl Allowances {
    /// Begins the round of an event of `size` bytes.
    #[inline(always)]
    pub fn begin_event(&mut self, size: u64) {
        let number = self.round.number + 1;
        self.round = Round { number, event_size: size as i64, earns: EARNED_PER_EVENT };
    }

    /// Begins the round of a timer, which may have to go through large events that were kept.
    pub fn begin_timer(&mut self) {
        self.round = Round { number: self.round.number + 1, event_size: PER_EVENT.text, earns: 0 };
    }
}

impl Context<'_> {
    /// The work that the subscriptions of `payer` may still do in this round.
    #[inline]
    pub(crate) fn work_left(&mut self, payer: SessionId) -> Work {
        let (now, size) = (self.now, self.allowances.round.event_size);
        let account = self.account(payer);
        let most = if account.throttled_until > now { PER_EVENT_THROTTLED } else { PER_EVENT };
        Work { text: most.text + PASSES_OVER_EVENT * size, ..most }.less(account.spent)
    }

    /// Counts work against `payer`, and towards the time slice.
    #[inline]
    pub(crate) fn charge(&mut self, payer: SessionId, work: Work) {
        self.spend(work.in_slice());
        let text = match self.allowances.round.event_size {
            ..=LARGEST_CHARGED_EVENT => work.text,
            size => work.text * LARGEST_CHARGED_EVENT / size,
        };
        let account = self.account(payer);
        account.spent.steps += work.steps;
        account.spent.text += work.text;
        account.balance -= work.steps + text / Work::TEXT_PER_STEP;
        if (account.balance < 0 || account.spent.steps >= PER_EVENT.steps) && !account.is_overdrawn
        {
            account.is_overdrawn = true;
            // It goes ahead of the events that this one has caused, which would cost as much.
            self.actions.push_front(Action::Overdrawn(payer));
            self.attention = true;
        }
    }

    /// Counts the round's event as dropped for `payer`, once however many subscriptions miss it.
    #[inline]
    pub(crate) fn count_miss(&mut self, payer: SessionId) {
        if !std::mem::replace(&mut self.account(payer).has_missed, true) {
            self.count_drop(payer, "its subscriptions would cost more than one client's may");
        }
    }

    /// If the timers of `payer` must wait, until when.
    pub(crate) fn timers_wait_until(&mut self, payer: SessionId) -> Option<Time> {
        let now = self.now;
        let account = self.account(payer);
        let until = if account.is_overdrawn { now.next() } else { account.throttled_until };
        (until > now).then_some(until)
    }

    pub(crate) fn is_throttled(&mut self, payer: SessionId) -> bool {
        let now = self.now;
        self.account(payer).throttled_until > now
    }

    /// Gives an overdrawn client a new balance, and throttles it for `span`.
    pub(crate) fn reset_allowance(&mut self, payer: SessionId, span: Duration) {
        let throttled_until = self.now + span;
        let account = self.account(payer);
        *account =
            Account { balance: SAVED_FROM_TIME, is_overdrawn: false, throttled_until, ..*account };
    }

    /// The account of `payer`, with what it has earned up to this round.
    #[inline]
    fn account(&mut self, payer: SessionId) -> &mut Account {
        let Allowances { accounts, round } = &mut self.allowances;
        if accounts.len() <= payer.index() {
            accounts.resize(payer.index() + 1, Account::default());
        }
        let (account, owner) = (&mut accounts[payer.index()], Some(self.sessions[payer].serial));
        if account.owner != owner {
            *account = Account { owner, balance: SAVED_FROM_TIME, ..Account::default() };
        }
        if account.round != round.number {
            let waited = self.now.millis_since(account.round_at);
            let from_time = waited.saturating_mul(EARNED_PER_MILLISECOND);
            let balance = account.balance.saturating_add(from_time).min(SAVED_FROM_TIME);
            account.balance = (balance.max(account.balance) + round.earns).min(SAVED_FROM_EVENTS);
            (account.round, account.round_at) = (round.number, self.now);
            (account.spent, account.has_missed) = (Work::default(), false);
        }
        account
    }
}
