//! The way to the other broker: the operator's files, and the socket.

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::rc::Rc;

use foldhash::HashMap;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::settings::{Remote, Settings};
use crate::derived::Services;
use crate::files;
use crate::host::StartError;
use crate::named::Named;
use crate::net::Plain;

/// A connection to the other broker.
pub trait Stream: AsyncRead + AsyncWrite + Unpin {}

impl<S: AsyncRead + AsyncWrite + Unpin> Stream for S {}

pub(super) type Dialling = Pin<Box<dyn Future<Output = io::Result<Box<dyn Stream>>>>>;

/// Makes a socket into a connection.
pub type Way = Rc<dyn Fn(TcpStream) -> Dialling>;

/// What a product has for `tls://` addresses.
pub trait Securing {
    /// Reads the certificates for a connection to `host`.
    fn prepare(settings: &Settings, host: &str) -> Result<Way, StartError>;
}

impl Securing for Plain {
    fn prepare(_: &Settings, _: &str) -> Result<Way, StartError> {
        Err(StartError("a `tls://` address needs the feature `tls`".to_owned()))
    }
}

/// All that one bridge's next connection is made with.
#[derive(Clone)]
pub(super) struct Route {
    remote: Remote,
    tls: Option<Way>,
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
        Ok(Self {
            tls: remote.is_tls.then(|| S::prepare(settings, &remote.host)).transpose()?,
            password: path.map(read_password).transpose()?,
            remote,
        })
    }

    pub fn dial(&self) -> Dialling {
        let (Remote { host, port, .. }, tls) = (self.remote.clone(), self.tls.clone());
        Box::pin(async move {
            let socket = TcpStream::connect((host, port)).await?;
            socket.set_nodelay(true)?;
            match tls {
                Some(secure) => secure(socket).await,
                None => Ok(Box::new(socket) as _),
            }
        })
    }
}

/// The file's one line.
fn read_password(path: &str) -> Result<Vec<u8>, StartError> {
    let bytes = files::read("password-file", path)?;
    let text = files::text(&bytes).map_err(|bad| bad.in_file(path))?.trim_end_matches(['\r', '\n']);
    if !(1..=usize::from(u16::MAX)).contains(&text.len()) || text.contains(['\r', '\n', '\0']) {
        return Err(StartError(format!(
            "{path} must hold a password on one line, and nothing else"
        )));
    }
    Ok(text.into())
}
