//! Logins that an HTTP service judges.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use hyper::{HeaderMap, Response, StatusCode};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::features::common::http_client::{Bounds, HttpClient, read_headers};
use crate::features::common::request::to_json;
use crate::features::common::topic_lists::{Filters, ListedRights, Lists};
use crate::plugin::{Account, Authenticator, Context, Decision, Env, Feature, Later, Reload};
use crate::types::connect_request::ConnectRequest;
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::HttpAuth as Settings;
use crate::types::time::Time;

const MAX_ANSWER: u64 = 1 << 20;
/// So many questions are open at once, each on a connection of its own.
const MOST_OPEN: usize = 64;
/// Over HTTP each request is a login, so a yes is remembered for a while.
const REMEMBER_FOR: Duration = Duration::from_secs(60);
const MOST_REMEMBERED: usize = 10_000;

/// Asks the service of `http-auth.url`, if there is one.
pub struct HttpAuth(Option<Rc<Service>>);

struct Service {
    client: HttpClient,
    patience: Duration,
    headers: RefCell<HeaderMap>,
    open: Semaphore,
    /// By the hash of the question. All are forgotten at once.
    admitted: RefCell<HashMap<[u8; 32], Account>>,
    forget_at: Cell<Time>,
}

#[derive(Serialize)]
struct Question<'a> {
    client: Option<&'a str>,
    user: Option<&'a str>,
    password: &'a str,
    address: Option<String>,
}

/// Services for other brokers refuse with 200 and a member such as `ok` or `result`. So a member
/// that is not known here must not pass for a yes.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    user: Option<String>,
    read: Option<Filters>,
    write: Option<Filters>,
}

impl Feature<Settings> for HttpAuth {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        env.access.has_authenticator = true;
        env.note_configured("http-auth", !settings.url.is_empty());
        if settings.url.is_empty() {
            return Ok(Self(None));
        }
        let bounds = Bounds { time: settings.timeout, size: Some(MAX_ANSWER) };
        let client = HttpClient::new("http-auth.url", &settings.url, &settings.ca, bounds, env)?;
        if !client.is_private() {
            log::warn!(
                "`http-auth.url` is not https, so passwords cross the network in plain text"
            );
        }
        env.access.verifies_passwords = true;
        env.add_authorizer("http-auth", ListedRights);
        let (admitted, forget_at) = Default::default();
        let (headers, open) = (headers(settings)?.into(), Semaphore::new(MOST_OPEN));
        let patience = settings.timeout;
        Ok(Self(Some(Rc::new(Service { client, patience, headers, open, admitted, forget_at }))))
    }
}

fn headers(settings: &Settings) -> Result<HeaderMap, StartError> {
    read_headers("http-auth.headers-file", &settings.headers_file)
}

impl Reload<Settings> for HttpAuth {
    fn reload(&mut self, settings: &Settings, _: &mut Context<'_>) -> Result<(), StartError> {
        let Some(service) = &self.0 else { return Ok(()) };
        service.admitted.take();
        headers(settings).map(|headers| _ = service.headers.replace(headers))
    }
}

impl Authenticator for HttpAuth {
    fn authenticate(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>> {
        let is_anonymous = request.user().is_none() && request.password().is_none();
        let Some(service) = self.0.clone().filter(|_| !is_anonymous && request.exchange.is_none())
        else {
            return Later::now(Ok(Decision::Next));
        };
        let Ok(password) = str::from_utf8(request.password().unwrap_or_default()) else {
            return Later::now(Err(Refusal::not_authorized("the password is not UTF-8")));
        };
        let (client, address) = (request.client(), request.peer.map(|it| it.to_string()));
        let client = Some(client).filter(|_| !request.is_per_request);
        let question = to_json(&Question { client, user: request.user(), password, address });
        let has_acl = cx.has_rules_for(&request.identity);
        let hash = request.is_per_request.then(|| {
            Sha256::new().chain_update(&question).chain_update([has_acl.into()]).finalize().into()
        });
        if let Some(account) = hash.and_then(|hash| service.recall(&hash, cx.now())) {
            return Later::now(Ok(Decision::Accept(account)));
        }
        let user = request.user().map(str::to_owned);
        Later::new(async move {
            let account = judge(&service.ask(question).await.map_err(unavailable)?, user, has_acl)?;
            let mut admitted = service.admitted.borrow_mut();
            let has_room = admitted.len() < MOST_REMEMBERED;
            admitted.extend(hash.filter(|_| has_room).map(|hash| (hash, account.clone())));
            Ok(Decision::Accept(account))
        })
    }
}

impl Service {
    fn recall(&self, hash: &[u8; 32], now: Time) -> Option<Account> {
        if now >= self.forget_at.get() {
            self.forget_at.set(now + REMEMBER_FOR);
            self.admitted.take();
        }
        self.admitted.borrow().get(hash).cloned()
    }

    async fn ask(&self, question: String) -> Result<Response<Bytes>, String> {
        let waiting = timeout(self.patience, self.open.acquire());
        let _turn = waiting.await.map_err(|_| "it is too slow for so many logins")?;
        let headers = self.headers.borrow().clone();
        self.client.clone().post(headers, question).await
    }
}

fn judge(
    answer: &Response<Bytes>,
    user: Option<String>,
    has_acl: bool,
) -> Result<Account, Refusal> {
    let answer = match (answer.status(), answer.body().trim_ascii()) {
        (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
            return Err(Refusal::not_authorized("the login service refuses these credentials"));
        }
        (StatusCode::OK, []) => Answer::default(),
        (StatusCode::OK, json @ [b'{', ..]) => serde_json::from_slice(json)
            .map_err(|error| unavailable(format!("its answer cannot be read: {error}")))?,
        (StatusCode::OK, _) => return Err(unavailable("its answer is no JSON object".to_owned())),
        (status, _) => return Err(unavailable(format!("it answers {status}"))),
    };
    let user = answer.user.or(user);
    let user = user.ok_or_else(|| unavailable("it names no `user` for a token".to_owned()))?;
    Lists { read: answer.read, write: answer.write }.account(&user, has_acl).map_err(unavailable)
}

/// The client is not told where the service is, nor what it has said.
fn unavailable(why: String) -> Refusal {
    log::warn!("`http-auth.url`: {:.300}", why.replace(char::is_control, " "));
    Refusal::failed("the login service is unavailable")
}
