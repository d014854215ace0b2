//! What a client may not do because of its listener, whatever the authorizers say.

use super::Context;
use crate::plugin::{Access, Home};
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::refusal::{Cause, Refusal};

/// The commands that name no topic, and tell nothing of other clients.
const MOUNTED_COMMANDS: [&str; 2] = ["describe", "auth.token"];

impl Context<'_> {
    /// How clients prove who they are on the listener of `client`.
    pub(crate) fn access_of(&self, client: &Identity) -> Access {
        self.listeners.of(client).map_or(self.access, |listener| listener.access(self.access))
    }

    /// Whether a session's listener lets it read `topic`.
    #[inline(always)]
    pub(super) fn is_within_reach(&self, session: SessionId, topic: &str) -> bool {
        !self.confines_readers || self.reaches(&self.sessions[session].identity, topic)
    }

    /// Says whether a client's listener lets it publish on `topic`.
    #[inline(always)]
    pub(super) fn check_reach(&self, client: &Identity, topic: &str) -> Result<(), Refusal> {
        #[cold]
        fn refusal(home: Home<'_>) -> Refusal {
            let why = match home {
                Home::Gone => "its listener is gone, or has other users or another mount point",
                _ => "that topic is too long for its listener's mount point, or outside it",
            };
            Refusal::new(Cause::Denied, why)
        }

        match client.claims.is_none() || self.reaches(client, topic) {
            true => Ok(()),
            false => Err(refusal(self.listeners.home(client))),
        }
    }

    /// A command names topics in its own way, which no mount point can be applied to.
    pub(super) fn check_mounted_command(client: &Identity, name: &str) -> Result<(), Refusal> {
        if client.mount_point().is_some() && !MOUNTED_COMMANDS.contains(&name) {
            let why = "a listener with a mount point runs only `describe` and `auth.token`";
            return Err(Refusal::new(Cause::Denied, why));
        }
        Ok(())
    }

    #[inline(never)]
    fn reaches(&self, client: &Identity, topic: &str) -> bool {
        !matches!(self.listeners.home(client), Home::Gone)
            && client.mount_point().is_none_or(|it| it.strip(topic).is_some())
    }
}
