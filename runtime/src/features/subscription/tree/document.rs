//! JSON whose values know their places.

use std::borrow::Cow;

use super::names::Named;
use crate::query::filter::{MAX_DEPTH, Mistake};
use crate::types::json_text::scanner::{Scalar, Scanner};

/// A level of the tree takes an object and an array, and so do the document and a leaf's parts.
const MAX_NESTING: usize = 2 * MAX_DEPTH + 2;

pub struct Json<'a> {
    pub at: usize,
    pub shape: Shape<'a>,
}

pub enum Shape<'a> {
    Scalar(Scalar<'a>),
    Array(Vec<Json<'a>>),
    Object(Vec<Member<'a>>),
}

pub struct Member<'a> {
    pub key: Cow<'a, str>,
    /// The offset of the key.
    pub at: usize,
    pub value: Json<'a>,
}

/// What is left of an object's members. Any that is not taken is a mistake.
pub struct Members<'a> {
    at: usize,
    pub left: Vec<Member<'a>>,
}

pub fn too_deep(at: usize) -> Mistake {
    Mistake::new(at, format!("a tree may have at most {MAX_DEPTH} levels"))
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Mistake> {
        let (mut scanner, mut mistake) = (Scanner::new(text), None);
        let json = Self::scan(&mut scanner, 0, &mut mistake).filter(|_| scanner.peek().is_none());
        json.ok_or_else(|| {
            mistake.unwrap_or_else(|| match scanner.offset() {
                at if at == text.len() => Mistake::new(at, "the JSON ends too soon"),
                at => Mistake::new(at, "this is not JSON"),
            })
        })
    }

    /// If it fails and leaves no `mistake`, that is one of syntax.
    fn scan(
        scanner: &mut Scanner<'a>,
        depth: usize,
        mistake: &mut Option<Mistake>,
    ) -> Option<Self> {
        let first = scanner.peek()?;
        let at = scanner.offset();
        let shape = match first {
            b'[' | b'{' if depth == MAX_NESTING => {
                *mistake = Some(too_deep(at));
                return None;
            }
            b'[' => {
                let mut elements = Vec::new();
                scanner.array(|scanner| {
                    Self::scan(scanner, depth + 1, mistake).map(|json| elements.push(json))
                })?;
                Shape::Array(elements)
            }
            b'{' => {
                let mut members = Vec::new();
                scanner.object(|scanner, key| {
                    let value = Self::scan(scanner, depth + 1, mistake)?;
                    members.push(Member { key: key.content(), at: key.at, value });
                    Some(())
                })?;
                Shape::Object(members)
            }
            _ => Shape::Scalar(scanner.scalar()?),
        };
        Some(Self { at, shape })
    }

    pub fn expected(&self, what: &str) -> Mistake {
        Mistake::new(self.at, format!("expected {what}"))
    }

    pub fn text(&self) -> Result<Cow<'a, str>, Mistake> {
        match self.shape {
            Shape::Scalar(Scalar::String(quoted)) => Ok(quoted.content()),
            _ => Err(self.expected("a string")),
        }
    }

    pub fn integer<T: std::str::FromStr>(&self) -> Option<T> {
        match self.shape {
            Shape::Scalar(Scalar::Integer(written)) => written.parse().ok(),
            _ => None,
        }
    }

    pub fn variant<T: Named>(&self) -> Result<T, Mistake> {
        let variant = self.text().ok().and_then(|name| T::named(&name));
        variant.ok_or_else(|| self.expected(&format!("one of {}", T::listed())))
    }

    pub fn elements(self) -> Result<Vec<Self>, Mistake> {
        match self.shape {
            Shape::Array(elements) => Ok(elements),
            _ => Err(self.expected("an array")),
        }
    }

    pub fn pair(self) -> Result<[Self; 2], Mistake> {
        let mistake = self.expected("an array of two");
        self.elements().ok().and_then(|elements| elements.try_into().ok()).ok_or(mistake)
    }

    pub fn members(self) -> Result<Members<'a>, Mistake> {
        let Shape::Object(members) = self.shape else { return Err(self.expected("an object")) };
        let mut keys = foldhash::HashSet::default();
        match members.iter().find(|member| !keys.insert(&*member.key)) {
            Some(Member { key, at, .. }) => {
                Err(Mistake::new(*at, format!("`{key:.100}` is given twice")))
            }
            None => Ok(Members { at: self.at, left: members }),
        }
    }
}

impl<'a> Members<'a> {
    pub fn take(&mut self, key: &str) -> Option<Json<'a>> {
        let position = self.left.iter().position(|member| member.key == key)?;
        Some(self.left.remove(position).value)
    }

    pub fn require(&mut self, key: &str) -> Result<Json<'a>, Mistake> {
        self.take(key).ok_or_else(|| Mistake::new(self.at, format!("`{key}` is missing")))
    }

    pub fn variant_or<T: Named>(&mut self, key: &str, default: T) -> Result<T, Mistake> {
        self.take(key).map_or(Ok(default), |json| json.variant())
    }

    /// `main` is the key that says what the object is.
    pub fn finish(&self, main: &str) -> Result<(), Mistake> {
        self.left.first().map_or(Ok(()), |Member { key, at, .. }| {
            Err(Mistake::new(*at, format!("`{key:.100}` cannot stand beside `{main}`")))
        })
    }
}
