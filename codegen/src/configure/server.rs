//! Serves the page, and lets nothing but that page act.
//!
//! Any local user can connect to loopback, and any web page can make a browser do so. So an action
//! needs a key that is printed only to the terminal, in the part of the address that a browser
//! never sends. The checks of `Host` and `Origin` stand behind that.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use brokersmith_runtime::wiring;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::{Value as Json, json};
use tokio::net::TcpListener;

use super::editor::Editor;
use crate::terminal;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";
/// A product file has at most 1 MiB. A request has two texts, and JSON's escapes add to those.
const LARGEST_REQUEST: usize = 4 << 20;

const FILES: [(&str, &str, &str); 7] = [
    ("/", "text/html", include_str!("page/index.html")),
    ("/configure.css", "text/css", include_str!("page/configure.css")),
    ("/main.js", "text/javascript", include_str!("page/main.js")),
    ("/findings.js", "text/javascript", include_str!("page/findings.js")),
    ("/sections.js", "text/javascript", include_str!("page/sections.js")),
    ("/settings.js", "text/javascript", include_str!("page/settings.js")),
    ("/tree.js", "text/javascript", include_str!("page/tree.js")),
];

/// The files that the page shares with a broker's console, whose sources the generator has.
const OF_CONSOLE: [(&str, &str); 3] =
    [("/base.css", "text/css"), ("/dom.js", "text/javascript"), ("/keys.js", "text/javascript")];

/// The media type and the text of one of the page's files.
fn file(path: &str) -> Option<(&'static str, &'static str)> {
    if let Some((_, media_type, text)) = FILES.into_iter().find(|(at, ..)| *at == path) {
        return Some((media_type, text));
    }
    let (_, media_type) = OF_CONSOLE.into_iter().find(|(at, _)| *at == path)?;
    let ending = format!("console/page{path}");
    let (_, text) = wiring::RUNTIME.sources.iter().find(|(name, _)| name.ends_with(&ending))?;
    Some((media_type, text))
}

struct Server {
    editor: Editor,
    key: String,
}

pub(super) fn run(editor: Editor, port: u16) -> Result<()> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(|why| anyhow!("cannot make a key: {why}"))?;
    let server = Rc::new(Server { editor, key: format!("{:032x}", u128::from_be_bytes(secret)) });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("cannot listen on 127.0.0.1:{port}"))?;
        let name = server.editor.file.name();
        terminal::status(
            "Configuring",
            format_args!("{name}; open this address, and end with Ctrl-C"),
        );
        terminal::print(&format!("http://{}/#{}", listener.local_addr()?, server.key))?;
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let server = Rc::clone(&server);
            tokio::task::spawn_local(async move {
                let service =
                    service_fn(|it| async { Ok::<_, Infallible>(server.respond(it).await) });
                let mut http = http1::Builder::new();
                _ = http
                    .timer(TokioTimer::new())
                    .serve_connection(TokioIo::new(socket), service)
                    .await;
            });
        }
    })
}

impl Server {
    async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let path = request.uri().path().to_owned();
        if let Some((media_type, text)) = file(&path).filter(|_| request.method() == Method::GET) {
            return response(StatusCode::OK, media_type, text);
        }
        let action = path.strip_prefix("/api/").filter(|_| request.method() == Method::POST);
        let outcome = match action {
            None => Err((StatusCode::NOT_FOUND, "there is no such page".to_owned())),
            Some(_) if !self.is_from_page(&request) => Err((
                StatusCode::FORBIDDEN,
                "open the whole address that `configure` printed".to_owned(),
            )),
            Some(action) => (self.act(action, request.into_body()).await)
                .map_err(|why| (StatusCode::BAD_REQUEST, format!("{why:#}"))),
        };
        let (status, reply) = match outcome {
            Ok(reply) => (StatusCode::OK, reply),
            Err((status, why)) => (status, json!({ "error": why })),
        };
        response(status, "application/json", reply.to_string())
    }

    fn is_from_page(&self, request: &Request<Incoming>) -> bool {
        let header = |name: &str| request.headers().get(name)?.to_str().ok();
        let (host, key) = (header("host").unwrap_or_default(), header("x-key").unwrap_or_default());
        // Every byte is compared, so that the time taken tells nothing.
        let difference = key.bytes().zip(self.key.bytes()).fold(0, |all, (a, b)| all | (a ^ b));
        // Any port, since an SSH tunnel may have another.
        matches!(host.split(':').next(), Some("127.0.0.1" | "localhost"))
            && header("origin").and_then(|it| it.strip_prefix("http://")) == Some(host)
            && (key.len(), difference) == (self.key.len(), 0)
    }

    async fn act(&self, action: &str, body: Incoming) -> Result<Json> {
        let body = Limited::new(body, LARGEST_REQUEST).collect().await;
        let body = body.map_err(|why| anyhow!("cannot read the request: {why}"))?.to_bytes();
        self.editor
            .answer(action, &serde_json::from_slice(&body).context("the request is not JSON")?)
    }
}

fn response(
    status: StatusCode,
    media_type: &'static str,
    body: impl Into<Bytes>,
) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    for (name, value) in [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_files_of_the_console_are_found() {
        assert!(super::OF_CONSOLE.iter().all(|(path, _)| super::file(path).is_some()));
    }
}
