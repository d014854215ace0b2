//! `delivery.explain`.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::conditions::{self, Part};
use crate::features::common::request::{NamedProperties, to_json};
use crate::plugin::explanation::{Explanation, Step};
use crate::plugin::{Context, Gates};
use crate::query::filter::Format;
use crate::types::event::{Envelope, Event, Identity, QoS, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::json_text::read_string;
use crate::types::refusal::Refusal;
use crate::types::topics;

#[derive(Deserialize)]
pub(super) struct Request<'a> {
    publisher: String,
    user: Option<String>,
    topic: String,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    properties: Option<NamedProperties>,
    qos: Option<u8>,
    subscriber: String,
}

pub(super) struct Question {
    event: SharedEvent,
    /// The client id of the one who should get it.
    subscriber: String,
    /// Whether the publisher's id has been taken for its user.
    is_user_guessed: bool,
}

#[derive(Serialize)]
struct Answer {
    delivered: bool,
    steps: Vec<DetailedStep>,
}

#[derive(Serialize)]
struct DetailedStep {
    #[serde(flatten)]
    step: Step,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Part>,
}

impl Question {
    pub fn new(request: Request<'_>, caller: SessionId, cx: &Context<'_>) -> Result<Self, Refusal> {
        let Request { publisher, user, topic, data, properties, qos, subscriber } = request;
        if !topics::is_name(&topic) {
            return Err(Refusal::invalid("`topic` must be a topic, without a wildcard"));
        }
        let qos = QoS::from_level(qos.unwrap_or(1))
            .ok_or_else(|| Refusal::invalid("`qos` is 0, 1 or 2"))?;
        let is_user_guessed =
            cx.access().has_users() && user.is_none() && cx.find_session(&publisher).is_none();
        let identity = match (cx.find_session(&publisher), user.as_deref()) {
            (Some(session), None) => Rc::clone(cx.session(session).identity()),
            // Over HTTP and on many devices, the client id is the user's name.
            (None, None) => Rc::new(Identity::new(
                &publisher,
                Some(&*publisher).filter(|_| cx.access().has_users()),
            )),
            (_, Some(user)) => {
                Rc::new(Identity::new(&publisher, Some(user).filter(|it| !it.is_empty())))
            }
        };
        cx.log_act(
            caller,
            format_args!(
                "asks how an event on {:?} would get to {subscriber:?}",
                topics::shown(&topic)
            ),
        );
        let json = data.map_or("", RawValue::get);
        let (payload, properties) = (
            read_string(json).unwrap_or(json.into()),
            properties.map(|it| it.0).unwrap_or_default(),
        );
        let envelope = Envelope { qos, ..Envelope::default() };
        let event = Event::new(&topic, properties.view(), payload.as_bytes(), &identity, envelope);
        Ok(Self { event: event.share(), subscriber, is_user_guessed })
    }

    pub fn answer(
        self,
        format: &dyn Format,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> String {
        let Explanation { is_delivered, mut steps } =
            gates.explain(self.event, &self.subscriber, cx);
        if let Some(first) = steps.first_mut().filter(|_| self.is_user_guessed) {
            first.reason +=
                "; that user is a guess, since the publisher has no session: give `user`";
        }
        let detail = |step: Step| {
            let parts = step
                .tested
                .as_ref()
                .map(|(filter, event)| conditions::parts(filter, &event.view(), format, cx.now()));
            DetailedStep { parts: parts.unwrap_or_default(), step }
        };
        to_json(&Answer { delivered: is_delivered, steps: steps.into_iter().map(detail).collect() })
    }
}
