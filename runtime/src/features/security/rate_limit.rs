//! How fast each client and each address may go. A connection that is too fast is not read for a
//! while, so nothing is lost. A request that has no connection of its own is refused.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

use crate::plugin::{Context, Env, Feature, Lifecycle, Limiter, Metric, Service};
use crate::types::connect_request::ConnectRequest;
use crate::types::ids::SessionId;
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::RateLimit as Settings;
use crate::types::time::Time;

const NANOS_PER_MILLI: u128 = 1_000_000;
const NANOS_PER_SECOND: u128 = 1_000_000_000;
/// A pause lasts until this much allowance has been earned, so that requests still come in batches.
const EARNED_IN_PAUSE: Duration = Duration::from_millis(50);
const WARN_EVERY: Duration = Duration::from_secs(60);

/// What an account takes, with its place in a table.
const ACCOUNT_BYTES: usize = size_of::<Account>() + 80;

/// A token bucket, kept as the moment at which all that was taken will have been earned again.
#[derive(Clone, Copy, Default)]
struct Bucket {
    full_at_nanos: u128,
}

impl Bucket {
    /// It may be overdrawn once, so that an event larger than a whole burst can pass.
    fn is_empty(self, now: Time, burst: Duration) -> bool {
        self.full_at_nanos >= nanos(now) + burst.as_nanos()
    }

    /// When an empty one is worth drawing from again.
    fn refilled_at(self, burst: Duration) -> Time {
        let millis = self.full_at_nanos.saturating_sub(burst.as_nanos()) / NANOS_PER_MILLI;
        Time::from_millis(millis.try_into().unwrap_or(u64::MAX)) + EARNED_IN_PAUSE
    }

    fn is_full(self, now: Time) -> bool {
        self.full_at_nanos <= nanos(now)
    }

    fn take(&mut self, amount: u64, rate: u64, now: Time) {
        if rate > 0 {
            let cost = (u128::from(amount) * NANOS_PER_SECOND).div_ceil(rate.into());
            self.full_at_nanos = self.full_at_nanos.max(nanos(now)) + cost;
        }
    }
}

fn nanos(time: Time) -> u128 {
    u128::from(time.as_millis()) * NANOS_PER_MILLI
}

/// What one client or address has used. It outlives connections, so reconnecting gains nothing.
#[derive(Default)]
struct Account {
    requests: Bucket,
    bytes: Bucket,
    connects: Bucket,
    next_warning: Time,
}

/// The table that has it holds one reference, and each of its connected sessions another.
type SharedAccount = Rc<RefCell<Account>>;

/// A client id counts within its user. Anybody can claim an anonymous one, so that counts within
/// its address.
#[derive(Hash)]
enum Client<'a> {
    OfUser(&'a str, &'a str),
    At(IpAddr, &'a str),
}

/// Keeps the accounts of clients and addresses. Clients within the process have none.
pub struct RateLimit {
    settings: Settings,
    addresses: HashMap<IpAddr, SharedAccount>,
    /// By the hash of the [`Client`], whose names may be long and outlive its connection.
    clients: HashMap<u64, SharedAccount>,
    hasher: RandomState,
    /// The accounts of each connected session's client and address.
    sessions: HashMap<SessionId, [SharedAccount; 2]>,
    next_sweep: Option<Time>,
}

impl Feature<Settings> for RateLimit {
    fn new(settings: &Settings, _: &mut Env) -> Result<Self, StartError> {
        let (addresses, clients, hasher, sessions) = Default::default();
        Ok(Self {
            settings: settings.clone(),
            addresses,
            clients,
            hasher,
            sessions,
            next_sweep: None,
        })
    }
}

impl RateLimit {
    fn address(&mut self, peer: IpAddr, now: Time) -> &SharedAccount {
        self.next_sweep.get_or_insert(now + self.settings.burst);
        self.addresses.entry(peer.to_canonical()).or_default()
    }

    fn open_accounts(
        &mut self,
        session: SessionId,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) {
        let Some(peer) = request.peer else { return };
        let id = request.identity.client();
        let client = match request.identity.user() {
            Some(user) => Client::OfUser(user, id),
            None => Client::At(peer.to_canonical(), id),
        };
        let client = self.hasher.hash_one(client);
        let address = Rc::clone(self.address(peer, cx.now()));
        self.sessions
            .insert(session, [Rc::clone(self.clients.entry(client).or_default()), address]);
        if !request.is_per_request {
            self.pause_if_overdrawn(session, cx);
        }
    }

    /// If a session has used up an allowance: when it may go on, the setting, and its rate.
    fn overdraft(&self, session: SessionId, now: Time) -> Option<(Time, &'static str, u64)> {
        let [client, address] = self.sessions.get(&session)?.each_ref().map(|it| it.borrow());
        let buckets = [client.requests, client.bytes, address.requests, address.bytes];
        let burst = self.settings.burst;
        let empty = buckets.into_iter().zip(self.rates()).filter(|it| it.0.is_empty(now, burst));
        empty.map(|(bucket, (setting, rate))| (bucket.refilled_at(burst), setting, rate)).max()
    }

    fn rates(&self) -> [(&'static str, u64); 4] {
        [
            ("client-requests", self.settings.client_requests as u64),
            ("client-bytes", self.settings.client_bytes),
            ("address-requests", self.settings.address_requests as u64),
            ("address-bytes", self.settings.address_bytes),
        ]
    }

    fn pause_if_overdrawn(&self, session: SessionId, cx: &mut Context<'_>) {
        let Some((until, setting, rate)) = self.overdraft(session, cx.now()) else { return };
        cx.pause(session, until);
        cx.counters.add(Metric::Pauses, 1);
        let next_warning = &mut self.sessions[&session][0].borrow_mut().next_warning;
        if *next_warning <= cx.now() {
            *next_warning = cx.now() + WARN_EVERY;
            let client = cx.session(session).name();
            log::warn!("client {client:?}: is slowed down: {}", too_fast(setting, rate));
        }
    }

    /// Forgets the accounts that are as good as new.
    fn sweep(&mut self, now: Time) {
        let matters = |account: &SharedAccount| {
            let Account { requests, bytes, connects, .. } = *account.borrow();
            Rc::strong_count(account) > 1
                || [requests, bytes, connects].iter().any(|it| !it.is_full(now))
        };
        self.addresses.retain(|_, account| matters(account));
        self.clients.retain(|_, account| matters(account));
        let is_empty = self.addresses.is_empty() && self.clients.is_empty();
        self.next_sweep = (!is_empty).then(|| now + self.settings.burst);
    }
}

fn too_fast(setting: &str, rate: u64) -> Refusal {
    Refusal::limit(format!("too fast: `rate-limit.{setting}` is {rate} a second"))
}

impl Service for RateLimit {
    fn admit_request(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let most = self.settings.address_clients;
        let Some(peer) = request.peer.filter(|_| most > 0) else { return Ok(()) };
        let account = Rc::as_ptr(self.address(peer, cx.now()));
        // A client that comes back before its old connection is found dead takes that one's place.
        let earlier =
            cx.find_session(request.identity.client()).filter(|_| !request.is_per_request);
        let earlier = earlier.and_then(|session| self.sessions.get(&session));
        let replaces = earlier.is_some_and(|[_, address]| Rc::as_ptr(address) == account);
        if !replaces && Rc::strong_count(self.address(peer, cx.now())) > most {
            let why = format!("too many clients: `rate-limit.address-clients` is {most}");
            return Err(Refusal::limit(why));
        }
        Ok(())
    }

    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match event {
            Lifecycle::SessionAssigned(session, request) => {
                self.open_accounts(*session, request, cx)
            }
            Lifecycle::Disconnected(session, _) => _ = self.sessions.remove(session),
            Lifecycle::CountMemory => {
                let accounts = (self.addresses.len() + self.clients.len()) * ACCOUNT_BYTES;
                let sessions =
                    self.sessions.capacity() * size_of::<(SessionId, [SharedAccount; 2])>();
                cx.count_state((accounts + sessions) as u64);
            }
            Lifecycle::Tick if self.next_sweep.is_some_and(|due| due <= cx.now()) => {
                self.sweep(cx.now())
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.next_sweep
    }
}

impl Limiter for RateLimit {
    fn limit_connect(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let Some(peer) = request.peer else { return Ok(()) };
        let (rate, burst) = (self.settings.address_connects as u64, self.settings.burst);
        let connects = &mut self.address(peer, cx.now()).borrow_mut().connects;
        if connects.is_empty(cx.now(), burst) {
            return Err(too_fast("address-connects", rate));
        }
        connects.take(1, rate, cx.now());
        Ok(())
    }

    fn limit_request(
        &mut self,
        session: SessionId,
        size: u64,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let Some([client, address]) = self.sessions.get(&session) else { return Ok(()) };
        let can_pause = !cx.session(session).is_per_request();
        // A refused request costs nothing, so one client cannot use up its neighbours' share.
        if !can_pause && let Some((_, setting, rate)) = self.overdraft(session, cx.now()) {
            return Err(too_fast(setting, rate));
        }
        let rates = self.rates().map(|(_, rate)| rate);
        for (account, &[requests, bytes]) in [client, address].into_iter().zip(rates.as_chunks().0)
        {
            let mut account = account.borrow_mut();
            account.requests.take(1, requests, cx.now());
            account.bytes.take(size, bytes, cx.now());
        }
        if can_pause {
            self.pause_if_overdrawn(session, cx);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `tries` pass at this millisecond, at 1,500 a second with a burst of two seconds.
    fn passes(bucket: &mut Bucket, millis: u64, tries: usize) -> usize {
        let now = Time::from_millis(millis);
        let pass = |_: &usize| {
            let has_room = !bucket.is_empty(now, Duration::from_secs(2));
            bucket.take(has_room.into(), 1500, now);
            has_room
        };
        (0..tries).filter(pass).count()
    }

    #[test]
    fn a_burst_passes_and_then_the_rate_and_no_more_is_saved_than_a_burst() {
        let mut bucket = Bucket::default();
        assert_eq!(passes(&mut bucket, 1000, 10_000), 3000);
        assert_eq!((1001..=2000).map(|at| passes(&mut bucket, at, 9)).sum::<usize>(), 1500);
        assert_eq!(passes(&mut bucket, 1_000_000, 10_000), 3000);
    }
}
