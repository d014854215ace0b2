//! Who a request says it is from, and its connection to the kernel under that name.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::{HeaderMap, StatusCode, header};

use super::caller::Caller;
use super::client::Client;
use super::problem::Problem;
use super::text;
use crate::types::connect_request::{ConnectRequest, Credentials};
use crate::types::event::Identity;
use crate::types::refusal::Cause;

/// The client id of a request that names no user.
const ANONYMOUS: &str = "http";

#[derive(Default)]
pub(super) struct Authorization {
    user: Option<Box<str>>,
    pub credentials: Credentials,
}

impl Authorization {
    /// A certificate comes first, then `Authorization`, and then the `token` of the URL.
    pub fn of(client: &Client, headers: &HeaderMap, token: Option<&str>) -> Result<Self, Problem> {
        let certified = client.certified_user.get().filter(|_| client.listener.cert_is_user());
        if let Some(Some(user)) = certified {
            return Ok(Self { user: Some(user.clone()), credentials: Credentials::Certificate });
        }
        let Some(authorization) = text::header(headers, header::AUTHORIZATION) else {
            return Ok(token.map(|token| Self::token(token, true)).unwrap_or_default());
        };
        let (scheme, value) = authorization.split_once(' ').unwrap_or_default();
        let authorization = match &*scheme.to_ascii_lowercase() {
            "basic" => Self::basic(value.trim_ascii()),
            "bearer" => Some(Self::token(value.trim_ascii(), false)),
            _ => None,
        };
        authorization.ok_or_else(|| {
            let detail = "`Authorization` must be `Basic` with USER:PASSWORD in Base64, or \
                          `Bearer` with a token";
            Problem::new(StatusCode::UNAUTHORIZED, detail)
        })
    }

    /// Has the kernel authenticate the request.
    pub async fn connect(self, client: &Client) -> Result<Caller, Problem> {
        let user = self.user.as_deref();
        let is_of_token = matches!(self.credentials, Credentials::Token { .. });
        let claims = client.listener.claims();
        let identity = Identity { claims, ..Identity::new(user.unwrap_or(ANONYMOUS), user) };
        let connect_request = ConnectRequest {
            credentials: self.credentials,
            peer: Some(client.address.ip().to_canonical()),
            listener: "http",
            is_per_request: true,
            ..ConnectRequest::new(Rc::new(identity))
        };
        Caller::connect(client, connect_request).await.map_err(|refusal| match refusal.cause() {
            Cause::NotAuthorized => {
                Problem { is_of_token, ..Problem::new(StatusCode::UNAUTHORIZED, refusal.message()) }
            }
            _ => refusal.into(),
        })
    }

    fn basic(encoded: &str) -> Option<Self> {
        let pair = STANDARD.decode(encoded).ok()?;
        let (user, password) = pair.split_at(pair.iter().position(|byte| *byte == b':')?);
        let user = text::checked("the user name", user).ok().filter(|user| !user.is_empty())?;
        Some(Self {
            user: Some(user.into()),
            credentials: Credentials::Password(password[1..].into()),
        })
    }

    fn token(text: &str, in_url: bool) -> Self {
        Self { user: None, credentials: Credentials::Token { text: text.into(), in_url } }
    }
}
