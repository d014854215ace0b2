//! Operators at the subscriber. They are not `Send`, so each is built and run on its own thread.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use tokio::sync::oneshot;

use super::driver::{Handle, SubscriptionRequest};
use super::inbox::{Inbox, Producer};
use super::message::Parts;
use super::{Call, Error, Message, Receipt};
use crate::features::json::Json;
use crate::features::sequence::Sequence;
use crate::features::window::Window;
use crate::features::{sql, tree};
use crate::plugin::derive::{AsFunction, AsOperator, Function, MakeFunction, MakeOperator};
use crate::plugin::{Env, Feature};
use crate::query::filter::{Builtin, Callable, Expr, Format, MAX_LENGTH, Mistake, Source};
use crate::query::operator::{Arguments, Budget, BuildContext, Built, Extractor, Operators};
use crate::query::stream::{Operator, Selection, catch_up};
use crate::types::event::{Envelope, Event, SharedEvent};
use crate::types::refusal::StartError;
use crate::types::registry::{Kind, Registry};
use crate::types::time::Time;

/// The bytes that the operators of one subscription may hold.
const OPERATOR_MEMORY: u64 = 64 << 20;

const REGISTRY: Registry = Registry {
    product: "client",
    version: env!("CARGO_PKG_VERSION"),
    provided: &[
        (Kind::Operator, "sequence"),
        (Kind::Operator, "silence"),
        (Kind::Operator, "window"),
    ],
    ..Registry::EMPTY
};

type Maker = fn(&mut Env) -> Result<Box<dyn Operators>, StartError>;

fn make<T: Feature<S> + Operators + 'static, S: Default>(
    env: &mut Env,
) -> Result<Box<dyn Operators>, StartError> {
    Ok(Box::new(T::new(&S::default(), env)?))
}

/// What a subscription runs in this process.
#[derive(Clone, Default)]
pub(super) struct LocalOperator {
    pub expression: Option<String>,
    plugins: Vec<Maker>,
}

impl LocalOperator {
    pub fn add_operator<O: MakeOperator>(&mut self) {
        self.plugins.push(make::<AsOperator<O>, _>);
    }

    pub fn add_function<F: Function + MakeFunction>(&mut self) {
        self.plugins.push(make::<AsFunction<F>, _>);
    }

    /// Returns the inbox whose events reach `output`, by way of the expression if there is one,
    /// and narrows `request` to the events that the expression can use.
    pub async fn start(
        &self,
        handle: &Arc<Handle>,
        request: &mut SubscriptionRequest,
        output: &Arc<Inbox>,
    ) -> Result<Arc<Inbox>, Error> {
        let Some(text) = self.expression.clone() else { return Ok(Arc::clone(output)) };
        // Members of a group must agree on their keys, so nothing is added to those.
        let may_prefilter = request.expression.is_none()
            && request.group.is_none()
            && broker_can_prefilter(handle).await;
        let (input, producer) = (handle.inboxes.open(output.capacity), Producer::of(output));
        let (plugins, events) = (self.plugins.clone(), Arc::clone(&input));
        let (report, needs) = oneshot::channel();
        let mut guard = AbandonOnDrop(Some(Arc::clone(&input)));
        thread::Builder::new().name("brokersmith-operator".into()).spawn(move || {
            let output = producer.inbox();
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
            let (runtime, (mut worker, needs)) = match (runtime, Worker::new(&text, &plugins)) {
                (Ok(runtime), Ok(made)) => (runtime, made),
                (Err(error), _) => return drop(report.send(Err(error.into()))),
                (_, Err(error)) => return drop(report.send(Err(error))),
            };
            _ = report.send(Ok(needs));
            let work = AssertUnwindSafe(|| runtime.block_on(worker.serve(&events, output)));
            if catch_unwind(work).is_err() {
                output.end(Error::OperatorPanicked);
            }
            events.abandon();
        })?;
        let Needs { tree, is_live_only } = needs.await.or(Err(Error::OperatorPanicked))??;
        guard.0 = None;
        request.wants_retained &= !is_live_only;
        if let Some(tree) = tree.filter(|_| may_prefilter) {
            request.prefilter(tree);
        }
        Ok(input)
    }
}

/// Ends a thread whose subscription was given up while it started.
struct AbandonOnDrop(Option<Arc<Inbox>>);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(|inbox| inbox.abandon());
    }
}

/// Whether the broker takes `tree`, and reads the payloads that are read here.
async fn broker_can_prefilter(handle: &Arc<Handle>) -> bool {
    let Ok(product) = Call::<Value>::new(handle, "describe", &()).await else { return false };
    let features = product["features"].as_array().map_or(&[][..], Vec::as_slice);
    ["tree", "json"].iter().all(|needed| features.iter().any(|feature| feature == needed))
}

/// Which events a worker has a use for.
struct Needs {
    tree: Option<String>,
    is_live_only: bool,
}

struct Worker {
    filter: Option<Extractor>,
    operator: Option<Box<dyn Operator>>,
    /// One moment on both clocks.
    start: (Instant, Time),
    now: Time,
}

impl Worker {
    fn new(text: &str, plugins: &[Maker]) -> Result<(Self, Needs), Error> {
        let format: Rc<dyn Format> = Rc::new(Json);
        let Selection { filter, operator, .. } =
            compile(text, plugins, &format).map_err(|mistake| {
                let why =
                    mistake.in_text(text).to_string().replacen("this broker", "this client", 1);
                Error::invalid(format!("in `at_subscriber`: {why}"))
            })?;
        // The broker lacks this process's functions, and has a clock of its own.
        let is_local = |node: &Expr| matches!(node, Expr::Call(_) | Expr::Builtin(Builtin::Now, _));
        let portable = filter.as_deref().filter(|filter| !filter.nodes().any(is_local));
        let needs = Needs { tree: portable.map(tree::to_json), is_live_only: operator.is_some() };

        let filter = filter.map(|filter| Extractor::new(Rc::unwrap_or_clone(filter), &format));
        let now = Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok((Self { filter, operator, start: (Instant::now(), now), now }, needs))
    }

    async fn serve(&mut self, input: &Inbox, output: &Inbox) {
        loop {
            let next = poll_fn(|cx| input.poll_next(cx));
            let (mut results, receipt) = match tokio::time::timeout(self.until_tick(), next).await {
                Ok(Some(Ok((message, receipt)))) => {
                    (self.step(message.0.arrived, Some(&message)), receipt)
                }
                Ok(Some(Err(error @ (Error::Lagged(_) | Error::Unclaimed(_))))) => {
                    output.report(error);
                    continue;
                }
                Ok(Some(Err(why))) => return output.end(why),
                Ok(None) => return,
                Err(_) => (self.step(Instant::now(), None), Receipt::NONE),
            };
            // An event that gives nothing cannot wait for a later result: that may take more events
            // than the broker sends unacknowledged.
            let Some(last) = results.pop() else {
                receipt.ack();
                continue;
            };
            let others = results.into_iter().map(|result| (result, Receipt::NONE));
            for (result, receipt) in others.chain([(last, receipt)]) {
                output.push(result, receipt);
                output.wait_for_room().await;
            }
        }
    }

    /// How long until a tick is due. An operator that is always due must not spin.
    fn until_tick(&self) -> Duration {
        let due = self.operator.as_ref().and_then(|operator| operator.deadline());
        let present = self.time_of(Instant::now());
        due.map_or(Duration::MAX, |due| present.until(due.max(self.now.next())))
    }

    fn time_of(&self, instant: Instant) -> Time {
        self.now.max(self.start.1 + instant.saturating_duration_since(self.start.0))
    }

    /// Brings the operator up to `instant`, and gives it the message if there is one.
    fn step(&mut self, instant: Instant, message: Option<&Message>) -> Vec<Message> {
        self.now = self.time_of(instant);
        let publisher = Rc::default();
        let event = message.map(|message| {
            let envelope = Envelope { qos: message.qos(), ..Envelope::default() };
            let (topic, properties) = (message.topic(), message.all_properties());
            Event::new(topic, properties, message.payload(), &publisher, envelope)
        });
        let event = event.filter(|event| {
            self.filter.as_mut().is_none_or(|filter| filter.matches(event, self.now))
        });
        let Some(operator) = &mut self.operator else {
            return event.and(message).cloned().into_iter().collect();
        };
        let mut results = catch_up(&mut **operator, self.now);
        if let Some(event) = event {
            operator.push(&event, &mut results);
        }
        let (results, evicted) = results.finish();
        if evicted > 0 {
            log::warn!("an operator at the subscriber is out of memory, and evicted {evicted}");
        }
        results.iter().map(|result| message_of(result, instant)).collect()
    }
}

fn compile(text: &str, plugins: &[Maker], format: &Rc<dyn Format>) -> Result<Selection, Mistake> {
    if text.len() > MAX_LENGTH {
        return Err(Mistake::new(0, format!("it is longer than {MAX_LENGTH} bytes")));
    }
    let expr = sql::parse(text)?;
    if expr.fields().any(|field| field.source == Source::Publisher) {
        let at = text.find("$publisher").unwrap_or_default();
        return Err(Mistake::new(at, "only the broker knows `$publisher`"));
    }
    let (env, built_in) = (&mut Env::new(&REGISTRY), [make::<Sequence, _>, make::<Window, _>]);
    let all = plugins.iter().chain(&built_in).map(|make| make(env)).collect::<Result<_, _>>();
    let operators = &Plugins(all.map_err(|error| Mistake::new(0, error.0))?);
    let budget = &Budget::new(OPERATOR_MEMORY);
    BuildContext { operators, format, registry: &REGISTRY, budget }.compile(expr)
}

fn message_of(result: &SharedEvent, arrived: Instant) -> Message {
    let event = result.view();
    Message(Arc::new(Parts {
        topic: event.topic().into(),
        properties: event.properties().as_bytes().into(),
        payload: event.payload().into(),
        qos: event.envelope().qos,
        is_retained: false,
        arrived,
    }))
}

struct Plugins(Vec<Box<dyn Operators>>);

impl Operators for Plugins {
    fn build(&self, name: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built> {
        self.0.iter().find_map(|plugin| plugin.build(name, arguments))
    }

    fn function(&self, name: &str) -> Option<Rc<dyn Callable>> {
        self.0.iter().find_map(|plugin| plugin.function(name))
    }
}
