//! Responses, and their two kinds of body.

use std::fmt::Write;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::StatusCode;
use hyper::header::{self, HeaderName, HeaderValue};

use super::problem::Problem;
use super::stream::EventStream;
use crate::types::json_text::write_string;

pub(super) type Response = hyper::Response<Either<Full<Bytes>, EventStream>>;

pub(super) const JSON: &str = "application/json";

const CHALLENGES: [&str; 2] =
    [r#"Basic realm="broker", charset="UTF-8""#, r#"Bearer realm="broker""#];
/// With `Basic`, a browser would ask its user for a password each time that a page's token expires.
const TOKEN_CHALLENGES: [&str; 1] = [r#"Bearer realm="broker", error="invalid_token""#];

impl Problem {
    /// The problem document of RFC 9457.
    pub(super) fn into_response(self) -> Response {
        let Self { status, detail, refused, is_of_token } = self;
        let (title, code) = (status.canonical_reason().unwrap_or_default(), status.as_u16());
        let mut json =
            format!(r#"{{"type":"about:blank","title":"{title}","status":{code},"detail":"#);
        write_string(&mut json, &detail);
        if !refused.is_empty() {
            _ = write!(json, r#","refused":{refused:?}"#);
        }
        let mut response = whole(status, "application/problem+json", json + "}");
        if status == StatusCode::UNAUTHORIZED {
            for challenge in if is_of_token { &TOKEN_CHALLENGES[..] } else { &CHALLENGES } {
                add(&mut response, header::WWW_AUTHENTICATE, challenge);
            }
        }
        response
    }
}

pub(super) fn no_content() -> Response {
    let mut response = Response::new(Either::Left(Full::default()));
    *response.status_mut() = StatusCode::NO_CONTENT;
    response
}

pub(super) fn whole(status: StatusCode, media_type: &'static str, body: String) -> Response {
    let mut response = of_type(media_type, Either::Left(body.into()));
    *response.status_mut() = status;
    if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
        add(&mut response, header::RETRY_AFTER, "1");
    }
    response
}

pub(super) fn stream(events: EventStream) -> Response {
    let mut response = of_type("text/event-stream", Either::Right(events));
    // nginx would otherwise hold events back until its buffer is full.
    add(&mut response, HeaderName::from_static("x-accel-buffering"), "no");
    response
}

pub(super) fn add(response: &mut Response, name: HeaderName, value: &'static str) {
    response.headers_mut().append(name, HeaderValue::from_static(value));
}

fn of_type(media_type: &'static str, body: Either<Full<Bytes>, EventStream>) -> Response {
    let mut response = Response::new(body);
    add(&mut response, header::CONTENT_TYPE, media_type);
    add(&mut response, header::CACHE_CONTROL, "no-store");
    add(&mut response, header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    response
}
