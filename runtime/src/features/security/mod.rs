//! Who may use the broker, for what, and how much.

#[cfg(feature = "acl")]
pub mod acl;
#[cfg(feature = "auth")]
pub mod auth;
#[cfg(feature = "http-auth")]
pub mod http_auth;
#[cfg(feature = "jwt")]
pub mod jwt;
#[cfg(feature = "listeners")]
pub mod listeners;
#[cfg(feature = "openssl")]
pub mod openssl;
#[cfg(feature = "rate-limit")]
pub mod rate_limit;
#[cfg(feature = "tls")]
pub mod tls;
