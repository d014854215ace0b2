//! TLS on worker threads.

use std::sync::Arc;

use super::{Endpoints, Tls};
use crate::features::threads::Portable;

impl Portable for Tls {
    type Seed = Arc<Endpoints>;

    fn seed(&self) -> Self::Seed {
        self.endpoints()
    }

    fn from_seed(endpoints: Self::Seed) -> Self {
        Self::with(endpoints)
    }
}
