//! Packets as tests write them: one form for both protocol versions, with reason codes as the
//! numbers that the specifications give.

use std::fmt;

use rumqttc::v5::mqttbytes::v5::{
    ConnAckProperties, ConnectProperties, Filter, PublishProperties, RetainForwardRule,
};

use crate::codec::qos5;

/// Reason codes, from section 2.4 of MQTT 5.
#[expect(missing_docs, reason = "the names are the specification's")]
pub mod code {
    pub const SUCCESS: u8 = 0x00;
    pub const DISCONNECT_WITH_WILL: u8 = 0x04;
    pub const NO_MATCHING_SUBSCRIBERS: u8 = 0x10;
    pub const NO_SUBSCRIPTION_EXISTED: u8 = 0x11;
    /// Also the one failure that an MQTT 3.1.1 SUBACK can state.
    pub const UNSPECIFIED_ERROR: u8 = 0x80;
    pub const MALFORMED_PACKET: u8 = 0x81;
    pub const PROTOCOL_ERROR: u8 = 0x82;
    pub const IMPLEMENTATION_SPECIFIC: u8 = 0x83;
    pub const UNSUPPORTED_PROTOCOL_VERSION: u8 = 0x84;
    pub const NOT_AUTHORIZED: u8 = 0x87;
    pub const SERVER_SHUTTING_DOWN: u8 = 0x8B;
    pub const BAD_AUTHENTICATION_METHOD: u8 = 0x8C;
    pub const KEEP_ALIVE_TIMEOUT: u8 = 0x8D;
    pub const SESSION_TAKEN_OVER: u8 = 0x8E;
    pub const TOPIC_FILTER_INVALID: u8 = 0x8F;
    pub const TOPIC_NAME_INVALID: u8 = 0x90;
    pub const PACKET_IDENTIFIER_NOT_FOUND: u8 = 0x92;
    pub const RECEIVE_MAXIMUM_EXCEEDED: u8 = 0x93;
    pub const TOPIC_ALIAS_INVALID: u8 = 0x94;
    pub const PACKET_TOO_LARGE: u8 = 0x95;
    pub const QUOTA_EXCEEDED: u8 = 0x97;
    pub const RETAIN_NOT_SUPPORTED: u8 = 0x9A;
    pub const QOS_NOT_SUPPORTED: u8 = 0x9B;
    pub const SHARED_NOT_SUPPORTED: u8 = 0x9E;
    pub const WILDCARDS_NOT_SUPPORTED: u8 = 0xA2;
}

/// A version of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// MQTT 3.1.1.
    V311,
    /// MQTT 5.
    V5,
}

impl Version {
    /// Whichever of two values belongs to this version.
    pub fn pick<T>(self, v311: T, v5: T) -> T {
        if self == Self::V311 { v311 } else { v5 }
    }
}

/// A packet in either direction. What MQTT 3.1.1 cannot say is left out of its encoding.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are the specification's")]
pub enum Packet {
    ConnAck(Box<ConnAck>),
    Publish(Message),
    PubAck(Ack),
    PubRec(Ack),
    PubRel(Ack),
    PubComp(Ack),
    Subscribe(u16, Subscribe),
    SubAck(Ack),
    Unsubscribe(u16, Vec<String>),
    UnsubAck(Ack),
    PingReq,
    PingResp,
    /// Its [`Ack::id`] is 0.
    Disconnect(Ack),
}

/// A CONNECT.
#[derive(Clone, Debug)]
pub struct Connect {
    /// The version of MQTT that it asks for.
    pub version: Version,
    pub(crate) id: String,
    pub(crate) clean: bool,
    pub(crate) keep_alive: u16,
    pub(crate) will: Option<Message>,
    pub(crate) will_delay: Option<u32>,
    pub(crate) properties: ConnectProperties,
    pub(crate) login: Option<(String, String)>,
}

impl Connect {
    /// Asks for a new session that ends with the connection, without keep-alive.
    pub fn new(version: Version, id: &str) -> Self {
        let (id, properties) = (id.to_owned(), ConnectProperties::new());
        Self {
            version,
            id,
            clean: true,
            keep_alive: 0,
            will: None,
            will_delay: None,
            properties,
            login: None,
        }
    }

    /// Resumes the session if there is one, and has it outlast the test.
    pub fn lasting(self) -> Self {
        Self { clean: false, ..self }.with(|p| p.session_expiry_interval = Some(3600))
    }

    /// Gives a user name and a password.
    pub fn login(self, user: &str, password: &str) -> Self {
        Self { login: Some((user.to_owned(), password.to_owned())), ..self }
    }

    /// Sets the keep-alive.
    pub fn keep_alive(self, seconds: u16) -> Self {
        Self { keep_alive: seconds, ..self }
    }

    /// Leaves a will.
    pub fn will(self, will: Message) -> Self {
        Self { will: Some(will), ..self }
    }

    /// Sets the Will Delay Interval.
    pub fn will_delay(self, seconds: u32) -> Self {
        Self { will_delay: Some(seconds), ..self }
    }

    /// Sets MQTT 5 properties.
    pub fn with(mut self, set: impl FnOnce(&mut ConnectProperties)) -> Self {
        set(&mut self.properties);
        self
    }
}

/// A CONNACK.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnAck {
    /// The reason code, or the return code of MQTT 3.1.1.
    pub code: u8,
    /// Whether a session was resumed.
    pub session_present: bool,
    /// Its MQTT 5 properties.
    pub properties: Option<ConnAckProperties>,
}

/// A PUBLISH, or a will.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Message {
    /// The topic name.
    pub topic: String,
    /// The payload.
    pub payload: Vec<u8>,
    /// 0, 1 or 2.
    pub qos: u8,
    /// The RETAIN flag.
    pub retain: bool,
    /// The DUP flag.
    pub dup: bool,
    /// The packet identifier, 0 at QoS 0.
    pub id: u16,
    /// Its MQTT 5 properties.
    pub properties: PublishProperties,
}

impl Message {
    /// A message at QoS 0.
    pub fn new(topic: impl Into<String>, payload: impl Into<Vec<u8>>) -> Self {
        Self { topic: topic.into(), payload: payload.into(), ..Self::default() }
    }

    /// Sets the QoS.
    pub fn qos(self, qos: u8) -> Self {
        Self { qos, ..self }
    }

    /// Sets the RETAIN flag.
    pub fn retained(self) -> Self {
        Self { retain: true, ..self }
    }

    /// Sets the DUP flag.
    pub fn duplicate(self) -> Self {
        Self { dup: true, ..self }
    }

    /// Sets the packet identifier.
    pub fn id(self, id: u16) -> Self {
        Self { id, ..self }
    }

    /// Sets MQTT 5 properties.
    pub fn with(mut self, set: impl FnOnce(&mut PublishProperties)) -> Self {
        set(&mut self.properties);
        self
    }

    /// The payload as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.payload).into_owned()
    }
}

// Derived, it would print megabytes of payload as decimal numbers.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { topic, payload, qos, retain, dup, id, properties } = self;
        let (start, size) = (payload[..payload.len().min(200)].escape_ascii(), payload.len());
        write!(f, "{topic:?} \"{start}\" ({size} B) qos={qos} retain={retain} dup={dup} id={id}")?;
        if *properties != PublishProperties::default() {
            write!(f, " {properties:?}")?;
        }
        Ok(())
    }
}

/// A SUBSCRIBE. Each option applies to the filter that was named last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subscribe {
    pub(crate) filters: Vec<Filter>,
    pub(crate) identifier: Option<usize>,
    pub(crate) user_properties: Vec<(String, String)>,
}

impl Subscribe {
    /// Asks for one filter.
    pub fn to(filter: &str, qos: u8) -> Self {
        Self::default().and(filter, qos)
    }

    /// Adds a filter.
    pub fn and(mut self, filter: &str, qos: u8) -> Self {
        self.filters.push(Filter::new(filter, qos5(qos)));
        self
    }

    /// Sets No Local.
    pub fn no_local(self) -> Self {
        self.option(|filter| filter.nolocal = true)
    }

    /// Sets Retain As Published.
    pub fn retain_as_published(self) -> Self {
        self.option(|filter| filter.preserve_retain = true)
    }

    /// Sets Retain Handling: 0 always sends retained messages, 1 for a new subscription, 2 never.
    pub fn retain_handling(self, value: usize) -> Self {
        use RetainForwardRule::{Never, OnEverySubscribe, OnNewSubscribe};
        let rule = [OnEverySubscribe, OnNewSubscribe, Never][value].clone();
        self.option(|filter| filter.retain_forward_rule = rule)
    }

    /// Sets the Subscription Identifier, for all filters.
    pub fn identifier(self, identifier: usize) -> Self {
        Self { identifier: Some(identifier), ..self }
    }

    /// Adds a user property, for all filters.
    pub fn property(mut self, name: &str, value: &str) -> Self {
        self.user_properties.push((name.into(), value.into()));
        self
    }

    fn option(mut self, set: impl FnOnce(&mut Filter)) -> Self {
        set(self.filters.last_mut().expect("a filter comes before its options"));
        self
    }
}

/// What acknowledgements and DISCONNECT carry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ack {
    /// The packet identifier.
    pub id: u16,
    /// One reason code, or one for each filter. Where the packet has none, success.
    pub codes: Vec<u8>,
    /// The Reason String, or nothing.
    pub reason: String,
}

impl Ack {
    /// With one reason code and no Reason String.
    pub fn new(id: u16, code: u8) -> Self {
        Self { id, codes: vec![code], reason: String::new() }
    }

    /// Success.
    pub fn ok(id: u16) -> Self {
        Self::new(id, code::SUCCESS)
    }

    /// The only reason code.
    #[track_caller]
    pub fn code(&self) -> u8 {
        assert_eq!(self.codes.len(), 1, "{self:?}");
        self.codes[0]
    }
}
