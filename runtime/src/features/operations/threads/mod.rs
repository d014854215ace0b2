//! Socket I/O, TLS and MQTT's decoding on worker threads, around the one kernel.
//!
//! The kernel's thread accepts a connection and hands it to a worker. What its driver then reads and
//! writes is a [`Pipe`] to that worker, so all transports gain from it, and none knows.

mod decoder;
mod pipe;
mod worker;

use std::cell::Cell;
use std::rc::Rc;
use std::thread::{self, JoinHandle};

use tokio::net::TcpStream;
use tokio::sync::mpsc::UnboundedSender;

pub use self::pipe::Pipe;
use self::worker::Chore;
use crate::host::net::{Arrival, Security};
use crate::host::{Layer, Plain};
use crate::plugin::{Context, Env, Feature, Reload};
use crate::types::refusal::StartError;
pub use crate::types::settings::Threads as Settings;

/// The layer that moves sockets to the workers.
pub struct Threads {
    count: usize,
}

impl Feature<Settings> for Threads {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        env.note_configured("threads", true);
        let spare_cores = thread::available_parallelism().map_or(1, |cores| cores.get() - 1);
        Ok(Self { count: if settings.count == 0 { spare_cores.max(1) } else { settings.count } })
    }
}

/// It reads no file, but a broker with workers is not ended by SIGHUP.
impl Reload<Settings> for Threads {
    fn reload(&mut self, _: &Settings, _: &mut Context<'_>) -> Result<(), StartError> {
        Ok(())
    }
}

impl<S: Portable> Layer<S> for Threads {
    type Stack = Threaded<S>;

    /// Starts the workers. They end with the last driver.
    fn layer(&self, inner: S) -> Result<Threaded<S>, StartError> {
        let workers = (0..self.count).map(worker::start).collect::<Result<_, _>>();
        let workers =
            workers.map_err(|error| StartError(format!("cannot start a thread: {error}")))?;
        Ok(Threaded(inner, Rc::new(Pool { workers, turn: Cell::new(0) })))
    }
}

struct Pool {
    workers: Vec<(UnboundedSender<Chore>, JoinHandle<()>)>,
    turn: Cell<usize>,
}

/// Waits for what the workers have yet to write.
impl Drop for Pool {
    fn drop(&mut self) {
        let threads = Vec::from_iter(self.workers.drain(..).map(|(_, thread)| thread));
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

/// A [`Security`] that another thread can do the work of.
pub trait Portable: Security {
    /// What that needs for one connection.
    type Seed: Send + 'static;

    /// As things are now.
    fn seed(&self) -> Self::Seed;

    /// On that thread.
    fn from_seed(seed: Self::Seed) -> Self;
}

impl Portable for Plain {
    type Seed = ();

    fn seed(&self) {}

    fn from_seed((): ()) -> Self {
        Self
    }
}

/// Does what `S` does, on the workers.
#[derive(Clone)]
pub struct Threaded<S>(S, Rc<Pool>);

impl<S: Portable> Security for Threaded<S> {
    type Stream = Pipe;
    type ForLinks = S::ForLinks;

    fn for_links(&self) -> S::ForLinks {
        self.0.for_links()
    }

    fn wrap(&self, socket: TcpStream, arrival: Arrival) -> Pipe {
        let ((near, far), seed, socket) = (pipe::pair(), self.0.seed(), socket.into_std());
        // If any of this fails, the far end is dropped, and the first read says so.
        let chore = move || {
            let socket = socket.and_then(TcpStream::from_std).ok()?;
            let stream = S::from_seed(seed).wrap(socket, arrival);
            Some(Box::pin(worker::serve(stream, far, arrival.transport == "mqtt")) as _)
        };
        let Pool { workers, turn } = &*self.1;
        turn.set((turn.get() + 1) % workers.len());
        _ = workers[turn.get()].0.send(Box::new(chore));
        near
    }
}
