//! Fetches URLs now and then, and publishes what they give.

use std::cell::Cell;
use std::rc::Rc;

use bytes::Bytes;
use foldhash::HashSet;
use hyper::header::CONTENT_TYPE;
use hyper::{HeaderMap, Response, StatusCode};

use crate::features::common::http_client::{Bounds, HttpClient, read_headers};
use crate::host::files;
use crate::host::named::Named;
use crate::plugin::{Context, Env, Feature, Lifecycle, Reload, Service};
use crate::types::event::{Envelope, Event, Origin, PropertiesBuf, Property, QoS};
use crate::types::ids::SubscriptionId;
use crate::types::refusal::StartError;
use crate::types::registry::Capability;
pub use crate::types::settings::Poll as Settings;
use crate::types::time::Time;
use crate::types::topics;

/// The URLs that are polled.
pub struct Poll(Vec<Poller>);

struct Poller {
    source: Rc<Source>,
    client: HttpClient,
    headers: HeaderMap,
    due: Time,
    /// With `on-demand`, the subscriptions that match its topic.
    wanted_by: HashSet<SubscriptionId>,
}

/// What a request under way needs of its poller.
struct Source {
    /// `poll.NAME`
    name: &'static str,
    settings: Settings,
    is_busy: Cell<bool>,
    is_failing: Cell<bool>,
}

impl Feature<Named<Settings>> for Poll {
    fn new(settings: &Named<Settings>, env: &mut Env) -> Result<Self, StartError> {
        let all = settings.iter().map(|(name, settings)| Poller::new(name, settings, env));
        let all = all.collect::<Result<Vec<_>, _>>()?;
        env.note_configured("poll", !all.is_empty());
        Ok(Self(all))
    }
}

impl Reload<Named<Settings>> for Poll {
    fn reload(&mut self, _: &Named<Settings>, _: &mut Context<'_>) -> Result<(), StartError> {
        files::all_read(self.0.iter_mut().map(|it| it.source.headers().map(|new| it.headers = new)))
    }
}

impl Poller {
    fn new(name: &str, settings: &Settings, env: &Env) -> Result<Self, StartError> {
        // Metrics go by names that last as long as the process.
        let name: &str = format!("poll.{name}").leak();
        let Settings { url, topic, ca, timeout, max_size, retain, .. } = settings;
        if !topics::is_name(topic) || topics::is_system(topic) || topic.contains(char::is_control) {
            return Err(StartError(format!(
                "`{name}.topic` must be a topic, without a wildcard or a `$` first"
            )));
        } else if *retain && !env.registry.has(Capability::RetainedMessages) {
            return Err(StartError(format!("`{name}.retain` needs the feature `retained`")));
        }
        let bounds = Bounds { time: *timeout, size: Some(*max_size) };
        let client = HttpClient::new(&format!("{name}.url"), url, ca, bounds, env)?;
        let (is_busy, is_failing, due, wanted_by) = Default::default();
        let source = Rc::new(Source { name, settings: settings.clone(), is_busy, is_failing });
        Ok(Self { headers: source.headers()?, source, client, due, wanted_by })
    }

    fn deadline(&self) -> Option<Time> {
        let is_wanted = !self.source.settings.on_demand || !self.wanted_by.is_empty();
        (is_wanted && !self.source.is_busy.get()).then_some(self.due)
    }

    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        let Settings { topic, on_demand, every, .. } = &self.source.settings;
        match *event {
            Lifecycle::Subscribed(_, id)
                if *on_demand && topics::matches(cx.subscription(id).topic(), topic) =>
            {
                self.wanted_by.insert(id);
            }
            Lifecycle::Unsubscribed(_, id) => _ = self.wanted_by.remove(&id),
            Lifecycle::Tick if self.deadline().is_some_and(|due| due <= cx.now()) => {
                self.due = Some(self.due + *every)
                    .filter(|it| *it > cx.now())
                    .unwrap_or(cx.now() + *every);
                self.source.is_busy.set(true);
                let (source, getting) =
                    (Rc::clone(&self.source), self.client.clone().get(self.headers.clone()));
                cx.spawn(getting, move |answer, cx| source.take(answer, cx));
            }
            _ => {}
        }
    }
}

impl Source {
    fn headers(&self) -> Result<HeaderMap, StartError> {
        read_headers(&format!("{}.headers-file", self.name), &self.settings.headers_file)
    }

    fn take(&self, answer: Result<Response<Bytes>, String>, cx: &mut Context<'_>) {
        self.is_busy.set(false);
        cx.counters.count_own(self.name, if answer.is_ok() { "fetched" } else { "failed" }, 1);
        match (self.is_failing.replace(answer.is_err()), &answer) {
            (false, Err(why)) => log::warn!("`{}`: {why}; it is tried at each interval", self.name),
            (true, Ok(_)) => log::info!("`{}` works again", self.name),
            _ => {}
        }
        let Some(answer) = answer.ok().filter(|it| it.status() != StatusCode::NO_CONTENT) else {
            return;
        };
        let mut properties = PropertiesBuf::default();
        if let Some(content_type) =
            answer.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok())
        {
            properties.push(Property::ContentType(content_type));
        }
        let (qos, retain) = (QoS::AtLeastOnce, self.settings.retain);
        let envelope = Envelope { qos, retain, origin: Origin::Broker, ..Envelope::default() };
        let (topic, publisher) = (&self.settings.topic, &Rc::default());
        cx.publish(
            Event::new(topic, properties.view(), answer.body(), publisher, envelope).share(),
        );
    }
}

impl Service for Poll {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        self.0.iter_mut().for_each(|poller| poller.lifecycle(event, cx));
    }

    fn deadline(&self) -> Option<Time> {
        self.0.iter().filter_map(Poller::deadline).min()
    }
}
