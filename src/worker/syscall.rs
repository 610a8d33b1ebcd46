//! System calls for a new process that still shares the worker's memory.
//!
//! The C library's functions would write to the `errno` of the worker's thread, which runs on
//! meanwhile. So on x86-64 these calls bypass the library. Elsewhere they use it, and the worker
//! sleeps until the process has executed its program.

use std::ffi::{c_int, c_long, c_void};

use nix::errno::Errno;
use nix::libc;

pub type Entry = extern "C" fn(*mut c_void) -> c_int;

const SHARING_MEMORY: c_int = libc::CLONE_VM | libc::SIGCHLD;

/// # Safety
///
/// The arguments must be what the call of that number expects.
#[cfg(target_arch = "x86_64")]
pub unsafe fn call(number: c_long, [a, b, c, d]: [usize; 4]) -> nix::Result<usize> {
    let result: c_long;
    // SAFETY: the kernel changes no other register.
    unsafe {
        std::arch::asm!(
            "syscall",
            inout("rax") number => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d,
            out("rcx") _, out("r11") _,
            options(nostack),
        );
    }
    checked(result)
}

/// Starts `run(argument)` in a new process, on the stack that ends at `top`, and returns its id.
///
/// The library's `clone` would not do. Before glibc 2.25 its child sets the thread's cached id to
/// -1, in the memory that it shares, and `raise` fails in the parent ever after.
///
/// # Safety
///
/// The stack and all that `run` reads must outlast it, and it must never return.
#[cfg(target_arch = "x86_64")]
pub unsafe fn clone(run: Entry, top: *mut c_void, argument: *mut c_void) -> nix::Result<usize> {
    let result: c_long;
    // SAFETY: the child, to which the call returns 0, goes into `run` and never comes back.
    unsafe {
        std::arch::asm!(
            "syscall",
            "test rax, rax",
            "jnz 2f",
            "mov rdi, r12",
            "call r13",
            "2:",
            inout("rax") libc::SYS_clone => result,
            in("rdi") c_long::from(SHARING_MEMORY), in("rsi") top, in("r12") argument, in("r13") run,
            out("rcx") _, out("r11") _,
        );
    }
    checked(result)
}

#[cfg(target_arch = "x86_64")]
fn checked(result: c_long) -> nix::Result<usize> {
    usize::try_from(result).map_err(|_| Errno::from_raw(-result as c_int))
}

#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn call(number: c_long, [a, b, c, d]: [usize; 4]) -> nix::Result<usize> {
    // SAFETY: as for x86-64.
    Errno::result(unsafe { libc::syscall(number, a, b, c, d) }).map(|result| result as usize)
}

#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn clone(run: Entry, top: *mut c_void, argument: *mut c_void) -> nix::Result<usize> {
    // SAFETY: as for x86-64.
    let pid = unsafe { libc::clone(run, top, SHARING_MEMORY | libc::CLONE_VFORK, argument) };
    Errno::result(pid).map(|pid| pid as usize)
}
