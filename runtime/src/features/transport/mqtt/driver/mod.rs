//! MQTT's sockets, be they TCP or pipes in memory. All read into one buffer, and each is written
//! once for each turn of the loop, with all that the turn has appended for it.

#[cfg(test)]
mod fan_out_tests;
mod listen;
#[cfg(feature = "mqtt")]
pub(super) mod listeners;
mod ready;
mod socket;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::mem;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{self, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, ReadBuf};

pub use self::listen::Listen;
use self::ready::Ready;
use self::socket::Socket;
use super::link::Phase;
use super::{Mqtt, SocketInterest};
use crate::host;
use crate::host::stream::Stream;
use crate::kernel::{Has, Kernel, WRITE_PER_TURN};
use crate::types::ids::ConnectionId;
use crate::types::time::Time;

/// The most that one socket may bring in a turn, before the others have theirs. With less, large
/// events share too few system calls; with more, small ones fall out of the cache.
const READ_SIZE: usize = 384 << 10;
/// After so many bytes in a turn, sockets that were read in the last wait for the next.
const READ_PER_TURN: usize = 8 << 20;
const ACCEPTS_PER_TURN: usize = 256;
/// Output is written before the turn ends if there is this much, while it is still in the cache.
const WRITE_EARLY_AT: usize = 256 << 10;
/// Less output than this is never postponed.
const SMALL_WRITE: usize = 4 << 10;
/// A client whose input of one read fans out into this much is held back while output is late, for so long.
const LARGE_FAN_OUT: u64 = 4 << 20;
const HOLD_BACK_FOR: Duration = Duration::from_secs(10);
/// While descriptors run short, a connection has this long to send its first byte, and then its CONNECT.
const TIME_TO_SPEAK: Duration = Duration::from_millis(50);
const TIME_TO_CONNECT: Duration = Duration::from_secs(1);

/// The connections that come from `L`. Drivers of several kinds may share one [`Mqtt`].
pub struct Sockets<L: Listen> {
    /// By connection.
    sockets: Vec<Option<Socket<L::Stream>>>,
    ready: Ready,
    /// The sockets that may have more to read, and will not be woken for it.
    readable: VecDeque<ConnectionId>,
    /// Empty lists, kept for their capacity.
    spare_lists: [Vec<ConnectionId>; 2],
    buffer: Box<[u8]>,
    turn: u32,
    /// The bytes read in this turn.
    taken: usize,
    /// The bytes written in it, towards [`WRITE_PER_TURN`].
    written: usize,
    /// The sockets whose output has been left for a later turn.
    postponed: VecDeque<ConnectionId>,
    /// What had fanned out when the input that is being taken began.
    fanned_out_before: u64,
    /// It stands last, so that what its layers run on outlives the sockets.
    listeners: L,
}

impl<L: Listen> Sockets<L> {
    /// A driver without connections.
    pub fn new(listeners: L) -> Self {
        Self {
            listeners,
            sockets: Vec::new(),
            ready: Ready::default(),
            readable: VecDeque::new(),
            spare_lists: Default::default(),
            buffer: vec![0; READ_SIZE].into(),
            turn: 0,
            taken: 0,
            written: 0,
            postponed: VecDeque::new(),
            fanned_out_before: 0,
        }
    }

    fn socket(&mut self, on: ConnectionId) -> Option<&mut Socket<L::Stream>> {
        self.sockets.get_mut(on.index())?.as_mut()
    }

    fn add<P: Has<Mqtt>>(
        &mut self,
        kernel: &mut Kernel<P>,
        stream: L::Stream,
        peer: Option<SocketAddr>,
    ) {
        let on = super::accept(kernel, peer);
        let link = &mut kernel.feature::<Mqtt>().links[on];
        link.is_layered = L::Stream::IS_LAYERED;
        #[cfg(feature = "listeners")]
        if let Some(listener) = self.listeners.last_listener() {
            link.identity = listener.newcomer().clone();
        }
        if L::FEATURE.is_some() {
            link.rare().listener = L::FEATURE;
        }
        if on.index() >= self.sockets.len() {
            self.sockets.resize_with(on.index() + 1, || None);
        }
        let (waker, last_read_in) = (self.ready.waker(on), self.turn.wrapping_sub(1));
        self.sockets[on.index()] = Some(Socket::new(stream, waker, last_read_in, kernel.now()));
        self.readable.push_back(on);
    }

    /// Frees the descriptors of connections that are slow to send CONNECT, for those that wait.
    fn close_silent<P: Has<Mqtt>>(&mut self, kernel: &mut Kernel<P>) {
        let (now, mut closed) = (kernel.now(), 0);
        for (index, socket) in self.sockets.iter().enumerate() {
            let Some(socket) = socket else { continue };
            let (on, mqtt) = (ConnectionId::from_index(index), kernel.feature::<Mqtt>());
            let patience = if socket.was_woken { TIME_TO_CONNECT } else { TIME_TO_SPEAK };
            if mqtt.links[on].phase == Phase::Greeting && socket.accepted + patience <= now {
                super::hang_up(kernel, on, &"is closed, to free its file descriptor");
                closed += 1;
            }
        }
        if closed > 0 {
            log::info!("mqtt: closed {closed} connections that had not sent CONNECT, for others");
        }
    }

    fn read<P: Has<Mqtt>>(&mut self, kernel: &mut Kernel<P>, on: ConnectionId, buffer: &mut [u8]) {
        let turn = self.turn;
        let Some(socket) = self.socket(on) else { return };
        if mem::replace(&mut socket.last_read_in, turn) == turn {
            return;
        }
        socket.is_waiting |= socket.is_held_back(kernel);
        let mqtt = kernel.feature::<Mqtt>();
        if !mqtt.output(on).is_empty() || socket.holds_output() || socket.is_waiting {
            // It may have been woken because it can be written again.
            mqtt.outgoing.dirty.push(on);
        }
        if socket.is_waiting {
            return;
        }
        let task = &mut task::Context::from_waker(&socket.waker);
        let mut input = ReadBuf::new(buffer);
        match Pin::new(&mut socket.stream).poll_read(task, &mut input) {
            Poll::Pending => {}
            Poll::Ready(Err(error)) => {
                super::hang_up(kernel, on, &format_args!("is lost: {error}"))
            }
            Poll::Ready(Ok(())) if input.filled().is_empty() => {
                super::hang_up(kernel, on, &"closed its connection without DISCONNECT");
            }
            Poll::Ready(Ok(())) => {
                if let Some(user) = socket.stream.certified_user()
                    && mqtt.links[on].phase == Phase::Greeting
                {
                    super::certify(kernel, on, user);
                }
                if socket.stream.may_have_more(task) {
                    self.readable.push_back(on);
                }
                self.taken += input.filled().len();
                kernel.begin_slice();
                self.fanned_out_before = kernel.fanned_out();
                self.feed(kernel, on, input.filled());
            }
        }
    }

    /// Without bytes, this still goes on with what the last time slice has left.
    fn feed<P: Has<Mqtt>>(&mut self, kernel: &mut Kernel<P>, on: ConnectionId, mut input: &[u8]) {
        loop {
            input = &input[super::receive(kernel, on, input)..];
            let mqtt = kernel.feature::<Mqtt>();
            let interest = mqtt.interest(on);
            if let Some(socket) = self.socket(on) {
                socket.is_waiting = interest == SocketInterest::Wait;
            }
            if mqtt.outgoing.appended >= WRITE_EARLY_AT {
                self.write_dirty(kernel, false);
            }
            self.hold_back(kernel, on);
            if input.is_empty() {
                return;
            }
        }
    }

    /// Has a publisher wait for the output that it has caused, if that is much, and then come after the others.
    #[inline]
    fn hold_back<P: Has<Mqtt>>(&mut self, kernel: &mut Kernel<P>, on: ConnectionId) {
        if kernel.fanned_out() - self.fanned_out_before >= LARGE_FAN_OUT
            && let Some(socket) = self.socket(on)
        {
            let (now, is_late) = (kernel.now(), kernel.has_late_output());
            let mqtt = kernel.feature::<Mqtt>();
            socket.held_back_until = now + HOLD_BACK_FOR;
            if is_late {
                mqtt.yield_turn(on, now);
                socket.is_waiting |= mqtt.interest(on) == SocketInterest::Wait;
            }
        }
    }

    /// Writes to each socket that has new output, and at the `end_of_turn` to some that have been postponed.
    fn write_dirty<P: Has<Mqtt>>(&mut self, kernel: &mut Kernel<P>, end_of_turn: bool) {
        let outgoing = &mut kernel.feature::<Mqtt>().outgoing;
        outgoing.appended = 0;
        let mut dirty = mem::replace(&mut outgoing.dirty, mem::take(&mut self.spare_lists[0]));
        for on in dirty.drain(..) {
            let (mqtt, is_spent) = (kernel.feature::<Mqtt>(), self.written >= WRITE_PER_TURN);
            match self.socket(on) {
                Some(socket) if socket.is_postponed => {}
                Some(socket) if is_spent && may_postpone(mqtt, on) => {
                    socket.is_postponed = true;
                    self.postponed.push_back(on);
                }
                Some(_) => self.write(kernel, on, end_of_turn),
                // It is another driver's to see to.
                None if mqtt.links.get(on).is_some() => mqtt.outgoing.dirty.push(on),
                None => {}
            }
        }
        self.spare_lists[0] = dirty;
        if !self.postponed.is_empty() {
            self.write_postponed(kernel, end_of_turn);
        }
        super::end_writing(kernel);
    }

    /// Writes those that can wait no longer, and at the `end_of_turn` those that have waited longest.
    #[cold]
    fn write_postponed<P: Has<Mqtt>>(&mut self, kernel: &mut Kernel<P>, end_of_turn: bool) {
        kernel.note_late_output();
        let most = if end_of_turn { self.written + WRITE_PER_TURN } else { 0 };
        // Writing may feed a socket, which comes here again.
        for _ in 0..self.postponed.len() {
            let Some(on) = self.postponed.pop_front() else { return };
            if self.written < most || !may_postpone(kernel.feature::<Mqtt>(), on) {
                self.write(kernel, on, end_of_turn);
            } else {
                self.postponed.push_back(on);
            }
        }
    }

    /// Writes to one socket. Only at the `end_of_turn` does it see to its other interests, since no
    /// socket may be closed or fed while its input is being taken.
    fn write<P: Has<Mqtt>>(&mut self, kernel: &mut Kernel<P>, on: ConnectionId, end_of_turn: bool) {
        let Some(Some(socket)) = self.sockets.get_mut(on.index()) else { return };
        socket.is_postponed = false;
        self.written += socket.write(kernel, on);
        let (now, is_held_back) = (kernel.now(), socket.is_held_back(kernel));
        let mqtt = kernel.feature::<Mqtt>();
        match mqtt.interest(on) {
            SocketInterest::Read if !socket.is_waiting => {}
            SocketInterest::Wait => {}
            SocketInterest::Read if is_held_back => {
                mqtt.links[on].last_heard = now;
                mqtt.outgoing.dirty.push(on);
            }
            _ if !end_of_turn => mqtt.outgoing.dirty.push(on),
            SocketInterest::Close => {
                if L::Stream::IS_LAYERED {
                    // Its goodbye goes out if there is room. Nothing waits for it.
                    socket.shut();
                }
                self.sockets[on.index()] = None;
                super::forget(kernel, on);
            }
            interest @ (SocketInterest::Read | SocketInterest::Finish) => {
                if interest == SocketInterest::Finish && mqtt.output(on).is_empty() {
                    socket.shut();
                }
                if mem::take(&mut socket.is_waiting) {
                    self.readable.push_back(on);
                    let held = mqtt.take_held_input(on);
                    kernel.begin_slice();
                    self.fanned_out_before = kernel.fanned_out();
                    self.feed(kernel, on, &held);
                }
            }
        }
    }
}

/// Output is not kept waiting when the client could lose events for that.
fn may_postpone(mqtt: &Mqtt, on: ConnectionId) -> bool {
    mqtt.links.get(on).is_some_and(|link| {
        link.outbox.len() >= SMALL_WRITE
            && (link.outbox.backlog() as u64) < mqtt.settings.send_buffer / 4
    })
}

impl<P: Has<Mqtt>, L: Listen> host::Driver<P> for Sockets<L> {
    fn take_input(&mut self, kernel: &mut Kernel<P>, task: &mut task::Context<'_>) {
        self.turn = self.turn.wrapping_add(1);
        (self.taken, self.written) = (0, 0);
        for accepted in 1.. {
            let Some((stream, peer)) = self.listeners.accept(task, kernel.now()) else { break };
            self.add(kernel, stream, peer);
            if accepted == ACCEPTS_PER_TURN {
                task.waker().wake_by_ref();
                break;
            }
        }
        let mut buffer = mem::take(&mut self.buffer);
        let mut woken = mem::take(&mut self.spare_lists[1]);
        let waiting = self.readable.len();
        self.ready.drain_into(&mut woken, task.waker());
        for on in woken.drain(..) {
            self.socket(on).into_iter().for_each(|socket| socket.was_woken = true);
            self.read(kernel, on, &mut buffer);
        }
        for position in 0..waiting {
            if position > 0 && self.taken > READ_PER_TURN {
                break;
            }
            if let Some(on) = self.readable.pop_front() {
                self.read(kernel, on, &mut buffer);
            }
        }
        (self.buffer, self.spare_lists[1]) = (buffer, woken);
        if self.listeners.lacks_descriptors() {
            self.close_silent(kernel);
        }
    }

    fn give_output(&mut self, kernel: &mut Kernel<P>) -> host::Work {
        self.write_dirty(kernel, true);
        let is_idle = self.readable.is_empty()
            && self.postponed.is_empty()
            && kernel.feature::<Mqtt>().outgoing.dirty.is_empty();
        if is_idle { host::Work::Done } else { host::Work::Left }
    }

    fn deadline(&self) -> Option<Time> {
        self.listeners.deadline()
    }

    fn begin_drain(&mut self, kernel: &mut Kernel<P>) {
        self.listeners.close();
        kernel.feature::<Mqtt>().is_draining = true;
    }

    fn is_flushed(&self, kernel: &mut Kernel<P>) -> bool {
        kernel.feature::<Mqtt>().links.iter().all(|link| link.outbox.len() == 0)
            && !self.sockets.iter().flatten().any(Socket::holds_output)
    }

    fn is_closed(&self) -> bool {
        self.sockets.iter().all(Option::is_none)
    }

    fn addresses(&self) -> Vec<SocketAddr> {
        self.listeners.addresses()
    }
}
