//! Finds who has yet to read what of the log: sessions and mailboxes by their journals, whichever
//! broker holds those, and shared groups by their consumers.

use std::mem;
use std::time::Duration;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::api::{Api, Outcome, damage};
use super::contents::Contents;
use super::failure::{Code, Failure};
use super::journal::{self, Entries, JournalKey};
use super::places::{self, GROUPS, PLACES, Place};
use super::scan::{Scan, WORTH_A_SCAN};
use super::streams::{self, JOURNALS, LOG};
use crate::features::nats::connection::OWN;
use crate::features::nats::groups;
use crate::storage::StoreError;

/// So many requests are under way at once.
pub(super) const AT_ONCE: usize = 64;

/// The subscriptions of one session or mailbox, or the one of a group.
pub(super) type Reader = Vec<Place>;

/// What was found last time, so that only what is new in a journal is read.
#[derive(Default)]
pub(super) struct Readers {
    /// The places in each journal, and how far it has been read.
    journals: HashMap<JournalKey, (Contents, u64)>,
    /// The groups without a member: since when, and the description that their last use has left.
    unused: HashMap<String, (Instant, Value)>,
    /// The same by their positions among the readers, each with what the server says of it.
    memberless: Vec<(usize, String, Value)>,
    scan_budget: u64,
}

/// Where the brokers answer that have a connected member of a group.
pub(super) fn members_of(group: &str) -> String {
    format!("{OWN}.group.{group}")
}

impl Readers {
    pub fn new(scan_budget: u64) -> Self {
        Self { scan_budget, ..Self::default() }
    }

    /// All that there were before the call. It ends the groups that have been unused for `expiry`.
    pub async fn find(&mut self, api: &Api, expiry: Duration) -> Outcome<Vec<Reader>> {
        self.read_journals(api).await?;
        let journals = || self.journals.values().map(|(contents, _)| contents);
        let mut readers = Vec::from_iter(journals().map(places::all_in));
        let with_members =
            HashSet::from_iter(journals().flat_map(|it| it.records(GROUPS)).map(|it| it.value));

        let names = api.consumers(LOG).await?.into_iter().filter(|name| groups::is_name(name));
        let look = async |name: String| {
            let has_member = with_members.contains(name.as_bytes())
                || api.ask(members_of(&name), Bytes::new()).await.is_some();
            Outcome::Ok(describe(api, &name).await?.map(|info| (name, has_member, info)))
        };
        let groups: Vec<_> =
            stream::iter(names).map(look).buffer_unordered(AT_ONCE).try_collect().await?;
        let mut earlier = mem::take(&mut self.unused);
        self.memberless.clear();
        for (name, has_member, info) in groups.into_iter().flatten() {
            if !has_member && info["num_waiting"] == 0 {
                let last_use = info["config"]["description"].clone();
                let known = earlier.remove(&name).filter(|(_, then)| *then == last_use);
                let since = known.map_or_else(Instant::now, |(since, _)| since);
                if since.elapsed() >= expiry {
                    end_group(api, &name, &info, "has had no member for `jetstream.group-expiry`")
                        .await?;
                    continue;
                }
                self.memberless.push((readers.len(), name.clone(), info.clone()));
                self.unused.insert(name, (since, last_use));
            }
            readers.push(vec![place_of_group(&info).ok_or_else(damage)?]);
        }
        Ok(readers)
    }

    /// Ends the groups without a member that are `in_the_way`, by their positions among the readers
    /// last found, and says whether there were any. Nobody waits for their events, so they must not
    /// have a publisher refused.
    pub async fn end_memberless(
        &self,
        api: &Api,
        in_the_way: impl Fn(usize) -> bool,
    ) -> Outcome<bool> {
        let mut has_ended = false;
        for (_, name, info) in self.memberless.iter().filter(|(reader, ..)| in_the_way(*reader)) {
            end_group(api, name, info, "has no member, takes room that others need").await?;
            has_ended = true;
        }
        Ok(has_ended)
    }

    async fn read_journals(&mut self, api: &Api) -> Outcome<()> {
        // A purge is answered only by a leader that has applied all that was acknowledged before.
        api.purge(JOURNALS, &streams::journal_of("none"), None).await?;
        let before = api.state(JOURNALS).await?;
        let (journal_keys, mut known) =
            (journal::journal_keys(api).await?, mem::take(&mut self.journals));
        let unknown = journal_keys.iter().filter(|it| !known.contains_key(it)).count();
        let mut scan = match unknown >= WORTH_A_SCAN {
            true => Scan::run(api, self.scan_budget, None).await,
            false => Scan::default(),
        };
        let all = journal_keys.into_iter().map(|journal_key| {
            let (contents, mut new) = match known.remove(&journal_key) {
                Some((contents, end)) => (Some(contents), Entries::after(end)),
                None => (None, scan.take(&journal_key)),
            };
            async move {
                new.read_on(api, &journal_key, before.last).await?;
                let empty = || Contents::new(journal_key.clone(), 0);
                let mut contents = contents.filter(|_| !new.is_whole).unwrap_or_else(empty);
                contents.follow(&new.changes, &[PLACES, GROUPS]).ok_or_else(|| {
                    StoreError::Failed(format!("the journal {} is damaged", journal_key.0))
                })?;
                Outcome::Ok((journal_key, (contents, new.end)))
            }
        });
        self.journals = stream::iter(all).buffer_unordered(AT_ONCE).try_collect().await?;
        api.state(JOURNALS).await?.check_follows(&before)
    }
}

/// What the server says of a group's consumer, if that is still there.
async fn describe(api: &Api, name: &str) -> Outcome<Option<Value>> {
    let mut info = match api.call(&format!("CONSUMER.INFO.{LOG}.{name}"), json!({})).await {
        Err(Failure::Refused(Code::NO_CONSUMER, _)) => return Ok(None),
        info => info?,
    };
    // With this the server would end the group though it has members that are away.
    if info["config"]["inactive_threshold"].as_u64() > Some(0) {
        info["config"]["inactive_threshold"] = 0.into();
        let request = json!({"stream_name": LOG, "config": info["config"]});
        api.call(&format!("CONSUMER.DURABLE.CREATE.{LOG}.{name}"), request).await?;
    }
    Ok(Some(info))
}

fn place_of_group(info: &Value) -> Option<Place> {
    // The floor is zero until the first acknowledgement. That nothing is pending proves little once
    // there has been a delivery: a new leader says so until it has loaded its state.
    let is_untouched = info["num_ack_pending"] == 0 && info["delivered"]["last_active"].is_null();
    let done = if is_untouched { "delivered" } else { "ack_floor" };
    let filter = info["config"]["filter_subject"].as_str().and_then(streams::filter_in_log);
    let filter = filter.unwrap_or_else(|| "#".to_owned());
    let owner = format!("a shared group on {filter:?}");
    Some(Place { owner, filter, after: info[done]["stream_seq"].as_u64()? })
}

async fn end_group(api: &Api, name: &str, info: &Value, why: &str) -> Outcome<()> {
    match api.call(&format!("CONSUMER.DELETE.{LOG}.{name}"), json!({})).await {
        Err(Failure::Refused(Code::NO_CONSUMER, _)) => return Ok(()),
        answer => answer?,
    };
    let left: u64 =
        ["num_pending", "num_ack_pending"].iter().flat_map(|it| info[it].as_u64()).sum();
    let Place { owner, .. } = place_of_group(info).ok_or_else(damage)?;
    log::warn!("{owner} {why}, and ends with {left} events");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_that_has_had_events_is_at_its_floor_though_none_seems_pending() {
        let mut info = json!({
            "num_ack_pending": 0, "delivered": {"stream_seq": 90}, "ack_floor": {"stream_seq": 7},
        });
        assert_eq!(place_of_group(&info).unwrap().after, 90);
        info["delivered"]["last_active"] = "2026-01-01T00:00:00Z".into();
        assert_eq!(place_of_group(&info).unwrap().after, 7);
    }
}
