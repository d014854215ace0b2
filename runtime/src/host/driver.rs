//! What joins the kernel to sockets.

use std::net::SocketAddr;
use std::task;

use crate::kernel::{Kernel, Product};
use crate::types::refusal::StartError;
use crate::types::time::{Time, earliest};

/// A feature that does I/O, with the settings `S`. `L` is the stack of layers that its
/// sockets pass through.
pub trait Open<S, L> {
    /// What does the I/O.
    type Driver;

    /// Binds the listeners, or whatever else the driver needs. The store is open by now.
    fn open(&mut self, settings: &S, sockets: &L) -> Result<Self::Driver, StartError>;
}

/// A feature that stands between the listeners and their sockets, as TLS does.
#[cfg(any(feature = "threads", feature = "tls"))]
pub trait Layer<Inner> {
    /// The stack with this layer on top.
    type Stack;

    /// Puts the layer on `inner`, and starts whatever the layer runs on.
    fn layer(&self, inner: Inner) -> Result<Self::Stack, StartError>;
}

/// The bottom of a stack of layers: TCP as it is.
#[derive(Clone, Copy)]
pub struct Plain;

/// Whether a [`Driver`] needs another turn without being woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// It does not.
    Done,
    /// It does.
    Left,
}

/// The I/O of a feature. A turn of the loop takes input from every driver, and then has every driver
/// give its output. No method may block.
pub trait Driver<P: Product> {
    /// Hands the kernel what has arrived, and has `task` woken when more does.
    fn take_input(&mut self, kernel: &mut Kernel<P>, task: &mut task::Context<'_>);

    /// Writes what the turn has produced.
    fn give_output(&mut self, kernel: &mut Kernel<P>) -> Work;

    /// Whether the drivers that gave their output after it have left its feature more to do. The
    /// loop then neither sleeps nor ends.
    fn has_work(&self, _kernel: &mut Kernel<P>) -> bool {
        false
    }

    /// When it needs a turn even if nothing arrives.
    fn deadline(&self) -> Option<Time>;

    /// Stops taking on new clients and new responsibilities.
    fn begin_drain(&mut self, kernel: &mut Kernel<P>);

    /// Whether all its output has been written.
    fn is_flushed(&self, kernel: &mut Kernel<P>) -> bool;

    /// Whether all its connections are gone.
    fn is_closed(&self) -> bool;

    /// Why it can no longer serve. The broker then stops in good order, and reports this.
    fn failure(&self) -> Option<&StartError> {
        None
    }

    /// Where it listens.
    fn addresses(&self) -> Vec<SocketAddr> {
        Vec::new()
    }
}

impl<P: Product, A: Driver<P>, B: Driver<P>> Driver<P> for (A, B) {
    fn take_input(&mut self, kernel: &mut Kernel<P>, task: &mut task::Context<'_>) {
        self.0.take_input(kernel, task);
        self.1.take_input(kernel, task);
    }

    fn give_output(&mut self, kernel: &mut Kernel<P>) -> Work {
        self.0.give_output(kernel).max(self.1.give_output(kernel))
    }

    fn has_work(&self, kernel: &mut Kernel<P>) -> bool {
        self.0.has_work(kernel) || self.1.has_work(kernel)
    }

    fn deadline(&self) -> Option<Time> {
        earliest(self.0.deadline(), self.1.deadline())
    }

    fn begin_drain(&mut self, kernel: &mut Kernel<P>) {
        self.0.begin_drain(kernel);
        self.1.begin_drain(kernel);
    }

    fn is_flushed(&self, kernel: &mut Kernel<P>) -> bool {
        self.0.is_flushed(kernel) && self.1.is_flushed(kernel)
    }

    fn is_closed(&self) -> bool {
        self.0.is_closed() && self.1.is_closed()
    }

    fn failure(&self) -> Option<&StartError> {
        self.0.failure().or(self.1.failure())
    }

    fn addresses(&self) -> Vec<SocketAddr> {
        [self.0.addresses(), self.1.addresses()].concat()
    }
}
