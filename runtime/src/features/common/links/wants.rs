//! What this broker's subscribers want, and in a tree its neighbours' too.

use std::rc::Rc;

use foldhash::HashMap;

use super::cover;
use crate::features::tree;
use crate::query::filter::{Builtin, Expr, MAX_LENGTH};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::topics;

/// What a subscription asks of neighbours: a topic filter, and maybe a filter on the content.
#[derive(Debug)]
pub(super) struct Want {
    /// The subscription that a neighbour makes of it.
    pub name: Rc<str>,
    pub topic: Rc<str>,
    filter: Option<Expr>,
}

impl Want {
    /// What only this broker can evaluate is left out, so the want may match more events, never fewer.
    pub fn new(topic: &str, filter: Option<&Expr>) -> Self {
        let filter = filter.and_then(portable).map(|it| (tree::to_json(&it), it));
        let (json, filter) = filter.filter(|(json, _)| json.len() <= MAX_LENGTH).unzip();
        let name = json.map_or(topic.to_owned(), |json| {
            let escape = |text: String, c: char| text.replace(c, &format!("%{:02X}", u32::from(c)));
            format!("$sub/dialect=tree&where={}/{topic}", "%/+#&".chars().fold(json, escape))
        });
        Self { name: name.into(), topic: topic.into(), filter }
    }

    pub fn covers(&self, other: &Self) -> bool {
        let filter = other.filter.as_ref().unwrap_or(&Expr::TRUE);
        topics::covers(&self.topic, &other.topic)
            && self.filter.as_ref().is_none_or(|wide| cover::covers(wide, filter))
    }
}

fn portable(filter: &Expr) -> Option<Expr> {
    let is_local = |node: &Expr| match node {
        Expr::Builtin(builtin, _) => *builtin == Builtin::Now || builtin.is_of_sql(),
        other => matches!(other, Expr::Call(_)),
    };
    match filter {
        _ if *filter == Expr::TRUE => None,
        _ if !filter.nodes().any(is_local) => Some(filter.clone()),
        Expr::And(all) => Some(Expr::And(all.iter().filter_map(portable).collect())),
        _ => None,
    }
}

/// The neighbour that a want has come from, or none for this broker's clients.
pub(super) type Source = Option<SessionId>;

/// A want, and how many subscriptions of each source have it.
pub(super) struct Shared {
    pub want: Rc<Want>,
    sources: Vec<(Source, usize)>,
}

impl Shared {
    pub fn is_wanted_beside(&self, neighbour: SessionId) -> bool {
        self.sources.iter().any(|(source, _)| *source != Some(neighbour))
    }
}

#[derive(Default)]
pub(super) struct Wants {
    all: HashMap<Rc<str>, Shared>,
    by_subscription: HashMap<SubscriptionId, (Rc<Want>, Source)>,
}

impl Wants {
    pub fn get(&self, name: &str) -> Option<&Shared> {
        self.all.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Shared> {
        self.all.values()
    }

    pub fn add(&mut self, id: SubscriptionId, want: Want, source: Source) -> Rc<Want> {
        // It may only have got other options.
        self.remove(id);
        let name = Rc::clone(&want.name);
        let new = || Shared { want: Rc::new(want), sources: Vec::new() };
        let shared = self.all.entry(name).or_insert_with(new);
        match shared.sources.iter_mut().find(|(known, _)| *known == source) {
            Some((_, count)) => *count += 1,
            None => shared.sources.push((source, 1)),
        }
        self.by_subscription.insert(id, (Rc::clone(&shared.want), source));
        Rc::clone(&shared.want)
    }

    pub fn remove(&mut self, id: SubscriptionId) -> Option<Rc<Want>> {
        let (want, source) = self.by_subscription.remove(&id)?;
        let Shared { sources, .. } = self.all.get_mut(&want.name)?;
        sources.retain_mut(|(known, count)| {
            *count -= usize::from(*known == source);
            *count > 0
        });
        if sources.is_empty() {
            self.all.remove(&want.name);
        }
        Some(want)
    }
}
