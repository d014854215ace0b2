//! What JetStream's errors mean for a request. The codes are those of nats-server's `errors.json`.

use serde_json::Value;

use crate::storage::StoreError;

/// JetStream's own number for an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Code(u64);

impl Code {
    pub const NO_CONSUMER: Self = Self(10_014);
    pub const NO_MESSAGE: Self = Self(10_037);
    pub const NO_STREAM: Self = Self(10_059);
    pub const NOT_CLUSTERED: Self = Self(10_074);
    pub const TOO_MANY_PENDING_ACKS: Self = Self(10_121);

    /// Whether it passes by itself, though its status does not say so.
    fn is_temporary(self) -> bool {
        matches!(
            self.0,
            10_005 // No suitable peers: servers have yet to report to a new leader.
            | 10_007 | 10_009 // The server is not in the cluster yet, or no longer leads it.
            | 10_118 | 10_119 | 10_194 | 10_195 // The stream or the consumer is offline.
            | 10_158 // An earlier attempt with this message id is being replicated.
        )
    }

    /// Whether JetStream is turned off, for the account or the server. Its status is 503 too.
    fn is_disabled(self) -> bool {
        matches!(self.0, 10_039 | 10_076)
    }

    /// Whether a stream will never take the message: it or its headers are too large, or the stream
    /// is sealed. After any other error an earlier attempt may yet be stored, or room be made.
    pub fn rejects_message(self) -> bool {
        matches!(self.0, 10_054 | 10_097 | 10_109)
    }
}

/// Why a request has failed.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Failure {
    /// No server can answer now. It may have been carried out.
    Unavailable(String),
    Refused(Code, String),
}

impl Failure {
    pub fn into_reason(self) -> String {
        let (Self::Unavailable(why) | Self::Refused(_, why)) = self;
        why
    }
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        Self::Failed(format!("JetStream: {}", failure.into_reason()))
    }
}

/// The answer to a request, unless it is an error. A bare status, such as 503, has no body.
pub(super) fn read_answer(body: &[u8]) -> Result<Value, Failure> {
    let answer: Value = serde_json::from_slice(body)
        .map_err(|_| Failure::Unavailable("no stream answers".into()))?;
    let Some(error) = answer.get("error") else { return Ok(answer) };
    let why = error["description"].as_str().unwrap_or_default().escape_debug().to_string();
    let code = Code(error["err_code"].as_u64().unwrap_or_default());
    let is_busy = matches!(error["code"].as_u64(), Some(429 | 503)) && !code.is_disabled();
    Err(match is_busy || code.is_temporary() {
        true => Failure::Unavailable(why),
        false => Failure::Refused(code, why),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_will_not_pass_is_a_refusal() {
        let is_refusal = |(status, code): (u64, u64)| {
            let body = json!({"error": {"code": status, "err_code": code}}).to_string();
            matches!(read_answer(body.as_bytes()), Err(Failure::Refused(..)))
        };
        let passing = [(409, 10_158), (429, 10_167), (503, 10_008), (500, 10_118), (400, 10_005)];
        assert_eq!(passing.map(is_refusal), [false; 5]);
        assert_eq!([(503, 10_039), (404, 10_059), (400, 10_054)].map(is_refusal), [true; 3]);
    }
}
