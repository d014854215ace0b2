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

use super::client::Client;
use super::problem::Problem;

/// Reads a body of at most `limit` bytes. `rule` says what sets that.
pub(super) async fn read_body(
    client: &Client,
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
    let body = Limited::new(body, limit as usize);
    let reading = timeout(client.site.settings.timeout, gather(client, body));
    match client.site.unless_stopping(reading).await? {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::invalid(format!("the body is broken: {error}"))),
        Err(_) => {
            let detail = "the body has not come within `http.timeout`";
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, detail))
        }
    }
}

/// Copies each chunk as it comes: kept, a chunk of one byte would hold on to a whole read buffer.
async fn gather(
    client: &Client,
    mut body: Limited<Incoming>,
) -> Result<Bytes, Box<dyn Error + Send + Sync>> {
    let mut bytes = Vec::new();
    let mut next = |task: &mut Context<'_>| match Pin::new(&mut body).poll_frame(task) {
        // Hyper hands over all that it has before it reads again, so the rest will never come.
        Poll::Pending if client.has_sent_all.get() => {
            Poll::Ready(Some(Err("it ends early".into())))
        }
        polled => polled,
    };
    while let Some(frame) = poll_fn(&mut next).await {
        bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
    }
    Ok(bytes.into())
}
