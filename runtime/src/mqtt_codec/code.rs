//! Which reason code stands for each cause of a refusal.

pub use crate::mqtt_codec::numbers::code::*;
use crate::types::refusal::Cause;
use crate::types::registry::Capability;

pub fn of(cause: Cause) -> u8 {
    match cause {
        Cause::Malformed => MALFORMED_PACKET,
        Cause::UnknownMethod => BAD_AUTHENTICATION_METHOD,
        Cause::Protocol => PROTOCOL_ERROR,
        Cause::ReservedTopic => TOPIC_NAME_INVALID,
        Cause::Lacks(Capability::Wildcards) => WILDCARDS_NOT_SUPPORTED,
        Cause::Lacks(Capability::Acknowledgements) => QOS_NOT_SUPPORTED,
        Cause::Lacks(Capability::RetainedMessages) => RETAIN_NOT_SUPPORTED,
        Cause::Lacks(Capability::SharedSubscriptions) => SHARED_NOT_SUPPORTED,
        Cause::Lacks(_) | Cause::Invalid | Cause::Unavailable => IMPLEMENTATION_SPECIFIC,
        Cause::NotAuthorized | Cause::Denied => NOT_AUTHORIZED,
        Cause::Limit => QUOTA_EXCEEDED,
        Cause::Failed => UNSPECIFIED_ERROR,
        Cause::TimedOut => KEEP_ALIVE_TIMEOUT,
        Cause::TakenOver => SESSION_TAKEN_OVER,
        Cause::Stopping => SERVER_SHUTTING_DOWN,
    }
}

/// What an MQTT 5 CONNACK says in place of a code that only DISCONNECT has, or that says nothing.
pub fn for_connack(code: u8) -> u8 {
    match code {
        KEEP_ALIVE_TIMEOUT | SESSION_TAKEN_OVER | SERVER_SHUTTING_DOWN => SERVER_UNAVAILABLE,
        UNSPECIFIED_ERROR => SERVER_UNAVAILABLE,
        other => other,
    }
}

/// The return code of an MQTT 3.1.1 CONNACK. A CONNECT that breaks the protocol gets none.
pub fn for_old_connack(code: u8) -> Option<u8> {
    match code {
        MALFORMED_PACKET | PROTOCOL_ERROR | PACKET_TOO_LARGE => None,
        UNSUPPORTED_VERSION => Some(1),
        CLIENT_ID_NOT_VALID => Some(2),
        NOT_AUTHORIZED | TOPIC_NAME_INVALID => Some(5),
        _ => Some(3),
    }
}
