//! Which topics cross a bridge, at which QoS, and what they are called on the other side.

use std::borrow::Cow;

use super::settings::Settings;
use super::topic_line::{Direction, TopicLine};
use crate::types::event::QoS;
use crate::types::topics::{self, first_level, is_system};

/// The first levels under which this broker has no events, but commands and forms of subscription.
const NO_EVENTS: [&str; 4] = ["$cmd", "$reply", "$sub", "$share"];
const MAX_LENGTH: usize = u16::MAX as usize;

/// What `out`, `in` and `topics` come to, in that order.
#[derive(Default)]
pub(super) struct TopicMap {
    outgoing: Vec<Mapping>,
    incoming: Vec<Mapping>,
    /// `local-prefix` and `remote-prefix`.
    prefixes: (String, String),
}

/// A subscription that the bridge makes.
pub(super) type Wanted = (String, QoS);

/// One direction of one pattern.
struct Mapping {
    subscription: Wanted,
    from: Side,
    to: Side,
    /// `a/#` also matches `a`, which lacks the prefix `a/`. Mosquitto lets that cross whole.
    takes_parent: bool,
}

#[derive(Clone)]
struct Side {
    prefix: String,
    filter: String,
}

impl TopicMap {
    /// The error names the setting and its text.
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let Settings { local_prefix, remote_prefix, .. } = settings;
        let qos = QoS::from_level(settings.qos as u8).unwrap_or(QoS::ExactlyOnce);
        let prefixes = (local_prefix.clone(), remote_prefix.clone());
        let mut map = Self { prefixes, ..Self::default() };
        let lists = [("out", Direction::Out, &settings.out), ("in", Direction::In, &settings.r#in)];
        for (key, direction, patterns) in lists {
            for pattern in patterns {
                let line = TopicLine { pattern, direction, qos, local_prefix, remote_prefix };
                map.add(line, false).map_err(|why| format!("in `{key}`: {pattern:?}: {why}"))?;
            }
        }
        for text in &settings.topics {
            map.add_line(text).map_err(|why| format!("in `topics`: {text:?}: {why}"))?;
        }
        Ok(map)
    }

    /// Adds a text of `topics`. An error reads "expected …".
    pub fn add_line(&mut self, text: &str) -> Result<(), String> {
        self.add(TopicLine::parse(text)?, true)
    }

    fn add(&mut self, line: TopicLine<'_>, takes_parent: bool) -> Result<(), String> {
        let here = Side::new(line.local_prefix, line.pattern)?;
        let there = Side::new(line.remote_prefix, line.pattern)?;
        let shared = shared_filter(&there.filter);
        let subscription = |side: &Side| (side.filter.clone(), line.qos);
        if line.direction != Direction::In {
            if has_no_events(&here.filter) || shared.is_some() {
                let why = "expected topics that events have: none goes out from under `$cmd`, \
                           `$reply`, `$sub` or `$share`, nor to `$share`";
                return Err(why.into());
            }
            let (subscription, from, to) = (subscription(&here), here.clone(), there.clone());
            self.outgoing.push(Mapping { subscription, from, to, takes_parent });
        }
        if line.direction != Direction::Out {
            let subscription = subscription(&there);
            // The events of a shared subscription do not have its prefix, so they keep their topics.
            let (from, to) = match shared {
                Some(filter) => (Side::new("", filter)?, Side::new("", filter)?),
                None => (there, here),
            };
            if is_brokers_own(&to.filter) {
                let why = "expected a local prefix: nothing comes in under `$SYS`, `$cmd`, \
                           `$reply`, `$sub` or `$share`";
                return Err(why.into());
            }
            self.incoming.push(Mapping { subscription, from, to, takes_parent });
        }
        Ok(())
    }

    /// The subscriptions to make here. Where several match, the kernel sends one copy.
    pub fn local_subscriptions(&self) -> Vec<Wanted> {
        subscriptions(&self.outgoing)
    }

    /// Those to make there. One that another makes needless is left out, since some brokers send a
    /// copy for each filter that matches.
    pub fn remote_subscriptions(&self) -> Vec<Wanted> {
        let covers = |wide: &Wanted, narrow: &Wanted| {
            wide.1 >= narrow.1
                && is_system(&wide.0) == is_system(&narrow.0)
                && topics::covers(&wide.0, &narrow.0)
        };
        let mut widest = Vec::new();
        for wanted in subscriptions(&self.incoming) {
            if !widest.iter().any(|other| covers(other, &wanted)) {
                widest.retain(|other| !covers(&wanted, other));
                widest.push(wanted);
            }
        }
        widest
    }

    /// Whether events on this topic of this broker go out.
    pub fn goes_out(&self, topic: &str) -> bool {
        choose(&self.outgoing, topic).is_some()
    }

    /// Whether the bridge asks for events on this topic of the other broker.
    pub fn comes_in(&self, topic: &str) -> bool {
        choose(&self.incoming, topic).is_some()
    }

    /// What a topic of this broker is called there, if it can have a name there.
    pub fn to_remote<'t>(&self, topic: &'t str) -> Option<Cow<'t, str>> {
        if let Some(mapping) = choose(&self.outgoing, topic) {
            return mapping.apply(topic);
        }
        // It was queued under earlier settings.
        let (local, remote) = &self.prefixes;
        let rest = topic.strip_prefix(local)?;
        joined(remote, rest, is_system(remote) || rest == topic)
    }

    /// What a topic of the other broker is called here, if it is to come in.
    pub fn to_local<'t>(&self, topic: &'t str) -> Option<Cow<'t, str>> {
        choose(&self.incoming, topic)?.apply(topic).filter(|it| !is_brokers_own(it))
    }
}

impl Side {
    fn new(prefix: &str, pattern: &str) -> Result<Self, String> {
        let filter = [prefix, pattern].concat();
        if filter.len() > MAX_LENGTH {
            return Err("expected a topic filter of at most 65,535 bytes, with its prefix".into());
        }
        match topics::check_filter(&filter) {
            Ok(()) => Ok(Self { prefix: prefix.to_owned(), filter }),
            Err(why) if prefix.is_empty() => Err(format!("expected a topic filter: {why}")),
            Err(why) => Err(format!("expected prefix and pattern to make a topic filter: {why}")),
        }
    }
}

impl Mapping {
    fn apply<'t>(&self, topic: &'t str) -> Option<Cow<'t, str>> {
        let rest = topic.strip_prefix(&self.from.prefix).or(self.takes_parent.then_some(topic))?;
        // A leading wildcard stands for no `$` topic, on either side.
        joined(&self.to.prefix, rest, is_system(&self.to.filter))
    }
}

/// As in Mosquitto, the first that matches and has a prefix goes before any that has none.
fn choose<'m>(all: &'m [Mapping], topic: &str) -> Option<&'m Mapping> {
    let matching = all.iter().filter(|it| topics::matches(&it.from.filter, topic));
    matching.min_by_key(|it| it.from.prefix.is_empty() && it.to.prefix.is_empty())
}

/// A filter that is given twice has the later QoS, as it would after two subscriptions.
fn subscriptions(all: &[Mapping]) -> Vec<Wanted> {
    let mut distinct = Vec::<Wanted>::new();
    for Mapping { subscription, .. } in all {
        match distinct.iter_mut().find(|(filter, _)| *filter == subscription.0) {
            Some((_, qos)) => *qos = subscription.1,
            None => distinct.push(subscription.clone()),
        }
    }
    distinct
}

fn joined<'t>(prefix: &str, rest: &'t str, may_be_system: bool) -> Option<Cow<'t, str>> {
    let topic: Cow<'_, str> =
        if prefix.is_empty() { rest.into() } else { [prefix, rest].concat().into() };
    Some(topic)
        .filter(|it| (1..=MAX_LENGTH).contains(&it.len()) && (may_be_system || !is_system(it)))
}

/// The topic filter in `$share/GROUP/FILTER`.
pub(super) fn shared_filter(filter: &str) -> Option<&str> {
    first_level(filter.strip_prefix("$share/")?).1
}

/// Whether clients take an event on this topic for this broker's word, or it would run a command.
fn is_brokers_own(topic: &str) -> bool {
    first_level(topic).0 == "$SYS" || has_no_events(topic)
}

pub(super) fn has_no_events(topic: &str) -> bool {
    NO_EVENTS.contains(&first_level(topic).0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(lines: &[&str]) -> TopicMap {
        let topics = lines.iter().map(|it| it.to_string()).collect();
        TopicMap::new(&Settings { topics, ..Settings::default() }).unwrap()
    }

    #[test]
    fn a_topic_changes_its_prefix_both_ways() {
        for (line, here, there) in [
            ("shadow/# both 1 aws/ $aws/things/a/", "aws/shadow/get", "$aws/things/a/shadow/get"),
            ("$iothub/# both", "$iothub/twin", "$iothub/twin"),
            (r#""" both 0 a/b c"#, "a/b", "c"),
            ("temp/+ both 0 in_ out-", "in_temp/1", "out-temp/1"),
        ] {
            let map = map(&[line]);
            assert_eq!(map.to_remote(here).as_deref(), Some(there), "{line}");
            assert_eq!(map.to_local(there).as_deref(), Some(here), "{line}");
        }
        assert_eq!(map(&["# out 0 a/ b/"]).to_remote("a").as_deref(), Some("b/a"));
        assert_eq!(map(&[r#"t/# in 1 "" $share/g/"#]).to_local("t/1").as_deref(), Some("t/1"));
    }

    #[test]
    fn the_first_line_with_a_prefix_names_the_topic() {
        let map = map(&["# out", r#"a/# out 0 "" one/"#, r#"a/b out 0 "" two/"#]);
        assert_eq!(["a/b", "c"].map(|it| map.to_remote(it).unwrap()), ["one/a/b", "c"]);
    }

    #[test]
    fn a_leading_wildcard_stands_for_no_dollar_topic() {
        assert_eq!(map(&["# in"]).to_local("$aws/a"), None);
        assert_eq!(map(&[r#"# in 0 "" site/"#]).to_local("site/$aws/a"), None);
        assert_eq!(map(&["# out 0 site/"]).to_remote("site/$cmd/describe"), None);
    }

    #[test]
    fn no_line_leads_into_the_brokers_own_topics() {
        for line in [
            "$SYS/# in",
            "$SYS/broker/connection/+/state both",
            "# in 0 $cmd/",
            "ply/# in 0 $re a",
            r#""" in 0 $sub/x y"#,
            "t in 0 $share/g/",
            "$share/g/$cmd/# in",
            "$reply/# out",
            r#"t out 0 "" $share/g/"#,
        ] {
            assert!(TopicMap::default().add_line(line).is_err(), "{line}");
        }
        assert_eq!(map(&["$SYS/# in 0 hub/"]).to_local("$SYS/a").as_deref(), Some("hub/$SYS/a"));
    }

    #[test]
    fn a_filter_is_left_out_only_if_another_brings_all_of_it_as_safely() {
        let map = map(&["a in 2", "b in 1", "$c in", "+ in 2", "+ in 1"]);
        let wanted = map.remote_subscriptions();
        let wanted = Vec::from_iter(wanted.iter().map(|(filter, qos)| (&**filter, *qos as u8)));
        assert_eq!(wanted, [("a", 2), ("$c", 0), ("+", 1)]);
    }
}
