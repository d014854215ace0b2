//! What can go wrong for a client.

use std::sync::Arc;
use std::{fmt, io};

use super::Message;
use crate::mqtt_codec::client::Reason;
use crate::mqtt_codec::{Violation, code};

/// Why a request failed, a stream lacks an event, or a connection ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The broker said no, or ended the connection.
    #[non_exhaustive]
    Refused {
        /// The MQTT 5 reason code.
        code: u8,
        /// The broker's words, which may be none.
        reason: String,
    },
    /// A command answered with an error.
    #[non_exhaustive]
    Command {
        /// Such as `invalid` or `unavailable`.
        code: String,
        /// The broker's words.
        message: String,
    },
    /// A payload does not fit the type that was asked for.
    #[non_exhaustive]
    Payload {
        /// What arrived.
        message: Message,
        /// What is wrong with it.
        reason: String,
    },
    /// The request is wrong, and was not sent.
    Invalid(String),
    /// So many events were dropped here, because the stream's buffer was full.
    Lagged(u64),
    /// So many events wait unacknowledged that the broker sends no others at QoS 1 and 2. They are
    /// for subscriptions that have no stream, or their [`Delivery`](super::Delivery) was dropped.
    /// See [`Client::discard_unclaimed`](super::Client::discard_unclaimed).
    Unclaimed(usize),
    /// The connection was lost. The request may have been served, so it was not sent again.
    Interrupted,
    /// The broker did not answer in time.
    TimedOut,
    /// Another connection took this client id.
    TakenOver,
    /// The connection could not be made, was lost, or carried something that is not MQTT 5.
    Io(Arc<io::Error>),
    /// An operator at the subscriber panicked.
    OperatorPanicked,
    /// The client has disconnected, or its embedded broker has stopped.
    Closed,
}

impl Error {
    pub(super) fn invalid(why: impl Into<String>) -> Self {
        Self::Invalid(why.into())
    }

    pub(super) fn protocol(why: &str) -> Self {
        io::Error::new(io::ErrorKind::InvalidData, format!("the broker broke MQTT 5: {why}")).into()
    }

    pub(super) fn violation(Violation { code, why }: Violation) -> Self {
        match code {
            code::PACKET_TOO_LARGE => Self::protocol("a packet is larger than this client takes"),
            _ => Self::protocol(why),
        }
    }

    pub(super) fn refused(reason: Reason<'_>) -> Self {
        Self::Refused { code: reason.code, reason: reason.text().into() }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused { code, reason } if reason.is_empty() => {
                write!(f, "the broker refused with {code:#04x}")
            }
            Self::Refused { code, reason } => write!(f, "{reason} ({code:#04x})"),
            Self::Command { code, message } => write!(f, "{message} ({code})"),
            Self::Payload { message, reason } => {
                write!(f, "a payload on {:?} does not fit its type: {reason}", message.topic())
            }
            Self::Invalid(why) => f.write_str(why),
            Self::Lagged(count) => write!(f, "the stream's buffer was full, and {count} were lost"),
            Self::Unclaimed(count) => write!(
                f,
                "{count} unacknowledged events have no stream, and can hold up all others: \
                 subscribe to them again, or call `discard_unclaimed`"
            ),
            Self::Interrupted => f.write_str("the connection was lost before the broker answered"),
            Self::TimedOut => f.write_str("the broker did not answer in time"),
            Self::TakenOver => f.write_str("another connection took this client id"),
            Self::Io(error) => error.fmt(f),
            Self::OperatorPanicked => f.write_str("an operator at the subscriber panicked"),
            Self::Closed => f.write_str("the client is closed"),
        }
    }
}

impl std::error::Error for Error {}
