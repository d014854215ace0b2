//! Named mailboxes, which collect events until their owner asks for them.
//!
//! A mailbox is a [mailbox session](Context::open_mailbox) in the kernel, so its subscriptions are routed,
//! gated and caught up like any others, and a queue in the store.

mod commands;
mod cursor;
mod mailbox;
mod office;
mod readers;
mod records;

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

use brokersmith_macros::Plugin;

use self::office::Office;
use crate::plugin::derive::{MakePolicy, Plugin, Policy, Services};
use crate::plugin::{Context, Lifecycle, Pace, Policies, Reply, SavedSession, Service};
use crate::query::filter::{Argument, Constant, Expr, Mistake};
use crate::query::operator::{Arguments, FromArgument};
use crate::query::stream::Results;
use crate::storage::StoreError;
use crate::types::event::Event;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;
pub use crate::types::settings::Pull as Settings;
use crate::types::time::Time;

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

/// The mailboxes, which the feature reaches from three extension points.
struct SharedOffice(Rc<RefCell<Option<Office>>>);

impl SharedOffice {
    fn find(settings: &Settings, services: &Services) -> Self {
        let place = services.place();
        place.borrow_mut().get_or_insert_with(|| Office::new(settings));
        Self(place)
    }

    fn enter(&self) -> RefMut<'_, Office> {
        RefMut::map(self.0.borrow_mut(), |place| place.as_mut().expect("`find` has filled it"))
    }
}

/// Provides `notify=pull(mailbox: 'NAME')`.
pub struct Pull {
    office: SharedOffice,
    services: Services,
}

impl Pull {
    /// It shares its mailboxes with each [`Desk`] that has the same `services`.
    pub fn new(settings: &Settings, services: &Services) -> Self {
        Self { office: SharedOffice::find(settings, services), services: services.clone() }
    }

    fn read_call(&self, name: &str, arguments: &str) -> Option<Result<ToMailbox, Refusal>> {
        (name == ToMailbox::MANIFEST.name)
            .then(|| ToMailbox::make(&Default::default(), &self.services, arguments))
    }
}

impl Service for Pull {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        self.office.enter().lifecycle(event, cx);
    }

    fn deadline(&self) -> Option<Time> {
        self.office.enter().deadline()
    }
}

impl Policies for Pull {
    fn check(&self, name: &str, arguments: &str) -> Option<Result<Pace, Refusal>> {
        self.read_call(name, arguments).map(|call| call.map(|_| Pace::Kept))
    }

    fn has_mailboxes(&self) -> bool {
        true
    }

    fn keeper(
        &mut self,
        (name, arguments): (&str, &str),
        client: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Result<SessionId, Refusal>> {
        let call = self.read_call(name, arguments)?;
        Some(call.and_then(|call| self.office.enter().find_or_make(&call.mailbox.0, client, cx)))
    }

    fn mailboxes_of(
        &self,
        subscription: &str,
        call: Option<(&str, &str)>,
        client: SessionId,
        cx: &Context<'_>,
    ) -> Vec<SessionId> {
        let office = self.office.enter();
        match call.and_then(|(name, arguments)| self.read_call(name, arguments)?.ok()) {
            Some(call) => office.find(&call.mailbox.0, client, cx).into_iter().collect(),
            None => office.held_by(client, subscription, cx),
        }
    }

    fn check_room(&self, subscription: SubscriptionId, cx: &Context<'_>) -> Result<(), Refusal> {
        let Office { mailboxes, .. } = &mut *self.office.enter();
        let mailbox = cx.subscription(subscription).session().and_then(|it| mailboxes.get_mut(&it));
        mailbox.map_or(Ok(()), |mailbox| mailbox.admit(cx))
    }

    fn held(&self, subscription: SubscriptionId, cx: &Context<'_>) -> u64 {
        let office = self.office.enter();
        let mailbox =
            cx.subscription(subscription).session().and_then(|it| office.mailboxes.get(&it));
        mailbox.map_or(0, |mailbox| mailbox.extent().count)
    }

    fn offer(&mut self, subscription: SubscriptionId, event: &Event<'_>, cx: &mut Context<'_>) {
        if let Some(keeper) = cx.subscription(subscription).session() {
            self.office.enter().collect(keeper, event, cx);
        }
    }
}

/// Restores the mailboxes, and answers the `mailbox.*` commands.
pub struct Desk(SharedOffice);

impl Desk {
    /// It shares its mailboxes with the [`Pull`] that has the same `services`.
    pub fn new(settings: &Settings, services: &Services) -> Self {
        Self(SharedOffice::find(settings, services))
    }
}

impl Service for Desk {
    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        self.0.enter().recover(cx)
    }
}

impl Commands for Desk {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        self.0.enter().call(name, request, caller, cx)
    }
}
