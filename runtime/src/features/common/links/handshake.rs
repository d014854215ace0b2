//! From CONNECT to CONNACK, by MQTT 5's enhanced authentication. Each side signs a nonce of the
//! other's with the secret, which so never crosses the link.

use std::rc::Rc;

use hmac::{Hmac, Mac};
use sha2::Sha256;

use crate::kernel::{Kernel, Product};
use crate::mqtt_codec::{Connect, Decoded, Frame, Reader, Version, Violation, code, kind, properties as id};
use crate::mqtt_codec::encode::{Control, put_text_property};
use crate::mqtt_codec::properties::{Allowed, Block};
use crate::storage::record::RecordWriter;
use crate::types::connect_request::{ConnectRequest, Credentials, Lifetime};
use crate::types::event::Identity;
use super::{CLIENT_PREFIX, Links, Shape};
use super::link::{Link, Phase, WINDOW, is_routine};
use super::plan::{Secret, is_name};

/// The largest packet of a neighbour that has yet to prove itself.
pub(super) const MAX_PACKET_SIZE: usize = 4096;
const MAX_NEIGHBOURS: usize = 10_000;
const CONTINUE: u8 = 0x18;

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

/// The properties of a packet that matter to a link.
#[derive(Default)]
pub(super) struct Said<'a> {
    method: &'a [u8],
    data: &'a [u8],
    reason: &'a [u8],
    /// Whether it asks for its session to end with the connection.
    pub is_final: bool,
}

impl<'a> Said<'a> {
    pub fn read(packet: &mut Reader<'a>) -> Decoded<Self> {
        let version = if packet.is_empty() { Version::V311 } else { Version::V5 };
        let (mut block, mut said) = (Block::take(packet, version, Allowed::ANY)?, Self::default());
        while let Some(property) = block.next()? {
            match property.id {
                id::AUTHENTICATION_METHOD => said.method = &property.encoded[3..],
                id::AUTHENTICATION_DATA => said.data = &property.encoded[3..],
                id::REASON_STRING => said.reason = &property.encoded[3..],
                id::SESSION_EXPIRY => said.is_final = property.number == 0,
                _ => {}
            }
        }
        Ok(said)
    }

    /// Ends a link as its other side has. That one's words stand in quotes, so that they cannot
    /// forge a line of the log.
    pub fn end(&self, link: &mut Link, code: u8) {
        let reason = String::from_iter(String::from_utf8_lossy(self.reason).chars().take(200));
        link.ending.get_or_insert(format!("it says {reason:?} (0x{code:02X})"));
        link.is_routine = is_routine(code);
    }
}

impl Links {
    fn method(&self) -> String {
        format!("brokersmith-{}-1", self.plan.shape.feature())
    }

    fn authentication(&self, data: &[u8]) -> Vec<u8> {
        let mut properties = Vec::new();
        put_text_property(&mut properties, id::AUTHENTICATION_METHOD, &self.method());
        properties.push(id::AUTHENTICATION_DATA);
        properties.extend((data.len() as u16).to_be_bytes().iter().chain(data));
        properties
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
        secret.0.clone().chain_update(text.finish())
    }

    /// Begins a connection that this broker has dialled.
    pub(super) fn call(&mut self, nonce: Nonce) -> usize {
        let mut link = Link::new(Phase::Calling(nonce), None);
        let tail = &[&(self.name.len() as u16).to_be_bytes(), self.name.as_bytes()].concat();
        let (head, properties) = (b"\0\x04MQTT\x05\0\0\0", &self.authentication(&nonce));
        link.send(Control { first: kind::CONNECT, head, properties, reason: "", tail });
        self.links.insert(link)
    }

    /// Takes a packet of the handshake, and says whether that is complete.
    fn shake(&mut self, key: usize, frame: Frame<'_>, secret: &Secret) -> Decoded<bool> {
        let mut packet = Reader(frame.body);
        let sign = |it: &Self, by_caller, nonces| it.signature(key, secret, by_caller, nonces);
        let (first, head, data, phase): (_, &[u8], _, _) =
            match (self.links[key].phase, frame.first) {
                (Phase::Called, kind::CONNECT) => {
                    let Ok((Version::V5, [_, _, _, rest @ ..])) = Connect::version(frame.body)
                    else {
                        return Err(NO_BROKER);
                    };
                    packet = Reader(rest);
                    let said = Said::read(&mut packet)?;
                    let nonces = [self.meet(key, &said, said.data, packet.string()?)?, nonce()?];
                    let data = [&nonces[1], self.name.as_bytes()].concat();
                    (kind::AUTH, &[CONTINUE], data, Phase::Challenging(nonces))
                }
                (Phase::Calling(own), kind::AUTH) => {
                    let said = packet.u8().and_then(|_| Said::read(&mut packet))?;
                    let (theirs, name) = said.data.split_at_checked(own.len()).ok_or(NO_BROKER)?;
                    let name = str::from_utf8(name).or(Err(NO_BROKER))?;
                    let nonces = [own, self.meet(key, &said, theirs, name)?];
                    let proof = sign(self, true, nonces).finalize().into_bytes().to_vec();
                    (kind::AUTH, &[CONTINUE], proof, Phase::Proving(nonces))
                }
                (phase @ Phase::Challenging(nonces), kind::AUTH) => {
                    let said = packet.u8().and_then(|_| Said::read(&mut packet))?;
                    sign(self, true, nonces).verify_slice(said.data).or(Err(WRONG_SECRET))?;
                    self.admit(key)?;
                    let proof = sign(self, false, nonces).finalize().into_bytes().to_vec();
                    (kind::CONNACK, &[0, code::SUCCESS], proof, phase)
                }
                (phase @ (Phase::Calling(_) | Phase::Proving(_)), kind::CONNACK) => {
                    let (code, said) = (packet.u16()? as u8, Said::read(&mut packet)?);
                    let (Phase::Proving(nonces), code::SUCCESS) = (phase, code) else {
                        said.end(&mut self.links[key], code);
                        return Ok(false);
                    };
                    sign(self, false, nonces).verify_slice(said.data).or(Err(WRONG_SECRET))?;
                    return self.admit(key).map(|()| true);
                }
                (_, kind::DISCONNECT) => {
                    let code = packet.u8().unwrap_or_default();
                    Said::read(&mut packet)?.end(&mut self.links[key], code);
                    return Ok(false);
                }
                _ => return Err(NO_BROKER),
            };
        let (properties, link) = (&self.authentication(&data), &mut self.links[key]);
        link.send(Control { first, head, properties, ..Control::default() });
        link.phase = phase;
        Ok(first == kind::CONNACK)
    }

    /// Notes who the neighbour says it is, and gives its nonce.
    fn meet(&mut self, key: usize, said: &Said<'_>, nonce: &[u8], name: &str) -> Decoded<Nonce> {
        if said.method != self.method().as_bytes() || !is_name(name) {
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
pub(super) fn take<P: Product>(
    kernel: &mut Kernel<P>,
    key: usize,
    frame: Frame<'_>,
    secret: &Secret,
) -> Decoded<()> {
    if !kernel.feature::<Links>().shake(key, frame, secret)? {
        return Ok(());
    }
    let on = kernel.open();
    let links = kernel.feature::<Links>();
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
