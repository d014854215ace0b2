//! The standard library's collections and ranges, whose `contains` has a known meaning.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::ops::{self, Bound, RangeBounds};
use std::sync::Arc;

/// A captured collection or range, which a field may be in.
pub trait Collection {
    /// The type of its elements, or of its bounds.
    type Element;

    /// What it holds.
    fn contents(&self) -> Contents<'_, Self::Element>;
}

/// What a [`Collection`] holds.
pub enum Contents<'a, T> {
    /// These values.
    Elements(Vec<&'a T>),
    /// All from the first bound to the second.
    Range(Bound<&'a T>, Bound<&'a T>),
}

macro_rules! collections {
    ($($type:ty $(, [$($generics:tt)*])?;)*) => {$(
        impl<T, $($($generics)*)?> Collection for $type {
            type Element = T;

            fn contents(&self) -> Contents<'_, T> {
                Contents::Elements(self.iter().collect())
            }
        }
    )*};
}

collections! {
    [T];
    [T; N], [const N: usize];
    Vec<T>;
    VecDeque<T>;
    BTreeSet<T>;
    HashSet<T, S>, [S];
}

macro_rules! ranges {
    ($($name:ident),*) => {$(
        impl<T> Collection for ops::$name<T> {
            type Element = T;

            fn contents(&self) -> Contents<'_, T> {
                Contents::Range(self.start_bound(), self.end_bound())
            }
        }
    )*};
}

ranges!(Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive);

macro_rules! pointers {
    ($($type:ty),*) => {$(
        impl<C: Collection + ?Sized> Collection for $type {
            type Element = C::Element;

            fn contents(&self) -> Contents<'_, C::Element> {
                C::contents(self)
            }
        }
    )*};
}

pointers!(&C, Box<C>, Arc<C>);

/// The type of a field that is an array in the JSON.
pub trait List {
    /// The type of its elements.
    type Element;

    /// One that holds `element`.
    fn of(element: Self::Element) -> Box<Self>;
}

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> List for $type {
            type Element = T;

            fn of(element: T) -> Box<Self> {
                Box::new(Self::from_iter([element]))
            }
        }
    )*};
}

lists! {
    [T] Vec<T>;
    [T] Box<[T]>;
    [T] VecDeque<T>;
    [T: Ord] BTreeSet<T>;
    [T: Eq + Hash, S: BuildHasher + Default] HashSet<T, S>;
}

impl<T> List for [T] {
    type Element = T;

    fn of(element: T) -> Box<Self> {
        Box::new([element])
    }
}
