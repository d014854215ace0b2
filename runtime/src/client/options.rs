//! How a client connects.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use super::check::{check_length, check_text, check_topic};
use super::message::Outgoing;
use super::{Any, Error, QoS, has};
use crate::mqtt_codec::client::encode;
use crate::mqtt_codec::{self, Connect, Version};

/// How a client of the product `P` connects.
#[must_use]
pub struct Options<P = Any> {
    pub(super) settings: Settings,
    product: PhantomData<fn() -> P>,
}

#[derive(Clone)]
pub(super) struct Settings {
    pub client_id: String,
    /// In seconds. Zero ends the session with the connection.
    pub session_expiry: u32,
    pub login: Option<(String, Vec<u8>)>,
    /// In seconds.
    pub keep_alive: u16,
    pub will: Option<Outgoing>,
    pub timeout: Duration,
    pub back_off: (Duration, Duration),
    pub max_packet_size: u32,
    pub receive_maximum: u16,
    #[cfg(feature = "client-tls")]
    pub tls: super::tls::Files,
}

impl Settings {
    /// The CONNECT that asks for them.
    pub fn connect_packet(&self) -> Result<Vec<u8>, Error> {
        check_text("a client id", &self.client_id)?;
        let mut connect = Connect {
            client: &self.client_id,
            clean_start: self.session_expiry == 0,
            keep_alive: self.keep_alive,
            session_expiry: self.session_expiry,
            receive_maximum: Some(self.receive_maximum),
            max_packet_size: Some(self.max_packet_size),
            ..Connect::default()
        };
        if let Some(Outgoing { topic, payload, qos, retain, .. }) = self.will.clone() {
            check_topic(&topic)?;
            check_length("a will's payload", &payload)?;
            let (topic, payload) = (topic.into(), payload.into());
            let will = mqtt_codec::Will { topic, payload, qos, retain, ..<_>::default() };
            connect.will = Some(will.into());
        }
        if let Some((user, password)) = &self.login {
            check_text("a user name", user)?;
            check_length("a password", password)?;
            (connect.user, connect.password) = (Some(user.as_str()), Some(password.as_slice()));
        }
        encode::connect(&connect, Version::V5).ok_or_else(|| Error::invalid("CONNECT is too large"))
    }
}

impl<P> Options<P> {
    /// An id that the broker assigns, and a session that ends with the connection.
    pub fn new() -> Self {
        let settings = Settings {
            client_id: String::new(),
            session_expiry: 0,
            login: None,
            keep_alive: 30,
            will: None,
            timeout: Duration::from_secs(10),
            back_off: (Duration::from_millis(100), Duration::from_secs(30)),
            max_packet_size: 128 << 20,
            receive_maximum: 1024,
            #[cfg(feature = "client-tls")]
            tls: <_>::default(),
        };
        Self { settings, product: PhantomData }
    }

    /// Names the client. A later connection with the same id closes this one.
    pub fn client_id(mut self, id: impl Into<String>) -> Self {
        self.settings.client_id = id.into();
        self
    }

    /// Resumes the session of this client id, and has the broker keep it for `expiry` after each
    /// connection. `Duration::MAX` is for ever.
    pub fn lasting_session(mut self, expiry: Duration) -> Self
    where
        P: has::Sessions,
    {
        self.settings.session_expiry = seconds(expiry);
        self
    }

    /// Gives a user name and a password.
    pub fn login(mut self, user: impl Into<String>, password: impl Into<Vec<u8>>) -> Self {
        self.settings.login = Some((user.into(), password.into()));
        self
    }

    /// How often to ping: 30 seconds by default, and zero for never. A broker that is silent from
    /// one ping to the next counts as lost.
    pub fn keep_alive(mut self, period: Duration) -> Self {
        self.settings.keep_alive = seconds(period).try_into().unwrap_or(u16::MAX);
        self
    }

    /// Leaves an event for the broker to publish if a connection ends without DISCONNECT.
    pub fn will(mut self, will: Will<P>) -> Self {
        self.settings.will = Some(will.event);
        self
    }

    /// How long connecting, disconnecting and commands may take: 10 seconds by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout.min(LONGEST_WAIT);
        self
    }

    /// The pause before reconnecting doubles from `first` to `longest`: by default from 100
    /// milliseconds to 30 seconds. Each is shortened at random by up to half.
    pub fn back_off(mut self, first: Duration, longest: Duration) -> Self {
        let first = first.clamp(Duration::from_millis(1), LONGEST_WAIT);
        self.settings.back_off = (first, longest.clamp(first, LONGEST_WAIT));
        self
    }

    /// The largest packet to take: 128 MiB by default. The broker drops and logs larger events.
    pub fn max_packet_size(mut self, bytes: u32) -> Self {
        self.settings.max_packet_size = bytes;
        self
    }

    /// How many events at QoS 1 and 2 the broker may send ahead of their acknowledgements, to all
    /// streams together: 1,024 by default, and at least one. The broker's `qos.max-in-flight` holds
    /// too, and this should not be more.
    pub fn receive_maximum(mut self, events: u16) -> Self {
        self.settings.receive_maximum = events.max(1);
        self
    }
}

/// As good as for ever, and safe to add to an `Instant`.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Rounds up, so that a short span does not become the zero which means none.
pub(super) fn seconds(span: Duration) -> u32 {
    span.as_nanos().div_ceil(1_000_000_000).try_into().unwrap_or(u32::MAX)
}

impl<P> Default for Options<P> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P> Clone for Options<P> {
    fn clone(&self) -> Self {
        Self { settings: self.settings.clone(), product: PhantomData }
    }
}

/// It leaves out the password.
impl<P> fmt::Debug for Options<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let client_id = &self.settings.client_id;
        f.debug_struct("Options").field("client_id", client_id).finish_non_exhaustive()
    }
}

/// The event that a client leaves behind.
#[derive(Debug)]
#[must_use]
pub struct Will<P = Any> {
    event: Outgoing,
    product: PhantomData<fn() -> P>,
}

impl<P> Will<P> {
    /// A will at QoS 0.
    pub fn new(topic: impl Into<String>, payload: impl Into<Vec<u8>>) -> Self {
        Self { event: Outgoing::new(topic.into(), payload.into()), product: PhantomData }
    }

    /// Sets its QoS.
    pub fn qos(mut self, qos: QoS) -> Self
    where
        P: has::Qos,
    {
        self.event.qos = qos;
        self
    }

    /// Has it kept for later subscribers.
    pub fn retain(mut self) -> Self
    where
        P: has::Retained,
    {
        self.event.retain = true;
        self
    }
}
