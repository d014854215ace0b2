//! Stopping in good order.

use std::io;
use std::task::{Context, Poll};

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::kernel::{Kernel, Product};

/// What a running broker is told. Each method says what has come since its last call, and has the
/// task woken by what comes next.
pub(crate) trait Orders<P: Product>: 'static {
    /// The first order to stop lets clients take their queued events, and a second hurries it.
    fn must_stop(&mut self, task: &mut Context<'_>) -> bool;

    /// Reads the broker's files again if it is told to.
    fn reload_if_told(&mut self, _kernel: &mut Kernel<P>, _task: &mut Context<'_>) {}
}

/// SIGTERM and SIGINT.
pub(super) struct Signals([Signal; 2]);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }
}

impl<P: Product> Orders<P> for Signals {
    fn must_stop(&mut self, task: &mut Context<'_>) -> bool {
        let mut has_come = false;
        for signal in &mut self.0 {
            while let Poll::Ready(Some(())) = signal.poll_recv(task) {
                has_come = true;
            }
        }
        if has_come {
            super::systemd::notify("STOPPING=1");
        }
        has_come
    }
}
