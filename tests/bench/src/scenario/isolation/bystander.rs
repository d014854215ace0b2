//! The well-behaved clients, and how long they have to wait.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{Scope, sleep};
use std::time::{Duration, Instant};

use super::client::{Client, Deadline};
use super::fate::{Fate, Setback};
use crate::load::PATIENCE;
use crate::wire::Session;
use crate::wire::mqtt5::{self, Login, Packet};

/// Where the bystanders' events go.
pub(super) const TOPIC: &str = "bystander/events";
/// The time from one ping or event to the next: 500 a second.
const PERIOD: Duration = Duration::from_millis(2);
const CONNECT_PERIOD: Duration = Duration::from_millis(20);
/// How long the last requests may take once the measurement has ended.
const GRACE: Duration = Duration::from_secs(1);

/// The waits for one kind of request.
#[derive(Clone, Copy)]
pub(super) struct Waits {
    since: Instant,
    pub served: usize,
    pub worst: Duration,
    /// The first attempt that failed.
    pub setback: Option<Setback>,
}

impl Default for Waits {
    fn default() -> Self {
        Self { since: Instant::now(), served: 0, worst: Duration::ZERO, setback: None }
    }
}

/// Clients that ping, publish and connect, each on a thread and with one request under way.
pub(super) struct Bystanders {
    deadline: Deadline,
    is_over: AtomicBool,
    pings: Mutex<Waits>,
    events: Mutex<Waits>,
    connects: Mutex<Waits>,
}

impl Bystanders {
    pub fn new() -> Self {
        Self {
            deadline: Deadline::after(PATIENCE),
            is_over: AtomicBool::new(false),
            pings: Mutex::default(),
            events: Mutex::default(),
            connects: Mutex::default(),
        }
    }

    /// Connects them, and has them work in `scope` until they are [stopped](Self::stop).
    pub fn start<'a>(
        &'a self,
        scope: &'a Scope<'a, '_>,
        address: SocketAddr,
        login: Option<Login<'a>>,
        event_size: usize,
    ) -> Fate {
        let connect = move |role: &str| {
            let name = format!("bystander-{role}");
            Client::request(address, &self.deadline, &name, Session::Clean, login)?.admitted()
        };
        let (mut pinger, mut publisher) = (connect("pinger")?, connect("publisher")?);
        let mut subscriber = connect("subscriber")?;
        subscriber.subscribe_to(TOPIC, true)?;
        self.deadline.set_after(Duration::from_secs(3600));

        scope.spawn(move || self.repeat(&self.pings, PERIOD, |_| pinger.ping()));
        scope.spawn(move || {
            let mut payload = vec![0; event_size];
            self.repeat(&self.events, PERIOD, |number| {
                payload[..8].copy_from_slice(&number.to_be_bytes());
                pass_event(&payload, &mut publisher, &mut subscriber)
            });
        });
        scope.spawn(move || {
            self.repeat(&self.connects, CONNECT_PERIOD, |it| connect(&it.to_string()).map(drop));
        });
        Ok(())
    }

    pub fn stop(&self) {
        self.is_over.store(true, Ordering::Relaxed);
        self.deadline.set_after(GRACE);
    }

    /// Forgets the waits so far.
    pub fn reset(&self) {
        for waits in [&self.pings, &self.events, &self.connects] {
            *waits.lock().unwrap() = Waits::default();
        }
    }

    /// The waits for pings, events and connects.
    pub fn waits(&self) -> [Waits; 3] {
        [&self.pings, &self.events, &self.connects].map(|waits| *waits.lock().unwrap())
    }

    /// How many events have been delivered and acknowledged.
    pub fn events(&self) -> usize {
        self.events.lock().unwrap().served
    }

    /// Makes numbered attempts. One that fails does not end the wait: the next that succeeds does.
    fn repeat(&self, waits: &Mutex<Waits>, period: Duration, mut attempt: impl FnMut(u64) -> Fate) {
        let (mut waiting_since, mut due) = (None, Instant::now());
        for number in (0..).take_while(|_| !self.is_over.load(Ordering::Relaxed)) {
            let start = *waiting_since.get_or_insert_with(Instant::now);
            let fate = attempt(number);
            let end = Instant::now();
            {
                let mut waits = waits.lock().unwrap();
                waits.worst = waits.worst.max(end - start.max(waits.since));
                waits.setback = waits.setback.or(fate.err());
                waits.served += usize::from(fate.is_ok());
            }
            waiting_since = fate.is_err().then_some(start);
            due = end.max(due + period);
            sleep(due - end);
        }
    }
}

/// Publishes at QoS 1, and waits for both the acknowledgement and the delivery.
fn pass_event(event: &[u8], publisher: &mut Client, subscriber: &mut Client) -> Fate {
    publisher.publish(TOPIC, &[event]).into_iter().collect::<Fate>()?;
    loop {
        if let Some(Packet::Publish { packet_id: Some(id), payload }) = subscriber.receive()? {
            subscriber.send(&mqtt5::puback(id))?;
            if payload == event {
                return Ok(());
            }
        }
    }
}
