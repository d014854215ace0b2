//! Stands in for `listener.rs` in a product whose listeners are all alike.

use std::borrow::Cow;

use super::link::Link;
use crate::mqtt_codec::{Connect, Decoded, Level};
use crate::types::event::QoS;
use crate::types::ids::ConnectionId;

#[derive(Debug, Default)]
pub(super) struct Terms;

#[inline(always)]
pub(super) fn admit<'a, K>(
    _: &mut K,
    _: ConnectionId,
    _: Level,
    connect: Connect<'a>,
) -> Decoded<Connect<'a>> {
    Ok(connect)
}

#[inline(always)]
pub(super) fn grant<K>(_: &mut K, _: ConnectionId, qos: QoS) -> QoS {
    qos
}

#[inline(always)]
pub(super) fn mount<'a, K>(_: &mut K, _: ConnectionId, name: &'a str) -> Cow<'a, str> {
    Cow::Borrowed(name)
}

impl Link {
    #[inline(always)]
    pub fn name_after_user(&mut self) {}

    #[inline(always)]
    pub fn add_offer(&self, _: &mut Vec<u8>) {}
}
