//! A line between two brokers, which a test can cut, and whose bytes it can count.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use brokersmith_tests::PATIENCE;

pub struct Relay {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    target: Option<SocketAddr>,
    sockets: Vec<TcpStream>,
    /// Who waits for it to hang up on a caller.
    awaiting_refusal: Option<Sender<()>>,
    /// All that has gone to the target, and all that has come from it.
    carried: [Vec<u8>; 2],
}

impl Relay {
    /// It hangs up on all until it leads somewhere.
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let shared = Arc::clone(&relay.state);
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut state = shared.lock().unwrap();
                let Some(Ok(far)) = state.target.map(TcpStream::connect) else {
                    drop(near);
                    _ = state.awaiting_refusal.take().map(|it| it.send(()));
                    continue;
                };
                for (way, from, to) in [(0, &near, &far), (1, &far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    let shared = Arc::clone(&shared);
                    thread::spawn(move || {
                        let mut bytes = [0; 16 << 10];
                        while let Ok(count @ 1..) = from.read(&mut bytes) {
                            shared.lock().unwrap().carried[way].extend(&bytes[..count]);
                            _ = to.write_all(&bytes[..count]);
                        }
                        to.shutdown(Shutdown::Both)
                    });
                }
                state.sockets.extend([near, far]);
            }
        });
        relay
    }

    /// What has gone to the target, and what has come from it, since the last call.
    pub fn carried(&self) -> [String; 2] {
        let carried = std::mem::take(&mut self.state.lock().unwrap().carried);
        carried.map(|bytes| bytes.iter().map(|byte| char::from(byte & 0x7f)).collect())
    }

    /// Returns when it has next hung up on a caller, for want of a target.
    pub fn wait_for_refusal(&self) {
        let (sender, refused) = mpsc::channel();
        self.state.lock().unwrap().awaiting_refusal = Some(sender);
        refused.recv_timeout(PATIENCE).expect("somebody should call");
    }

    /// Cuts the connections that it has. New ones go to `target`.
    pub fn lead_to(&self, target: Option<SocketAddr>) {
        let mut state = self.state.lock().unwrap();
        state.target = target;
        state.sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }
}
