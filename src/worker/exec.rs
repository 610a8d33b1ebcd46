//! Makes a case's process, and does not wait for it to start its program.
//!
//! The process shares the worker's memory until then, as with `posix_spawn`, so no memory is copied.
//! But `posix_spawn` sleeps through every call that the process makes to the file system. Here the
//! worker goes on at once, and reads how the start went when it has reaped the process.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::{Pid, setpgid};

use super::launch::{Launch, Step};
use super::syscall;

/// What a shell exits with if it cannot execute a command.
const CANNOT_START: usize = 126;

/// A new process's stack, which only has to hold the steps of a [`Launch`].
#[repr(align(16))]
struct Stack(#[expect(dead_code, reason = "only the process uses it")] [u8; 16 << 10]);

/// What a process uses of the worker's memory.
struct Lent {
    stack: Box<MaybeUninit<Stack>>,
    launch: Launch,
    program: Cell<Option<usize>>,
    fault: Cell<Option<(Step, Errno)>>,
}

/// A process that has yet to be reaped. Dropping this leaks the memory that it may still be using.
pub struct Child {
    pub pid: Pid,
    lent: NonNull<Lent>,
}

/// How a start went.
pub struct Launched {
    pub launch: Launch,
    /// Which of the possible programs was executed directly, if one was.
    pub program: Option<usize>,
    /// Why nothing was executed.
    pub fault: Option<(Step, Errno)>,
}

impl Child {
    /// Starts a process as the leader of a new group.
    pub fn start(launch: Launch) -> nix::Result<Self> {
        // A handler that ran in the child would work on this process's memory.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let (program, fault) = Default::default();
        let lent = Box::leak(Box::new(Lent { stack: Box::new_uninit(), launch, program, fault }));
        let top = lent.stack.as_mut_ptr().wrapping_add(1);
        let lent = NonNull::from(lent);
        // SAFETY: only `finish` touches the lent memory again.
        let pid = unsafe { syscall::clone(run, top.cast(), lent.as_ptr().cast()) };
        mask.thread_set_mask()?;
        let pid = Pid::from_raw(pid? as i32);
        // The child does the same, but the group must exist before the worker can signal it.
        _ = setpgid(pid, pid);
        Ok(Self { pid, lent })
    }

    /// # Safety
    ///
    /// The process must have ended.
    pub unsafe fn finish(self) -> Launched {
        // SAFETY: `start` leaked this box, and its only user is gone.
        let Lent { launch, program, fault, .. } = *unsafe { Box::from_raw(self.lent.as_ptr()) };
        Launched { launch, program: program.get(), fault: fault.get() }
    }
}

extern "C" fn run(lent: *mut c_void) -> c_int {
    // SAFETY: `start` passes a `Lent`, which this process has to itself.
    let lent = unsafe { &*lent.cast::<Lent>() };
    lent.fault.set(lent.launch.run(&lent.program).err());
    loop {
        // SAFETY: the call takes no pointer.
        _ = unsafe { syscall::call(libc::SYS_exit_group, [CANNOT_START, 0, 0, 0]) };
    }
}
