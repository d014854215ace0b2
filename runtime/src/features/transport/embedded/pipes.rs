//! The way in: a client makes a pipe, keeps one end, and passes the other to the broker.

use std::future::ready;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use tokio::io::{DuplexStream, duplex};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::client::hidden::{Dial, Dialing, Duplex};
use crate::client::{Client, Error, Options};
use crate::features::mqtt::{Listen, Sockets};
use crate::host::stream::Stream;
use crate::plugin::derive::Services;
use crate::types::refusal::StartError;
use crate::types::time::Time;

/// The bytes that a pipe holds each way, before its writer must wait.
const PIPE_SIZE: usize = 128 << 10;

/// The clients' side. Each waits for an answer to its pipe, which bounds the queue.
#[derive(Clone, Debug)]
pub(crate) struct PipeConnector(UnboundedSender<DuplexStream>);

/// The broker's side.
pub struct Arrivals(UnboundedReceiver<DuplexStream>);

/// A product's one connector, which stands among its services so that drivers may open in any order.
struct Channel {
    pipes: PipeConnector,
    arrivals: Option<Arrivals>,
}

fn with_channel<T>(services: &Services, work: impl FnOnce(&mut Channel) -> T) -> T {
    let place = services.place();
    work(place.borrow_mut().get_or_insert_with(|| {
        let (pipes, arrivals) = unbounded_channel();
        Channel { pipes: PipeConnector(pipes), arrivals: Some(Arrivals(arrivals)) }
    }))
}

impl PipeConnector {
    /// That of the product whose services these are.
    pub fn find(services: &Services) -> Self {
        with_channel(services, |channel| channel.pipes.clone())
    }

    /// A new client, which comes through this connector whenever it connects.
    pub async fn client<P>(&self, options: Options<P>) -> Result<Client<P>, Error> {
        Client::connect_over(self.clone(), options).await
    }
}

impl Dial for PipeConnector {
    /// Once the broker is stopping or gone, there will never be another connection.
    fn dial(&mut self) -> Dialing<'_> {
        let (near, far) = duplex(PIPE_SIZE);
        let pipe = self.0.send(far).ok().map(|()| Box::new(near) as Box<dyn Duplex>);
        Box::pin(ready(Ok(pipe)))
    }
}

/// The pipes of the `embedded` transport.
pub type Driver = Sockets<Arrivals>;

impl Driver {
    /// Begins to take the connections that come through the product's connector.
    pub fn open(services: &Services) -> Result<Self, StartError> {
        let arrivals = with_channel(services, |channel| channel.arrivals.take());
        arrivals.map(Self::new).ok_or_else(|| StartError("`embedded` is open already".to_owned()))
    }
}

impl Listen for Arrivals {
    type Stream = DuplexStream;

    fn accept(
        &mut self,
        task: &mut Context<'_>,
        _: Time,
    ) -> Option<(DuplexStream, Option<SocketAddr>)> {
        match self.0.poll_recv(task) {
            Poll::Ready(pipe) => pipe.map(|pipe| (pipe, None)),
            Poll::Pending => None,
        }
    }

    fn close(&mut self) {
        self.0.close();
    }
}

impl Stream for DuplexStream {
    /// A pipe notes whom to wake only when a read finds it empty.
    fn may_have_more(&self, _: &mut Context<'_>) -> bool {
        true
    }
}
