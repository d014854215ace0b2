//! Telling a service manager how the broker is, as `sd_notify` does.

use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::{env, io};

/// Sends `state`, if the process was started with a socket for that.
pub(super) fn notify(state: &str) {
    let Some(socket) = env::var_os("NOTIFY_SOCKET").filter(|it| !it.is_empty()) else { return };
    let send = || -> io::Result<usize> {
        let address = match socket.as_encoded_bytes() {
            #[cfg(target_os = "linux")]
            [b'@', name @ ..] => {
                use std::os::linux::net::SocketAddrExt;
                SocketAddr::from_abstract_name(name)?
            }
            _ => SocketAddr::from_pathname(&socket)?,
        };
        let sender = UnixDatagram::unbound()?;
        sender.set_nonblocking(true)?;
        sender.send_to_addr(state.as_bytes(), &address)
    };
    if let Err(error) = send() {
        log::warn!("cannot tell the service manager {state}: {error}");
    }
}
