//! Does something slow, such as a call to Slurm's controller, while the cases go on.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

/// The result of a task that runs in a thread of its own. Dropping it abandons the task.
pub struct Background<T>(Receiver<T>);

impl<T: Default + Send + 'static> Background<T> {
    /// The thread inherits the caller's blocked signals, so it takes none from a worker's loop.
    pub fn start(task: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = channel();
        spawn(move || drop(sender.send(task())));
        Self(receiver)
    }

    /// `None` if the task is still running after `patience`. One that could not run gives the default.
    pub fn result_within(&self, patience: Duration) -> Option<T> {
        match self.0.recv_timeout(patience) {
            Ok(result) => Some(result),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(T::default()),
        }
    }
}

fn spawn(task: impl FnOnce() + Send + 'static) {
    seam!(background(task));
    _ = std::thread::Builder::new().spawn(task);
}
