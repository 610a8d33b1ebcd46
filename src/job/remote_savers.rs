//! Brings the checkpoint signal to the ranks that a case has on nodes without a worker.
//!
//! Slurm could only signal every task of a step, wrappers included. So farm starts itself on each
//! node, and picks the processes there as a worker does.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tracing::warn;

use super::launcher::launcher;
use crate::machine::node_name;
use crate::worker::{Saving, savers};
use crate::{slurm, timeout};

const PATIENCE: Duration = Duration::from_secs(120);

pub fn ask(nodes: usize, saving: &Saving) {
    let ask = || {
        let mut srun = launcher(&["srun".into(), "--mpi=none".into()], nodes);
        srun.arg(std::env::current_exe()?).stdin(Stdio::null());
        srun.args(["save", saving.signal.as_str(), &saving.mark, &node_name()]);
        let output = timeout::output(&mut srun, PATIENCE)?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    };
    if let Err(error) = ask() {
        warn!("the checkpoint signal has not reached the job's other nodes: {error:#}");
    }
}

/// What runs on each node. The worker has seen to its own.
pub fn answer(signal: &str, mark: &str, node_of_worker: &str) -> Result<()> {
    if node_name() != node_of_worker {
        savers::signal_marked(slurm::signal_named(signal).context("no such signal")?, mark);
    }
    Ok(())
}
