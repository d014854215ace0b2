//! What queues hold in memory, and giving up what the store has too.

use super::queue::Queue;
use super::{Qos, Reader};
use crate::plugin::Context;
use crate::types::ids::{PacketId, SessionId};

impl Qos {
    #[cold]
    pub(super) fn count_memory(&mut self, cx: &mut Context<'_>) {
        let is_on_disk = cx.store_is_persistent() && !cx.store_is_shared();
        let may_page_out = is_on_disk && cx.is_memory_tight() && cx.check_store_health().is_ok();
        let mut paged_out = Vec::new();
        for (index, queue) in self.queues.iter_mut().enumerate() {
            let Some(queue) = queue else { continue };
            let session = SessionId::from_index(index);
            let (connection, is_stored) =
                (cx.session(session).connection(), queue.backlog.queue().is_some());
            if may_page_out && is_stored && connection.is_none() && queue.page_out() {
                paged_out.push(session);
            }
            // A store in memory has counted its events.
            let events = if is_on_disk || !is_stored { queue.event_memory() } else { 0 };
            match connection {
                Some(on) => cx.count_buffers(on, events),
                None => cx.count_state(events),
            }
            cx.count_state(size_of::<Queue>() as u64 + queue.list_memory());
        }
        self.reads.retain(|_, reader| match reader {
            Reader::Session(session) => paged_out.binary_search(session).is_err(),
            Reader::Groups(..) => true,
        });
        let ids: usize = self.received.values().map(|ids| ids.capacity()).sum();
        cx.count_state((ids * (size_of::<PacketId>() + 1)) as u64);
    }
}
