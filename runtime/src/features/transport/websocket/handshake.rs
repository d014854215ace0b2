//! The HTTP request that opens a connection, and its answer.

use std::rc::Rc;

use tungstenite::Error;
use tungstenite::error::ProtocolError;
use tungstenite::handshake::machine::TryParse;
use tungstenite::handshake::server::{Request, create_response, write_response};
use tungstenite::http::header::{ORIGIN, SEC_WEBSOCKET_PROTOCOL};
use tungstenite::http::{HeaderValue, StatusCode};

use crate::host::origins::Origins;

/// Room for a browser's cookies.
const MAX_REQUEST: usize = 16 << 10;
/// The second is what older releases of Paho and MQTT.js ask for.
const SUBPROTOCOLS: [&str; 2] = ["mqtt", "mqttv3.1"];
/// So much of an origin is shown in the log.
const MAX_SHOWN: usize = 256;

/// A request that has yet to come in full.
pub struct Handshake {
    origins: Rc<Origins>,
    request: Vec<u8>,
}

/// A request that was granted.
pub struct Upgrade {
    /// The answer, as it is sent.
    pub response: Vec<u8>,
    /// How many bytes of the last input belong to the request. Frames follow.
    pub taken: usize,
}

/// A request that was not.
pub struct Rejection {
    status: StatusCode,
    pub(super) why: String,
}

impl Handshake {
    /// It will grant a page of these `origins`, and any client that is no page.
    pub fn new(origins: Rc<Origins>) -> Self {
        Self { origins, request: Vec::new() }
    }

    /// Takes more of the request, and answers once it is whole. `is_certified` says whether the
    /// client has shown a certificate.
    pub fn take(&mut self, input: &[u8], is_certified: bool) -> Result<Option<Upgrade>, Rejection> {
        let earlier = self.request.len();
        let input = &input[..input.len().min(MAX_REQUEST - earlier)];
        self.request.extend_from_slice(input);
        // Another protocol shows in the first bytes. After those, only a line's end can end it.
        if (earlier == 0 || input.contains(&b'\n'))
            && let Some((size, request)) = Request::try_parse(&self.request)?
        {
            let response = self.answer(&request, is_certified)?;
            return Ok(Some(Upgrade { response, taken: size.saturating_sub(earlier) }));
        }
        if self.request.len() == MAX_REQUEST {
            let status = StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE;
            return Err(Rejection::new(status, "the request is larger than 16 KiB"));
        }
        Ok(None)
    }

    fn answer(&self, request: &Request, is_certified: bool) -> Result<Vec<u8>, Rejection> {
        let mut response = create_response(request)?;
        for origin in request.headers().get_all(ORIGIN) {
            let origin = String::from_utf8_lossy(origin.as_bytes());
            if !is_made_up_by_library(&origin, request, &self.request) {
                self.check_page(&origin, is_certified)?;
            }
        }
        if let Some(name) = subprotocol(request)? {
            response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(name));
        }
        let mut bytes = Vec::new();
        write_response(&mut bytes, &response)?;
        Ok(bytes)
    }

    fn check_page(&self, origin: &str, is_certified: bool) -> Result<(), Rejection> {
        let flaw = match &*self.origins {
            // A browser shows it by itself, so any page could act as the person who visits it.
            Origins::All if is_certified => {
                "has a client certificate, for which `websocket.origins` must name it"
            }
            origins if origins.allow(origin) => return Ok(()),
            _ => "is not in `websocket.origins`",
        };
        let shown: String = origin.chars().take(MAX_SHOWN).collect();
        Err(Rejection::new(StatusCode::FORBIDDEN, format!("the origin {shown:?} {flaw}")))
    }
}

/// Libraries give the address that they have dialled as their origin, or `file://`. Behind a proxy
/// that address is not the `Host`. It is then known by its port, which most write even if it is the
/// default, or by how Paho for Python spells a header in the `raw` request. A page can have any such
/// origin too, but cannot keep its browser from showing itself.
fn is_made_up_by_library(origin: &str, request: &Request, raw: &[u8]) -> bool {
    let header = |name: &str| request.headers().get(name).map(HeaderValue::as_bytes);
    let is_browser = header("user-agent").is_some_and(|agent| agent.starts_with(b"Mozilla/"))
        || header("accept-language").or(header("sec-fetch-mode")).is_some();
    let Some((scheme, authority)) = origin.split_once("://") else { return false };
    let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let is_paho =
        raw.split(|byte| *byte == b'\n').any(|it| it.starts_with(b"Sec-Websocket-Version:"));
    !is_browser
        && (scheme == "file" || has_port || is_paho || Some(authority.as_bytes()) == header("host"))
}

/// The subprotocol to agree to. A client that names none is taken to mean MQTT.
fn subprotocol(request: &Request) -> Result<Option<&'static str>, Rejection> {
    let lists = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL);
    let offers = || lists.iter().flat_map(|list| list.as_bytes().split(|byte| *byte == b','));
    let is_offered = |name: &&str| offers().any(|offer| offer.trim_ascii() == name.as_bytes());
    match SUBPROTOCOLS.into_iter().find(is_offered) {
        None if offers().next().is_some() => {
            Err(Rejection::new(StatusCode::BAD_REQUEST, "the subprotocol must be `mqtt`"))
        }
        agreed => Ok(agreed),
    }
}

impl Rejection {
    fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self { status, why: why.into() }
    }

    /// Whether the request did not ask for WebSocket, as those of health checks do not.
    pub fn is_routine(&self) -> bool {
        matches!(self.status, StatusCode::UPGRADE_REQUIRED | StatusCode::METHOD_NOT_ALLOWED)
    }

    /// The answer, as it is sent.
    pub fn response(&self) -> Vec<u8> {
        let Self { status, why } = self;
        let advice = match *status {
            StatusCode::UPGRADE_REQUIRED => {
                "connection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\n"
            }
            StatusCode::METHOD_NOT_ALLOWED => "allow: GET\r\n",
            _ => "",
        };
        let body = format!("This port serves MQTT over WebSocket, and {why}.\n");
        let length = body.len();
        format!(
            "HTTP/1.1 {status}\r\n{advice}connection: close\r\n\
             content-type: text/plain; charset=utf-8\r\ncontent-length: {length}\r\n\r\n{body}"
        )
        .into_bytes()
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        let (status, why) = match error {
            Error::Protocol(ProtocolError::WrongHttpMethod) => {
                (StatusCode::METHOD_NOT_ALLOWED, "the request's method is not GET")
            }
            Error::Protocol(
                ProtocolError::WrongHttpVersion
                | ProtocolError::MissingConnectionUpgradeHeader
                | ProtocolError::MissingUpgradeWebSocketHeader
                | ProtocolError::MissingSecWebSocketVersionHeader,
            ) => (StatusCode::UPGRADE_REQUIRED, "the request is no upgrade to WebSocket 13"),
            Error::Protocol(
                ProtocolError::MissingSecWebSocketKey | ProtocolError::InvalidSecWebSocketKey,
            ) => (StatusCode::BAD_REQUEST, "the request has no valid Sec-WebSocket-Key"),
            Error::Capacity(_) => {
                (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "the request has too many headers")
            }
            _ => (StatusCode::BAD_REQUEST, "what came is not HTTP"),
        };
        Self::new(status, why)
    }
}
