//! Keeps the events of some topics, for subscriptions with `since` and for `history.read`.
//!
//! Each event is appended once to one queue of the store, and a reader is a position in that. The
//! kernel takes what a reader finds there through the gate, and decides when it has room.

mod commands;
mod cursor;
mod eras;
mod readers;
mod records;
mod search;
mod since;
mod stored;

use std::cell::RefCell;
use std::rc::Rc;

use self::commands::Searches;
use self::cursor::Position;
use self::readers::Readers;
use self::since::Since;
use self::stored::{NOT_STORED, Stored};
use crate::plugin::{
    Archive, Arrival, Commands, Context, Env, Feature, Lifecycle, Offered, OperatorProgress,
    Peeked, Place, Reply, Resuming, SavedSession, Service, Validator,
};
use crate::storage::StoreError;
use crate::types::event::Event;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::json_text::Object;
use crate::types::keys::SubscriptionRequest;
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::History as Settings;
use crate::types::time::{Time, earliest};
use crate::types::topics;

/// The events that are kept, and those who read them.
pub struct History {
    pub(crate) settings: Settings,
    /// Commands use it while the kernel holds the rest of the product.
    stored: Rc<RefCell<Stored>>,
    readers: Readers,
    searches: Resuming<Searches>,
    routed: Routed,
    /// Whether the last event from another broker found no room, so that this is logged once.
    is_dropping: bool,
}

/// What the history has made of the event that is being routed.
#[derive(Clone, Copy)]
enum Routed {
    Unkept,
    At(Place),
    /// It is in the history, at a place that is not known here.
    Somewhere,
}

impl Feature<Settings> for History {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        for filter in &settings.topics {
            topics::check_filter(filter)
                .map_err(|why| StartError(format!("in `history.topics`, {filter:?}: {why}")))?;
        }
        env.note_configured("history", !settings.topics.is_empty());
        let stored = Rc::new(RefCell::new(Stored::new(settings)));
        Ok(Self {
            settings: settings.clone(),
            searches: Resuming::register(Searches::new(Rc::clone(&stored)), env),
            stored,
            readers: Readers::default(),
            routed: Routed::Unkept,
            is_dropping: false,
        })
    }
}

impl History {
    fn append(&mut self, event: &Event<'_>, arrival: Arrival, cx: &mut Context<'_>) -> Routed {
        let mut stored = self.stored.borrow_mut();
        match (arrival, cx.store_is_shared()) {
            (Arrival::Delayed, _) | (Arrival::Cluster, true) => return Routed::Somewhere,
            (Arrival::Outside, true) => return Routed::Unkept,
            // It has passed the validators.
            (Arrival::Local, _) => {}
            (Arrival::Cluster | Arrival::Outside, false) => {
                let room = stored.check_room(cx);
                let was_dropping = std::mem::replace(&mut self.is_dropping, room.is_err());
                if let Err(why) = room {
                    cx.counters.count_drops(NOT_STORED, 1);
                    if !was_dropping {
                        log::warn!("the history leaves out the events of other brokers: {why}");
                    }
                    return Routed::Unkept;
                }
            }
        }
        let Some(place) = stored.append(event, cx) else { return Routed::Somewhere };
        if self.readers.are_any_fed() {
            stored.extend_tail(place, event.share(), cx);
        } else {
            stored.clear_tail();
        }
        Routed::At(place)
    }

    fn warn_of_size(&self, cx: &Context<'_>) {
        let (most, capacity) = (self.settings.max_size, cx.store_capacity());
        if self.settings.topics.is_empty() || cx.store_is_shared() {
            return;
        }
        if cx.store_is_persistent() && most > capacity {
            log::warn!(
                "`history.max-size` is {most} bytes, and the store has room for about {capacity}; \
                 when that is full, publishes on `history.topics` are refused"
            );
        } else if !cx.store_is_persistent() && most > capacity / 4 {
            log::info!("the history takes at most {} bytes, a quarter of the store", capacity / 4);
        }
    }
}

impl Archive for History {
    fn check(
        &self,
        requested: &SubscriptionRequest<'_>,
        has_operator: bool,
        cx: &Context<'_>,
    ) -> Result<(), Refusal> {
        Since::parse("since", requested.keys.since().unwrap_or_default())?;
        if !requested.share.is_empty() {
            return Err(Refusal::invalid("a shared subscription cannot have `since`"));
        }
        let stored = self.stored.borrow();
        stored.check_filter(requested.topic, cx)?;
        if has_operator && !stored.keeps_all(requested.topic) {
            return Err(Refusal::invalid(
                "an operator with `since` needs a topic filter that is wholly within one of \
                 `history.topics`, or it would mix past and present",
            ));
        }
        Ok(())
    }

    fn confirm(&mut self, id: SubscriptionId, cx: &mut Context<'_>) -> Option<String> {
        self.readers.confirm(id, cx)
    }

    #[inline]
    fn keep(&mut self, event: &Event<'_>, arrival: Arrival, cx: &mut Context<'_>) {
        let is_kept = self.stored.borrow().keeps(event.topic());
        self.routed = if is_kept { self.append(event, arrival, cx) } else { Routed::Unkept };
    }

    fn offer(&self, id: SubscriptionId) -> Offered {
        let Some(reader) = self.readers.get(id) else { return Offered::Withheld };
        match self.routed {
            Routed::Unkept => {
                Offered::Unkept { is_caught_up: reader.is_live || reader.cursor.is_at_shared_end() }
            }
            Routed::At(place)
                if reader.is_live && reader.cursor.position().is_reached_by(place) =>
            {
                Offered::Next(place)
            }
            Routed::Somewhere if reader.is_live => Offered::Unkept { is_caught_up: true },
            Routed::At(_) | Routed::Somewhere => Offered::Withheld,
        }
    }

    fn fall_back(&mut self, id: SubscriptionId, offset: u64, cx: &mut Context<'_>) {
        self.readers.seek(id, Position::Offset(offset), cx);
    }

    #[inline]
    fn readers_of(&self, session: SessionId) -> Vec<SubscriptionId> {
        if self.readers.are_any_fed() { self.readers.confirmed_of(session) } else { Vec::new() }
    }

    #[inline]
    fn peek(&mut self, id: SubscriptionId, cx: &mut Context<'_>) -> Peeked {
        self.readers.peek(id, &self.stored.borrow(), cx)
    }

    #[inline]
    fn advance(&mut self, id: SubscriptionId) {
        if let Some(reader) = self.readers.get_mut(id) {
            reader.cursor.advance();
        }
    }

    fn save(&mut self, id: SubscriptionId, cx: &mut Context<'_>) {
        self.readers.save(id, cx);
    }

    fn wake_at(&mut self, id: SubscriptionId, time: Option<Time>) {
        self.readers.wake_at(id, time);
    }

    fn progress(&mut self, id: SubscriptionId) -> Option<&mut OperatorProgress> {
        self.readers.get_mut(id)?.operator.as_mut()
    }
}

impl Validator for History {
    #[inline]
    fn check_event(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let stored = self.stored.borrow();
        if stored.keeps(event.topic()) { stored.check_room(cx) } else { Ok(()) }
    }
}

impl Service for History {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        if let Lifecycle::Started = event {
            self.warn_of_size(cx);
        }
        self.stored.borrow_mut().lifecycle(event, cx);
        self.readers.lifecycle(event, &self.stored.borrow(), cx);
        self.searches.lifecycle(event, cx);
    }

    fn deadline(&self) -> Option<Time> {
        let readers = earliest(self.readers.deadline(), self.searches.deadline());
        earliest(self.stored.borrow().deadline(), readers)
    }

    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        self.stored.borrow_mut().recover(cx)?;
        self.readers.recover(cx)?;
        Ok(Vec::new())
    }
}

impl Commands for History {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        self.searches.call(name, request, caller, cx)
    }
}
