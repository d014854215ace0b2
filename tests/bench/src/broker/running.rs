//! A broker that has been started.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{Broker, Limits, tuning};
use crate::Result;
use crate::system::{Process, Scratch};
use crate::wire::{Endpoint, Protocol};

const START_TIMEOUT: Duration = Duration::from_secs(10);
/// A broker may have a large store to recover.
const RESTART_TIMEOUT: Duration = Duration::from_secs(120);
const LOG: &str = "broker.log";

/// A broker listening on loopback. Dropping it kills it.
pub struct Running {
    /// Where and how clients reach it.
    pub endpoint: Endpoint,
    /// Its process.
    pub process: Process,
    /// From the start of its process until it first took a connection.
    pub start_time: Duration,
    command: Command,
    cpu: usize,
    scratch: Scratch,
}

impl Running {
    /// Starts `broker` on a free port with all its threads on `cpu`, and waits until it listens.
    pub fn start(broker: &Broker, protocol: Protocol, cpu: usize) -> Result<Self> {
        Self::start_with(broker, protocol, cpu, &[])
    }

    /// The same, with more `flags`.
    pub fn start_with(
        broker: &Broker,
        protocol: Protocol,
        cpu: usize,
        flags: &[String],
    ) -> Result<Self> {
        let endpoint =
            Endpoint { address: free_address()?, protocol, is_tls: false, has_logins: false };
        Self::launch(broker, endpoint, cpu, Limits::RAISED, flags)
    }

    /// Starts it for MQTT 5, with other limits than those for throughput.
    pub fn start_within(
        broker: &Broker,
        cpu: usize,
        limits: Limits,
        flags: &[String],
    ) -> Result<Self> {
        let endpoint = Endpoint {
            address: free_address()?,
            protocol: Protocol::Mqtt5,
            is_tls: false,
            has_logins: false,
        };
        Self::launch(broker, endpoint, cpu, limits, flags)
    }

    /// Starts it at `endpoint`.
    pub fn launch(
        broker: &Broker,
        endpoint: Endpoint,
        cpu: usize,
        limits: Limits,
        flags: &[String],
    ) -> Result<Self> {
        let scratch = Scratch::new()?;
        let mut command = tuning::command(broker, endpoint, limits, &scratch)?;
        command.args(flags);
        let start = Instant::now();
        let process = Process::spawn(&command, cpu, File::create(scratch.join(LOG))?)?;
        let mut running =
            Self { endpoint, process, start_time: Duration::ZERO, command, cpu, scratch };
        running
            .await_listener(START_TIMEOUT)
            .map_err(|error| running.explain(&error.to_string()))?;
        running.start_time = start.elapsed();
        Ok(running)
    }

    /// Starts it with the same address and files, once its process has been stopped.
    pub fn start_again(&mut self) -> Result<()> {
        let log = File::create(self.scratch.join(LOG))?;
        self.process = Process::spawn(&self.command, self.cpu, log)?;
        self.await_listener(RESTART_TIMEOUT)
    }

    /// Waits until its log has so many lines that hold `words`.
    pub fn await_log(&self, words: &str, count: usize) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        while fs::read_to_string(self.scratch.join(LOG))?.matches(words).count() < count {
            if Instant::now() > deadline {
                return Err(format!("its log lacks `{words}`").into());
            }
            sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    fn await_listener(&mut self, timeout: Duration) -> Result<()> {
        let deadline = Instant::now() + timeout;
        while TcpStream::connect(self.endpoint.address).is_err() {
            if self.process.exit_status().is_some() || Instant::now() > deadline {
                return Err("it did not start listening".into());
            }
            sleep(Duration::from_micros(100));
        }
        Ok(())
    }

    /// Takes a measurement, checks that the broker stayed on its CPU, and explains any failure.
    pub fn measure<T>(&mut self, measurement: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        measurement(self)
            .and_then(|value| self.process.check_pinned().map(|()| value))
            .map_err(|error| self.explain(&error.to_string()).into())
    }

    /// Adds to `failure` how the broker ended, if it has, and the last line of its log.
    pub fn explain(&mut self, failure: &str) -> String {
        let mut text = failure.to_owned();
        if let Some(status) = self.process.exit_status() {
            text += &format!("; the broker ended ({status})");
        }
        let log = fs::read_to_string(self.scratch.join(LOG)).unwrap_or_default();
        if let Some(line) = log.lines().rfind(|line| !line.trim().is_empty()) {
            text += &format!("; its log ends with `{line}`");
        }
        text
    }
}

/// A loopback address that nothing listens on.
pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}
