//! Reading the `[[test]]` sections.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use brokersmith_runtime::wiring::{
    Envelope, Event, Identity, PropertiesBuf, Property, SharedEvent, parse_duration, topics,
};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value as Json;
use toml::Spanned;

pub(super) struct Case {
    pub name: String,
    pub line: usize,
    /// Each with its time from the start.
    pub events: Vec<(Duration, SharedEvent)>,
    pub expect: Vec<Expected>,
    pub until: Duration,
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    test: Vec<Spanned<Written>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    events: Vec<Spanned<Published>>,
    expect: Vec<Expected>,
    #[serde(default, deserialize_with = "duration")]
    until: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Published {
    #[serde(default, deserialize_with = "duration")]
    at: Option<Duration>,
    topic: String,
    payload: Option<Payload>,
    #[serde(default)]
    properties: BTreeMap<String, String>,
    #[serde(default)]
    client: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Expected {
    #[serde(default, deserialize_with = "duration")]
    pub at: Option<Duration>,
    pub topic: String,
    pub payload: Option<Payload>,
    pub retain: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Payload {
    Text(String),
    Json(Json),
}

fn duration<'a, D: Deserializer<'a>>(from: D) -> Result<Option<Duration>, D::Error> {
    parse_duration(&String::deserialize(from)?).map(Some).map_err(de::Error::custom)
}

/// An error begins with its line.
pub(super) fn read(text: &str) -> Result<Vec<Case>, String> {
    let line_at =
        |offset: usize| 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    let at_line = |offset, why: &str| format!("line {}: {why}", line_at(offset));
    let file: File = toml::from_str(text)
        .map_err(|error| at_line(error.span().map_or(0, |span| span.start), error.message()))?;
    let read = |written: Spanned<Written>| {
        let (start, Written { name, events: given, expect, until }) =
            (written.span().start, written.into_inner());
        let (mut events, mut now) = (Vec::new(), Duration::ZERO);
        for published in given {
            let refuse = |why| at_line(published.span().start, why);
            now = Some(published.get_ref().at.unwrap_or(now)).filter(|at| *at >= now).ok_or_else(
                || refuse("`at` counts from the start, and this is before the last event"),
            )?;
            events.push((now, published.get_ref().event().map_err(refuse)?));
        }
        let last = expect.iter().filter_map(|it| it.at).fold(now, Duration::max);
        if until.is_some_and(|until| until < last) {
            return Err(at_line(start, "`until` is before an event of this test"));
        }
        Ok(Case { name, line: line_at(start), events, expect, until: until.unwrap_or(last) })
    };
    file.test.into_iter().map(read).collect()
}

impl Published {
    fn event(&self) -> Result<SharedEvent, &'static str> {
        if !topics::is_name(&self.topic) {
            return Err("an event needs a topic without wildcards");
        }
        let mut properties = PropertiesBuf::default();
        if !self.properties.iter().all(|(name, text)| properties.push(Property::Named(name, text)))
        {
            return Err("a property is too long");
        }
        let payload = self.payload.as_ref().map(Payload::to_string).unwrap_or_default();
        if payload.contains("$__toml_private_datetime") {
            return Err("JSON has no dates, so put that in quotes");
        }
        let publisher = Rc::new(Identity::new(&self.client, None));
        Ok(Event::new(
            &self.topic,
            properties.view(),
            payload.as_bytes(),
            &publisher,
            Envelope::default(),
        )
        .share())
    }
}

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Json(json) => json.fmt(f),
        }
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.at.iter().try_for_each(|at| write!(f, "at {}s ", at.as_secs_f64()))?;
        write!(f, "on {:?}", self.topic)?;
        self.retain
            .iter()
            .try_for_each(|it| f.write_str(if *it { ", retained" } else { ", not retained" }))?;
        self.payload.iter().try_for_each(|payload| write!(f, ": {payload}"))
    }
}
