//! Finds the limits for which Slurm would take a job, and then never start it.

use std::time::Duration;

use anyhow::Result;

use super::Obstacle;
use crate::problem::Problem;
use crate::slurm::{Options, Partition, Site, TimeLimit, WallLimits};
use crate::wording::count;

pub struct SiteLimits<'a> {
    site: &'a Site,
    /// The time limits in the accounting database, if Slurm enforces them and it answers.
    wall_limits: Option<WallLimits>,
}

impl<'a> SiteLimits<'a> {
    pub fn ask(site: &'a Site) -> Self {
        let cluster = site.name.as_deref().filter(|_| site.enforces_limits);
        Self { site, wall_limits: cluster.and_then(WallLimits::ask) }
    }

    /// `place` names where the job's options are written.
    pub fn obstacle_to(&self, place: &str, options: &Options) -> Result<Option<Obstacle>> {
        if self.wall_limits.is_none() && !self.site.queues_misfits {
            return Ok(None);
        }
        let partitions = self.site.partitions_of(options);
        let time = options.least_time()?.map_or(Duration::ZERO, TimeLimit::as_duration);
        let of_account = (self.wall_limits.as_ref())
            .and_then(|limits| limits.of_job(options, &partitions))
            .filter(|(most, _)| time > *most)
            .map(|(most, whose)| too_long(&whose, most));
        let of_partitions = || {
            // sbatch asks for no more nodes than there are tasks.
            let tasks = options.number("ntasks").unwrap_or(u32::MAX);
            let nodes = options.number("nodes").unwrap_or(1).min(tasks);
            beyond_partitions(&partitions, time, nodes).filter(|_| !self.may_be_exempt(options))
        };
        // The job's default QOS may lift the partition's limits.
        let has_unknown_qos = self.site.has_qoses && self.wall_limits.is_none();
        Ok(of_account.or_else(of_partitions).map(|problem| Obstacle {
            problem: problem.at(place),
            is_sure: !self.site.rewrites_jobs && !has_unknown_qos,
        }))
    }

    /// The longest time limit with which a job could start, as far as that is known.
    pub fn longest_time(&self, options: &Options) -> Duration {
        let partitions = self.site.partitions_of(options);
        let of_account = self.wall_limits.as_ref().and_then(|it| it.of_job(options, &partitions));
        let of_partitions = partitions.iter().map(|partition| partition.longest_time()).max();
        let of_partitions = of_partitions.filter(|_| !self.may_be_exempt(options));
        of_partitions.into_iter().chain(of_account.map(|it| it.0)).min().unwrap_or(Duration::MAX)
    }

    fn may_be_exempt(&self, options: &Options) -> bool {
        let by_qos = match &self.wall_limits {
            Some(limits) => limits.may_lift_partition_limits(),
            None => options.value("qos").is_some(),
        };
        by_qos || options.value("reservation").is_some()
    }
}

/// A job may start in any of its partitions, so the most generous one counts.
fn beyond_partitions(partitions: &[Partition], time: Duration, nodes: u32) -> Option<Problem> {
    let longest = partitions.iter().max_by_key(|partition| partition.longest_time())?;
    if time > longest.longest_time() {
        let whose = format!("the partition {}", longest.name());
        return Some(too_long(&whose, longest.longest_time()));
    }
    let widest = partitions.iter().max_by_key(|partition| partition.most_nodes())?;
    (nodes > widest.most_nodes()).then(|| {
        Problem::new(
            format!(
                "the partition {} allows a job {}, and one of {nodes} would never start",
                widest.name(),
                count(widest.most_nodes(), "node")
            ),
            "ask for fewer nodes in each job, or for another --partition",
        )
    })
}

fn too_long(whose: &str, most: Duration) -> Problem {
    let most = TimeLimit::Limited(most);
    Problem::new(
        format!("{whose} allows a job {most}, and a longer one would never start"),
        format!("use --time={most}; with -auto, a farm can outlast its jobs"),
    )
}
