//! Keeps a service manager from ending a broker that takes long to check and recover its store.

use std::convert::Infallible;
use std::env;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::systemd;

/// Long enough for a machine whose SD card keeps the asking thread waiting.
const ONE_MORE_MINUTE: &str = "EXTEND_TIMEOUT_USEC=60000000";
const ASK_EVERY: Duration = Duration::from_secs(2);

/// Asks for more time until it is dropped. It has a thread, since the store holds the broker's own.
pub(super) struct Extender(Option<(Sender<Infallible>, JoinHandle<()>)>);

impl Extender {
    /// Does nothing unless a service manager listens.
    pub fn start() -> Self {
        if env::var_os("NOTIFY_SOCKET").is_none() {
            return Self(None);
        }
        let (alive, dropped) = mpsc::channel();
        let thread = thread::Builder::new().name("start-timeout".to_owned()).spawn(move || {
            while dropped.recv_timeout(ASK_EVERY) == Err(RecvTimeoutError::Timeout) {
                systemd::notify(ONE_MORE_MINUTE);
            }
        });
        let thread = thread.inspect_err(|error| {
            log::warn!("cannot ask the service manager for time to open the store: {error}");
        });
        Self(thread.ok().map(|thread| (alive, thread)))
    }
}

/// Waits for the thread, so that no request follows `READY=1`.
impl Drop for Extender {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.0.take() {
            drop(alive);
            _ = thread.join();
        }
    }
}
