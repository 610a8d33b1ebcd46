//! Starts a program as a recent glibc's `posix_spawn` does, whatever the C library.
//!
//! Before glibc 2.24, `posix_spawn` copies the caller's memory maps unless told not to, and reports
//! success for a program that cannot be executed. The worker needs to hear of that failure, to hand
//! the line to bash.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::RawFd;
use std::ptr::{null, null_mut};

use nix::errno::Errno;
use nix::libc::{self, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXFSZ};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;

/// The worker may ignore these, and its cases must not.
const NEVER_IGNORED: [c_int; 5] = [SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXFSZ];
const LAST_SIGNAL: c_int = 64;
const CLONE_FLAGS: c_int = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;

/// The child's stack, which only has to hold a few calls into the C library.
#[repr(align(16))]
struct Stack(MaybeUninit<[u8; 32 << 10]>);

/// What the child reads in its parent's memory, and where it leaves an error.
struct Child<'a> {
    program: &'a CStr,
    words: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    descriptors: &'a [RawFd],
    error: Option<Errno>,
}

/// Starts `program` as the leader of a new process group, with no signal blocked. `descriptors`
/// become its 0, 1, 2 and so on, in turn, so none may be a number that an earlier one replaces.
pub fn start(
    program: &CStr,
    words: &[impl AsRef<CStr>],
    environment: &[&CStr],
    descriptors: &[RawFd],
) -> nix::Result<Pid> {
    let (words, environment) = (pointers(words), pointers(environment));
    let mut child = Child { program, words, environment, descriptors, error: None };
    let mut stack = Stack(MaybeUninit::uninit());
    // A handler that ran in the child would work on this process's memory.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    // SAFETY: with CLONE_VFORK this thread sleeps until the child has executed or exited, so the
    // child has the stack, `child` and this thread's errno to itself.
    let pid = unsafe { clone(stack.0.as_mut_ptr().add(1).cast(), (&raw mut child).cast()) };
    mask.thread_set_mask()?;
    let pid = Pid::from_raw(pid?);
    let Some(error) = child.error else { return Ok(pid) };
    _ = waitpid(pid, None);
    Err(error)
}

/// Starts `run(child)` in a new process, on the stack that ends at `top`.
///
/// This makes the system call itself. Before glibc 2.25, the child of the library's `clone` sets the
/// thread's cached id to -1, in the memory that it shares, and `raise` fails in the parent ever after.
#[cfg(target_arch = "x86_64")]
unsafe fn clone(top: *mut c_void, child: *mut c_void) -> nix::Result<c_int> {
    let result: libc::c_long;
    // SAFETY: the child, to which the call returns 0, goes into `run` and never comes back.
    unsafe {
        std::arch::asm!(
            "syscall",
            "test rax, rax",
            "jnz 2f",
            "mov rdi, r12",
            "call {run}",
            "2:",
            run = sym run,
            inout("rax") libc::SYS_clone => result,
            in("rdi") libc::c_long::from(CLONE_FLAGS),
            in("rsi") top,
            in("r12") child,
            out("rcx") _,
            out("r11") _,
        );
    }
    if result < 0 { Err(Errno::from_raw(-result as c_int)) } else { Ok(result as c_int) }
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn clone(top: *mut c_void, child: *mut c_void) -> nix::Result<c_int> {
    // SAFETY: the caller gives a stack, and the `Child` that `run` expects.
    Errno::result(unsafe { libc::clone(run, top, CLONE_FLAGS, child) })
}

fn pointers(texts: &[impl AsRef<CStr>]) -> Vec<*const c_char> {
    texts.iter().map(|text| text.as_ref().as_ptr()).chain([null()]).collect()
}

/// The child's life up to its program. It must not allocate, lock or panic.
extern "C" fn run(child: *mut c_void) -> c_int {
    // SAFETY: `start` passes its `Child`, whose lists end in null and point to live strings.
    unsafe {
        let child = &mut *child.cast::<Child>();
        reset_signals();
        let is_ready = libc::setpgid(0, 0) == 0
            && child.descriptors.iter().zip(0..).all(|(from, to)| libc::dup2(*from, to) == to)
            && libc::sigprocmask(libc::SIG_SETMASK, SigSet::empty().as_ref(), null_mut()) == 0;
        if is_ready {
            libc::execve(child.program.as_ptr(), child.words.as_ptr(), child.environment.as_ptr());
        }
        child.error = Some(Errno::last());
        libc::_exit(127)
    }
}

fn reset_signals() {
    for signal in 1..=LAST_SIGNAL {
        // SAFETY: zeroes are a valid `sigaction`, which asks for the signal's default.
        unsafe {
            let mut old: libc::sigaction = zeroed();
            libc::sigaction(signal, null(), &mut old);
            let stays_ignored =
                old.sa_sigaction == libc::SIG_IGN && !NEVER_IGNORED.contains(&signal);
            if old.sa_sigaction != libc::SIG_DFL && !stays_ignored {
                libc::sigaction(signal, &zeroed(), null_mut());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::read_to_string;
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn a_program_leads_a_group_with_the_given_words_variables_and_descriptors() {
        let (reader, writer) = std::io::pipe().unwrap();
        let script = c"read -r pid _ _ _ group _ </proc/$$/stat; echo $0 $A $((pid == group))";
        let words = [c"sh", c"-c", script, c"word"];
        let pid = start(c"/bin/sh", &words, &[c"A=b"], &[writer.as_raw_fd(); 2]).unwrap();
        drop(writer);
        assert_eq!(read_to_string(reader).unwrap(), "word b 1\n");
        waitpid(pid, None).unwrap();
    }

    #[test]
    fn a_program_that_cannot_be_executed_is_an_error() {
        let error = |program| start(program, &[program], &[], &[]).unwrap_err();
        assert_eq!(
            [c"/no/such/program", c"/etc/passwd"].map(error),
            [Errno::ENOENT, Errno::EACCES]
        );
    }
}
