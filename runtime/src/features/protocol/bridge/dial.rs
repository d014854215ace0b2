//! The way to the other broker: the operator's files, and the socket.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;

use super::settings::Settings;
use crate::host::files;
use crate::host::named::Named;
use crate::host::net::dial::{Dialling, Remote, Secure, Securing, Trust};
use crate::plugin::derive::Services;
use crate::types::refusal::StartError;

/// All that one bridge's next connection is made with.
#[derive(Clone)]
pub(super) struct Route {
    remote: Remote,
    tls: Option<Secure>,
    pub password: Option<Vec<u8>>,
}

/// By bridge.
pub(super) type Routes = Rc<RefCell<Option<HashMap<String, Route>>>>;

/// Checks the settings and reads the files. If all are right, they hold for the connections to come.
pub fn load<S: Securing>(all: &Named<Settings>, services: &Services) -> Result<(), StartError> {
    let read = |(name, settings): (&str, _)| match Route::read::<S>(settings) {
        Ok(route) => Ok((name.to_owned(), route)),
        Err(why) => Err(StartError(format!("bridge {name:?}: {why}"))),
    };
    let new = all.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let routes: Routes = services.place();
    let mut routes = routes.borrow_mut();
    let routes = routes.get_or_insert_default();
    for (name, route) in new {
        // Another address takes a restart, and the old broker is not to get the new one's password.
        if routes.get(&name).is_none_or(|old| old.remote == route.remote) {
            routes.insert(name, route);
        }
    }
    Ok(())
}

impl Route {
    fn read<S: Securing>(settings: &Settings) -> Result<Self, StartError> {
        let remote = settings.check().map_err(StartError)?;
        let path = Some(&*settings.password_file).filter(|path| !path.is_empty());
        let trust = Trust { ca: &settings.ca, cert: &settings.cert, key: &settings.key };
        Ok(Self {
            tls: remote.is_tls.then(|| S::prepare(trust, &remote.host)).transpose()?,
            password: path
                .map(|path| files::secret("password-file", path))
                .transpose()?
                .map(Vec::from),
            remote,
        })
    }

    pub fn dial(&self) -> Dialling {
        self.remote.dial(self.tls.clone())
    }
}
