//! TLS by the system's OpenSSL, in place of `rustls`.

use crate::plugin::features_by_default;

/// It holds nothing: `tls` learns from the registry that the product has it.
#[derive(Default)]
pub struct Openssl;

features_by_default!(Openssl);
