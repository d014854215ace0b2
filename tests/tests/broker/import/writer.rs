//! Writes a `mosquitto.db` as any release would, on any machine.

use std::time::{SystemTime, UNIX_EPOCH};

/// The states of a message in a session, by Mosquitto's numbers.
pub const AWAITS_PUBACK: u8 = 3;
pub const AWAITS_PUBREC: u8 = 5;
pub const AWAITS_PUBREL: u8 = 7;
pub const AWAITS_PUBCOMP: u8 = 9;
pub const QUEUED: u8 = 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86_64,
    /// A Raspberry Pi: `time_t` has 4 bytes, and a 64-bit field is aligned to 8.
    Arm32,
    /// A 64-bit field is aligned to 4 bytes.
    I386,
    /// A router: as `Arm32`, and big-endian.
    Mips,
}

pub struct Writer {
    version: u32,
    machine: Machine,
    pub bytes: Vec<u8>,
    messages: u64,
}

/// So many seconds from now, since the Unix epoch.
pub fn from_now(seconds: i64) -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64 + seconds
}

fn length(bytes: &[u8]) -> [u8; 2] {
    u16::try_from(bytes.len()).unwrap().to_be_bytes()
}

fn string(bytes: &[u8]) -> Vec<u8> {
    [&length(bytes), bytes].concat()
}

impl Writer {
    pub fn new(version: u32, machine: Machine) -> Self {
        let bytes = [&b"\0\xB5\0mosquitto db\0\0\0\0"[..], &version.to_be_bytes()].concat();
        let mut writer = Self { version, machine, bytes, messages: 0 };
        let last_id = writer.native(1 << 20);
        match version {
            ..5 => writer.chunk(1, &[&[1, 8], &last_id]),
            _ => writer.chunk(1, &[&last_id, &[1, 8, 0, 0], writer.padding()]),
        }
        writer
    }

    pub fn latest() -> Self {
        Self::new(6, Machine::X86_64)
    }

    fn native(&self, number: i64) -> [u8; 8] {
        if self.machine == Machine::Mips { number.to_be_bytes() } else { number.to_le_bytes() }
    }

    /// What takes a struct with a 64-bit field from a multiple of 4 bytes to one of 8.
    fn padding(&self) -> &'static [u8] {
        if self.machine == Machine::I386 { &[] } else { &[0xAA; 4] }
    }

    fn chunk(&mut self, kind: u32, parts: &[&[u8]]) {
        let body = parts.concat();
        self.bytes.extend(&kind.to_be_bytes()[if self.version < 5 { 2 } else { 0 }..]);
        self.bytes.extend((body.len() as u32).to_be_bytes());
        self.bytes.extend(body);
    }

    /// Adds a message at QoS 2, and gives its id.
    pub fn message(&mut self, topic: impl AsRef<[u8]>, payload: &str, retain: bool) -> [u8; 8] {
        self.expiring(topic.as_ref(), payload, retain, 0)
    }

    /// Versions before 5 leave the time out.
    pub fn expiring(&mut self, topic: &[u8], payload: &str, retain: bool, time: i64) -> [u8; 8] {
        self.messages += 1;
        let (id, client, user) = (self.native(self.messages as i64), b"source", b"alice");
        let (payload, size) = (payload.as_bytes(), (payload.len() as u32).to_be_bytes());
        let (flags, port) = ([2, retain.into()], 1883u16.to_be_bytes());
        if self.version < 5 {
            let login =
                if self.version < 4 { Vec::new() } else { [&*string(user), &port].concat() };
            let (client, topic) = (string(client), string(topic));
            self.chunk(2, &[&id, &client, &login, &[0, 1, 0, 0], &topic, &flags, &size, payload]);
        } else {
            let lengths = [length(client), length(user), length(topic), port].concat();
            let fixed = [&id[..], &self.native(time), &size, &[0, 1], &lengths, &flags].concat();
            self.chunk(2, &[&fixed, client, user, topic, payload]);
        }
        id
    }

    /// Adds a session of MQTT 3.1.1.
    pub fn client(&mut self, id: &str, user: &str) {
        self.client_with(id, user, 1883, (u32::MAX, 0));
    }

    pub fn client_with(&mut self, id: &str, user: &str, port: u16, (interval, end): (u32, i64)) {
        let (id, user) = (id.as_bytes(), user.as_bytes());
        let fixed = [&self.native(end)[..], &interval.to_be_bytes(), &[0, 9], &length(id)].concat();
        let left_at = [7; 8];
        match self.version {
            ..5 if self.machine == Machine::X86_64 => {
                self.chunk(6, &[&string(id), &[0, 9], &left_at])
            }
            ..5 => self.chunk(6, &[&string(id), &[0, 9], &left_at[..4]]),
            5 => self.chunk(6, &[&fixed, id]),
            _ => self
                .chunk(6, &[&fixed, &port.to_be_bytes(), &length(user), self.padding(), id, user]),
        }
    }

    /// Adds a message to the session that was added last.
    pub fn exchange(&mut self, client: &str, message: [u8; 8], id: u16, qos: u8, state: u8) {
        let (client, id, is_out) = (client.as_bytes(), id.to_be_bytes(), state != AWAITS_PUBREL);
        match self.version {
            ..5 => {
                self.chunk(3, &[&string(client), &message, &id, &[qos, 0, is_out.into(), state, 0]])
            }
            _ => self.chunk(
                3,
                &[&message, &id, &length(client), &[qos, state, 0, is_out.into()], client],
            ),
        }
    }

    pub fn subscription(&mut self, client: &str, filter: &str, qos: u8) {
        let (client, filter) = (client.as_bytes(), filter.as_bytes());
        let lengths = [length(client), length(filter)].concat();
        match self.version {
            ..5 => self.chunk(5, &[&string(client), &string(filter), &[qos]]),
            _ => self.chunk(5, &[&[0; 4], &lengths, &[qos, 0, 0xAA, 0xAA], client, filter]),
        }
    }

    pub fn retained(&mut self, message: [u8; 8]) {
        self.chunk(4, &[&message]);
    }
}

/// A file with every kind of chunk, and every stage of a delivery.
pub fn sample(version: u32, machine: Machine) -> Vec<u8> {
    let mut file = Writer::new(version, machine);
    let [released, first, second, third, unrouted] =
        ["released", "first", "second", "third", "unrouted"]
            .map(|it| file.message("t/a", it, false));
    let retained = file.expiring(b"state", "on", true, from_now(1000));
    file.client("reader", "");
    file.exchange("reader", released, 65534, 2, AWAITS_PUBCOMP);
    file.exchange("reader", first, 65535, 2, AWAITS_PUBREC);
    file.exchange("reader", second, 3, 1, AWAITS_PUBACK);
    file.exchange("reader", third, 4, 2, QUEUED);
    file.client_with("writer", "alice", 1883, (1000, from_now(500)));
    file.exchange("writer", unrouted, 77, 2, AWAITS_PUBREL);
    file.subscription("reader", "t/#", 2);
    file.retained(retained);
    file.bytes
}
