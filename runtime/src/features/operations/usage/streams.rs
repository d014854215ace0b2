//! Whether a stream has carried `format=cloudevents`. The kernel never learns that.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::features::http::{Binding, Message, WriteEvent};
use crate::types::refusal::Refusal;

/// A binding is only functions, and so cannot hold the record.
static HAS_WRITTEN: AtomicBool = AtomicBool::new(false);

/// The binding `B`, with its use for streams recorded.
pub struct WatchedBinding<B>(PhantomData<B>);

impl<B: Binding> Binding for WatchedBinding<B> {
    const CLOUD_EVENTS: Option<WriteEvent> = Some(|line, event| {
        HAS_WRITTEN.store(true, Ordering::Relaxed);
        B::CLOUD_EVENTS.is_some_and(|write| write(line, event))
    });

    fn unpack(request: Message) -> Result<Vec<Message>, Refusal> {
        B::unpack(request)
    }
}

pub(super) fn have_carried_cloud_events() -> bool {
    HAS_WRITTEN.load(Ordering::Relaxed)
}
