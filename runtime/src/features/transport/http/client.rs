//! The client at the other end of a connection.

use std::cell::{Cell, OnceCell};
use std::net::SocketAddr;
use std::rc::Rc;

use tokio::task::AbortHandle;

use super::calls::Call;
use super::listener::Listener;
use super::site::Site;
use crate::types::registry::Registry;

/// What the requests of one connection have in common.
pub(super) struct Client {
    pub site: Rc<Site>,
    pub registry: &'static Registry,
    pub address: SocketAddr,
    pub listener: Listener,
    /// Whether it came when `http.max-connections` was reached.
    pub is_surplus: bool,
    /// The user that its certificate names. This is known once it has sent something.
    pub certified_user: OnceCell<Option<Box<str>>>,
    /// Whether its last request was refused, and so may have a body that is still on its way.
    pub may_be_sending: Cell<bool>,
    /// Whether a publish is being served.
    pub is_publishing: Cell<bool>,
    /// Whether it closed its half during a publish, which is kept from hyper.
    pub has_sent_all: Cell<bool>,
    pub progress: Cell<Progress>,
    /// While the head of a request is awaited, how many bytes of that have been read.
    pub head_size: Cell<Option<usize>>,
    pub task: OnceCell<AbortHandle>,
}

/// How far a client has shown itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    Silent,
    /// It has sent something, if only a part of a handshake.
    Heard,
    /// It has made a request.
    Asked,
}

impl Client {
    pub fn new(
        site: Rc<Site>,
        registry: &'static Registry,
        address: SocketAddr,
        listener: Listener,
        is_surplus: bool,
    ) -> Rc<Self> {
        let (certified_user, may_be_sending, is_publishing, has_sent_all) = Default::default();
        Rc::new(Self {
            site,
            registry,
            address,
            listener,
            is_surplus,
            certified_user,
            may_be_sending,
            is_publishing,
            has_sent_all,
            progress: Cell::new(Progress::Silent),
            head_size: Cell::new(Some(0)),
            task: OnceCell::new(),
        })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.site.calls.send(Call::Gone);
    }
}
