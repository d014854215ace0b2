//! What brokers tell each other beside events: a PUBLISH at QoS 0 on a topic under `$link/`.

use std::rc::Rc;

use crate::features::common::foreign::read_event;
use crate::mqtt_codec::encode::{Control, put_binary};
use crate::mqtt_codec::{Version, kind};
use crate::storage::record::{RecordReader, RecordWriter, encode_event};
use crate::types::event::SharedEvent;

pub(super) const PREFIX: &str = "$link/";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Note {
    /// The first, once the sender has a session for the receiver.
    Hello {
        /// Whether that is an earlier one, whose packet identifiers still hold.
        is_resumed: bool,
        formats: String,
        /// The port at which the sender listens, and whether with TLS.
        endpoint: Option<(u16, bool)>,
    },
    /// The topic filters of what may come from the sender.
    Advertise(Vec<String>),
    /// A subscription.
    Want(Rc<str>),
    Unwant(Rc<str>),
    /// Wants that have not been repeated on this connection are over.
    Complete,
    /// So many wants of this connection stand, here and beyond.
    Confirm(u64),
    /// From a parent: its ancestors.
    Ancestors(Vec<String>),
    /// From a peer: the name and the address of another.
    Peer(String, String),
    /// Asks for the retained events under a topic filter, by a number.
    Recall(u64, String),
    /// One of them, or the end.
    Recalled(u64, Option<SharedEvent>),
    Alive,
}

impl Note {
    pub fn write(&self, out: &mut Vec<u8>) {
        let new = RecordWriter::default();
        let list = |all: &[String]| all.iter().fold(new.clone(), RecordWriter::bytes);
        let (name, body) = match self {
            Self::Hello { is_resumed, formats, endpoint } => {
                let write = |it: RecordWriter, (port, tls): (u16, bool)| {
                    it.number(port.into()).byte(tls.into())
                };
                ("hello", new.byte((*is_resumed).into()).bytes(formats).optional(*endpoint, write))
            }
            Self::Advertise(filters) => ("advertise", list(filters)),
            Self::Want(name) => ("want", new.bytes(&**name)),
            Self::Unwant(name) => ("unwant", new.bytes(&**name)),
            Self::Complete => ("complete", new),
            Self::Confirm(count) => ("confirm", new.number(*count)),
            Self::Ancestors(names) => ("ancestors", list(names)),
            Self::Peer(name, address) => ("peer", new.bytes(name).bytes(address)),
            Self::Recall(number, filter) => ("recall", new.number(*number).bytes(filter)),
            Self::Recalled(number, event) => {
                let event = event.as_ref().map(|event| encode_event(&event.view()));
                ("recalled", new.number(*number).optional(event, RecordWriter::bytes))
            }
            Self::Alive => ("alive", new),
        };
        let head = &mut Vec::new();
        put_binary(head, [PREFIX, name].concat().as_bytes());
        let packet = Control { first: kind::PUBLISH, head, tail: &body.finish(), ..<_>::default() };
        out.extend(packet.encode(Version::V5, usize::MAX).unwrap_or_default());
    }

    /// Gives `None` if it is damaged. One that a later release has added is a sign of life.
    pub fn read(name: &str, body: &[u8]) -> Option<Self> {
        let mut body = RecordReader(body);
        let list = |mut body: RecordReader<'_>| {
            let next = || (!body.0.is_empty()).then(|| body.text().map(str::to_owned));
            std::iter::from_fn(next).collect::<Option<_>>()
        };
        Some(match name {
            "hello" => Self::Hello {
                is_resumed: body.byte()? != 0,
                formats: body.text()?.to_owned(),
                endpoint: body
                    .optional(|it| Some((it.number()?.try_into().ok()?, it.byte()? != 0)))?,
            },
            "advertise" => Self::Advertise(list(body)?),
            "want" => Self::Want(body.text()?.into()),
            "unwant" => Self::Unwant(body.text()?.into()),
            "complete" => Self::Complete,
            "confirm" => Self::Confirm(body.number()?),
            "ancestors" => Self::Ancestors(list(body)?),
            "peer" => Self::Peer(body.text()?.to_owned(), body.text()?.to_owned()),
            "recall" => Self::Recall(body.number()?, body.text()?.to_owned()),
            "recalled" => {
                Self::Recalled(body.number()?, body.optional(|it| read_event(it.bytes()?))?)
            }
            _ => Self::Alive,
        })
    }
}
