//! From CONNECT to CONNACK, by MQTT 5's enhanced authentication. Each side signs a nonce of the
//! other's with the secret, which so never crosses the link.

use std::rc::Rc;

use hmac::{Hmac, Mac};
use sha2::Sha256;

use super::link::{Link, Phase, WINDOW};
use super::plan::{Secret, is_name};
use super::{CLIENT_PREFIX, Links, Shape};
use crate::kernel::{Has, Kernel};
use crate::mqtt_codec::client::{ConnAck, Reason, encode};
use crate::mqtt_codec::encode::Control;
use crate::mqtt_codec::{
    Auth, Authentication, Connect, Decoded, Frame, Level, Version, Violation, code, kind,
};
use crate::storage::record::RecordWriter;
use crate::types::connect_request::{ConnectRequest, Credentials, Lifetime};
use crate::types::event::Identity;

/// The largest packet of a neighbour that has yet to prove itself.
pub(super) const MAX_PACKET_SIZE: usize = 4096;
const MAX_NEIGHBOURS: usize = 10_000;

pub(super) type Nonce = [u8; 16];

pub(super) fn nonce() -> Decoded<Nonce> {
    let mut nonce = Nonce::default();
    let failure = refusal(code::SERVER_UNAVAILABLE, "the system gives no randomness");
    getrandom::fill(&mut nonce).map(|()| nonce).or(Err(failure))
}

const fn refusal(code: u8, why: &'static str) -> Violation {
    Violation { code, why }
}

const WRONG_SECRET: Violation = refusal(code::NOT_AUTHORIZED, "the brokers' secrets differ");
const NO_BROKER: Violation = refusal(
    code::BAD_AUTHENTICATION_METHOD,
    "this port is for links between brokers that have the same feature, and for no client",
);

impl Links {
    fn method(&self) -> String {
        format!("brokersmith-{}-1", self.plan.shape.feature())
    }

    /// What the broker that has dialled signs, or else the one that has answered.
    fn signature(
        &self,
        key: usize,
        secret: &Secret,
        by_caller: bool,
        nonces: [Nonce; 2],
    ) -> Hmac<Sha256> {
        let link = &self.links[key];
        let names = if link.is_ours { [&self.name, &link.name] } else { [&link.name, &self.name] };
        let text = RecordWriter::default().bytes(self.method()).byte(by_caller.into());
        let text = names.iter().fold(text, RecordWriter::bytes).rest(nonces.as_flattened());
        Hmac::clone(&secret.0).chain_update(text.finish())
    }

    /// Begins a connection that this broker has dialled.
    pub(super) fn call(&mut self, nonce: Nonce) -> usize {
        let mut link = Link::new(Phase::Calling(nonce), None, self.memory_limit);
        let authentication = Some(Authentication { method: &self.method(), data: &nonce });
        let connect = Connect { client: &self.name, authentication, ..Connect::default() };
        link.output = encode::connect(&connect, Version::V5).unwrap_or_default();
        self.links.insert(link)
    }

    /// Takes a packet of the handshake, and says whether that is complete.
    fn handshake(&mut self, key: usize, frame: Frame<'_>, secret: &Secret) -> Decoded<bool> {
        let sign = |it: &Self, by_caller, nonces| it.signature(key, secret, by_caller, nonces);
        match (self.links[key].phase, frame.first) {
            (Phase::Called, kind::CONNECT) => {
                let Ok((level @ Level { version: Version::V5, .. }, rest)) =
                    Connect::level(frame.body)
                else {
                    return Err(NO_BROKER);
                };
                let connect = Connect::decode(rest, level)?;
                let Authentication { method, data } = connect.authentication.ok_or(NO_BROKER)?;
                let nonces = [self.meet(key, method, data, connect.client)?, nonce()?];
                let challenge = [&nonces[1], self.name.as_bytes()].concat();
                self.send_auth(key, &challenge, Phase::Challenging(nonces));
            }
            (Phase::Calling(own), kind::AUTH) => {
                let Authentication { method, data } = Auth::decode(frame.body)?.authentication;
                let (theirs, name) = data.split_at_checked(own.len()).ok_or(NO_BROKER)?;
                let name = str::from_utf8(name).or(Err(NO_BROKER))?;
                let nonces = [own, self.meet(key, method, theirs, name)?];
                let signature = sign(self, true, nonces).finalize().into_bytes();
                self.send_auth(key, &signature, Phase::Proving(nonces));
            }
            (Phase::Challenging(nonces), kind::AUTH) => {
                let theirs = Auth::decode(frame.body)?.authentication.data;
                sign(self, true, nonces).verify_slice(theirs).or(Err(WRONG_SECRET))?;
                self.admit(key)?;
                self.send_connack(key, &sign(self, false, nonces).finalize().into_bytes());
                return Ok(true);
            }
            (phase @ (Phase::Calling(_) | Phase::Proving(_)), kind::CONNACK) => {
                let connack = ConnAck::decode(frame.body, Version::V5)?;
                if let (Phase::Proving(nonces), code::SUCCESS) = (phase, connack.reason.code) {
                    let theirs = connack.authentication.unwrap_or_default().data;
                    sign(self, false, nonces).verify_slice(theirs).or(Err(WRONG_SECRET))?;
                    return self.admit(key).map(|()| true);
                }
                self.links[key].ended_by_neighbour(connack.reason);
            }
            (_, kind::DISCONNECT) => {
                self.links[key].ended_by_neighbour(Reason::decode(frame.body, Version::V5)?);
            }
            _ => return Err(NO_BROKER),
        }
        Ok(false)
    }

    fn send_auth(&mut self, key: usize, data: &[u8], next: Phase) {
        let authentication = Authentication { method: &self.method(), data };
        let auth = Auth { code: code::CONTINUE_AUTHENTICATION, authentication };
        self.links[key].output.extend(auth.encode(usize::MAX).unwrap_or_default());
        self.links[key].phase = next;
    }

    fn send_connack(&mut self, key: usize, signature: &[u8]) {
        let (head, properties) = (&[0, code::SUCCESS], &mut Vec::new());
        Authentication { method: &self.method(), data: signature }.write(properties);
        self.links[key].send(Control { first: kind::CONNACK, head, properties, ..<_>::default() });
    }

    /// Notes who the neighbour says it is, and gives its nonce.
    fn meet(&mut self, key: usize, method: &str, nonce: &[u8], name: &str) -> Decoded<Nonce> {
        if method != self.method() || !is_name(name) {
            return Err(NO_BROKER);
        }
        name.clone_into(&mut self.links[key].name);
        nonce.try_into().or(Err(NO_BROKER))
    }

    /// Judges a neighbour that knows the secret.
    fn admit(&self, key: usize) -> Decoded<()> {
        let Link { name, is_ours, .. } = &self.links[key];
        let (is_tree, other) = (self.plan.shape == Shape::Tree, self.find(name));
        let is_crossed = other.is_some_and(|other| other.is_ours != *is_ours);
        if self.is_draining {
            Err(refusal(code::SERVER_UNAVAILABLE, "the broker is stopping"))
        } else if is_tree && (*name == self.name || is_crossed || self.ancestors.contains(name)) {
            Err(super::spread::LOOP)
        } else if *name == self.name {
            Err(refusal(code::SERVER_BUSY, "it is this broker, or has the same name"))
        // Two peers may dial each other at once. Both keep the link that the first by name has made.
        } else if is_crossed && *is_ours != (self.name < *name) {
            Err(refusal(code::SERVER_BUSY, "the two are linked already"))
        } else if self.by_connection.len() >= MAX_NEIGHBOURS && other.is_none() {
            Err(refusal(code::QUOTA_EXCEEDED, "a broker has at most 10,000 links"))
        } else {
            Ok(())
        }
    }
}

/// Takes a packet of the handshake. After the last, it asks the kernel for the neighbour's session.
pub(super) fn take<P: Has<Links>>(
    kernel: &mut Kernel<P>,
    key: usize,
    frame: Frame<'_>,
    secret: &Secret,
) -> Decoded<()> {
    if !kernel.feature().handshake(key, frame, secret)? {
        return Ok(());
    }
    let on = kernel.open();
    let links = kernel.feature();
    links.by_connection.insert(on, key);
    links.links[key].phase = Phase::Connecting(on);
    let client = [CLIENT_PREFIX, &links.links[key].name].concat();
    let user = ["$", links.plan.shape.feature()].concat();
    let connect_request = ConnectRequest {
        credentials: Credentials::Own,
        clean_start: false,
        lifetime: match links.plan.expiry {
            span if span.is_zero() => Lifetime::Connection,
            span => Lifetime::For(span),
        },
        window: WINDOW,
        ..ConnectRequest::new(Rc::new(Identity::new(&client, Some(&user))))
    };
    kernel.connect(on, connect_request);
    Ok(())
}
