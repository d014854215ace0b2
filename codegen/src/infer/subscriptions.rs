//! What sample subscriptions need, by the parsers that a broker would read them with.

use anyhow::{Context, Result, anyhow, bail, ensure};
use brokersmith_runtime::wiring::filter::{Expr, Language, MAX_LENGTH, Mistake};
use brokersmith_runtime::wiring::{Keys, SubscriptionRequest, sql, topics};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value as Json};

use super::needs::Needs;
use crate::rules::{self, Languages};

pub(super) fn from_lines(text: &str, needs: &mut Needs) -> Result<()> {
    // A lone `#` is the filter for everything, and no filter has more after one.
    let is_sample = |line: &str| !line.is_empty() && (line == "#" || !line.starts_with('#'));
    let samples =
        Vec::from_iter((1..).zip(text.lines().map(str::trim)).filter(|it| is_sample(it.1)));
    ensure!(!samples.is_empty(), "there is no subscription");
    let mistakes = Vec::from_iter(samples.into_iter().filter_map(|(number, sample)| {
        from_sample(sample, needs).err().map(|why| format!("line {number}: {why:#}"))
    }));
    ensure!(mistakes.is_empty(), "{}", mistakes.join("\n"));
    Ok(())
}

/// An MQTT topic filter, the URL of a stream, or the request of `subscription.check`.
pub(super) fn from_sample(sample: &str, needs: &mut Needs) -> Result<()> {
    let by = format!("`{}`", shortened(sample));
    let (transport, pairs) = match sample.split_once("/v1/events?") {
        Some((_, query)) => ("http", query.split('&').map(parameter).collect::<Result<_>>()?),
        None if sample.starts_with('{') => ("mqtt", members(sample)?),
        None => ("mqtt", vec![("topic".to_owned(), sample.to_owned())]),
    };
    // A URL may hold a token.
    let by = if transport == "http" { "a stream over HTTP".to_owned() } else { by };
    needs.feature(transport, format!("the transport of {by}"));
    needs.note("Subscriptions do not show whether clients need `sessions` or `retained`.");

    let (mut filters, mut keys) = (Vec::new(), Vec::new());
    for (name, value) in &pairs {
        match (&**name, &**value) {
            ("topic", filter) => filters.push(filter),
            ("qos", "0") | ("token" | "after", _) => {}
            ("qos", "1" | "2") => needs.feature("qos", format!("{by} asks for QoS {value}")),
            ("qos", _) => bail!("`qos` is 0, 1 or 2"),
            ("format", "cloudevents") => needs.feature(value, format!("{by} asks for them")),
            ("mailbox", _) => keys.push(("notify", "pull")),
            key => keys.push(key),
        }
    }
    ensure!(!filters.is_empty(), "a subscription needs a `topic`");
    for filter in filters {
        let wanted = SubscriptionRequest::parse(filter, &keys)
            .map_err(|why| anyhow!("{}", why.message()))?;
        from_wanted(&wanted, &by, needs)?;
    }
    Ok(())
}

fn shortened(text: &str) -> String {
    if text.chars().count() > 60 { format!("{text:.59}…") } else { text.to_owned() }
}

fn parameter(pair: &str) -> Result<(String, String)> {
    let (name, value) = pair.split_once('=').context("each parameter is NAME=VALUE")?;
    let spaced = if name == "topic" { value.to_owned() } else { value.replace('+', " ") };
    Ok((name.to_owned(), percent_decode_str(&spaced).decode_utf8()?.into_owned()))
}

fn members(json: &str) -> Result<Vec<(String, String)>> {
    let object: Map<_, _> = serde_json::from_str(json).context("it is no JSON object")?;
    let text = |value: Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    Ok(object.into_iter().filter(|it| !it.1.is_null()).map(|it| (it.0, text(it.1))).collect())
}

fn from_wanted(wanted: &SubscriptionRequest, by: &str, needs: &mut Needs) -> Result<()> {
    if !topics::is_name(wanted.topic) {
        needs.feature("topic", format!("{by} has a wildcard"));
    }
    if !wanted.share.is_empty() {
        needs.feature("shared", format!("{by} is shared"));
    }
    if wanted.topic.starts_with("$SYS/") {
        needs.feature("metrics", format!("{by} asks for them"));
    }
    if let Some(command) = wanted.topic.strip_prefix("$reply/") {
        // Every product has the commands that no feature provides.
        _ = needs.provider("command", command, format!("{by} awaits its reply"));
    }
    let named = from_where(&wanted.keys, by, needs)?;
    let notify = named.as_deref().or(wanted.keys.notify()).unwrap_or(Keys::DEFAULT_NOTIFY);
    let policy = notify.split('(').next().unwrap_or_default().trim();
    needs.provider("policy", policy, format!("the policy of {by}"))?;
    if notify.contains('(') && rules::reads_payload(&in_key("notify", notify, sql::parse(notify))?)
    {
        needs.feature("json", format!("the policy of {by} reads a field of the payload"));
    }
    Ok(())
}

/// Gives the policy, if the `where` names one.
fn from_where(keys: &Keys, by: &str, needs: &mut Needs) -> Result<Option<String>> {
    let Some(text) = keys.expression() else { return Ok(None) };
    ensure!(text.len() <= MAX_LENGTH, "`where` is longer than {MAX_LENGTH} bytes");
    let dialect = keys.dialect().unwrap_or(Keys::DEFAULT_DIALECT).to_ascii_lowercase();
    needs.provider("language", &dialect, format!("the language of {by}"))?;
    let Some(parsed) = Languages::default().parse(&dialect, text) else { return Ok(None) };
    let parsed = in_key("where", text, parsed)?;
    in_key("where", text, rules::try_out(needs.model, &parsed.expr))?;
    for node in parsed.expr.nodes() {
        if let Expr::Call(call) = node {
            // The others are parts of an operator, as `absent` is, or come with an extension.
            _ = needs.provider("operator", &call.name, format!("{by} calls `{}`", call.name));
        }
    }
    if rules::reads_payload(&parsed.expr) {
        needs.feature("json", format!("{by} reads a field of the payload"));
    }
    Ok(parsed.notify)
}

fn in_key<T>(key: &str, text: &str, read: Result<T, Mistake>) -> Result<T> {
    read.or_else(|mistake| bail!("in `{key}`: {}", mistake.in_text(text)))
}
