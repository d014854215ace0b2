//! A user's sink, in the roles by which its queue feeds it.

use std::cell::RefMut;

use super::plugged::Plugged;
pub(super) use crate::features::common::sink::{Feed, is_own};
pub use crate::features::common::sink::{Settings, Sink, SinkError};
use crate::kernel::{Kernel, Product};
use crate::plugin::derive::Plugin;
use crate::plugin::derive::kinds::implemented_by;
use crate::plugin::{self, Answer, Context, Sent, Tag};
use crate::types::delivery::Delivery;
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

implemented_by!(Sink);

impl<P> Plugged<P> {
    fn feed(&self) -> RefMut<'_, Feed> {
        self.feed.as_ref().expect("a sink has a feed").borrow_mut()
    }
}

impl<P: Sink> plugin::Transport for Plugged<P> {
    fn owns(&self, on: ConnectionId) -> bool {
        self.feed().connection() == Some(on)
    }

    fn send(&mut self, _: ConnectionId, delivery: &Delivery<'_>, _: Time) -> Sent {
        self.feed().take(delivery)
    }

    fn release(&mut self, _: ConnectionId, _: PacketId) {}

    fn answer(&mut self, _: ConnectionId, _: Tag, answer: Answer) -> Result<(), Refusal> {
        self.feed().answer(answer);
        Ok(())
    }

    fn has_room(&self, _: ConnectionId) -> bool {
        self.feed().has_room()
    }

    fn close(&mut self, _: ConnectionId, reason: &Refusal, now: Time) {
        self.feed().close(reason, now);
    }
}

impl<P: Plugin + Sink> Plugged<P> {
    /// Does what the sink's queue allows, and says whether more can be done at once.
    pub fn turn(&self, kernel: &mut Kernel<impl Product>) -> bool {
        let write = |events: &_, cx: &mut Context<'_>| self.plugin.with(|it| it.write(events, cx));
        self.feed.as_ref().is_some_and(|feed| Feed::turn(feed, kernel, write))
    }

    /// When it next needs a [`turn`](Self::turn).
    pub fn next_turn(&self) -> Option<Time> {
        self.feed().deadline()
    }
}

#[cfg(feature = "_host")]
mod driver {
    use std::task;

    use super::{Kernel, Plugged, Plugin, Product, Sink, Time};
    use crate::host::{Driver, Open, Work};
    use crate::types::refusal::StartError;

    /// Runs the sink `P`.
    pub struct SinkDriver<P> {
        sink: Plugged<P>,
        failure: Option<StartError>,
    }

    impl<P: Plugin + Sink, L> Open<P::Settings, L> for Plugged<P> {
        type Driver = SinkDriver<P>;

        fn open(&mut self, _: &P::Settings, _: &L) -> Result<Self::Driver, StartError> {
            Ok(SinkDriver { sink: self.clone(), failure: None })
        }
    }

    impl<P: Plugin + Sink, B: Product> Driver<B> for SinkDriver<P> {
        fn take_input(&mut self, _: &mut Kernel<B>, _: &mut task::Context<'_>) {}

        fn give_output(&mut self, kernel: &mut Kernel<B>) -> Work {
            // What it has done may have given the drivers before it something to write.
            let has_worked = self.sink.turn(kernel);
            self.failure = self.sink.feed().failure().cloned();
            if has_worked { Work::Left } else { Work::Done }
        }

        fn deadline(&self) -> Option<Time> {
            self.sink.next_turn()
        }

        fn begin_drain(&mut self, _: &mut Kernel<B>) {}

        fn is_flushed(&self, _: &mut Kernel<B>) -> bool {
            self.sink.feed().is_idle()
        }

        fn is_closed(&self) -> bool {
            true
        }

        fn failure(&self) -> Option<&StartError> {
            self.failure.as_ref()
        }
    }
}
