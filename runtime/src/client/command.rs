//! Commands.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::check::check_topic;
use super::driver::{Handle, Request};
use super::message::Outgoing;
use super::{Client, Error, Pending};

impl<P> Client<P> {
    /// Runs the command `name`, and reads its reply as an `R`. The request becomes a JSON object,
    /// and `&()` is the empty one.
    pub fn command<R: DeserializeOwned>(&self, name: &str, request: &impl Serialize) -> Call<R> {
        Call::new(&self.handle, name, request)
    }
}

/// A command, which is sent when this is awaited, and never twice.
#[must_use = "no command is sent until this is awaited"]
pub struct Call<R> {
    handle: Arc<Handle>,
    request: Result<Outgoing, Error>,
    timeout: Duration,
    reply: PhantomData<fn() -> R>,
}

impl<R> Call<R> {
    pub(super) fn new(handle: &Arc<Handle>, name: &str, request: &impl Serialize) -> Self {
        let topic = ["$cmd/", name].concat();
        let request = check_topic(&topic).and_then(|()| match serde_json::to_vec(request) {
            Ok(json) if json == b"null" => Ok(Outgoing::new(topic, Vec::new())),
            Ok(json) => Ok(Outgoing::new(topic, json)),
            Err(error) => Err(Error::invalid(format!("the request has no JSON: {error}"))),
        });
        Self { handle: Arc::clone(handle), request, timeout: handle.timeout, reply: PhantomData }
    }

    /// Waits this long for the reply, in place of the client's time-out.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

impl<R: DeserializeOwned> IntoFuture for Call<R> {
    type Output = Result<R, Error>;
    type IntoFuture = Pending<R>;

    fn into_future(self) -> Pending<R> {
        let Self { handle, request, timeout, .. } = self;
        Box::pin(async move {
            let exchange = async {
                let request = request?;
                let permit = handle.acquire(&handle.commands).await?;
                handle.request(|responder| Request::Call(request, responder.holding(permit))).await
            };
            let reply =
                tokio::time::timeout(timeout, exchange).await.or(Err(Error::TimedOut))??;
            let error = &reply.json::<Value>()?["error"];
            match (error["code"].as_str(), error["message"].as_str()) {
                (Some(code), Some(message)) => {
                    Err(Error::Command { code: code.into(), message: message.into() })
                }
                _ => reply.json(),
            }
        })
    }
}

impl<R> fmt::Debug for Call<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
