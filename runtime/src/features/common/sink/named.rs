//! The sinks of a feature that has one for each name in its settings, as `webhook` does.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::task;

use serde::Deserialize;

use super::record::Ids;
use super::{Feed, Settings, Sink};
use crate::features::common::request::{self, done};
use crate::host::named::Named;
use crate::host::{Driver, Open, Work, files};
use crate::kernel::{Kernel, Product};
use crate::plugin::{
    Answer, Commands, Context, Env, Feature, Lifecycle, OutputFilter, Reload, Reply, Sent, Service,
    Tag, Transport, Verdict,
};
use crate::types::connect_request::ConnectRequest;
use crate::types::delivery::Delivery;
use crate::types::event::{Event, Identity};
use crate::types::ids::{ConnectionId, PacketId, SessionId};
use crate::types::json_text::Object;
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::{Time, earliest};

/// A sink that is made from the settings `FEATURE.NAME.*`.
pub trait NamedSink: Sink + Sized + 'static {
    /// The settings of one.
    type Settings: Clone;
    /// The feature.
    const FEATURE: &str;

    /// Makes one. `prefix` is what the names of its settings begin with.
    fn new(prefix: &'static str, settings: &Self::Settings, env: &Env) -> Result<Self, StartError>;

    /// Its `topics`, `where` and `batch-size`.
    fn queue_settings(settings: &Self::Settings) -> (&[String], &str, usize);

    /// Reads its secrets again.
    fn reload(&mut self) -> Result<(), StartError>;
}

/// All the sinks of the kind `S`.
pub struct Sinks<S> {
    all: Rc<[Fed<S>]>,
    ids: Ids,
}

struct Fed<S> {
    feed: RefCell<Feed>,
    sink: RefCell<S>,
    client: Box<str>,
}

impl<S: NamedSink> Feature<Named<S::Settings>> for Sinks<S> {
    fn new(settings: &Named<S::Settings>, env: &mut Env) -> Result<Self, StartError> {
        let mut all = Vec::new();
        for (name, settings) in settings.iter() {
            // Metrics and records go by names that last as long as the process.
            let name: &str = format!("{}.{name}", S::FEATURE).leak();
            let sink = S::new(name, settings, env)?.into();
            let (topics, condition, batch_size) = S::queue_settings(settings);
            let queue =
                Settings { topics: topics.to_vec(), condition: condition.to_owned(), batch_size };
            let feed = Feed::new(name, queue, env)?;
            all.push(Fed { client: feed.client().into(), feed: feed.into(), sink });
        }
        env.note_configured(S::FEATURE, !all.is_empty());
        Ok(Self { all: all.into(), ids: Ids::new()? })
    }
}

impl<S: NamedSink> Reload<Named<S::Settings>> for Sinks<S> {
    fn reload(&mut self, _: &Named<S::Settings>, _: &mut Context<'_>) -> Result<(), StartError> {
        files::all_read(self.all.iter().map(|it| it.sink.borrow_mut().reload()))
    }
}

impl<S> Sinks<S> {
    fn feeds(&self) -> impl Iterator<Item = RefMut<'_, Feed>> {
        self.all.iter().map(|it| it.feed.borrow_mut())
    }

    fn feed_of(&self, on: ConnectionId) -> Option<RefMut<'_, Feed>> {
        self.feeds().find(|feed| feed.connection() == Some(on))
    }
}

impl<S> OutputFilter for Sinks<S> {
    #[inline]
    fn outbound(&mut self, event: &Event<'_>, to: &Identity, cx: &mut Context<'_>) -> Verdict {
        match self.all.iter().any(|it| &*it.client == to.client()) {
            true => Verdict::Replace(self.ids.stamp(event, cx.now())),
            false => Verdict::Pass,
        }
    }
}

impl<S> Service for Sinks<S> {
    fn admit_request(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.feeds().try_for_each(|mut feed| feed.admit(request, cx))
    }

    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        self.feeds().for_each(|mut feed| feed.lifecycle(event, cx));
    }
}

impl<S> Transport for Sinks<S> {
    fn owns(&self, on: ConnectionId) -> bool {
        self.feed_of(on).is_some()
    }

    fn send(&mut self, on: ConnectionId, delivery: &Delivery<'_>, _: Time) -> Sent {
        self.feed_of(on).map_or(Sent::Full, |mut feed| feed.take(delivery))
    }

    fn release(&mut self, _: ConnectionId, _: PacketId) {}

    fn answer(&mut self, on: ConnectionId, _: Tag, answer: Answer) -> Result<(), Refusal> {
        if let Some(mut feed) = self.feed_of(on) {
            feed.answer(answer);
        }
        Ok(())
    }

    fn has_room(&self, on: ConnectionId) -> bool {
        self.feed_of(on).is_some_and(|feed| feed.has_room())
    }

    fn close(&mut self, on: ConnectionId, reason: &Refusal, now: Time) {
        if let Some(mut feed) = self.feed_of(on) {
            feed.close(reason, now);
        }
    }
}

#[derive(Deserialize)]
struct Retry {
    name: String,
}

/// Serves `FEATURE.retry`.
impl<S: NamedSink> Commands for Sinks<S> {
    fn call(
        &mut self,
        command: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        let mut retry = || {
            cx.check_administrator(caller, command)?;
            let Retry { name } = request::read(command, request)?;
            let whole = format!("{}.{name}", S::FEATURE);
            let feed = self.feeds().find(|feed| feed.name() == whole);
            let unknown = || Refusal::invalid(format!("there is no sink {whole:.100?}"));
            feed.ok_or_else(unknown)?.offer_rejected(cx);
            cx.log_act(caller, format_args!("has `{whole}` try its rejected events again"));
            Ok(done())
        };
        (command.strip_prefix(S::FEATURE) == Some(".retry")).then(&mut retry)
    }
}

/// Runs the sinks of the kind `S`.
pub struct SinksDriver<S> {
    all: Rc<[Fed<S>]>,
    failure: Option<StartError>,
}

impl<S: NamedSink, L> Open<Named<S::Settings>, L> for Sinks<S> {
    type Driver = SinksDriver<S>;

    fn open(&mut self, _: &Named<S::Settings>, _: &L) -> Result<Self::Driver, StartError> {
        Ok(SinksDriver { all: Rc::clone(&self.all), failure: None })
    }
}

impl<S: NamedSink, B: Product> Driver<B> for SinksDriver<S> {
    fn take_input(&mut self, _: &mut Kernel<B>, _: &mut task::Context<'_>) {}

    fn give_output(&mut self, kernel: &mut Kernel<B>) -> Work {
        let mut work = Work::Done;
        for Fed { feed, sink, .. } in &*self.all {
            if Feed::turn(feed, kernel, |events, cx| sink.borrow_mut().write(events, cx)) {
                work = Work::Left;
            }
            self.failure = self.failure.take().or_else(|| feed.borrow().failure().cloned());
        }
        work
    }

    fn deadline(&self) -> Option<Time> {
        self.all.iter().map(|it| it.feed.borrow().deadline()).fold(None, earliest)
    }

    fn begin_drain(&mut self, _: &mut Kernel<B>) {}

    fn is_flushed(&self, _: &mut Kernel<B>) -> bool {
        self.all.iter().all(|it| it.feed.borrow().is_idle())
    }

    fn is_closed(&self) -> bool {
        true
    }

    fn failure(&self) -> Option<&StartError> {
        self.failure.as_ref()
    }
}
