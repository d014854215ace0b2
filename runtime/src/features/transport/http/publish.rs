//! `POST /v1/events/TOPIC`.

use std::borrow::Cow;

use hyper::body::Incoming;
use hyper::{HeaderMap, header};
use tokio::task::spawn_blocking;

use super::body::read_body;
use super::caller::Caller;
use super::calls::Publication;
use super::client::Client;
use super::listener::mount_topic;
use super::problem::Problem;
use super::response::{self, Response};
use super::text::{self, Query};
use super::{Binding, Message};
use crate::types::event::{PropertiesBuf, Property};
use crate::types::refusal::Refusal;
use crate::types::topics;

pub(super) const PARAMETERS: &[&str] = &["retain"];

/// A larger body is taken apart on another thread, so that the loop does not wait for it.
const MAX_UNPACKED_HERE: usize = 256 << 10;

pub(super) async fn serve(
    client: &Client,
    caller: &Caller,
    topic: &str,
    query: &Query,
    headers: &HeaderMap,
    body: Incoming,
) -> Result<Response, Problem> {
    let (topic, properties) = (read_topic(topic)?, read_properties(headers)?);
    let topic = mount_topic(topic, &caller.link().identity);
    let retain = match query.get("retain") {
        None | Some("false") => false,
        Some("true") => true,
        Some(_) => return Err(Problem::invalid("`retain` must be `true` or `false`")),
    };
    let limit = (client.site.settings.max_body_size, "`http.max-body-size`");
    let payload = read_body(client, caller, body, limit).await?;
    let message = Message { properties, payload };
    let messages = match client.site.binding {
        Some(binding) => unpack(binding, message).await?,
        None => vec![message],
    };
    let count = messages.len();
    let refused = caller.publish(Publication { topic, retain, messages: messages.into() }).await;
    problem_of(&refused, count).map_or_else(|| Ok(response::no_content()), Err)
}

async fn unpack(
    Binding { unpack, .. }: Binding,
    message: Message,
) -> Result<Vec<Message>, Refusal> {
    if message.payload.len() <= MAX_UNPACKED_HERE {
        return unpack(message);
    }
    let unpacked = spawn_blocking(move || unpack(message)).await;
    unpacked.unwrap_or_else(|_| Err(Refusal::failed("the body could not be read")))
}

fn read_topic(escaped: &str) -> Result<String, Problem> {
    let topic = text::decoded("the topic", escaped)?;
    if !topics::is_publishable(&topic) {
        return Err(Problem::invalid(topics::NOT_PUBLISHABLE));
    }
    if topic.starts_with("$cmd/") {
        return Err(Problem::invalid("a command is no event: send it to `/v1/commands/NAME`"));
    }
    Ok(topic)
}

fn read_properties(headers: &HeaderMap) -> Result<PropertiesBuf, Problem> {
    let mut properties = PropertiesBuf::default();
    if let Some(media_type) = headers.get(header::CONTENT_TYPE) {
        let media_type = text::checked("`Content-Type`", media_type.as_bytes())?;
        properties.push(Property::ContentType(media_type));
    }
    for (header, value) in headers {
        let Some(name) = header.as_str().strip_prefix("ce-") else { continue };
        let what = format!("the header `{:.100}`", header.as_str());
        let name = text::checked(&what, name.as_bytes())?;
        properties.push(Property::Named(name, &text::decoded(&what, unquoted(value.as_bytes()))?));
    }
    Ok(properties)
}

/// The content of a value that is one quoted string, or else the value.
fn unquoted(value: &[u8]) -> Cow<'_, [u8]> {
    let [b'"', quoted @ .., b'"'] = value else { return value.into() };
    let (mut content, mut bytes) = (Vec::new(), quoted.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => content.extend(bytes.next()),
            b'"' => return value.into(),
            _ => content.push(*byte),
        }
    }
    content.into()
}

/// The status is that of the first refusal. The other events of a batch have been published.
fn problem_of(refused: &[(usize, Refusal)], count: usize) -> Option<Problem> {
    let mut problem = Problem::from(refused.first()?.1.clone());
    if count > 1 {
        let summary = format!("{} of the {count} events were refused, the first", refused.len());
        problem.detail = format!("{summary} since {}", problem.detail);
        problem.refused = refused.iter().map(|(position, _)| *position).collect();
    }
    Some(problem)
}
