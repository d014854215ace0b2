//! One listening socket: TCP, or a Unix socket with its file.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};
use std::task::{self, Poll, ready};

use socket2::{Domain, SockAddr, SockRef, Type};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixSocket};

use crate::host::net::listeners::{BACKLOG, bind_tcp};
use crate::types::listener_address::Place;
use crate::types::settings::Listener as Settings;
use crate::types::units::Address;

/// What the clients of a Unix socket count as. A client without an address would pass for a part of
/// this process.
const UNIX_PEER: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0));

pub(super) enum Socket {
    /// The address has the port that the system chose, if it was left to.
    Tcp(TcpListener, Address),
    Unix(UnixListener, SocketFile),
}

impl Socket {
    pub fn bind(place: &Place, settings: &Settings) -> io::Result<Self> {
        match place {
            Place::Tcp(address) => Self::bind_tcp(*address, settings.ipv6_only),
            Place::Unix(path) => {
                Self::bind_unix(path, parse_mode(&settings.socket_mode).map_err(io::Error::other)?)
            }
        }
    }

    fn bind_tcp(address: Address, is_ipv6_only: bool) -> io::Result<Self> {
        let (socket, bound) = bind_tcp(address, |socket| match address.socket() {
            SocketAddr::V4(_) => Ok(()),
            SocketAddr::V6(_) => SockRef::from(socket).set_only_v6(is_ipv6_only),
        })?;
        Ok(Self::Tcp(socket, bound))
    }

    fn bind_unix(path: &Path, mode: Option<u32>) -> io::Result<Self> {
        remove_stale(path)?;
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        let file = SocketFile { path: path::absolute(path)?, id: id_of(&fs::metadata(path)?) };
        // Nobody can connect before it listens, and so nobody under the earlier permissions.
        if let Some(mode) = mode {
            fs::set_permissions(path, Permissions::from_mode(mode))?;
        }
        Ok(Self::Unix(socket.listen(BACKLOG)?, file))
    }

    pub fn poll_accept(
        &self,
        task: &mut task::Context<'_>,
    ) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        let socket = match self {
            Self::Tcp(socket, _) => return socket.poll_accept(task),
            Self::Unix(socket, _) => socket,
        };
        // The layers and transports only read, write and shut a stream, which are the same system
        // calls for both families. With one type for both, the message path has no branch for them.
        let descriptor = OwnedFd::from(ready!(socket.poll_accept(task))?.0.into_std()?);
        Poll::Ready(TcpStream::from_std(descriptor.into()).map(|stream| (stream, UNIX_PEER)))
    }

    pub fn place(&self) -> Place {
        match self {
            Self::Tcp(_, address) => Place::Tcp(*address),
            Self::Unix(_, file) => Place::Unix(file.path.clone()),
        }
    }

    pub fn address(&self) -> Option<SocketAddr> {
        match self {
            Self::Tcp(_, address) => Some(address.socket()),
            Self::Unix(..) => None,
        }
    }
}

/// Reads a `socket-mode`, which may be empty.
pub fn parse_mode(text: &str) -> Result<Option<u32>, &'static str> {
    let mode = u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o777);
    match mode {
        None if !text.is_empty() => Err("expected permissions in octal, such as `660`"),
        mode => Ok(mode),
    }
}

/// Removes the file that a broker has left when it crashed, and no other.
fn remove_stale(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Ok(found) if !found.file_type().is_socket() => {
            return Err(io::Error::other("a file that is no socket is in the way"));
        }
        found => found?,
    };
    let probe = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
    probe.set_nonblocking(true)?;
    match probe.connect(&SockAddr::unix(path)?) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
        _ => Err(io::Error::other("another process listens there")),
    }
}

/// Removes the file when it is dropped, unless another has taken its place.
pub(super) struct SocketFile {
    path: PathBuf,
    id: (u64, u64),
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|found| id_of(&found) == self.id) {
            _ = fs::remove_file(&self.path);
        }
    }
}

fn id_of(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}
