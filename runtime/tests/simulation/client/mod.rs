//! A client that keeps to the protocol, does things at random, and tells the model of them.

mod answers;
mod mailbox;
mod requests;

use std::collections::{BTreeSet, VecDeque};
use std::net::Ipv4Addr;

use brokersmith_tests::{Ack, Connect, Packet, Version};
use bytes::BytesMut;
use fastrand::Rng;

pub use self::requests::retained_topics;
use self::requests::{Request, Unfinished};
use crate::journal::{self, Feat, Step, trace};
use crate::model::{self, Fate, Model};
use crate::network::{Network, Pipe};
use crate::profile::{Profile, one_in, pick};

/// In milliseconds: what the network and a takeover may add to a session's life, or take from it.
const MARGIN: u64 = 5000;

/// What a client acts on.
pub struct Surroundings<'a> {
    pub model: &'a mut Model,
    pub network: &'a Network,
    pub profile: &'a Profile,
    /// By the monotonic clock.
    pub now: u64,
}

pub struct Client {
    index: usize,
    rng: Rng,
    version: Version,
    /// Whether it mostly asks for a persistent session, and of how many seconds.
    is_persistent: bool,
    expiry: u32,
    /// Whether it neither reads nor acknowledges.
    pub is_stuck: bool,
    connection: Option<Connection>,
    session: Session,
    /// Its publishes whose exchange is not over.
    unfinished: Vec<Unfinished>,
    /// The QoS 2 deliveries that have yet to be released.
    unreleased: BTreeSet<u16>,
    has_mailbox: bool,
    /// Whether it polls until its mailbox is empty.
    is_emptying_mailbox: bool,
}

/// What a client knows of its session.
#[derive(Clone, Copy, Debug)]
enum Session {
    None,
    /// It lasts until the first time at least, and the second at most.
    Kept(u64, u64),
    /// It cannot tell which one the broker has, so it starts clean.
    Unknown,
}

struct Connection {
    pipe: Pipe,
    input: BytesMut,
    /// The step and the time of its CONNECT.
    dialled: (Step, u64),
    starts_clean: bool,
    is_kept: bool,
    is_accepted: bool,
    /// Its number, and whether it has a delay.
    will: Option<(usize, bool)>,
    /// Its Receive Maximum, and the deliveries that count against that.
    window: usize,
    in_flight: BTreeSet<u16>,
    /// What it has yet to send in answer to deliveries.
    acknowledgements: VecDeque<Packet>,
    requests: VecDeque<Request>,
    commands: usize,
}

/// How a connection ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parting {
    Disconnect,
    Close,
    /// With the loss of what the broker has yet to read.
    Break,
    /// The client forgets it, and the broker is not told.
    Vanish,
    Dismissed,
    Crash,
}

impl Client {
    pub fn new(index: usize, mut rng: Rng) -> Self {
        Self {
            index,
            version: pick(&mut rng, &[Version::V311, Version::V5]),
            is_persistent: !one_in(&mut rng, 3),
            expiry: pick(&mut rng, &[60, 3600]),
            rng,
            is_stuck: false,
            connection: None,
            session: Session::None,
            unfinished: Vec::new(),
            unreleased: BTreeSet::new(),
            has_mailbox: false,
            is_emptying_mailbox: false,
        }
    }

    pub fn has_connection(&self) -> bool {
        self.connection.is_some()
    }

    pub fn is_accepted(&self) -> bool {
        self.connection.as_ref().is_some_and(|it| it.is_accepted)
    }

    fn connection(&mut self) -> &mut Connection {
        self.connection.as_mut().expect("it is connected")
    }

    fn send(&mut self, packet: &Packet) {
        trace!("c{} sends {:.150}", self.index, format!("{packet:?}"));
        let bytes = packet.encode(self.version);
        self.connection().pipe.send(&bytes);
    }

    /// Connects in any way.
    pub fn connect(&mut self, around: &mut Surroundings<'_>) {
        let (starts_clean, has_will) = (one_in(&mut self.rng, 8), self.rng.bool());
        let is_kept = self.is_persistent != one_in(&mut self.rng, 12);
        self.connect_with((starts_clean, is_kept, has_will), around);
    }

    fn connect_with(
        &mut self,
        (starts_clean, is_kept, has_will): (bool, bool, bool),
        around: &mut Surroundings<'_>,
    ) {
        let starts_clean = starts_clean || matches!(self.session, Session::Unknown);
        // MQTT 3.1.1 has one flag for both.
        let is_lasting = is_kept && !starts_clean;
        let (starts_clean, is_kept) =
            self.version.pick((!is_lasting, is_lasting), (starts_clean, is_kept));
        let window = self.version.pick(u16::MAX, pick(&mut self.rng, &[1, 2, u16::MAX]));
        let mut connect = Connect::new(self.version, &format!("c{}", self.index));
        if !starts_clean {
            connect = connect.lasting();
        }
        connect = connect.with(|it| {
            it.session_expiry_interval = is_kept.then_some(self.expiry);
            it.receive_maximum = Some(window);
        });
        let mut will = None;
        if has_will {
            let (topic, qos) = (self.any_topic(), self.rng.u8(..3));
            let message = around.model.publish(self.index, topic, (qos, false, 1));
            (message.is_will, message.fate) = (true, Fate::NotDue);
            let is_delayed = self.version == Version::V5 && one_in(&mut self.rng, 4);
            connect =
                connect.will(requests::packet_of(message)).will_delay(3 * u32::from(is_delayed));
            will = Some((message.number, is_delayed));
        }
        trace!(
            "c{} connects: {:?}, clean {starts_clean}, kept {is_kept}, window {window}, will {will:?}",
            self.index, self.version
        );
        let capacity = around.profile.largest_payload.max(64) / pick(&mut self.rng, &[1, 8]);
        let capacity = pick(&mut self.rng, &[capacity, 1 << 16]);
        let from = (Ipv4Addr::LOCALHOST, model::port_of(self.index)).into();
        let pipe = around.network.dial(from, capacity, self.rng.fork());
        pipe.send(&connect.encode());
        self.connection = Some(Connection {
            pipe,
            input: BytesMut::new(),
            dialled: (journal::step(), around.now),
            starts_clean,
            is_kept,
            is_accepted: false,
            will,
            window: window.into(),
            in_flight: BTreeSet::new(),
            acknowledgements: VecDeque::new(),
            requests: VecDeque::new(),
            commands: 0,
        });
    }

    /// Ends its connection in any way, unless its CONNECT could then come after the next one's.
    pub fn leave(&mut self, around: &mut Surroundings<'_>) {
        use Parting::{Break, Close, Disconnect, Vanish};
        if self.is_accepted() {
            let parting = pick(&mut self.rng, &[Disconnect, Disconnect, Close, Break, Vanish]);
            self.part(parting, around);
        } else if self.connection.as_ref().is_some_and(|it| it.pipe.is_drained()) {
            self.part(Close, around);
        }
    }

    pub fn part(&mut self, parting: Parting, around: &mut Surroundings<'_>) {
        if parting == Parting::Disconnect {
            self.send(&Packet::Disconnect(Ack::ok(0)));
        }
        let Some(connection) = self.connection.take() else { return };
        trace!("c{} parts: {parting:?}", self.index);
        match parting {
            Parting::Vanish => journal::reach(Feat::Takeover),
            Parting::Break => {
                around.model.upset(Some(self.index));
                connection.pipe.lose_some();
                connection.pipe.close();
            }
            _ => connection.pipe.close(),
        }
        if let Some((number, is_delayed)) = connection.will {
            around.model.messages[number].fate = match parting {
                Parting::Disconnect => Fate::Void,
                _ if is_delayed || !connection.is_accepted => Fate::Unknown,
                // Without a disk, no subscription that it could be owed to is left.
                Parting::Crash => Fate::Accepted,
                _ => Fate::Sent,
            };
        }
        let resumes = !connection.starts_clean && connection.is_kept;
        let is_noticed = self.version == Version::V5 && parting != Parting::Vanish;
        let latest = around.now + u64::from(self.expiry) * 1000 + MARGIN;
        self.session = match self.session {
            Session::Kept(least, _) if connection.is_accepted && is_noticed => {
                Session::Kept(least, latest)
            }
            known if connection.is_accepted => known,
            Session::Kept(least, _) if resumes && around.now + MARGIN < least => {
                Session::Kept(least, u64::MAX)
            }
            _ => Session::Unknown,
        };
    }

    /// The broker has crashed, and its store has kept the session, or not, or nobody knows.
    pub fn survive_crash(&mut self, is_kept: Option<bool>, around: &mut Surroundings<'_>) {
        self.part(Parting::Crash, around);
        self.session = match (is_kept, self.session) {
            (Some(true), Session::Kept(least, _)) => Session::Kept(least, u64::MAX),
            (Some(true), other) => other,
            (Some(false), _) => Session::None,
            (None, _) => Session::Unknown,
        };
    }

    /// Does what brings the broker nearer to rest, and says whether there was anything.
    pub fn catch_up(&mut self, around: &mut Surroundings<'_>) -> bool {
        self.is_stuck = false;
        let Some(connection) = &self.connection else {
            self.connect_with((false, self.is_persistent, false), around);
            return true;
        };
        connection.pipe.widen();
        self.read(true, around) | self.acknowledge(usize::MAX) | self.go_on_emptying_mailbox()
    }

    pub fn assert_is_answered(&self) {
        let is_answered =
            |it: &Connection| it.is_accepted && it.requests.is_empty() && it.commands == 0;
        assert!(
            self.connection.as_ref().is_some_and(is_answered) && self.unfinished.is_empty(),
            "c{} waits for an answer, to {:?} or {:?}",
            self.index,
            self.unfinished,
            self.connection.as_ref().map(|it| (it.is_accepted, &it.requests, it.commands)),
        );
    }

    /// Trades its session for one that ends with its connection.
    pub fn start_afresh(&mut self, around: &mut Surroundings<'_>) {
        self.part(Parting::Disconnect, around);
        (self.is_persistent, self.session) = (false, Session::Unknown);
    }
}
