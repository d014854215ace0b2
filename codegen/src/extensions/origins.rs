//! Puts the user's own paths into messages about the copies of their files.

use std::env;
use std::path::Path;

/// The folder of a generated crate that holds the copies of path extensions.
pub(super) const FOLDER: &str = "extensions";

/// The path of each copy in a generated crate, and how a message calls its original.
#[derive(Default)]
pub(super) struct Origins(Vec<(String, String)>);

impl Origins {
    pub fn insert(&mut self, copy: String, original: &Path) {
        let here = env::current_dir().and_then(|it| it.canonicalize()).unwrap_or_default();
        let short = original.strip_prefix(here).unwrap_or(original);
        let short = if short == Path::new("") { Path::new(".") } else { short };
        self.0.push((copy, short.display().to_string()));
    }

    /// `message`, of a build of the crate in `root`, with originals in place of copies.
    pub fn restore(&self, message: &str, root: &Path) -> String {
        let root = format!("{}/", root.display());
        let (mut restored, mut rest) = (String::new(), message);
        while let Some(start) = rest.find(FOLDER) {
            let (before, from) = rest.split_at(start);
            let is_named = |copy: &str| {
                let goes_on = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
                from.strip_prefix(copy).is_some_and(|after| !after.starts_with(goes_on))
            };
            let named = self.0.iter().filter(|(copy, _)| is_named(copy));
            let (before, copy, original) = match named.max_by_key(|(copy, _)| copy.len()) {
                Some((copy, original)) => {
                    (before.strip_suffix(&root).unwrap_or(before), &**copy, &**original)
                }
                None => (before, FOLDER, FOLDER),
            };
            restored.extend([before, original]);
            rest = &from[copy.len()..];
        }
        restored + rest
    }
}
