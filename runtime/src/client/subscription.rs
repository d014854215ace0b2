//! A subscription, as a stream.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use tokio::task::coop;

use super::driver::{Handle, Request, Responder, SubscriptionRequest};
use super::inbox::Inbox;
use super::local_operator::LocalOperator;
use super::{Error, Message, Receipt};

/// Makes a stream's item of a message, or passes over it. Unless it takes the receipt, the message
/// is acknowledged.
pub(super) type Decoder<T> =
    Box<dyn Fn(Message, &mut Receipt) -> Option<Result<T, Error>> + Send + Sync>;

/// A stream of events. Dropping it unsubscribes.
///
/// An error is an item, and the stream goes on after [`Error::Payload`], [`Error::Lagged`] and
/// [`Error::Unclaimed`]. It ends when the client closes.
///
/// An event at QoS 1 or 2 is acknowledged when the stream gives it out, or with
/// [`manual_ack`](super::Subscribe::manual_ack) when the application says so. A persistent session
/// keeps it until then.
///
/// # When nobody reads it
///
/// Once its buffer is full, events at QoS 0 are dropped, and `Lagged` stands in their place. Events
/// at QoS 1 and 2 wait. Once the client has its [most](super::Options::receive_maximum) of them,
/// the broker holds back those of all its streams, and in the end treats it as a subscriber that
/// has fallen behind.
#[must_use = "dropping it unsubscribes"]
pub struct Subscription<T = Message> {
    handle: Arc<Handle>,
    request: SubscriptionRequest,
    operator: LocalOperator,
    decoder: Decoder<T>,
    inbox: Arc<Inbox>,
    /// Where the connection puts its events while it is active: `inbox`, or that of its operator.
    input: Option<Arc<Inbox>>,
}

impl<T> Subscription<T> {
    pub(super) fn new(
        handle: Arc<Handle>,
        request: SubscriptionRequest,
        operator: LocalOperator,
        decoder: Decoder<T>,
        buffer: usize,
    ) -> Self {
        let inbox = handle.inboxes.open(buffer);
        Self { handle, request, operator, decoder, inbox, input: None }
    }

    /// The next event. No event is lost if this is cancelled.
    pub async fn next(&mut self) -> Option<Result<T, Error>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }

    /// Unsubscribes until it is activated. What was on its way can still be read, and then the
    /// stream waits. An operator loses its state.
    pub async fn deactivate(&mut self) -> Result<(), Error> {
        let Some(input) = self.take_input() else { return Ok(()) };
        self.handle.request(|responder| Request::Unsubscribe(input, responder)).await
    }

    /// Subscribes again, unless it is active. Retained events are sent anew.
    pub async fn activate(&mut self) -> Result<(), Error> {
        if let Some(why) = self.inbox.ending() {
            return Err(why);
        }
        if self.input.is_some() {
            return Ok(());
        }
        let mut request = self.request.clone();
        let input = self.operator.start(&self.handle, &mut request, &self.inbox).await?;
        self.input = Some(Arc::clone(&input));
        let result =
            self.handle.request(|responder| Request::Subscribe(request, input, responder)).await;
        result.inspect_err(|_| _ = self.take_input())
    }

    /// What the broker has last warned of in granting its [`since`](super::Subscribe::since): above
    /// all, that the history does not reach back that far. It may also say so after a reconnection.
    pub fn warning(&self) -> Option<String> {
        self.request.since.as_ref()?.warning()
    }

    /// Whether it has been activated since it was last deactivated, and has not ended.
    pub fn is_active(&self) -> bool {
        self.input.is_some() && self.inbox.ending().is_none()
    }

    /// Lets its operator finish what has arrived, and returns the inbox that the connection knows it
    /// by.
    fn take_input(&mut self) -> Option<Arc<Inbox>> {
        let input = self.input.take()?;
        if !Arc::ptr_eq(&input, &self.inbox) {
            input.end(Error::Closed);
        }
        Some(input)
    }
}

impl<T> Stream for Subscription<T> {
    type Item = Result<T, Error>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            // A stream that is never empty must not starve the task that serves the connection.
            let turn = ready!(coop::poll_proceed(cx));
            let Some(item) = ready!(self.inbox.poll_next(cx)) else { return Poll::Ready(None) };
            turn.made_progress();
            let (message, mut receipt) = item?;
            let item = (self.decoder)(message, &mut receipt);
            receipt.ack();
            if let Some(item) = item {
                return Poll::Ready(Some(item));
            }
        }
    }
}

impl<T> Drop for Subscription<T> {
    fn drop(&mut self) {
        if let Some(input) = self.take_input() {
            input.abandon();
            self.handle.send(Request::Unsubscribe(input, Responder::detached()));
        }
        self.inbox.abandon();
    }
}

impl<T> fmt::Debug for Subscription<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription")
            .field("topic", &self.request.topic)
            .field("is_active", &self.is_active())
            .finish_non_exhaustive()
    }
}
