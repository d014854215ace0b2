//! From the port that a client came by to the listener that has it here.

use std::rc::Rc;

use super::logins::{Change, Login};
use crate::kernel::{Kernel, Product};
use crate::types::event::{Identity, Provenance};
use crate::types::listener_address::Place;
use crate::types::units::Address;

/// Each socket that the broker would listen on: its port, if any, and who a new client is there.
pub(super) struct Listeners(Vec<(Option<u16>, Rc<Identity>)>);

impl Listeners {
    pub fn new(kernel: &Kernel<impl Product>, unnamed: &[Address]) -> Self {
        let port_of = |address: &Address| Some(address.socket().port()).filter(|port| *port != 0);
        let mut all = Vec::from_iter(unnamed.iter().map(|it| (port_of(it), Rc::default())));
        for listener in kernel.listeners().iter() {
            let ports = listener.places.iter().map(|place| match place {
                Place::Tcp(address) => port_of(address),
                Place::Unix(_) => None,
            });
            all.extend(ports.map(|port| (port, Rc::clone(listener.newcomer()))));
        }
        if all.is_empty() {
            all.push((None, Rc::default()));
        }
        Self(all)
    }

    /// A client gets what all the listeners that it may have come by agree on.
    pub fn identity(
        &self,
        id: &str,
        login: Login<'_>,
        kernel: &Kernel<impl Product>,
    ) -> (Identity, Vec<Change>) {
        let is_known = self.0.iter().any(|(port, _)| *port == Some(login.port));
        let possible = self.0.iter().filter(|(port, _)| !is_known || *port == Some(login.port));
        let possible = Vec::from_iter(possible.map(|(_, newcomer)| &**newcomer));
        let first = possible[0];

        let mut user = user_on(first, login, kernel);
        if possible.iter().any(|other| user_on(other, login, kernel) != user) {
            user = Err("have no user, since that depends on a listener which is not known");
        }
        let mut changes = Vec::from_iter(user.as_ref().err().copied());
        let claims = if possible.iter().all(|other| kernel.listeners().are_alike(first, other)) {
            first.claims.clone()
        } else {
            changes.push("came by a listener which is not known, and can be resumed on any");
            Some(Rc::new(vec![(Provenance::UNKNOWN.to_owned(), String::new())]))
        };
        (Identity { user: user.unwrap_or(None), claims, ..Identity::new(id, None) }, changes)
    }
}

/// The name by which the whole broker would know a client of the listener of `newcomer`.
fn user_on(
    newcomer: &Identity,
    login: Login<'_>,
    kernel: &Kernel<impl Product>,
) -> Result<Option<Box<str>>, Change> {
    let (listener, global) = (kernel.listeners().of(newcomer), *kernel.access());
    let name = login.user_with(listener.map_or(global, |it| it.access(global)))?;
    let prefix = listener.map_or("", |it| it.provenance().user_prefix);
    name.map(|name| kernel.qualify(name, prefix).map_err(|_| Login::IMPOSSIBLE)).transpose()
}
