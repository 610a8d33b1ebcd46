//! Sets up the worker of one node of a Slurm job, and leads the job from the first.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::info;

use super::jobs::submission_of;
use super::supply::{Places, Supply};
use crate::case::{Outcome, RoundNumber, Stop};
use crate::executor::{Crew, Leader};
use crate::farm::config::{self, Config};
use crate::farm::owner::host_name;
use crate::farm::round::{Round, WorkerName};
use crate::schedule::{Cutoff, Host, Scheduler};
use crate::slurm::{Allocation, Ending, JobId};
use crate::store::FORMAT;
use crate::store::journal::Opened;
use crate::time::Timestamp;
use crate::words::count;
use crate::worker::{Environment, Setup, Signals, Worker};

/// What `farm work` finds out once, for all of a job's workers.
#[derive(Serialize, Deserialize)]
pub struct Briefing {
    pub farm_dir: PathBuf,
    pub round: RoundNumber,
    pub allocation: Allocation,
    pub array: JobId,
    pub leader: WorkerName,
    pub deadline: Option<Timestamp>,
    pub grace: Duration,
    /// That of the job script. A rank's own has the launcher's variables in it, which would
    /// break a case that uses MPI itself.
    pub environment: Environment,
}

pub struct Station {
    pub briefing: Briefing,
    pub round: Round,
}

pub fn stop_for(ending: Ending) -> Stop {
    match ending {
        Ending::TimeLimit => Stop::TimeLimit,
        Ending::Preempted => Stop::Preempted,
        Ending::Requeued => Stop::Requeued,
        Ending::Cancelled => Stop::Cancelled,
    }
}

/// Keeps threaded libraries from each starting a thread for every core of the node.
pub fn limit_threads(environment: &mut Environment, config: &Config) {
    const VARIABLE: &str = "OMP_NUM_THREADS";
    match config.cpus_per_case {
        Some(cpus) => environment.set(VARIABLE, cpus.to_string()),
        None if config.whole_node && environment.get(VARIABLE).is_none() => {
            environment.set(VARIABLE, "1");
        }
        None => {}
    }
}

impl Station {
    /// The CPUs that cases may use on a node. Launchers number ranks in the order of the nodes.
    fn cores(&self, rank: usize) -> u32 {
        let config = &self.round.plan.config;
        let given = self.briefing.allocation.cpus_per_node.get(rank).copied().unwrap_or(1);
        config.cores_per_node.filter(|_| config.whole_node).unwrap_or(given)
    }

    fn slots(&self, rank: usize) -> u32 {
        let config = &self.round.plan.config;
        let takes_whole_job = !config.whole_node && config.cpus_per_case.is_none();
        if takes_whole_job { 1 } else { config.slots_in(self.cores(rank)) }
    }

    pub fn open_worker(&self, rank: usize, signals: Signals) -> Result<Worker> {
        let Briefing { array, leader, allocation, .. } = &self.briefing;
        let (name, slots) = (WorkerName { rank: rank as u32, ..*leader }, self.slots(rank));
        let job = format!("{array}_{}", name.task);
        let metajob_id = |slot| match slots * self.round.plan.config.nodes_per_job {
            1 => job.clone(),
            _ => format!("{job}_{rank}_{slot}"),
        };
        let host = std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| host_name());
        let allocation = allocation.clone();
        let setup = Setup {
            journal: self.round.files.journal(name),
            output: self.round.files.output(name),
            farm_dir: self.round.farm.dir.clone(),
            case_dirs: self.round.plan.config.case_dirs,
            environment: self.case_environment(rank, &host),
            metajob_ids: (0..slots).map(metajob_id).collect(),
            grace: self.briefing.grace,
            opened: Opened {
                format: FORMAT,
                at: Timestamp::now(),
                host,
                job: Some(allocation.id.0),
                slots,
                cpus: self.cores(rank),
                deadline: self.briefing.deadline,
            },
            job_ending: Box::new(move || allocation.ending().ok()?.map(stop_for)),
        };
        Worker::open(setup, signals)
    }

    fn case_environment(&self, rank: usize, node: &str) -> Environment {
        /// These differ from node to node, so they come from the worker's own environment.
        const OF_THE_NODE: [&str; 5] = [
            "TMPDIR",
            "CUDA_VISIBLE_DEVICES",
            "ROCR_VISIBLE_DEVICES",
            "SLURM_GPUS_ON_NODE",
            "SLURM_TMPDIR",
        ];
        let config = &self.round.plan.config;
        let mut environment = self.briefing.environment.clone();
        limit_threads(&mut environment, config);
        if self.slots(rank) > 1 || config.whole_node {
            // Else a case's `srun` would wait for ever for CPUs that other steps hold.
            environment.set("SLURM_OVERLAP", "1");
        }
        if config.whole_node {
            // A case is to see a job of one node, its own, and `srun` to start one task.
            let cores = self.cores(rank).to_string();
            let of_one_node = [
                (&["SLURMD_NODENAME", "SLURM_NODELIST", "SLURM_JOB_NODELIST"][..], node),
                (&["SLURM_NNODES", "SLURM_JOB_NUM_NODES", "SLURM_NTASKS", "SLURM_NPROCS"], "1"),
                (
                    &["SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE", "SLURM_TASKS_PER_NODE"],
                    &cores,
                ),
            ];
            for (names, value) in of_one_node {
                names.iter().for_each(|name| environment.set(name, value));
            }
            environment.remove("SLURM_NTASKS_PER_NODE");
            environment.remove("HOSTNAME");
            for (name, value) in OF_THE_NODE.iter().flat_map(|n| Some((n, std::env::var_os(n)?))) {
                environment.set(name, value);
            }
        }
        environment
    }

    /// Claims and assigns cases for `ranks` workers, of which `worker` is the first.
    pub fn lead(&self, ranks: usize, worker: &mut Worker, crew: &mut dyn Crew) -> Result<Stop> {
        let (round, Briefing { leader, array, deadline, .. }) = (&self.round, &self.briefing);
        let hosts: Vec<_> =
            (0..ranks).map(|r| Host { slots: self.slots(r), remote: r > 0 }).collect();
        let slots: u64 = hosts.iter().map(|host| u64::from(host.slots)).sum();
        let until = deadline.map(|at| format!(", until {at}")).unwrap_or_default();
        let (number, nodes) = (round.number, count(ranks, "node"));
        info!(
            "round {number}, job {array}_{}: {} on {nodes}{until}",
            leader.task,
            count(slots, "slot")
        );

        let mut cutoff = Cutoff::default();
        let places = match round.plan.lanes() {
            Some(lanes) => {
                if let (config::Cutoff::Quantile(quantile), Some(at)) =
                    (round.plan.config.cutoff, deadline)
                {
                    cutoff = Cutoff::at_quantile(quantile, *at, slots);
                }
                Places::shared(round, *leader, lanes, *array, *deadline)
            }
            None => {
                let share = submission_of(round)?.share.unwrap_or_default();
                let end = share * u64::from(leader.task);
                let total = round.plan.sections.total();
                Places::own(round, *leader, end.saturating_sub(share)..end.min(total))?
            }
        };
        let (mut succeeded, mut failed) = (0, 0);
        let mut tally = |outcome| match outcome {
            Outcome::Succeeded => succeeded += 1,
            Outcome::Failed(_) => failed += 1,
            Outcome::Interrupted => {}
        };
        let mut supply = Supply::new(round, places, &mut tally)?;
        let mut scheduler = Scheduler::new(hosts, cutoff);
        let stop = Leader { scheduler: &mut scheduler, source: &mut supply, worker, crew }.run();
        if let Err(error) = supply.close(scheduler.runtimes()) {
            tracing::warn!("{error:#}");
        }
        info!("{} succeeded, {failed} failed", count(succeeded, "case"));
        info!("stopped: {stop}");
        Ok(stop)
    }
}
