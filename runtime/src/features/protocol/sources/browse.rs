//! `sources.browse`: a page of the directory, as one client may see it.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::directory::{Directory, Entry, EventType};
use super::request::Listing;
use super::{MAX_REPLY_SIZE, path};
use crate::plugin::{Context, Gates};
use crate::types::ids::SessionId;
use crate::types::json_text::write_string;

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

    let (mut reply, mut last) = (String::from(r#"{"sources":["#), None);
    for (entry, card) in visible.by_ref().take(*max) {
        reply.push_str(if last.is_some() { "," } else { "" });
        write_entry(&mut reply, entry, card.topic());
        last = Some(entry.path());
        if reply.len() > MAX_REPLY_SIZE {
            break;
        }
    }
    // The cursor is a path that the client has seen, so it gives no hidden one away.
    let cursor = last.filter(|_| visible.next().is_some());
    drop(visible);

    let above = source.into_iter().flat_map(|source| path::lineage(source).rev().skip(1));
    let mut inherited = BTreeMap::new();
    for entry in above.filter_map(|path| directory.get(path)).filter(|it| present(it).is_some()) {
        for (name, event_type) in &entry.types {
            inherited.entry(name.clone()).or_insert_with(|| Rc::clone(event_type));
        }
    }
    reply.push_str(r#"],"inherited":"#);
    write_types(&mut reply, &inherited);
    reply.push_str(r#","cursor":"#);
    match cursor {
        Some(cursor) => write_string(&mut reply, cursor),
        None => reply.push_str("null"),
    }
    reply + "}"
}

/// `topic` is the one on which the client gets its events.
fn write_entry(out: &mut String, entry: &Entry, topic: &str) {
    for (key, text) in [
        (r#"{"source":"#, entry.path()),
        (r#","description":"#, &entry.description),
        (r#","topic":"#, topic),
        (r#","branch":"#, &[topic, "/#"].concat()),
    ] {
        out.push_str(key);
        write_string(out, text);
    }
    out.push_str(r#","types":"#);
    write_types(out, &entry.types);
    out.push('}');
}

fn write_types(out: &mut String, types: &BTreeMap<Box<str>, Rc<EventType>>) {
    out.push('{');
    for (index, (name, event_type)) in types.iter().enumerate() {
        out.push_str(if index == 0 { "" } else { "," });
        write_string(out, name);
        out.push_str(r#":{"description":"#);
        write_string(out, &event_type.description);
        out.extend([r#","schema":"#, event_type.schema.text(), "}"]);
    }
    out.push('}');
}
