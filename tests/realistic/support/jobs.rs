//! A farm's own jobs, as Slurm tells them. They are told from other tests' jobs by their directory.

use std::process::Command;
use std::time::{Duration, Instant};

use super::cluster::command_on;
use super::{TestFarm, quoted, slurm, wait_until};

/// A job, or one element of an array.
#[derive(Debug)]
pub struct Job {
    /// Such as `7` or `7_2`, as scancel and scontrol take it.
    pub id: String,
    pub state: String,
    pub reason: String,
}

impl TestFarm {
    /// The jobs that are pending, running or completing.
    #[track_caller]
    pub fn live_jobs(&self) -> Vec<Job> {
        let queue = slurm("squeue -h -r -o '%Z|%i|%T|%r'").succeeds().stdout;
        Vec::from_iter(queue.lines().filter(|row| row.starts_with(self.test_dir())).map(Job::parse))
    }

    /// Only a live job can submit another, so a farm without jobs stays so.
    #[track_caller]
    pub fn settle(&self) {
        wait_until("none of the farm's jobs is left", || self.live_jobs().is_empty());
    }

    /// Waits until a requeued job is pending again, and ends the time for which Slurm holds it back.
    #[track_caller]
    pub fn hurry_requeued(&self, id: &str) {
        let is_back = |job: &Job| job.id == id && job.state == "PENDING";
        wait_until("the job is requeued", || self.live_jobs().iter().any(is_back));
        // A node refuses a launch that is dated the same second as the job's last end.
        let ended = Instant::now();
        wait_until("that second is over", || ended.elapsed() > Duration::from_secs(2));
        slurm(&format!("scontrol update job={id} starttime=now")).succeeds();
    }

    /// Cancels until no job is left, which also catches what a dying job submits.
    pub(super) fn cancel_all_command(&self) -> Command {
        let ours = format!("squeue -h -o '%Z %F' | grep ^{} | cut -d ' ' -f 2", self.test_dir());
        let cancel = format!("while ids=$({ours}); [[ $ids ]]; do scancel -Q $ids; sleep 1; done");
        command_on("ctl", &format!("timeout 120 bash -c {}", quoted(&cancel)))
    }
}

impl Job {
    fn parse(row: &str) -> Self {
        let [_, id, state, reason] = Vec::from_iter(row.split('|'))[..] else {
            panic!("squeue printed {row:?}");
        };
        Self { id: id.into(), state: state.into(), reason: reason.into() }
    }
}
