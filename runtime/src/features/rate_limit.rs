//! How fast each client and each address may go. What is too much is refused, and not queued.

use std::cell::RefCell;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

use crate::kernel::{Context, Hello, SessionId};
use crate::plugin::{Lifecycle, Notice, Service};
use crate::refusal::Refusal;
use crate::time::Time;

const NANOS_PER_MILLI: u128 = 1_000_000;
const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// The `rate-limit.*` settings. A rate is for one second, and 0 is no limit.
#[derive(Clone, Debug)]
pub struct Settings {
    /// One client's publishes, subscriptions and commands.
    pub client_requests: usize,
    /// Their bytes.
    pub client_bytes: u64,
    /// Those of one address.
    pub address_requests: usize,
    /// Their bytes.
    pub address_bytes: u64,
    /// The sessions that one address asks for.
    pub address_connects: usize,
    /// How many it may have at once.
    pub address_clients: usize,
    /// How much unused allowance is saved up.
    pub burst: Duration,
}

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
}

/// The table that has it holds one reference, and each of its connected sessions another.
type SharedAccount = Rc<RefCell<Account>>;

/// A client id counts within its user. Anybody can claim an anonymous one, so that counts within
/// its address.
#[derive(PartialEq, Eq, Hash)]
enum Client {
    OfUser(Box<str>, Box<str>),
    At(IpAddr, Box<str>),
}

/// Keeps the accounts of clients and addresses. Clients within the process have none.
pub struct RateLimit {
    settings: Settings,
    addresses: HashMap<IpAddr, SharedAccount>,
    clients: HashMap<Client, SharedAccount>,
    /// The accounts of each connected session's client and address.
    sessions: HashMap<SessionId, [SharedAccount; 2]>,
    next_sweep: Option<Time>,
}

impl RateLimit {
    /// Nobody has used anything yet.
    pub fn new(settings: &Settings) -> Self {
        let (addresses, clients, sessions) = Default::default();
        Self { settings: settings.clone(), addresses, clients, sessions, next_sweep: None }
    }

    fn address(&mut self, peer: IpAddr, now: Time) -> &SharedAccount {
        self.next_sweep.get_or_insert(now + self.settings.burst);
        self.addresses.entry(peer.to_canonical()).or_default()
    }

    /// Forgets the accounts that are as good as new.
    fn sweep(&mut self, now: Time) {
        let matters = |account: &SharedAccount| {
            let Account { requests, bytes, connects } = *account.borrow();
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

impl Lifecycle for RateLimit {
    fn notice(&mut self, notice: &Notice<'_>, cx: &mut Context) {
        match notice {
            Notice::Detached(session, _) => _ = self.sessions.remove(session),
            Notice::Tick if self.next_sweep.is_some_and(|due| due <= cx.now()) => {
                self.sweep(cx.now())
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.next_sweep
    }
}

impl Service for RateLimit {
    fn screen(&mut self, hello: &mut Hello, cx: &mut Context) -> Result<(), Refusal> {
        let Some(peer) = hello.peer else { return Ok(()) };
        let (rate, burst) = (self.settings.address_connects as u64, self.settings.burst);
        let connects = &mut self.address(peer, cx.now()).borrow_mut().connects;
        if connects.is_empty(cx.now(), burst) {
            return Err(too_fast("address-connects", rate));
        }
        connects.take(1, rate, cx.now());
        Ok(())
    }

    fn admit(&mut self, hello: &Hello, cx: &mut Context) -> Result<(), Refusal> {
        let most = self.settings.address_clients;
        let Some(peer) = hello.peer.filter(|_| most > 0) else { return Ok(()) };
        let account = Rc::as_ptr(self.address(peer, cx.now()));
        // A client that comes back before its old connection is found dead takes that one's place.
        let earlier = cx.find_session(hello.identity.client()).filter(|_| !hello.is_fleeting);
        let earlier = earlier.and_then(|session| self.sessions.get(&session));
        let replaces = earlier.is_some_and(|[_, address]| Rc::as_ptr(address) == account);
        if !replaces && Rc::strong_count(self.address(peer, cx.now())) > most {
            let why = format!("too many clients: `rate-limit.address-clients` is {most}");
            return Err(Refusal::limit(why));
        }
        Ok(())
    }

    fn attached(&mut self, session: SessionId, hello: &Hello, cx: &mut Context) {
        let Some(peer) = hello.peer else { return };
        let id = hello.identity.client().into();
        let client = match hello.identity.user() {
            Some(user) => Client::OfUser(user.into(), id),
            None => Client::At(peer.to_canonical(), id),
        };
        let address = Rc::clone(self.address(peer, cx.now()));
        self.sessions
            .insert(session, [Rc::clone(self.clients.entry(client).or_default()), address]);
    }

    fn charge(&mut self, session: SessionId, size: u64, cx: &Context) -> Result<(), Refusal> {
        let Some([client, address]) = self.sessions.get(&session) else { return Ok(()) };
        let (client, address) = (&mut *client.borrow_mut(), &mut *address.borrow_mut());
        let limits = &self.settings;
        let costs = [
            (&mut client.requests, 1, limits.client_requests as u64, "client-requests"),
            (&mut client.bytes, size, limits.client_bytes, "client-bytes"),
            (&mut address.requests, 1, limits.address_requests as u64, "address-requests"),
            (&mut address.bytes, size, limits.address_bytes, "address-bytes"),
        ];
        // A refused request costs nothing, so one client cannot use up its neighbours' share.
        if let Some((_, _, rate, setting)) =
            costs.iter().find(|it| it.0.is_empty(cx.now(), limits.burst))
        {
            return Err(too_fast(setting, *rate));
        }
        costs.into_iter().for_each(|(bucket, amount, rate, _)| bucket.take(amount, rate, cx.now()));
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
