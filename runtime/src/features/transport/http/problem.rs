//! Refusals as statuses, and as the problem documents of RFC 9457.

use std::fmt::Write;

use hyper::{StatusCode, header};

use super::response::{self, Response};
use crate::types::json_text::write_string;
use crate::types::refusal::{Cause, Refusal};

const CHALLENGES: [&str; 2] =
    [r#"Basic realm="broker", charset="UTF-8""#, r#"Bearer realm="broker""#];
/// With `Basic`, a browser would ask its user for a password each time that a page's token expires.
const TOKEN_CHALLENGES: [&str; 1] = [r#"Bearer realm="broker", error="invalid_token""#];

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

    pub(super) fn into_response(self) -> Response {
        let Self { status, detail, refused, is_of_token } = self;
        let (title, code) = (status.canonical_reason().unwrap_or_default(), status.as_u16());
        let mut json =
            format!(r#"{{"type":"about:blank","title":"{title}","status":{code},"detail":"#);
        write_string(&mut json, &detail);
        if !refused.is_empty() {
            _ = write!(json, r#","refused":{refused:?}"#);
        }
        let mut response = response::whole(status, "application/problem+json", json + "}");
        if status == StatusCode::UNAUTHORIZED {
            for challenge in if is_of_token { &TOKEN_CHALLENGES[..] } else { &CHALLENGES } {
                response::add(&mut response, header::WWW_AUTHENTICATE, challenge);
            }
        }
        response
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
        | Cause::UnknownMethod
        | Cause::Lacks(_)
        | Cause::Unavailable => StatusCode::BAD_REQUEST,
        Cause::NotAuthorized | Cause::Denied => StatusCode::FORBIDDEN,
        Cause::Limit => StatusCode::TOO_MANY_REQUESTS,
        Cause::Failed | Cause::TimedOut | Cause::TakenOver | Cause::Stopping => {
            StatusCode::SERVICE_UNAVAILABLE
        }
    }
}
