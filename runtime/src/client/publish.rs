//! Publishing.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::check::{check_text, check_topic};
use super::driver::{Handle, Request};
use super::message::Outgoing;
use super::{Any, Client, Error, Pending, QoS, has, options};
use crate::events::TypedEvent;
use crate::types::event::Property;

impl<P> Client<P> {
    /// Publishes `payload` on `topic`, at QoS 0 unless told otherwise.
    pub fn publish(&self, topic: impl Into<String>, payload: impl Into<Vec<u8>>) -> Publish<P> {
        let event = Outgoing::new(topic.into(), payload.into());
        let checked = check_topic(&event.topic);
        Publish { handle: Arc::clone(&self.handle), event, checked, product: PhantomData }
    }

    /// Publishes `event` as JSON, on the topic of its type.
    pub fn publish_event<E: TypedEvent>(&self, event: &E) -> Publish<P> {
        let topic = event.topic();
        let mut publish =
            self.publish(topic.as_deref().unwrap_or(E::TOPIC), []).content_type("application/json");
        if let Err(error) = topic {
            publish.checked = Err(Error::invalid(error.to_string()));
        } else if let Err(error) = serde_json::to_writer(&mut publish.event.payload, event) {
            publish.checked = Err(Error::invalid(format!("`{}` has no JSON: {error}", E::NAME)));
        }
        publish
    }
}

/// An event to publish, which is sent when this is awaited.
///
/// At QoS 1 and 2 that ends when the broker has acknowledged or refused it, however many
/// connections that takes. At QoS 0 it ends when a connection has taken it.
#[must_use = "nothing is published until this is awaited"]
pub struct Publish<P = Any> {
    handle: Arc<Handle>,
    event: Outgoing,
    /// The first mistake in it.
    checked: Result<(), Error>,
    product: PhantomData<fn() -> P>,
}

impl<P> Publish<P> {
    /// Sets its QoS.
    pub fn qos(mut self, qos: QoS) -> Self
    where
        P: has::Qos,
    {
        self.event.qos = qos;
        self
    }

    /// Has it kept for later subscribers. An empty payload clears what is kept.
    pub fn retain(mut self) -> Self
    where
        P: has::Retained,
    {
        self.event.retain = true;
        self
    }

    /// Has the broker drop it if its delivery has not begun after `span`, in whole seconds.
    pub fn expires_after(mut self, span: Duration) -> Self {
        self.event.expiry = Some(options::seconds(span));
        self
    }

    /// Adds a property. A name may repeat.
    pub fn property(self, name: &str, value: &str) -> Self {
        let checked = check_text("a property", name).and(check_text("a property", value));
        self.with(Property::Named(name, value), checked)
    }

    /// Gives its payload's media type.
    pub fn content_type(self, content_type: &str) -> Self {
        self.with(Property::ContentType(content_type), check_text("a content type", content_type))
    }

    /// Says where a reply is wanted.
    pub fn response_topic(self, topic: &str) -> Self {
        self.with(Property::ResponseTopic(topic), check_topic(topic))
    }

    /// Gives what a reply should carry back.
    pub fn correlation_data(self, data: &[u8]) -> Self {
        self.with(Property::CorrelationData(data), Ok(()))
    }

    /// Adds `new`, in place of an earlier one if MQTT allows only one of its kind.
    fn with(mut self, new: Property<'_>, checked: Result<(), Error>) -> Self {
        use std::mem::{discriminant, take};
        if !matches!(new, Property::Named(..)) {
            let earlier = take(&mut self.event.properties);
            for kept in earlier.view().filter(|old| discriminant(old) != discriminant(&new)) {
                self.event.properties.push(kept);
            }
        }
        self.checked = self.checked.and(checked);
        if !self.event.properties.push(new) && self.checked.is_ok() {
            self.checked = Err(Error::invalid("a property has at most 65,535 bytes"));
        }
        self
    }
}

impl<P> IntoFuture for Publish<P> {
    type Output = Result<(), Error>;
    type IntoFuture = Pending<()>;

    fn into_future(self) -> Pending<()> {
        let Self { handle, event, checked, .. } = self;
        Box::pin(async move {
            checked?;
            let permit = handle.acquire(&handle.publishes).await?;
            handle.request(|responder| Request::Publish(event, responder.holding(permit))).await
        })
    }
}

impl<P> fmt::Debug for Publish<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publish").field("topic", &self.event.topic).finish_non_exhaustive()
    }
}
