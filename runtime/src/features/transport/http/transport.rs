//! From the kernel's deliveries and answers to the tasks that wait for them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::task::Waker;

use foldhash::HashMap;
use tokio::task::AbortHandle;

use super::encoder::Encoder;
use super::feed::Feed;
use super::memory::{Memory, Reservation, STALLED_STREAM};
use super::{Assets, Binding, Settings};
use crate::host::origins::Origins;
use crate::plugin::{
    Answer, Context, Env, Feature, Lifecycle, Outcome, Sent, Service, Tag, Transport,
};
use crate::types::delivery::Delivery;
use crate::types::event::Identity;
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::Time;

/// What a connection is for, which decides its fate when the broker is told to stop.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// It awaits an answer.
    #[default]
    Request,
    /// It gets events until the kernel stops.
    Stream,
    /// It polls a mailbox, which would hold up the exit, so it is closed at once.
    Follower,
}

/// What a request's task shares with the transport.
#[derive(Default)]
pub(super) struct Link {
    /// Once the driver has opened it.
    pub connection: Option<ConnectionId>,
    pub answers: VecDeque<Answer>,
    pub feed: Feed,
    pub role: Role,
    /// Who its client is, as the kernel has settled it.
    pub identity: Rc<Identity>,
    /// Why the broker has ended the connection.
    pub closed: Option<Refusal>,
    /// The task, if it waits for any of these.
    pub waker: Option<Waker>,
    /// The same, to end it by.
    pub task: Option<AbortHandle>,
    /// The memory of the request's body.
    pub body: Option<Reservation>,
}

pub(super) type SharedLink = Rc<RefCell<Link>>;

impl Link {
    pub fn answer(&mut self, answer: Answer) {
        self.answers.push_back(answer);
        self.wake();
    }

    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

/// The outgoing half of HTTP, and what other features add to it before its driver is opened.
pub struct Http {
    /// The files of a page that it serves.
    pub assets: Assets,
    /// How it reads and writes CloudEvents.
    pub binding: Option<Binding>,
    /// Whether a stream has asked for `format=cloudevents`. The kernel never learns that.
    pub has_streamed_cloud_events: Rc<Cell<bool>>,
    pub(super) has_authenticator: Rc<Cell<bool>>,
    pub(super) origins: Origins,
    #[cfg(feature = "listeners")]
    pub(super) listeners: crate::plugin::NamedListeners,
    pub(super) memory: Rc<Memory>,
    pub(super) links: HashMap<usize, SharedLink>,
    /// Whether the kernel has said its last word.
    pub(super) has_stopped: bool,
    send_buffer: usize,
    pub(super) encoder: Encoder,
}

impl Feature<Settings> for Http {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        Ok(Self {
            assets: Assets::default(),
            binding: None,
            has_streamed_cloud_events: Rc::default(),
            has_authenticator: Rc::default(),
            origins: Origins::parse(&settings.origins)
                .map_err(|expected| StartError(format!("in `http.origins`: {expected}")))?,
            #[cfg(feature = "listeners")]
            listeners: env.listeners.clone(),
            memory: Rc::new(Memory::new(env.memory.bytes)),
            links: HashMap::default(),
            has_stopped: false,
            send_buffer: usize::try_from(settings.send_buffer).unwrap_or(usize::MAX),
            encoder: Encoder::default(),
        })
    }
}

impl Http {
    pub(super) fn owes_answers(&self) -> bool {
        self.links.values().any(|link| link.borrow().role == Role::Request)
    }

    fn count_memory(&self, cx: &mut Context<'_>) {
        let mut bodies = 0;
        for (index, link) in &self.links {
            let link = link.borrow();
            let body = link.body.as_ref().map_or(0, Reservation::bytes);
            let in_hyper = if link.feed.is_short() { 0 } else { STALLED_STREAM };
            cx.count_buffers(
                ConnectionId::from_index(*index),
                body + link.feed.memory() as u64 + in_hyper,
            );
            bodies += body;
        }
        cx.count_state(self.memory.total() - bodies);
    }

    pub(super) fn followers(&self) -> Vec<ConnectionId> {
        let links = self.links.values().map(|link| link.borrow());
        links
            .filter(|link| link.role == Role::Follower)
            .filter_map(|link| link.connection)
            .collect()
    }
}

impl Service for Http {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Connected(session, on) if self.owns(on) => {
                let identity = Rc::clone(cx.session(session).identity());
                self.links[&on.index()].borrow_mut().identity = identity;
            }
            Lifecycle::Started => self.has_authenticator.set(cx.access().has_authenticator),
            Lifecycle::CountMemory => self.count_memory(cx),
            Lifecycle::Stopping => self.has_stopped = true,
            _ => {}
        }
    }
}

impl Transport for Http {
    fn owns(&self, on: ConnectionId) -> bool {
        self.links.contains_key(&on.index())
    }

    fn send(&mut self, on: ConnectionId, delivery: &Delivery<'_>, _: Time) -> Sent {
        let mut link = self.links[&on.index()].borrow_mut();
        if link.feed.backlog() >= self.send_buffer {
            link.feed.count_drop();
            return Sent::Full;
        }
        #[cfg(feature = "listeners")]
        let unmounted = link.identity.mount_point().map(|it| it.event(delivery.event));
        #[cfg(feature = "listeners")]
        let delivery =
            &Delivery { event: unmounted.as_ref().unwrap_or(delivery.event), ..*delivery };
        link.feed.deliver(delivery, &mut self.encoder);
        link.wake();
        Sent::Yes
    }

    /// Streams subscribe at QoS 0, so they have no delivery to release.
    fn release(&mut self, _: ConnectionId, _: PacketId) {}

    fn answer(&mut self, on: ConnectionId, _: Tag, answer: Answer) -> Result<(), Refusal> {
        let mut link = self.links[&on.index()].borrow_mut();
        // Here, since events may follow before the request's task runs.
        if let (Ok(Outcome::Subscribed(_, Some(warning))), true) = (&answer, link.feed.has_since) {
            link.feed.report_warning(warning);
        }
        link.answer(answer);
        Ok(())
    }

    fn has_room(&self, on: ConnectionId) -> bool {
        self.links[&on.index()].borrow_mut().feed.check_room(self.send_buffer / 2)
    }

    fn close(&mut self, on: ConnectionId, reason: &Refusal, _: Time) {
        let mut link = self.links[&on.index()].borrow_mut();
        link.closed = Some(reason.clone());
        link.wake();
    }

    /// Its task ends too, since hyper holds some of the output and the task holds the body.
    fn discard_output(&mut self, on: ConnectionId) {
        let mut link = self.links[&on.index()].borrow_mut();
        link.feed.discard();
        link.task.iter().for_each(AbortHandle::abort);
    }
}
