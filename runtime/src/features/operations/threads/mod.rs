//! Socket I/O and TLS on worker threads, around the one kernel.
//!
//! Handing bytes to another thread costs more than it saves while one thread has time to spare. So
//! the kernel's thread serves its sockets itself until it is busy, and only TLS handshakes always go
//! to the workers. Each transport reads and writes a [`Connection`], and does not know where that is.

mod connection;
mod load;
mod pipe;
mod pool;
#[cfg(test)]
mod tests;
mod wakeups;
mod worker;

use std::rc::Rc;
use std::thread;

use tokio::net::TcpStream;

pub use self::connection::Connection;
use self::load::Load;
use self::pool::Pool;
use crate::host::Layer;
use crate::host::net::{Arrival, Security, Stream};
use crate::plugin::{Context, Env, Feature, Reload};
use crate::types::refusal::StartError;
pub use crate::types::settings::Threads as Settings;

/// More would only wait for the kernel's thread.
const MOST_BY_DEFAULT: usize = 16;

/// The layer that moves sockets to the workers.
pub struct Threads {
    count: usize,
    from_load: usize,
}

impl Feature<Settings> for Threads {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        env.note_configured("threads", true);
        let spare_cores = || thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        let count =
            if settings.count == 0 { spare_cores().min(MOST_BY_DEFAULT) } else { settings.count };
        Ok(Self { count, from_load: settings.from_load })
    }
}

/// It reads no file, but a broker with workers is not ended by SIGHUP.
impl Reload<Settings> for Threads {
    fn reload(&mut self, _: &Settings, _: &mut Context<'_>) -> Result<(), StartError> {
        Ok(())
    }
}

impl<S: Security<Stream: Portable> + Send> Layer<S> for Threads {
    type Stack = Threaded<S>;

    /// Starts the workers. They end with the last driver and the last connection.
    fn layer(&self, inner: S) -> Result<Threaded<S>, StartError> {
        let pool = Pool::start(self.count, Load::new(self.from_load));
        let pool = pool.map_err(|error| StartError(format!("cannot start a thread: {error}")))?;
        Ok(Threaded(inner, Rc::new(pool)))
    }
}

/// A stream that can move between threads.
pub trait Portable: Stream + Send {
    /// What it runs on, unless a handshake has that.
    fn socket(&mut self) -> Option<&mut TcpStream>;

    /// Has this thread watch its socket. If no descriptor is free for that, the last one goes on doing so.
    fn settle(&mut self) {
        use std::os::fd::AsFd;

        if let Some(socket) = self.socket()
            && let Ok(descriptor) = socket.as_fd().try_clone_to_owned()
            && let Ok(watched_here) = TcpStream::from_std(descriptor.into())
        {
            *socket = watched_here;
        }
    }
}

impl Portable for TcpStream {
    fn socket(&mut self) -> Option<&mut TcpStream> {
        Some(self)
    }
}

/// Does what `S` does, on whichever thread has time.
#[derive(Clone)]
pub struct Threaded<S>(S, Rc<Pool>);

impl<S: Security<Stream: Portable> + Send> Security for Threaded<S> {
    type Stream = Connection<S>;
    type ForLinks = S::ForLinks;

    fn for_links(&self) -> S::ForLinks {
        self.0.for_links()
    }

    fn wrap(&self, socket: TcpStream, arrival: Arrival) -> Connection<S> {
        Connection::new(&self.0, socket, arrival, Rc::clone(&self.1))
    }
}
