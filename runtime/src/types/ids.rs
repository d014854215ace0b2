//! The numbers by which the kernel and its plug-ins name sessions, subscriptions and connections.

use std::num::NonZeroU16;

macro_rules! table_ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// Ids are small and dense, so they can index a plug-in's own table. They are reused.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            /// The id whose [`index`](Self::index) this is.
            pub const fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            /// Its place in a table.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

table_ids! {
    /// Names a session.
    SessionId;
    /// Names a subscription.
    SubscriptionId;
    /// Names a connection, until its transport frees it.
    ConnectionId;
}

impl SessionId {
    /// Stands in the route of a shared group, which belongs to no one session.
    pub(crate) const NOBODY: Self = Self(u32::MAX);
}

/// Names one unacknowledged message among those that travel one way in one session.
pub type PacketId = NonZeroU16;
