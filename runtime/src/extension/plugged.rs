//! The value of a plug-in of which a broker has one. It fills the role of each of its kinds.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::rc::Rc;

use super::routing::Routes;
use super::sink::Feed;
use crate::plugin::derive::kinds::{Kind, implemented_by};
use crate::plugin::derive::{Plugin, Services, Uses, check_required};
use crate::plugin::{
    Authenticator, Authorizer, Context, Decision, Env, Feature, InputFilter, Later, Lifecycle,
    Limiter, OutputFilter, Reload, Service, Stop, Verdict,
};
use crate::types::connect_request::ConnectRequest;
use crate::types::event::{Event, Identity};
use crate::types::ids::SessionId;
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::Time;

/// What came of a plug-in's `start` or `reload`.
pub type HookResult = Result<(), Box<dyn Error>>;

/// A plug-in of which a broker has one. The derive fills this in from its attributes.
pub trait Make: Plugin {
    /// Makes it.
    fn make(settings: &Self::Settings, services: &Services) -> Self;

    /// Calls its `start`.
    fn start(&mut self) -> HookResult {
        Ok(())
    }

    /// Gives it new settings, and calls its `reload`.
    fn reload(&mut self, _settings: &Self::Settings, _cx: &mut Context<'_>) -> HookResult {
        Ok(())
    }

    /// Calls its `stop`.
    fn stop(&mut self, _cx: &mut Context<'_>) {}

    /// Itself, if it is a service.
    #[inline(always)]
    fn as_service(&mut self) -> Option<&mut dyn Service> {
        None
    }

    /// The settings of its queue, if it is a sink.
    fn sink_settings(_settings: &Self::Settings) -> Option<super::sink::Settings> {
        None
    }
}

implemented_by!(InputFilter, OutputFilter, Service, Authenticator, Authorizer, Limiter);

/// Holds a product's one `P`, where other plug-ins' [`Uses`] find it. Clones hold the same one.
pub struct Plugged<P> {
    pub(super) plugin: Uses<P>,
    /// A service that is always due must not keep the broker from sleeping at all.
    not_before: Time,
    /// What it routes, if it is a core.
    pub(super) routes: Routes,
    /// What it is fed, if it is a sink.
    pub(super) feed: Option<Rc<RefCell<Feed>>>,
    /// Whether the log has said so, if it is an authorizer.
    has_asked_itself: Cell<bool>,
}

impl<P> Clone for Plugged<P> {
    fn clone(&self) -> Self {
        let Self { plugin, not_before, routes, feed, has_asked_itself } = self;
        Self {
            plugin: plugin.clone(),
            not_before: *not_before,
            routes: routes.clone(),
            feed: feed.clone(),
            has_asked_itself: has_asked_itself.clone(),
        }
    }
}

impl<P: Make> Feature<P::Settings> for Plugged<P> {
    fn new(settings: &P::Settings, env: &mut Env) -> Result<Self, StartError> {
        check_required::<P>(settings)?;
        let (name, services) = (P::MANIFEST.name, env.services());
        let plugin = Uses(services.place());
        plugin.0.replace(Some(P::make(settings, &services)));

        let starting = plugin.clone();
        let start = Box::new(move || starting.with(P::start).map_err(cannot::<P>("start")));
        match P::MANIFEST.kinds.contains(&Kind::Service) {
            true => env.starts.services.push(start),
            false => env.starts.others.push(start),
        }
        if P::MANIFEST.kinds.contains(&Kind::Authenticator) {
            (env.access.has_authenticator, env.access.verifies_passwords) = (true, true);
        }
        let feed = P::sink_settings(settings).map(|it| Feed::new(name, it, env)).transpose()?;
        let feed = feed.map(|feed| Rc::new(RefCell::new(feed)));
        Ok(Self {
            plugin,
            not_before: Time::default(),
            routes: Routes::default(),
            feed,
            has_asked_itself: Cell::new(false),
        })
    }
}

fn cannot<P: Plugin>(act: &str) -> impl FnOnce(Box<dyn Error>) -> StartError {
    move |error| StartError(format!("the plug-in `{}` cannot {act}: {error}", P::MANIFEST.name))
}

impl<P: Make> Reload<P::Settings> for Plugged<P> {
    fn reload(&mut self, settings: &P::Settings, cx: &mut Context<'_>) -> Result<(), StartError> {
        check_required::<P>(settings)?;
        self.plugin.with(|it| it.reload(settings, cx)).map_err(cannot::<P>("reload"))
    }
}

impl<P: Make> Stop for Plugged<P> {
    fn stop(&mut self, cx: &mut Context<'_>) {
        self.plugin.with(|it| it.stop(cx));
    }
}

impl<P: Make> Plugged<P> {
    #[inline(always)]
    fn with_service<T>(&self, work: impl FnOnce(&mut dyn Service) -> T) -> Option<T> {
        self.plugin.with(|it| it.as_service().map(work))
    }
}

impl<P: Make> Service for Plugged<P> {
    fn admit_request(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.feed.iter().try_for_each(|feed| feed.borrow_mut().admit(request, cx))?;
        if super::sink::is_own(request) {
            return Ok(());
        }
        self.with_service(|it| it.admit_request(request, cx)).unwrap_or(Ok(()))
    }

    #[inline]
    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        self.with_service(|it| it.published(event, cx));
    }

    #[inline]
    fn relayed(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        self.with_service(|it| it.relayed(event, cx));
    }

    fn deadline(&self) -> Option<Time> {
        self.with_service(|it| it.deadline()).flatten().map(|due| due.max(self.not_before))
    }

    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        self.feed.iter().for_each(|feed| feed.borrow_mut().lifecycle(event, cx));
        if matches!(event, Lifecycle::Tick) {
            if self.deadline().is_none_or(|due| cx.now() < due) {
                return;
            }
            self.not_before = cx.now().next();
        }
        self.with_service(|it| it.lifecycle(event, cx));
    }
}

impl<P: Plugin + InputFilter> InputFilter for Plugged<P> {
    #[inline]
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<Verdict, Refusal> {
        self.plugin.with(|it| it.inbound(event, cx))
    }
}

impl<P: Plugin + OutputFilter> OutputFilter for Plugged<P> {
    #[inline]
    fn outbound(&mut self, event: &Event<'_>, to: &Identity, cx: &mut Context<'_>) -> Verdict {
        self.plugin.with(|it| it.outbound(event, to, cx))
    }
}

impl<P: Plugin + Authenticator> Authenticator for Plugged<P> {
    fn authenticate(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>> {
        self.plugin.with(|it| it.authenticate(request, cx))
    }
}

/// A sink is no client, so no limit on clients keeps it from its queue.
impl<P: Plugin + Limiter> Limiter for Plugged<P> {
    fn limit_connect(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        if super::sink::is_own(request) {
            return Ok(());
        }
        self.plugin.with(|it| it.limit_connect(request, cx))
    }

    #[inline]
    fn limit_request(
        &mut self,
        session: SessionId,
        size: u64,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        if cx.session(session).is_sink {
            return Ok(());
        }
        self.plugin.with(|it| it.limit_request(session, size, cx))
    }
}

impl<P: Plugin> Plugged<P> {
    /// Asks the plug-in, unless one of its own methods is running and has led here.
    #[inline]
    fn ask<T>(&self, question: impl FnOnce(&P) -> T) -> Option<T> {
        self.plugin.0.try_borrow().ok()?.as_ref().map(question)
    }

    /// A check that cannot be made fails closed.
    #[inline]
    fn allows(&self, question: impl FnOnce(&P) -> bool) -> bool {
        self.ask(question).unwrap_or_else(|| {
            if !self.has_asked_itself.replace(true) {
                log::error!(
                    "the authorizer `{}` asks the `Context` about rights while it is in use, and \
                     the answer is always no; it should call its own methods",
                    P::MANIFEST.name
                );
            }
            false
        })
    }
}

impl<P: Plugin + Authorizer> Authorizer for Plugged<P> {
    fn may_publish(&self, client: &Identity, topic: &str) -> bool {
        self.allows(|it| it.may_publish(client, topic))
    }

    fn may_read(&self, client: &Identity, topic: &str) -> bool {
        self.allows(|it| it.may_read(client, topic))
    }

    fn may_read_event(&self, client: &Identity, event: &Event<'_>) -> bool {
        self.allows(|it| it.may_read_event(client, event))
    }

    fn may_subscribe(&self, client: &Identity, filter: &str) -> bool {
        self.allows(|it| it.may_subscribe(client, filter))
    }

    fn may_read_any(&self, client: &Identity, filter: &str) -> bool {
        self.allows(|it| it.may_read_any(client, filter))
    }

    fn may_run(&self, client: &Identity, command: &str) -> bool {
        self.allows(|it| it.may_run(client, command))
    }

    fn grants(&self, client: &Identity, command: &str) -> bool {
        self.allows(|it| it.grants(client, command))
    }

    fn way_to_grant(&self, command: &str) -> Option<String> {
        self.ask(|it| it.way_to_grant(command))?
    }

    fn source(&self) -> Option<&'static str> {
        self.ask(P::source)?
    }

    fn is_in_force(&self) -> bool {
        self.ask(P::is_in_force).unwrap_or(true)
    }
}
