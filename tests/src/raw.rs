//! A blocking client that does only what it is told.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Instant;

use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::ConnAckProperties;

use crate::{Ack, ConnAck, Connect, Message, PATIENCE, Packet, Subscribe, Version, code, codec};

/// One connection to a broker.
///
/// While a method waits for its answer, it keeps other packets, in order, for later calls.
pub struct RawClient {
    stream: TcpStream,
    version: Version,
    input: BytesMut,
    kept: VecDeque<Packet>,
    connack: Option<ConnAck>,
    last_id: u16,
}

/// Bytes and packets.
impl RawClient {
    /// Opens a connection and sends nothing.
    #[track_caller]
    pub fn open(address: SocketAddr, version: Version) -> Self {
        let stream = TcpStream::connect_timeout(&address, PATIENCE).expect("the broker listens");
        stream.set_nodelay(true).expect("a TCP option");
        stream.set_read_timeout(Some(PATIENCE)).expect("a time-out");
        stream.set_write_timeout(Some(PATIENCE)).expect("a time-out");
        let (input, kept) = Default::default();
        Self { stream, version, input, kept, connack: None, last_id: 0 }
    }

    /// Sends any bytes.
    #[track_caller]
    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).expect("the broker should keep reading");
    }

    /// Sends a packet as it is.
    #[track_caller]
    pub fn send(&mut self, packet: Packet) {
        self.send_bytes(&packet.encode(self.version));
    }

    /// Sends packets in one write.
    #[track_caller]
    pub fn send_all(&mut self, packets: impl IntoIterator<Item = Packet>) {
        let bytes = Vec::from_iter(packets.into_iter().flat_map(|it| it.encode(self.version)));
        self.send_bytes(&bytes);
    }

    /// Sends a packet, or gives `None` if the broker has closed the connection.
    pub fn try_send(&mut self, packet: Packet) -> Option<()> {
        self.stream.write_all(&packet.encode(self.version)).ok()
    }

    /// The next packet, or `None` once the broker has closed the connection.
    #[track_caller]
    pub fn try_receive(&mut self) -> Option<Packet> {
        match self.kept.pop_front() {
            None => self.read(),
            kept => kept,
        }
    }

    /// The next packet.
    #[track_caller]
    pub fn receive(&mut self) -> Packet {
        self.try_receive().expect("the broker closed the connection")
    }

    /// The bytes that come, undecoded, until the broker closes the connection.
    #[track_caller]
    pub fn bytes_to_end(mut self) -> Vec<u8> {
        let mut bytes = self.input.to_vec();
        self.stream.read_to_end(&mut bytes).expect("the broker should close the connection");
        bytes
    }

    #[track_caller]
    fn read(&mut self) -> Option<Packet> {
        let mut chunk = [0; 16 * 1024];
        loop {
            if let Some(packet) = codec::decode(self.version, &mut self.input) {
                return Some(packet);
            }
            match self.stream.read(&mut chunk) {
                Ok(0) => return None,
                Ok(count) => self.input.extend_from_slice(&chunk[..count]),
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return None,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => panic!("nothing came in time, after {:?}: {error}", self.kept.back()),
            }
        }
    }

    /// The first packet of which `pick` makes something.
    #[track_caller]
    fn wait_for<T>(&mut self, pick: impl Fn(&Packet) -> Option<T>) -> T {
        if let Some((at, picked)) =
            self.kept.iter().enumerate().find_map(|(at, packet)| Some((at, pick(packet)?)))
        {
            self.kept.remove(at);
            return picked;
        }
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let Some(packet) = self.read() else {
                panic!("the broker closed the connection after {:?}", self.kept.back());
            };
            match pick(&packet) {
                Some(picked) => return picked,
                None => self.kept.push_back(packet),
            }
        }
        panic!("only other packets came, the last {:?}", self.kept.back());
    }

    fn next_id(&mut self) -> u16 {
        self.last_id = self.last_id % u16::MAX + 1;
        self.last_id
    }
}

/// Waits for the acknowledgement of one kind and packet identifier.
macro_rules! answer {
    ($client:ident, $kind:ident, $id:expr) => {
        $client.wait_for(|packet| match packet {
            Packet::$kind(ack) if ack.id == $id => Some(ack.clone()),
            _ => None,
        })
    };
}

/// Whole exchanges.
impl RawClient {
    /// Sends CONNECT and returns the answer, be it a refusal.
    #[track_caller]
    pub fn connect(&mut self, connect: &Connect) -> ConnAck {
        self.send_bytes(&connect.encode());
        match self.receive() {
            Packet::ConnAck(connack) => self.connack.insert(*connack).clone(),
            other => panic!("expected CONNACK, not {other:?}"),
        }
    }

    /// Whether CONNACK said that a session was resumed.
    #[track_caller]
    pub fn resumed(&self) -> bool {
        self.connack.as_ref().expect("the client has connected").session_present
    }

    /// The properties of the CONNACK.
    #[track_caller]
    pub fn offer(&self) -> &ConnAckProperties {
        self.connack.as_ref().and_then(|c| c.properties.as_ref()).expect("CONNACK had properties")
    }

    /// Subscribes, and expects `qos` to be granted.
    #[track_caller]
    pub fn subscribe(&mut self, filter: &str, qos: u8) {
        self.subscribe_with(Subscribe::to(filter, qos));
    }

    /// Subscribes, and expects each filter to be granted its QoS.
    #[track_caller]
    pub fn subscribe_with(&mut self, subscribe: Subscribe) {
        let asked: Vec<u8> = subscribe.filters.iter().map(|filter| filter.qos as u8).collect();
        let suback = self.try_subscribe(subscribe.clone());
        assert_eq!(suback.codes, asked, "{subscribe:?} got {suback:?}");
    }

    /// Subscribes and returns the SUBACK.
    #[track_caller]
    pub fn try_subscribe(&mut self, subscribe: Subscribe) -> Ack {
        let id = self.next_id();
        self.send(Packet::Subscribe(id, subscribe));
        answer!(self, SubAck, id)
    }

    /// Unsubscribes and returns the UNSUBACK.
    #[track_caller]
    pub fn unsubscribe(&mut self, filters: &[&str]) -> Ack {
        let id = self.next_id();
        self.send(Packet::Unsubscribe(id, filters.iter().map(|&f| f.into()).collect()));
        answer!(self, UnsubAck, id)
    }

    /// Publishes, and returns once the broker has accepted and routed the message.
    #[track_caller]
    pub fn publish(&mut self, message: Message) {
        let ack = self.try_publish(message);
        assert!(ack.code() < code::UNSPECIFIED_ERROR, "the publish was refused: {ack:?}");
    }

    /// Publishes and returns the PUBACK or PUBREC. At QoS 0 a PINGRESP counts as success.
    #[track_caller]
    pub fn try_publish(&mut self, message: Message) -> Ack {
        let qos = message.qos;
        let id = if qos == 0 { 0 } else { self.next_id() };
        self.send(Packet::Publish(message.id(id)));
        match qos {
            0 => {
                self.ping();
                Ack::ok(0)
            }
            1 => answer!(self, PubAck, id),
            _ => {
                let pubrec = answer!(self, PubRec, id);
                if pubrec.code() < code::UNSPECIFIED_ERROR {
                    self.send(Packet::PubRel(Ack::ok(id)));
                    assert_eq!(answer!(self, PubComp, id).code(), code::SUCCESS);
                }
                pubrec
            }
        }
    }

    /// The next message, left unacknowledged.
    #[track_caller]
    pub fn message(&mut self) -> Message {
        match self.receive() {
            Packet::Publish(message) => message,
            other => panic!("expected PUBLISH, not {other:?}"),
        }
    }

    /// Acknowledges `message` as its QoS asks.
    #[track_caller]
    pub fn acknowledge(&mut self, message: &Message) {
        match message.qos {
            0 => {}
            1 => self.send(Packet::PubAck(Ack::ok(message.id))),
            _ => {
                self.send(Packet::PubRec(Ack::ok(message.id)));
                assert_eq!(answer!(self, PubRel, message.id).code(), code::SUCCESS);
                self.send(Packet::PubComp(Ack::ok(message.id)));
            }
        }
    }

    /// The next message, acknowledged, and without the packet identifier that the broker chose.
    #[track_caller]
    pub fn take(&mut self) -> Message {
        let message = self.message();
        self.acknowledge(&message);
        message.id(0)
    }

    /// Takes `count` messages and returns their payloads.
    #[track_caller]
    pub fn take_texts(&mut self, count: usize) -> Vec<String> {
        let mut texts = Vec::new();
        for _ in 0..count {
            texts.push(self.take().text());
        }
        texts
    }

    /// Takes every message up to one on the topic `marker`, which it leaves out.
    #[track_caller]
    pub fn take_until(&mut self, marker: &str) -> Vec<Message> {
        let (start, mut messages) = (Instant::now(), Vec::new());
        while start.elapsed() < PATIENCE {
            match self.take() {
                message if message.topic == marker => return messages,
                message => messages.push(message),
            }
        }
        panic!("{} messages came, but none on {marker:?}", messages.len());
    }

    /// A PINGREQ round trip, after which the broker has handled all that this client sent.
    #[track_caller]
    pub fn ping(&mut self) {
        self.send(Packet::PingReq);
        self.wait_for(|packet| (*packet == Packet::PingResp).then_some(()));
    }

    /// Expects that the connection is open and that the broker has nothing to send on it.
    #[track_caller]
    pub fn expect_silence(&mut self) {
        // The first answer may overtake what the broker sends in the same turn of its loop.
        self.ping();
        self.ping();
        assert!(self.kept.is_empty(), "expected nothing, but got {:?}", self.kept);
    }

    /// Expects the broker to close the connection next, in MQTT 5 after a DISCONNECT with `code`.
    /// Returns the Reason String.
    #[track_caller]
    pub fn expect_closed(&mut self, code: u8) -> String {
        let reason = match (self.version, self.try_receive()) {
            (Version::V311, None) => return String::new(),
            (Version::V5, Some(Packet::Disconnect(ack))) if ack.code() == code => ack.reason,
            (_, other) => panic!("expected to be disconnected ({code:#04X}), but got {other:02X?}"),
        };
        assert_eq!(self.try_receive(), None, "nothing may follow DISCONNECT");
        reason
    }

    /// Sends a normal DISCONNECT, and returns once the broker has closed the connection.
    #[track_caller]
    pub fn disconnect(mut self) {
        self.send(Packet::Disconnect(Ack::ok(0)));
        self.hang_up();
    }

    /// Closes the connection without a word, and returns once the broker has noticed.
    #[track_caller]
    pub fn hang_up(mut self) {
        // This fails only if the broker has closed the connection already.
        let _ = self.stream.shutdown(Shutdown::Write);
        self.skip_to_end();
    }

    /// Discards whatever comes until the broker closes the connection.
    #[track_caller]
    pub fn skip_to_end(&mut self) {
        let start = Instant::now();
        while self.try_receive().is_some() {
            assert!(start.elapsed() < PATIENCE, "the broker keeps the connection open");
        }
    }
}
