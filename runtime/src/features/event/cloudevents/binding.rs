//! The HTTP binding: binary, structured and batch modes, all of which become binary mode.

use super::attributes::{self, SPEC_VERSION};
use super::document::{Document, text_of};
use super::media_type::{self, STRUCTURED};
use super::{Cloudevents, write};
use crate::features::http::{Binding, Http, Message};
use crate::plugin::Extends;
use crate::types::event::{Event, PropertiesBuf, Property};
use crate::types::json_text::is_value;
use crate::types::json_text::scanner::Scanner;
use crate::types::refusal::Refusal;

const BATCH: &str = "application/cloudevents-batch+json";
/// All the events of a batch may wait for their answers at once.
const MAX_BATCH: usize = 10_000;

/// How HTTP reads and writes CloudEvents.
pub const BINDING: Binding = Binding { unpack, write: write_event };

/// Has HTTP read CloudEvents from requests, and write them to streams.
impl Extends<Http> for Cloudevents {
    fn extend(&mut self, http: &mut Http) {
        http.binding = Some(BINDING);
    }
}

fn unpack(request: Message) -> Result<Vec<Message>, Refusal> {
    let properties = request.properties.view();
    if media_type::is(properties, BATCH) {
        return read_batch(&request.payload);
    }
    if media_type::is(properties, STRUCTURED) {
        return Ok(vec![read_structured(&request.payload)?]);
    }
    // The input filter checks the rest. It would pass over a name, which here is a mistake.
    if properties.named(SPEC_VERSION).is_some() {
        for property in properties {
            if let Property::Named(name, _) = property {
                attributes::check_name(name)?;
            }
        }
    }
    Ok(vec![request])
}

fn read_structured(json: &[u8]) -> Result<Message, Refusal> {
    let document = Document::parse(json)?;
    let (attributes, data) = (document.attributes()?, document.data()?);
    let mut properties = PropertiesBuf::default();
    if let Some(media_type) = &data.media_type {
        // It would pass for an event in structured mode, and take this one's place.
        if media_type::agree(media_type, STRUCTURED) {
            return Err(attributes::invalid("its data cannot be another CloudEvent"));
        }
        properties.push(Property::ContentType(media_type));
    }
    attributes.append_to(&mut properties);
    Ok(Message { properties, payload: data.bytes.into_owned().into() })
}

fn read_batch(json: &[u8]) -> Result<Vec<Message>, Refusal> {
    let elements = text_of(json).and_then(elements_of).map_err(|at| {
        Refusal::invalid(format!("a batch of CloudEvents must be a JSON array: see byte {at}"))
    })?;
    if elements.len() > MAX_BATCH {
        return Err(Refusal::invalid(format!("a batch has at most {MAX_BATCH} events")));
    }
    let read = |(position, json): (usize, &str)| {
        read_structured(json.as_bytes())
            .map_err(|why| Refusal::invalid(format!("event {position} of the batch is {why}")))
    };
    elements.into_iter().enumerate().map(read).collect()
}

/// The JSON text of an array's elements, of which it keeps one more than a batch may have.
fn elements_of(json: &str) -> Result<Vec<&str>, usize> {
    let (mut scanner, mut elements) = (Scanner::new(json), Vec::new());
    let read = scanner.array(|scanner| {
        let start = scanner.offset();
        scanner.skip_value(0)?;
        if elements.len() <= MAX_BATCH {
            elements.push(scanner.since(start));
        }
        Some(())
    });
    match (read, scanner.peek()) {
        (Some(()), None) => Ok(elements),
        _ => Err(scanner.offset()),
    }
}

fn write_event(out: &mut String, event: &Event<'_>) -> bool {
    if !media_type::is(event.properties(), STRUCTURED) {
        return write::from_binary(out, event);
    }
    let json = text_of(event.payload()).ok().filter(|json| is_value(json));
    json.inspect(|json| write::on_one_line(out, json)).is_some()
}
