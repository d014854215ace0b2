//! `GET /v1/events`: all that happens before the response begins.

use std::rc::Rc;

use hyper::HeaderMap;

use super::caller::Caller;
use super::calls::Subscriptions;
use super::client::Client;
use super::command;
use super::feed::Style;
use super::listener::mount_subscriptions;
use super::mailbox::{self, Follower};
use super::problem::Problem;
use super::response::{self, Response};
use super::since;
use super::stream::EventStream;
use super::text::{self, Query};
use crate::types::refusal::Refusal;

pub(super) const PARAMETERS: &[&str] =
    &["topic", "where", "dialect", "notify", "since", "mailbox", "after", "format", "token"];
const KEYS: [&str; 4] = ["where", "dialect", "notify", "since"];

pub(super) async fn serve(
    client: &Client,
    caller: Caller,
    query: &Query,
    headers: &HeaderMap,
) -> Result<Response, Problem> {
    let mut subscriptions = read_subscriptions(query)?;
    let mailbox = read_mailbox(query, &subscriptions)?;
    // A browser that reconnects repeats its URL, so the header is the later of the two.
    let last_id = text::header(headers, "last-event-id").or(query.get("after"));
    let last_id = last_id.filter(|id| !id.is_empty());
    let has_since = since::is_given(&subscriptions);
    match (&mailbox, has_since) {
        (None, true) => since::resume(&mut subscriptions, last_id)?,
        (None, false) if query.get("after").is_some() => {
            return Err(Problem::invalid(
                "`after` needs a mailbox or `since`, as only their events have ids",
            ));
        }
        _ => {}
    }
    caller.link().feed.has_since = has_since;
    caller.link().feed.style = read_style(client, query, mailbox.is_some())?;
    if mailbox.is_some() && subscriptions.topics.len() > 1 {
        check_each(&caller, &subscriptions).await?;
    }
    mount_subscriptions(&mut subscriptions.topics, &caller.link().identity);
    caller.subscribe(subscriptions).await?;

    let caller = Rc::new(caller);
    let mut follower = None;
    if let Some(name) = mailbox {
        follower = Some(Follower::begin(Rc::clone(&caller), name, last_id).await?);
    }
    // A broker that drains is waiting for this request, and would not notice it become a stream.
    client.site.check_serving()?;
    Ok(response::stream(EventStream::new(client, caller, follower)))
}

fn read_subscriptions(query: &Query) -> Result<Subscriptions, Problem> {
    let topics: Vec<_> = query.all("topic").map(str::to_owned).collect();
    let given = KEYS.into_iter().filter_map(|key| Some((key, query.get(key)?.to_owned())));
    let mut keys: Vec<_> = given.collect();
    if topics.is_empty() && (query.get("mailbox").is_none() || !keys.is_empty()) {
        return Err(Problem::invalid("the request needs a `topic`, in which `#` is written %23"));
    }
    let mut seen = foldhash::HashSet::default();
    if let Some(again) = topics.iter().find(|topic| !seen.insert(*topic)) {
        return Err(Problem::invalid(format!("the topic `{again:.100}` is given twice")));
    }
    if let (Some(name), None) = (query.get("mailbox"), query.get("notify")) {
        keys.push(("notify", mailbox::policy_for(name)));
    }
    Ok(Subscriptions { topics, keys })
}

/// The one mailbox that the request names, in whichever way.
fn read_mailbox(query: &Query, subscriptions: &Subscriptions) -> Result<Option<String>, Problem> {
    let mut policies: Vec<_> = query.all("notify").map(str::to_owned).collect();
    for topic in &subscriptions.topics {
        let pairs = text::split_subscription(topic).0.split('&');
        for (key, value) in pairs.filter_map(|pair| pair.split_once('=')) {
            if key.trim_ascii().eq_ignore_ascii_case("notify") {
                policies.push(text::decoded("`notify`", value)?);
            }
        }
    }
    let mut found = query.get("mailbox").map(str::to_owned);
    for name in policies.iter().filter_map(|policy| mailbox::named_in(policy)) {
        let name = name?;
        if *found.get_or_insert_with(|| name.clone()) != name {
            return Err(Problem::invalid("a stream reads one mailbox, since it has one last id"));
        }
    }
    Ok(found)
}

fn read_style(client: &Client, query: &Query, has_mailbox: bool) -> Result<Style, Problem> {
    match (query.get("format"), client.site.binding) {
        (None, _) if query.all("topic").count() > 1 => Ok(Style::Numbered),
        (None, _) => Ok(Style::Plain),
        (Some("cloudevents"), Some(_)) if has_mailbox => Err(Problem::invalid(
            "a mailbox takes no `format`: its events have their attributes as `properties`",
        )),
        (Some("cloudevents"), Some(binding)) => {
            client.site.has_streamed_cloud_events.set(true);
            Ok(Style::CloudEvents(binding.write))
        }
        (Some("cloudevents"), None) => Err(Problem::invalid(
            "this broker has no CloudEvents: add the feature `cloudevents` to its product file",
        )),
        (Some(_), _) => Err(Problem::invalid("the only `format` is `cloudevents`")),
    }
}

/// A mailbox's subscriptions outlive the request, so a mistake in the last must be found before
/// the first is made.
async fn check_each(caller: &Caller, subscriptions: &Subscriptions) -> Result<(), Refusal> {
    for topic in &subscriptions.topics {
        let keys = subscriptions.keys.iter().map(|(name, value)| (*name, &**value));
        let request = command::request(keys.chain([("topic", &**topic)]), "");
        command::ask(caller, "subscription.check", request).await?;
    }
    Ok(())
}
