//! The listeners, and the one place where requests meet the kernel.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::rc::Rc;
use std::task::{Context, Poll};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::watch;

use super::calls::{self, Call, carry_out};
use super::client::Client;
use super::connection;
use super::listener::Listener;
use super::newcomers::Newcomers;
use super::site::{Site, Stage, stopping};
use super::transport::SharedLink;
use super::{Http, Settings};
use crate::host::net::{Listeners, Security};
use crate::host::{self, Open, Work};
use crate::kernel::{Has, Kernel, Product, WRITE_PER_TURN};
use crate::types::refusal::StartError;
#[cfg(feature = "listeners")]
use crate::types::settings::ListenerProtocol;
use crate::types::time::{Time, earliest};

/// The most connections accepted, and calls carried out, before other drivers get their turn.
const STEPS_PER_TURN: usize = 256;
/// So many connections over the limit are told why they are refused. More wait to be accepted.
const MAX_SURPLUS: usize = 64;

/// The I/O of HTTP, with the security `S` on its listeners.
pub struct Driver<S: Security> {
    listeners: Listeners<S>,
    site: Rc<Site>,
    calls: UnboundedReceiver<Call>,
    /// Calls that have run out of time, or are held back. They take turns, in a time slice of their own.
    unfinished: VecDeque<(SharedLink, calls::Work)>,
    newcomers: Newcomers,
    work: Work,
}

impl<S: Security> Open<Settings, S> for Http {
    type Driver = Driver<S>;

    fn open(&mut self, settings: &Settings, sockets: &S) -> Result<Driver<S>, StartError> {
        let (sender, calls) = unbounded_channel();
        let site = Site {
            settings: settings.clone(),
            origins: self.origins.clone(),
            assets: self.assets,
            binding: self.binding,
            has_streamed_cloud_events: Rc::clone(&self.has_streamed_cloud_events),
            has_authenticator: Rc::clone(&self.has_authenticator),
            memory: Rc::clone(&self.memory),
            streamed: 0.into(),
            calls: sender,
            stage: watch::Sender::new(Stage::Serving),
        };
        let listeners = Listeners::bind("http", &settings.listen, sockets)?;
        #[cfg(feature = "listeners")]
        let listeners = listeners.with_named(&self.listeners, ListenerProtocol::Http)?;
        Ok(Driver {
            listeners,
            site: Rc::new(site),
            calls,
            unfinished: VecDeque::new(),
            newcomers: Newcomers::default(),
            work: Work::Done,
        })
    }
}

impl<S: Security> Driver<S> {
    fn take_calls<P: Has<Http>>(&mut self, kernel: &mut Kernel<P>, task: &mut Context<'_>) -> Work {
        for step in 0..STEPS_PER_TURN {
            let Poll::Ready(Some(call)) = self.calls.poll_recv(task) else { return Work::Done };
            if step == 0 {
                kernel.begin_slice();
            }
            match call {
                Call::Request(link, work) => {
                    if matches!(work, calls::Work::Free) {
                        self.unfinished.retain(|(other, _)| !Rc::ptr_eq(other, &link));
                    }
                    self.carry_out(kernel, link, work);
                }
                Call::Gone => self.site.memory.connections.update(|count| count - 1),
            }
            if kernel.must_yield() {
                break;
            }
        }
        Work::Left
    }

    fn go_on<P: Has<Http>>(&mut self, kernel: &mut Kernel<P>) {
        if !self.unfinished.is_empty() {
            kernel.begin_slice();
        }
        for _ in 0..self.unfinished.len() {
            let Some((link, work)) = self.unfinished.pop_front() else { return };
            self.carry_out(kernel, link, work);
            if kernel.must_yield() {
                return;
            }
        }
    }

    fn carry_out<P: Has<Http>>(
        &mut self,
        kernel: &mut Kernel<P>,
        link: SharedLink,
        work: calls::Work,
    ) {
        let rest = carry_out(kernel, &link, work);
        self.unfinished.extend(rest.map(|rest| (link, rest)));
    }

    fn accept<P: Product>(&mut self, now: Time, task: &mut Context<'_>) -> Work {
        for _ in 0..STEPS_PER_TURN {
            if self.is_full() {
                return Work::Done;
            }
            let Some((stream, address)) = self.listeners.accept(task, now) else {
                return Work::Done;
            };
            let is_surplus = self.connections() >= self.site.max_connections().0;
            if is_surplus {
                self.newcomers.make_room();
            }
            let (site, listener) = (Rc::clone(&self.site), Listener::last_of(&self.listeners));
            let client = Client::new(site, &P::REGISTRY, address, listener, is_surplus);
            self.site.memory.connections.update(|count| count + 1);
            let serving = tokio::task::spawn_local(connection::serve(stream, Rc::clone(&client)));
            client.task.get_or_init(|| serving.abort_handle());
            self.newcomers.add(&client, now);
        }
        Work::Left
    }

    fn connections(&self) -> usize {
        self.site.memory.connections.get()
    }

    fn is_full(&self) -> bool {
        self.connections() >= self.site.max_connections().0 + MAX_SURPLUS
    }
}

impl<P: Has<Http>, S: Security> host::Driver<P> for Driver<S> {
    fn take_input(&mut self, kernel: &mut Kernel<P>, task: &mut Context<'_>) {
        let now = kernel.now();
        if self.site.streamed.take() >= WRITE_PER_TURN {
            kernel.note_late_output();
        }
        self.go_on(kernel);
        self.work = self.take_calls(kernel, task).max(self.accept::<P>(now, task));
        if !self.unfinished.is_empty() {
            self.work = Work::Left;
        }
        if self.listeners.lacks_descriptors() || self.is_full() {
            self.newcomers.make_room();
        }
        self.newcomers.turn(now);
    }

    /// The tasks write for themselves.
    fn give_output(&mut self, kernel: &mut Kernel<P>) -> Work {
        kernel.feature::<Http>().encoder.end_turn();
        if *self.site.stage.borrow() != Stage::Draining {
            return self.work;
        }
        for on in kernel.feature::<Http>().followers() {
            kernel.close(on, &stopping());
        }
        if kernel.feature::<Http>().has_stopped {
            self.listeners.close();
            self.site.stage.send_replace(Stage::Closing);
        }
        self.work
    }

    fn deadline(&self) -> Option<Time> {
        earliest(self.listeners.deadline().filter(|_| !self.is_full()), self.newcomers.deadline())
    }

    /// The listeners stay open, so that a load balancer learns of it from `/healthz`.
    fn begin_drain(&mut self, _: &mut Kernel<P>) {
        self.site.stage.send_replace(Stage::Draining);
    }

    fn is_flushed(&self, kernel: &mut Kernel<P>) -> bool {
        !kernel.feature::<Http>().owes_answers()
    }

    fn is_closed(&self) -> bool {
        self.connections() == 0
    }

    fn addresses(&self) -> Vec<SocketAddr> {
        self.listeners.addresses()
    }
}
