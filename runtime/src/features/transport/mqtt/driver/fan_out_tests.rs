//! Output that is too much for one turn.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{self, Poll, Waker};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::features::mqtt::{Listen, Sockets, testing};
use crate::host::Driver;
use crate::host::stream::Stream;
use crate::kernel::WRITE_PER_TURN;
use crate::types::time::Time;

/// What a client has sent, and how much it has received. It takes all that is written.
#[derive(Clone, Default)]
struct Client(Rc<RefCell<(VecDeque<u8>, usize)>>);

impl Client {
    fn send(&self, bytes: &[u8]) {
        self.0.borrow_mut().0.extend(bytes);
    }

    fn take_received(&self) -> usize {
        std::mem::take(&mut self.0.borrow_mut().1)
    }
}

type Polled<T> = Poll<io::Result<T>>;

impl AsyncRead for Client {
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut task::Context<'_>,
        space: &mut ReadBuf<'_>,
    ) -> Polled<()> {
        let count = io::Read::read(&mut self.0.borrow_mut().0, space.initialize_unfilled())?;
        space.advance(count);
        task.waker().wake_by_ref();
        if count == 0 { Poll::Pending } else { Poll::Ready(Ok(())) }
    }
}

impl AsyncWrite for Client {
    fn poll_write(self: Pin<&mut Self>, _: &mut task::Context<'_>, it: &[u8]) -> Polled<usize> {
        self.0.borrow_mut().1 += it.len();
        Poll::Ready(Ok(it.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Polled<()> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Polled<()> {
        Poll::Ready(Ok(()))
    }
}

impl Stream for Client {
    fn may_have_more(&self, _: &mut task::Context<'_>) -> bool {
        false
    }
}

impl Listen for Vec<Client> {
    type Stream = Client;

    fn accept(
        &mut self,
        _: &mut task::Context<'_>,
        _: Time,
    ) -> Option<(Client, Option<SocketAddr>)> {
        self.pop().map(|client| (client, None))
    }

    fn close(&mut self) {}
}

#[test]
fn a_large_fan_out_takes_many_turns_holds_up_no_bystander_and_drops_nothing() {
    const MEGABYTE: usize = 1 << 20;
    let clients: Vec<_> = (0..102).map(|_| Client::default()).collect();
    let [publisher, bystander, subscribers @ ..] = &clients[..] else { unreachable!() };
    let mut driver = Sockets::new(clients.clone());
    let mut kernel = testing::start_with(
        |it| (it.max_connections, it.max_packet_size, it.send_buffer) = (102, 2 << 20, 2 << 20),
        |_| Vec::new(),
    );
    let mut turn = || {
        kernel.advance(kernel.now());
        driver.take_input(&mut kernel, &mut task::Context::from_waker(Waker::noop()));
        driver.give_output(&mut kernel);
        kernel.end_turn();
        subscribers.iter().map(Client::take_received).sum::<usize>()
    };
    clients.iter().for_each(|it| it.send(b"\x10\x0C\0\x04MQTT\x04\x02\0\0\0\0"));
    subscribers.iter().for_each(|it| it.send(b"\x82\x06\0\x01\0\x01t\0"));
    while turn() > 0 || bystander.take_received() > 0 {}

    let mut packet = b"\x30\x80\x80\x40\0\x01t".to_vec();
    packet.resize(4 + MEGABYTE, b'x');
    publisher.send(&packet.repeat(8));
    // 16 kB on a topic that nobody wants, and a ping.
    let aside = [&b"\x30\x80\x80\x01\0\x01u"[..], &[0; (16 << 10) - 3], b"\xC0\0"].concat();
    let mut delivered = 0;
    for _ in 0..200 {
        bystander.send(&aside);
        let written = turn();
        assert!(written <= 2 * (WRITE_PER_TURN + 2 * MEGABYTE), "{written}");
        assert_eq!(bystander.take_received(), 2);
        delivered += written;
    }
    assert_eq!(delivered, 8 * subscribers.len() * packet.len());
}
