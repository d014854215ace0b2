//! Reading a request's body, within its limits of size and time.

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use tokio::time::timeout;

use super::connection::Client;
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
    let reading = timeout(client.site.settings.timeout, gather(Limited::new(body, limit as usize)));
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
async fn gather<B: Body<Data = Bytes> + Unpin>(mut body: B) -> Result<Bytes, B::Error> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
    }
    Ok(bytes.into())
}
