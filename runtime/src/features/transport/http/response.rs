//! Responses, and their two kinds of body.

use std::convert::Infallible;
use std::pin::Pin;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::StatusCode;
use hyper::body::Body;
use hyper::header::{self, HeaderName, HeaderValue};

/// A body that is written as it comes.
type Stream = Pin<Box<dyn Body<Data = Bytes, Error = Infallible>>>;

pub(super) type Response = hyper::Response<Either<Full<Bytes>, Stream>>;

pub(super) const JSON: &str = "application/json";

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

pub(super) fn stream(events: impl Body<Data = Bytes, Error = Infallible> + 'static) -> Response {
    let mut response = of_type("text/event-stream", Either::Right(Box::pin(events)));
    // nginx would otherwise hold events back until its buffer is full.
    add(&mut response, HeaderName::from_static("x-accel-buffering"), "no");
    response
}

pub(super) fn add(response: &mut Response, name: HeaderName, value: &'static str) {
    response.headers_mut().append(name, HeaderValue::from_static(value));
}

fn of_type(media_type: &'static str, body: Either<Full<Bytes>, Stream>) -> Response {
    let mut response = Response::new(body);
    add(&mut response, header::CONTENT_TYPE, media_type);
    add(&mut response, header::CACHE_CONTROL, "no-store");
    add(&mut response, header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    response
}
