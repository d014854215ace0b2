//! From the kernel's deliveries and answers to the tasks that wait for them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::task::Waker;

use foldhash::HashMap;

use super::feed::Feed;
use super::settings::Settings;
use crate::kernel::{ConnectionId, Context};
use crate::plugin::{Answer, Delivery, Lifecycle, Notice, PacketId, Sent, Tag, Transport};
use crate::types::event::Identity;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// What a connection is for, which decides its fate when the broker is told to stop.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// It is owed an answer.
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
    /// Who its client is, as the services have settled it.
    pub identity: Rc<Identity>,
    /// Why the broker has ended the connection.
    pub closed: Option<Refusal>,
    /// The task, if it waits for any of these.
    pub waker: Option<Waker>,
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

/// The outgoing half of HTTP.
pub struct Http {
    pub(super) links: HashMap<usize, SharedLink>,
    /// Whether the kernel has said its last word.
    pub(super) has_stopped: bool,
    send_buffer: usize,
    scratch: String,
}

impl Http {
    /// A transport without requests.
    pub fn new(settings: &Settings) -> Self {
        Self {
            links: HashMap::default(),
            has_stopped: false,
            send_buffer: usize::try_from(settings.send_buffer).unwrap_or(usize::MAX),
            scratch: String::new(),
        }
    }

    pub(super) fn owes_answers(&self) -> bool {
        self.links.values().any(|link| link.borrow().role == Role::Request)
    }

    pub(super) fn followers(&self) -> Vec<ConnectionId> {
        let links = self.links.values().map(|link| link.borrow());
        links
            .filter(|link| link.role == Role::Follower)
            .filter_map(|link| link.connection)
            .collect()
    }
}

impl Lifecycle for Http {
    fn notice(&mut self, notice: &Notice<'_>, cx: &mut Context) {
        match *notice {
            Notice::Attached(session, on) if self.owns(on) => {
                let identity = Rc::clone(cx.session(session).identity());
                self.links[&on.index()].borrow_mut().identity = identity;
            }
            Notice::Stopping => self.has_stopped = true,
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
        if link.feed.len() >= self.send_buffer {
            link.feed.count_drop();
            return Sent::Full;
        }
        link.feed.deliver(delivery, &mut self.scratch);
        link.wake();
        Sent::Yes
    }

    /// Streams subscribe at QoS 0, so they have no delivery to release.
    fn release(&mut self, _: ConnectionId, _: PacketId) {}

    fn answer(&mut self, on: ConnectionId, _: Tag, answer: Answer) -> Result<(), Refusal> {
        self.links[&on.index()].borrow_mut().answer(answer);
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
}
