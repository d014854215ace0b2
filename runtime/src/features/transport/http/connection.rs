//! The task of one connection.

use std::cell::{Cell, OnceCell};
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};

use super::calls::Call;
use super::routes;
use super::site::{Site, Stage, unless};
use super::socket::Socket;
use crate::host::net::Stream;
use crate::types::registry::Registry;

/// The request line and headers together.
const MAX_HEAD_SIZE: usize = 128 << 10;
/// How long a connection that will only be refused has to send its request.
const SURPLUS_TIMEOUT: Duration = Duration::from_secs(1);

/// What the requests of one connection have in common.
pub(super) struct Client {
    pub site: Rc<Site>,
    pub registry: &'static Registry,
    pub address: SocketAddr,
    /// Whether it came when `http.max-connections` was reached.
    pub is_surplus: bool,
    /// The user that its certificate names. This is known once it has sent something.
    pub certified_user: OnceCell<Option<Box<str>>>,
    /// Whether its last request was refused, and so may have a body that is still on its way.
    pub may_be_sending: Cell<bool>,
    /// Whether a publish is being served.
    pub is_publishing: Cell<bool>,
    /// Whether it closed its half during a publish, which is kept from hyper.
    pub has_sent_all: Cell<bool>,
}

impl Client {
    pub fn new(
        site: Rc<Site>,
        registry: &'static Registry,
        address: SocketAddr,
        is_surplus: bool,
    ) -> Rc<Self> {
        let (certified_user, may_be_sending, is_publishing, has_sent_all) = Default::default();
        Rc::new(Self {
            site,
            registry,
            address,
            is_surplus,
            certified_user,
            may_be_sending,
            is_publishing,
            has_sent_all,
        })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.site.calls.send(Call::Gone);
    }
}

/// Serves requests until the connection ends.
pub(super) async fn serve(stream: impl Stream + 'static, client: Rc<Client>) {
    let service = service_fn(|request| {
        let client = Rc::clone(&client);
        client.is_publishing.set(routes::is_publish(&request));
        // Boxed, so that a connection between requests is small.
        Box::pin(async move {
            let response = routes::respond(&client, request).await;
            client.is_publishing.set(false);
            Ok::<_, Infallible>(response)
        })
    });
    let timeout = if client.is_surplus { SURPLUS_TIMEOUT } else { client.site.settings.timeout };
    let connection = Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(timeout)
        .max_buf_size(MAX_HEAD_SIZE)
        .keep_alive(!client.is_surplus)
        .serve_connection(TokioIo::new(Socket::new(stream, Rc::clone(&client))), service);
    let mut connection = pin!(connection);
    let ended = match unless(client.site.reaches(Stage::Closing), connection.as_mut()).await {
        Some(ended) => ended,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        // Idle connections time out, and the clients of streams just leave.
        let is_routine = error.is_timeout() || error.is_incomplete_message();
        let level = if is_routine { log::Level::Debug } else { log::Level::Info };
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        log::log!(level, "http: disconnected {}: {cause}", client.address);
    }
}
