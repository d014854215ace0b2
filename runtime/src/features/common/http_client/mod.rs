//! Requests to one HTTP server, over connections that are used again.

mod headers;

use std::cell::RefCell;
use std::error::Error;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{CONTENT_TYPE, HOST, HeaderValue, LOCATION, USER_AGENT};
use hyper::http::uri::PathAndQuery;
use hyper::{HeaderMap, Method, Request, Response, Uri};
use hyper_util::rt::TokioIo;

pub use self::headers::read_headers;
use super::tls_client::TlsClient;
use crate::host::net::dial::{Duplex, Remote, Secure, Trust};
use crate::plugin::Env;
use crate::types::refusal::StartError;

const MOST_IDLE: usize = 16;
const MOST_REDIRECTS: usize = 5;

/// The server of one URL. Clones share its connections. No error names more of the URL than its
/// host, since the rest may be a secret.
#[derive(Clone)]
pub struct HttpClient(Rc<Server>);

struct Server {
    /// The host and the port, as the URL has them.
    authority: HeaderValue,
    path: PathAndQuery,
    remote: Remote,
    tls: Option<Secure>,
    bounds: Bounds,
    idle: RefCell<Vec<Connection>>,
}

/// What one request may take.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub time: Duration,
    /// The bytes of the answer's body. With `None`, only its status counts.
    pub size: Option<u64>,
}

struct Connection {
    sender: SendRequest<Full<Bytes>>,
    /// It is polled only during a request.
    io: http1::Connection<TokioIo<Box<dyn Duplex>>, Full<Bytes>>,
}

impl HttpClient {
    /// For the `url` of this `setting`. With `https`, the authorities are those of the file `ca`, or
    /// else the system's.
    pub fn new(
        setting: &str,
        url: &str,
        ca: &str,
        bounds: Bounds,
        env: &Env,
    ) -> Result<Self, StartError> {
        let invalid = |why: &str| StartError(format!("`{setting}` {why}"));
        let malformed = || invalid("must be a URL such as https://example.com/path");
        let url: Uri = url.trim_ascii().parse().map_err(|_| malformed())?;
        let (authority, host) = url.authority().zip(url.host()).ok_or_else(malformed)?;
        if authority.as_str().contains('@') {
            return Err(invalid(
                "cannot hold a password; put an `Authorization` header into a file",
            ));
        } else if host.is_empty() || authority.port().is_none() && authority.as_str() != host {
            return Err(malformed());
        }
        let host = host.trim_matches(['[', ']']);
        let tls = match (url.scheme_str(), TlsClient::of(env.registry)) {
            (Some("http"), _) if ca.is_empty() => None,
            (Some("http"), _) => {
                return Err(invalid("is not https, and yet there is a `ca` for it"));
            }
            (Some("https"), tls) if tls.is_available => {
                Some(tls.prepare(Trust { ca, ..Trust::default() }, host)?)
            }
            (Some("https"), _) => return Err(invalid("is https, which needs the feature `tls`")),
            _ => return Err(malformed()),
        };
        let port = url.port_u16().unwrap_or(if tls.is_some() { 443 } else { 80 });
        Ok(Self(Rc::new(Server {
            authority: authority.as_str().parse().map_err(|_| malformed())?,
            path: origin_form(&url).ok_or_else(malformed)?,
            remote: Remote { host: host.to_owned(), port, is_tls: tls.is_some() },
            tls,
            bounds,
            idle: RefCell::default(),
        })))
    }

    /// Whether nobody on the way can read or change a request.
    #[cfg(feature = "_logins")]
    pub fn is_private(&self) -> bool {
        self.0.tls.is_some() || super::is_loopback(&self.0.remote.host)
    }

    /// Posts JSON. A redirect is not followed.
    #[cfg(any(feature = "http-auth", feature = "webhook"))]
    pub async fn post(
        self,
        mut headers: HeaderMap,
        json: String,
    ) -> Result<Response<Bytes>, String> {
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        self.in_time(self.send(Method::POST, &self.0.path, &headers, json.into())).await
    }

    /// Gets the URL, and fails unless that succeeds. It follows redirects within the server only.
    #[cfg(any(feature = "jwt", feature = "poll"))]
    pub async fn get(self, mut headers: HeaderMap) -> Result<Response<Bytes>, String> {
        use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING};

        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let follow = async {
            let mut path = self.0.path.clone();
            for _ in 0..=MOST_REDIRECTS {
                let answer = self.send(Method::GET, &path, &headers, Bytes::new()).await?;
                match (answer.status(), answer.headers().get(LOCATION)) {
                    _ if answer
                        .headers()
                        .get(CONTENT_ENCODING)
                        .is_some_and(|it| it != "identity") =>
                    {
                        return Err(
                            "it compresses its answer, though it is asked not to".to_owned()
                        );
                    }
                    (status, _) if status.is_success() => return Ok(answer),
                    (status, Some(location)) if status.is_redirection() => {
                        let next = location.to_str().ok().and_then(|it| self.resolve(it, &path));
                        path =
                            next.ok_or("it redirects to another server, which is not followed")?;
                    }
                    (status, _) => return Err(format!("it answers {status}")),
                }
            }
            Err(format!("it redirects more than {MOST_REDIRECTS} times"))
        };
        self.in_time(follow).await
    }

    /// The path that `location` names, if that is on this server.
    #[cfg(any(feature = "jwt", feature = "poll"))]
    fn resolve(&self, location: &str, base: &PathAndQuery) -> Option<PathAndQuery> {
        let Remote { host, port, is_tls } = &self.0.remote;
        let (scheme, usual_port) = if *is_tls { ("https", 443) } else { ("http", 80) };
        if location.starts_with("//") {
            return self.resolve(&format!("{scheme}:{location}"), base);
        } else if location.starts_with('/') {
            return location.parse().ok();
        } else if location.starts_with('?') {
            return [base.path(), location].concat().parse().ok();
        } else if !location.split(['/', '?']).next()?.contains(':') {
            return format!("{}/{location}", base.path().rsplit_once('/')?.0).parse().ok();
        }
        let url: Uri = location.parse().ok()?;
        let is_same = url.scheme_str() == Some(scheme)
            && url.host()?.trim_matches(['[', ']']).eq_ignore_ascii_case(host)
            && url.port_u16().unwrap_or(usual_port) == *port;
        origin_form(&url).filter(|_| is_same)
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        let Server { bounds, remote, .. } = &*self.0;
        let outcome = tokio::time::timeout(bounds.time, work).await;
        let outcome =
            outcome.unwrap_or_else(|_| Err(format!("no answer within {:?}", bounds.time)));
        outcome.map_err(|why| format!("{}:{}: {why}", remote.host, remote.port))
    }

    async fn send(
        &self,
        method: Method,
        path: &PathAndQuery,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Result<Response<Bytes>, String> {
        let Server { authority, remote, tls, bounds, idle, .. } = &*self.0;
        let mut request = Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut()) = (method, path.clone().into());
        request.headers_mut().clone_from(headers);
        request.headers_mut().entry(HOST).or_insert(authority.clone());
        request.headers_mut().entry(USER_AGENT).or_insert(HeaderValue::from_static("brokersmith"));

        // The server may have closed a connection while that was idle.
        let used = idle.borrow_mut().pop();
        let repeated = match used {
            Some(connection) => connection.exchange(request.clone(), bounds.size).await.ok(),
            None => None,
        };
        let (answer, connection) = match repeated {
            Some(both) => both,
            None => {
                let stream = remote.dial(tls.clone()).await.map_err(|it| it.to_string())?;
                let (sender, io) =
                    http1::handshake(TokioIo::new(stream)).await.map_err(|it| explain(&it))?;
                Connection { sender, io }.exchange(request, bounds.size).await?
            }
        };
        let mut idle = idle.borrow_mut();
        let has_room = idle.len() < MOST_IDLE;
        idle.extend(connection.filter(|_| has_room));
        Ok(answer)
    }
}

impl Connection {
    /// Gives the answer, and itself if it can take another request.
    async fn exchange(
        self,
        request: Request<Full<Bytes>>,
        size: Option<u64>,
    ) -> Result<(Response<Bytes>, Option<Self>), String> {
        /// So much is read of a body that does not count, to quote it and to keep the connection.
        const UNCOUNTED: u64 = 64 << 10;

        let Self { mut sender, mut io } = self;
        let mut work = Box::pin(async {
            sender.ready().await.map_err(|it| explain(&it))?;
            let (head, body) =
                sender.send_request(request).await.map_err(|it| explain(&it))?.into_parts();
            let most = usize::try_from(size.unwrap_or(UNCOUNTED)).unwrap_or(usize::MAX);
            match Limited::new(body, most).collect().await {
                Ok(body) => Ok((Response::from_parts(head, body.to_bytes()), true)),
                Err(_) if size.is_none() => Ok((Response::from_parts(head, Bytes::new()), false)),
                Err(error) if error.is::<LengthLimitError>() => {
                    Err(format!("its answer has more than {most} bytes"))
                }
                Err(error) => Err(explain(&*error)),
            }
        });
        let outcome = tokio::select! {
            biased;
            outcome = &mut work => Some(outcome),
            _ = &mut io => None,
        };
        let Some(outcome) = outcome else {
            // The connection has handed over all that it had, and dropping it says that no more comes.
            drop(io);
            return work.await.map(|(answer, _)| (answer, None));
        };
        drop(work);
        outcome.map(|(answer, is_whole)| (answer, is_whole.then_some(Self { sender, io })))
    }
}

fn origin_form(url: &Uri) -> Option<PathAndQuery> {
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    format!("{}{query}", url.path()).parse().ok()
}

fn explain(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}
