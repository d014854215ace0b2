//! Names such as `battery-low`, which every language reads as a subtraction.

use std::ops::Range;

use super::is_word_part;

/// The longest that advice repeats.
const LONGEST: usize = 100;

/// Where `text` has words joined by hyphens around the offset `at`, if they could be one name.
pub(crate) fn hyphenated(text: &str, at: usize) -> Option<Range<usize>> {
    let is_part = |c: &char| *c == '-' || is_word_part(*c);
    let length = |run: &mut dyn Iterator<Item = char>| -> usize {
        run.take_while(is_part).take(LONGEST + 1).map(char::len_utf8).sum()
    };
    let (before, after) = text.split_at_checked(at)?;
    let end = at + length(&mut after.chars());
    let name = text[at - length(&mut before.chars().rev())..end].trim_start_matches('-');
    let (first, others) = name.split_once('-')?;
    let is_name = name.len() <= LONGEST
        && !first.starts_with(char::is_numeric)
        && others.split('-').all(|word| word.starts_with(char::is_alphanumeric));
    is_name.then(|| end - name.len()..end)
}
