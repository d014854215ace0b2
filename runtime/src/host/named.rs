//! Settings that are given once for each of several things, as `bridge.NAME.address` is.

use std::env;

use crate::types::flag::Flag;

/// What stands for the name in the name of such a setting.
pub(super) const PLACEHOLDER: &str = "NAME";
/// The most names of one kind of thing.
const MAX_COUNT: usize = 100;

/// The settings `T` of each name.
#[derive(Clone, Debug)]
pub struct Named<T> {
    defaults: T,
    all: Vec<(String, T)>,
    /// The position of the one that flags now set.
    chosen: Option<usize>,
}

impl<T: Clone> Named<T> {
    /// A name that is new begins with the `defaults`.
    pub fn new(defaults: T) -> Self {
        Self { defaults, all: Vec::new(), chosen: None }
    }

    /// Adds one of the product file's.
    #[must_use]
    pub fn with(mut self, name: &str, set: impl FnOnce(&mut T)) -> Self {
        let mut settings = self.defaults.clone();
        set(&mut settings);
        self.all.push((name.to_owned(), settings));
        self
    }

    /// In the order in which they were first named.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.all.iter().map(|(name, settings)| (name.as_str(), settings))
    }

    /// Those that the flag which was [found](Self::find_flag) last is to set.
    pub fn chosen(&mut self) -> &mut T {
        self.chosen.map_or(&mut self.defaults, |position| &mut self.all[position].1)
    }

    /// The flag of the setting `whole`. If that has a name in it, its settings are chosen.
    pub fn find_flag<'f, S>(&mut self, flags: &'f [Flag<S>], whole: &str) -> Option<&'f Flag<S>> {
        let (flag, name) =
            flags.iter().find_map(|flag| match flag.name.split_once(PLACEHOLDER) {
                Some((before, after)) => {
                    Some((flag, Some(whole.strip_prefix(before)?.strip_suffix(after)?)))
                }
                None => (flag.name == whole).then_some((flag, None)),
            })?;
        let Some(name) = name else { return Some(flag) };
        self.chosen = self.all.iter().position(|(own, _)| own == name);
        if self.chosen.is_none() {
            (is_name(name) && self.all.len() < MAX_COUNT).then_some(())?;
            self.chosen = Some(self.all.len());
            self.all.push((name.to_owned(), self.defaults.clone()));
        }
        Some(flag)
    }
}

/// Whether a setting may have this in the place of [`PLACEHOLDER`]. It must survive as a variable.
fn is_name(name: &str) -> bool {
    let is_fit = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=64).contains(&name.len()) && name.chars().all(is_fit)
}

/// Why `whole` is refused, if it has the form of one of these `flags`.
pub(super) fn explain<S>(flags: &[Flag<S>], whole: &str) -> Option<String> {
    let mut patterns = flags.iter().filter_map(|flag| flag.name.split_once(PLACEHOLDER));
    let name =
        patterns.find_map(|(before, after)| whole.strip_prefix(before)?.strip_suffix(after))?;
    // It is then a key that is wrong.
    (!name.contains('.')).then_some(())?;
    Some(if is_name(name) {
        format!("`{whole}` is refused: there may be at most {MAX_COUNT} of its kind")
    } else {
        format!("`{whole}` is refused: a name has 1 to 64 lower-case letters, digits and `-`")
    })
}

/// The whole names of such settings for which this process has a variable.
pub fn in_variables<S>(flags: &[Flag<S>]) -> Vec<String> {
    let spelled = |name: &str| name.to_lowercase().replace(['.', '_'], "-");
    let variables = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let settings = variables.filter_map(|variable| {
        let whole = spelled(variable.strip_prefix("BROKER_")?);
        let patterns = flags.iter().filter_map(|flag| flag.name.split_once(PLACEHOLDER));
        let readings = patterns.filter_map(|(before, after)| {
            let name = whole.strip_prefix(&spelled(before))?.strip_suffix(&spelled(after))?;
            Some([before, name, after])
        });
        // A key may end in another, as `require-client-cert` does in `cert`.
        readings.max_by_key(|[.., key]| key.len()).map(|parts| parts.concat())
    });
    let mut settings = Vec::from_iter(settings);
    settings.sort();
    settings
}
