//! A broker without sockets, whose clock is the caller's.

use std::time::Duration;

use brokersmith_runtime::wiring::mqtt::{self, Mqtt, SocketInterest};
use brokersmith_runtime::wiring::{ConnectionId, Has, Kernel, Product};

use crate::product::{self, Fuzzed};
use crate::wire;

/// More turns than this at one instant are a loop that would keep a real broker spinning.
const MAX_TURNS_AT_ONCE: usize = 10_000;

/// The broker.
pub struct Broker<P: Product = Fuzzed>(pub Kernel<P>);

/// The client's end of a connection.
pub struct Client {
    on: ConnectionId,
    received: Vec<u8>,
}

impl Broker {
    /// One that has no clients yet.
    pub fn start() -> Self {
        Self(product::start())
    }
}

impl<P: Has<Mqtt>> Broker<P> {
    /// A connection on which nothing has been sent.
    pub fn accept(&mut self) -> Client {
        Client { on: mqtt::accept(&mut self.0, None), received: Vec::new() }
    }

    /// Whether the broker has given up on a connection.
    pub fn has_dismissed(&mut self, client: &Client) -> bool {
        matches!(
            self.0.feature::<Mqtt>().interest(client.on),
            SocketInterest::Finish | SocketInterest::Close
        )
    }

    /// Hands over `bytes` as one read of the socket.
    pub fn send(&mut self, client: &Client, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let taken = mqtt::receive(&mut self.0, client.on, bytes);
            assert!(taken > 0, "no input was taken");
            bytes = &bytes[taken..];
        }
    }

    /// Has the client read up to `most` of the bytes that wait for it, and says how many it got.
    pub fn read(&mut self, client: &mut Client, most: usize) -> usize {
        let output = self.0.feature::<Mqtt>().output(client.on);
        let count = output.len().min(most);
        if count > 0 {
            client.received.extend(&output[..count]);
            mqtt::written(&mut self.0, client.on, count);
        }
        count
    }

    /// Ends the turn and lets time pass, stopping at each deadline on the way.
    pub fn pass(&mut self, span: Duration) {
        let end = self.0.now() + span;
        let mut turns_at_once = 0;
        self.0.end_turn();
        while let Some(due) = self.0.deadline().filter(|due| *due <= end) {
            turns_at_once = if due > self.0.now() { 0 } else { turns_at_once + 1 };
            assert!(turns_at_once < MAX_TURNS_AT_ONCE, "a deadline stays due");
            self.0.advance(due.max(self.0.now()));
            self.0.end_turn();
        }
        self.0.advance(end);
    }

    /// Closes a connection, and gives all that it was sent.
    pub fn hang_up(&mut self, mut client: Client) -> Vec<u8> {
        while self.read(&mut client, usize::MAX) > 0 {}
        mqtt::hang_up(&mut self.0, client.on, &"has left");
        mqtt::forget(&mut self.0, client.on);
        client.received
    }

    /// Panics unless a new client gets its own event back, whatever others have done before.
    pub fn assert_still_serves(mut self) {
        let (client, event) = (self.accept(), wire::publish("last", b"word"));
        self.send(&client, &wire::connect("latecomer"));
        self.send(&client, &wire::subscribe("last", "notify", "push"));
        self.send(&client, &event);
        let output = self.hang_up(client);
        assert!(output.windows(event.len()).any(|bytes| bytes == event), "{output:x?}");
    }
}
