//! From text to lines of tokens. A line goes on while a bracket is open.

use super::mistake::Mistake;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token {
    /// A keyword, a number, or a name with its dots.
    Word(String),
    /// A name of which a part stands in double quotes, and which so is no keyword.
    Quoted(String),
    /// An attribute's value in single quotes.
    Text,
    Sign(&'static str),
}

impl Token {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Word(name) | Self::Quoted(name) => Some(name),
            _ => None,
        }
    }

    pub fn is(&self, text: &str) -> bool {
        matches!(self, Self::Word(word) if word == text)
            || matches!(self, Self::Sign(it) if *it == text)
    }
}

pub(super) struct Line {
    pub number: usize,
    pub indent: usize,
    pub tokens: Vec<Token>,
}

/// Longer ones first.
const SIGNS: [&str; 22] = [
    "<=>", "=>", "..", "==", "!=", "<=", ">=", "!", "&", "|", "(", ")", "[", "]", "{", "}", ",",
    "*", "<", ">", "+", "/",
];

fn is_of_word(c: char) -> bool {
    c.is_alphanumeric() || "_-#§%?\\';".contains(c)
}

struct Scanner<'t> {
    rest: &'t str,
    line: usize,
}

impl<'t> Scanner<'t> {
    /// Passes `open`, and gives what stands between that and `close`.
    fn enclosed(&mut self, open: &str, close: &str) -> Result<&'t str, Mistake> {
        let unclosed = || Mistake::new(self.line, format!("`{open}` is never closed"));
        let inside;
        (inside, self.rest) = self.rest[open.len()..].split_once(close).ok_or_else(unclosed)?;
        self.line += inside.matches('\n').count();
        Ok(inside)
    }

    fn name(&mut self) -> Result<Token, Mistake> {
        let (mut name, mut is_quoted) = (String::new(), false);
        loop {
            if self.rest.starts_with('"') {
                name += self.enclosed("\"", "\"")?;
                is_quoted = true;
            } else {
                let word;
                (word, self.rest) = self
                    .rest
                    .split_at(self.rest.find(|c| !is_of_word(c)).unwrap_or(self.rest.len()));
                name += word;
            }
            match self.rest.strip_prefix('.').filter(|rest| !rest.starts_with('.')) {
                Some(rest) => (self.rest, name) = (rest, name + "."),
                None => return Ok(if is_quoted { Token::Quoted(name) } else { Token::Word(name) }),
            }
        }
    }

    /// The next token, unless what comes next is none.
    fn token(&mut self, first: char) -> Result<Option<Token>, Mistake> {
        if self.rest.starts_with("//") {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        } else if self.rest.starts_with("/*") {
            self.enclosed("/*", "*/")?;
        } else if first.is_whitespace() {
            self.rest = &self.rest[first.len_utf8()..];
            self.line += usize::from(first == '\n');
        } else if first == '\'' {
            return self.enclosed("'", "'").map(|_| Some(Token::Text));
        } else if let Some(sign) = SIGNS.into_iter().find(|sign| self.rest.starts_with(sign)) {
            self.rest = &self.rest[sign.len()..];
            return Ok(Some(Token::Sign(sign)));
        } else if first == '"' || first == '.' || is_of_word(first) {
            return self.name().map(Some);
        } else {
            return Err(Mistake::new(self.line, format!("{first:?} means nothing here")));
        }
        Ok(None)
    }
}

pub(super) fn lines(text: &str) -> Result<Vec<Line>, Mistake> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut scanner, mut lines) = (Scanner { rest: &text, line: 1 }, Vec::new());
    while !scanner.rest.is_empty() {
        let blanks = scanner.rest.chars().take_while(|c| matches!(c, ' ' | '\t'));
        // As UVL's own parser counts.
        let indent =
            blanks.fold(0, |width, c| if c == '\t' { width + 8 - width % 8 } else { width + 1 });
        let (mut line, mut depth) =
            (Line { number: scanner.line, indent, tokens: Vec::new() }, 0usize);
        while let Some(first) = scanner.rest.chars().next() {
            let token = scanner.token(first)?;
            match &token {
                None if first == '\n' && depth == 0 => break,
                Some(Token::Sign("(" | "[" | "{")) => depth += 1,
                Some(Token::Sign(")" | "]" | "}")) => depth = depth.saturating_sub(1),
                _ => {}
            }
            line.tokens.extend(token);
        }
        if depth > 0 {
            return Err(Mistake::new(line.number, "a bracket is never closed"));
        }
        lines.extend(Some(line).filter(|line| !line.tokens.is_empty()));
    }
    Ok(lines)
}
