//! The event loop that keeps a window of messages in flight.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token};

use super::connection::PATIENCE;
use super::ledger::Batch;
use super::window::Window;
use super::{Connection, Ledger, Pace, Workload};
use crate::Result;
use crate::wire::{Endpoint, Frame, Session};

/// So that single-message writes do not keep the subscribers from reading for long.
const WRITES_PER_TURN: usize = 64;
/// The longest that connecting, or delivering what is in flight, may take in all.
const PHASE_TIMEOUT: Duration = Duration::from_secs(60);

/// When to stop publishing.
#[derive(Clone, Copy)]
pub enum Until {
    /// After this long.
    Elapsed(Duration),
    /// Once this many messages have been published since connecting.
    Published(u64),
}

/// Every client of a workload, connected to one broker.
pub struct Driver {
    poll: Poll,
    events: Events,
    /// The publishers, then the subscribers. A connection's token is its position.
    connections: Vec<Connection>,
    publishers: usize,
    ledger: Ledger,
    window: Window,
    /// The batch that a full socket interrupted.
    interrupted: Option<Batch>,
    deliveries: u64,
}

impl Driver {
    /// Connects and subscribes every client.
    pub fn connect(to: Endpoint, workload: &Workload, payload: usize, pace: Pace) -> Result<Self> {
        Self::spread(&[to], workload, payload, pace)
    }

    /// The same, with the brokers taking the clients in turn, publishers first.
    pub fn spread(
        over: &[Endpoint],
        workload: &Workload,
        payload: usize,
        pace: Pace,
    ) -> Result<Self> {
        let poll = Poll::new()?;
        let publishers = workload.publishers.len();
        let filters = workload.subscribers.iter().map(Vec::as_slice);
        let deadline = Instant::now() + PHASE_TIMEOUT;
        let mut connections = Vec::new();
        for (index, filters) in std::iter::repeat_n(&[][..], publishers).chain(filters).enumerate()
        {
            let session = if index < publishers { Session::Clean } else { workload.session };
            let to = over[index % over.len()];
            let connection =
                Connection::open_as(session, to, &format!("bench{index}"), filters, workload.qos1)
                    .map_err(|error| format!("connection {index}: {error}"))?;
            connection.register(poll.registry(), Token(index))?;
            connections.push(connection);
            if Instant::now() > deadline {
                return Err(format!("only {index} clients connected in {PHASE_TIMEOUT:?}").into());
            }
        }
        Ok(Self {
            poll,
            events: Events::with_capacity(connections.len()),
            connections,
            publishers,
            ledger: Ledger::new(workload, over[0].protocol, payload, pace.batch),
            window: Window::new(pace, publishers),
            interrupted: None,
            deliveries: 0,
        })
    }

    /// Publishes, then waits until nothing is in flight. Gives the number of verified deliveries.
    pub fn run(&mut self, until: Until) -> Result<u64> {
        let (duration, most_messages) = match until {
            Until::Elapsed(duration) => (duration, u64::MAX),
            Until::Published(count) => (PHASE_TIMEOUT, count),
        };
        let stop = Instant::now() + duration;
        let earlier_deliveries = self.deliveries;
        loop {
            let now = Instant::now();
            let last_message = if now < stop { most_messages } else { 0 };
            let has_more_to_write = self.publish(last_message)?;
            if self.window.published() >= last_message && self.window.awaited() == 0 {
                return Ok(self.deliveries - earlier_deliveries);
            }
            let timeout = if has_more_to_write { Duration::ZERO } else { PATIENCE };
            let is_stalled = !self.receive(timeout)? && now.elapsed() >= PATIENCE;
            if is_stalled || now > stop + PHASE_TIMEOUT {
                let lost = self.window.awaited();
                return Err(format!("{lost} deliveries or acknowledgements never came").into());
            }
        }
    }

    /// Fails if anything more has arrived since [`Self::run`]: a copy of a last message, say.
    pub fn check_silent(&mut self) -> Result<()> {
        self.receive(Duration::ZERO).map(drop)
    }

    /// Writes batches while the window and the sockets allow. Says whether they still do.
    fn publish(&mut self, last_message: u64) -> Result<bool> {
        for _ in 0..WRITES_PER_TURN {
            let Some(mut batch) = self.interrupted.take().or_else(|| self.next_batch(last_message))
            else {
                return Ok(false);
            };
            let connection = &mut self.connections[batch.publisher];
            let written = connection.send(self.ledger.bytes(&batch))?;
            batch.unsent.start += written;
            if batch.unsent.is_empty() {
                connection.flush()?;
            } else {
                self.interrupted = Some(batch);
                if written == 0 {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn next_batch(&mut self, last_message: u64) -> Option<Batch> {
        if self.window.published() >= last_message {
            return None;
        }
        let batch = self.ledger.publish(self.window.next_publisher()?);
        self.window.open(batch.responses);
        Some(batch)
    }

    /// Waits for sockets to be ready and verifies all that they hold. Says whether any was ready.
    fn receive(&mut self, timeout: Duration) -> Result<bool> {
        let Self { poll, events, connections, publishers, ledger, window, deliveries, .. } = self;
        match poll.poll(events, Some(timeout)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
            outcome => outcome?,
        }
        for event in events.iter() {
            let Token(index) = event.token();
            let subscriber = index.checked_sub(*publishers);
            let mut verify = |frame: Frame| {
                match (frame, subscriber) {
                    (Frame::Message(message), Some(subscriber)) => {
                        let (publisher, sequence) = ledger.verify(subscriber, &message)?;
                        window.settle(publisher, sequence);
                        *deliveries += 1;
                    }
                    (Frame::Acknowledgement(packet_id), None) => {
                        window.settle(index, ledger.verify_acknowledgement(index, packet_id)?);
                    }
                    (Frame::Ping | Frame::Notice, _) => {}
                    _ => return Err(format!("connection {index} got a frame out of turn").into()),
                }
                Ok(())
            };
            let connection = &mut connections[index];
            connection.catch_up()?;
            // A short read has emptied the socket, except of the news that it was closed.
            while event.is_readable()
                && (connection.receive(&mut verify)? || event.is_read_closed())
            {}
            // A publisher's answers wait for the end of a batch, so as not to land inside a frame.
            if subscriber.is_some() {
                connection.flush()?;
            }
        }
        Ok(!events.is_empty())
    }
}
