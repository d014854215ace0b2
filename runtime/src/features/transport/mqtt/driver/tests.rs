//! A stream that buffers, in front of a pipe that holds one byte. Real sockets are seldom full at
//! just the last write, which is when output could be forgotten.

use std::task::Waker;

use tokio::io::{AsyncWrite, BufWriter, DuplexStream, Join, duplex, join};

use super::*;
use crate::features::mqtt::testing::{self, Broker};
use crate::host::{Driver, Work};

const CONNECT: &[u8] = b"\x10\x0D\0\x04MQTT\x04\x02\0\0\0\x01c";
const CONNACK: [u8; 4] = [0x20, 2, 0, 0];

type Buffered = BufWriter<Join<DuplexStream, DuplexStream>>;

impl Stream for Buffered {
    fn may_have_more(&self, _: &mut task::Context<'_>) -> bool {
        true
    }

    fn holds_output(&self) -> bool {
        !self.buffer().is_empty()
    }
}

impl Listen for Option<Buffered> {
    type Stream = Buffered;

    fn accept(
        &mut self,
        _: &mut task::Context<'_>,
        _: Time,
    ) -> Option<(Buffered, Option<SocketAddr>)> {
        self.take().map(|stream| (stream, None))
    }

    fn close(&mut self) {}
}

struct Bench {
    kernel: Kernel<Broker>,
    driver: Sockets<Option<Buffered>>,
    _to_broker: DuplexStream,
    from_broker: DuplexStream,
}

impl Bench {
    /// A broker whose one client has sent CONNECT, and has read nothing.
    fn new() -> Self {
        let ((mut to_broker, input), (from_broker, output)) = (duplex(CONNECT.len()), duplex(1));
        assert!(Pin::new(&mut to_broker).poll_write(&mut no_task(), CONNECT).is_ready());
        let driver = Sockets::new(Some(BufWriter::new(join(input, output))));
        let kernel = testing::start(|_| Vec::new());
        let mut bench = Self { kernel, driver, _to_broker: to_broker, from_broker };
        bench.settle();
        bench
    }

    fn settle(&mut self) {
        let mut work = Work::Left;
        while work == Work::Left {
            self.driver.take_input(&mut self.kernel, &mut no_task());
            work = self.driver.give_output(&mut self.kernel);
            self.kernel.end_turn();
        }
    }

    /// The next byte, or `None` at the end of the stream.
    #[track_caller]
    fn take_byte(&mut self) -> Option<u8> {
        self.settle();
        let mut space = [0];
        let mut byte = ReadBuf::new(&mut space);
        let read = Pin::new(&mut self.from_broker).poll_read(&mut no_task(), &mut byte);
        assert!(read.is_ready(), "output is stuck in the stream");
        byte.filled().first().copied()
    }
}

fn no_task() -> task::Context<'static> {
    task::Context::from_waker(Waker::noop())
}

#[test]
fn output_that_a_stream_holds_is_flushed_and_holds_up_a_drain() {
    let mut bench = Bench::new();
    assert!(!bench.driver.is_flushed(&mut bench.kernel));
    assert_eq!(CONNACK.map(|_| bench.take_byte()), CONNACK.map(Some));
    assert!(bench.driver.is_flushed(&mut bench.kernel));
}

#[test]
fn a_stream_that_holds_output_is_shut_once_that_is_out() {
    let mut bench = Bench::new();
    bench.kernel.stop();
    assert_eq!(CONNACK.map(|_| bench.take_byte()), CONNACK.map(Some));
    assert_eq!(bench.take_byte(), None);
}
