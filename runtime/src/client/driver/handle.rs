//! How a client's handles talk to the task that serves its connection.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};

use super::SubscriptionRequest;
use crate::client::inbox::{Inbox, Inboxes};
use crate::client::message::Outgoing;
use crate::client::{Error, Message, State};

pub enum Request {
    Publish(Outgoing, Responder<()>),
    Call(Outgoing, Responder<Message>),
    Subscribe(SubscriptionRequest, Arc<Inbox>, Responder<()>),
    Unsubscribe(Arc<Inbox>, Responder<()>),
    DiscardUnclaimed,
    Disconnect(Responder<()>),
}

/// Where a request's result goes. If it is dropped, the caller learns why the client has closed.
pub struct Responder<T> {
    sender: oneshot::Sender<Result<T, Error>>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl<T> Responder<T> {
    pub fn detached() -> Self {
        Self { sender: oneshot::channel().0, _permit: None }
    }

    /// Holds a permit until the result is sent, even if the caller has stopped waiting.
    pub fn holding(self, permit: OwnedSemaphorePermit) -> Self {
        Self { _permit: Some(permit), ..self }
    }

    pub fn is_awaited(&self) -> bool {
        !self.sender.is_closed()
    }

    pub fn send(self, outcome: Result<T, Error>) {
        _ = self.sender.send(outcome);
    }
}

pub struct Handle {
    pub client_id: String,
    pub timeout: Duration,
    pub state: watch::Receiver<State>,
    /// Permits for unanswered publishes. These and `commands` bound `requests`.
    pub publishes: Arc<Semaphore>,
    /// Permits for unanswered commands.
    pub commands: Arc<Semaphore>,
    pub inboxes: Arc<Inboxes>,
    pub(super) requests: mpsc::UnboundedSender<Request>,
}

impl Handle {
    pub fn send(&self, request: Request) {
        _ = self.requests.send(request);
    }

    pub async fn request<T>(
        &self,
        request: impl FnOnce(Responder<T>) -> Request,
    ) -> Result<T, Error> {
        let (sender, outcome) = oneshot::channel();
        self.send(request(Responder { sender, _permit: None }));
        outcome.await.unwrap_or_else(|_| Err(self.why_closed()))
    }

    pub async fn acquire(&self, permits: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Error> {
        Arc::clone(permits).acquire_owned().await.map_err(|_| self.why_closed())
    }

    fn why_closed(&self) -> Error {
        match &*self.state.borrow() {
            State::Closed(why) => why.clone(),
            _ => Error::Closed,
        }
    }
}
