//! Where a type's fields stand in its JSON. Most of it can be asked at compile time.

use std::marker::PhantomData;

use super::place::Place;
use super::text::are_equal;
use crate::events::TypedEvent;

/// What serde's attributes say of a type.
pub struct Layout {
    /// Its own fields.
    pub members: &'static [Member],
    /// That of the type which it extends.
    pub parent: Option<&'static Layout>,
    /// Why it cannot be a parent.
    pub is_final: Option<&'static str>,
    /// Whether the type is really read this way. A `Deserialize` written by hand may differ.
    pub holds: fn() -> bool,
    /// The member that names an enum's variant. Without one, the enum is only that name.
    pub tag: Option<&'static str>,
    /// Each variant's name in Rust, and its names in the JSON. Empty if those do not tell them apart.
    pub variants: &'static [(&'static str, &'static [&'static str])],
}

/// A field of a struct.
pub struct Member {
    /// In Rust.
    pub name: &'static str,
    /// Its name in the JSON and then its aliases, if it has a member of its own there.
    pub keys: &'static [&'static str],
    /// How it stands in the JSON.
    pub form: Form,
    /// Whether it may have any value when nothing stands there.
    pub has_default: bool,
    /// Whether a topic may name it.
    pub fits_topic: bool,
    /// That of its type, or of the type in its `Option`.
    pub layout: &'static Layout,
}

/// How a field stands in the JSON of its struct.
#[derive(Clone, Copy)]
pub enum Form {
    /// As it is, under one of its keys.
    Keyed,
    /// Its own fields stand beside those of the struct.
    Flattened,
    /// It is the whole of it, as in a newtype.
    Whole,
    /// Not at all, or as something else.
    Opaque,
}

impl Layout {
    /// Of a type of which nothing is known.
    pub const UNKNOWN: &Self = &Self {
        members: &[],
        parent: None,
        is_final: None,
        holds: || false,
        tag: None,
        variants: &[],
    };

    /// Whether it or an ancestor has a field of this name in its JSON.
    pub const fn has_key(&self, key: &str) -> bool {
        let mut members = self.members;
        while let [member, rest @ ..] = members {
            let mut keys = member.keys;
            while let [first, more @ ..] = keys {
                if are_equal(first, key) {
                    return true;
                }
                keys = more;
            }
            members = rest;
        }
        matches!(self.parent, Some(parent) if parent.has_key(key))
    }

    /// Whether it has or inherits a field of this name in Rust that a topic may name.
    pub const fn fits_topic(&self, name: &str) -> bool {
        matches!(self.nearest(name), Some(member) if member.fits_topic)
    }

    /// Whether `event.a.b`, given `["a", "b"]`, is what stands at one place of the JSON.
    pub const fn has_place(&self, names: &[&str]) -> bool {
        self.at(names).is_some()
    }

    /// Whether such a field is an enum whose JSON shows that it is this variant.
    pub const fn has_variant(&self, names: &[&str], variant: &str) -> bool {
        let Some(&Self { mut variants, .. }) = self.at(names) else { return false };
        while let [(first, _), rest @ ..] = variants {
            if are_equal(first, variant) {
                return true;
            }
            variants = rest;
        }
        false
    }

    /// The place of such a field, if each type on the way is read as its layout says.
    pub(super) fn locate(&self, names: &[&str]) -> Option<Place> {
        self.at(names)?;
        let (mut layout, mut place) = (self, Place::root());
        for name in names {
            let member = loop {
                match layout.own(name) {
                    _ if !(layout.holds)() => return None,
                    Some(member) => break member,
                    None => layout = layout.parent?,
                }
            };
            (layout, place) = (member.layout, place.below(member.keys, member.has_default));
        }
        Some(place)
    }

    /// The name in the JSON of a field that it has or inherits.
    pub(crate) fn key_of(&self, name: &str) -> Option<&'static str> {
        self.nearest(name)?.keys.first().copied()
    }

    /// Each alias of a field at any depth, after the path to that field. Outer ones come first.
    pub(crate) fn aliases(&self) -> Vec<(Vec<String>, String)> {
        let mut all = Vec::new();
        for member in self.members {
            let path = Vec::from_iter(member.keys.first().map(|key| (*key).to_owned()));
            all.extend(member.keys.iter().skip(1).map(|alias| (path.clone(), (*alias).to_owned())));
            if !matches!(member.form, Form::Opaque) {
                let inner = member.layout.aliases().into_iter();
                all.extend(inner.map(|(rest, alias)| ([path.clone(), rest].concat(), alias)));
            }
        }
        all
    }

    /// The layout of the field that `names` lead to, if that has a place.
    const fn at(&self, names: &[&str]) -> Option<&Self> {
        let [name, rest @ ..] = names else { return Some(self) };
        let Some(member) = self.nearest(name) else { return None };
        match member.form {
            // Which of two fields a name means depends on what is visible where it is used.
            _ if self.count(name) > 1 => None,
            Form::Opaque => None,
            Form::Flattened if rest.is_empty() => None,
            _ => member.layout.at(rest),
        }
    }

    const fn own(&self, name: &str) -> Option<&'static Member> {
        let mut members = self.members;
        while let [member, rest @ ..] = members {
            if are_equal(member.name, name) {
                return Some(member);
            }
            members = rest;
        }
        None
    }

    const fn nearest(&self, name: &str) -> Option<&'static Member> {
        match (self.own(name), self.parent) {
            (None, Some(parent)) => parent.nearest(name),
            (own, _) => own,
        }
    }

    /// How many of it and its ancestors have a field of this name.
    const fn count(&self, name: &str) -> usize {
        let inherited = if let Some(parent) = self.parent { parent.count(name) } else { 0 };
        inherited + self.own(name).is_some() as usize
    }
}

/// The type of a field. Its own constant applies to event types, and [`NotAnEvent`]'s to the rest.
pub struct Nested<T>(PhantomData<T>);

impl<E: TypedEvent> Nested<E> {
    /// That of the type.
    pub const LAYOUT: &'static Layout = E::LAYOUT;
}

impl<E: TypedEvent> Nested<Option<E>> {
    /// That of the type in the `Option`.
    pub const LAYOUT: &'static Layout = E::LAYOUT;
}

/// For a type whose fields are not known.
pub trait NotAnEvent {
    /// One without fields.
    const LAYOUT: &'static Layout = Layout::UNKNOWN;
}

impl<T> NotAnEvent for Nested<T> {}
