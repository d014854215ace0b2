//! Which features have data from before the start. That is in use, even if no client asks for it.

use super::{Record, Use};
use crate::plugin::Context;
use crate::storage::{Page, Query, ReadId, StoreError, TableName};

/// The tables that show it, and their features. Sessions and mailboxes show as they are restored.
const TABLES: [(&str, &str); 5] = [
    ("scopes", "scopes"),
    ("session-scopes", "scopes"),
    ("scope-held", "scopes"),
    ("sources", "sources"),
    ("tuples", "space"),
];

#[derive(Default)]
pub(super) struct Stored {
    /// The search for a retained message.
    search: Option<ReadId>,
}

impl Stored {
    pub fn begin(&mut self, record: &Record, cx: &mut Context<'_>) {
        for (_, feature) in TABLES.iter().filter(|(table, _)| cx.had_records(TableName(table))) {
            record.note(Use::Stored, feature);
        }
        if cx.store_is_persistent() && cx.registry().features.contains(&"retained") {
            self.search_from(String::new(), cx);
        }
    }

    pub fn take_page(
        &mut self,
        id: ReadId,
        page: &Result<Page, StoreError>,
        record: &Record,
        cx: &mut Context<'_>,
    ) {
        if self.search.take_if(|awaited| *awaited == id).is_none() {
            return;
        }
        match page {
            Ok(Page::Retained { events, next }) if events.is_empty() => {
                next.iter().for_each(|from| self.search_from(from.clone(), cx));
            }
            // A store that cannot be read may have some.
            _ => record.note(Use::Stored, "retained"),
        }
    }

    fn search_from(&mut self, from: String, cx: &mut Context<'_>) {
        self.search = Some(cx.read(Query::Retained { filter: cx.widen("#").into(), from }));
    }
}
