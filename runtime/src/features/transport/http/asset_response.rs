//! The responses that serve the files of a page.

use hyper::{StatusCode, header};

use super::assets::Asset;
use super::response::{self, Response};

/// The page runs only its own files, talks only to the broker, and cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

impl Asset {
    pub(super) fn response(&self) -> Response {
        let media_type = match self.path.rsplit_once('.') {
            Some((_, "js")) => "text/javascript; charset=utf-8",
            Some((_, "css")) => "text/css; charset=utf-8",
            _ => "text/html; charset=utf-8",
        };
        let mut response = response::whole(StatusCode::OK, media_type, self.text.to_owned());
        response::add(&mut response, header::CONTENT_SECURITY_POLICY, POLICY);
        response
    }
}

/// Sends a browser from `/console` to `/console/`, wherever a proxy has put those.
pub(super) fn redirect() -> Response {
    let mut response = response::no_content();
    *response.status_mut() = StatusCode::FOUND;
    response::add(&mut response, header::LOCATION, "console/");
    response
}
