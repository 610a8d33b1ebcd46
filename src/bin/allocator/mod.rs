//! The system's allocator, except that running out of memory is an error and not a crash.
//!
//! Login nodes often cap memory with `ulimit -v`, and an input within farm's limits can pass that cap
//! at any of its allocations. Rust would then abort, with a core dump and no advice.

use std::alloc::{GlobalAlloc, Layout, System};

use nix::libc;

const MESSAGE: &str = "\
error: farm has run out of memory
help: if `ulimit -v` shows a cap, split the input, or run this command where the cap is higher
";

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: each call goes to `System` unchanged, and none unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        exit_if_null(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        exit_if_null(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        exit_if_null(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}

fn exit_if_null(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        // SAFETY: the message outlives the write. Neither call allocates or takes a lock.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(libc::EXIT_FAILURE);
        }
    }
    memory
}
