//! MQTT 5's enhanced authentication: the AUTH packets between CONNECT and CONNACK.

use super::Mqtt;
use super::link::Link;
use crate::kernel::{Has, Kernel};
use crate::mqtt_codec::{Auth, Authentication, Decoded, Frame, Violation, code, kind};
use crate::types::connect_request::AuthExchange;
use crate::types::ids::ConnectionId;
use crate::types::refusal::Refusal;

/// An exchange under way. `mqtt.connect-timeout` bounds the whole of it.
#[derive(Debug)]
pub(super) struct Exchange {
    method: Box<str>,
    /// Whether the client has been challenged, and has yet to reply.
    pub awaits_reply: bool,
    /// The properties that it adds to a successful CONNACK.
    pub connack_properties: Vec<u8>,
}

/// Begins the exchange that a CONNECT asks for, and gives the kernel's first step.
pub(super) fn begin(link: &mut Link, asked: Authentication<'_>) -> Box<AuthExchange> {
    let Authentication { method, data } = asked;
    link.has_method = true;
    link.rare().exchange = Some(Box::new(Exchange {
        method: method.into(),
        awaits_reply: false,
        connack_properties: Vec::new(),
    }));
    Box::new(AuthExchange { method: method.to_owned(), data: data.to_vec(), state: Vec::new() })
}

/// Takes the packet that follows a challenge, unless that is DISCONNECT.
pub(super) fn take_reply<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    frame: Frame<'_>,
) -> Decoded<()> {
    if frame.first != kind::AUTH {
        return Err(Violation::protocol("it must answer a challenge with AUTH or DISCONNECT"));
    }
    let Auth { code, authentication: Authentication { method, data } } = Auth::decode(frame.body)?;
    if code != code::CONTINUE_AUTHENTICATION {
        return Err(Violation::protocol("its reply to a challenge must have the reason code 0x18"));
    }
    // The kernel may challenge it again before it returns.
    if let Some(exchange) = &mut kernel.feature::<Mqtt>().links[on].rare().exchange {
        exchange.awaits_reply = false;
    }
    if !kernel.continue_authentication(on, method, data) {
        return Err(Violation::protocol("its AUTH names another method than its CONNECT did"));
    }
    Ok(())
}

/// Why a client that connected with an Authentication Method may not send this AUTH.
pub(super) fn refuse_later_packet(frame: Frame<'_>) -> Violation {
    match Auth::decode(frame.body) {
        Ok(Auth { code: code::REAUTHENTICATE, .. }) => Violation {
            code: code::IMPLEMENTATION_SPECIFIC,
            why: "this broker does not re-authenticate: connect again with the new credentials",
        },
        Ok(_) => Violation::protocol("it sent AUTH, and had not been challenged"),
        Err(violation) => violation,
    }
}

impl Mqtt {
    /// Sends an authenticator's challenge, and has the connection read for the reply.
    pub(super) fn challenge(&mut self, on: ConnectionId, data: &[u8]) -> Result<(), Refusal> {
        let link = &mut self.links[on];
        let max_size = link.max_packet_size as usize;
        let Some(exchange) = &mut link.rare().exchange else { return Ok(()) };
        let authentication = Authentication { method: &exchange.method, data };
        let packet = Auth { code: code::CONTINUE_AUTHENTICATION, authentication };
        let packet = packet.encode(max_size).ok_or_else(too_large)?;
        exchange.awaits_reply = true;
        self.append(on, &packet);
        self.outgoing.dirty.push(on);
        Ok(())
    }

    /// Keeps an authenticator's last word for the CONNACK.
    pub(super) fn end_exchange(&mut self, on: ConnectionId, data: &[u8]) -> Result<(), Refusal> {
        let Some(exchange) = &mut self.links[on].rare().exchange else { return Ok(()) };
        let authentication = Authentication { method: &exchange.method, data };
        authentication.write(&mut exchange.connack_properties).ok_or_else(too_large)
    }
}

fn too_large() -> Refusal {
    Refusal::failed("the broker's Authentication Data is too large for a packet to this client")
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;
    use std::time::Duration;

    use super::*;
    use crate::features::mqtt::testing::{self, Broker};
    use crate::features::mqtt::{SocketInterest, accept, receive, written};
    use crate::plugin::{Account, Authenticator, Context, Decision, Later};
    use crate::types::connect_request::ConnectRequest;

    /// Challenges with `ping`, and accepts `pong`. It may give each answer through a task.
    struct Ping {
        is_slow: bool,
    }

    impl Authenticator for Ping {
        fn authenticate(
            &mut self,
            request: &ConnectRequest,
            _: &mut Context<'_>,
        ) -> Later<Result<Decision, Refusal>> {
            let exchange = request.exchange.as_ref().filter(|it| it.method == "P");
            let decision = match exchange.map(|it| (&it.state[..], &it.data[..])) {
                None => Ok(Decision::Next),
                Some(([], _)) => Ok(Decision::Challenge { data: b"ping".into(), state: vec![1] }),
                Some((_, b"pong")) => Ok(Decision::Accept(Account::new("ann").final_data("done"))),
                Some(_) => Err(Refusal::not_authorized("wrong")),
            };
            if self.is_slow { Later::new(async { decision }) } else { Later::now(decision) }
        }
    }

    struct Client(Kernel<Broker>, ConnectionId);

    impl Client {
        /// Sends a CONNECT with a method of one letter, and gives the answer too.
        fn connect(method: u8, is_slow: bool) -> (Self, Vec<u8>) {
            let mut kernel = testing::start(|env| {
                env.access.has_authenticator = true;
                vec![Box::new(Ping { is_slow })]
            });
            let on = accept(&mut kernel, Some(SocketAddr::from(([127, 0, 0, 1], 1))));
            let mut client = Self(kernel, on);
            let head = b"\x10\x12\0\x04MQTT\x05\x02\0\0\x04\x15\0\x01";
            let answer = client.send(&[head, &[method][..], b"\0\x01c"].concat());
            (client, answer)
        }

        /// Sends a byte at a time, and gives what the broker has written by its next turn.
        fn send(&mut self, bytes: &[u8]) -> Vec<u8> {
            let Self(kernel, on) = self;
            bytes.chunks(1).for_each(|byte| _ = receive(kernel, *on, byte));
            kernel.advance(kernel.now());
            let output = kernel.feature::<Mqtt>().output(*on).to_vec();
            written(kernel, *on, output.len());
            output
        }
    }

    fn auth(code: u8, method: &str, data: &str) -> Vec<u8> {
        let authentication = Authentication { method, data: data.as_bytes() };
        Auth { code, authentication }.encode(usize::MAX).unwrap()
    }

    #[test]
    fn an_exchange_ends_in_a_connack_with_its_method_and_is_not_repeated() {
        for is_slow in [false, true] {
            let (mut client, challenge) = Client::connect(b'P', is_slow);
            assert_eq!(challenge, auth(code::CONTINUE_AUTHENTICATION, "P", "ping"));
            assert_eq!(client.0.feature::<Mqtt>().interest(client.1), SocketInterest::Read);
            let connack = client.send(&auth(code::CONTINUE_AUTHENTICATION, "P", "pong"));
            assert_eq!((connack[0], connack[3]), (kind::CONNACK, code::SUCCESS));
            assert!(connack.ends_with(b"\x15\0\x01P\x16\0\x04done"), "{connack:?}");
            assert_eq!(client.0.identity(client.1).unwrap().user(), Some("ann"));

            let refusal = client.send(&auth(code::REAUTHENTICATE, "P", ""));
            assert_eq!((refusal[0], refusal[2]), (kind::DISCONNECT, code::IMPLEMENTATION_SPECIFIC));
        }
    }

    #[test]
    fn any_other_reply_to_a_challenge_is_refused() {
        for (reply, reason) in [
            (auth(code::CONTINUE_AUTHENTICATION, "P", "pang"), code::NOT_AUTHORIZED),
            (auth(code::CONTINUE_AUTHENTICATION, "Q", "pong"), code::PROTOCOL_ERROR),
            (auth(code::SUCCESS, "P", "pong"), code::PROTOCOL_ERROR),
            (b"\x30\x04\0\x01t\0".to_vec(), code::PROTOCOL_ERROR),
        ] {
            let (mut client, _) = Client::connect(b'P', true);
            let connack = client.send(&reply);
            assert_eq!((connack[0], connack[3]), (kind::CONNACK, reason));
            assert!(client.0.identity(client.1).is_none());
        }
    }

    #[test]
    fn an_unknown_method_is_refused() {
        assert_eq!(Client::connect(b'Q', false).1[3], code::BAD_AUTHENTICATION_METHOD);
    }

    #[test]
    fn a_challenged_client_may_leave_and_cannot_linger() {
        let (mut client, _) = Client::connect(b'P', false);
        assert_eq!(client.send(&[kind::DISCONNECT, 0]), [0; 0]);
        assert_eq!(client.0.feature::<Mqtt>().interest(client.1), SocketInterest::Close);

        let (mut client, _) = Client::connect(b'P', false);
        client.0.advance(client.0.now() + Duration::from_secs(10));
        assert_eq!(client.send(&[])[3], code::SERVER_UNAVAILABLE);
    }
}
