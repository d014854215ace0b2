//! Topic filters as sets of topics.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Name(String),
    /// `%c`
    ClientId,
    /// `+`
    One,
    /// `#`
    Rest,
}

/// A topic filter, in which `%c` may stand for a level.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Filter(Vec<Level>);

impl Filter {
    /// Reads a valid filter.
    pub fn new(text: &str) -> Self {
        let level = |level| match level {
            "%c" => Level::ClientId,
            "+" => Level::One,
            "#" => Level::Rest,
            name => Level::Name(name.to_owned()),
        };
        Self(text.split('/').map(level).collect())
    }

    /// Puts the name for each level `%u`. Only a name that is one plain level matches there.
    pub fn for_user(&self, user: Option<&str>) -> Option<Self> {
        let user = user.filter(|it| !it.contains(['/', '+', '#']));
        let levels = self.0.iter().enumerate().map(|(position, level)| match level {
            Level::Name(name) if name == "%u" => user
                .filter(|it| position > 0 || !it.starts_with('$'))
                .map(|it| Level::Name(it.into())),
            other => Some(other.clone()),
        });
        levels.collect::<Option<_>>().map(Self)
    }

    /// What it matches for one client id or another.
    pub fn for_any_client(&self) -> Self {
        let widen = |it: &Level| if *it == Level::ClientId { Level::One } else { it.clone() };
        Self(self.0.iter().map(widen).collect())
    }

    pub fn has_client_id(&self) -> bool {
        self.0.contains(&Level::ClientId)
    }

    pub fn has_wildcards(&self) -> bool {
        self.0.iter().any(|it| matches!(it, Level::One | Level::Rest))
    }

    /// Whether a `pattern` line would take part of a name for `%u` or `%c`.
    pub fn has_percent_sign(&self) -> bool {
        self.0.iter().any(|it| matches!(it, Level::Name(name) if name.contains('%')))
    }

    /// Its first level, if that begins with `$`. No wildcard matches such a level.
    pub fn system_root(&self) -> Option<&str> {
        match self.0.first()? {
            Level::Name(name) if name.starts_with('$') => Some(name),
            _ => None,
        }
    }

    /// What it would match under `root` if a wildcard did.
    pub fn under(&self, root: &str) -> Option<Self> {
        let rest = match self.0.split_first()? {
            (Level::Name(_), _) => return None,
            (Level::Rest, _) => &self.0[..],
            (_, rest) => rest,
        };
        Some(Self([&[Level::Name(root.to_owned())], rest].concat()))
    }

    /// The topics that both match, whatever the client id is.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        if self.system_root() != other.system_root() {
            return None;
        }
        let (mut ours, mut theirs, mut both) = (&self.0[..], &other.0[..], Vec::new());
        loop {
            match (ours, theirs) {
                ([Level::Rest], rest) | (rest, [Level::Rest]) | (rest @ [], []) => {
                    return Some(Self([&both, rest].concat()));
                }
                ([Level::One, ..], [level, ..]) | ([level, ..], [Level::One, ..]) => {
                    both.push(level.clone());
                }
                ([level, ..], [same, ..]) if level == same => both.push(level.clone()),
                _ => return None,
            }
            (ours, theirs) = (&ours[1..], &theirs[1..]);
        }
    }

    /// Whether it matches all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self.intersection(other).as_ref() == Some(other)
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let levels = self.0.iter().map(|level| match level {
            Level::Name(name) => name.as_str(),
            Level::ClientId => "%c",
            Level::One => "+",
            Level::Rest => "#",
        });
        f.write_str(&Vec::from_iter(levels).join("/"))
    }
}
