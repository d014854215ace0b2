//! Why a request is refused, and with which status.

use hyper::StatusCode;

use crate::types::refusal::{Cause, Refusal};

/// Why a request is not served.
#[derive(Debug)]
pub struct Problem {
    pub(super) status: StatusCode,
    pub(super) detail: String,
    /// Of a batch, the positions of the events that were not published.
    pub(super) refused: Vec<usize>,
    /// Whether it is a token that is refused.
    pub(super) is_of_token: bool,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), refused: Vec::new(), is_of_token: false }
    }

    pub(super) fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::new(status_of(refusal.cause()), refusal.message())
    }
}

/// The status of a refusal to a client that has been let in.
pub(super) fn status_of(cause: Cause) -> StatusCode {
    match cause {
        Cause::Malformed
        | Cause::Protocol
        | Cause::Invalid
        | Cause::ReservedTopic
        | Cause::Lacks(_)
        | Cause::Unavailable => StatusCode::BAD_REQUEST,
        Cause::NotAuthorized | Cause::Denied => StatusCode::FORBIDDEN,
        Cause::Limit => StatusCode::TOO_MANY_REQUESTS,
        Cause::Failed | Cause::TimedOut | Cause::TakenOver | Cause::Stopping => {
            StatusCode::SERVICE_UNAVAILABLE
        }
    }
}
