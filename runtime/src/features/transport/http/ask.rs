//! Runs a command in the kernel, and reads its reply.

use bytes::Bytes;

use super::caller::Caller;
use crate::types::json_text::{Object, read_string, write_string};
use crate::types::refusal::{Cause, Refusal};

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

pub(super) async fn run(caller: &Caller, name: &str, request: Bytes) -> Result<String, Refusal> {
    let reply = caller.run(name, request).await?;
    Ok(String::from_utf8_lossy(reply.view().payload()).into_owned())
}

/// The refusal that a reply stands for, if it is an error.
pub(super) fn error_in(reply: &str) -> Option<Refusal> {
    let error = Object::parse(Object::parse(reply).ok()?.get("error")?).ok()?;
    let (code, message) = (read_string(error.get("code")?)?, read_string(error.get("message")?)?);
    let causes =
        [Cause::Invalid, Cause::Unavailable, Cause::NotAuthorized, Cause::Limit, Cause::Failed];
    let cause = causes.into_iter().find(|cause| cause.code() == code)?;
    Some(Refusal::new(cause, message.into_owned()))
}
