//! The broker's thread in an application: the counterpart of a binary's `main`.

use std::any::Any;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::task::Context;
use std::thread::{self, JoinHandle};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use super::{Embedded, PipeConnector};
use crate::embedded::{Builder, Error};
use crate::host::Program;
use crate::host::command_line::no_setting;
use crate::host::event_loop::Prepared;
use crate::host::shutdown::Orders;
use crate::kernel::{Has, Product};

/// That of a binary's main thread, for which the limits on nesting are set.
const STACK_SIZE: usize = 8 << 20;

/// Starts one product, with settings by name.
pub(crate) type Start = fn(Vec<(String, String)>) -> Result<Running, Error>;

/// The builder of the product `P`, whose clients have the marker `M`.
pub fn builder<P: Program + Has<Embedded>, M>() -> Builder<M> {
    Builder::new(Running::start::<P>)
}

/// A broker's thread. Dropping this hurries it to its end, and waits for that.
#[derive(Debug)]
pub(crate) struct Running {
    pub pipes: PipeConnector,
    pub addresses: Vec<SocketAddr>,
    /// It stands before the thread, so that it is dropped first.
    orders: UnboundedSender<()>,
    outcome: watch::Receiver<Option<Result<(), Error>>>,
    _thread: Joined,
}

impl Running {
    fn start<P: Program + Has<Embedded>>(texts: Vec<(String, String)>) -> Result<Self, Error> {
        let (orders, told) = unbounded_channel();
        let (ready, readiness) = mpsc::channel();
        let (end, outcome) = watch::channel(None);
        let work = move || {
            // Nothing that the broker may have left half changed is used again.
            let served = catch_unwind(AssertUnwindSafe(|| serve::<P>(&texts, told, ready)));
            let served = served.unwrap_or_else(|panic| Err(Error::Panicked(message_of(&*panic))));
            if let Err(error) = &served {
                log::error!("{error}");
            }
            end.send_replace(Some(served));
        };
        let thread = thread::Builder::new().name("brokersmith".to_owned()).stack_size(STACK_SIZE);
        let thread = thread.spawn(work);
        let thread = thread.map_err(|error| Error::Failed(format!("cannot start: {error}")))?;
        let thread = Joined(Some(thread));
        if let Ok((pipes, addresses)) = readiness.recv() {
            return Ok(Self { pipes, addresses, orders, outcome, _thread: thread });
        }
        drop(thread);
        let error = outcome.borrow().clone().and_then(Result::err);
        Err(error.unwrap_or_else(vanished))
    }

    /// Has it stop in good order.
    pub fn order_stop(&self) {
        // If it has stopped already, its outcome says why.
        _ = self.orders.send(());
    }

    /// Waits until it has stopped.
    pub async fn outcome(&self) -> Result<(), Error> {
        let mut outcome = self.outcome.clone();
        let outcome = outcome.wait_for(Option::is_some).await;
        outcome.ok().and_then(|outcome| outcome.clone()).unwrap_or_else(|| Err(vanished()))
    }
}

fn serve<P: Program + Has<Embedded>>(
    texts: &[(String, String)],
    orders: UnboundedReceiver<()>,
    ready: mpsc::Sender<(PipeConnector, Vec<SocketAddr>)>,
) -> Result<(), Error> {
    let settings = read_settings::<P>(texts).map_err(Error::Setting)?;
    let mut broker = Prepared::<P>::new(&settings).map_err(|error| Error::Failed(error.0))?;
    broker.check_listeners("set `allow-anonymous` to `true`").map_err(Error::Setting)?;
    let served = broker.serve(
        &settings,
        || Ok(orders),
        |kernel, drivers| {
            _ = ready.send((kernel.feature::<Embedded>().connector(), drivers.addresses()));
        },
    );
    served.map_err(|error| Error::Failed(error.0))
}

fn read_settings<P: Program>(texts: &[(String, String)]) -> Result<P::Settings, String> {
    let mut settings = P::Settings::default();
    for (position, (name, value)) in texts.iter().enumerate() {
        let flag = P::find_flag(&mut settings, name).ok_or_else(|| no_setting::<P>(name))?;
        let is_first = texts[..position].iter().all(|(earlier, _)| earlier != name);
        let set = (flag.field)(&mut settings).set(value, is_first);
        set.map_err(|expected| format!("`{name}` is {value:?}: {expected}"))?;
    }
    Ok(settings)
}

fn message_of(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref().copied().or(panic.downcast_ref().map(String::as_str));
    text.unwrap_or("it gave no message").to_owned()
}

fn vanished() -> Error {
    Error::Failed("the broker's thread ended without saying why".to_owned())
}

/// Once the sender is gone, every turn brings a further order, so no stage waits.
impl<P: Product> Orders<P> for UnboundedReceiver<()> {
    fn must_stop(&mut self, task: &mut Context<'_>) -> bool {
        self.poll_recv(task).is_ready()
    }
}

/// A thread that is waited for, so that its ports are free when this is gone.
#[derive(Debug)]
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        // A plug-in may have come to own the handle, and no thread can wait for itself.
        if let Some(other) = self.0.take_if(|it| it.thread().id() != thread::current().id()) {
            _ = other.join();
        }
    }
}
