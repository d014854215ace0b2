//! Where the keys come from, and when they are read again.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared};
use hyper::HeaderMap;

use super::Settings;
use super::keys::Keys;
use crate::features::common::http_client::{Bounds, HttpClient};
use crate::host::files::{self, Text};
use crate::plugin::{Context, Env};
use crate::types::refusal::StartError;
use crate::types::time::Time;

const BOUNDS: Bounds = Bounds { time: Duration::from_secs(5), size: Some(1 << 20) };
/// However many tokens have an unknown key, the keys are read at most this often.
const LEAST_PAUSE: Duration = Duration::from_secs(5);

/// Ends when the keys have been read again, or that has failed.
pub(super) type Refresh = Shared<LocalBoxFuture<'static, ()>>;

pub(super) struct Source {
    origin: Origin,
    every: Duration,
    keys: Rc<RefCell<Keys>>,
    /// The last refresh, and when it began.
    last: Option<(Refresh, Time)>,
    /// Before this, no token has the keys read again.
    rested_at: Time,
}

#[derive(Clone)]
enum Origin {
    Secrets(String),
    File(String),
    Url(HttpClient),
}

impl Source {
    /// Gives `None` if the settings name no keys. Those at a URL are fetched once the broker runs.
    pub fn new(settings: &Settings, env: &Env) -> Result<Option<Self>, StartError> {
        let origin = match (&*settings.keys, &*settings.secret_file) {
            ("", "") => return Ok(None),
            ("", path) => Origin::Secrets(path.to_owned()),
            (url, "") if url.contains("://") => {
                let client = HttpClient::new("jwt.keys", url, &settings.ca, BOUNDS, env)?;
                if !client.is_private() {
                    return Err(StartError(
                        "`jwt.keys` must be https, or anybody on the way could log in".to_owned(),
                    ));
                }
                Origin::Url(client)
            }
            (path, "") => Origin::File(path.to_owned()),
            _ => return Err(StartError("give one of `jwt.keys` and `jwt.secret-file`".to_owned())),
        };
        let keys = Rc::new(origin.read_file().transpose()?.unwrap_or_default().into());
        Ok(Some(Self {
            origin,
            every: settings.refresh,
            keys,
            last: None,
            rested_at: Time::default(),
        }))
    }

    pub fn keys(&self) -> &Rc<RefCell<Keys>> {
        &self.keys
    }

    pub fn deadline(&self) -> Time {
        let pause = if self.keys.borrow().is_empty() { LEAST_PAUSE } else { self.every };
        self.last.as_ref().map_or(Time::default(), |(_, began)| *began + pause)
    }

    pub fn reload(&mut self, cx: &mut Context<'_>) -> Result<(), StartError> {
        match self.origin.read_file() {
            Some(keys) => _ = self.keys.replace(keys?),
            None => self.refresh(cx),
        }
        Ok(())
    }

    /// The refresh that is under way, or a new one unless another token has just caused one.
    pub fn refresh_early(&mut self, cx: &mut Context<'_>) -> Option<Refresh> {
        let under_way =
            |this: &Self| this.last.clone().map(|it| it.0).filter(|it| it.peek().is_none());
        if under_way(self).is_none() && cx.now() >= self.rested_at {
            self.rested_at = cx.now() + LEAST_PAUSE;
            self.refresh(cx);
        }
        under_way(self)
    }

    pub fn refresh(&mut self, cx: &mut Context<'_>) {
        let (origin, keys) = (self.origin.clone(), Rc::clone(&self.keys));
        let refresh = async move {
            match origin.read().await {
                Ok(new) => _ = keys.replace(new),
                Err(why) => log::error!("jwt: {why}; any earlier keys stay in force"),
            }
        };
        let refresh = refresh.boxed_local().shared();
        cx.spawn(refresh.clone(), |(), _| {});
        self.last = Some((refresh, cx.now()));
    }
}

impl Origin {
    /// Gives `None` for a URL.
    fn read_file(&self) -> Option<Result<Keys, StartError>> {
        let (setting, path, read): (_, _, fn(&str) -> _) = match self {
            Self::Secrets(path) => ("jwt.secret-file", path, Keys::read_secrets),
            Self::File(path) => ("jwt.keys", path, Keys::read_public),
            Self::Url(_) => return None,
        };
        Some(files::read(setting, path).and_then(|bytes| {
            let keys = read(Text::decode(&bytes).whole().map_err(|bad| bad.in_file(path))?);
            keys.map_err(|why| StartError(format!("{path}, the `{setting}`: {why}")))
        }))
    }

    async fn read(self) -> Result<Keys, String> {
        let Self::Url(client) = self else {
            return self.read_file().transpose().map(Option::unwrap_or_default).map_err(|it| it.0);
        };
        let answer = client.get(HeaderMap::new()).await;
        let keys = answer.and_then(|it| Keys::read_public(&String::from_utf8_lossy(it.body())));
        keys.map_err(|why| format!("cannot fetch `jwt.keys`: {why}"))
    }
}
