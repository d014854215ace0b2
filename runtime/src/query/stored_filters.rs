//! Filters that come from the store. An earlier release may have granted what this one refuses as a
//! slip, and whatever was stored must still open.
//!
//! Filters are parsed deep inside selectors, policies and scopes, so the thread remembers this.

use std::cell::Cell;

thread_local! {
    static IS_RESTORING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `restore`, during which a slip is only warned of.
#[cfg(feature = "_store")]
pub(crate) fn restoring<T>(restore: impl FnOnce() -> T) -> T {
    IS_RESTORING.set(true);
    let restored = restore();
    IS_RESTORING.set(false);
    restored
}

pub(crate) fn is_restoring() -> bool {
    IS_RESTORING.get()
}
