//! One connection: its handshake, and its bytes in both directions.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::client::Error;
use crate::client::dial::{Dial, Duplex};
use crate::client::options::Settings;
use crate::mqtt_codec::client::{ConnAck, Limits, encode};
use crate::mqtt_codec::{Frame, Split, Version, code, kind};

const READ_SIZE: usize = 16 << 10;

pub struct Connection {
    stream: Box<dyn Duplex>,
    input: Vec<u8>,
    /// How much of `input` has been taken as packets.
    taken: usize,
    pub output: Vec<u8>,
    is_flushed: bool,
    max_packet_size: u32,
    /// Whether any bytes have come since this was last cleared.
    pub has_received: bool,
}

/// What the client keeps of a CONNACK.
pub struct Accepted {
    pub session_present: bool,
    pub assigned_client_id: Option<String>,
    /// In seconds, if the broker overrides the client's.
    pub session_expiry: Option<u32>,
    pub limits: Limits,
}

impl Accepted {
    fn read(frame: Frame<'_>) -> Result<Self, Error> {
        if frame.first != kind::CONNACK {
            return Err(Error::protocol("its first packet is no CONNACK"));
        }
        let connack = ConnAck::decode(frame.body, Version::V5).map_err(Error::violation)?;
        if connack.reason.code != code::SUCCESS {
            return Err(Error::refused(connack.reason));
        }
        Ok(Self {
            session_present: connack.session_present,
            assigned_client_id: connack.assigned_client_id.map(str::to_owned),
            session_expiry: connack.reason.session_expiry(),
            limits: connack.limits,
        })
    }
}

impl Connection {
    pub async fn open(dial: &mut dyn Dial, settings: &Settings) -> Result<(Self, Accepted), Error> {
        let handshake = async {
            let output = settings.connect_packet()?;
            let mut connection = Self {
                stream: dial.dial().await?.ok_or(Error::Closed)?,
                input: Vec::new(),
                taken: 0,
                output,
                is_flushed: true,
                max_packet_size: settings.max_packet_size,
                has_received: false,
            };
            loop {
                match connection.next_packet()? {
                    Some((frame, _)) => return Accepted::read(frame).map(|it| (connection, it)),
                    None => connection.exchange().await?,
                }
            }
        };
        tokio::time::timeout(settings.timeout, handshake).await.unwrap_or(Err(Error::TimedOut))
    }

    /// The next whole packet that has been read, and the buffer for the answer to it.
    pub fn next_packet(&mut self) -> Result<Option<(Frame<'_>, &mut Vec<u8>)>, Error> {
        let split = Frame::split(&self.input[self.taken..], self.max_packet_size as usize);
        let Split::Whole(frame, rest) = split.map_err(Error::violation)? else { return Ok(None) };
        self.taken = self.input.len() - rest.len();
        Ok(Some((frame, &mut self.output)))
    }

    /// Waits until some bytes have been read or written. Nothing is lost if it is cancelled.
    pub async fn exchange(&mut self) -> io::Result<()> {
        self.input.drain(..std::mem::take(&mut self.taken));
        if self.input.is_empty() {
            self.input.shrink_to(4 * READ_SIZE);
        }
        self.input.reserve(READ_SIZE);
        poll_fn(|cx| {
            let written = self.poll_write(cx);
            // What a broker said before it hung up explains more than the write that failed.
            match pin!(self.stream.read_buf(&mut self.input)).poll(cx)? {
                Poll::Ready(0) => {
                    let why = "the broker closed the connection";
                    Poll::Ready(Err(io::Error::new(io::ErrorKind::UnexpectedEof, why)))
                }
                Poll::Ready(_) => {
                    self.has_received = true;
                    Poll::Ready(Ok(()))
                }
                Poll::Pending => written,
            }
        })
        .await
    }

    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let stream = Pin::new(&mut self.stream);
        if self.output.is_empty() {
            self.is_flushed = self.is_flushed || stream.poll_flush(cx)?.is_ready();
            return Poll::Pending;
        }
        stream.poll_write(cx, &self.output).map(|written| match written? {
            0 => Err(io::ErrorKind::WriteZero.into()),
            count => {
                self.output.drain(..count);
                self.is_flushed = false;
                Ok(())
            }
        })
    }

    /// Sends DISCONNECT, and waits for the broker to hang up: to close with bytes unread could reset
    /// the connection before the broker has read all.
    pub async fn close(&mut self) -> io::Result<()> {
        self.output.extend(encode::DISCONNECT);
        self.stream.write_all(&self.output).await?;
        self.stream.flush().await?;
        _ = tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await;
        Ok(())
    }
}
