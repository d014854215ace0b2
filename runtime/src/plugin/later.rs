//! Answers that a plug-in may give after its call has returned.

use std::pin::Pin;

/// A value that is known now, or that a task will give.
///
/// The task runs on the broker's thread, inside its Tokio runtime. It need not be `Send`, and must
/// not block.
#[must_use]
pub struct Later<T>(pub(crate) State<T>);

pub(crate) enum State<T> {
    Known(T),
    Pending(Pin<Box<dyn Future<Output = T>>>),
}

impl<T> Later<T> {
    /// The value that `task` gives.
    pub fn new(task: impl Future<Output = T> + 'static) -> Self {
        Self(State::Pending(Box::pin(task)))
    }

    /// A value that needs no waiting.
    pub fn now(value: T) -> Self {
        Self(State::Known(value))
    }
}

impl<T: 'static> IntoFuture for Later<T> {
    type Output = T;
    type IntoFuture = Pin<Box<dyn Future<Output = T>>>;

    fn into_future(self) -> Self::IntoFuture {
        match self.0 {
            State::Known(value) => Box::pin(std::future::ready(value)),
            State::Pending(task) => task,
        }
    }
}
