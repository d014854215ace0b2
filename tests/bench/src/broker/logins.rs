//! The users and the rights of a secure run, in the files of Mosquitto, which FlashMQ reads too.

use std::fs;

use crate::Result;
use crate::system::Scratch;
use crate::wire::tls::CERTIFICATE;

const USERS: usize = 10_000;
/// That of [`PASSWORD`](crate::wire::PASSWORD), as `mosquitto_passwd` 2.0 makes it by default.
const HASH: &str = "$7$101$EQ+3mLgkEIHdMgC/$jIriASZtPj60KdhNt4fWYxpp6yImwVZOMb+ALcf8GmOwIdT+pOG538HNTzOOhs/Pui7SdDeVYUHUPDXDsfk5Cw==";

fn write(scratch: &Scratch, files: [(&str, String); 2]) -> Result<[String; 2]> {
    files.iter().try_for_each(|(name, text)| fs::write(scratch.join(name), text))?;
    Ok(files.map(|(name, _)| scratch.join(name).display().to_string()))
}

/// Writes the certificate and its key, and gives their paths.
pub(super) fn certificate(scratch: &Scratch) -> Result<[String; 2]> {
    write(
        scratch,
        [("cert", CERTIFICATE.cert.pem()), ("key", CERTIFICATE.signing_key.serialize_pem())],
    )
}

/// Writes the password file and the ACL file, and gives their paths.
pub(super) fn users_and_rights(scratch: &Scratch) -> Result<[String; 2]> {
    let users = (0..USERS).map(|user| format!("{user}:{HASH}\n")).collect();
    write(scratch, [("passwd", users), ("acl", "pattern readwrite fleet/+/%u/#\n".to_owned())])
}
