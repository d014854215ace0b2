//! Asking a product's authenticators who a client is, one after the other.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::{AbortHandle, abortable};

use super::connect::unknown_method;
use super::{Kernel, Product};
use crate::plugin::later::State;
use crate::plugin::{Account, Decision, Outcome, Tag};
use crate::types::connect_request::{ConnectRequest, Credentials};
use crate::types::ids::ConnectionId;
use crate::types::refusal::Refusal;
use crate::types::time::{Time, Timers};

/// How long an authenticator may take. A transport may give its client up sooner.
const TIMEOUT: Duration = Duration::from_secs(30);

/// An authenticator's answer, and the serial number of the connection that it is for.
type Decided = (ConnectionId, u64, Result<Decision, Refusal>);

/// The logins that are under way, and those that will expire.
#[derive(Default)]
pub(super) struct Logins {
    waiting: HashMap<ConnectionId, Login>,
    /// What the authenticators' tasks have answered in this turn.
    decided: Rc<RefCell<Vec<Decided>>>,
    /// When each connection's login expires.
    expiries: Timers,
}

struct Login {
    request: Box<ConnectRequest>,
    /// Which authenticator is being asked.
    position: usize,
    /// That authenticator's task. Without one, the client has been challenged.
    task: Option<AbortHandle>,
}

impl Logins {
    pub fn deadline(&self) -> Option<Time> {
        self.expiries.next()
    }

    /// Drops the login of a connection that has ended.
    pub fn forget(&mut self, on: ConnectionId) {
        self.waiting.remove(&on).and_then(|login| login.task).inspect(AbortHandle::abort);
        self.expiries.set(on.index(), None);
    }
}

impl<P: Product> Kernel<P> {
    /// Takes a client's reply to a [challenge](Outcome::Challenged), and says whether one was awaited.
    pub fn continue_authentication(&mut self, on: ConnectionId, method: &str, data: &[u8]) -> bool {
        let login = self.logins.waiting.get_mut(&on).filter(|login| login.task.is_none());
        let exchange = login.and_then(|login| login.request.exchange.as_mut());
        let Some(exchange) = exchange.filter(|it| it.method == method) else { return false };
        exchange.data = data.to_vec();
        if let Some(login) = self.logins.waiting.remove(&on) {
            self.ask(on, login);
        }
        self.settle();
        true
    }

    pub(super) fn authenticate(&mut self, on: ConnectionId, request: Box<ConnectRequest>) {
        match request.credentials {
            Credentials::Own => self.begin_takeover(on, request, None),
            // Only an application that embeds the broker has no address.
            Credentials::None if request.peer.is_none() && request.user().is_none() => {
                self.accept_as(on, request, None);
            }
            _ => {
                self.logins.expiries.set(on.index(), Some(self.now() + TIMEOUT));
                self.ask(on, Login { request, position: 0, task: None });
            }
        }
    }

    /// Runs the plug-ins' tasks, and goes on with the logins that have their answer.
    pub(super) fn poll_tasks(&mut self) {
        self.cx.poll_tasks();
        for (on, serial, decision) in self.logins.decided.take() {
            if self.connections.get(on.index()).is_some_and(|open| open.serial == serial)
                && let Some(login) = self.logins.waiting.remove(&on)
            {
                self.decide(on, login, decision);
            }
        }
    }

    pub(super) fn end_expired_logins(&mut self) {
        while let Some(index) = self.logins.expiries.pop_due(self.now()) {
            let on = ConnectionId::from_index(index);
            if self.logins.waiting.contains_key(&on) {
                self.refuse_connect(on, &Refusal::failed("its login could not be checked in time"));
            } else {
                self.shut(on, &Refusal::not_authorized("its login has expired"));
            }
        }
    }

    fn ask(&mut self, on: ConnectionId, mut login: Login) {
        let Some(authenticator) = self.product.authenticators().into_iter().nth(login.position)
        else {
            return self.judge_unknown(on, login.request);
        };
        match authenticator.authenticate(&login.request, &mut self.cx).0 {
            State::Known(decision) => self.decide(on, login, decision),
            State::Pending(task) => {
                let (task, handle) = abortable(task);
                let (decided, serial) =
                    (Rc::clone(&self.logins.decided), self.connections[on.index()].serial);
                self.cx.spawn(task, move |decision, _| {
                    decided.borrow_mut().extend(decision.map(|it| (on, serial, it)));
                });
                login.task = Some(handle);
                self.logins.waiting.insert(on, login);
            }
        }
    }

    fn decide(&mut self, on: ConnectionId, login: Login, decision: Result<Decision, Refusal>) {
        let Login { mut request, position, .. } = login;
        match (decision, &mut request.exchange) {
            (Err(refusal), _) => self.refuse_connect(on, &refusal),
            (Ok(Decision::Next), exchange) => {
                exchange.iter_mut().for_each(|it| it.state.clear());
                self.ask(on, Login { request, position: position + 1, task: None });
            }
            (Ok(Decision::Accept(mut account)), exchange) => {
                if exchange.is_some() {
                    let data = mem::take(&mut account.final_data).into();
                    self.answer(on, Tag::default(), Ok(Outcome::Authenticated(data)));
                }
                self.accept_as(on, request, Some(account));
            }
            (Ok(Decision::Challenge { data, state }), Some(exchange)) => {
                exchange.state = state;
                self.logins.waiting.insert(on, Login { request, position, task: None });
                self.answer(on, Tag::default(), Ok(Outcome::Challenged(data.into())));
            }
            (Ok(Decision::Challenge { .. }), None) => {
                let why = "this broker needs an Authentication Method, as MQTT 5 has";
                self.refuse_connect(on, &Refusal::not_authorized(why));
            }
        }
    }

    /// Refuses a client that no authenticator has accepted, or lets it in as anonymous.
    fn judge_unknown(&mut self, on: ConnectionId, request: Box<ConnectRequest>) {
        #[cfg(not(feature = "listeners"))]
        let access = self.cx.access;
        #[cfg(feature = "listeners")]
        let access = self.cx.access_of(&request.identity);
        let why = match request.credentials {
            _ if request.exchange.is_some() => return self.refuse_connect(on, &unknown_method()),
            Credentials::Token { .. } => "the token is not valid, or no longer",
            // The refusal does not say which, so that nobody learns who the users are.
            _ if access.verifies_passwords && request.user().is_some() => {
                "the user name or the password is wrong"
            }
            _ if access.allows_anonymous || !access.has_users() || request.peer.is_none() => {
                return self.accept_as(on, request, None);
            }
            _ => "this broker takes no anonymous clients",
        };
        self.refuse_connect(on, &Refusal::not_authorized(why));
    }

    fn accept_as(
        &mut self,
        on: ConnectionId,
        mut request: Box<ConnectRequest>,
        account: Option<Account>,
    ) {
        #[cfg(feature = "listeners")]
        let newcomer = Rc::clone(&request.identity);
        let identity = Rc::make_mut(&mut request.identity);
        identity.user = None;
        self.logins.expiries.set(on.index(), None);
        if let Some(Account { user, claims, lifetime, issuer, .. }) = account {
            if !(1..=usize::from(u16::MAX)).contains(&user.len()) || user.contains('\0') {
                let why = "an authenticator gave a user name that is empty, too long or has a NUL";
                return self.refuse_connect(on, &Refusal::failed(why));
            }
            // An HTTP request has no client id of its own, and goes by its user's name.
            if request.is_per_request {
                identity.client = (*user).into();
            }
            request.issuer = issuer;
            identity.user = Some(user);
            identity.claims = (!claims.is_empty()).then(|| Rc::new(claims));
            self.logins.expiries.set(on.index(), lifetime.map(|span| self.cx.now() + span));
        }
        #[cfg(feature = "listeners")]
        if let Err(refusal) = self.complete_login(&mut request, &newcomer) {
            return self.refuse_connect(on, &refusal);
        }
        self.begin_takeover(on, request, None);
    }
}
