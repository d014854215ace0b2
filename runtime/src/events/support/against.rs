//! Tests of a field against a constant.

use std::borrow::Cow;
use std::ops::Bound;

use serde_json::json;

use super::collection::{Collection, Contents, List};
use super::place::Place;
use super::relation::is_among;
use super::trial::{self, BY_HAND};
use super::{Condition, Constant, Field, Finite, Relation, Scalar, Verbatim};

const NO_JSON: &str = "a constant is NaN, infinite, a 128-bit integer beyond 2^53, or `Some(None)`";

/// A field, a constant, and the test of the two as it was written.
pub struct Against<'a, T: ?Sized, C: ?Sized> {
    pub(super) field: Field<T>,
    pub(super) constant: &'a C,
    pub(super) test: fn(&T, &C) -> bool,
}

fn constant_of(value: &(impl Scalar + ?Sized)) -> Result<Constant, &'static str> {
    value.constant().ok_or(NO_JSON)
}

impl<T: Scalar + ?Sized, C: ?Sized> Against<'_, T, C> {
    /// The condition for a test of constants of the type `K`, which holds for the values that are
    /// `expected`. `present` is that for a field with a value.
    fn decide<K: Scalar + ?Sized>(
        &self,
        constants: &[Constant],
        expected: impl Fn(&Constant) -> bool,
        wanted: bool,
        present: impl FnOnce(&Place) -> Condition,
    ) -> Condition {
        self.field.at(|place| {
            let test = |value: Box<T>| (self.test)(&value, self.constant);
            if (T::IS_NEWTYPE || K::IS_NEWTYPE)
                && !(T::is_plain() && trial::agrees(constants, test, &expected))
            {
                return Err(BY_HAND);
            }
            let none_passes = T::IS_OPTIONAL && expected(&Constant::Absent) == wanted;
            Ok(place.or_absent(present(place), none_passes))
        })
    }

    /// For a field that must stand in each of the relations to its constant.
    fn relate<K: Scalar + ?Sized>(&self, bounds: &[(Relation, &K)], wanted: bool) -> Condition {
        let constants: Result<Vec<_>, _> = bounds.iter().map(|it| constant_of(it.1)).collect();
        constants.map_or_else(Condition::unknown, |constants| {
            let bounds = || bounds.iter().map(|it| it.0).zip(&constants);
            let expected = |value: &Constant| {
                bounds().all(|(relation, bound)| relation.holds_for(value.order(bound)))
            };
            self.decide::<K>(&constants, expected, wanted, |place| {
                let parts = bounds().map(|(it, bound)| it.when(wanted).test(place, bound));
                if wanted { Condition::all(parts) } else { Condition::any(parts) }
            })
        })
    }
}

impl<T: Scalar + ?Sized, C: Scalar + ?Sized> Against<'_, T, C> {
    /// For `==`, `<` and their like.
    pub fn compare(&self, relation: Relation, wanted: bool) -> Condition {
        self.relate(&[(relation, self.constant)], wanted)
    }
}

impl<T: Scalar + ?Sized, C: Collection<Element: Scalar> + ?Sized> Against<'_, T, C> {
    /// For `constant.contains(&field)`.
    pub fn is_among(&self, wanted: bool) -> Condition {
        let elements = match self.constant.contents() {
            Contents::Elements(elements) => elements,
            Contents::Range(start, end) => {
                let bound = |bound, included, excluded| match bound {
                    Bound::Included(value) => Some((included, value)),
                    Bound::Excluded(value) => Some((excluded, value)),
                    Bound::Unbounded => None,
                };
                let start = bound(start, Relation::Ge, Relation::Gt);
                let end = bound(end, Relation::Le, Relation::Lt);
                return self.relate(&Vec::from_iter(start.into_iter().chain(end)), wanted);
            }
        };
        let constants: Result<Vec<_>, _> = elements.into_iter().map(constant_of).collect();
        constants.map_or_else(Condition::unknown, |mut constants| {
            // Equal sets give equal trees, which a broker keeps once.
            constants.sort_by(Constant::order);
            let present = |place: &Place| is_among(place, &constants, wanted);
            self.decide::<C::Element>(&constants, |it| constants.contains(it), wanted, present)
        })
    }
}

/// A string of the standard library.
pub trait Text {}

impl Text for str {}
impl Text for String {}
impl Text for Box<str> {}
impl Text for Cow<'_, str> {}

impl<T: Text + ?Sized, C: Scalar + ?Sized> Against<'_, T, C> {
    /// For the method of this name.
    pub fn starts_with(&self, wanted: bool) -> Condition {
        self.like("", "%", wanted)
    }

    /// For the method of this name.
    pub fn ends_with(&self, wanted: bool) -> Condition {
        self.like("%", "", wanted)
    }

    /// The constant, with wildcards before and after it.
    fn like(&self, before: &str, after: &str, wanted: bool) -> Condition {
        self.field.at(|place| {
            let Constant::Text(part) = constant_of(self.constant)? else { return Err(NO_JSON) };
            let part = part.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
            let pattern = format!("{before}{part}{after}");
            let present = place.gives(wanted, |field| json!({"like": [field, pattern]}));
            Ok(place.or_absent(present, false))
        })
    }
}

impl<T: List<Element: Verbatim> + ?Sized, C: Scalar + ?Sized> Against<'_, T, C> {
    /// For `field.iter().any(|element| element == constant)`.
    pub fn has_element(&self, wanted: bool) -> Condition {
        self.field.at(|place| {
            let constant = constant_of(self.constant)?;
            let json = constant.verbatim().ok_or(NO_JSON)?;
            let test = |element: Box<T::Element>| (self.test)(&T::of(*element), self.constant);
            if (T::Element::IS_NEWTYPE || C::IS_NEWTYPE)
                && !(T::Element::is_plain()
                    && trial::agrees([&constant], test, |it| *it == constant))
            {
                return Err(BY_HAND);
            }
            let node = |field| json!({"function": "has_element", "args": [field, json]});
            Ok(place.or_absent(place.gives(wanted, node), false))
        })
    }
}

/// A string or a list, either of which has a `contains`.
pub trait Searchable {
    /// The condition for it.
    fn search<C: Scalar + ?Sized>(against: &Against<'_, Self, C>, wanted: bool) -> Condition;
}

macro_rules! searchable {
    ($([$($generics:tt)*] $type:ty => $method:ident($($argument:expr),*);)*) => {$(
        impl<$($generics)*> Searchable for $type {
            fn search<C: Scalar + ?Sized>(it: &Against<'_, Self, C>, wanted: bool) -> Condition {
                it.$method($($argument,)* wanted)
            }
        }
    )*};
}

searchable! {
    [] str => like("%", "%");
    [] String => like("%", "%");
    [] Box<str> => like("%", "%");
    [] Cow<'_, str> => like("%", "%");
    [T: List<Element: Verbatim> + ?Sized] T => has_element();
}

impl<T: Searchable + ?Sized, C: Scalar + ?Sized> Against<'_, T, C> {
    /// For `field.contains(constant)`.
    pub fn contains(&self, wanted: bool) -> Condition {
        T::search(self, wanted)
    }
}

/// Tests of an enum whose variants hold nothing, which are tried on each variant.
pub trait CompareUnits {
    /// For `==`, `<` and their like.
    fn compare(&self, relation: Relation, wanted: bool) -> Condition;
}

impl<T: Finite> CompareUnits for Against<'_, T, T> {
    fn compare(&self, _: Relation, wanted: bool) -> Condition {
        self.field.satisfies(|value| (self.test)(value, self.constant), wanted)
    }
}

/// As [`CompareUnits`], for a collection of such values.
pub trait AmongUnits {
    /// For `constant.contains(&field)`.
    fn is_among(&self, wanted: bool) -> Condition;
}

impl<T: Finite, C: Collection<Element = T> + ?Sized> AmongUnits for Against<'_, T, C> {
    fn is_among(&self, wanted: bool) -> Condition {
        self.field.satisfies(|value| (self.test)(value, self.constant), wanted)
    }
}
