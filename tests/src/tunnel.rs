//! Loopback ports whose connections are carried over TLS or WebSocket, so that any client of TCP
//! can use those. `websocket(tls(..))` is both.
//!
//! A tunnel reads no faster than its client, and passes on the end of either direction. If its
//! handshake fails, its client finds the connection closed.

use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use rustls::{ClientConfig, ClientConnection};
use tungstenite::protocol::Role;
use tungstenite::{ClientRequestBuilder, Message, WebSocket};

use crate::certificates::Authority;

type Carried = Result<(), Box<dyn Error + Send + Sync>>;

const CHUNK: usize = 16 << 10;

/// A port that leads to the WebSocket listener at `address`.
pub fn websocket(address: SocketAddr) -> SocketAddr {
    serve(address, move |near, far| {
        let request = ClientRequestBuilder::new(format!("ws://{address}/mqtt").parse()?);
        let handshake = tungstenite::client(request.with_sub_protocol("mqtt"), far);
        let (mut reader, _) = handshake.map_err(|error| error.to_string())?;
        let mut writer = WebSocket::from_raw_socket(far, Role::Client, None);
        let up = |bytes: &[u8]| match bytes {
            [] => Ok(writer.close(None)?),
            _ => Ok(writer.send(Message::binary(bytes.to_vec()))?),
        };
        both_ways(near, up, |mut near| {
            while let Message::Binary(bytes) = reader.read()? {
                near.write_all(&bytes)?;
            }
            Ok(())
        })
    })
}

/// A port that leads to the TLS listener at `address`, which `authority` has certified. With a
/// `client`, the tunnel shows a certificate that has this common name.
pub fn tls(address: SocketAddr, authority: &Authority, client: Option<&str>) -> SocketAddr {
    tls_with(address, authority.client_config(client.map(|name| authority.client(name)).as_ref()))
}

/// A port that leads to the TLS listener at `address`, with any settings.
pub fn tls_with(address: SocketAddr, config: Arc<ClientConfig>) -> SocketAddr {
    serve(address, move |near, mut far| {
        let mut tls = ClientConnection::new(Arc::clone(&config), address.ip().into())?;
        tls.complete_io(&mut far)?;
        // It is never locked while a socket is waited for, which would hold up the other way.
        let shared = Mutex::new(tls);
        let tls = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        let up = move |bytes: &[u8]| {
            let records = encrypt(&mut tls(), bytes)?;
            Ok(far.write_all(&records)?)
        };
        both_ways(near, up, move |mut near| {
            let mut chunk = [0; CHUNK];
            while let count @ 1.. = far.read(&mut chunk)? {
                let text = decrypt(&mut tls(), &chunk[..count])?;
                near.write_all(&text)?;
            }
            Ok(())
        })
    })
}

/// The records that carry `text`, or that say goodbye if it is empty.
fn encrypt(tls: &mut ClientConnection, text: &[u8]) -> io::Result<Vec<u8>> {
    match text {
        [] => tls.send_close_notify(),
        _ => tls.writer().write_all(text)?,
    }
    let mut records = Vec::new();
    while tls.wants_write() {
        tls.write_tls(&mut records)?;
    }
    Ok(records)
}

fn decrypt(tls: &mut ClientConnection, mut records: &[u8]) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    while !records.is_empty() && tls.read_tls(&mut records)? > 0 {
        tls.process_new_packets().map_err(io::Error::other)?;
        match tls.reader().read_to_end(&mut text) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
    }
    Ok(text)
}

/// Has `carry` join each connection to a new port with one of its own to `address`.
fn serve(
    address: SocketAddr,
    carry: impl Fn(&TcpStream, &TcpStream) -> Carried + Clone + Send + 'static,
) -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
    let entrance = listener.local_addr().expect("a listener has an address");
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let carry = carry.clone();
            thread::spawn(move || {
                let far = TcpStream::connect(address)?;
                near.set_nodelay(true)?;
                far.set_nodelay(true)?;
                carry(&near, &far)
            });
        }
    });
    entrance
}

/// Hands `up` what the client sends, and at last nothing, while `down` writes to the client.
fn both_ways(
    mut near: &TcpStream,
    mut up: impl FnMut(&[u8]) -> Carried,
    down: impl FnOnce(&TcpStream) -> Carried + Send,
) -> Carried {
    thread::scope(|scope| {
        // The client sees the same end whether the broker left in good order or not.
        scope.spawn(move || (down(near), near.shutdown(Shutdown::Write)));
        let mut chunk = [0; CHUNK];
        while let Ok(count @ 1..) = near.read(&mut chunk) {
            up(&chunk[..count])?;
        }
        up(&[])
    })
}
