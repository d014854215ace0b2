//! From the topics that a client of a mounted listener knows to the broker's own, and back.

use super::{Event, Identity};
use crate::types::keys::SubscriptionRequest;
use crate::types::topics;

const MAX_SIZE: usize = 256;
/// These are requests to the broker rather than topics. They stay as they are, to be refused.
const NOT_TOPICS: [&str; 4] = ["$cmd/", "$reply/", "$sub/", "$share/"];

/// What stands before each topic of a client. It ends in `/`.
#[derive(Clone, Copy, Debug)]
pub struct MountPoint<'a>(&'a str);

impl Identity {
    /// That of the listener which the client came by.
    #[inline]
    pub(crate) fn mount_point(&self) -> Option<MountPoint<'_>> {
        self.provenance().map(|it| it.mount_point).filter(|it| !it.is_empty()).map(MountPoint)
    }
}

impl MountPoint<'_> {
    /// Says whether `text` can be one.
    pub(crate) fn check(text: &str) -> Result<(), &'static str> {
        if !topics::is_publishable(text) {
            Err("expected the start of a topic, without `+`, `#` or a control character")
        } else if topics::is_system(text) {
            Err("expected no `$` first, since those topics are the broker's own")
        } else if !text.ends_with('/') {
            Err("expected `/` last, or `a` would also reach the topics of `ab`")
        } else if text.len() > MAX_SIZE {
            Err("expected at most 256 bytes")
        } else {
            Ok(())
        }
    }

    /// The broker's name for a topic on which the client publishes.
    pub(crate) fn topic(self, topic: &str) -> String {
        let is_topic = !NOT_TOPICS.iter().any(|prefix| topic.starts_with(prefix));
        [if is_topic { self.0 } else { "" }, topic].concat()
    }

    /// The same for a subscription's string. One that is wrong stays so, to be refused.
    pub(crate) fn subscription(self, name: &str) -> String {
        match SubscriptionRequest::parse(name, &[]) {
            Ok(SubscriptionRequest { share, prefix, topic, .. }) => {
                [share, prefix, &self.topic(topic)].concat()
            }
            Err(_) => name.to_owned(),
        }
    }

    /// The client's name for one of the broker's topics, if it has one.
    #[inline]
    pub(crate) fn strip(self, topic: &str) -> Option<&str> {
        topic.strip_prefix(self.0).filter(|rest| !rest.is_empty() && topic.len() <= u16::MAX.into())
    }

    /// An event as the client is to see it.
    pub(crate) fn event<'e>(self, event: &Event<'e>) -> Event<'e> {
        let topic = self.strip(event.topic).unwrap_or(event.topic);
        Event::new(topic, event.properties, event.payload, event.publisher, event.envelope)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_goes_before_the_filter_and_after_the_prefixes() {
        for (name, mounted) in [
            ("#", "m/#"),
            ("$SYS/#", "m/$SYS/#"),
            ("$share/g/+", "$share/g/m/+"),
            ("$share/g/$sub/where=a > 1/t", "$share/g/$sub/where=a > 1/m/t"),
            ("$reply/describe", "$reply/describe"),
            ("a/#/b", "a/#/b"),
        ] {
            assert_eq!(MountPoint("m/").subscription(name), mounted);
        }
    }

    #[test]
    fn only_what_is_below_it_has_a_name() {
        let stripped = ["m/t", "m//", "m/", "m", "mm/t"].map(|it| MountPoint("m/").strip(it));
        assert_eq!(stripped, [Some("t"), Some("/"), None, None, None]);
    }
}
