//! Listeners with settings of their own.
//!
//! This feature checks those settings and hands them to the `Env`. The transports open the sockets,
//! and `auth`, `acl` and `tls` read the files. A client's claims say by which listener it came.

mod settings;

use std::rc::Rc;

use foldhash::HashMap;

pub use self::settings::{Settings, check_text, is_for};
use crate::host::named::Named;
pub use crate::host::net::named::{Claim, find_clashes};
use crate::plugin::{Context, Env, Feature, Home, Lifecycle, NamedListener, Reload, Service};
use crate::types::connect_request::ConnectRequest;
use crate::types::ids::SessionId;
pub use crate::types::listener_address::{ListenerAddress, Place};
use crate::types::refusal::{Refusal, StartError};

/// Holds the named listeners to their `max-connections`.
pub struct Listeners {
    /// How many clients each has that has a limit.
    clients: HashMap<Box<str>, usize>,
    /// The sessions read from the store whose listener is gone, until that is logged.
    orphans: usize,
}

impl Feature<Named<Settings>> for Listeners {
    fn new(all: &Named<Settings>, env: &mut Env) -> Result<Self, StartError> {
        let listeners = all.iter().map(|(name, settings)| {
            let places = settings.check(name, env.registry).map_err(StartError)?;
            Ok(NamedListener::new(name, settings, places))
        });
        env.listeners = listeners.collect::<Result<_, StartError>>()?;
        env.note_configured("listeners", !env.listeners.is_empty());
        let limited = all.iter().filter(|(_, settings)| settings.max_connections > 0);
        Ok(Self { clients: limited.map(|(name, _)| (name.into(), 0)).collect(), orphans: 0 })
    }
}

impl Reload<Named<Settings>> for Listeners {
    /// The features that own the files read them again, after this.
    fn reload(&mut self, all: &Named<Settings>, cx: &mut Context<'_>) -> Result<(), StartError> {
        for (name, settings) in all.iter() {
            if let Some(listener) = cx.listeners.iter().find(|it| *it.name == *name) {
                listener.latest.replace(settings.clone());
            }
        }
        Ok(())
    }
}

impl Service for Listeners {
    fn admit_request(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let Some(listener) = cx.listeners.of(&request.identity) else { return Ok(()) };
        let limit = listener.settings.max_connections;
        // A client whose old connection has yet to time out takes the place of that.
        let earlier = cx.find_session(request.client()).filter(|_| !request.is_per_request);
        let replaces = earlier.map(|it| cx.session(it)).is_some_and(|session| {
            session.is_taken() && session.identity().listener() == Some(&listener.name)
        });
        if !replaces && self.clients.get(&listener.name).is_some_and(|count| *count >= limit) {
            let setting = listener.setting("max-connections");
            return Err(Refusal::limit(format!("too many clients: `{setting}` is {limit}")));
        }
        Ok(())
    }

    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Connected(session, _) => {
                self.count_of(session, cx).into_iter().for_each(|count| *count += 1);
                cx.confines_readers |= cx.session(session).identity().mount_point().is_some();
            }
            Lifecycle::Disconnected(session, _) => {
                self.count_of(session, cx).into_iter().for_each(|count| *count -= 1);
            }
            Lifecycle::Restored(session) => {
                let client = Rc::clone(cx.session(session).identity());
                let is_orphan = matches!(cx.listeners.home(&client), Home::Gone);
                cx.confines_readers |= is_orphan || client.mount_point().is_some();
                self.orphans += usize::from(is_orphan);
            }
            Lifecycle::Recovered if self.orphans > 0 => log::warn!(
                "listeners: {} stored sessions and mailboxes collect nothing more, since their \
                 listener is gone, or has other users or another mount point",
                std::mem::take(&mut self.orphans)
            ),
            _ => {}
        }
    }
}

impl Listeners {
    fn count_of(&mut self, session: SessionId, cx: &Context<'_>) -> Option<&mut usize> {
        self.clients.get_mut(cx.session(session).identity().listener()?)
    }
}
