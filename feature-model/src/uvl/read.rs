//! From lines to features and clauses.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::cnf::{Cnf, Literal};
use super::formula;
use super::mistake::Mistake;
use super::tokens::{self, Line, Token};

const MOST_IMPORTS: usize = 10_000;
const DEEPEST_IMPORT: usize = 32;

/// Gives the text of an imported model, such as `parts.Engine`, or says why there is none. Those
/// that have led to it come first.
pub type Imports<'i> = &'i dyn Fn(&[&str]) -> Result<String, String>;

/// A model that has been read.
#[derive(Default)]
pub struct Document {
    pub(super) features: Vec<Node>,
    pub(super) cnf: Cnf,
    /// Those beside the tree.
    pub(super) constraints: usize,
    by_name: HashMap<String, Literal>,
    imports: usize,
}

pub(super) struct Node {
    pub name: String,
    pub literal: Literal,
    /// Its parent, unless it is the root or is mandatory.
    pub optional_under: Option<Literal>,
}

/// What the lines that are indented under one belong to.
enum Block {
    Feature(Literal),
    /// Without a range, its members are mandatory.
    Group {
        parent: Literal,
        range: Option<RangeInclusive<usize>>,
        members: Vec<Literal>,
    },
}

/// One file: the model, or one that it imports.
struct File<'f> {
    /// What the names of its features begin with.
    prefix: String,
    trail: Vec<&'f str>,
    imports: Imports<'f>,
    /// By alias.
    imported: HashMap<&'f str, &'f str>,
    constraints: Vec<(usize, &'f [Token])>,
}

impl Document {
    /// Reads a model.
    ///
    /// # Errors
    /// Its first mistake.
    pub fn read(text: &str, imports: Imports<'_>) -> Result<Self, Mistake> {
        let mut document = Self::default();
        let root = document.add_file(text, String::new(), &[], imports, None)?;
        document.cnf.add([root]);
        Ok(document)
    }

    /// Gives its root. That of an imported file is `graft`, which the importing one has added.
    fn add_file(
        &mut self,
        text: &str,
        prefix: String,
        trail: &[&str],
        imports: Imports<'_>,
        graft: Option<Literal>,
    ) -> Result<Literal, Mistake> {
        let (lines, (imported, constraints)) = (tokens::lines(text)?, Default::default());
        let (mut file, mut root) =
            (File { prefix, trail: trail.to_vec(), imports, imported, constraints }, None);
        let margin = lines.first().map_or(0, |line| line.indent);
        for section in lines.chunk_by(|_, line| line.indent > margin) {
            let (Line { number, tokens, .. }, body) = (&section[0], &section[1..]);
            match &tokens[..] {
                [word, _] if word.is("namespace") && body.is_empty() => {}
                [word] if word.is("include") => {}
                [word] if word.is("imports") => {
                    body.iter().try_for_each(|line| file.note_import(line))?
                }
                [word] if word.is("features") && root.is_none() => {
                    root = self.add_tree(body, &mut file, graft)?
                }
                [word] if word.is("constraints") => {
                    file.constraints.extend(body.iter().map(|it| (it.number, &*it.tokens)))
                }
                _ => {
                    let why = "expected `namespace`, `include`, `imports`, one `features`, or `constraints`";
                    return Err(Mistake::new(*number, why));
                }
            }
        }
        for (line, tokens) in file.constraints {
            let find = |name: &str| self.by_name.get(&[&file.prefix, name].concat()).copied();
            let own = formula::require(tokens, find, &mut self.cnf, graft.unwrap_or(Literal::TRUE));
            own.map_err(|why| Mistake::new(line, why))?;
            self.constraints += 1;
        }
        root.ok_or_else(|| Mistake::new(1, "the model has no features"))
    }

    fn add_tree<'f>(
        &mut self,
        lines: &'f [Line],
        file: &mut File<'f>,
        graft: Option<Literal>,
    ) -> Result<Option<Literal>, Mistake> {
        let (mut open, mut root) = (Vec::<(usize, Block)>::new(), None);
        for line in lines {
            let mistake = |why: String| Mistake::new(line.number, why);
            while let Some((_, block)) = open.pop_if(|(indent, _)| *indent >= line.indent) {
                self.close(block);
            }
            let block = match open.last_mut() {
                Some((_, Block::Feature(parent))) => {
                    let range = range_of(&line.tokens).map_err(mistake)?;
                    Block::Group { parent: *parent, range, members: Vec::new() }
                }
                Some((_, Block::Group { parent, range, members })) => {
                    let member =
                        self.add_feature(line, file, None, range.as_ref().map(|_| *parent))?;
                    self.cnf.add([!member, *parent]);
                    members.push(member);
                    Block::Feature(member)
                }
                None if root.is_some() => return Err(mistake("a model has one root".to_owned())),
                None => Block::Feature(*root.insert(self.add_feature(line, file, graft, None)?)),
            };
            open.push((line.indent, block));
        }
        open.into_iter().for_each(|(_, block)| self.close(block));
        Ok(root)
    }

    fn close(&mut self, block: Block) {
        if let Block::Group { parent, range, members } = block {
            self.cnf.bound(parent, &members, range.unwrap_or(members.len()..=members.len()));
        }
    }

    fn add_feature<'f>(
        &mut self,
        line: &'f Line,
        file: &mut File<'f>,
        graft: Option<Literal>,
        optional_under: Option<Literal>,
    ) -> Result<Literal, Mistake> {
        let mistake = |why: String| Mistake::new(line.number, why);
        let (own, attributes) =
            declaration_of(&line.tokens).map_err(|why| mistake(why.to_owned()))?;
        file.constraints.extend(constraints_in(attributes).into_iter().map(|it| (line.number, it)));
        let name = [&file.prefix, own].concat();
        if let Some(graft) = graft {
            let is_root = self.by_name.get(&name) == Some(&graft);
            return is_root.then_some(graft).ok_or_else(|| mistake(format!("its root is {own:?}")));
        }
        let literal = self.cnf.add_variable();
        if self.by_name.insert(name.clone(), literal).is_some() {
            return Err(mistake(format!("there are two features {name:?}")));
        }
        self.features.push(Node { name, literal, optional_under });
        if let Some((alias, _)) = own.rsplit_once('.')
            && let Some(&model) = file.imported.get(alias)
        {
            self.imports += 1;
            if file.trail.len() >= DEEPEST_IMPORT || self.imports > MOST_IMPORTS {
                return Err(mistake("there are too many imports, or they make a cycle".to_owned()));
            }
            let (trail, prefix) =
                ([&file.trail[..], &[model]].concat(), [&file.prefix, alias, "."].concat());
            let text = (file.imports)(&trail).map_err(mistake)?;
            let added = self.add_file(&text, prefix, &trail, file.imports, Some(literal));
            added.map_err(|inner| mistake(format!("in {model:?}, {inner}")))?;
        }
        Ok(literal)
    }
}

impl<'f> File<'f> {
    fn note_import(&mut self, line: &'f Line) -> Result<(), Mistake> {
        let names = match &line.tokens[..] {
            [model] => model.name().zip(model.name()),
            [model, word, alias] if word.is("as") => alias.name().zip(model.name()),
            _ => None,
        };
        let expected = || Mistake::new(line.number, "expected `MODEL` or `MODEL as NAME`");
        self.imported.extend([names.ok_or_else(expected)?]);
        Ok(())
    }
}

fn range_of(tokens: &[Token]) -> Result<Option<RangeInclusive<usize>>, String> {
    let number =
        |token: &Token| if token.is("*") { Some(usize::MAX) } else { token.name()?.parse().ok() };
    let range = match tokens {
        [word] if word.is("mandatory") => return Ok(None),
        [word] if word.is("optional") => Some((0, usize::MAX)),
        [word] if word.is("or") => Some((1, usize::MAX)),
        [word] if word.is("alternative") => Some((1, 1)),
        [Token::Sign("["), count, Token::Sign("]")] => number(count).zip(number(count)),
        [Token::Sign("["), least, Token::Sign(".."), most, Token::Sign("]")] => {
            number(least).zip(number(most))
        }
        _ => None,
    };
    let expected = "expected `mandatory`, `optional`, `or`, `alternative` or `[MIN..MAX]`";
    range.map(|(least, most)| Some(least..=most)).ok_or_else(|| expected.to_owned())
}

/// A feature's name, and what stands between the braces of its attributes.
fn declaration_of(tokens: &[Token]) -> Result<(&str, &[Token]), &'static str> {
    let is_typed = |it: &Token| ["Integer", "Real", "String"].iter().any(|word| it.is(word));
    let (name, attributes): (_, &[Token]) = match tokens {
        [word, name, ..] if word.is("Boolean") && name.name().is_some() && !name.is("Boolean") => {
            return declaration_of(&tokens[1..]);
        }
        [name] => (name, &[]),
        [name, Token::Sign("{"), attributes @ .., Token::Sign("}")] => (name, attributes),
        [first, second, ..] if is_typed(first) || second.is("cardinality") => {
            return Err("a feature with a type or a cardinality is beyond UVL's Boolean level");
        }
        _ => return Err("expected a feature; a name with spaces stands in double quotes"),
    };
    Ok((name.name().ok_or("expected a feature")?, attributes))
}

/// Those of the attributes `constraint A` and `constraints [A, B]`.
fn constraints_in(attributes: &[Token]) -> Vec<&[Token]> {
    let all = between_commas(attributes).into_iter().flat_map(|attribute| match attribute {
        [word, Token::Sign("["), list @ .., Token::Sign("]")] if word.is("constraints") => {
            between_commas(list)
        }
        [word, one @ ..] if word.is("constraint") => vec![one],
        _ => Vec::new(),
    });
    all.collect()
}

fn between_commas(tokens: &[Token]) -> Vec<&[Token]> {
    let mut depth = 0;
    let parts = tokens.split(|token| {
        depth +=
            i32::from(token.is("[") || token.is("{")) - i32::from(token.is("]") || token.is("}"));
        depth == 0 && token.is(",")
    });
    parts.filter(|part| !part.is_empty()).collect()
}
