//! The one thread that plays all of a fleet.

use std::io::ErrorKind;
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

use super::Fleet;
use super::ledger::Ledger;
use crate::Result;
use crate::load::{Connection, PATIENCE};
use crate::report::quantile;
use crate::wire::{Endpoint, Frame};

const TIMER: Token = Token(usize::MAX);
/// Few, so that a burst of deliveries does not make the next reading late.
const SOCKETS_PER_TURN: usize = 16;

/// What a run took, in seconds from the moment at which each reading was due.
#[derive(Default)]
pub struct Timings {
    /// Until each delivery was read and verified.
    pub latencies: Vec<f64>,
    /// Until the write of each reading began. That is the generator's own part of the latency.
    pub lateness: Vec<f64>,
}

impl Timings {
    /// The latency that this `fraction` of all lie below.
    pub fn latency(&self, fraction: f64) -> f64 {
        quantile(self.latencies.iter().copied(), fraction).unwrap_or(f64::NAN)
    }
}

/// When the readings of a run are due.
struct Schedule {
    start: Instant,
    first: u64,
    rate: u32,
}

impl Schedule {
    fn due(&self, number: u64) -> Instant {
        self.start + Duration::from_secs(number - self.first) / self.rate
    }
}

/// A fleet that is connected to a broker.
pub struct Generator<'a> {
    fleet: &'a Fleet,
    ledger: Ledger<'a>,
    /// The devices, and then the subscribers. A connection's token is its position.
    connections: Vec<Connection>,
    poll: Poll,
    /// The timeout of `poll` counts in milliseconds, which is too coarse for the schedule.
    timer: TimerFd,
}

impl<'a> Generator<'a> {
    /// Connects every client, and waits until all subscriptions are granted.
    pub fn connect(fleet: &'a Fleet, endpoint: Endpoint) -> Result<Self> {
        let devices = (0..fleet.devices).map(|index| {
            Connection::open(endpoint, &format!("device-{}", fleet.first + index), &[], true)
        });
        let subscribers = fleet.subscribers.iter().enumerate().map(|(index, subscriber)| {
            let filters = std::slice::from_ref(&subscriber.filter);
            let client = format!("subscriber-{}", fleet.first + index);
            Connection::open_as(fleet.session, endpoint, &client, filters, true)
        });
        let connections: Vec<_> = devices.chain(subscribers).collect::<Result<_>>()?;

        let poll = Poll::new()?;
        for (index, connection) in connections.iter().enumerate() {
            connection.register(poll.registry(), Token(index))?;
        }
        let timer = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC)?;
        let descriptor = timer.as_fd().as_raw_fd();
        poll.registry().register(&mut SourceFd(&descriptor), TIMER, Interest::READABLE)?;
        Ok(Self { fleet, ledger: Ledger::new(fleet), connections, poll, timer })
    }

    /// Sends `rate` readings a second for `time`, and waits until all are acknowledged and delivered.
    pub fn run(&mut self, rate: u32, time: Duration) -> Result<Timings> {
        let first = self.ledger.sent();
        let end = first + (time * rate).as_secs();
        let mut timings = Timings::default();
        let mut events = Events::with_capacity(SOCKETS_PER_TURN);
        let schedule = Schedule { start: Instant::now(), first, rate };
        let mut timer_is_set_for = None;

        while self.ledger.sent() < end || self.ledger.outstanding() > 0 {
            let mut timeout = PATIENCE;
            let next = self.ledger.sent();
            if next < end {
                let (due, now) = (schedule.due(next), Instant::now());
                if due <= now {
                    timings.lateness.push((now - due).as_secs_f64());
                    self.send_reading()?;
                    timeout = Duration::ZERO;
                } else if timer_is_set_for.replace(next) != Some(next) {
                    let expiration = Expiration::OneShot((due - now).into());
                    self.timer.set(expiration, TimerSetTimeFlags::empty())?;
                }
            }
            match self.poll.poll(&mut events, Some(timeout)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                outcome => outcome?,
            }
            if events.is_empty() && next == end {
                let missing = self.ledger.outstanding();
                return Err(format!("{missing} acknowledgements and deliveries never came").into());
            }
            for event in events.iter().filter(|event| event.token() != TIMER) {
                self.serve(event.token().0, &schedule, &mut timings.latencies)?;
            }
        }
        Ok(timings)
    }

    fn send_reading(&mut self) -> Result<()> {
        let reading = self.ledger.next_reading();
        let connection = &mut self.connections[reading.device];
        connection.queue_publish(reading.topic, &reading.payload, Some(reading.packet_id));
        connection.flush()
    }

    /// Verifies all that a connection has got, and writes what it has waiting.
    fn serve(&mut self, index: usize, schedule: &Schedule, latencies: &mut Vec<f64>) -> Result<()> {
        let subscriber = index.checked_sub(self.fleet.devices);
        let mut verify = |frame: Frame| match (frame, subscriber) {
            (Frame::Acknowledgement(id), None) => self.ledger.verify_acknowledgement(index, id),
            (Frame::Message(message), Some(subscriber)) => {
                let number = self.ledger.verify_delivery(subscriber, &message)?;
                latencies.push(schedule.due(number).elapsed().as_secs_f64());
                Ok(())
            }
            _ => Err("a client got a frame out of turn".into()),
        };
        let connection = &mut self.connections[index];
        while connection.receive(&mut verify)? {}
        connection.flush()?;
        connection.catch_up()
    }
}
