//! Does something slow, such as a call to Slurm's controller, while the cases go on.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

/// The result of a function that runs in a thread of its own. Dropping it abandons the thread.
pub struct Background<T>(Receiver<T>);

impl<T: Default + Send + 'static> Background<T> {
    /// Runs `work` in a new thread. That inherits the caller's blocked signals, so it takes none
    /// from a worker's loop.
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = channel();
        spawn(move || drop(sender.send(work())));
        Self(receiver)
    }

    /// Waits for the result, or gives `None` after `patience`. If the thread could not start, or
    /// panicked, the result is `T`'s default.
    pub fn result_within(&self, patience: Duration) -> Option<T> {
        match self.0.recv_timeout(patience) {
            Ok(result) => Some(result),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(T::default()),
        }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) {
    seam!(background(work));
    _ = std::thread::Builder::new().spawn(work);
}
