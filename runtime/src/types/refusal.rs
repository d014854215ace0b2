//! Why the broker says no.

use std::borrow::Cow;
use std::fmt;

use super::registry::Capability;

/// A request that was not served, or the reason for closing a connection.
///
/// The cause is for programs, and each transport has a code for it. The message is for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal(Box<(Cause, Cow<'static, str>, String)>);

/// The kinds of [`Refusal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The bytes are not a packet of the protocol.
    Malformed,
    /// The packet is well formed, but breaks a rule of the protocol.
    Protocol,
    /// The request is understood, and wrong.
    Invalid,
    /// Nobody may publish on this topic.
    ReservedTopic,
    /// The product was built without this capability.
    Lacks(Capability),
    /// The product has no language, operator, policy or command of this name.
    Unavailable,
    /// The client may not do this.
    NotAuthorized,
    /// The client has no right to this topic. Sending the same again is of no use.
    Denied,
    /// No authenticator knows the client's authentication method.
    UnknownMethod,
    /// A limit is reached.
    Limit,
    /// The store or a remote part failed.
    Failed,
    /// The client was silent for too long.
    TimedOut,
    /// Another connection took the session.
    TakenOver,
    /// The broker is stopping.
    Stopping,
}

impl Refusal {
    /// A refusal whose message names the cause in the user's terms.
    #[cold]
    #[doc(hidden)]
    pub fn new(cause: Cause, message: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new((cause, message.into(), String::new())))
    }

    /// Adds what the log is to say after the message. No client is told it, so it may name another.
    #[cold]
    #[doc(hidden)]
    pub fn with_log_note(mut self, note: String) -> Self {
        self.0.2 = note;
        self
    }

    /// A request that is understood, and wrong.
    #[cold]
    pub fn invalid(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Cause::Invalid, message)
    }

    /// The client may not do this.
    pub fn not_authorized(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Cause::NotAuthorized, message)
    }

    /// A limit is reached.
    pub fn limit(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Cause::Limit, message)
    }

    /// The request is in order, and something else has failed.
    pub fn failed(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Cause::Failed, message)
    }

    /// What kind of refusal this is.
    #[doc(hidden)]
    pub fn cause(&self) -> Cause {
        self.0.0
    }

    /// What to tell the user. It may quote a client's text.
    pub fn message(&self) -> &str {
        &self.0.1
    }
}

impl Cause {
    /// One word for it, which is finer than its [code](Self::code).
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Malformed | Self::Protocol => "protocol",
            Self::TimedOut => "timeout",
            Self::TakenOver => "takeover",
            Self::Stopping => "stopping",
            other => other.code(),
        }
    }

    /// The `code` of a command's error reply.
    pub fn code(self) -> &'static str {
        match self {
            Self::Malformed | Self::Protocol | Self::Invalid | Self::ReservedTopic => "invalid",
            Self::Lacks(_) | Self::Unavailable => "unavailable",
            Self::NotAuthorized | Self::Denied | Self::UnknownMethod => "not-authorized",
            Self::Limit => "limit",
            Self::Failed | Self::TimedOut | Self::TakenOver | Self::Stopping => "failed",
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        f.write_str(&self.0.2)
    }
}

impl std::error::Error for Refusal {}

/// Why the broker cannot start, or cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StartError(pub String);

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for StartError {}

impl From<Refusal> for StartError {
    fn from(refusal: Refusal) -> Self {
        Self(refusal.to_string())
    }
}
