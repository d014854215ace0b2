//! Tests of one field.
//!
//! Rust prefers a type's own method to a trait's. So each test is a method of the types for which
//! its meaning is certain, and [`AtSubscriber`](super::AtSubscriber) answers for all others.

use std::marker::PhantomData;

use super::place::Place;
use super::{Against, Condition, Layout};
use crate::events::TypedEvent;

const NO_PLACE: &str =
    "serde does not read a field as it is, or a type around it does not derive `Event`";
const NO_VARIANTS: &str = "the JSON of an enum does not show the variant that is asked for";

type Test<V> = fn(&V) -> bool;

/// A field of the type `T`.
pub struct Field<T: ?Sized> {
    /// That of the event.
    layout: &'static Layout,
    /// The names in Rust that lead from the event to the field.
    names: Vec<&'static str>,
    of: PhantomData<T>,
}

impl<T: ?Sized> Field<T> {
    /// The field of this one that `names` lead to. The function only tells its type.
    pub fn member<M: ?Sized>(mut self, names: &[&'static str], _: fn(&T) -> &M) -> Field<M> {
        self.names.extend(names);
        self.with_type()
    }

    /// Pairs it with a constant, and with the test as it was written.
    pub fn against<C: ?Sized>(self, constant: &C, test: fn(&T, &C) -> bool) -> Against<'_, T, C> {
        Against { field: self, constant, test }
    }

    /// For `is_some_and`. The function only tells the type that its closure is given.
    pub fn inside<V: ?Sized>(self, _: fn(&T, Test<V>) -> bool) -> Inside<T, V> {
        Inside(self, PhantomData)
    }

    /// What `make` makes of its place. Either may fail, and give the reason.
    pub(super) fn at(
        &self,
        make: impl FnOnce(&Place) -> Result<Condition, &'static str>,
    ) -> Condition {
        let place = self.layout.locate(&self.names).ok_or(NO_PLACE);
        place.and_then(|place| make(&place)).unwrap_or_else(Condition::unknown)
    }

    /// One of which no test can be sent.
    pub(super) fn nowhere() -> Self {
        Self { layout: Layout::UNKNOWN, names: vec![""], of: PhantomData }
    }

    fn with_type<M: ?Sized>(self) -> Field<M> {
        Field { layout: self.layout, names: self.names, of: PhantomData }
    }
}

impl Field<bool> {
    /// For the field on its own.
    pub fn is_true(&self, wanted: bool) -> Condition {
        self.at(|place| Ok(place.or_absent(place.test("eq", wanted), false)))
    }
}

impl<T> Field<Option<T>> {
    /// For `is_some()`.
    pub fn is_present(&self, wanted: bool) -> Condition {
        self.at(|place| match wanted {
            true => Ok(place.or_absent(place.is_not_null(), false)),
            false => Ok(place.is_null()),
        })
    }
}

impl<E: TypedEvent> Field<E> {
    /// The event itself.
    pub fn event() -> Self {
        Self { layout: E::LAYOUT, names: Vec::new(), of: PhantomData }
    }

    /// For a pattern that names a variant.
    pub fn is_variant(&self, name: &str, wanted: bool) -> Condition {
        self.at(|place| {
            // The name may be that of a constant.
            let named = E::LAYOUT.variants.iter().position(|it| it.0 == name).ok_or(NO_VARIANTS)?;
            variants(place, E::LAYOUT, |index| (index == named) == wanted, false)
        })
    }
}

impl<T: Finite> Field<T> {
    /// Tries `test` on every value, so it does not matter how the type compares them.
    pub fn satisfies(&self, test: impl Fn(&T) -> bool, wanted: bool) -> Condition {
        let passes = |value: T| test(&value) == wanted;
        let passing: Vec<_> = T::Enum::all().into_iter().map(T::from_unit).map(passes).collect();
        let layout = T::Enum::LAYOUT;
        self.at(|place| variants(place, layout, |at| passing[at], T::none().is_some_and(passes)))
    }
}

fn variants(
    place: &Place,
    layout: &Layout,
    passes: impl Fn(usize) -> bool,
    none_passes: bool,
) -> Result<Condition, &'static str> {
    if layout.variants.is_empty() || !(layout.holds)() {
        return Err(NO_VARIANTS);
    }
    let passing = layout.variants.iter().enumerate().filter(|(index, _)| passes(*index));
    let names: Vec<_> = passing.flat_map(|(_, (_, names))| names.iter().copied()).collect();
    let place = layout.tag.map_or_else(|| place.clone(), |tag| place.clone().below(&[tag], false));
    let present = if names.is_empty() { Condition::NONE } else { place.test("in", names) };
    Ok(place.or_absent(present, none_passes))
}

/// A field of the type `T`, which gives a closure a value of the type `V`.
pub struct Inside<T: ?Sized, V: ?Sized>(Field<T>, PhantomData<V>);

/// A type that has the JSON of a `V`: `V` itself, or one that `as_deref` shows as a `V`.
pub trait Shows<V: ?Sized> {}

impl<T> Shows<T> for T {}
impl Shows<str> for String {}
impl Shows<str> for Box<str> {}
impl<T> Shows<[T]> for Vec<T> {}

impl<T: Shows<V>, V: ?Sized> Inside<Option<T>, V> {
    /// Whether the closure is called.
    pub fn is_present(&self, wanted: bool) -> Condition {
        self.0.is_present(wanted)
    }

    /// What it is given then.
    pub fn value(self) -> Field<V> {
        self.0.with_type()
    }
}

/// An enum whose variants hold nothing.
pub trait Units: TypedEvent {
    /// In the order of [`Layout::variants`].
    fn all() -> Vec<Self>;
}

/// Such an enum, or an `Option` of one.
pub trait Finite: Sized {
    /// The enum.
    type Enum: Units;

    /// The value that holds a variant.
    fn from_unit(unit: Self::Enum) -> Self;
    /// The value that holds none, if there is one.
    fn none() -> Option<Self>;
}

impl<T: Units> Finite for T {
    type Enum = T;

    fn from_unit(unit: T) -> T {
        unit
    }

    fn none() -> Option<T> {
        None
    }
}

impl<T: Units> Finite for Option<T> {
    type Enum = T;

    fn from_unit(unit: T) -> Self {
        Some(unit)
    }

    fn none() -> Option<Self> {
        Some(None)
    }
}
