//! How a feature is made, reloaded and stopped.

use std::rc::Rc;

use foldhash::fast::SeedableRandomState;

use super::derive::Services;
use super::{Access, Context, MemoryLimit, Stopwatch};
use crate::types::refusal::StartError;
use crate::types::registry::Registry;

/// Something that a broker has or lacks, with the settings `S`. The generated broker has one value
/// of each of its features, whatever roles that fills.
pub trait Feature<S = ()>: Sized {
    /// Makes the feature. It may read files, but opens neither sockets nor the store, since
    /// `--check` runs it too.
    ///
    /// # Errors
    ///
    /// The broker does not start.
    fn new(settings: &S, env: &mut Env) -> Result<Self, StartError>;
}

/// Makes features of types that have no settings, and begin as their `Default`.
#[allow(unused_macros, reason = "a product need not have such a feature")]
macro_rules! features_by_default {
    ($($type:ty),*) => {$(
        impl $crate::plugin::Feature for $type {
            fn new(
                (): &(),
                _: &mut $crate::plugin::Env,
            ) -> Result<Self, $crate::types::refusal::StartError> {
                Ok(Self::default())
            }
        }
    )*};
}

pub(crate) use features_by_default;

/// A feature that reads its files or settings again at SIGHUP.
#[cfg(feature = "_reload")]
pub trait Reload<S = ()> {
    /// Puts the new settings in force.
    ///
    /// # Errors
    ///
    /// The error is logged, and what was in force stays so.
    fn reload(&mut self, settings: &S, cx: &mut Context<'_>) -> Result<(), StartError>;
}

/// A feature that has something to do as the broker stops.
pub trait Stop {
    /// The broker is about to close every connection. What this writes to the store is kept.
    fn stop(&mut self, cx: &mut Context<'_>);
}

/// A feature that adds to the feature `T`, in a product that has both.
pub trait Extends<T> {
    /// Is called once, when both have been made.
    fn extend(&mut self, other: &mut T);
}

/// A feature that takes what the generator has compiled for it, such as the product's rules.
pub trait Define<D> {
    /// Is called once, when the feature has been made.
    ///
    /// # Errors
    ///
    /// The broker does not start.
    fn define(&mut self, definitions: D) -> Result<(), StartError>;
}

/// What features share while they are made. The kernel then starts with it.
///
/// Features that others look up here, such as payload formats, are made first.
pub struct Env {
    /// What the product has and lacks.
    pub registry: &'static Registry,
    /// How clients prove who they are.
    pub access: Access,
    /// The listeners that have settings of their own.
    #[cfg(feature = "listeners")]
    pub listeners: super::NamedListeners,
    /// The bound on memory.
    pub memory: MemoryLimit,
    /// What time slices are timed by.
    pub stopwatch: Option<Stopwatch>,
    /// Keys the tables of names, whose order shows in that of deliveries. A simulation fixes it.
    pub hasher: SeedableRandomState,
    /// The payload formats, languages and operators.
    #[cfg(feature = "_filter")]
    pub dialects: crate::query::Dialects,
    /// The users' plug-ins that scopes can call.
    #[cfg(any(feature = "extension", feature = "scopes"))]
    pub(crate) scope_plugins: Rc<dyn super::derive::ScopePlugins>,
    /// The features that the settings put to work, though no client asks for them.
    pub(crate) configured: Vec<&'static str>,
    /// `admin.users`, in a product that has that setting.
    #[cfg(feature = "_store")]
    pub(crate) administrators: Option<Vec<String>>,
    /// Topic filters, and how many of their events may wait for a receiver. The least comes first.
    pub(crate) queue_limits: Vec<(String, u64)>,
    #[cfg(feature = "_access")]
    pub(crate) authorizers: Vec<(&'static str, Box<dyn super::Authorizer>)>,
    /// The client ids of parts of the broker that no authorizer holds back.
    #[cfg(feature = "_access")]
    pub(crate) trusted: Vec<String>,
    #[cfg(feature = "_requests")]
    pub(crate) resumers: Vec<Rc<std::cell::RefCell<dyn crate::plugin::Resume>>>,
    #[cfg(feature = "_store")]
    pub(crate) store: Box<dyn crate::storage::Store>,
    /// What users' plug-ins do once all have been made, so that they can use one another.
    #[cfg(feature = "extension")]
    pub(crate) starts: super::starts::Starts,
    #[cfg(feature = "_trial")]
    pub(crate) own_subscriptions: Vec<super::trial::OwnSubscription>,
    services: Services,
}

impl Env {
    /// The environment of a product of which no feature has been made.
    pub fn new(registry: &'static Registry) -> Self {
        Self {
            registry,
            access: Access::default(),
            #[cfg(feature = "listeners")]
            listeners: Default::default(),
            memory: MemoryLimit::NONE,
            stopwatch: None,
            hasher: SeedableRandomState::random(),
            #[cfg(feature = "_filter")]
            dialects: Default::default(),
            #[cfg(any(feature = "extension", feature = "scopes"))]
            scope_plugins: Rc::new(()),
            configured: Vec::new(),
            #[cfg(feature = "_store")]
            administrators: None,
            queue_limits: Vec::new(),
            #[cfg(feature = "_access")]
            authorizers: Vec::new(),
            #[cfg(feature = "_access")]
            trusted: Vec::new(),
            #[cfg(feature = "_requests")]
            resumers: Vec::new(),
            #[cfg(feature = "_store")]
            store: Box::new(()),
            #[cfg(feature = "extension")]
            starts: Default::default(),
            #[cfg(feature = "_trial")]
            own_subscriptions: Vec::new(),
            services: Services::default(),
        }
    }

    /// What a derived plug-in is made with: the way to users' services, and the payload formats.
    pub fn services(&self) -> Services {
        let services = self.services.clone();
        #[cfg(feature = "_calls")]
        let services = services.with_format(self.dialects.format());
        services
    }

    /// Starts the users' plug-ins, when all features have been made.
    pub fn finish(&mut self) -> Result<(), StartError> {
        #[cfg(feature = "listeners")]
        if self.listeners.iter().any(|it| it.access(self.access).verifies_users()) {
            self.access.listeners_have_users = true;
        }
        #[cfg(feature = "extension")]
        self.starts.run()?;
        Ok(())
    }

    /// Notes that the settings put a feature to work, though no client asks for it.
    pub fn note_configured(&mut self, feature: &'static str, is_so: bool) {
        self.configured.extend(is_so.then_some(feature));
    }

    /// Gives the broker its store.
    #[cfg(feature = "_store")]
    pub fn add_store(&mut self, _name: &'static str, store: impl crate::storage::Store) {
        self.store = Box::new(store);
    }
}
