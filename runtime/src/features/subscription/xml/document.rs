//! From text to elements.
//!
//! What YANCEES calls a subscription is not quite an XML document: it may have two roots, prefixes
//! that nothing declares, and a `<push>` that nothing closes.

use std::fmt::Display;

use xmlparser::{ElementEnd, Reference, StrSpan, Stream, Token, Tokenizer};

use crate::query::filter::{MAX_DEPTH, Mistake};
use crate::types::json_text::without_bom;

/// An element, or the nameless one that holds the roots.
#[derive(Default)]
pub struct Element {
    /// In lower case, without its prefix.
    pub name: String,
    pub at: usize,
    pub attributes: Vec<Attribute>,
    children: Vec<Element>,
    text: Text,
}

pub struct Attribute {
    /// In lower case, without its prefix.
    pub name: String,
    pub at: usize,
    pub value: String,
}

/// Character data. White space at its ends is padding, unless it is in a reference or CDATA.
#[derive(Default)]
struct Text {
    content: String,
    /// Where the content begins in the source.
    at: usize,
    /// Its length without the padding at its end.
    length: usize,
}

impl Element {
    /// A mistake in it. The message continues its name.
    pub fn mistake(&self, message: impl Display) -> Mistake {
        Mistake::new(self.at, format!("`<{:.100}>` {message}", self.name))
    }

    /// Its children, if it holds no text.
    pub fn elements(&self) -> Result<&[Self], Mistake> {
        match self.text.as_str() {
            "" => Ok(&self.children),
            _ => Err(Mistake::new(self.text.at, "expected an element, and found text")),
        }
    }

    /// Its text, if it holds no elements.
    pub fn text(&self) -> Result<&str, Mistake> {
        match self.children.first() {
            None => Ok(self.text.as_str()),
            Some(child) => Err(child.mistake(format_args!("cannot be in `<{}>`", self.name))),
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn allow_attributes(&self, names: &[&str]) -> Result<(), Mistake> {
        let unknown = self.attributes.iter().find(|attribute| !names.contains(&&*attribute.name));
        unknown.map_or(Ok(()), |Attribute { name, at, .. }| {
            Err(Mistake::new(*at, format!("`<{:.100}>` has no attribute `{name:.100}`", self.name)))
        })
    }

    /// Whether it is a policy that needs neither a `<notification>` nor an end tag.
    pub fn is_bare_policy(&self) -> bool {
        matches!(&*self.name, "push" | "pull")
    }

    fn add_attribute(
        &mut self,
        prefix: &str,
        name: &str,
        value: StrSpan<'_>,
        at: usize,
    ) -> Result<(), Mistake> {
        let name = name.to_ascii_lowercase();
        let is_value_type = self.name == "value" && name == "type";
        if prefix == "xmlns" || name == "xmlns" || (prefix == "xsi" && !is_value_type) {
            return Ok(());
        }
        if self.attribute(&name).is_some() {
            return Err(Mistake::new(at, format!("`{name:.100}` is given twice")));
        }
        let mut text = Text::default();
        text.push_escaped(value)?;
        self.attributes.push(Attribute { name, at, value: text.as_str().into() });
        Ok(())
    }
}

impl Text {
    fn as_str(&self) -> &str {
        &self.content[..self.length]
    }

    fn push(&mut self, c: char, at: usize, may_be_padding: bool) {
        if self.content.is_empty() {
            if may_be_padding {
                return;
            }
            self.at = at;
        }
        self.content.push(c);
        if !may_be_padding {
            self.length = self.content.len();
        }
    }

    fn push_escaped(&mut self, span: StrSpan<'_>) -> Result<(), Mistake> {
        let mut rest = span.as_str();
        while let Some(c) = rest.chars().next() {
            let at = span.end() - rest.len();
            let length = if c == '&' {
                let mut stream = Stream::from(rest);
                let Ok(Reference::Char(c)) = stream.consume_reference() else {
                    let known = "`&amp;`, `&lt;`, `&gt;`, `&quot;`, `&apos;` or such as `&#32;`";
                    return Err(Mistake::new(at, format!("expected {known}")));
                };
                self.push(c, at, false);
                stream.pos()
            } else {
                self.push(c, at, c.is_ascii_whitespace());
                c.len_utf8()
            };
            rest = &rest[length..];
        }
        Ok(())
    }
}

/// The elements that have begun and not ended.
#[derive(Default)]
struct Open {
    innermost: Element,
    outer: Vec<Element>,
}

impl Open {
    fn begin(&mut self, name: &str, at: usize) -> Result<(), Mistake> {
        self.end_bare_policy();
        if self.outer.len() == MAX_DEPTH {
            return Err(Mistake::new(at, format!("elements may nest only {MAX_DEPTH} deep")));
        }
        let element = Element { name: name.to_ascii_lowercase(), at, ..Element::default() };
        self.outer.push(std::mem::replace(&mut self.innermost, element));
        Ok(())
    }

    fn end(&mut self) {
        if let Some(parent) = self.outer.pop() {
            let child = std::mem::replace(&mut self.innermost, parent);
            self.innermost.children.push(child);
        }
    }

    fn end_bare_policy(&mut self) {
        if self.innermost.is_bare_policy() {
            self.end();
        }
    }

    fn end_named(&mut self, name: &str, at: usize) -> Result<(), Mistake> {
        if !self.innermost.name.eq_ignore_ascii_case(name) {
            self.end_bare_policy();
        }
        match &*self.innermost.name {
            "" => return Err(Mistake::new(at, format!("`</{name:.100}>` closes nothing"))),
            open if open.eq_ignore_ascii_case(name) => self.end(),
            open => {
                return Err(Mistake::new(
                    at,
                    format!("expected `</{open:.100}>`, and found `</{name:.100}>`"),
                ));
            }
        }
        Ok(())
    }
}

/// Reads the nameless element that holds the roots of `text`.
pub fn read(text: &str) -> Result<Element, Mistake> {
    let mut open = Open::default();
    let mut is_in_tag = false;
    let mut read_to = after_declaration(text);
    for token in Tokenizer::from_fragment(text, read_to..text.len()) {
        let token = token.map_err(|error| malformed(text, read_to, &error))?;
        let at = token.span().start();
        read_to = token.span().end();
        is_in_tag = matches!(token, Token::ElementStart { .. } | Token::Attribute { .. });
        match token {
            Token::ElementStart { local, .. } => open.begin(&local, at)?,
            Token::Attribute { prefix, local, value, .. } => {
                open.innermost.add_attribute(&prefix, &local, value, at)?
            }
            Token::ElementEnd { end: ElementEnd::Empty, .. } => open.end(),
            Token::ElementEnd { end: ElementEnd::Close(_, name), .. } => {
                open.end_named(&name, at)?
            }
            Token::Text { text } => open.innermost.text.push_escaped(text)?,
            Token::Cdata { text, .. } => {
                text.chars().for_each(|c| open.innermost.text.push(c, at, false))
            }
            _ => {}
        }
    }
    if !is_in_tag {
        open.end_bare_policy();
    }
    if open.outer.is_empty() {
        Ok(open.innermost)
    } else {
        Err(open.innermost.mistake("is never closed"))
    }
}

/// Where the text goes on after a byte order mark and `<?xml …?>`, which no fragment may have.
fn after_declaration(text: &str) -> usize {
    let rest = without_bom(text).trim_ascii_start();
    let declaration = match Tokenizer::from(rest).next() {
        Some(Ok(Token::Declaration { span, .. })) => span.end(),
        _ => 0,
    };
    text.len() - rest.len() + declaration
}

/// The mistake in the token that follows the offset `read_to`.
fn malformed(text: &str, read_to: usize, error: &xmlparser::Error) -> Mistake {
    use xmlparser::Error::*;

    let rest = text[read_to..].trim_ascii_start();
    let message = match error {
        _ if rest.starts_with("<!DOCTYPE") => "a subscription cannot have a DTD",
        InvalidAttribute(..) => "expected the end of the tag, or an attribute such as `a=\"b\"`",
        InvalidElement(..) => "expected a tag; in text, write `<` as `&lt;`",
        InvalidComment(..) => "a comment must end with `-->`, and cannot hold `--`",
        InvalidCdata(..) => "a CDATA section must end with `]]>`",
        InvalidCharData(..) => "text cannot hold `]]>` or control characters",
        _ => "this is not XML",
    };
    Mistake::new(text.len() - rest.len(), message)
}
