//! Reading a request's body, within its limits of size and time.

use std::error::Error;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body_util::{LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use tokio::time::timeout;

use super::caller::Caller;
use super::client::Client;
use super::memory::Reservation;
use super::problem::Problem;
use crate::types::refusal::Refusal;

/// Reads a body of at most `limit` bytes. `rule` says what sets that.
pub(super) async fn read_body(
    client: &Client,
    caller: &Caller,
    body: Incoming,
    (limit, rule): (u64, &str),
) -> Result<Bytes, Problem> {
    let too_large = || {
        let detail = format!("the body is larger than {rule}, which is {limit} bytes");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
    };
    if body.size_hint().lower() > limit {
        return Err(too_large());
    }
    let most = body.size_hint().upper().unwrap_or(limit) as usize;
    let body = Limited::new(body, limit as usize);
    let reading = timeout(client.site.settings.timeout, gather(client, caller, body, most));
    match client.site.unless_stopping(reading).await? {
        Ok(Ok(Some(bytes))) => Ok(bytes),
        Ok(Ok(None)) => {
            Err(Refusal::limit("the bodies under way take their share of `limits.memory`").into())
        }
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::invalid(format!("the body is broken: {error}"))),
        Err(_) => {
            let detail = "the body has not come within `http.timeout`";
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, detail))
        }
    }
}

/// Copies each chunk as it comes: kept, a chunk of one byte would hold on to a whole read buffer.
/// It gives `None` if there is no memory for the body, which has at `most` so many bytes.
async fn gather(
    client: &Client,
    caller: &Caller,
    mut body: Limited<Incoming>,
    most: usize,
) -> Result<Option<Bytes>, Box<dyn Error + Send + Sync>> {
    let mut bytes = Vec::new();
    let mut next = |task: &mut Context<'_>| match Pin::new(&mut body).poll_frame(task) {
        // Hyper hands over all that it has before it reads again, so the rest will never come.
        Poll::Pending if client.has_sent_all.get() => {
            Poll::Ready(Some(Err("it ends early".into())))
        }
        polled => polled,
    };
    while let Some(frame) = poll_fn(&mut next).await {
        let chunk = frame?.into_data().unwrap_or_default();
        let length = bytes.len() + chunk.len();
        if length > bytes.capacity() {
            let capacity = (2 * length).min(most).max(length);
            let mut link = caller.link();
            let room =
                link.body.get_or_insert_with(|| Reservation::new(&client.site.memory.bodies));
            if !room.grow_to(capacity as u64) {
                return Ok(None);
            }
            bytes.reserve_exact(capacity - bytes.len());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes.into()))
}
