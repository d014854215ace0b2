//! `sources.browse`: a page of the directory, as one client may see it.

use std::collections::BTreeMap;
use std::mem;

use serde::Serialize;
use serde_json::value::RawValue;

use super::directory::{Directory, Entry};
use super::request::Listing;
use super::{MAX_REPLY_SIZE, path};
use crate::features::common::request::{Items, to_json, to_raw};
use crate::plugin::{Context, Gates};
use crate::types::ids::SessionId;

#[derive(Serialize)]
struct Page<'a> {
    sources: &'a Items,
    inherited: BTreeMap<&'a str, Type<'a>>,
    cursor: Option<&'a str>,
}

#[derive(Serialize)]
struct Source<'a> {
    source: &'a str,
    description: &'a str,
    /// The one on which the client gets its events.
    topic: &'a str,
    branch: String,
    types: BTreeMap<&'a str, Type<'a>>,
}

#[derive(Serialize)]
struct Type<'a> {
    description: &'a str,
    schema: &'a RawValue,
}

/// A `sources.browse`, and how far it has come.
pub(super) struct Browse {
    /// Its `after` moves on with each turn.
    listing: Listing,
    sources: Items,
    /// The path of the last of them.
    last: String,
}

impl Browse {
    pub fn new(listing: Listing) -> Self {
        Self { listing, sources: Items::default(), last: String::new() }
    }

    /// Gives the reply, unless it runs out of time.
    pub fn go_on(
        &mut self,
        directory: &Directory,
        caller: SessionId,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Option<String> {
        let after = mem::take(&mut self.listing.after);
        let source = self.listing.source.as_deref();
        let deepest = self.listing.depth.saturating_add(source.map_or(0, path::levels));
        let (mut rest, mut cursor) = (directory.branch(source, &after).peekable(), None);
        while let Some(entry) = rest.next() {
            if path::levels(entry.path()) <= deepest
                && let Some(card) = gates.present(&entry.card, None, caller, cx)
            {
                if self.sources.len() == self.listing.max || self.sources.size() > MAX_REPLY_SIZE {
                    // It is a path that the client has seen, so it gives no hidden one away.
                    cursor = Some(&*self.last);
                    break;
                }
                self.sources.push(to_raw(&Source {
                    source: entry.path(),
                    description: &entry.description,
                    topic: card.topic(),
                    branch: [card.topic(), "/#"].concat(),
                    types: types_of(entry).collect(),
                }));
                entry.path().clone_into(&mut self.last);
            }
            if rest.peek().is_some() && cx.is_out_of_time() {
                self.listing.after = entry.path().into();
                return None;
            }
        }

        let above = source.into_iter().flat_map(|source| path::lineage(source).rev().skip(1));
        let is_visible = |it: &&Entry| gates.present(&it.card, None, caller, cx).is_some();
        let mut inherited = BTreeMap::new();
        for entry in above.filter_map(|path| directory.get(path)).filter(is_visible) {
            for (name, event_type) in types_of(entry) {
                inherited.entry(name).or_insert(event_type);
            }
        }
        Some(to_json(&Page { sources: &self.sources, inherited, cursor }))
    }
}

fn types_of(entry: &Entry) -> impl Iterator<Item = (&str, Type<'_>)> {
    let types = entry.types.iter();
    types.map(|(name, it)| {
        (&**name, Type { description: &it.description, schema: it.schema.json() })
    })
}
