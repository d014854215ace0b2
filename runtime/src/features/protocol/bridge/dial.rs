//! The way to the other broker: the operator's files, and the socket.

use std::rc::Rc;

use super::Bridge;
use super::settings::Settings;
use crate::features::common::tls_client::TlsClient;
use crate::host::files;
use crate::host::named::Named;
use crate::host::net::dial::{Dialling, Duplex, Remote, Secure, Trust};
use crate::plugin::{Context, Reload};
use crate::types::refusal::StartError;

/// All that one bridge's next connection is made with.
#[derive(Clone)]
pub(super) struct Route {
    remote: Remote,
    tls: Option<Secure>,
    pub password: Option<Vec<u8>>,
    /// In place of the socket.
    stand_in: Option<Rc<dyn Fn() -> Dialling>>,
}

impl Bridge {
    /// Has every bridge take its connections from `connect`, for tests that play the other broker.
    pub fn dial_with<S: Duplex + 'static>(&mut self, connect: impl Fn() -> S + 'static) {
        let dial: Rc<dyn Fn() -> Dialling> =
            Rc::new(move || Box::pin(std::future::ready(Ok(Box::new(connect()) as _))));
        self.routes.iter_mut().for_each(|(_, route)| route.stand_in = Some(Rc::clone(&dial)));
    }
}

/// Checks the settings and reads the files of each bridge, and gives the routes by name.
pub(super) fn read_routes(
    all: &Named<Settings>,
    tls: TlsClient,
) -> Result<Vec<(String, Route)>, StartError> {
    let read = |(name, settings): (&str, _)| match Route::read(settings, tls) {
        Ok(route) => Ok((name.to_owned(), route)),
        Err(why) => Err(StartError(format!("bridge {name:?}: {why}"))),
    };
    all.iter().map(read).collect()
}

/// If all the files are right, they hold for the connections to come.
impl Reload<Named<Settings>> for Bridge {
    fn reload(&mut self, all: &Named<Settings>, _: &mut Context<'_>) -> Result<(), StartError> {
        for (name, new) in read_routes(all, self.tls)? {
            // Another address takes a restart, and the old broker is not to get the new one's password.
            let mut routes = self.routes.iter_mut();
            if let Some((_, old)) = routes.find(|it| it.0 == name && it.1.remote == new.remote) {
                *old = new;
            }
        }
        Ok(())
    }
}

impl Route {
    fn read(settings: &Settings, tls: TlsClient) -> Result<Self, StartError> {
        let remote = settings.check().map_err(StartError)?;
        let path = Some(&*settings.password_file).filter(|path| !path.is_empty());
        let trust = Trust::from(settings);
        Ok(Self {
            tls: remote.is_tls.then(|| tls.prepare(trust, &remote.host)).transpose()?,
            password: path
                .map(|path| files::secret("password-file", path))
                .transpose()?
                .map(Vec::from),
            remote,
            stand_in: None,
        })
    }

    pub fn dial(&self) -> Dialling {
        self.stand_in.as_ref().map_or_else(|| self.remote.dial(self.tls.clone()), |dial| dial())
    }
}
