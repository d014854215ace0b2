//! The I/O of bridges: dialling, reading and writing, and trying again.

use std::io;
use std::mem;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{self, Poll, Waker};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::addresses::Addresses;
use super::link::{Far, Link};
use super::local::{self, Local, link};
use super::{Bridge, Notifications, Settings, remote};
use crate::host::named::Named;
use crate::host::net::dial::{Backoff, Dialling, Duplex, write_some};
use crate::host::{self, Open, Work};
use crate::kernel::{Has, Kernel};
use crate::mqtt_codec::kind;
use crate::types::refusal::StartError;
use crate::types::time::Time;

/// The pause before dialling, while the session here is still being set up.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(25);
/// So many bytes may keep a slow line busy for longer than `keep-alive`.
const BULK: usize = 16 << 10;
/// The most that [`Wire::grace`] grows to.
const MAX_GRACE: u32 = 15;
const READ_SIZE: usize = 64 << 10;

/// The connections of all bridges.
pub struct Driver {
    wires: Vec<Wire>,
    waker: Waker,
    buffer: Box<[u8]>,
    is_draining: bool,
    failure: Option<StartError>,
}

enum State {
    Pausing,
    Dialling(Dialling),
    Connected(Box<dyn Duplex>),
}

/// The connection of the link that has the same position.
struct Wire {
    position: usize,
    name: String,
    settings: Rc<Settings>,
    addresses: Addresses,
    state: State,
    /// When the pause ends, the attempt has taken too long, or the next ping is due.
    due: Time,
    backoff: Backoff,
    up_since: Option<Time>,
    /// How many pings there have been since the last sign of life.
    unanswered: u32,
    /// The bytes that have been written since the last were read.
    unheard: usize,
    /// How many more pings may go unanswered behind [`BULK`] bytes. Buffers on the way hide their
    /// progress, so this grows with each timeout, or a large event might never cross.
    grace: u32,
    /// Whether some output has yet to reach the socket.
    is_behind: bool,
    input: Vec<u8>,
    has_failed: bool,
}

impl<L> Open<Named<Settings>, L> for Bridge {
    type Driver = Driver;

    /// The driver dials at its first turn.
    fn open(&mut self, _: &Named<Settings>, _: &L) -> Result<Driver, StartError> {
        let set_up =
            self.links.iter().map_while(|link| Some((&link.name, link.settings.as_ref()?)));
        let wires = set_up.enumerate().map(|(position, (name, settings))| Wire {
            position,
            name: name.clone(),
            settings: Rc::clone(settings),
            addresses: Addresses::new(settings),
            state: State::Pausing,
            due: Time::default(),
            backoff: Backoff::default(),
            up_since: None,
            unanswered: 0,
            unheard: 0,
            grace: 0,
            is_behind: false,
            input: Vec::new(),
            has_failed: false,
        });
        let wires = Vec::from_iter(wires);
        let buffer = vec![0; if wires.is_empty() { 0 } else { READ_SIZE }].into();
        let waker = Waker::noop().clone();
        Ok(Driver { wires, waker, buffer, is_draining: false, failure: None })
    }
}

impl Driver {
    fn advance_links<P: Has<Bridge>>(&mut self, kernel: &mut Kernel<P>) {
        for position in 0..kernel.feature().links.len() {
            kernel.begin_slice();
            local::advance(kernel, position);
            let link = link(kernel, position);
            if let Some(why) = link.failure.take() {
                self.failure =
                    Some(StartError(format!("bridge {:?} cannot subscribe: {why}", link.name)));
            }
        }
    }
}

impl<P: Has<Bridge>> host::Driver<P> for Driver {
    fn take_input(&mut self, kernel: &mut Kernel<P>, task: &mut task::Context<'_>) {
        self.waker.clone_from(task.waker());
        self.advance_links(kernel);
        for wire in &mut self.wires {
            if !self.is_draining {
                wire.probe(kernel, task);
            }
            let dialled =
                if self.is_draining && wire.is_down() { Ok(()) } else { wire.dial(kernel, task) };
            if let Err(error) = dialled.and_then(|()| wire.read(&mut self.buffer, kernel, task)) {
                wire.fail(error.to_string(), kernel);
            }
        }
    }

    fn give_output(&mut self, kernel: &mut Kernel<P>) -> Work {
        self.advance_links(kernel);
        let (task, mut work) = (&mut task::Context::from_waker(&self.waker), Work::Done);
        for wire in &mut self.wires {
            work = work.max(wire.write(kernel, task).unwrap_or_else(|error| {
                wire.fail(error.to_string(), kernel);
                Work::Left
            }));
        }
        work
    }

    fn has_work(&self, kernel: &mut Kernel<P>) -> bool {
        let has_next =
            |it: &Link| matches!(it.local, Local::Subscribed(..)) && it.inbound.has_next();
        kernel.feature().links.iter().any(has_next)
    }

    fn deadline(&self) -> Option<Time> {
        let active = self.wires.iter().filter(|wire| !(self.is_draining && wire.is_down()));
        let probes = self.wires.iter().filter_map(|wire| wire.addresses.deadline());
        active.map(|wire| wire.due).chain(probes.filter(|_| !self.is_draining)).min()
    }

    fn begin_drain(&mut self, _: &mut Kernel<P>) {
        self.is_draining = true;
    }

    /// An attempt that is under way is waited for, or a short run would never send anything.
    fn is_flushed(&self, _: &mut Kernel<P>) -> bool {
        self.wires.iter().all(|wire| wire.is_down() || (wire.up_since.is_some() && !wire.is_behind))
    }

    fn is_closed(&self) -> bool {
        self.wires.iter().all(|wire| wire.up_since.is_none())
    }

    fn failure(&self) -> Option<&StartError> {
        self.failure.as_ref()
    }
}

impl Wire {
    /// Whether its last attempt has failed, and it has begun no other.
    fn is_down(&self) -> bool {
        matches!(self.state, State::Pausing) && self.has_failed
    }

    /// Ends the link to a fallback if the first address takes connections again.
    fn probe<P: Has<Bridge>>(&mut self, kernel: &mut Kernel<P>, task: &mut task::Context<'_>) {
        let (now, Bridge { links, routes, .. }) = (kernel.now(), kernel.feature());
        if self.addresses.probe(&routes[self.position].1, now, task) {
            links[self.position].end("its first address is back");
        }
    }

    /// Does what is due, and goes on with an attempt.
    fn dial<P: Has<Bridge>>(
        &mut self,
        kernel: &mut Kernel<P>,
        task: &mut task::Context<'_>,
    ) -> io::Result<()> {
        let window = kernel.inbound_window();
        let (now, Bridge { links, routes, .. }) = (kernel.now(), kernel.feature());
        let (link, (_, route)) = (&mut links[self.position], &routes[self.position]);
        let grace = if self.unheard >= BULK { self.grace } else { 0 };
        match (&self.state, link.terms()) {
            _ if now < self.due => {}
            // The store has yet to confirm its subscriptions.
            (State::Pausing, _) if link.local != Local::Away => self.due = now + LOOK_AGAIN_AFTER,
            (State::Pausing, _) => {
                link.address = self.addresses.position();
                (self.state, self.due) =
                    (State::Dialling(route.dial(link.address)), now + self.settings.keep_alive);
            }
            (State::Connected(_), terms)
                if matches!(link.far, Far::Accepted(..)) && self.unanswered <= grace =>
            {
                self.unanswered += 1;
                link.output.extend(terms.iter().flat_map(|_| [kind::PINGREQ, 0]));
                self.due = now + terms.map_or(self.settings.keep_alive, |it| it.keep_alive);
            }
            _ => {
                if self.unheard >= BULK {
                    self.grace = (2 * grace + 1).min(MAX_GRACE);
                }
                return Err(io::Error::other("it has not answered within `keep-alive`"));
            }
        }
        if let State::Dialling(attempt) = &mut self.state
            && let Poll::Ready(stream) = attempt.as_mut().poll(task)?
        {
            self.state = State::Connected(stream);
            link.greet(&self.settings, route.password.as_deref(), window);
        }
        Ok(())
    }

    /// One read a turn, so that a flood from there cannot starve the clients here.
    fn read<P: Has<Bridge>>(
        &mut self,
        buffer: &mut [u8],
        kernel: &mut Kernel<P>,
        task: &mut task::Context<'_>,
    ) -> io::Result<()> {
        if self.hand_over(kernel) == Work::Left {
            // What it has sent is a sign of life, however long that takes to route.
            self.unanswered = 0;
            task.waker().wake_by_ref();
            return Ok(());
        }
        let State::Connected(stream) = &mut self.state else { return Ok(()) };
        // A broker that reads no acknowledgements gets no more to be acknowledged.
        let Link { output, inbound, send_buffer, .. } = link(kernel, self.position);
        let is_flooded = inbound.is_full()
            || output.len() > 2 * *send_buffer + self.settings.max_packet_size as usize;
        if is_flooded || !remote::is_listening(kernel, self.position) {
            return Ok(());
        }
        let mut buffer = ReadBuf::new(buffer);
        let Poll::Ready(read) = Pin::new(stream).poll_read(task, &mut buffer) else {
            return Ok(());
        };
        if read.is_err() || buffer.filled().is_empty() {
            link(kernel, self.position).attempts.note_hang_up();
            return read.and(Err(io::Error::other("it has closed the connection")));
        }
        if self.unheard >= BULK {
            self.grace = self.grace.min(2 * self.unanswered);
        }
        (self.unanswered, self.unheard) = (0, 0);
        self.input.extend_from_slice(buffer.filled());
        self.hand_over(kernel);
        task.waker().wake_by_ref();
        Ok(())
    }

    /// Work is left if the time slice ends first.
    fn hand_over<P: Has<Bridge>>(&mut self, kernel: &mut Kernel<P>) -> Work {
        if self.input.is_empty() {
            return Work::Done;
        }
        kernel.begin_slice();
        let taken = remote::receive(kernel, self.position, &self.settings, &self.input);
        self.input.drain(..taken);
        if self.input.is_empty() {
            self.input.shrink_to(READ_SIZE);
        }
        link(kernel, self.position).input_memory = self.input.capacity();
        if taken > 0 && kernel.must_yield() { Work::Left } else { Work::Done }
    }

    fn write<P: Has<Bridge>>(
        &mut self,
        kernel: &mut Kernel<P>,
        task: &mut task::Context<'_>,
    ) -> io::Result<Work> {
        let State::Connected(stream) = &mut self.state else { return Ok(Work::Done) };
        let (now, link) = (kernel.now(), link(kernel, self.position));
        // A DISCONNECT would discard the will that says there that the link is down.
        let has_will = self.settings.notifications == Notifications::Both;
        if link.ending.is_some() && matches!(link.far, Far::Accepted(..)) && !has_will {
            link.output.extend([kind::DISCONNECT, 0]);
        }
        let (written, failure) = write_some(stream, task, &link.output);
        if let Some(error) = failure {
            link.attempts.note_hang_up();
            link.end(error.to_string());
        }
        link.output.drain(..written);
        let flushed = Pin::new(stream).poll_flush(task);
        if let Some(why) = link.ending.take() {
            return Err(io::Error::other(why));
        }
        // A ping that stands behind a slow link's backlog cannot be answered in time.
        if self.is_behind && written > 0 {
            self.unanswered = 0;
        }
        self.unheard = self.unheard.saturating_add(written);
        self.is_behind = flushed?.is_pending() || !link.output.is_empty();
        if !self.is_behind {
            link.output.shrink_to(READ_SIZE);
        }

        let (Local::Subscribed(on, 0), Some(terms)) = (link.local, link.terms()) else {
            return Ok(Work::Done);
        };
        let is_new = self.up_since.is_none();
        if is_new {
            log::info!("bridge {:?}: connected to {}", self.name, self.addresses.current().text);
            (self.up_since, self.due, link.was_up) = (Some(now), now + terms.keep_alive, true);
            self.addresses.linked(now);
            set_state(kernel, self.position, true);
        }
        if is_new || written > 0 {
            kernel.writable(on);
            return Ok(Work::Left);
        }
        Ok(Work::Done)
    }

    fn fail<P: Has<Bridge>>(&mut self, why: String, kernel: &mut Kernel<P>) {
        link(kernel, self.position).far = Far::Down;
        local::judge_hang_up(kernel, self.position);
        local::disconnect(kernel, self.position);
        set_state(kernel, self.position, false);
        let (now, link) = (kernel.now(), link(kernel, self.position));
        (link.ending, link.opening, link.output, link.input_memory) = (None, None, Vec::new(), 0);
        let (up_since, is_returning) = (self.up_since.take(), self.addresses.is_returning());
        self.unheard = 0;
        let address = self.addresses.current();
        if is_returning {
            log::info!("bridge {:?}: leaves {}: {why}", self.name, address.text);
        } else if why != address.last_trouble && !link.is_stopping {
            let what = if up_since.is_some() { "lost the link to" } else { "cannot connect to" };
            log::warn!("bridge {:?}: {what} {}: {why}", self.name, address.text);
        }
        address.last_trouble = why;
        let was_up = up_since.map_or(Duration::ZERO, |since| since.until(now));
        let (longest, in_search) = (self.settings.max_pause, link.attempts.longest_pause());
        let pause = self.backoff.next(was_up, in_search.map_or(longest, |it| it.min(longest)));
        self.due = if is_returning { now } else { now + pause };
        self.addresses.move_on(mem::take(&mut link.is_conceding) || link.attempts.stays());
        (self.state, self.has_failed, self.input, self.is_behind) =
            (State::Pausing, true, Vec::new(), false);
    }
}

fn set_state<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize, is_up: bool) {
    kernel.with_product(|product, cx| {
        let Bridge { links, .. } = product.get();
        links[position].set_state(is_up, cx);
    });
}
