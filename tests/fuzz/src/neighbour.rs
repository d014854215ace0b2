//! Plays a [script](crate::script) in which client 0 is another broker, behind a pipe in memory.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use brokersmith_runtime::wiring::{Driver, Kernel, Work};
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf};

use crate::broker::{Broker, Client};
use crate::linked::Linked;
use crate::script::{Action, CLIENTS};
use crate::wire;

/// More turns than this at one instant are a loop that would keep a real broker spinning.
const MAX_TURNS_AT_ONCE: usize = 10_000;

/// The other broker's end of a connection.
pub struct Pipe {
    stream: DuplexStream,
    /// All that it has been sent.
    pub received: Vec<u8>,
    is_closed: bool,
}

impl Pipe {
    /// A connection, and the broker's end of it. It takes all that a script can cause.
    pub fn pair() -> (Self, DuplexStream) {
        let (stream, theirs) = tokio::io::duplex(usize::MAX);
        (Self { stream, received: Vec::new(), is_closed: false }, theirs)
    }

    /// Sends `bytes`, unless the broker has hung up.
    pub fn send(&mut self, bytes: &[u8]) {
        _ = Pin::new(&mut self.stream).poll_write(&mut no_task(), bytes);
    }

    /// Takes all that has come.
    pub fn read(&mut self) {
        let mut space = [0; 1024];
        while !self.is_closed {
            let mut buffer = ReadBuf::new(&mut space);
            let read = Pin::new(&mut self.stream).poll_read(&mut no_task(), &mut buffer);
            let Poll::Ready(_) = read else { return };
            self.is_closed = buffer.filled().is_empty();
            self.received.extend(buffer.filled());
        }
    }
}

fn no_task() -> Context<'static> {
    Context::from_waker(Waker::noop())
}

/// A broker, and the driver of its connections to others.
pub struct Site<D> {
    /// The broker.
    pub broker: Broker<Linked>,
    /// The driver.
    pub driver: D,
}

impl<D: Driver<Linked>> Site<D> {
    /// One that has had no turn yet.
    pub fn new(kernel: Kernel<Linked>, driver: D) -> Self {
        Self { broker: Broker(kernel), driver }
    }

    /// Gives the driver turns until it has nothing left to do.
    pub fn settle(&mut self) {
        // Input may wait for one answer from the kernel, and its end for one more read.
        let mut idle_turns = 0;
        for _ in 0..MAX_TURNS_AT_ONCE {
            let (now, kernel) = (self.broker.0.now(), &mut self.broker.0);
            kernel.advance(now);
            self.driver.take_input(kernel, &mut no_task());
            let work = self.driver.give_output(kernel);
            kernel.end_turn();
            let is_due =
                [kernel.deadline(), self.driver.deadline()].iter().flatten().any(|due| *due <= now);
            idle_turns = if work == Work::Done && !is_due { idle_turns + 1 } else { 0 };
            if idle_turns == 3 {
                return;
            }
        }
        panic!("work is always left, or a deadline stays due");
    }

    /// Lets time pass in one jump, as for a process that has been suspended.
    fn pass(&mut self, span: Duration) {
        let end = self.broker.0.now() + span;
        self.broker.0.advance(end);
        self.settle();
    }

    /// Plays the script, and gives all that each connection of the other broker was sent. `connect`
    /// makes one, on which the given bytes are about to be sent.
    pub fn play(
        mut self,
        script: &[(usize, Action)],
        mut connect: impl FnMut(&mut Self, &[u8]) -> Option<Pipe>,
    ) -> Vec<Vec<u8>> {
        let mut clients = [const { None::<Client> }; CLIENTS];
        let (mut pipe, mut outputs) = (None::<Pipe>, Vec::new());
        self.settle();
        for (client, action) in script {
            let slot = &mut clients[*client];
            match (client, action) {
                (_, Action::Wait(span)) => self.pass(*span),
                (0, Action::Send(bytes)) => {
                    pipe = pipe.or_else(|| connect(&mut self, bytes));
                    pipe.iter_mut().for_each(|pipe| pipe.send(bytes));
                }
                (0, Action::HangUp) => outputs.extend(pipe.take().map(|pipe| pipe.received)),
                (_, Action::Send(bytes)) => {
                    let client = slot.get_or_insert_with(|| self.broker.accept());
                    self.broker.send(client, bytes);
                }
                (_, Action::Read(most)) => _ = slot.as_mut().map(|it| self.broker.read(it, *most)),
                (_, Action::HangUp) => slot.take().into_iter().for_each(|it| self.dismiss(it)),
            }
            self.settle();
            pipe.iter_mut().for_each(Pipe::read);
            outputs.extend(pipe.take_if(|pipe| pipe.is_closed).map(|pipe| pipe.received));
        }
        outputs.extend(pipe.map(|pipe| pipe.received));
        clients.into_iter().flatten().for_each(|client| self.dismiss(client));
        self.settle();
        self.pass(Duration::from_secs(3600));
        self.broker.assert_still_serves();
        outputs
    }

    fn dismiss(&mut self, client: Client) {
        wire::packets(&self.broker.hang_up(client));
    }
}
