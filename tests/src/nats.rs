//! Real NATS servers on loopback, and a native client.
//!
//! `BROKERSMITH_TEST_NATS_SERVER` is the absolute path of a server to use in place of the installed.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Broker, PATIENCE, Process, installed, locate};

/// One `nats-server`. Dropping it kills it.
pub struct Server {
    /// Where its clients connect.
    pub address: SocketAddr,
    /// Its process.
    pub process: Process,
    _folder: TempDir,
}

impl Server {
    /// One with JetStream and these `flags`, unless the test must be skipped.
    #[track_caller]
    pub fn start(flags: &[&str]) -> Option<Self> {
        let named = env::var_os("BROKERSMITH_TEST_NATS_SERVER").map(PathBuf::from);
        let program =
            named.or_else(|| installed("nats-server").then(|| locate("nats-server"))?)?;
        let (folder, mut command) = (TempDir::new().expect("a folder"), Command::new(program));
        command.args(["-a", "127.0.0.1", "-p", "-1", "-js", "-sd"]).arg(folder.path());
        let process = Process::spawn(command.args(flags));
        let line = process.stderr.wait_for(&["Listening for client connections on "]);
        let address = line.rsplit(' ').next().and_then(|it| it.parse().ok()).expect("an address");
        process.stderr.wait_for(&["Server is ready"]);
        Some(Self { address, process, _folder: folder })
    }

    /// One with this text as its configuration file.
    #[track_caller]
    pub fn configured(config: &str) -> Option<Self> {
        let folder = TempDir::new().expect("a folder");
        let path = folder.path().join("nats.conf");
        fs::write(&path, config).expect("a file");
        Self::start(&["-c", path.to_str().expect("a path in UTF-8")])
    }

    /// Three that form a cluster. A broker's start waits for their election.
    #[track_caller]
    pub fn cluster() -> Option<Vec<Self>> {
        // Each must be told of the others at its start, so the ports cannot be left to them.
        let free = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"));
        let routes = free.map(|port| format!("nats://{}", port.local_addr().expect("an address")));
        let start = |(number, own): (usize, &String)| {
            let (name, all) = (format!("n{number}"), routes.join(","));
            Self::start(&[
                "-n",
                &name,
                "--cluster_name",
                "test",
                "--cluster",
                own,
                "--routes",
                &all,
            ])
        };
        routes.iter().enumerate().map(start).collect()
    }

    /// The first two numbers of its version.
    #[track_caller]
    pub fn version(&self) -> (u32, u32) {
        let line = self.process.stderr.wait_for(&["Version:"]);
        let mut numbers = line.rsplit(' ').next().into_iter().flat_map(|it| it.split('.'));
        let mut next = || numbers.next().and_then(|it| it.parse().ok()).expect("a version");
        (next(), next())
    }

    /// Keeps it from running while `work` does.
    pub fn while_paused<T>(&self, work: impl FnOnce() -> T) -> T {
        self.process.while_paused(work)
    }

    /// What `nats.url` takes for it.
    pub fn url(&self) -> String {
        format!("nats://{}", self.address)
    }

    /// Starts a product in front of it.
    #[track_caller]
    pub fn front(&self, product: &str, flags: &[&str]) -> Broker {
        Broker::start(product, &[&[&*format!("--nats.url={}", self.url())], flags].concat())
    }

    /// A native client.
    #[track_caller]
    pub fn connect(&self) -> Client {
        let stream = TcpStream::connect(self.address).expect("the server listens");
        stream.set_read_timeout(Some(PATIENCE)).expect("a time-out");
        let mut client = Client { stream: BufReader::new(stream), subscriptions: 0 };
        client.send("CONNECT {\"verbose\":false,\"headers\":true}");
        client
    }
}

/// A message as a native client has it.
#[derive(Debug)]
pub struct Native {
    /// Its subject.
    pub subject: String,
    /// The lines of its headers.
    pub headers: Vec<String>,
    /// Its payload.
    pub text: String,
    /// The same, unaltered.
    pub bytes: Vec<u8>,
}

/// Speaks NATS's own protocol.
pub struct Client {
    stream: BufReader<TcpStream>,
    subscriptions: usize,
}

impl Client {
    /// Sends a line, or several.
    #[track_caller]
    pub fn send(&mut self, text: &str) {
        self.stream
            .get_mut()
            .write_all(format!("{text}\r\n").as_bytes())
            .expect("the server reads");
    }

    /// Subscribes, and waits until the server knows. No message may come meanwhile.
    #[track_caller]
    pub fn subscribe(&mut self, subject: &str) {
        self.subscriptions += 1;
        self.send(&format!("SUB {subject} {}\r\nPING", self.subscriptions));
        while self.line() != "PONG" {}
    }

    /// Publishes.
    #[track_caller]
    pub fn publish(&mut self, subject: &str, body: impl AsRef<[u8]>) {
        self.send(&format!("PUB {subject} {}", body.as_ref().len()));
        let rest = [body.as_ref(), b"\r\n"].concat();
        self.stream.get_mut().write_all(&rest).expect("the server reads");
    }

    /// The next message.
    #[track_caller]
    pub fn take(&mut self) -> Native {
        loop {
            let line = self.line();
            let words = Vec::from_iter(line.split(' '));
            let size =
                |from_end: usize| words[words.len() - from_end].parse::<usize>().expect("a size");
            let (headers, all) = match words[0] {
                "MSG" => (0, size(1)),
                "HMSG" => (size(2), size(1)),
                "PING" => {
                    self.send("PONG");
                    continue;
                }
                _ => continue,
            };
            let mut bytes = vec![0; all + 2];
            self.stream.read_exact(&mut bytes).expect("a message");
            let body = bytes[headers..all].to_vec();
            let [headers, text] =
                [&bytes[..headers], &bytes[headers..all]].map(String::from_utf8_lossy);
            let headers = headers.lines().skip(1).filter(|it| !it.is_empty()).map(str::to_owned);
            return Native {
                subject: words[1].to_owned(),
                headers: headers.collect(),
                text: text.into(),
                bytes: body,
            };
        }
    }

    /// What JetStream says of a stream, with the subjects that it holds.
    #[track_caller]
    pub fn stream(&mut self, name: &str) -> Value {
        self.request(&format!("$JS.API.STREAM.INFO.{name}"), &json!({"subjects_filter": ">"}))
    }

    /// Sends a request, and gives its answer.
    #[track_caller]
    pub fn request(&mut self, subject: &str, request: &Value) -> Value {
        let inbox = format!("_INBOX.{}", self.subscriptions);
        self.subscribe(&inbox);
        self.publish(&format!("{subject} {inbox}"), request.to_string());
        serde_json::from_str(&self.take().text).expect("JSON")
    }

    #[track_caller]
    fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(
            self.stream.read_line(&mut line).expect("the server answers") > 0,
            "it has hung up"
        );
        line.trim_end().to_owned()
    }
}
