//! The way in: a client makes a pipe, keeps one end, and passes the other to the broker.

use std::future::ready;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use tokio::io::{DuplexStream, duplex};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::client::hidden::{Dial, Dialing, Duplex};
use crate::client::{Client, Error, Options};
use crate::features::mqtt::{Listen, Sockets};
use crate::host::StartError;
use crate::host::stream::Stream;
use crate::plugin::derive::Services;
use crate::types::time::Time;

/// The bytes that a pipe holds each way, before its writer must wait.
const PIPE_SIZE: usize = 128 << 10;

/// The clients' side. Each waits for an answer to its pipe, which bounds the queue.
#[derive(Clone, Debug)]
pub(crate) struct Door(UnboundedSender<DuplexStream>);

/// The broker's side.
pub struct Arrivals(UnboundedReceiver<DuplexStream>);

/// A product's one door, which stands among its services so that edges may open in any order.
struct Doorway {
    door: Door,
    arrivals: Option<Arrivals>,
}

fn with_doorway<T>(services: &Services, work: impl FnOnce(&mut Doorway) -> T) -> T {
    let place = services.place();
    work(place.borrow_mut().get_or_insert_with(|| {
        let (door, arrivals) = unbounded_channel();
        Doorway { door: Door(door), arrivals: Some(Arrivals(arrivals)) }
    }))
}

impl Door {
    /// That of the product whose services these are.
    pub fn find(services: &Services) -> Self {
        with_doorway(services, |doorway| doorway.door.clone())
    }

    /// A new client, which comes through this door whenever it connects.
    pub async fn client<P>(&self, options: Options<P>) -> Result<Client<P>, Error> {
        Client::connect_over(self.clone(), options).await
    }
}

impl Dial for Door {
    /// Once the broker is stopping or gone, there will never be another connection.
    fn dial(&mut self) -> Dialing<'_> {
        let (near, far) = duplex(PIPE_SIZE);
        let pipe = self.0.send(far).ok().map(|()| Box::new(near) as Box<dyn Duplex>);
        Box::pin(ready(Ok(pipe)))
    }
}

/// The pipes of the `embedded` transport.
pub type Edge = Sockets<Arrivals>;

impl Edge {
    /// Begins to take the connections that come through the product's door.
    pub fn open(services: &Services) -> Result<Self, StartError> {
        let arrivals = with_doorway(services, |doorway| doorway.arrivals.take());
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
