//! `LIKE` patterns, matched in time linear in the text, without backtracking.

use compact_str::CompactString;

/// The most characters between two `%` if one of them is `_`: a bit of a word for each.
const MAX_LOOSE_RUN: usize = 64;

/// A pattern in which `%` stands for any text and `_` for any one character.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// What stands before the first `%`, or the whole pattern.
    head: Run,
    /// What follows each `%`.
    rest: Vec<Run>,
}

/// Characters between `%`s.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Run {
    text: CompactString,
    /// The positions, in characters, at which anything may stand.
    holes: Vec<usize>,
}

impl Pattern {
    /// Reads a pattern in which `escape` makes the next `%`, `_` or `escape` stand for itself.
    /// Before any other character, it stands for itself.
    pub fn new(pattern: &str, escape: Option<char>) -> Result<Self, &'static str> {
        let mut runs = vec![];
        let (mut run, mut length) = (Run::default(), 0);
        let mut characters = pattern.chars().peekable();
        while let Some(c) = characters.next() {
            let is_special = |next: &char| Some(c) == escape && ['%', '_', c].contains(next);
            match (characters.next_if(is_special), c) {
                (Some(escaped), _) => run.text.push(escaped),
                (None, '%') => {
                    if !runs.is_empty() && !run.holes.is_empty() && length > MAX_LOOSE_RUN {
                        return Err(
                            "between two `%`, a run with `_` may have at most 64 characters",
                        );
                    }
                    if runs.is_empty() || length > 0 {
                        runs.push(std::mem::take(&mut run));
                    }
                    length = 0;
                    continue;
                }
                (None, '_') => {
                    run.holes.push(length);
                    run.text.push('_');
                }
                (None, _) => run.text.push(c),
            }
            length += 1;
        }
        runs.push(run);
        let head = runs.remove(0);
        Ok(Self { head, rest: runs })
    }

    /// The pattern that `parts` make, each taken as it is, with any text between them.
    pub fn joining(first: &str, rest: &[&str]) -> Self {
        let run = |text: &str| Run { text: text.into(), holes: Vec::new() };
        Self { head: run(first), rest: rest.iter().copied().map(run).collect() }
    }

    /// The text that every match begins with, and whether that is all that it takes to match.
    pub fn prefix(&self) -> (&str, bool) {
        let hole =
            self.head.holes.first().and_then(|&first| self.head.text.char_indices().nth(first));
        match hole {
            Some((end, _)) => (&self.head.text[..end], false),
            None => (&self.head.text, matches!(&self.rest[..], [last] if last.text.is_empty())),
        }
    }

    /// Roughly how many bytes of `text` a match looks at.
    pub(super) fn work_on(&self, text: &str) -> usize {
        let searched = &self.rest[..self.rest.len().saturating_sub(1)];
        // A run with `_` is searched for a character at a time.
        let slowest = searched.iter().map(|run| if run.holes.is_empty() { 1 } else { 4 }).max();
        let ends = self.head.text.len() + self.rest.last().map_or(0, |run| run.text.len());
        slowest.unwrap_or(0) * text.len() + 32 * searched.len() + ends.min(text.len())
    }

    /// About how many bytes it takes.
    #[cfg(feature = "content")]
    pub(crate) fn size(&self) -> usize {
        let runs = std::iter::once(&self.head).chain(&self.rest);
        runs.map(|run| 2 * size_of::<Run>() + run.text.len() + size_of_val(&*run.holes)).sum()
    }

    /// Whether the whole of `text` fits.
    pub fn matches(&self, text: &str) -> bool {
        let Some(text) = self.head.strip_from(text) else { return false };
        let Some((last, middle)) = self.rest.split_last() else { return text.is_empty() };
        // Taking each run at its first place leaves the most for those after it.
        let tail = middle.iter().try_fold(text, |text, run| run.skip_past(text));
        tail.is_some_and(|tail| last.ends(tail))
    }
}

/// Writes it so that [`Pattern::new`] reads it back, with `\` as the escape.
impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let written = |run: &Run| {
            let characters = run.text.chars().enumerate().flat_map(|(position, c)| {
                let is_hole = run.holes.binary_search(&position).is_ok();
                (!is_hole && ['%', '_', '\\'].contains(&c)).then_some('\\').into_iter().chain([c])
            });
            characters.collect::<String>()
        };
        let runs = std::iter::once(&self.head).chain(&self.rest);
        f.write_str(&runs.map(written).collect::<Vec<_>>().join("%"))
    }
}

impl Run {
    /// `None` is a hole.
    fn characters(&self) -> impl Iterator<Item = Option<char>> {
        let mut holes = self.holes.iter().peekable();
        self.text
            .chars()
            .enumerate()
            .map(move |(at, c)| holes.next_if_eq(&&at).is_none().then_some(c))
    }

    fn strip_from<'t>(&self, text: &'t str) -> Option<&'t str> {
        if self.holes.is_empty() {
            return text.strip_prefix(self.text.as_str());
        }
        let mut rest = text.chars();
        let fits =
            |wanted: Option<char>| rest.next().is_some_and(|c| wanted.is_none_or(|w| w == c));
        self.characters().all(fits).then_some(rest.as_str())
    }

    fn ends(&self, text: &str) -> bool {
        let Some(last) = self.text.chars().count().checked_sub(1) else { return true };
        let start = text.char_indices().nth_back(last);
        start.is_some_and(|(start, _)| self.strip_from(&text[start..]).is_some())
    }

    /// What follows its first place in `text`.
    fn skip_past<'t>(&self, text: &'t str) -> Option<&'t str> {
        if self.holes.is_empty() {
            return text.split_once(self.text.as_str()).map(|(_, rest)| rest);
        }
        // Shift-and: bit `n` says that the run's first `n + 1` characters end here.
        let mask_for = |c| {
            self.characters().zip(0..).fold(0u64, |mask, (wanted, bit)| {
                mask | u64::from(wanted.is_none_or(|wanted| wanted == c)) << bit
            })
        };
        let mut ascii_masks = [None; 128];
        let (goal, mut state) = (1 << (self.text.chars().count() - 1), 0u64);
        for (at, c) in text.char_indices() {
            let mask = match ascii_masks.get_mut(c as usize) {
                Some(known) => *known.get_or_insert_with(|| mask_for(c)),
                None => mask_for(c),
            };
            state = (state << 1 | 1) & mask;
            if state & goal != 0 {
                return Some(&text[at + c.len_utf8()..]);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_backtracking(pattern: &[char], text: &[char]) -> bool {
        match pattern {
            [] => text.is_empty(),
            ['%', rest @ ..] => (0..=text.len()).any(|skip| by_backtracking(rest, &text[skip..])),
            [wanted, rest @ ..] => text
                .first()
                .is_some_and(|c| [*c, '_'].contains(wanted) && by_backtracking(rest, &text[1..])),
        }
    }

    #[test]
    fn agrees_with_backtracking_and_reads_back() {
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..20_000 {
            let mut draw = |from: &[char]| {
                (0..rng.usize(..8)).map(|_| from[rng.usize(..from.len())]).collect()
            };
            let (pattern, text): (Vec<_>, Vec<_>) =
                (draw(&['a', 'é', '%', '_']), draw(&['a', 'é', '_']));
            let compiled = Pattern::new(&String::from_iter(&pattern), None).unwrap();
            let whole = String::from_iter(&text);
            assert_eq!(
                compiled.matches(&whole),
                by_backtracking(&pattern, &text),
                "{compiled} on {whole}"
            );
            assert_eq!(Pattern::new(&compiled.to_string(), Some('\\')).as_ref(), Ok(&compiled));
            let (prefix, is_enough) = compiled.prefix();
            assert!(whole.starts_with(prefix) || !compiled.matches(&whole));
            assert!(!is_enough || whole.starts_with(prefix) == compiled.matches(&whole));
        }
    }

    #[test]
    fn a_pattern_built_to_backtrack_is_linear_or_refused() {
        let text = "a".repeat(200_000);
        assert!(!Pattern::new(&format!("{}b", "%a_".repeat(1000)), None).unwrap().matches(&text));
        assert!(!Pattern::new(&format!("%{}b%", "a".repeat(30_000)), None).unwrap().matches(&text));
        assert!(Pattern::new(&format!("%{}b%", "a_".repeat(32)), None).is_err());
    }
}
