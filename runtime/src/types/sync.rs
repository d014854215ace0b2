//! What threads share.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning. A panic ends a broker's process, so nothing is left half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
