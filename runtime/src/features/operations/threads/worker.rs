//! A worker's task for one connection.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{io, mem};

use tokio::io::ReadBuf;
use tokio::task::coop;
use tokio::time::timeout;

use super::Portable;
use super::pipe::{KEPT, WorkerEnd};
use super::wakeups::Wakeups;

const READ_SIZE: usize = 64 << 10;
/// How long a client has to take the rest, once the kernel has let go of its connection.
const LINGER: Duration = Duration::from_secs(5);

thread_local! {
    static BUFFER: RefCell<Box<[u8]>> = RefCell::new(vec![0; READ_SIZE].into());
}

struct Served<S> {
    stream: S,
    pipe: WorkerEnd<S>,
    kernel: Rc<Wakeups>,
    /// What it has taken from the pipe, and how much of that is written.
    output: (Vec<u8>, usize),
    is_shut: bool,
    has_spoken: bool,
}

enum End {
    Abandoned,
    Recalled,
}

pub(super) async fn serve<S: Portable>(
    stream: io::Result<S>,
    pipe: WorkerEnd<S>,
    kernel: Rc<Wakeups>,
) {
    let stream = match stream {
        Ok(stream) => stream,
        Err(error) => return pipe.lock().end = Some(Err(error)),
    };
    let mut served =
        Served { stream, pipe, kernel, output: (Vec::new(), 0), is_shut: false, has_spoken: false };
    // Each step reads once and writes once, and then lets the other connections have their turn.
    while let End::Recalled = coop::unconstrained(poll_fn(|task| served.step(task))).await {
        let mut state = served.pipe.lock();
        if state.output.is_empty() && !state.is_shut && !state.is_abandoned {
            state.returned = Some(Box::new(served.stream));
            return;
        }
    }
    _ = Box::pin(timeout(LINGER, poll_fn(|task| served.write(task, true)))).await;
}

impl<S: Portable> Served<S> {
    fn step(&mut self, task: &mut Context<'_>) -> Poll<End> {
        let mut state = self.pipe.lock();
        if state.is_abandoned {
            return Poll::Ready(End::Abandoned);
        }
        state.worker.get_or_insert_with(|| task.waker().clone());
        let has_room = state.has_room_for_input();
        let may_return = state.is_recalled && state.input.is_empty() && state.end.is_none();
        drop(state);
        _ = self.write(task, false);
        let has_written_all =
            self.output.0.is_empty() && !self.stream.holds_output() && !self.is_shut;
        if may_return && has_written_all && self.stream.socket().is_some() {
            return Poll::Ready(End::Recalled);
        } else if has_room {
            BUFFER.with_borrow_mut(|buffer| self.read(buffer, task));
        }
        Poll::Pending
    }

    fn read(&mut self, buffer: &mut [u8], task: &mut Context<'_>) {
        let mut buffer = ReadBuf::new(buffer);
        let Poll::Ready(outcome) = Pin::new(&mut self.stream).poll_read(task, &mut buffer) else {
            return;
        };
        let mut state = self.pipe.lock();
        if buffer.filled().is_empty() {
            state.end = Some(outcome);
        } else if !mem::replace(&mut self.has_spoken, true) {
            state.user = self.stream.certified_user().map(Box::from);
        }
        state.input.extend(buffer.filled());
        self.kernel.add(state.reader.take());
        let goes_on = state.end.is_none();
        drop(state);
        if goes_on && self.stream.may_have_more(task) {
            task.waker().wake_by_ref();
        }
    }

    /// It is ready once nothing more can be written.
    fn write(&mut self, task: &mut Context<'_>, is_last: bool) -> Poll<()> {
        if !self.is_shut && ready!(self.try_write(task, is_last)).is_err() {
            let mut state = self.pipe.lock();
            (state.is_broken, state.output) = (true, Vec::new());
            self.kernel.add(state.writer.take());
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
            *written = 0;
            bytes.clear();
            if bytes.capacity() > KEPT {
                *bytes = Vec::new();
            }
            let mut state = self.pipe.lock();
            mem::swap(bytes, &mut state.output);
            self.kernel.add(state.writer.take());
            let ends = state.is_shut || is_last;
            drop(state);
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
