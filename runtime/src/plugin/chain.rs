//! The features that fill one role, as one value.
//!
//! A chain is `()`, or a pair of its first member and the rest. Each role implements its trait for
//! both, and so says once how its members' answers combine.

use std::ops::{Deref, DerefMut};

/// Borrows each of the given features, and makes them one chain.
#[doc(hidden)]
#[macro_export]
macro_rules! chain {
    () => {
        ()
    };
    ($first:expr $(, $rest:expr)* $(,)?) => {
        (&mut $first, $crate::wiring::Rest($crate::chain![$($rest),*]))
    };
}

/// All of a chain but its first member. It passes for a pointer, so that a role's one `impl` for
/// pairs also serves a chain of boxes that is made at run time.
pub struct Rest<T>(pub T);

impl<T> Deref for Rest<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Rest<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// Whether a chain has no member. For a generated product this is a constant.
#[inline(always)]
pub(crate) fn is_empty<T: ?Sized>(chain: &T) -> bool {
    size_of_val(chain) == 0
}

/// The stand-in for a role that takes one feature, in a test's product that has none for it.
#[cfg(any(test, feature = "testing"))]
pub fn unfilled() -> &'static mut () {
    // A box of nothing allocates nothing.
    Box::leak(Box::new(()))
}
