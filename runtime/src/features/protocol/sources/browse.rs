//! `sources.browse`: a page of the directory, as one client may see it.

use std::collections::BTreeMap;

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
    sources: Items,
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

pub(super) fn page(
    Listing { source, depth, after, max }: &Listing,
    directory: &Directory,
    caller: SessionId,
    gates: &mut dyn Gates,
    cx: &mut Context<'_>,
) -> String {
    let source = source.as_deref();
    let mut present = |entry: &Entry| gates.present(&entry.card, None, caller, cx);
    let deepest = depth.saturating_add(source.map_or(0, path::levels));
    let mut visible = (directory.branch(source, after))
        .filter(|entry| path::levels(entry.path()) <= deepest)
        .filter_map(|entry| Some((entry, present(entry)?)));

    let (mut sources, mut last) = (Items::default(), None);
    for (entry, card) in visible.by_ref().take(*max) {
        sources.push(to_raw(&Source {
            source: entry.path(),
            description: &entry.description,
            topic: card.topic(),
            branch: [card.topic(), "/#"].concat(),
            types: types_of(entry).collect(),
        }));
        last = Some(entry.path());
        if sources.size() > MAX_REPLY_SIZE {
            break;
        }
    }
    // The cursor is a path that the client has seen, so it gives no hidden one away.
    let cursor = last.filter(|_| visible.next().is_some());
    drop(visible);

    let above = source.into_iter().flat_map(|source| path::lineage(source).rev().skip(1));
    let mut inherited = BTreeMap::new();
    for entry in above.filter_map(|path| directory.get(path)).filter(|it| present(it).is_some()) {
        for (name, event_type) in types_of(entry) {
            inherited.entry(name).or_insert(event_type);
        }
    }
    to_json(&Page { sources, inherited, cursor })
}

fn types_of(entry: &Entry) -> impl Iterator<Item = (&str, Type<'_>)> {
    let types = entry.types.iter();
    types.map(|(name, it)| {
        (&**name, Type { description: &it.description, schema: it.schema.json() })
    })
}
