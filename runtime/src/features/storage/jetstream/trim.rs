//! Removes from the log what nobody has yet to read.
//!
//! All before the oldest unread event goes at once. What lies between unread events goes by topic
//! filters, each as wide as the readers allow, since a purge costs the server a pass over the log.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::mem;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::task::yield_now;
use tokio::time::Instant;

use super::api::{Api, Outcome, State};
use super::places::Place;
use super::readers::{AT_ONCE, Reader};
use super::streams::{self, LOG, in_log};
use crate::types::topics;

/// Publishers may be waiting, so the next round goes on with what this leaves.
const TIME_FOR_TOPICS: Duration = Duration::from_secs(5);

/// So many of a subscription's events stand for the size of all.
const SAMPLES: u64 = 8;

/// The events that one subscription has yet to read.
pub(super) struct Unread<'a> {
    /// Its position among the readers.
    pub reader: usize,
    pub place: &'a Place,
    /// The sequence number of the first.
    first: u64,
}

/// The topics in the log, and how many events each has.
pub(super) type Topics = HashMap<String, u64>;

/// What the log must keep.
pub(super) struct Needs<'a> {
    pub unread: Vec<Unread<'a>>,
    /// The last event before the readers were looked for. It stays, with all that follows: a
    /// subscription that is new since may need those, and not every server can empty a stream
    /// without losing what arrives meanwhile.
    end: u64,
}

impl<'a> Needs<'a> {
    /// `before` is the log's state from before the `readers` were looked for.
    pub async fn of(api: &Api, readers: &'a [Reader], before: &State) -> Outcome<Self> {
        let places =
            readers.iter().enumerate().flat_map(|(at, it)| it.iter().map(move |p| (at, p)));
        let look = async |(reader, place): (usize, &'a Place)| {
            let first = api.next(LOG, &in_log(&place.filter), place.after).await?;
            let first = first.filter(|first| first.sequence <= before.last);
            Outcome::Ok(first.map(|first| Unread { reader, place, first: first.sequence }))
        };
        let behind = stream::iter(places.filter(|(_, place)| place.after < before.last));
        let all: Vec<_> = behind.map(look).buffer_unordered(AT_ONCE).try_collect().await?;
        api.state(LOG).await?.check_follows(before)?;
        Ok(Self { unread: all.into_iter().flatten().collect(), end: before.last })
    }

    /// Nobody needs an event that matches `filter` and is before this sequence number.
    pub fn first_on(&self, filter: &str) -> u64 {
        let on_it = self.unread.iter().filter(|it| topics::overlap(&it.place.filter, filter));
        on_it.map(|it| it.first).fold(self.end, u64::min)
    }

    /// A wide filter that matches `topic`, and of which as much can go as of that.
    fn widen(&self, topic: &str) -> (String, u64) {
        let (mut levels, first) = (Vec::from_iter(topics::levels(topic)), self.first_on(topic));
        for position in 0..levels.len() {
            let own = mem::replace(&mut levels[position], "+");
            if self.first_on(&levels.join("/")) < first {
                levels[position] = own;
            }
        }
        (levels.join("/"), first)
    }

    /// Removes what lies between the unread events, on the fullest topics first. If time runs out,
    /// `done` has the topics that the next call passes over unless they have changed.
    pub async fn trim_topics(&self, api: &Api, done: &mut Topics) -> Outcome<()> {
        let mut rest = Vec::from_iter(topics_in_log(api).await?);
        rest.retain(|(topic, count)| done.get(topic) != Some(count));
        rest.sort_unstable_by_key(|(_, count)| Reverse(*count));
        let until = Instant::now() + TIME_FOR_TOPICS;
        while let Some((topic, _)) = rest.first() {
            if until < Instant::now() {
                return Ok(());
            }
            let (filter, first) = self.widen(topic);
            if api.next(LOG, &in_log(&filter), 0).await?.is_some_and(|it| it.sequence < first) {
                api.purge(LOG, &streams::to_purge_in_log(&filter), Some(first)).await?;
            }
            // More can go of the filter's other topics, unless the same subscription keeps them.
            let is_keeping =
                |it: &&Unread| it.first == first && topics::matches(&it.place.filter, topic);
            let kept = self.unread.iter().find(is_keeping).map_or("#", |it| &it.place.filter);
            let is_done = |topic: &str| [&filter, kept].iter().all(|it| topics::matches(it, topic));
            done.extend(rest.extract_if(.., |(topic, _)| is_done(topic)));
        }
        done.clear();
        Ok(())
    }

    /// About how many bytes wait for each reader that may have `least`. A server counts only the
    /// messages of a subject, so their size is sampled.
    pub async fn backlogs(&self, api: &Api, least: u64) -> Outcome<HashMap<usize, u64>> {
        let topics = topics_in_log(api).await?;
        let (mut counts, mut bytes) = (HashMap::default(), HashMap::default());
        let mut sizes = HashMap::default();
        for Unread { reader, place: Place { filter, .. }, first } in &self.unread {
            let count: u64 = *counts.entry(filter).or_insert_with(|| {
                if !topics::has_wildcards(filter) {
                    return topics.get(filter).copied().unwrap_or_default();
                }
                topics.iter().filter(|it| topics::matches(filter, it.0)).map(|it| it.1).sum()
            });
            let count = count.min(self.end - first + 1);
            // A reader may have several such subscriptions, but each matters little.
            if count * api.0.max_payload() as u64 >= least / 4 {
                let size = match sizes.entry(filter) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => *new.insert(self.mean_size(api, filter, *first).await?),
                };
                *bytes.entry(*reader).or_default() += count * size;
            }
            yield_now().await;
        }
        Ok(bytes)
    }

    async fn mean_size(&self, api: &Api, filter: &str, first: u64) -> Outcome<u64> {
        let (subject, step) = (in_log(filter), (self.end - first) / SAMPLES + 1);
        let (mut from, mut count, mut bytes) = (first, 0, 0);
        while from <= self.end
            && let Some(event) = api.next(LOG, &subject, from - 1).await?
        {
            (count, bytes) = (count + 1, bytes + streams::size_in_log(&subject, &event.body));
            from = event.sequence + step;
        }
        Ok(bytes / count.max(1))
    }
}

async fn topics_in_log(api: &Api) -> Outcome<Topics> {
    let subjects = api.subjects(LOG, &in_log("#")).await?.into_iter();
    Ok(subjects.filter_map(|(it, count)| Some((streams::topic_in_log(&it)?, count))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::topics::tests::{random_filter, random_topic};

    fn place(filter: &str) -> Place {
        Place { owner: String::new(), filter: filter.to_owned(), after: 0 }
    }

    fn needs(places: &[Place]) -> Needs<'_> {
        let unread = |(place, first)| Unread { reader: 0, place, first };
        Needs { unread: places.iter().zip(1..).map(unread).collect(), end: 100 }
    }

    #[test]
    fn a_purge_is_wide_and_spares_every_unread_event() {
        let fleet = ["fleet/3/command", "fleet/+/alarm"].map(place);
        assert_eq!(needs(&fleet).widen("fleet/7/position"), ("+/+/position".to_owned(), 100));
        assert_eq!(needs(&fleet).widen("fleet/7/alarm"), ("+/+/alarm".to_owned(), 2));
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let places = [(); 3].map(|()| place(&random_filter(&mut rng)));
            let [topic, other] = [(); 2].map(|()| random_topic(&mut rng));
            if topics::is_system(&topic) || topics::is_system(&other) {
                continue;
            }
            let needs = needs(&places);
            let (filter, before) = needs.widen(&topic);
            assert!(topics::matches(&filter, &topic), "{filter} for {topic}");
            for unread in needs.unread.iter().filter(|it| topics::matches(&it.place.filter, &other))
            {
                assert!(before <= unread.first || !topics::matches(&filter, &other), "{filter}");
            }
        }
    }
}
