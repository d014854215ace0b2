//! The client at the other end of a connection.

use std::cell::{Cell, OnceCell};
use std::net::SocketAddr;
use std::rc::Rc;

use super::calls::Call;
use super::site::Site;
use crate::kernel::Registry;

/// What the requests of one connection have in common.
pub(super) struct Client {
    pub site: Rc<Site>,
    pub registry: &'static Registry,
    pub address: SocketAddr,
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
}

impl Client {
    pub fn new(
        site: Rc<Site>,
        registry: &'static Registry,
        address: SocketAddr,
        is_surplus: bool,
    ) -> Rc<Self> {
        let (certified_user, may_be_sending, is_publishing, has_sent_all) = Default::default();
        Rc::new(Self {
            site,
            registry,
            address,
            is_surplus,
            certified_user,
            may_be_sending,
            is_publishing,
            has_sent_all,
        })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.site.calls.send(Call::Gone);
    }
}
