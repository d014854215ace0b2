//! HTTP in the products `web` and `gateway`.

mod commands;
mod connections;
mod mailboxes;
mod pages;
mod publishing;
mod streams;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, PATIENCE};

/// Starts `web`, and gives a client of it.
#[track_caller]
pub fn web(flags: &[&str]) -> (Broker, HttpClient) {
    let broker = Broker::start("web", flags);
    let client = HttpClient::of(&broker);
    (broker, client)
}

/// A connection for what no real client would send.
struct Wire(BufReader<TcpStream>);

impl Wire {
    #[track_caller]
    fn open(client: &HttpClient, first: &str) -> Self {
        let socket = TcpStream::connect(client.address).expect("the broker listens");
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut wire = Self(BufReader::new(socket));
        wire.send(first);
        wire
    }

    #[track_caller]
    fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).expect("the broker reads");
    }

    /// Reads the head of a response, and gives its status.
    #[track_caller]
    fn status(&mut self) -> u16 {
        let lines = self.0.by_ref().lines().map(|line| line.expect("a response"));
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let status = head.first().and_then(|line| line.split(' ').nth(1)?.parse().ok());
        status.unwrap_or_else(|| panic!("no status in {head:?}"))
    }

    /// All that comes until the broker closes the connection.
    #[track_caller]
    fn rest(mut self) -> String {
        let mut rest = String::new();
        self.0.read_to_string(&mut rest).expect("the broker should close the connection");
        rest
    }
}

/// The head of a POST whose body has `length` bytes, and is held back until the broker reads it.
fn announce(path: &str, length: usize) -> String {
    format!("POST {path} HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: {length}\r\n\r\n")
}

/// A connection on which the broker has begun to serve a command.
#[track_caller]
fn begin_command(client: &HttpClient, name: &str, request: &str) -> Wire {
    let mut wire = Wire::open(client, &announce(&format!("/v1/commands/{name}"), request.len()));
    assert_eq!(wire.status(), 100);
    wire.send(request);
    wire
}
