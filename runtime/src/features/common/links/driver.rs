//! The I/O of links: listening and dialling, and what the log says of them.

use std::io;
use std::net::SocketAddr;
use std::task::{self, Poll, Waker};
use std::time::Duration;

use super::inbound::{self, link};
use super::link::{Link, Phase};
use super::targets::{State, Target, Targets};
use super::wire::{OtherEnd, READ_SIZE, Wire};
use super::{Links, Plan, Shape, handshake, name};
use crate::host::net::dial::{Duplex, Remote};
use crate::host::net::{Listeners, Security};
use crate::host::{self, Work};
use crate::kernel::{Has, Kernel};
use crate::types::refusal::StartError;
use crate::types::time::{Time, earliest};

/// Of the connections that have yet to prove themselves, the oldest makes way for one more.
const MAX_STRANGERS: usize = 256;
/// While file descriptors are short, a caller has so long to prove itself.
const TIME_TO_PROVE: Duration = Duration::from_secs(1);
const WARN_EVERY: Duration = Duration::from_secs(1);

/// Finds other brokers by itself.
pub trait Discovery {
    /// The next one's name and address. If there is none, the task is woken when there is.
    fn next(&mut self, task: &mut task::Context<'_>) -> Option<(String, Remote)>;
}

/// The connections of all links.
pub struct Driver<S: Security> {
    plan: Plan,
    listeners: Listeners<S>,
    discovery: Option<Box<dyn Discovery>>,
    targets: Targets,
    wires: Vec<Wire>,
    waker: Waker,
    buffer: Box<[u8]>,
    next_warning: Time,
    is_draining: bool,
}

impl<S: Security> Driver<S> {
    /// Binds the listeners. It dials at its first turn.
    pub(crate) fn open(links: &mut Links, security: &S) -> Result<Self, StartError> {
        let plan = links.plan.clone();
        let addresses = if plan.is_active() { plan.listeners() } else { Vec::new() };
        let listeners = Listeners::bind(plan.shape.feature(), &addresses, security)?;
        let first = listeners.addresses().into_iter().zip(addresses).next();
        let mut targets = Targets::default();
        plan.remotes().for_each(|remote| targets.add(remote, None));
        links.name = if plan.name.is_empty() { name::random()? } else { plan.name.clone() };
        links.endpoint = first.map(|(bound, asked)| (bound.port(), asked.is_tls()));
        Ok(Self {
            listeners,
            discovery: None,
            targets,
            wires: Vec::new(),
            waker: Waker::noop().clone(),
            buffer: vec![0; if plan.is_active() { READ_SIZE } else { 0 }].into(),
            next_warning: Time::default(),
            is_draining: false,
            plan,
        })
    }

    /// The name of `links`, where it first listens, and whether with TLS.
    pub fn endpoint<'a>(&self, links: &'a Links) -> Option<(&'a str, (SocketAddr, bool))> {
        Some((&links.name, (*self.listeners.addresses().first()?, links.endpoint?.1)))
    }

    /// Has it dial those that `discovery` finds.
    pub fn discover_with(&mut self, discovery: impl Discovery + 'static) {
        self.discovery = Some(Box::new(discovery));
    }

    fn add(&mut self, key: usize, stream: Box<dyn Duplex>, other_end: OtherEnd, now: Time) {
        self.wires.push(Wire::new(key, stream, other_end, now, self.plan.timeout));
    }

    fn accept(&mut self, links: &mut Links, task: &mut task::Context<'_>, now: Time) {
        for _ in 0..MAX_STRANGERS {
            let Some((stream, peer)) = self.listeners.accept(task, now) else { return };
            let mut strangers =
                self.wires.iter_mut().filter(|it| it.up_since.is_none() && it.dead_at > now);
            if let Some(oldest) =
                strangers.next().filter(|_| strangers.count() + 1 >= MAX_STRANGERS)
            {
                oldest.dead_at = now;
            }
            self.take_call(links, stream, peer, now);
        }
        task.waker().wake_by_ref();
    }

    /// Takes on a connection that `peer` has made, and that has yet to prove itself.
    pub fn take_call(
        &mut self,
        links: &mut Links,
        stream: impl Duplex + 'static,
        peer: SocketAddr,
        now: Time,
    ) {
        let key = links.links.insert(Link::new(Phase::Called, Some(peer.ip()), links.memory_limit));
        self.add(key, Box::new(stream), OtherEnd::Caller(peer), now);
    }

    /// Frees the descriptors of callers that are slow to prove themselves, for those that wait.
    fn close_strangers(&self, links: &mut Links, now: Time) {
        let mut closed = 0;
        for wire in self.wires.iter().filter(|wire| matches!(wire.other_end, OtherEnd::Caller(_))) {
            let link = &mut links.links[wire.key];
            if link.connection().is_none()
                && link.ending.is_none()
                && wire.opened + TIME_TO_PROVE <= now
            {
                link.ending = Some("it had not proved itself when file descriptors ran out".into());
                closed += 1;
            }
        }
        if closed > 0 {
            let feature = self.plan.shape.feature();
            log::info!(
                "{feature}: closed {closed} connections that had not proved themselves, for others"
            );
        }
    }

    fn dial(&mut self, links: &mut Links, task: &mut task::Context<'_>, now: Time) {
        let found = std::iter::from_fn(|| self.discovery.as_mut()?.next(task));
        links
            .introduced
            .drain(..)
            .chain(found)
            .for_each(|(name, at)| self.targets.add(at, Some(name)));
        let mut targets = std::mem::take(&mut self.targets);
        for target in &mut targets.0 {
            if let Err(error) = self.try_target(target, links, task, now)
                && target.fail(&error.to_string(), None, now)
            {
                log::warn!(
                    "{}: cannot link to {}: {error}",
                    self.plan.shape.feature(),
                    target.remote
                );
            }
        }
        targets.forget_the_gone();
        self.targets = targets;
    }

    fn try_target(
        &mut self,
        target: &mut Target,
        links: &mut Links,
        task: &mut task::Context<'_>,
        now: Time,
    ) -> io::Result<()> {
        let is_linked = |name: &String| *name == links.name || links.find(name).is_some();
        match target.state {
            _ if now < target.due => {}
            State::Pausing
                if self.plan.shape == Shape::Mesh && target.name.iter().any(is_linked) =>
            {
                target.due = now + self.plan.timeout / 3;
            }
            State::Pausing => {
                let Remote { is_tls, host, .. } = &target.remote;
                let tls = is_tls.then(|| links.tls.prepare(self.plan.trust(), host)).transpose();
                target.state = State::Dialling(target.remote.dial(tls.map_err(io::Error::other)?));
                target.due = now + self.plan.timeout;
            }
            State::Dialling(_) => return Err(io::ErrorKind::TimedOut.into()),
            State::Connected => {}
        }
        if let State::Dialling(attempt) = &mut target.state
            && let Poll::Ready(stream) = attempt.as_mut().poll(task)?
        {
            let key = links.call(handshake::nonce().map_err(|it| io::Error::other(it.why))?);
            links.links[key].address = Some(target.remote.to_string());
            target.state = State::Connected;
            self.add(key, stream, OtherEnd::Dialled(target.remote.clone()), now);
        }
        Ok(())
    }

    fn remove<P: Has<Links>>(&mut self, wire: Wire, kernel: &mut Kernel<P>) {
        link(kernel, wire.key).connection().into_iter().for_each(|on| kernel.free(on));
        let (now, links) = (kernel.now(), kernel.feature());
        let link = links.links.remove(wire.key);
        links.by_connection.retain(|_, key| *key != wire.key);
        links.recalls.forget_link(wire.key);
        if link.is_ours && self.plan.shape == Shape::Tree {
            _ = links.take_ancestors(None);
        }
        let (why, was_up) =
            (link.ending.unwrap_or_default(), wire.up_since.map(|it| it.until(now)));
        let target = match &wire.other_end {
            OtherEnd::Dialled(remote) => self.targets.find(remote),
            OtherEnd::Caller(_) => None,
        };
        let is_news = match target {
            Some(target) => {
                target.name = Some(link.name.clone()).filter(|name| !name.is_empty());
                target.fail(&why, was_up, now)
            }
            // Health checks come and go without a word, and strangers must not flood the log.
            None => was_up.is_some() || (!link.output.is_empty() && self.next_warning <= now),
        };
        let level = match (is_news, link.is_routine) {
            (true, false) => log::Level::Warn,
            (true, true) if was_up.is_some() => log::Level::Info,
            _ => log::Level::Debug,
        };
        if level == log::Level::Warn {
            self.next_warning = now + WARN_EVERY;
        }
        let (feature, place) = (self.plan.shape.feature(), &wire.other_end);
        match was_up {
            Some(_) => {
                log::log!(level, "{feature}: lost the link to {:?} at {place}: {why}", link.name)
            }
            None => log::log!(level, "{feature}: cannot link to {place}: {why}"),
        }
    }
}

impl<P: Has<Links>, S: Security> host::Driver<P> for Driver<S> {
    fn take_input(&mut self, kernel: &mut Kernel<P>, task: &mut task::Context<'_>) {
        let Some(secret) = &kernel.feature().secret.clone() else { return };
        self.waker.clone_from(task.waker());
        let (now, links) = (kernel.now(), kernel.feature());
        self.accept(links, task, now);
        if !self.is_draining {
            self.dial(links, task, now);
        }
        for wire in &mut self.wires {
            if let Err(error) = wire.read(&mut self.buffer, (&self.plan, secret), kernel, task) {
                link(kernel, wire.key).ending.get_or_insert(error.to_string());
            }
        }
        if self.listeners.lacks_descriptors() {
            self.close_strangers(kernel.feature(), now);
        }
    }

    fn give_output(&mut self, kernel: &mut Kernel<P>) -> Work {
        if self.wires.is_empty() {
            return Work::Done;
        }
        kernel.with_product(|product, cx| {
            let links = product.get();
            links.confirm(cx);
            links.advance_recalls(cx);
        });
        let (waker, mut work) = (self.waker.clone(), Work::Done);
        kernel.begin_slice();
        for mut wire in std::mem::take(&mut self.wires) {
            inbound::widen_refused(kernel, wire.key);
            inbound::offer_waiting(kernel, wire.key);
            if link(kernel, wire.key).inbound.has_next() {
                work = Work::Left;
            }
            work = work.max(wire.write(&self.plan, kernel, &mut task::Context::from_waker(&waker)));
            if link(kernel, wire.key).ending.is_some() {
                self.remove(wire, kernel);
                kernel.with_product(|product, cx| product.get().confirm(cx));
                work = Work::Left;
            } else {
                self.wires.push(wire);
            }
        }
        work
    }

    fn deadline(&self) -> Option<Time> {
        let targets = self.targets.0.iter().filter(|it| !matches!(it.state, State::Connected));
        let targets = targets.map(|target| target.due).filter(|_| !self.is_draining);
        let wires = self.wires.iter().map(|wire| wire.dead_at.min(wire.next_heartbeat));
        earliest(targets.chain(wires).min(), self.listeners.deadline())
    }

    fn begin_drain(&mut self, kernel: &mut Kernel<P>) {
        self.listeners.close();
        (self.is_draining, self.discovery) = (true, None);
        kernel.feature().is_draining = true;
    }

    fn is_flushed(&self, _: &mut Kernel<P>) -> bool {
        self.wires.iter().all(|wire| !wire.is_behind || wire.up_since.is_none())
    }

    fn is_closed(&self) -> bool {
        self.wires.iter().all(|wire| wire.up_since.is_none())
    }
}
