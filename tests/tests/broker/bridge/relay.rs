//! A line between two brokers, which a test can cut.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Relay {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    target: Option<SocketAddr>,
    sockets: Vec<TcpStream>,
}

impl Relay {
    /// It hangs up on all until it leads somewhere.
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::clone(&relay.state);
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut state = state.lock().unwrap();
                let Some(Ok(far)) = state.target.map(TcpStream::connect) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    thread::spawn(move || {
                        (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both))
                    });
                }
                state.sockets.extend([near, far]);
            }
        });
        relay
    }

    /// Cuts the connections that it has. New ones go to `target`.
    pub fn lead_to(&self, target: Option<SocketAddr>) {
        let mut state = self.state.lock().unwrap();
        state.target = target;
        state.sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }
}
