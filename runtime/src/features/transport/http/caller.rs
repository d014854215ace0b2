//! A request's connection to the kernel, as its task sees it.

use std::cell::RefMut;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use bytes::Bytes;
use tokio::sync::mpsc::UnboundedSender;

use super::calls::{Call, Publication, Subscriptions, Work};
use super::client::Client;
use super::transport::{Link, SharedLink};
use crate::plugin::{Answer, Outcome};
use crate::types::connect_request::ConnectRequest;
use crate::types::event::SharedEvent;
use crate::types::refusal::Refusal;

/// Dropping it frees the connection, which is how a client that goes away ends what it began.
pub(super) struct Caller {
    link: SharedLink,
    calls: UnboundedSender<Call>,
}

impl Caller {
    pub async fn connect(
        client: &Client,
        connect_request: ConnectRequest,
    ) -> Result<Self, Refusal> {
        let caller = Self { link: Rc::default(), calls: client.site.calls.clone() };
        caller.link().task = client.task.get().cloned();
        caller.call(Work::Connect(connect_request));
        caller.answer().await.map(|_| caller)
    }

    /// Publishes events, and gives the position and refusal of each that was not taken.
    pub async fn publish(&self, publication: Publication) -> Vec<(usize, Refusal)> {
        let count = publication.messages.len();
        self.call(Work::Publish(publication));
        let mut refused = Vec::new();
        for position in 0..count {
            refused.extend(self.answer().await.err().map(|refusal| (position, refusal)));
        }
        refused
    }

    /// Returns once all subscriptions stand, or with the first refusal.
    pub async fn subscribe(&self, subscriptions: Subscriptions) -> Result<(), Refusal> {
        let count = subscriptions.topics.len();
        self.call(Work::Subscribe(subscriptions, 0));
        for _ in 0..count {
            self.answer().await?;
        }
        Ok(())
    }

    /// Runs a command, and gives its reply, error or not.
    pub async fn run(&self, name: &str, request: Bytes) -> Result<SharedEvent, Refusal> {
        self.call(Work::Run { topic: ["$cmd/", name].concat(), request });
        match self.answer().await? {
            Outcome::Replied(reply) => Ok(reply),
            _ => Err(Refusal::failed("the command gave no reply")),
        }
    }

    /// The next bytes of its stream.
    pub fn take_unsent(&self) -> Option<Bytes> {
        let feed = &mut self.link().feed;
        let chunk = feed.take();
        if feed.take_room() {
            self.call(Work::Resume);
        }
        chunk
    }

    /// Returns once hyper has taken most of its stream. Hyper's task is the one that polls this, and
    /// comes back for as long as there are bytes, so nothing needs to wake it.
    pub async fn nearly_all_sent(&self) {
        poll_fn(|_| if self.link().feed.is_short() { Poll::Ready(()) } else { Poll::Pending })
            .await;
    }

    /// The transport borrows it too, so it must not be held over an `await`.
    pub fn link(&self) -> RefMut<'_, Link> {
        self.link.borrow_mut()
    }

    fn call(&self, work: Work) {
        // The driver goes only with the runtime, and this task with it.
        _ = self.calls.send(Call::Request(Rc::clone(&self.link), work));
    }

    async fn answer(&self) -> Answer {
        poll_fn(|task| {
            let mut link = self.link();
            let answer = link.answers.pop_front().or_else(|| link.closed.clone().map(Err));
            if answer.is_none() {
                link.waker = Some(task.waker().clone());
            }
            answer.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.call(Work::Free);
    }
}
