//! TLS on worker threads.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustls::ServerConfig;

use super::Tls;
use crate::features::threads::Portable;

impl Portable for Tls {
    type Seed = Option<Arc<ServerConfig>>;

    fn seed(&self) -> Self::Seed {
        self.config()
    }

    fn from_seed(config: Self::Seed) -> Self {
        Self(Rc::new(RefCell::new(config)))
    }
}
