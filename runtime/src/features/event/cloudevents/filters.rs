//! The MQTT binding, as filters on the message path.

use super::attributes::{Attributes, DATA_CONTENT_TYPE, SPEC_VERSION, invalid};
use super::document::Document;
use super::media_type::{self, STRUCTURED};
use super::unwrapping::Unwrapping;
use super::write;
use crate::plugin::{
    Context, Env, Feature, InputFilter, Lifecycle, OutputFilter, Service, Session, Verdict,
};
use crate::types::event::{Event, Identity, PropertiesBuf, Property, SharedEvent};
use crate::types::json_text::from_first_bracket;
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::Time;

/// On the way in, it checks a CloudEvent and makes its attributes properties. On the way out, it
/// puts one into structured mode for a receiver that would lose them.
#[derive(Default)]
pub struct Cloudevents {
    last: Option<Conversion>,
}

/// Kept for the rest of a turn, so that all receivers of an event share one copy.
struct Conversion {
    binary: SharedEvent,
    structured: SharedEvent,
    at: Time,
}

impl Feature for Cloudevents {
    fn new((): &(), env: &mut Env) -> Result<Self, StartError> {
        env.dialects.wrap_formats("cloudevents", Unwrapping);
        Ok(Self::default())
    }
}

impl Service for Cloudevents {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, _: &mut Context<'_>) {
        if matches!(event, Lifecycle::Tick) {
            self.last = None;
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.last.as_ref().map(|last| last.at.next())
    }
}

impl InputFilter for Cloudevents {
    fn inbound(&mut self, event: &Event<'_>, _: &mut Context<'_>) -> Result<Verdict, Refusal> {
        let properties = event.properties();
        if properties.as_bytes().is_empty() {
            // MQTT 3.1.1 cannot say what a payload is, so one that is not valid is something else.
            // Nor can it be told of a flaw, so those that filters read past are let in.
            let structured = mentions_version(event.payload()).then(|| {
                let mut repaired = String::new();
                admit_structured(event, &Document::parse_flawed(event.payload(), &mut repaired)?)
            });
            Ok(structured.and_then(Result::ok).unwrap_or(Verdict::Pass))
        } else if media_type::is(properties, STRUCTURED) {
            if event.clears_retained() {
                return Ok(Verdict::Pass);
            }
            admit_structured(event, &Document::parse(event.payload())?)
        } else if properties.named(SPEC_VERSION).is_some() {
            admit_binary(event)
        } else {
            Ok(Verdict::Pass)
        }
    }
}

impl OutputFilter for Cloudevents {
    #[inline]
    fn outbound(&mut self, event: &Event<'_>, _: &Identity, cx: &mut Context<'_>) -> Verdict {
        if cx.receiver().is_none_or(Session::takes_properties)
            || event.property(SPEC_VERSION).is_none()
            || media_type::is(event.properties(), STRUCTURED)
        {
            return Verdict::Pass;
        }
        let binary = event.share();
        if self.last.as_ref().is_none_or(|last| last.binary.address() != binary.address()) {
            let at = cx.now();
            self.last =
                to_structured(event).map(|structured| Conversion { binary, structured, at });
        }
        self.last.as_ref().map_or(Verdict::Pass, |last| Verdict::Replace(last.structured.clone()))
    }
}

/// Spares nearly all other payloads the parser.
fn mentions_version(payload: &[u8]) -> bool {
    from_first_bracket(payload).is_some_and(|json| json.starts_with(b"{"))
        && match str::from_utf8(payload) {
            Ok(text) => text.contains(SPEC_VERSION),
            Err(_) => String::from_utf8_lossy(payload).contains(SPEC_VERSION),
        }
}

/// The document decides: a property with the name of one of its attributes gives way.
fn admit_structured(event: &Event<'_>, document: &Document<'_>) -> Result<Verdict, Refusal> {
    let (mut attributes, data) = (document.attributes()?, document.data()?);
    if let (None, Some(implied)) = (attributes.get(DATA_CONTENT_TYPE), data.media_type) {
        attributes.add(DATA_CONTENT_TYPE.into(), implied)?;
    }
    let mut properties = PropertiesBuf::default();
    if event.properties().content_type().is_none() {
        properties.push(Property::ContentType(STRUCTURED));
    }
    attributes.append_to(&mut properties);
    for property in event.properties() {
        if !matches!(property, Property::Named(name, _) if attributes.get(name).is_some()) {
            properties.push(property);
        }
    }
    Ok(Verdict::Replace(remade(event, &properties, event.payload())))
}

/// The content type is an attribute too, and filters see only named properties.
fn admit_binary(event: &Event<'_>) -> Result<Verdict, Refusal> {
    let mut attributes = Attributes::of(event.properties())?;
    match (event.properties().content_type(), attributes.get(DATA_CONTENT_TYPE)) {
        (Some(media_type), None) => {
            attributes.add(DATA_CONTENT_TYPE.into(), media_type.into())?;
            let mut properties = PropertiesBuf::default();
            let added = Property::Named(DATA_CONTENT_TYPE, media_type);
            event.properties().chain([added]).for_each(|property| _ = properties.push(property));
            Ok(Verdict::Replace(remade(event, &properties, event.payload())))
        }
        (Some(media_type), Some(attribute)) if !media_type::agree(media_type, attribute) => {
            Err(invalid("`datacontenttype` is not its content type"))
        }
        _ => Ok(Verdict::Pass),
    }
}

/// It keeps its named properties, which a policy may go by.
fn to_structured(event: &Event<'_>) -> Option<SharedEvent> {
    let mut json = String::new();
    write::from_binary(&mut json, event).then(|| {
        let mut properties = PropertiesBuf::default();
        let kept = event.properties().filter(|it| !matches!(it, Property::ContentType(_)));
        kept.chain([Property::ContentType(STRUCTURED)]).for_each(|it| _ = properties.push(it));
        remade(event, &properties, json.as_bytes())
    })
}

fn remade(event: &Event<'_>, properties: &PropertiesBuf, payload: &[u8]) -> SharedEvent {
    Event::new(event.topic(), properties.view(), payload, event.publisher(), *event.envelope())
        .share()
}
