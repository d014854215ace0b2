//! The system's allocator, with a count of what is in use, and the other calls into the C library
//! that `limits.memory` needs.

#![allow(unsafe_code, reason = "an allocator cannot be written or trimmed without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering};

/// A thread adds to the shared count once its own has moved this far. Most allocations thus cost no
/// atomic operation.
const BATCH: usize = 64 << 10;

static ALLOCATED: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static UNREPORTED: Cell<isize> = const { Cell::new(0) };
}

/// The global allocator of a generated binary.
pub struct Allocator;

/// What a block of `size` bytes takes, with the header and the rounding of a usual `malloc`.
fn footprint(size: usize) -> isize {
    ((size + 23) & !15).cast_signed()
}

/// Adds to the thread's own count, unless that would be a batch.
#[inline(always)]
fn count_locally(change: isize) -> bool {
    let unreported = UNREPORTED.get().wrapping_add(change);
    let is_small = unreported.unsigned_abs() < BATCH;
    if is_small {
        UNREPORTED.set(unreported);
    }
    is_small
}

#[cold]
fn report(change: isize) {
    ALLOCATED.fetch_add(UNREPORTED.take().wrapping_add(change), Ordering::Relaxed);
}

/// Counts what `allocate` takes. A small change is counted first, which saves a stack frame. Only
/// large allocations fail without ending the process, and they are counted once they have succeeded.
#[inline(always)]
fn counted(change: isize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    #[cold]
    #[inline(never)]
    fn reported(change: isize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        let block = allocate();
        report(if block.is_null() { 0 } else { change });
        block
    }

    if count_locally(change) { allocate() } else { reported(change, allocate) }
}

// SAFETY: each call goes to `System` with its arguments unchanged, so the caller's promises are the
// ones that `System` needs. Counting neither allocates nor panics.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(footprint(layout.size()), move || unsafe { System.alloc(layout) })
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        counted(footprint(layout.size()), move || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let change = footprint(size).wrapping_sub(footprint(layout.size()));
        counted(change, move || unsafe { System.realloc(block, layout, size) })
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let change = footprint(layout.size()).wrapping_neg();
        if !count_locally(change) {
            report(change);
        }
        unsafe { System.dealloc(block, layout) }
    }
}

/// The bytes that are allocated. It is zero in a program that has another allocator.
pub(super) fn allocated() -> i64 {
    (ALLOCATED.load(Ordering::Relaxed) + UNREPORTED.get()) as i64
}

/// Gives free pages back to the system, as glibc does not by itself.
pub(super) fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it has no precondition.
    unsafe {
        libc::malloc_trim(0);
    }
}

pub(super) fn page_size() -> u64 {
    // SAFETY: it has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.try_into().unwrap_or(4096)
}

/// The machine's memory, in bytes, if the system tells.
pub(super) fn physical_memory() -> Option<u64> {
    // SAFETY: it has no precondition.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    u64::try_from(pages).ok().map(|pages| pages * page_size())
}
