//! Named mailboxes, which collect events until their owner asks for them.
//!
//! A mailbox is a queue in the store and a [session](Context::open_mailbox) in the kernel. So its
//! subscriptions are routed, authorized and given retained messages like any others.

mod commands;
mod cursor;
mod holders;
mod list;
mod mailbox;
mod mailboxes;
mod readers;
mod records;

use std::collections::BTreeMap;
use std::rc::Rc;

use brokersmith_macros::Plugin;
use foldhash::HashMap;

use self::holders::Holders;
use self::list::MailboxList;
use self::mailbox::Mailbox;
use self::readers::Readers;
use crate::features::common::listings::Listings;
use crate::plugin::derive::{MakePolicy, Plugin, Policy, Services};
use crate::plugin::{Context, Env, Feature, MailboxUse, Mailboxes, Pace, Policies};
use crate::query::filter::{Argument, Constant, Expr, Mistake};
use crate::query::operator::{Arguments, FromArgument};
use crate::query::stream::Results;
use crate::storage::ReadId;
use crate::types::event::Event;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::Pull as Settings;
use crate::types::time::Timers;

const MAX_NAME: usize = 256;

/// Collects events in a named mailbox.
#[derive(Plugin)]
#[plugin(policy, name = "pull")]
pub struct ToMailbox {
    #[plugin(key)]
    mailbox: Name,
}

struct Name(String);

impl FromArgument for Name {
    fn read(argument: Argument, _: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        match argument.value {
            Expr::Constant(Constant::Text(name)) if (1..=MAX_NAME).contains(&name.len()) => {
                Ok(Self(name.into()))
            }
            _ => {
                let expected = format!("expected a name in quotes, of 1 to {MAX_NAME} bytes");
                Err(Mistake::new(argument.at, expected))
            }
        }
    }
}

/// The mailbox is the subscriber, and gets each event as it comes.
impl Policy for ToMailbox {
    const IS_IMMEDIATE: bool = true;

    fn offer(&mut self, event: &Event<'_>, out: &mut Results) {
        out.emit(event.share());
    }
}

/// Provides `notify=pull(mailbox: 'NAME')` and the `mailbox.*` commands.
pub struct Pull {
    settings: Settings,
    services: Services,
    /// By mailbox session.
    mailboxes: HashMap<SessionId, Mailbox>,
    names: BTreeMap<Box<str>, SessionId>,
    readers: Readers,
    /// The `mailbox.list` requests that are under way.
    lists: Listings<MailboxList>,
    held: Holders,
    /// The [holders](Mailbox::holders) of deleted mailboxes, until the kernel has removed their
    /// subscriptions.
    ending: HashMap<SessionId, BTreeMap<Rc<str>, Rc<str>>>,
    /// The reads that sweeps wait for, and their mailbox sessions.
    sweep_reads: HashMap<ReadId, SessionId>,
    /// By mailbox session.
    expiries: Timers,
    /// By serial number, until their mailbox sessions are restored.
    restoring: HashMap<u64, Mailbox>,
}

impl Feature<Settings> for Pull {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        Ok(Self {
            settings: settings.clone(),
            services: env.services(),
            mailboxes: HashMap::default(),
            names: BTreeMap::new(),
            readers: Readers::default(),
            lists: Listings::default(),
            held: Holders::default(),
            ending: HashMap::default(),
            sweep_reads: HashMap::default(),
            expiries: Timers::default(),
            restoring: HashMap::default(),
        })
    }
}

impl Pull {
    /// The mailbox that a `notify` names, unless that calls another policy.
    fn read_call(&self, (name, arguments): (&str, &str)) -> Option<Result<String, Refusal>> {
        let make = || ToMailbox::make(&Default::default(), &self.services, arguments);
        (name == ToMailbox::MANIFEST.name).then(|| make().map(|call| call.mailbox.0))
    }

    fn mailbox_of(&self, subscription: SubscriptionId, cx: &Context<'_>) -> Option<&Mailbox> {
        self.mailboxes.get(&cx.subscription(subscription).session()?)
    }
}

impl Policies for Pull {
    fn check(&self, name: &str, arguments: &str) -> Option<Result<Pace, Refusal>> {
        self.read_call((name, arguments)).map(|mailbox| mailbox.map(|_| Pace::Kept))
    }

    fn check_room(&self, subscription: SubscriptionId, cx: &Context<'_>) -> Result<(), Refusal> {
        self.mailbox_of(subscription, cx).map_or(Ok(()), |mailbox| mailbox.admit(cx))
    }

    fn held(&self, subscription: SubscriptionId, cx: &Context<'_>) -> u64 {
        self.mailbox_of(subscription, cx).map_or(0, |mailbox| mailbox.extent().count)
    }

    fn offer(&mut self, subscription: SubscriptionId, event: &Event<'_>, cx: &mut Context<'_>) {
        if let Some(session) = cx.subscription(subscription).session() {
            self.collect(session, event, cx);
        }
    }
}

impl Mailboxes for Pull {
    fn mailbox_for(
        &mut self,
        call: (&str, &str),
        client: SessionId,
        cx: &mut Context<'_>,
    ) -> Result<SessionId, Refusal> {
        let name = self.read_call(call).ok_or_else(|| Refusal::failed("it names no mailbox"))??;
        self.find_or_make(&name, client, cx)
    }

    fn mailboxes_of(
        &self,
        subscription: &str,
        call: Option<(&str, &str)>,
        client: SessionId,
        cx: &Context<'_>,
    ) -> Vec<SessionId> {
        match call.and_then(|call| self.read_call(call)?.ok()) {
            Some(name) => self.find(&name, client, cx).into_iter().collect(),
            None => self.held_by(client, subscription, cx),
        }
    }

    fn missing(&self, request: MailboxUse<'_>) -> Option<String> {
        let name = match request {
            MailboxUse::Notify(call) => self.read_call(call)?.ok()?,
            MailboxUse::Command(command, request) => commands::mailbox_in(command, request)?,
        };
        (!self.names.contains_key(&*name)).then_some(name)
    }
}
