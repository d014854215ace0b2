//! A worker thread, and its task for each connection.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

use tokio::io::ReadBuf;
use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::{JoinSet, coop};
use tokio::time::timeout;

use super::decoder::Decoder;
use super::pipe::{Far, wake};
use crate::host::decoded::Predecoded;
use crate::host::net::Stream;

const READ_SIZE: usize = 64 << 10;
/// How long a client has to take the rest, once the kernel has let go of its connection.
const LINGER: Duration = Duration::from_secs(5);
/// And once the broker stops.
const FAREWELL: Duration = Duration::from_secs(1);

/// Makes a connection's task, on the worker.
pub(super) type Chore = Box<dyn FnOnce() -> Option<Pin<Box<dyn Future<Output = ()>>>> + Send>;

thread_local! {
    static BUFFER: RefCell<Box<[u8]>> = RefCell::new(vec![0; READ_SIZE].into());
}

pub(super) fn start(number: usize) -> io::Result<(UnboundedSender<Chore>, JoinHandle<()>)> {
    let ((chores, mut inbox), (started, outcome)) =
        (unbounded_channel::<Chore>(), std::sync::mpsc::channel());
    let work = async move {
        let mut tasks = JoinSet::new();
        while let Some(chore) = inbox.recv().await {
            while tasks.try_join_next().is_some() {}
            chore().map(|task| tasks.spawn_local(task));
        }
        _ = timeout(FAREWELL, tasks.join_all()).await;
    };
    let run = move || match Builder::new_current_thread()
        .enable_all()
        .build_local(LocalOptions::default())
    {
        Ok(runtime) => {
            drop(started);
            runtime.block_on(work);
        }
        Err(error) => _ = started.send(error),
    };
    let thread = thread::Builder::new().name(format!("worker-{number}")).spawn(run)?;
    outcome.recv().map_or(Ok((chores, thread)), Err)
}

struct Connection<S> {
    stream: S,
    pipe: Far,
    decoder: Option<Decoder>,
    /// What it has taken from the pipe, and how much of that is written.
    output: (Vec<u8>, usize),
    is_shut: bool,
}

pub(super) async fn serve<S: Stream>(stream: S, pipe: Far, is_mqtt: bool) {
    let decoder = is_mqtt.then(Decoder::default);
    let mut connection =
        Connection { stream, pipe, decoder, output: (Vec::new(), 0), is_shut: false };
    // Each call reads once and writes once, and then lets the other connections have their turn.
    coop::unconstrained(poll_fn(|task| connection.step(task))).await;
    _ = timeout(LINGER, poll_fn(|task| connection.write(task, true))).await;
}

impl<S: Stream> Connection<S> {
    /// It is ready once the kernel has let go.
    fn step(&mut self, task: &mut Context<'_>) -> Poll<()> {
        let mut state = self.pipe.lock();
        if state.is_abandoned {
            return Poll::Ready(());
        }
        state.worker = Some(task.waker().clone());
        let has_room = state.has_room_for_input();
        drop(state);
        _ = self.write(task, false);
        if has_room {
            BUFFER.with_borrow_mut(|buffer| self.read(buffer, task));
        }
        Poll::Pending
    }

    fn read(&mut self, buffer: &mut [u8], task: &mut Context<'_>) {
        let mut buffer = ReadBuf::new(buffer);
        let Poll::Ready(outcome) = Pin::new(&mut self.stream).poll_read(task, &mut buffer) else {
            return;
        };
        let bytes = buffer.filled().to_vec();
        let input = match &mut self.decoder {
            Some(decoder) => decoder.decode(bytes),
            None => Predecoded { bytes, ..Predecoded::default() },
        };
        let mut state = self.pipe.lock();
        if input.bytes.is_empty() {
            state.end = Some(outcome);
        } else {
            state.user = self.stream.certified_user().map(Box::from);
            state.push(input);
        }
        let (reader, goes_on) = (state.reader.take(), state.end.is_none());
        drop(state);
        wake(reader);
        if goes_on && self.stream.may_have_more(task) {
            task.waker().wake_by_ref();
        }
    }

    /// It is ready once nothing more can be written.
    fn write(&mut self, task: &mut Context<'_>, is_last: bool) -> Poll<()> {
        if !self.is_shut && ready!(self.try_write(task, is_last)).is_err() {
            let mut state = self.pipe.lock();
            (state.is_broken, state.output) = (true, Vec::new());
            wake(state.writer.take());
        }
        self.is_shut = true;
        Poll::Ready(())
    }

    fn try_write(&mut self, task: &mut Context<'_>, is_last: bool) -> Poll<io::Result<()>> {
        let (bytes, written) = &mut self.output;
        for is_second in [false, true] {
            while *written < bytes.len() {
                match ready!(Pin::new(&mut self.stream).poll_write(task, &bytes[*written..]))? {
                    0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                    count => *written += count,
                }
            }
            let mut state = self.pipe.lock();
            (*bytes, *written) = (mem::take(&mut state.output), 0);
            let (writer, ends) = (state.writer.take(), state.is_shut || is_last);
            drop(state);
            wake(writer);
            match bytes.is_empty() {
                true if ends => return Pin::new(&mut self.stream).poll_shutdown(task),
                true if self.stream.holds_output() => {
                    ready!(Pin::new(&mut self.stream).poll_flush(task))?;
                    break;
                }
                true => break,
                false if is_second => task.waker().wake_by_ref(),
                false => {}
            }
        }
        Poll::Pending
    }
}
