//! Which web pages may use the broker.
//!
//! CORS only keeps a page from reading a response: a browser sends a form, or asks for an image,
//! wherever a page tells it to. So the broker itself refuses what a page may not do.

use std::net::IpAddr;

use hyper::header::{self, HeaderValue};
use hyper::{HeaderMap, StatusCode};

use super::problem::Problem;
use super::response::{self, Response};
use super::text;
use crate::host::origins::Origins;
use crate::types::connect_request::Credentials;

/// The media types that a page can send anywhere without a preflight.
const SIMPLE_TYPES: [&str; 3] =
    ["application/x-www-form-urlencoded", "multipart/form-data", "text/plain"];

/// What has made a request.
#[derive(Debug, PartialEq, Eq)]
enum Source<'a> {
    /// A program, a person, or a page of the broker's own origin.
    Own,
    Page(&'a str),
    /// A page that does not say where it is from.
    Hidden,
}

impl<'a> Source<'a> {
    fn of(headers: &'a HeaderMap) -> Self {
        let site = text::header(headers, "sec-fetch-site");
        if matches!(site, Some("same-origin" | "none")) {
            return Self::Own;
        }
        let referrer = || text::header(headers, header::REFERER).map(origin_of);
        let host = text::header(headers, header::HOST).unwrap_or_default();
        let is_own = |origin: &str| authority_of(origin).eq_ignore_ascii_case(host);
        match text::header(headers, header::ORIGIN).or_else(referrer) {
            Some(origin) if site.is_none() && is_own(origin) => Self::Own,
            Some(origin) => Self::Page(origin),
            None if site.is_some() => Self::Hidden,
            None => Self::Own,
        }
    }
}

/// Refuses a request that a page has made, unless its origin is allowed.
pub(super) fn check_origin(
    origins: &Origins,
    headers: &HeaderMap,
    credentials: &Credentials,
) -> Result<(), Problem> {
    let is_ambient = matches!(credentials, Credentials::Password(_) | Credentials::Certificate);
    match (Source::of(headers), origins) {
        (Source::Own, _) => Ok(()),
        // A browser adds these by itself, so any page could act as the person who visits it.
        (_, Origins::All) if is_ambient && !has_had_preflight(headers) => Err(forbidden(
            "where `http.origins` is `*`, a page must use a token: name its origin to let it use \
             a password or a certificate",
        )),
        (_, Origins::All) => Ok(()),
        (Source::Page(origin), _) if origins.allow(origin) => Ok(()),
        (Source::Page(origin), _) => {
            Err(forbidden(format!("the origin `{origin:.200}` is not in `http.origins`")))
        }
        (Source::Hidden, _) => Err(hidden()),
    }
}

/// Over plain HTTP, a page can have a browser make a GET that bears no sign of the page at all.
pub(super) fn check_browser_get(origins: &Origins, headers: &HeaderMap) -> Result<(), Problem> {
    let agent = text::header(headers, header::USER_AGENT).unwrap_or_default();
    let is_hidden = agent.starts_with("Mozilla/") && !names_source(headers);
    if is_hidden && *origins != Origins::All { Err(hidden()) } else { Ok(()) }
}

/// Refuses a host name that anyone could have pointed at this machine, to make the broker look
/// like a page's own origin. On another machine, a program or a person may use any name.
pub(super) fn check_host(
    origins: &Origins,
    headers: &HeaderMap,
    peer: IpAddr,
) -> Result<(), Problem> {
    let is_typed_in = text::header(headers, "sec-fetch-site") == Some("none");
    if !peer.to_canonical().is_loopback() && (is_typed_in || !names_source(headers)) {
        return Ok(());
    }
    let (Origins::Only(allowed), Some(host)) = (origins, text::header(headers, header::HOST))
    else {
        return Ok(());
    };
    let name = name_of(host).to_ascii_lowercase();
    // A page that is listed may call the broker by any name, and is no rebound one.
    let is_listed = text::header(headers, header::ORIGIN).is_some_and(|it| origins.allow(it));
    let is_safe = is_listed
        || name == "localhost"
        || name.ends_with(".localhost")
        || name.parse::<IpAddr>().is_ok()
        || allowed.iter().any(|origin| name_of(authority_of(origin)) == name);
    if is_safe {
        return Ok(());
    }
    Err(forbidden(format!(
        "without credentials, `Host` must be localhost, an IP address or the host of one of \
         `http.origins`, and not `{name:.200}`"
    )))
}

/// The answer to the preflight of an allowed origin.
pub(super) fn preflight(headers: &HeaderMap, methods: &'static str) -> Response {
    let mut response = response::no_content();
    response::add(&mut response, header::ALLOW, methods);
    response::add(&mut response, header::ACCESS_CONTROL_ALLOW_METHODS, methods);
    response::add(&mut response, header::ACCESS_CONTROL_MAX_AGE, "600");
    // No list could name every `ce-*` header.
    if let Some(asked) = headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    response
}

/// Lets a page of an allowed origin read `response`.
pub(super) fn share(origins: &Origins, origin: Option<&HeaderValue>, response: &mut Response) {
    response::add(response, header::VARY, "origin");
    let is_allowed = |origin: &&HeaderValue| origin.to_str().is_ok_and(|it| origins.allow(it));
    let Some(origin) = origin.filter(is_allowed) else { return };
    if *origins == Origins::All {
        response::add(response, header::ACCESS_CONTROL_ALLOW_ORIGIN, "*");
    } else {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        response::add(response, header::ACCESS_CONTROL_ALLOW_CREDENTIALS, "true");
    }
    response::add(response, header::ACCESS_CONTROL_EXPOSE_HEADERS, "retry-after");
}

fn names_source(headers: &HeaderMap) -> bool {
    ["origin", "referer", "sec-fetch-site"].iter().any(|it| headers.contains_key(*it))
}

/// After a preflight that was answered with `*`, a browser adds no credentials of its own.
fn has_had_preflight(headers: &HeaderMap) -> bool {
    let media_type = text::header(headers, header::CONTENT_TYPE).unwrap_or_default();
    let media_type = media_type.to_ascii_lowercase();
    !media_type.is_empty() && !SIMPLE_TYPES.iter().any(|simple| media_type.contains(simple))
}

fn hidden() -> Problem {
    forbidden(
        "a browser's request must come from a page that names its origin, as `EventSource` does",
    )
}

fn forbidden(detail: impl Into<String>) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, detail)
}

/// `https://a.example:8443`, of a URL.
fn origin_of(url: &str) -> &str {
    url.match_indices('/').nth(2).map_or(url, |(path, _)| &url[..path])
}

/// `a.example:8443`, of an origin. That of `null` is no host's.
fn authority_of(origin: &str) -> &str {
    origin.split_once("://").map_or("/", |(_, authority)| authority)
}

/// `a.example` or `::1`, of an authority.
fn name_of(authority: &str) -> &str {
    match authority.strip_prefix('[') {
        Some(address) => address.split(']').next(),
        None => authority.split(':').next(),
    }
    .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rebound_page_is_refused_on_any_machine_and_a_program_on_another_is_not() {
        let origins = Origins::parse("https://app.example").unwrap();
        let passes = |origin: Option<&'static str>| {
            let mut headers = HeaderMap::new();
            headers.insert(header::HOST, HeaderValue::from_static("other.example:8080"));
            headers.extend(origin.map(|it| (header::ORIGIN, HeaderValue::from_static(it))));
            check_host(&origins, &headers, IpAddr::from([192, 0, 2, 1])).is_ok()
        };
        assert!(!passes(Some("http://other.example:8080")));
        assert!(passes(None) && passes(Some("https://app.example")));
    }
}
