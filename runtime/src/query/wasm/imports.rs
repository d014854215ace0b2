//! Inside a module: the functions that the broker provides.

#![allow(unsafe_code, reason = "the broker reads and writes the module's memory")]

use std::cell::RefCell;

use super::{Ask, KnownEvents, Reader, Role, Writer};

#[link(wasm_import_module = "brokersmith")]
unsafe extern "C" {
    #[link_name = "read"]
    fn read_into(place: *mut u8);
    #[link_name = "ask"]
    fn send(message: *const u8, length: usize) -> usize;
    #[link_name = "fail"]
    fn fail_with(text: *const u8, length: usize) -> !;
}

thread_local! {
    /// Buffers that are not in use. An operator may be its own input, so calls can nest.
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
    /// Those of the operator whose call is being served.
    pub static KNOWN: RefCell<KnownEvents> = RefCell::default();
}

/// Lends `work` an empty message. Its bytes stay in place until the next such call.
#[inline]
pub fn with_buffer<T>(work: impl FnOnce(&mut Writer) -> T) -> T {
    let mut buffer = Writer(SPARE.with_borrow_mut(Vec::pop).unwrap_or_default());
    buffer.0.clear();
    let outcome = work(&mut buffer);
    SPARE.with_borrow_mut(|spare| spare.push(buffer.0));
    outcome
}

/// Fetches the call or the answer that waits.
///
/// # Safety
///
/// `length` is what the broker has just given for it.
#[inline]
pub unsafe fn read(buffer: &mut Writer, length: usize) -> Reader<'_> {
    buffer.0.clear();
    if buffer.0.capacity() < length {
        // Memory never shrinks, so a large message must be able to take the room of earlier ones.
        (_, buffer.0) = (SPARE.take(), Vec::new());
        buffer.0.reserve_exact(length.max(256));
    }
    // SAFETY: the broker writes exactly `length` bytes, for which there is room.
    unsafe {
        read_into(buffer.0.as_mut_ptr());
        buffer.0.set_len(length);
    }
    Reader(&buffer.0)
}

/// Asks the broker, and reads its answer.
#[inline]
pub fn ask<T>(
    question: Ask,
    write: impl FnOnce(&mut Writer) -> &mut Writer,
    take: impl FnOnce(&mut Reader<'_>) -> Option<T>,
) -> T {
    with_buffer(|buffer| {
        write(buffer.byte(question as u8));
        // SAFETY: the broker only reads the message, and returns the length of its answer.
        let mut answer = unsafe { read(buffer, send(buffer.0.as_ptr(), buffer.0.len())) };
        take(&mut answer).unwrap_or_else(|| fail("the broker's answer is not of this interface"))
    })
}

/// Asks for something that has no answer.
pub fn tell(request: Ask, write: impl FnOnce(&mut Writer) -> &mut Writer) {
    ask(request, write, |_| Some(()));
}

/// Has the broker take an operator's argument, counted from 1, and gives the number to ask it by.
pub fn bind(argument: usize, role: Role) -> usize {
    ask(Ask::Bind, |out| out.count(argument).byte(role as u8), |answer| answer.count())
}

/// Adds to one of the plug-in's counters.
pub fn count(name: &str, amount: u64) {
    tell(Ask::Count, |out| out.bytes(name).number(amount));
}

/// Ends the call, with this cause for the broker's log.
pub fn fail(cause: &str) -> ! {
    // SAFETY: the broker only reads the text.
    unsafe { fail_with(cause.as_ptr(), cause.len()) }
}

/// Ends the call of a plug-in that wants what only a compiled one has.
pub fn deny(what: &str) {
    fail(&format!("a module cannot {what}"))
}
