//! An HTTP client on `ureq`, and a reader of server-sent events.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;

use serde_json::Value;
use ureq::http::{HeaderMap, Request};
use ureq::{Agent, BodyReader};

use crate::{Broker, PATIENCE};

/// Makes requests to one listener, each on a connection of its own.
#[derive(Clone)]
pub struct HttpClient {
    /// Where it connects.
    pub address: SocketAddr,
    headers: Vec<(String, String)>,
}

/// A whole response.
#[derive(Debug)]
pub struct Response {
    /// Its status.
    pub status: u16,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: String,
}

/// A response that is a stream of events. Dropping it hangs up.
pub struct EventStream {
    /// Its headers.
    pub headers: HeaderMap,
    reader: BufReader<BodyReader<'static>>,
}

/// One server-sent event.
#[derive(Debug, Default)]
pub struct ServerEvent {
    /// Its type, unless that is the default.
    pub kind: Option<String>,
    /// Its id, if it has one of its own.
    pub id: Option<String>,
    /// Its data.
    pub data: Value,
}

impl HttpClient {
    /// A client of the broker's first HTTP listener.
    #[track_caller]
    pub fn of(broker: &Broker) -> Self {
        Self::at(broker.listener_of("http", 0))
    }

    /// A client of any listener.
    pub fn at(address: SocketAddr) -> Self {
        Self { address, headers: Vec::new() }
    }

    /// A client that also sends this header.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.to_owned(), value.to_owned()));
        client
    }

    /// A client that sends a user name and a password.
    pub fn basic(&self, user: &str, password: &str) -> Self {
        self.with("authorization", &format!("Basic {}", base64(&format!("{user}:{password}"))))
    }

    /// A client that sends a token.
    pub fn bearer(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    /// Sends a request for `target`, which is a path and a query.
    #[track_caller]
    pub fn request(&self, method: &str, target: &str, body: impl AsRef<[u8]>) -> Response {
        Response::read(self.send(method, target, body.as_ref()))
    }

    /// Sends a GET.
    #[track_caller]
    pub fn get(&self, target: &str) -> Response {
        self.request("GET", target, "")
    }

    /// Sends a POST.
    #[track_caller]
    pub fn post(&self, target: &str, body: impl AsRef<[u8]>) -> Response {
        self.request("POST", target, body)
    }

    /// Publishes an event, which must be taken.
    #[track_caller]
    pub fn publish(&self, topic: &str, body: impl AsRef<[u8]>) {
        let response = self.post(&format!("/v1/events/{}", escape(topic)), body);
        assert_eq!(response.status, 204, "{response:?}");
    }

    /// Runs a command.
    #[track_caller]
    pub fn command(&self, name: &str, request: &Value) -> Response {
        self.post(&format!("/v1/commands/{name}"), request.to_string())
    }

    /// Opens a stream with these parameters, or gives the refusal.
    #[track_caller]
    pub fn try_subscribe(&self, parameters: &[(&str, &str)]) -> Result<EventStream, Box<Response>> {
        let pairs = parameters.iter().map(|(name, value)| format!("{name}={}", escape(value)));
        self.try_stream(&format!("/v1/events?{}", pairs.collect::<Vec<_>>().join("&")))
    }

    /// Opens a stream with these parameters, which must be accepted.
    #[track_caller]
    pub fn subscribe(&self, parameters: &[(&str, &str)]) -> EventStream {
        self.try_subscribe(parameters).expect("the subscription should be accepted")
    }

    /// Opens the stream at `target`, or gives the refusal.
    #[track_caller]
    pub fn try_stream(&self, target: &str) -> Result<EventStream, Box<Response>> {
        let response = self.send("GET", target, &[]);
        if response.status() != 200 {
            return Err(Box::new(Response::read(response)));
        }
        let (head, body) = response.into_parts();
        Ok(EventStream { headers: head.headers, reader: BufReader::new(body.into_reader()) })
    }

    #[track_caller]
    fn send(&self, method: &str, target: &str, body: &[u8]) -> ureq::http::Response<ureq::Body> {
        let config = Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
        let start =
            Request::builder().method(method).uri(format!("http://{}{target}", self.address));
        let request = self.headers.iter().fold(start, |it, (name, value)| it.header(name, value));
        let sent = match method {
            "POST" | "PUT" => agent.run(request.body(body).expect("a valid request")),
            _ => agent.run(request.body(()).expect("a valid request")),
        };
        sent.expect("the broker should respond")
    }
}

impl Response {
    #[track_caller]
    fn read(response: ureq::http::Response<ureq::Body>) -> Self {
        let (head, mut body) = response.into_parts();
        let body = body.read_to_string().expect("the body should be text");
        Self { status: head.status.as_u16(), headers: head.headers, body }
    }

    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).and_then(|value| value.to_str().ok())
    }

    /// Its body, which must be JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{self:?}: {error}"))
    }

    /// Expects a command's error with this status, whose message holds `hint`.
    #[track_caller]
    pub fn expect_error(&self, status: u16, hint: &str) {
        let has_hint = self.json()["error"]["message"].as_str().is_some_and(|it| it.contains(hint));
        assert!(self.status == status && has_hint, "{self:?}");
    }

    /// Expects a problem document with this status, whose detail holds `hint`.
    #[track_caller]
    pub fn expect_problem(&self, status: u16, hint: &str) {
        assert_eq!(self.status, status, "{self:?}");
        assert_eq!(self.header("content-type"), Some("application/problem+json"));
        let problem = self.json();
        assert_eq!(problem["status"], status);
        assert!(problem["detail"].as_str().is_some_and(|it| it.contains(hint)), "{problem}");
    }
}

impl EventStream {
    /// The next line, or `None` at the end of the stream.
    #[track_caller]
    pub fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        self.reader.read_line(&mut line).expect("the stream should go on, or end in good order");
        assert!(!line.contains('\r'), "a browser would break this line: {line:?}");
        line.strip_suffix('\n').map(str::to_owned)
    }

    /// The next event of any type, or `None` at the end of the stream.
    #[track_caller]
    pub fn try_next(&mut self) -> Option<ServerEvent> {
        let mut event = ServerEvent::default();
        loop {
            let line = self.line()?;
            match line.split_once(':').map(|(name, value)| (name, value.trim_start())) {
                None if !event.data.is_null() => return Some(event),
                None | Some(("", _)) => {}
                Some(("event", kind)) => event.kind = Some(kind.to_owned()),
                Some(("id", id)) => event.id = Some(id.to_owned()),
                Some(("data", json)) => event.data = serde_json::from_str(json).expect("JSON"),
                Some(_) => panic!("an unknown field: {line:?}"),
            }
        }
    }

    /// The next event of any type.
    #[track_caller]
    pub fn next_event(&mut self) -> ServerEvent {
        self.try_next().expect("the stream should have another event")
    }

    /// The data of the next event, which must be one that `onmessage` would get.
    #[track_caller]
    pub fn take(&mut self) -> Value {
        let event = self.next_event();
        assert_eq!(event.kind, None, "{event:?}");
        event.data
    }
}

/// Percent-escapes all but letters and digits.
pub fn escape(text: &str) -> String {
    let escape = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(escape).collect()
}

fn base64(text: &str) -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut encoded = String::new();
    for group in text.as_bytes().chunks(3) {
        let bits = (0..3).fold(0, |bits, at| bits << 8 | usize::from(*group.get(at).unwrap_or(&0)));
        encoded.extend((0..4).map(|at| match at <= group.len() {
            true => char::from(DIGITS[bits >> (18 - 6 * at) & 63]),
            false => '=',
        }));
    }
    encoded
}
