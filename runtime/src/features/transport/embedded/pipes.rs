//! The way in: a client makes a pipe, keeps one end, and passes the other to the broker.

use std::future::ready;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use tokio::io::{DuplexStream, duplex};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::client::hidden::{Dial, Dialing, Duplex};
use crate::client::{Client, Error, Options};
use crate::features::mqtt::{Listen, Sockets};
use crate::host::Open;
use crate::host::stream::Stream;
use crate::plugin::{Env, Feature};
use crate::types::refusal::StartError;
use crate::types::time::Time;

/// The bytes that a pipe holds each way, before its writer must wait.
const PIPE_SIZE: usize = 128 << 10;

/// The clients' side. Each waits for an answer to its pipe, which bounds the queue.
#[derive(Clone, Debug)]
pub(crate) struct PipeConnector {
    pipes: UnboundedSender<Arrival>,
    /// Whom its clients act for, unless that is the application itself.
    peer: Option<SocketAddr>,
}

type Arrival = (DuplexStream, Option<SocketAddr>);

/// The broker's side.
pub struct Arrivals(UnboundedReceiver<Arrival>);

/// The feature `embedded`: both sides, until its driver takes the broker's.
pub struct Embedded {
    connector: PipeConnector,
    arrivals: Option<Arrivals>,
}

impl Feature for Embedded {
    fn new((): &(), _: &mut Env) -> Result<Self, StartError> {
        let (pipes, arrivals) = unbounded_channel();
        Ok(Self {
            connector: PipeConnector { pipes, peer: None },
            arrivals: Some(Arrivals(arrivals)),
        })
    }
}

impl Embedded {
    pub(crate) fn connector(&self) -> PipeConnector {
        self.connector.clone()
    }
}

impl PipeConnector {
    /// The same way in, for clients that act for `peer`.
    pub fn for_peer(&self, peer: SocketAddr) -> Self {
        Self { pipes: self.pipes.clone(), peer: Some(peer) }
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
        let pipe =
            self.pipes.send((far, self.peer)).ok().map(|()| Box::new(near) as Box<dyn Duplex>);
        Box::pin(ready(Ok(pipe)))
    }
}

impl<L> Open<(), L> for Embedded {
    type Driver = Sockets<Arrivals>;

    fn open(&mut self, (): &(), _: &L) -> Result<Self::Driver, StartError> {
        let arrivals = self.arrivals.take();
        arrivals
            .map(Sockets::new)
            .ok_or_else(|| StartError("`embedded` is open already".to_owned()))
    }
}

impl Listen for Arrivals {
    type Stream = DuplexStream;

    const FEATURE: Option<&'static str> = Some("embedded");

    fn accept(
        &mut self,
        task: &mut Context<'_>,
        _: Time,
    ) -> Option<(DuplexStream, Option<SocketAddr>)> {
        match self.0.poll_recv(task) {
            Poll::Ready(arrival) => arrival,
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
