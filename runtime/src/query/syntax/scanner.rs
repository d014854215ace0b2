//! A cursor over an expression's text. The languages disagree on what a token is, so there is no
//! list of tokens: a grammar asks for what it expects next.

use std::rc::Rc;

use super::{Node, Parse, Rule, hyphenated, node};
use crate::query::filter::{MAX_DEPTH, MAX_LENGTH, Mistake, Parsed};

/// The most characters of a user's text that a message repeats.
const LONGEST_QUOTE: usize = 40;

/// Pairs of what people bring from other languages, and what to write in its place.
pub(crate) type Hints = &'static [(&'static str, &'static str)];

/// It always rests on a token or at the end, never on white space. A clone looks ahead.
#[derive(Clone)]
pub(crate) struct Scanner<'t> {
    text: &'t str,
    at: usize,
    nesting: usize,
    repeated: usize,
    hints: Hints,
    warning: Option<Rc<Mistake>>,
}

pub(crate) fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$')
}

impl<'t> Scanner<'t> {
    /// Reads all of `text` by one rule.
    pub fn read<T>(text: &'t str, hints: Hints, rule: impl Fn(&mut Self) -> Parse<T>) -> Parse<T> {
        let mut scanner = Self { text, at: 0, nesting: 0, repeated: 0, hints, warning: None };
        scanner.take(0);
        let result = rule(&mut scanner)?;
        if scanner.rest().is_empty() { Ok(result) } else { Err(scanner.expected("the end")) }
    }

    /// Reads all of `text` by one rule, and holds the result to being a condition.
    pub fn read_filter(
        text: &'t str,
        hints: Hints,
        rule: Rule,
        as_condition: fn(Node) -> Parse,
    ) -> Parse<Parsed> {
        let (node, warning) = Self::read(text, hints, |it| Ok((rule(it)?, it.warning.take())))?;
        Ok(Parsed { warning: warning.map(Rc::unwrap_or_clone), ..as_condition(node)?.expr.into() })
    }

    pub fn at(&self) -> usize {
        self.at
    }

    pub fn rest(&self) -> &'t str {
        &self.text[self.at..]
    }

    /// Moves past so many bytes, and the white space after them.
    pub fn take(&mut self, bytes: usize) -> &'t str {
        let (taken, rest) = self.rest().split_at(bytes);
        self.at = self.text.len() - rest.trim_start().len();
        taken
    }

    /// The letters, digits, `_` and `$` that come next.
    pub fn peek_word(&self) -> &'t str {
        self.rest().split(|c| !is_word_part(c)).next().unwrap_or_default()
    }

    /// Takes what [`peek_word`](Self::peek_word) shows, which may be nothing.
    pub fn take_word(&mut self) -> &'t str {
        self.take(self.peek_word().len())
    }

    /// The words that come next, if hyphens join them as in a name.
    pub fn peek_hyphenated(&self) -> Option<&'t str> {
        hyphenated(self.rest(), 0).map(|span| &self.rest()[span])
    }

    /// Whether a double quote stands at the offset `at`.
    pub fn is_quote_at(&self, at: usize) -> bool {
        self.text[at..].starts_with('"')
    }

    /// Takes the next word, as a name. `what` names it if there is none.
    pub fn word(&mut self, what: &str) -> Parse<&'t str> {
        if let Some(name) = self.peek_hyphenated() {
            self.warn(self.at, || {
                format!(
                    "`{name}` is read as a subtraction; put spaces around a minus, or use a \
                     language that can quote a name"
                )
            });
        }
        match self.peek_word() {
            "" => Err(self.expected(what)),
            word => Ok(self.take(word.len())),
        }
    }

    /// Whether `token` comes next: a sign, or a whole word in any case.
    pub fn sees(&self, token: &str) -> bool {
        let Some((next, after)) = self.rest().split_at_checked(token.len()) else { return false };
        next.eq_ignore_ascii_case(token)
            && !(token.ends_with(is_word_part) && after.starts_with(is_word_part))
    }

    /// Takes `token` if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.sees(token);
        if is_next {
            self.take(token.len());
        }
        is_next
    }

    /// Takes the first of the tokens that comes next, and returns its meaning.
    pub fn eat_one_of<T: Copy>(&mut self, tokens: &[(&str, T)]) -> Option<T> {
        tokens.iter().find(|(token, _)| self.eat(token)).map(|&(_, meaning)| meaning)
    }

    pub fn expect(&mut self, token: &str) -> Parse<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Takes the text between the quote that comes next and its partner. `escapes` pairs
    /// spellings with what they stand for.
    pub fn quoted(&mut self, quote: char, escapes: &[(&str, &str)]) -> Parse<String> {
        let mut rest = self.rest().strip_prefix(quote).ok_or_else(|| self.expected("a quote"))?;
        let mut text = String::new();
        while let Some(c) = rest.chars().next() {
            let plain = &rest[..c.len_utf8()];
            let escape = escapes.iter().copied().find(|(spelling, _)| rest.starts_with(spelling));
            let (spelling, meaning) = escape.unwrap_or((plain, plain));
            rest = &rest[spelling.len()..];
            if escape.is_none() && c == quote {
                self.take(self.rest().len() - rest.len());
                return Ok(text);
            }
            text.push_str(meaning);
        }
        Err(self.mistake(format!("this {quote} is never closed")))
    }

    /// Takes what is meant as a number, well formed or not, if one comes next.
    pub fn numeral(&mut self) -> Option<&'t str> {
        let rest = self.rest();
        if !rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let is_hex = rest.starts_with("0x") || rest.starts_with("0X");
        let is_part = |&(at, c): &(usize, char)| match c {
            '+' | '-' => !is_hex && rest[..at].ends_with(['e', 'E']),
            _ => c == '.' || is_word_part(c),
        };
        let end = rest.char_indices().find(|next| !is_part(next));
        Some(self.take(end.map_or(rest.len(), |(at, _)| at)))
    }

    /// How long the text up to here would be, with its repetitions written out.
    #[cfg(feature = "cesql")]
    pub fn written(&self) -> usize {
        self.at + self.repeated
    }

    /// Accounts for copies of a part of the tree, which would grow exponentially if nested.
    pub fn repeat(&mut self, bytes: usize) -> bool {
        self.repeated = self.repeated.saturating_add(bytes);
        self.repeated <= MAX_LENGTH
    }

    /// Reads `(item, item, …)`, which may be empty.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parse<T>) -> Parse<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected("`,` or `)`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Follows a rule that may lead back here. Every cycle of a grammar must pass through this.
    pub fn nested(&mut self, rule: Rule) -> Parse {
        if self.nesting == MAX_DEPTH {
            return Err(node::too_deep(self.at));
        }
        self.nesting += 1;
        let node = rule(self);
        self.nesting -= 1;
        node
    }

    /// Reads `(rule)`.
    pub fn parenthesized(&mut self, rule: Rule) -> Parse {
        let at = self.at;
        self.expect("(")?;
        let node = self.nested(rule)?;
        self.expect(")")?;
        Ok(node.placed(at))
    }

    /// Notes what is valid, and probably not meant. Only the first such warning is kept.
    pub fn warn(&mut self, at: usize, advice: impl FnOnce() -> String) {
        self.warning.get_or_insert_with(|| Mistake::new(at, advice()).into());
    }

    /// A mistake in what comes next.
    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.at, message)
    }

    /// Says that what comes next is not `what`, or better, what to write in its place.
    pub fn expected(&self, what: &str) -> Mistake {
        if let Some((token, hint)) = self.hints.iter().find(|(token, _)| self.sees(token)) {
            return self.mistake(format!("unexpected `{token}`; {hint}"));
        }
        let length = self.peek_word().chars().count().clamp(1, LONGEST_QUOTE);
        let found: String = self.rest().chars().take(length).collect();
        self.mistake(match found.as_str() {
            "" => format!("expected {what}, but the expression ends"),
            "'" | "\"" => format!("expected {what}, found a quote"),
            _ => format!("expected {what}, found `{}`", found.escape_debug()),
        })
    }
}
