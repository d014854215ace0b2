//! Starting the kernel.

use std::task::Waker;

use super::{Kernel, Product};
use crate::plugin::Lifecycle;
use crate::types::refusal::Refusal;

impl<P: Product> Kernel<P> {
    /// Opens the store, and takes up what it holds. It comes before any client, and may block.
    pub fn start(&mut self) -> Result<(), Refusal> {
        #[cfg(feature = "_store")]
        self.open_store()?;
        self.notify(&Lifecycle::Recovered);
        self.notify(&Lifecycle::Started);
        self.settle();
        Ok(())
    }

    /// Has `waker` woken when another thread has finished something, for [`advance`](Self::advance).
    pub fn wake_with(&mut self, waker: &Waker) {
        self.cx.storage.wake_with(waker);
        self.cx.waker.clone_from(waker);
    }
}
