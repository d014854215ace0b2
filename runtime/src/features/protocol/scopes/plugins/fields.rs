//! The mappings of fields. A name means what it does in a filter.

use std::borrow::Cow;
use std::rc::Rc;

use brokersmith_macros::Plugin;

use super::payload;
use crate::features::common::SESSION_SCOPE;
use crate::features::scopes::boundary::with_properties;
use crate::plugin::Verdict;
use crate::plugin::derive::Mapping;
use crate::query::filter::{Argument, Expr, Field, Format, Mistake, Reader, Source, Step, Value};
use crate::query::operator::json::write_value;
use crate::query::operator::{Arguments, Extractor, FromArgument};
use crate::types::event::{Event, SharedEvent};
use crate::types::json_text::{quoted, read_string};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

const MAX_STEPS: usize = 32;

/// A field that a mapping changes.
struct Target {
    source: Source,
    path: Vec<Box<str>>,
    /// The product's, which may read more than JSON.
    formats: Rc<dyn Format>,
}

/// Where a field is, or is to be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Payload,
    Property,
}

impl FromArgument for Target {
    fn read(argument: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        let formats = Rc::clone(call.format());
        let name = |step: &Step| {
            if let Step::Name(name) = step { Some(name.as_str().into()) } else { None }
        };
        let target = match &argument.value {
            Expr::Field(field)
                if matches!(field.source, Source::Any | Source::Data | Source::Property) =>
            {
                let path = field.path.iter().map(name).collect::<Option<Vec<_>>>();
                path.map(|path| Self { source: field.source, path, formats })
                    .filter(|_| field.of_step == 0)
            }
            _ => None,
        };
        let target = target.filter(|it| {
            (1..=MAX_STEPS).contains(&it.path.len()) && it.property() != Some(SESSION_SCOPE)
        });
        target.ok_or_else(|| {
            Mistake::new(argument.at, "expected a field such as `a.b` or `$properties.a`")
        })
    }
}

impl Target {
    fn property(&self) -> Option<&str> {
        match (self.source, &self.path[..]) {
            (Source::Any | Source::Property, [name]) => Some(name),
            _ => None,
        }
    }

    /// The payload, if that is an object in which the field could be. It is an error if the field
    /// could be in any other kind of payload.
    fn object_in<'a>(&self, event: &Event<'a>) -> Result<Option<Cow<'a, str>>, Refusal> {
        let is_property = self.source == Source::Property;
        // A CloudEvent's properties are copies of what its payload says.
        let is_attribute = || self.property().is_some_and(|name| event.property(name).is_some());
        if payload::is_cloudevent(event)
            && !event.clears_retained()
            && (!is_property || is_attribute())
        {
            return Err(payload::out_of_reach(payload::WHOLE_CLOUDEVENT));
        }
        if is_property {
            return Ok(None);
        }
        let object = payload::object_in(event)?;
        match &object {
            Some(json) => payload::check_reach(json, &self.path)?,
            None if self.is_read_in(event) => return Err(payload::out_of_reach("it is no JSON")),
            None => {}
        }
        Ok(object)
    }

    /// Whether a filter would find it in the payload. An extension's format may find it in a word.
    fn is_read_in(&self, event: &Event<'_>) -> bool {
        let mut reader = Reader::default();
        reader.add(&Field::new(Source::Data, self.path.iter().map(|name| Step::from(&**name))));
        !reader.read(event, &*self.formats, Time::default()).present().is_empty()
    }

    /// Where the event has it, and its value as JSON.
    fn get(&self, event: &Event<'_>) -> Result<Option<(Part, String)>, Refusal> {
        let object = self.object_in(event)?;
        let in_payload = object.as_deref().and_then(|json| payload::get(json, &self.path));
        let property = || self.property().and_then(|name| event.property(name));
        let found = in_payload.map(|json| (Part::Payload, json.to_owned()));
        Ok(found.or_else(|| property().map(|text| (Part::Property, quoted(text)))))
    }

    /// The event without it, be it in the payload, among the properties or both.
    fn remove(&self, event: &Event<'_>) -> Result<SharedEvent, Refusal> {
        let rest = with_properties(event, |name| Some(name) == self.property(), []);
        let json = match self.object_in(event)? {
            // A repeated name may hide it from `get`, and not from every reader.
            Some(json) if payload::get(&json, &self.path[..1]).is_some() => {
                payload::put(&json, &self.path, None)
            }
            Some(Cow::Owned(repaired)) => Some(repaired),
            _ => None,
        };
        Ok(json.map_or(rest.clone(), |json| with_payload(&rest.view(), &json)))
    }

    /// What crosses of an event in which [`get`](Self::get) has not found it. Another reader might,
    /// under a repeated name or in a flaw.
    fn without_traces(&self, event: &Event<'_>) -> Result<Verdict, Refusal> {
        let rest = self.remove(event)?;
        let is_same = rest.view().payload() == event.payload();
        Ok(if is_same { Verdict::Pass } else { Verdict::Replace(rest) })
    }

    /// The event with this JSON value for it. A plain name goes where it is `preferred`, and else
    /// wherever it can.
    fn set(&self, event: &Event<'_>, json: &str, preferred: Part) -> Result<SharedEvent, Refusal> {
        let as_property = self.property().filter(|_| preferred == Part::Property);
        let object = self.object_in(event)?.filter(|_| as_property.is_none());
        if let Some(new) = object.and_then(|old| payload::put(&old, &self.path, Some(json))) {
            return Ok(with_payload(event, &new));
        }
        let text = read_string(json).unwrap_or(json.into());
        let is_fit = |text: &str| text.len() <= usize::from(u16::MAX) && !text.contains('\0');
        match self.property() {
            Some(name) if is_fit(name) && is_fit(&text) => {
                Ok(with_properties(event, |other| other == name, [(name, &*text)]))
            }
            Some(_) => Err(Refusal::invalid("a property would be too long, or hold NUL")),
            None => Err(Refusal::invalid("its payload is no JSON object, and can take no field")),
        }
    }
}

fn with_payload(event: &Event<'_>, json: &str) -> SharedEvent {
    let (topic, properties) = (event.topic(), event.properties());
    Event::new(topic, properties, json.as_bytes(), event.publisher(), *event.envelope()).share()
}

fn json_of(value: &Value<'_>) -> String {
    let mut json = String::new();
    write_value(&mut json, value);
    json
}

/// Gives a field another name: `rename(t, temp)`.
#[derive(Plugin)]
#[plugin(mapping)]
pub struct Rename {
    #[plugin(argument)]
    from: Target,
    #[plugin(argument)]
    to: Target,
}

impl Mapping for Rename {
    fn map(&mut self, event: &Event<'_>, _: Time) -> Result<Verdict, Refusal> {
        let Some((part, json)) = self.from.get(event)? else {
            return self.from.without_traces(event);
        };
        self.to.set(&self.from.remove(event)?.view(), &json, part).map(Verdict::Replace)
    }

    fn keeps_topics(&self) -> bool {
        true
    }
}

/// Takes fields out: `drop(operator, debug.trace)`.
#[derive(Plugin)]
#[plugin(mapping, name = "drop", check = Self::check)]
pub struct Remove {
    #[plugin(argument)]
    fields: Vec<Target>,
}

impl Remove {
    fn check(&self) -> Result<(), &str> {
        if self.fields.is_empty() { Err("needs a field") } else { Ok(()) }
    }
}

impl Mapping for Remove {
    fn map(&mut self, event: &Event<'_>, _: Time) -> Result<Verdict, Refusal> {
        let without = |event: SharedEvent, field: &Target| field.remove(&event.view());
        self.fields.iter().try_fold(event.share(), without).map(Verdict::Replace)
    }

    fn keeps_topics(&self) -> bool {
        true
    }
}

/// Sets a field, unless the value is null: `add(unit, 'C')`.
#[derive(Plugin)]
#[plugin(mapping)]
pub struct Add {
    #[plugin(argument)]
    field: Target,
    #[plugin(argument)]
    value: Extractor,
}

impl Mapping for Add {
    fn map(&mut self, event: &Event<'_>, now: Time) -> Result<Verdict, Refusal> {
        match self.value.evaluate(event, now).value() {
            // It must stay empty.
            _ if event.clears_retained() => Ok(Verdict::Pass),
            // It may be null only because the payload cannot be read.
            Value::Null => self.field.object_in(event).map(|_| Verdict::Pass),
            value => self.field.set(event, &json_of(&value), Part::Payload).map(Verdict::Replace),
        }
    }

    fn keeps_topics(&self) -> bool {
        true
    }
}

/// Changes a field where there is one: `convert(temp, (temp - 32) / 1.8)`, `convert(id, to: 'text')`.
#[derive(Plugin)]
#[plugin(mapping, check = Self::check)]
pub struct Convert {
    #[plugin(argument)]
    field: Target,
    #[plugin(argument)]
    value: Option<Extractor>,
    #[plugin(key)]
    to: Option<String>,
}

impl Convert {
    fn check(&self) -> Result<(), &str> {
        match self.to.as_deref() {
            None if self.value.is_none() => Err("needs the new value, or `to:` and a type"),
            None | Some("number" | "integer" | "text" | "boolean") => Ok(()),
            Some(_) => Err("converts to 'number', 'integer', 'text' or 'boolean'"),
        }
    }
}

impl Mapping for Convert {
    fn map(&mut self, event: &Event<'_>, now: Time) -> Result<Verdict, Refusal> {
        let Some((part, old)) = self.field.get(event)? else {
            return self.field.without_traces(event);
        };
        // A failed sensor's reading has no unit, and must not keep back the rest of the event.
        if old == "null" {
            return self.field.set(event, &old, part).map(Verdict::Replace);
        }
        let new = self.value.as_mut().map_or(old, |it| json_of(&it.evaluate(event, now).value()));
        let new = Some(new).filter(|json| json != "null").and_then(|json| match &self.to {
            Some(to) => cast(&json, to),
            None => Some(json),
        });
        // To let it pass as it is would give a number the wrong unit.
        let name = self.field.path.join(".");
        let new = new.ok_or_else(|| Refusal::invalid(format!("`{name}` cannot be converted")))?;
        self.field.set(event, &new, part).map(Verdict::Replace)
    }

    fn keeps_topics(&self) -> bool {
        true
    }
}

/// A JSON value as one of another type.
fn cast(json: &str, to: &str) -> Option<String> {
    let text = read_string(json).unwrap_or(json.into());
    let value = Value::Untyped(&text);
    Some(match (to, value.to_number()) {
        ("text", _) => quoted(&text),
        ("boolean", Some(number)) => (number.as_f64()? != 0.0).to_string(),
        ("boolean", None) => value.as_bool()?.to_string(),
        ("integer", Some(Value::Float(real))) => format!("{:.0}", real.round() + 0.0),
        (_, Some(number)) => json_of(&number),
        (_, None) => u8::from(value.as_bool()?).to_string(),
    })
}
