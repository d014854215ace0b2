//! Scopes, and what the caller's [`Parsers`](crate::Parsers) find in their texts.

use std::collections::BTreeMap;

use crate::rule::Verdict;

/// A `[[scope]]`: a module of clients, with a boundary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub(crate) texts: BTreeMap<ScopeKey, Vec<String>>,
    pub(crate) context: Vec<(String, String)>,
}

impl Scope {
    /// Its name.
    pub fn name(&self) -> &str {
        self.texts(ScopeKey::Name).and_then(<[_]>::first).map_or("", String::as_str)
    }

    /// What the file gives for a key other than `context`: one text, or a list.
    pub fn texts(&self, key: ScopeKey) -> Option<&[String]> {
        self.texts.get(&key).map(Vec::as_slice)
    }

    /// The names and values of its `context`.
    pub fn context(&self) -> &[(String, String)] {
        &self.context
    }
}

/// A key of a [`Scope`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the key of its name")]
pub enum ScopeKey {
    Name,
    Parents,
    Members,
    Export,
    ExportTopics,
    ExportMap,
    Import,
    ImportTopics,
    ImportMap,
    Context,
    Delivery,
    Publishing,
}

impl ScopeKey {
    /// The keys whose texts are written in `sql`, and so may call what an extension exports.
    pub const PHRASES: [Self; 6] = [
        Self::Export,
        Self::ExportMap,
        Self::Import,
        Self::ImportMap,
        Self::Delivery,
        Self::Publishing,
    ];

    /// Each key, its spelling and what it means.
    pub(crate) const ALL: [(Self, &str, &str); 12] = [
        (Self::Name, "name", "The name of the scope."),
        (Self::Parents, "parents", "The scopes that it is in."),
        (
            Self::Members,
            "members",
            "Its clients' user names with `auth`, else their ids. `*` is any text.",
        ),
        (Self::Export, "export", "What may leave, written in sql. Left out, everything may."),
        (Self::ExportTopics, "export-topics", "The topic filters of what may leave."),
        (Self::ExportMap, "export-map", "The mappings that change what leaves, in order."),
        (Self::Import, "import", "What may enter, written in sql. Left out, everything may."),
        (Self::ImportTopics, "import-topics", "The topic filters of what may enter."),
        (Self::ImportMap, "import-map", "The mappings that change what enters, in order."),
        (
            Self::Context,
            "context",
            "Properties that are set on what leaves, and checked on what enters.",
        ),
        (
            Self::Delivery,
            "delivery",
            "Which members and subscopes get an event: `all`, `one`, or a plug-in.",
        ),
        (
            Self::Publishing,
            "publishing",
            "Where and when what leaves goes on: `to`, `delay`, `hold`, or plug-ins.",
        ),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Whether it takes one text, and no list.
    pub(crate) fn is_single(self) -> bool {
        matches!(self, Self::Name | Self::Export | Self::Import | Self::Delivery)
    }
}

/// Something about one text of a scope.
#[derive(Debug)]
pub struct ScopeFinding {
    /// The position of the scope.
    pub scope: usize,
    /// The key.
    pub key: ScopeKey,
    /// The position of the text, or of the property, in the key's value.
    pub item: usize,
    /// A byte offset into the text, unless the finding is about all of it.
    pub at: Option<usize>,
    /// What was found.
    pub verdict: Verdict,
}
