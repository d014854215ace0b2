//! Whether the servers sync a write before they acknowledge it. By default they do so only every
//! two minutes, and they tell only those who may ask their system account.

use futures_util::StreamExt;
use serde_json::Value;
use tokio::time::timeout;

use super::api::{ANSWER_WITHIN, Api};

/// Each server answers with its JetStream configuration.
const QUESTION: &str = "$SYS.REQ.SERVER.PING.JSZ";
const ADVICE: &str = "a power cut of the servers can lose acknowledged events unless each has \
                      `jetstream { sync_interval: always }`, which takes nats-server 2.10";

/// With each purge of a stream, these forget what its consumers have yet to acknowledge.
const FORGETFUL_VERSIONS: [&str; 3] = ["2.9.12", "2.9.13", "2.9.14"];

/// Says in the log what the servers tell.
pub(super) async fn check(api: Api) {
    let version = api.0.server_info().version;
    if FORGETFUL_VERSIONS.contains(&version.as_str()) {
        log::error!(
            "jetstream: nats-server {version} can lose a shared group's events when the log is \
             trimmed; use 2.9.15 or later"
        );
    }
    let answers = ask(&api).await.unwrap_or_default();
    let storing = Vec::from_iter(answers.iter().filter(|it| it["data"]["disabled"] != true));
    let unsynced = storing.iter().filter(|it| it["data"]["config"]["sync_always"] != true);
    let unsynced = Vec::from_iter(unsynced.filter_map(|it| it["server"]["name"].as_str()));
    if storing.is_empty() {
        log::info!("jetstream: NATS does not tell this user when it syncs; {ADVICE}");
    } else if unsynced.is_empty() {
        log::info!("jetstream: NATS syncs each write");
    } else {
        log::warn!("jetstream: the servers {unsynced:?} acknowledge before they sync; {ADVICE}");
    }
}

async fn ask(api: &Api) -> Option<Vec<Value>> {
    let inbox = api.0.new_inbox();
    let mut replies = api.0.subscribe(inbox.clone()).await.ok()?;
    api.0.publish_with_reply(QUESTION, inbox, "{}".into()).await.ok()?;
    let mut answers = Vec::new();
    while let Ok(Some(reply)) = timeout(ANSWER_WITHIN, replies.next()).await {
        let Ok(answer) = serde_json::from_slice::<Value>(&reply.payload) else { break };
        answers.extend(answer["data"].is_object().then_some(answer));
    }
    Some(answers)
}
