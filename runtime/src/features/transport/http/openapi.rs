//! The OpenAPI 3.1 document of the routes that this product has.

use super::client::Client;
use super::command::METRICS;
use crate::types::json_text::quoted;
use crate::types::registry::{Capability, Kind, Registry};

const TEXT: &str = r#"{"type":"string"}"#;
const OBJECT: &str = r#"{"type":"object"}"#;
const PROBLEM: &str = r##""default":{"$ref":"#/components/responses/Problem"}"##;
const COMPONENTS: &str = r##""responses":{
"Problem":{"description":"The request is refused.",
"content":{"application/problem+json":{"schema":{"$ref":"#/components/schemas/Problem"}}}},
"CommandError":{"description":"The command has failed, or the request is refused.","content":{
"application/json":{"schema":{"$ref":"#/components/schemas/CommandError"}},
"application/problem+json":{"schema":{"$ref":"#/components/schemas/Problem"}}}}},
"schemas":{
"Event":{"type":"object","required":["topic","properties"],"properties":{"topic":{"type":"string"},
"properties":{"type":"object","additionalProperties":{"type":"string"}},"data":{},
"data_base64":{"type":"string","contentEncoding":"base64"},
"subscriptions":{"type":"array","items":{"type":"integer"}}}},
"Problem":{"type":"object","required":["title","status","detail"],"properties":{
"type":{"type":"string"},"title":{"type":"string"},"status":{"type":"integer"},
"detail":{"type":"string"},"refused":{"type":"array","items":{"type":"integer"}}}},
"CommandError":{"type":"object","required":["error"],"properties":{"error":{"type":"object",
"required":["code","message"],"properties":{"message":{"type":"string"},
"code":{"enum":["invalid","unavailable","not-authorized","limit","failed"]}}}}}}"##;

pub(super) fn document(client: &Client) -> String {
    let (registry, has_cloud_events) = (client.registry, client.site.binding.is_some());
    let mut paths = vec![subscribe(client, has_cloud_events), publish(registry, has_cloud_events)];
    paths.extend(registry.names(Kind::Command).map(command));
    if registry.provides(Kind::Command, METRICS) {
        paths.push(page("/metrics", "metrics", "Metrics for Prometheus.", "text/plain", ""));
    }
    let (json, open) = ("application/json", r#""security":[],"#);
    paths.push(page("/healthz", "health", "The broker is serving.", json, open));
    paths.push(page("/v1/openapi.json", "openapi", "This document.", json, ""));

    let schemes = security_schemes(client);
    let declared = joined(schemes.iter().map(|(name, scheme)| format!(r#""{name}":{scheme}"#)));
    let (title, version) = (quoted(registry.product), quoted(registry.version));
    format!(
        r#"{{"openapi":"3.1.0","info":{{"title":{title},"version":{version}}},
"servers":[{{"url":"/"}}],"security":{},"paths":{{{}}},
"components":{{"securitySchemes":{{{declared}}},{COMPONENTS}}}}}"#,
        security(schemes.iter().map(|(name, _)| *name).filter(|name| *name != "token")),
        joined(paths),
    )
}

fn security_schemes(client: &Client) -> Vec<(&'static str, &'static str)> {
    let has_logins = client.site.has_authenticator.get();
    let has_tls = client.registry.features.contains(&"tls");
    let all = [
        (has_logins, "basic", r#"{"type":"http","scheme":"basic"}"#),
        (has_logins, "bearer", r#"{"type":"http","scheme":"bearer"}"#),
        (has_logins, "token", r#"{"type":"apiKey","in":"query","name":"token"}"#),
        (has_tls, "certificate", r#"{"type":"mutualTLS"}"#),
    ];
    let present = all.into_iter().filter(|(is_present, ..)| *is_present);
    present.map(|(_, name, scheme)| (name, scheme)).collect()
}

/// Any one of `schemes`, or none, since settings decide whether a client must prove who it is.
fn security<'a>(schemes: impl Iterator<Item = &'a str>) -> String {
    let each = schemes.map(|name| format!(r#"{{"{name}":[]}}"#));
    format!("[{}]", joined(each.chain(["{}".to_owned()])))
}

fn subscribe(client: &Client, has_cloud_events: bool) -> String {
    let registry = client.registry;
    let topics = r#"{"type":"array","items":{"type":"string"}}"#;
    let policies = registry.names(Kind::Policy).collect::<Vec<_>>().join(", ");
    let mut parameters = vec![
        parameter("query", "topic", topics, "A topic filter, for each subscription."),
        parameter("query", "notify", TEXT, &format!("A notification policy: {policies}.")),
    ];
    if registry.names(Kind::Language).next().is_some() {
        let languages =
            format!(r#"{{"enum":[{}]}}"#, joined(registry.names(Kind::Language).map(quoted)));
        parameters.push(parameter(
            "query",
            "where",
            TEXT,
            "A filter, or an operator over filters.",
        ));
        parameters.push(parameter("query", "dialect", &languages, "The language of `where`."));
    }
    let has_mailboxes = registry.provides(Kind::Command, "mailbox.poll");
    let has_history = registry.has(Capability::History);
    if has_mailboxes {
        parameters.push(parameter(
            "query",
            "mailbox",
            TEXT,
            "The mailbox to collect in, and to read.",
        ));
    }
    if has_history {
        let since = "Begins in the history: a duration, an RFC 3339 time, or an offset.";
        parameters.push(parameter("query", "since", TEXT, since));
    }
    if has_mailboxes || has_history {
        parameters.extend([
            parameter("header", "Last-Event-ID", TEXT, "Acknowledges, and resumes after this id."),
            parameter("query", "after", TEXT, "Stands in for `Last-Event-ID`."),
        ]);
    }
    if has_cloud_events {
        let formats = r#"{"enum":["cloudevents"]}"#;
        parameters.push(parameter("query", "format", formats, "Gives events as CloudEvents."));
    }
    format!(
        r#""/v1/events":{{"get":{{"operationId":"subscribe","summary":"Subscribes.",
"security":{},"parameters":[{}],"responses":{{"200":{{
"description":"Server-sent events. The data of each is an `Event`.",
"content":{{"text/event-stream":{{"schema":{TEXT}}}}}}},{PROBLEM}}}}}}}"#,
        security(security_schemes(client).iter().map(|(name, _)| *name)),
        joined(parameters),
    )
}

fn publish(registry: &Registry, has_cloud_events: bool) -> String {
    let mut parameters = vec![parameter("path", "topic", TEXT, "Its `/` may be escaped or not.")];
    if registry.has(Capability::RetainedMessages) {
        let switch = r#"{"type":"boolean"}"#;
        parameters.push(parameter("query", "retain", switch, "Keeps it for later subscribers."));
    }
    let mut content = vec![r#""*/*":{}"#];
    if has_cloud_events {
        content.push(r#""application/cloudevents+json":{"schema":{"type":"object"}}"#);
        content.push(
            r#""application/cloudevents-batch+json":{"schema":{"type":"array","items":{"type":"object"}}}"#,
        );
    }
    format!(
        r#""/v1/events/{{topic}}":{{"post":{{"operationId":"publish",
"summary":"Publishes the body. Each header `ce-NAME` is the property NAME.",
"parameters":[{}],"requestBody":{{"content":{{{}}}}},
"responses":{{"204":{{"description":"The broker has taken the event."}},{PROBLEM}}}}}}}"#,
        joined(parameters),
        content.join(","),
    )
}

fn command(name: &str) -> String {
    let content = format!(r#""content":{{"application/json":{{"schema":{OBJECT}}}}}"#);
    format!(
        r##"{}:{{"post":{{"operationId":{},"summary":{},"requestBody":{{{content}}},
"responses":{{"200":{{"description":"The reply.",{content}}},
"default":{{"$ref":"#/components/responses/CommandError"}}}}}}}}"##,
        quoted(&format!("/v1/commands/{name}")),
        quoted(&format!("command.{name}")),
        quoted(&format!("Runs the command `{name}`.")),
    )
}

fn page(path: &str, id: &str, description: &str, media_type: &str, members: &str) -> String {
    format!(
        r#""{path}":{{"get":{{"operationId":"{id}",{members}"responses":{{
"200":{{"description":"{description}","content":{{"{media_type}":{{}}}}}},{PROBLEM}}}}}}}"#
    )
}

fn parameter(place: &str, name: &str, schema: &str, description: &str) -> String {
    let (is_required, description) = (place == "path", quoted(description));
    format!(
        r#"{{"name":"{name}","in":"{place}","required":{is_required},"schema":{schema},
"description":{description}}}"#
    )
}

fn joined(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(",")
}
