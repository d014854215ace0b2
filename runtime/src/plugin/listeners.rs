//! The named listeners, as the features that serve them see them.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Deref;
use std::path::Path;
use std::rc::Rc;

use super::Access;
use crate::types::event::{Identity, Provenance};
use crate::types::listener_address::Place;
use crate::types::settings::Listener as Settings;

/// All named listeners, in a fixed order. Features find them in the `Env`, and in the `Context`.
#[derive(Clone, Debug, Default)]
pub struct NamedListeners(Rc<[Rc<NamedListener>]>);

/// A listener with settings of its own.
#[derive(Debug)]
pub struct NamedListener {
    /// The `NAME` in its settings.
    pub name: Box<str>,
    /// As they were at the start.
    pub settings: Settings,
    /// As they were last read, at the start or for the reload that is under way.
    pub latest: RefCell<Settings>,
    /// What `tls` has made of its settings. Without this, it has the global certificates.
    pub certificates: Cell<Option<Certificates>>,
    /// Where it binds.
    pub places: Vec<Place>,
    /// By [`FileKind`], the number of its file. The global one is 0.
    files: [Cell<usize>; 2],
    user_prefix: OnceCell<String>,
    newcomer: OnceCell<Rc<Identity>>,
}

/// A file that a listener may have of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// Its `password-file`.
    Users,
    /// Its `acl-file`.
    Rights,
}

/// A listener's own password file or ACL file.
#[derive(Debug)]
pub struct OwnFile {
    /// The first setting that names it.
    pub setting: String,
    /// Where it is.
    pub path: String,
}

/// Where a client came from, as the broker is set up now.
#[derive(Clone, Copy, Debug)]
pub enum Home<'a> {
    /// A listener without a name, or within the process.
    Global,
    /// This listener.
    Named(&'a NamedListener),
    /// It was read from the store, and its listener is gone, or has another mount point or other
    /// users by now.
    Gone,
}

/// What a listener has of TLS.
#[derive(Clone, Copy, Debug)]
pub struct Certificates {
    /// Whether it has what it takes to serve TLS.
    pub can_serve: bool,
    /// Whether a handshake can prove who a client is.
    pub verifies_clients: bool,
}

impl NamedListener {
    /// A listener that has yet to be given its files and certificates.
    pub fn new(name: &str, settings: &Settings, places: Vec<Place>) -> Self {
        Self {
            name: name.into(),
            settings: settings.clone(),
            latest: RefCell::new(settings.clone()),
            certificates: Cell::default(),
            places,
            files: Default::default(),
            user_prefix: OnceCell::new(),
            newcomer: OnceCell::new(),
        }
    }

    /// The whole name of one of its settings.
    pub fn setting(&self, key: &str) -> String {
        format!("listener.{}.{key}", self.name)
    }

    /// Whether its address begins with `tls://`.
    pub fn is_tls(&self) -> bool {
        self.settings.address.starts_with("tls://")
    }

    /// How its clients prove who they are, given how those of the other listeners do.
    pub fn access(&self, global: Access) -> Access {
        let Certificates { can_serve, verifies_clients } =
            self.certificates.get().unwrap_or(Certificates {
                can_serve: global.has_certificate,
                verifies_clients: global.verifies_certificates,
            });
        Access {
            allows_anonymous: self.settings.allow_anonymous,
            has_certificate: can_serve,
            verifies_certificates: verifies_clients && self.is_tls() && self.settings.cert_is_user,
            verifies_passwords: global.verifies_passwords || self.file(FileKind::Users) > 0,
            ..global
        }
    }

    /// The identity of a client that has yet to say who it is. Its claims name this listener. It
    /// must not be asked for until all features have been made.
    pub fn newcomer(&self) -> &Rc<Identity> {
        self.newcomer.get_or_init(|| {
            let claims = Some(Rc::new(self.provenance().to_claims()));
            Rc::new(Identity { claims, ..Identity::default() })
        })
    }

    pub(crate) fn provenance(&self) -> Provenance<'_> {
        Provenance {
            listener: &self.name,
            user_prefix: self.user_prefix.get().map_or("", String::as_str),
            mount_point: &self.settings.mount_point,
        }
    }

    fn file(&self, kind: FileKind) -> usize {
        self.files[kind as usize].get()
    }
}

impl NamedListeners {
    /// The listeners' own files of a kind, which [`file_of`](Self::file_of) then numbers from 1.
    /// Listeners that give the same path share a file, as do those that give the `global` one.
    pub fn assign_files(&self, kind: FileKind, global: &str) -> Vec<OwnFile> {
        let mut owners = Vec::<(&NamedListener, &str)>::new();
        for listener in self.iter() {
            let path = match kind {
                FileKind::Users => &listener.settings.password_file,
                FileKind::Rights => &listener.settings.acl_file,
            };
            let is_same = |other: &str| Path::new(other) == Path::new(path);
            if path.is_empty() || is_same(global) {
                continue;
            }
            let position = owners.iter().position(|(_, it)| is_same(it)).unwrap_or_else(|| {
                owners.push((listener, path));
                owners.len() - 1
            });
            listener.files[kind as usize].set(position + 1);
            if kind == FileKind::Users {
                listener.user_prefix.get_or_init(|| format!("{}:", owners[position].0.name));
            }
        }
        let key = if kind == FileKind::Users { "password-file" } else { "acl-file" };
        let files = owners.into_iter();
        files
            .map(|(owner, path)| OwnFile { setting: owner.setting(key), path: path.into() })
            .collect()
    }

    /// The number of the file that holds for `client`. The global one is 0.
    #[inline]
    pub fn file_of(&self, kind: FileKind, client: &Identity) -> usize {
        self.of(client).map_or(0, |listener| listener.file(kind))
    }

    /// Where `client` came from.
    #[inline]
    pub fn home(&self, client: &Identity) -> Home<'_> {
        let Some(provenance) = client.provenance() else { return Home::Global };
        self.iter()
            .find(|it| it.provenance() == provenance)
            .map_or(Home::Gone, |it| Home::Named(it))
    }

    /// The named listener that `client` came by, if it did and that is still there.
    #[inline]
    pub fn of(&self, client: &Identity) -> Option<&NamedListener> {
        match self.home(client) {
            Home::Named(listener) => Some(listener),
            Home::Global | Home::Gone => None,
        }
    }

    /// Whether two clients have the same users, rights and mount point, so that what was collected
    /// for one may go to the other.
    pub fn are_alike(&self, one: &Identity, other: &Identity) -> bool {
        self.terms(one).is_some_and(|terms| Some(terms) == self.terms(other))
    }

    /// The numbers of a client's files, and its mount point.
    pub(crate) fn terms(&self, client: &Identity) -> Option<([usize; 2], &str)> {
        match self.home(client) {
            Home::Global => Some(([0, 0], "")),
            Home::Named(it) => Some((it.files.each_ref().map(Cell::get), &it.settings.mount_point)),
            Home::Gone => None,
        }
    }
}

impl FromIterator<NamedListener> for NamedListeners {
    fn from_iter<I: IntoIterator<Item = NamedListener>>(all: I) -> Self {
        Self(all.into_iter().map(Rc::new).collect())
    }
}

impl Deref for NamedListeners {
    type Target = [Rc<NamedListener>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
