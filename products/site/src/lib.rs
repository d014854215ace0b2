//! The two things that brokers are most often extended for: an authenticator and a sink.

mod archive;
mod login;

pub use archive::Archive;
pub use login::HttpLogin;

brokersmith_runtime::export!(HttpLogin, Archive);
