//! What simulated clients send, and a short text for each packet that they get. An independent
//! codec does both.

use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::*;
use rumqttc::v5::mqttbytes::{QoS, qos};

fn level(number: u8) -> QoS {
    qos(number).unwrap()
}

pub fn encode(packet: &Packet) -> BytesMut {
    let mut bytes = BytesMut::new();
    packet.write(&mut bytes, None).unwrap();
    bytes
}

/// An MQTT 5 CONNECT.
#[derive(Clone, Copy, Default)]
pub struct ConnectRequest {
    pub client: &'static str,
    pub keep_alive: u16,
    /// A session that lasts this many seconds is resumed, if there is one.
    pub expiry: u32,
    pub window: Option<u16>,
    /// A will on the topic `will`, with this delay.
    pub will_delay: Option<u32>,
}

pub fn client(client: &'static str) -> ConnectRequest {
    ConnectRequest { client, ..ConnectRequest::default() }
}

pub fn lasting(client: &'static str) -> ConnectRequest {
    ConnectRequest { client, expiry: 3600, ..ConnectRequest::default() }
}

impl From<ConnectRequest> for Packet {
    fn from(hello: ConnectRequest) -> Self {
        let mut properties = ConnectProperties::new();
        properties.session_expiry_interval = Some(hello.expiry);
        properties.receive_maximum = hello.window;
        let will = hello.will_delay.map(|delay| {
            let properties = LastWillProperties {
                delay_interval: Some(delay),
                payload_format_indicator: None,
                message_expiry_interval: Some(10),
                content_type: None,
                response_topic: None,
                correlation_data: None,
                user_properties: Vec::new(),
            };
            LastWill::new("will", hello.client, QoS::AtMostOnce, false, Some(properties))
        });
        let connect = Connect {
            keep_alive: hello.keep_alive,
            client_id: hello.client.to_owned(),
            clean_start: hello.expiry == 0,
            properties: Some(properties),
        };
        Self::Connect(connect, will, None)
    }
}

pub fn subscribe(filter: &str, qos: u8) -> Packet {
    let mut subscribe = Subscribe::new(Filter::new(filter, level(qos)), None);
    subscribe.pkid = 1;
    Packet::Subscribe(subscribe)
}

pub fn subscribe_all(filters: impl IntoIterator<Item = String>) -> Packet {
    let filters = filters.into_iter().map(|filter| Filter::new(filter, QoS::AtLeastOnce));
    Packet::Subscribe(Subscribe { pkid: 1, ..Subscribe::new_many(filters, None) })
}

pub fn unsubscribe(filter: &str) -> Packet {
    Packet::Unsubscribe(Unsubscribe { pkid: 1, ..Unsubscribe::new(filter, None) })
}

/// A PUBLISH, at QoS 0 unless it is told otherwise.
#[derive(Clone)]
pub struct Message(Publish);

pub fn message(topic: &str, payload: impl ToString) -> Message {
    Message(Publish::new(topic, QoS::AtMostOnce, payload.to_string(), None))
}

impl Message {
    pub fn qos(self, qos: u8, id: u16) -> Self {
        Self(Publish { qos: level(qos), pkid: id, ..self.0 })
    }

    pub fn retained(self) -> Self {
        Self(Publish { retain: true, ..self.0 })
    }

    pub fn expiring(self, seconds: u32) -> Self {
        let properties =
            PublishProperties { message_expiry_interval: Some(seconds), ..<_>::default() };
        Self(Publish { properties: Some(properties), ..self.0 })
    }
}

impl From<Message> for Packet {
    fn from(message: Message) -> Self {
        Self::Publish(message.0)
    }
}

pub fn puback(id: u16) -> Packet {
    Packet::PubAck(PubAck::new(id, None))
}

pub fn ping() -> Packet {
    Packet::PingReq(PingReq)
}

/// `topic payload` for a PUBLISH, and otherwise the packet's name and what it says.
pub fn describe(packet: &Packet) -> String {
    let text = match packet {
        Packet::Publish(Publish { topic, payload, retain, dup, properties, .. }) => {
            let expiry = properties.as_ref().and_then(|all| all.message_expiry_interval);
            format!(
                "{} {}{}{}{}",
                String::from_utf8_lossy(topic),
                String::from_utf8_lossy(payload),
                if *retain { " retained" } else { "" },
                if *dup { " again" } else { "" },
                expiry.map(|seconds| format!(" for {seconds}s")).unwrap_or_default()
            )
        }
        Packet::ConnAck(ack) if ack.session_present => "connack resumed".to_owned(),
        Packet::ConnAck(ack) => format!("connack {:?}", ack.code),
        Packet::PubAck(ack) => format!("puback {} {:?}", ack.pkid, ack.reason),
        Packet::PubRec(ack) => format!("pubrec {} {:?}", ack.pkid, ack.reason),
        Packet::SubAck(ack) if matches!(ack.return_codes[0], SubscribeReasonCode::Success(_)) => {
            "suback".to_owned()
        }
        Packet::SubAck(ack) => format!("suback {:?}", ack.return_codes[0]),
        Packet::UnsubAck(_) => "unsuback".to_owned(),
        Packet::PingResp(_) => "pingresp".to_owned(),
        Packet::Disconnect(end) => format!("disconnect {:?}", end.reason_code),
        other => format!("{other:?}"),
    };
    text.trim_end_matches(" Success").trim_end_matches(" NoMatchingSubscribers").to_owned()
}
