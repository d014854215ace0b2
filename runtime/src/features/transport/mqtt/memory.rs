//! What MQTT connections hold in memory.

use super::Mqtt;
use super::link::{Link, Phase, Rare};
use super::outbox::shrink;
use crate::plugin::Context;

/// What a socket takes in the driver and in Tokio.
const SOCKET: usize = 320;
/// What a layer such as TLS may hold of a handshake, which it does not tell.
const HANDSHAKE: usize = 16 << 10;

impl Mqtt {
    #[cold]
    pub(super) fn count_memory(&mut self, cx: &mut Context<'_>) {
        if cx.is_memory_tight() {
            self.outgoing.free_spares();
        }
        cx.count_state(self.outgoing.spare_capacity() as u64);
        for (on, link) in self.links.iter_mut() {
            if cx.is_memory_tight() {
                // A borrowed buffer may be far larger than what the connection has put into it.
                shrink(&mut link.unread);
                link.outbox.shrink();
            }
            let is_shaking_hands = link.is_layered && link.phase == Phase::Greeting;
            let bytes = link.unread.capacity()
                + link.outbox.memory()
                + link.rare.as_deref().map_or(0, Rare::memory)
                + if is_shaking_hands { HANDSHAKE } else { 0 };
            cx.count_buffers(on, bytes as u64);
            cx.count_state((size_of::<Link>() + SOCKET) as u64);
        }
    }
}

impl Rare {
    fn memory(&self) -> usize {
        let aliases = self.aliases.iter().flatten().map(|topic| topic.len());
        let aliases = aliases.chain(self.server_aliases.iter().map(|topic| topic.len()));
        let will = self
            .will
            .as_ref()
            .map_or(0, |will| will.topic.len() + will.properties.len() + will.payload.len());
        let unfinished = self.unfinished.as_ref().map_or(0, |packet| packet.body.len());
        size_of::<Self>() + aliases.sum::<usize>() + will + unfinished + self.codes.capacity()
    }
}
