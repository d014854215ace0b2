//! Reading the files of certificates, for `tls` and for the compiler. Nothing here verifies one.

mod limits;
mod pem;

pub use self::limits::{NeedsOpenssl, Role, needs_openssl};
pub use self::pem::{Cert, PemFile, Section, split};
