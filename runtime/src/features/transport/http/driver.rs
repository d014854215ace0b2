//! The listeners, and the one place where requests meet the kernel.

use std::marker::PhantomData;
use std::net::SocketAddr;
use std::rc::Rc;
use std::task::{Context, Poll};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::watch;

use super::binding::{Binding, Verbatim};
use super::calls::{Call, carry_out};
use super::client::Client;
use super::connection;
use super::settings::Settings;
use super::site::{Site, Stage, stopping};
use super::transport::Http;
use crate::host::net::{Listeners, Security};
use crate::host::origins::Origins;
use crate::host::{self, StartError, Work};
use crate::kernel::{Kernel, Product};
use crate::plugin::derive::Services;
use crate::types::time::Time;

/// The most connections accepted, and calls carried out, before other drivers get their turn.
const STEPS_PER_TURN: usize = 256;
/// So many connections over the limit are told why they are refused. More wait to be accepted.
const MAX_SURPLUS: usize = 64;

/// The I/O of HTTP, with the security `S` on its listeners.
pub struct Driver<S: Security, B = Verbatim> {
    listeners: Listeners<S>,
    site: Rc<Site>,
    calls: UnboundedReceiver<Call>,
    connections: usize,
    work: Work,
    binding: PhantomData<B>,
}

impl<S: Security<Stream: 'static>, B: Binding> Driver<S, B> {
    /// Binds the listeners.
    pub fn open(settings: &Settings, services: &Services) -> Result<Self, StartError> {
        let origins = Origins::parse(&settings.origins)
            .map_err(|expected| StartError(format!("in `http.origins`: {expected}")))?;
        let (sender, calls) = unbounded_channel();
        let site = Site {
            settings: settings.clone(),
            origins,
            assets: services.place().borrow().unwrap_or_default(),
            unpack: B::unpack,
            cloud_events: B::CLOUD_EVENTS,
            calls: sender,
            stage: watch::Sender::new(Stage::Serving),
        };
        Ok(Self {
            listeners: Listeners::bind("http", &settings.listen, services)?,
            site: Rc::new(site),
            calls,
            connections: 0,
            work: Work::Done,
            binding: PhantomData,
        })
    }

    fn take_calls<P: Product>(&mut self, kernel: &mut Kernel<P>, task: &mut Context<'_>) -> Work {
        for _ in 0..STEPS_PER_TURN {
            match self.calls.poll_recv(task) {
                Poll::Ready(Some(Call::Request(link, work))) => carry_out(kernel, &link, work),
                Poll::Ready(Some(Call::Gone)) => self.connections -= 1,
                Poll::Ready(None) | Poll::Pending => return Work::Done,
            }
        }
        Work::Left
    }

    fn accept<P: Product>(&mut self, now: Time, task: &mut Context<'_>) -> Work {
        for _ in 0..STEPS_PER_TURN {
            if self.is_full() {
                return Work::Done;
            }
            let Some((stream, address)) = self.listeners.accept(task, now) else {
                return Work::Done;
            };
            let is_surplus = self.connections >= self.site.settings.max_connections;
            let client = Client::new(Rc::clone(&self.site), &P::REGISTRY, address, is_surplus);
            self.connections += 1;
            tokio::task::spawn_local(connection::serve(stream, client));
        }
        Work::Left
    }

    fn is_full(&self) -> bool {
        self.connections >= self.site.settings.max_connections + MAX_SURPLUS
    }
}

impl<P: Product, S: Security<Stream: 'static>, B: Binding> host::Driver<P> for Driver<S, B> {
    fn take_input(&mut self, kernel: &mut Kernel<P>, task: &mut Context<'_>) {
        self.work = self.take_calls(kernel, task).max(self.accept::<P>(kernel.now(), task));
    }

    /// The tasks write for themselves.
    fn give_output(&mut self, kernel: &mut Kernel<P>) -> Work {
        if *self.site.stage.borrow() != Stage::Draining {
            return self.work;
        }
        for on in kernel.transport::<Http>().followers() {
            kernel.close(on, &stopping());
        }
        if kernel.transport::<Http>().has_stopped {
            self.listeners.close();
            self.site.stage.send_replace(Stage::Closing);
        }
        self.work
    }

    fn deadline(&self) -> Option<Time> {
        self.listeners.deadline().filter(|_| !self.is_full())
    }

    /// The listeners stay open, so that a load balancer learns of it from `/healthz`.
    fn begin_drain(&mut self, _: &mut Kernel<P>) {
        self.site.stage.send_replace(Stage::Draining);
    }

    fn is_flushed(&self, kernel: &mut Kernel<P>) -> bool {
        !kernel.transport::<Http>().owes_answers()
    }

    fn is_closed(&self) -> bool {
        self.connections == 0
    }

    fn addresses(&self) -> Vec<SocketAddr> {
        self.listeners.addresses()
    }
}
