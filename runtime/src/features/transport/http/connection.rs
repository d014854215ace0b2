//! The task of one connection.

use std::convert::Infallible;
use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};

use super::client::{Client, Progress};
use super::routes;
use super::site::{Stage, unless};
use super::socket::Socket;
use crate::host::net::Stream;

/// The request line and headers together.
const MAX_HEAD_SIZE: usize = 128 << 10;
/// How long a connection that will only be refused has to send its request.
const SURPLUS_TIMEOUT: Duration = Duration::from_secs(1);

/// Serves requests until the connection ends.
pub(super) async fn serve(stream: impl Stream + 'static, client: Rc<Client>) {
    let service = service_fn(|request| {
        let client = Rc::clone(&client);
        client.is_publishing.set(routes::is_publish(&request));
        client.progress.set(Progress::Asked);
        client.head_size.set(None);
        // Boxed, so that a connection between requests is small.
        Box::pin(async move {
            let response = routes::respond(&client, request).await;
            client.is_publishing.set(false);
            client.head_size.set(Some(0));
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
    let mut has_begun = false;
    let serving = poll_fn(|task| {
        // A layer such as TLS hands nothing on before its handshake is over, but it wakes the task.
        if mem::replace(&mut has_begun, true) {
            client.progress.update(|it| it.max(Progress::Heard));
        }
        connection.as_mut().poll(task)
    });
    let ended = match unless(client.site.reaches(Stage::Closing), serving).await {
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
