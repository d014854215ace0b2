//! Who a request says it is from, and its connection to the kernel under that name.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::{HeaderMap, StatusCode, header};

use super::caller::Caller;
use super::connection::Client;
use super::problem::Problem;
use super::text;
use crate::kernel::{Hello, Proof};
use crate::types::event::Identity;
use crate::types::refusal::Cause;

/// The client id of a request that names no user.
const ANONYMOUS: &str = "http";

#[derive(Default)]
pub(super) struct Credentials {
    user: Option<Box<str>>,
    pub proof: Proof,
}

impl Credentials {
    /// A certificate comes first, then `Authorization`, and then the `token` of the URL.
    pub fn of(client: &Client, headers: &HeaderMap, token: Option<&str>) -> Result<Self, Problem> {
        if let Some(Some(user)) = client.certified_user.get() {
            return Ok(Self { user: Some(user.clone()), proof: Proof::Certificate });
        }
        let Some(authorization) = text::header(headers, header::AUTHORIZATION) else {
            return Ok(token.map(|token| Self::token(token, true)).unwrap_or_default());
        };
        let (scheme, value) = authorization.split_once(' ').unwrap_or_default();
        let credentials = match &*scheme.to_ascii_lowercase() {
            "basic" => Self::basic(value.trim_ascii()),
            "bearer" => Some(Self::token(value.trim_ascii(), false)),
            _ => None,
        };
        credentials.ok_or_else(|| {
            let detail = "`Authorization` must be `Basic` with USER:PASSWORD in Base64, or \
                          `Bearer` with a token";
            Problem::new(StatusCode::UNAUTHORIZED, detail)
        })
    }

    /// Has the kernel's services judge them.
    pub async fn connect(self, client: &Client) -> Result<Caller, Problem> {
        let user = self.user.as_deref();
        let is_of_token = matches!(self.proof, Proof::Token { .. });
        let hello = Hello {
            proof: self.proof,
            peer: Some(client.address.ip().to_canonical()),
            is_fleeting: true,
            ..Hello::new(Rc::new(Identity::new(user.unwrap_or(ANONYMOUS), user)))
        };
        Caller::connect(&client.site.calls, hello).await.map_err(|refusal| match refusal.cause() {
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
        Some(Self { user: Some(user.into()), proof: Proof::Password(password[1..].into()) })
    }

    fn token(text: &str, in_url: bool) -> Self {
        Self { user: None, proof: Proof::Token { text: text.into(), in_url } }
    }
}
