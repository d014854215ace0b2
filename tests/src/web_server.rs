//! An HTTP server for the broker to call, which answers as a test says.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use crate::PATIENCE;
use crate::certificates::Authority;

/// What the server has been asked.
#[derive(Clone, Debug)]
pub struct Request {
    /// The path and the query.
    pub target: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// Its body.
    pub body: String,
}

impl Request {
    /// Its body, which must be JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{self:?}: {error}"))
    }
}

/// What it does about that.
#[derive(Clone)]
pub enum Answer {
    /// A status and a body.
    Status(u16, String),
    /// A redirect to this location.
    Redirect(String),
    /// It closes the connection, as a server that is killed does.
    HangUp,
    /// It keeps the connection open, and says nothing.
    Silence,
}

impl Answer {
    /// 200, with this body.
    pub fn ok(body: impl ToString) -> Self {
        Self::Status(200, body.to_string())
    }
}

type Script = Arc<Mutex<dyn FnMut(&Request) -> Answer + Send>>;

/// A server on a free loopback port.
pub struct WebServer {
    /// Its URL, without a path.
    pub url: String,
    requests: mpsc::Receiver<Request>,
}

impl WebServer {
    /// Starts one that speaks plain HTTP.
    pub fn start(script: impl FnMut(&Request) -> Answer + Send + 'static) -> Self {
        Self::launch(None, Arc::new(Mutex::new(script)))
    }

    /// Starts one with the server's certificate of `authority`.
    pub fn with_tls(
        authority: &Authority,
        script: impl FnMut(&Request) -> Answer + Send + 'static,
    ) -> Self {
        Self::launch(Some(authority.server_config()), Arc::new(Mutex::new(script)))
    }

    fn launch(tls: Option<Arc<ServerConfig>>, script: Script) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let address = listener.local_addr().expect("it is bound");
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (tls, script, sender) = (tls.clone(), Arc::clone(&script), sender.clone());
                thread::spawn(move || match tls.map(ServerConnection::new) {
                    Some(tls) => serve(
                        StreamOwned::new(tls.map_err(io::Error::other)?, socket),
                        &script,
                        &sender,
                    ),
                    None => serve(socket, &script, &sender),
                });
            }
        });
        Self { url, requests }
    }

    /// The next request that it has had.
    #[track_caller]
    pub fn next_request(&self) -> Request {
        self.requests.recv_timeout(PATIENCE).expect("the broker should have made a request")
    }

    /// The requests that it has had, beyond those that were taken.
    pub fn requests_so_far(&self) -> Vec<Request> {
        self.requests.try_iter().collect()
    }
}

fn serve(
    stream: impl Read + Write,
    script: &Script,
    seen: &mpsc::Sender<Request>,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let request = read_request(&mut stream)?;
        let answer = script.lock().expect("no script panics")(&request);
        _ = seen.send(request);
        let (status, header, body) = match answer {
            Answer::Status(status, body) => (status, "content-type: application/json".into(), body),
            Answer::Redirect(location) => (302, format!("location: {location}"), String::new()),
            Answer::HangUp => return Ok(()),
            Answer::Silence => return io::copy(&mut stream, &mut io::sink()).map(drop),
        };
        let length = body.len();
        let response =
            format!("HTTP/1.1 {status} -\r\n{header}\r\ncontent-length: {length}\r\n\r\n{body}");
        stream.get_mut().write_all(response.as_bytes())?;
        stream.get_mut().flush()?;
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Request> {
    let mut head = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = head.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let header =
        |line: String| line.split_once(": ").map(|(name, it)| (name.to_lowercase(), it.to_owned()));
    let headers = BTreeMap::from_iter(head.filter_map(header));
    let length = headers.get("content-length").and_then(|it| it.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body)?;
    if length.is_none() && !first.starts_with("GET ") {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let target = first.split(' ').nth(1).unwrap_or_default().to_owned();
    Ok(Request { target, headers, body: String::from_utf8(body).map_err(io::Error::other)? })
}
