//! A broker whose sockets and clock are the test's own hands.

use std::time::Duration;

use brokersmith_runtime::wiring::mqtt::{self, Mqtt, SocketInterest};
use brokersmith_runtime::wiring::settings::Overflow;
use brokersmith_runtime::wiring::*;
use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::Packet;

use crate::lab::Lab;
use crate::packets::{self, ConnectRequest};
use crate::slow_store::SlowStore;

pub const NOTHING: [&str; 0] = [];

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn just_under(span: Duration) -> Duration {
    span - Duration::from_millis(1)
}

fn is_whole(packets: &BytesMut) -> bool {
    let mut rest = packets.clone();
    while Packet::read(&mut rest, None).is_ok() {}
    rest.is_empty()
}

pub struct Settings {
    pub mqtt: mqtt::Settings,
    pub qos: qos::Settings,
    pub sessions: sessions::Settings,
    pub pull: pull::Settings,
    pub store_size: u64,
    pub memory: MemoryLimit,
    pub stopwatch: Option<Stopwatch>,
}

pub struct Sim {
    pub kernel: Kernel<Lab>,
    pub store: SlowStore,
}

impl Sim {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings {
            mqtt: mqtt::Settings {
                listen: Vec::new(),
                max_connections: 100,
                max_packet_size: 1 << 20,
                connect_timeout: seconds(10),
                send_buffer: 1 << 20,
                topic_aliases: 0,
                ..Default::default()
            },
            qos: qos::Settings {
                receive_maximum: 65_535,
                max_in_flight: 100,
                queue_length: 10_000,
                queue_size: 1 << 30,
                hold_timeout: seconds(10),
            },
            sessions: sessions::Settings {
                overflow: Overflow::DropOldest,
                expiry: seconds(86_400),
                max_count: 100,
            },
            pull: pull::Settings {
                overflow: Overflow::DropOldest,
                expiry: seconds(86_400),
                max_count: 100,
                mailbox_length: 10_000,
                mailbox_size: 1 << 30,
            },
            store_size: 1 << 30,
            memory: MemoryLimit::NONE,
            stopwatch: None,
        };
        change(&mut settings);
        let store = SlowStore::new(settings.store_size);
        let mut env = Env::new(&Lab::REGISTRY);
        (env.memory, env.stopwatch) = (settings.memory, settings.stopwatch);
        env.add_store("slow", store.clone());
        let lab = Lab::new(&settings, &mut env);
        let limits = settings::Limits {
            memory: 0,
            subscriptions: 100_000,
            subscriptions_per_client: 100_000,
        };
        Self { kernel: Kernel::new(lab, env, limits, Time::from_millis(1_700_000_000_000)), store }
    }

    /// Lets time pass, stopping only at the deadlines that the kernel states.
    pub fn pass(&mut self, span: Duration) {
        let end = self.kernel.now() + span;
        while let Some(next) = self.kernel.deadline().filter(|next| *next < end) {
            self.turn_at(next);
        }
        let was_due = self.kernel.deadline().is_some_and(|next| next <= end);
        let before = self.kernel.deadline();
        self.turn_at(end);
        assert!(
            was_due || self.kernel.deadline() == before,
            "something was due without a deadline"
        );
    }

    fn turn_at(&mut self, time: Time) {
        self.kernel.advance(time);
        mqtt::end_writing(&mut self.kernel);
        self.kernel.end_turn();
    }

    /// Has the store finish what waits, and the kernel hear of it.
    pub fn finish_batch(&mut self, succeeds: bool) {
        self.store.finish(succeeds);
        self.turn_at(self.kernel.now());
    }

    /// Finishes batches until the store has nothing left to do.
    pub fn finish_all(&mut self) {
        while !self.store.is_idle() {
            self.finish_batch(true);
        }
    }

    pub fn open(&mut self) -> ConnectionId {
        mqtt::accept(&mut self.kernel, Some(([127, 0, 0, 1], 1).into()))
    }

    /// Sends CONNECT on a new connection, and leaves the answer unread.
    pub fn knock(&mut self, hello: ConnectRequest) -> ConnectionId {
        let on = self.open();
        self.send(on, hello);
        on
    }

    pub fn connect(&mut self, hello: ConnectRequest) -> ConnectionId {
        let on = self.knock(hello);
        assert_eq!(self.take(on), ["connack"]);
        on
    }

    pub fn subscriber(&mut self, hello: ConnectRequest, filter: &str, qos: u8) -> ConnectionId {
        let on = self.connect(hello);
        self.send(on, packets::subscribe(filter, qos));
        assert_eq!(self.take(on), ["suback"]);
        on
    }

    pub fn send(&mut self, on: ConnectionId, packet: impl Into<Packet>) {
        self.send_bytes(on, &packets::encode(&packet.into()));
    }

    pub fn send_bytes(&mut self, on: ConnectionId, mut bytes: &[u8]) {
        self.kernel.begin_slice();
        loop {
            bytes = &bytes[mqtt::receive(&mut self.kernel, on, bytes)..];
            if bytes.is_empty() {
                return;
            }
        }
    }

    pub fn drop_connection(&mut self, on: ConnectionId) {
        mqtt::hang_up(&mut self.kernel, on, &"was dropped by the test");
        mqtt::forget(&mut self.kernel, on);
    }

    pub fn interest(&mut self, on: ConnectionId) -> SocketInterest {
        self.kernel.feature::<Mqtt>().interest(on)
    }

    pub fn unsent(&mut self, on: ConnectionId) -> usize {
        self.kernel.feature::<Mqtt>().output(on).len()
    }

    /// Reads what the connection has been sent so far.
    pub fn read(&mut self, on: ConnectionId) -> Vec<Packet> {
        let held = self.kernel.feature::<Mqtt>().take_held_input(on);
        self.send_bytes(on, &held);
        let mut bytes = BytesMut::new();
        // A packet may be cut in two where its payload is shared.
        while bytes.is_empty() || !is_whole(&bytes) {
            let output = self.kernel.feature::<Mqtt>().output(on);
            let count = output.len();
            bytes.extend_from_slice(output);
            mqtt::written(&mut self.kernel, on, count);
            if count == 0 {
                break;
            }
        }
        std::iter::from_fn(|| (!bytes.is_empty()).then(|| Packet::read(&mut bytes, None).unwrap()))
            .collect()
    }

    pub fn take(&mut self, on: ConnectionId) -> Vec<String> {
        self.read(on).iter().map(packets::describe).collect()
    }

    /// Reads and acknowledges at QoS 1 until nothing more comes, with the store keeping up.
    pub fn consume(&mut self, on: ConnectionId) -> Vec<String> {
        let mut all = Vec::new();
        loop {
            self.turn_at(self.kernel.now());
            self.finish_all();
            let packets = self.read(on);
            if packets.is_empty() && self.kernel.deadline() != Some(self.kernel.now()) {
                return all;
            }
            for packet in packets {
                all.push(packets::describe(&packet));
                if let Packet::Publish(publish) = packet
                    && publish.pkid != 0
                {
                    self.send(on, packets::puback(publish.pkid));
                }
            }
        }
    }
}
