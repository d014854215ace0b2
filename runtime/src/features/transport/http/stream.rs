//! The body of a stream of events.

use std::convert::Infallible;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame};
use tokio::time::{Instant, Sleep, sleep};

use super::caller::Caller;
use super::client::Client;
use super::mailbox::Follower;
use super::site::Site;
use super::transport::Role;
use crate::kernel::WRITE_PER_TURN;
use crate::types::refusal::{Cause, Refusal};

const HEARTBEAT: &[u8] = b":\n\n";

/// Hyper polls it only while the client keeps up, and drops it when the client has gone.
pub(super) struct EventStream {
    caller: Rc<Caller>,
    /// What the log calls its client.
    who: String,
    /// Reads the mailbox, and ends with the reason why it cannot go on.
    follower: Option<Pin<Box<dyn Future<Output = Refusal>>>>,
    site: Rc<Site>,
    silence: Pin<Box<Sleep>>,
    has_begun: bool,
    has_ended: bool,
    /// Whether other tasks come first, before its next chunk.
    must_yield: bool,
}

impl EventStream {
    pub fn new(client: &Client, caller: Rc<Caller>, follower: Option<Follower>) -> Self {
        caller.link().role = if follower.is_some() { Role::Follower } else { Role::Stream };
        let site = Rc::clone(&client.site);
        let follower = follower.map(|follower| Box::pin(follower.run()) as _);
        let who = match caller.link().identity.user() {
            Some(user) => format!("user {user:?} at {}", client.address),
            None => format!("the client at {}", client.address),
        };
        log::info!("http: {who} opened a stream");
        let silence = Box::pin(sleep(site.settings.heartbeat));
        Self {
            caller,
            who,
            follower,
            site,
            silence,
            has_begun: false,
            has_ended: false,
            must_yield: false,
        }
    }

    fn poll_chunk(&mut self, task: &mut Context<'_>) -> Poll<Option<Bytes>> {
        if !std::mem::replace(&mut self.has_begun, true) {
            // Some proxies and browsers wait for a body before they pass on the headers.
            return Poll::Ready(Some(Bytes::from_static(HEARTBEAT)));
        }
        if !self.has_ended
            && let Poll::Ready(why) = self.poll_end(task)
        {
            self.end(&why);
        }
        match self.caller.take_unsent() {
            None if !self.has_ended => {
                self.caller.link().waker = Some(task.waker().clone());
                ready!(self.silence.as_mut().poll(task));
                Poll::Ready(Some(Bytes::from_static(HEARTBEAT)))
            }
            chunk => Poll::Ready(chunk),
        }
    }

    /// Once all streams have written much in one turn, they take turns at a chunk each, unless
    /// their client could lose events for that.
    fn count(&mut self, bytes: usize) {
        let Site { streamed, settings, .. } = &*self.site;
        streamed.update(|sum| sum.saturating_add(bytes));
        self.must_yield = streamed.get() >= WRITE_PER_TURN
            && (self.caller.link().feed.backlog() as u64) < settings.send_buffer / 4;
    }

    fn poll_end(&mut self, task: &mut Context<'_>) -> Poll<Refusal> {
        if let Some(why) = self.caller.link().closed.clone() {
            return Poll::Ready(why);
        }
        self.follower.as_mut().map_or(Poll::Pending, |follower| follower.as_mut().poll(task))
    }

    fn end(&mut self, why: &Refusal) {
        let level =
            if why.cause() == Cause::Stopping { log::Level::Debug } else { log::Level::Warn };
        log::log!(level, "http: ended the stream of {}: {why}", self.who);
        self.has_ended = true;
        self.caller.link().feed.report_end(why);
    }
}

impl Drop for EventStream {
    fn drop(&mut self) {
        if !self.has_ended {
            log::info!("http: the stream of {} ended with its connection", self.who);
        }
    }
}

impl Body for EventStream {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let stream = self.get_mut();
        if std::mem::take(&mut stream.must_yield) {
            task.waker().wake_by_ref();
            return Poll::Pending;
        }
        let chunk = ready!(stream.poll_chunk(task));
        stream.count(chunk.as_ref().map_or(0, Bytes::len));
        stream.silence.as_mut().reset(Instant::now() + stream.site.settings.heartbeat);
        Poll::Ready(chunk.map(|chunk| Ok(Frame::data(chunk))))
    }
}
