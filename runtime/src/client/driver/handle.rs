//! How a client's handles talk to the task that serves its connection.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};

use super::Interest;
use crate::client::inbox::{Inbox, Inboxes};
use crate::client::message::Outgoing;
use crate::client::{Error, Message, State};

pub enum Order {
    Publish(Outgoing, Answer<()>),
    Call(Outgoing, Answer<Message>),
    Subscribe(Interest, Arc<Inbox>, Answer<()>),
    Unsubscribe(Arc<Inbox>, Answer<()>),
    DiscardUnclaimed,
    Disconnect(Answer<()>),
}

/// Where an order's outcome goes. If it is dropped, the asker learns why the client has closed.
pub struct Answer<T> {
    to: oneshot::Sender<Result<T, Error>>,
    _place: Option<OwnedSemaphorePermit>,
}

impl<T> Answer<T> {
    pub fn unwanted() -> Self {
        Self { to: oneshot::channel().0, _place: None }
    }

    /// Keeps a place taken until it is given, even if the asker has stopped waiting.
    pub fn holding(self, place: OwnedSemaphorePermit) -> Self {
        Self { _place: Some(place), ..self }
    }

    pub fn is_wanted(&self) -> bool {
        !self.to.is_closed()
    }

    pub fn give(self, outcome: Result<T, Error>) {
        _ = self.to.send(outcome);
    }
}

pub struct Handle {
    pub client_id: String,
    pub timeout: Duration,
    pub state: watch::Receiver<State>,
    /// The places of unanswered publishes. They and the next are what bounds `orders`.
    pub publishes: Arc<Semaphore>,
    /// The places of unanswered commands.
    pub commands: Arc<Semaphore>,
    pub inboxes: Arc<Inboxes>,
    pub(super) orders: mpsc::UnboundedSender<Order>,
}

impl Handle {
    pub fn tell(&self, order: Order) {
        _ = self.orders.send(order);
    }

    pub async fn ask<T>(&self, order: impl FnOnce(Answer<T>) -> Order) -> Result<T, Error> {
        let (to, outcome) = oneshot::channel();
        self.tell(order(Answer { to, _place: None }));
        outcome.await.unwrap_or_else(|_| Err(self.why_closed()))
    }

    pub async fn place_among(
        &self,
        places: &Arc<Semaphore>,
    ) -> Result<OwnedSemaphorePermit, Error> {
        Arc::clone(places).acquire_owned().await.map_err(|_| self.why_closed())
    }

    fn why_closed(&self) -> Error {
        match &*self.state.borrow() {
            State::Closed(why) => why.clone(),
            _ => Error::Closed,
        }
    }
}
