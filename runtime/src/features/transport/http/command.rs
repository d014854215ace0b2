//! `POST /v1/commands/NAME`, and the commands that other routes run.

use bytes::Bytes;
use hyper::StatusCode;
use hyper::body::Incoming;

use super::body::read_body;
use super::caller::Caller;
use super::client::Client;
use super::problem::{Problem, status_of};
use super::response::{self, JSON, Response};
use super::text;
use crate::types::json_text::{Object, read_string, write_string};
use crate::types::refusal::{Cause, Refusal};
use crate::types::registry::Kind;

/// The command behind `/metrics`.
pub(super) const METRICS: &str = "metrics.read";
/// The kernel takes no more, so no more is read.
const MAX_REQUEST_SIZE: u64 = 1 << 20;

pub(super) async fn serve(
    client: &Client,
    caller: &Caller,
    name: &str,
    body: Incoming,
) -> Result<Response, Problem> {
    let name = text::decoded("the command's name", name)?;
    let limits = [
        (client.site.settings.max_body_size, "`http.max-body-size`"),
        (MAX_REQUEST_SIZE, "the limit for a command"),
    ];
    let request = read_body(client, caller, body, limits[0].min(limits[1])).await?;
    let reply = if may_wait(&request) {
        client.site.unless_stopping(run(caller, &name, request)).await??
    } else {
        run(caller, &name, request).await?
    };
    let status = match error_in(&reply).map(|refusal| refusal.cause()) {
        None => StatusCode::OK,
        Some(Cause::Unavailable) if !client.registry.provides(Kind::Command, &name) => {
            StatusCode::NOT_FOUND
        }
        Some(cause) => status_of(cause),
    };
    Ok(response::whole(status, JSON, reply))
}

pub(super) async fn metrics(caller: &Caller) -> Result<Response, Problem> {
    let reply = ask(caller, METRICS, r#"{"format":"prometheus"}"#.to_owned()).await?;
    let text = Object::parse(&reply).ok().and_then(|reply| read_string(reply.get("text")?));
    let text = text.ok_or_else(|| Refusal::failed("the metrics have no `text`"))?;
    Ok(response::whole(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text.into()))
}

/// Runs a command for the broker's own purposes, so that an error reply is a refusal.
pub(super) async fn ask(caller: &Caller, name: &str, request: String) -> Result<String, Refusal> {
    let reply = run(caller, name, request.into()).await?;
    error_in(&reply).map_or(Ok(reply), Err)
}

/// A JSON object of strings, and then `others`, which is JSON text that begins with a comma.
pub(super) fn request<'a>(
    strings: impl IntoIterator<Item = (&'a str, &'a str)>,
    others: &str,
) -> String {
    let mut json = String::new();
    for (name, value) in strings {
        json.extend([if json.is_empty() { "{\"" } else { ",\"" }, name, "\":"]);
        write_string(&mut json, value);
    }
    json + others + "}"
}

async fn run(caller: &Caller, name: &str, request: Bytes) -> Result<String, Refusal> {
    let reply = caller.run(name, request).await?;
    Ok(String::from_utf8_lossy(reply.view().payload()).into_owned())
}

fn may_wait(request: &[u8]) -> bool {
    let request = str::from_utf8(request).ok().and_then(|text| Object::parse(text).ok());
    request.is_some_and(|request| request.get("wait").is_some())
}

/// The refusal that a reply stands for, if it is an error.
fn error_in(reply: &str) -> Option<Refusal> {
    let error = Object::parse(Object::parse(reply).ok()?.get("error")?).ok()?;
    let (code, message) = (read_string(error.get("code")?)?, read_string(error.get("message")?)?);
    let causes =
        [Cause::Invalid, Cause::Unavailable, Cause::NotAuthorized, Cause::Limit, Cause::Failed];
    let cause = causes.into_iter().find(|cause| cause.code() == code)?;
    Some(Refusal::new(cause, message.into_owned()))
}
