//! The allocator and panic handler. The module omits `std`, whose panic messages alone would add
//! many kilobytes.

#![allow(unsafe_code, reason = "the one static needs `Sync`")]

use core::cell::RefCell;

#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

/// No input reaches this: the lints deny every source of panics, and the limits bound memory.
#[panic_handler]
fn handle_panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

/// State that persists between calls. The module has no imports, so no call is reentrant and a
/// borrow never fails.
pub struct Global<T>(pub RefCell<T>);

// SAFETY: without atomics a module's memory cannot be shared, so there is only one thread.
#[cfg(not(target_feature = "atomics"))]
unsafe impl<T> Sync for Global<T> {}
