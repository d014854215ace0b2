//! Asking for a subscription.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::driver::{Handle, SubscriptionRequest};
use super::local_operator::LocalOperator;
use super::since::Since;
use super::subscription::Decoder;
use super::{Any, Client, Delivery, Error, Message, Pending, QoS, Receipt, Subscription, has};
use crate::events::{Filter, TypedEvent};
use crate::plugin::derive::{Function, MakeFunction, MakeOperator};

impl<P> Client<P> {
    /// Subscribes to a topic filter, at QoS 0 unless told otherwise.
    pub fn subscribe(&self, topic: impl Into<String>) -> Subscribe<Message, P> {
        self.subscribe_with(topic.into(), Box::new(|message, _| Some(Ok(message))))
    }

    /// Subscribes to the events of type `E`, and of every type that extends it.
    pub fn subscribe_to<E: TypedEvent>(&self) -> Subscribe<E, P>
    where
        P: has::Wildcards,
    {
        self.subscribe_with(family_of::<E>(), Box::new(|message, _| Some(message.json())))
    }

    /// Subscribes to those of them that meet a [`filter!`](crate::filter!). The broker is sent the
    /// parts that it can judge, and the whole runs here.
    pub fn subscribe_where<E: TypedEvent>(&self, filter: Filter<E>) -> Subscribe<E, P>
    where
        P: has::Wildcards + has::Tree + has::Json,
    {
        let tree = filter.tree().map(str::to_owned);
        let (is_strict, gap) = (filter.is_strict(), filter.gap());
        let decoder = move |message: Message, _: &mut Receipt| {
            message.json().map(|event| filter.matches(&event).then_some(event)).transpose()
        };
        let mut subscribe = self.subscribe_with(family_of::<E>(), Box::new(decoder));
        let is_sent = tree.is_none_or(|tree| subscribe.request.prefilter(tree));
        let gap = gap.or((!is_sent).then_some("its tree is too long for a subscription"));
        subscribe.request.strict_gap = gap.filter(|_| is_strict);
        subscribe
    }

    fn subscribe_with<T>(&self, topic: String, decoder: Decoder<T>) -> Subscribe<T, P> {
        Subscribe {
            handle: Arc::clone(&self.handle),
            request: SubscriptionRequest {
                topic,
                wants_retained: true,
                ..SubscriptionRequest::default()
            },
            decoder,
            buffer: 1024,
            operator: LocalOperator::default(),
            product: PhantomData,
        }
    }
}

fn family_of<E: TypedEvent>() -> String {
    [E::TOPIC, "/#"].concat()
}

/// A subscription to ask for. Awaiting it gives the [`Subscription`], once the broker has agreed.
#[must_use = "nothing is subscribed to until this is awaited"]
pub struct Subscribe<T = Message, P = Any> {
    handle: Arc<Handle>,
    request: SubscriptionRequest,
    decoder: Decoder<T>,
    buffer: usize,
    operator: LocalOperator,
    product: PhantomData<fn() -> P>,
}

impl<P> Subscribe<Message, P> {
    /// Sets its `where`, in `sql`: a filter, or an operator over filters.
    pub fn filter(mut self, expression: impl Into<String>) -> Self
    where
        P: has::Sql,
    {
        (self.request.dialect, self.request.expression) = (None, Some(expression.into()));
        self
    }

    /// Sets its `dialect`, and its `where` in that language.
    pub fn filter_in(mut self, dialect: impl Into<String>, expression: impl Into<String>) -> Self
    where
        P: has::Languages,
    {
        self.request.dialect = Some(dialect.into());
        self.request.expression = Some(expression.into());
        self
    }
}

impl<T, P> Subscribe<T, P> {
    /// Sets the highest QoS at which events are delivered.
    pub fn qos(mut self, qos: QoS) -> Self
    where
        P: has::Qos,
    {
        self.request.qos = qos;
        self
    }

    /// Sets its `notify`: the call of a notification policy.
    pub fn notify(mut self, policy: impl Into<String>) -> Self
    where
        P: has::Policies,
    {
        self.request.notify = Some(policy.into());
        self
    }

    /// Begins in the broker's history: a duration before now such as `"1h"`, a time of RFC 3339, or
    /// just after an event's [offset](Message::offset). If the broker forgets the session, the
    /// client goes on after the last event that has arrived.
    ///
    /// It asks for QoS 1 at least, so that the broker sends no faster than the stream is read.
    pub fn since(mut self, start: impl ToString) -> Self
    where
        P: has::History,
    {
        self.request.since = Some(Arc::new(Since::new(start.to_string())));
        self.request.qos = self.request.qos.max(QoS::AtLeastOnce);
        self
    }

    /// Joins a shared group, of which one member gets each event.
    pub fn group(mut self, name: impl Into<String>) -> Self
    where
        P: has::Shared,
    {
        self.request.group = Some(name.into());
        self
    }

    /// Leaves it to the application to acknowledge each event, once it has dealt with it. The
    /// stream gives [`Delivery`]s. Call it after `filter` or `filter_in`.
    ///
    /// An event that `filter!` passes over, or that gives [`Error::Payload`], is acknowledged
    /// without the application.
    pub fn manual_ack(self) -> Subscribe<Delivery<T>, P>
    where
        T: 'static,
        P: has::Qos,
    {
        let Self { handle, request, decoder, buffer, operator, product } = self;
        let decoder: Decoder<Delivery<T>> = Box::new(move |message, receipt| {
            let item = decoder(message, receipt)?;
            Some(item.map(|event| Delivery { event, receipt: receipt.hand_over() }))
        });
        Subscribe { handle, request, decoder, buffer, operator, product }
    }

    /// How many unread events the stream holds before it drops those at QoS 0: 1,024 by default,
    /// and at least one.
    pub fn buffer(mut self, events: usize) -> Self {
        self.buffer = events.max(1);
        self
    }

    /// Runs an operator or filter, written in `sql`, in this process, on what the broker delivers.
    /// The product needs no feature for it. It reads JSON, and has a thread of its own.
    pub fn at_subscriber(mut self, expression: impl Into<String>) -> Self {
        self.operator.expression = Some(expression.into());
        self
    }

    /// Lets [`at_subscriber`](Self::at_subscriber) call an operator that derives `Plugin`. It has
    /// its default settings, and no services.
    pub fn with_operator<O: MakeOperator>(mut self) -> Self {
        self.operator.add_operator::<O>();
        self
    }

    /// As [`with_operator`](Self::with_operator), for a function.
    pub fn with_function<F: Function + MakeFunction>(mut self) -> Self {
        self.operator.add_function::<F>();
        self
    }
}

impl<T: 'static, P> IntoFuture for Subscribe<T, P> {
    type Output = Result<Subscription<T>, Error>;
    type IntoFuture = Pending<Subscription<T>>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { handle, request, decoder, buffer, operator, .. } = self;
        Box::pin(async move {
            request.check()?;
            let mut subscription = Subscription::new(handle, request, operator, decoder, buffer);
            subscription.activate().await?;
            Ok(subscription)
        })
    }
}

impl<T, P> fmt::Debug for Subscribe<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscribe").field("request", &self.request).finish_non_exhaustive()
    }
}
