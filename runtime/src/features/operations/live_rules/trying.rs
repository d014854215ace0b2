//! `rule.try`: what a rule would have published for some events, in their own time.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Keys;
use crate::features::common::request::{event_json, to_json};
use crate::features::common::rules::Trial;
use crate::plugin::Reply;
use crate::types::event::{Envelope, Event, PropertiesBuf, Property, SharedEvent};
use crate::types::json_text::read_string;
use crate::types::refusal::Refusal;
use crate::types::time::Time;
use crate::types::topics;

const MOST_SHOWN: usize = 100;

#[derive(Deserialize)]
pub(super) struct Request<'a> {
    #[serde(borrow)]
    rule: &'a RawValue,
    events: &'a RawValue,
}

/// An event as `history.read` gives it.
#[derive(Deserialize)]
struct Past<'a> {
    time: u64,
    topic: String,
    #[serde(default)]
    properties: std::collections::BTreeMap<String, String>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    data_base64: Option<String>,
}

#[derive(Serialize)]
struct Published {
    time: u64,
    event: Box<RawValue>,
}

#[derive(Serialize)]
struct Outcome {
    count: usize,
    published: Vec<Published>,
}

impl Past<'_> {
    fn event(&self) -> Result<SharedEvent, Refusal> {
        let (mut properties, json) =
            (PropertiesBuf::default(), self.data.map_or("", RawValue::get));
        self.properties
            .iter()
            .for_each(|(name, text)| _ = properties.push(Property::Named(name, text)));
        let bytes = self.data_base64.as_ref().map(|it| BASE64_STANDARD.decode(it)).transpose();
        let bytes =
            bytes.map_err(|_| Refusal::invalid("in `events`: `data_base64` is not Base64"))?;
        let text = read_string(json).unwrap_or(json.into());
        let payload = bytes.as_deref().unwrap_or(text.as_bytes());
        let (publisher, envelope) = (Rc::default(), Envelope::default());
        Ok(Event::new(&self.topic, properties.view(), payload, &publisher, envelope).share())
    }
}

pub(super) fn run(trial: &mut Trial, request: Request<'_>, now: Time) -> Reply {
    let invalid = |member| move |error| Refusal::invalid(format!("in `{member}`: {error}"));
    let keys: Keys = serde_json::from_str(request.rule.get()).map_err(invalid("rule"))?;
    let events: Vec<Past<'_>> =
        serde_json::from_str(request.events.get()).map_err(invalid("events"))?;
    let end = now.unix_millis();
    if !events.is_sorted_by_key(|it| it.time)
        || events.iter().any(|it| it.time > end || !topics::is_name(&it.topic))
    {
        return Err(Refusal::invalid(
            "`events` are of the past, in order, and have no wildcard in a topic",
        ));
    }
    let live = keys.read("the rule".into()).map_err(Refusal::invalid)?;
    trial.load(vec![(live.label, live.rule)]).map_err(Refusal::invalid)?;
    // The broker's time differs from the wall clock's by an offset.
    let at = |time: u64| Time::from_millis(now.as_millis().saturating_sub(end - time));
    for past in &events {
        trial.publish(at(past.time), &past.event()?);
    }
    let all = trial.finish(now);
    let latest = all.iter().rev().take(MOST_SHOWN);
    let published = latest
        .map(|(time, it)| Published { time: time.unix_millis(), event: event_json(&it.view()) });
    Ok(to_json(&Outcome { count: all.len(), published: published.collect() }))
}
