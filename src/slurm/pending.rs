//! Puts Slurm's reasons for a pending job into plain words.

/// What it takes for the job to start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    /// Waiting, as far as the reason tells.
    Patience,
    /// `scontrol release`, which the job's owner may type.
    Release,
    /// A new job, with this change to the request.
    Change(&'static str),
    /// Something that only the cluster's staff can do.
    Staff(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Explanation {
    pub cause: &'static str,
    pub remedy: Remedy,
}

use Remedy::{Change, Patience, Release, Staff};

const SHORTER: Remedy = Change("ask for a shorter --time");
const SMALLER: Remedy = Change("ask for fewer cores, GPUs or nodes, or less memory");

/// Patterns for a reason, in lower case and with only its letters. The first match counts, since the
/// limits of associations and QOSs have some hundred names that differ in a word.
#[rustfmt::skip]
const REASONS: &[(&[&str], &str, Remedy)] = &[
    (&["", "none", "scheddefer"], "Slurm has not considered the request yet", Patience),
    (&["priority"], "other jobs are ahead in the queue", Patience),
    (&["resources", "constraints"], "the suitable nodes are busy", Patience),
    (&["dependency"], "other jobs must end first", Patience),
    (&["begintime"], "the time to begin has not come; after a requeue, that takes two minutes", Patience),
    (&["jobarraytasklimit"], "the array may run only so many jobs at once", Patience),
    (&["prolog", "cleaning"], "Slurm is preparing the nodes, or cleaning up after the last run", Patience),
    (&["licenses"], "the licences are in use", Patience),
    (&["reservation"], "the reservation has not begun, or is full", Patience),
    (&["burstbufferresources", "burstbufferstagein"], "the burst buffer is not ready", Patience),
    (&["*maintenance*"], "the time limit reaches into the cluster's maintenance; a shorter --time might fit before it", Patience),
    (&["reqnodenotavail*", "nodesrequired*", "nodedown"], "suitable nodes are down, drained or reserved; `sinfo -R` says why", Patience),
    (&["partitiondown", "partitioninactive"], "the partition starts no jobs until the staff open it again", Patience),

    (&["launchfail*", "joblaunchfailure", "prologfail*"], "Slurm has set a hold, because the launch failed on a node", Release),
    (&["userenvretrieval*"], "Slurm has set a hold, because your login scripts failed or were too slow on a node", Release),
    (&["jobholdmaxrequeue"], "Slurm has set a hold, after too many requeues", Release),
    (&["jobheldadmin"], "the staff, or Slurm itself, have set a hold", Staff("ask the cluster's staff for a release")),
    (&["jobhelduser", "*requeued*held*", "*requeuedinspecial*"], "on hold until you release it", Release),
    (&["burstbufferoperation"], "the burst buffer has failed", Change("correct the request for it")),
    (&["dependencyneversatisfied"], "a job in the dependency did not end as required", Change("leave out the --dependency")),
    (&["deadline"], "the deadline can no longer be met", Change("leave out the --deadline")),
    (&["badconstraints"], "no node meets the request", Change("correct the --constraint, cores, memory or GPUs")),
    (&["reservationdeleted", "reservationinvalid"], "the reservation is gone or invalid", Change("leave out the --reservation")),
    (&["invalidaccount", "accountnotallowed", "*accountnotpermitted*"], "the account is invalid, or may not use the partition", Change("set an --account that `sshare -U` lists, or another --partition")),
    (&["invalidqos", "qosnotallowed", "*qosnotpermitted*"], "the QOS is invalid, or may not be used there", Change("set another --qos or --partition")),
    (&["partitiontimelimit"], "the time limit is above the partition's, which `sinfo -o '%P %l'` shows", SHORTER),
    (&["partitionnodelimit"], "the number of nodes is outside the partition's limits, or too many of them are down", Change("ask for another number of nodes, or another --partition")),
    (&["partitionconfig"], "the request is more than the partition has or allows", SMALLER),
    (&["maxmemperlimit"], "the request is for more memory than a core or a node may have", Change("ask for less memory")),

    (&["*maxwall*"], "the time limit is above what your account or QOS allows a job", SHORTER),
    (&["*max*minutesperjob*"], "the size times the time limit is above what your account or QOS allows a job", Change("ask for a shorter --time, or a smaller job")),
    (&["*max*perjob*", "*max*pernode*"], "the request is larger than your account or QOS allows a job", SMALLER),
    (&["qosmin*"], "the request is smaller than the QOS requires", Change("ask for more cores, GPUs, nodes or memory, or another --qos")),
    (&["*grp*runminutes*"], "the running jobs of your account or QOS have booked all the time that they may", Patience),
    (&["*grp*minutes*", "*grpwall*"], "your account or QOS has too little of its allocation left", Staff("ask the cluster's staff for more, or use another --account or a shorter --time")),
    (&["qosusagethreshold"], "your account has used more than its share of late", Patience),
    (&["*jobs*", "*submitjob*", "*joblimit"], "you or your group are at a limit on the number of jobs", Patience),
    (&["*grp*", "*peruser*", "*peraccount*", "*resourcelimit"], "you or your group are at a limit on what may run at once; that passes, unless one job alone is above it", Patience),
    (&["associationtimelimit", "qostimelimit", "accountingpolicy"], "a limit of your account or QOS is reached; `sacctmgr show assoc user=$USER` lists them", Patience),
];

impl Explanation {
    /// `reason` is as squeue gives it: a code, or a sentence.
    pub fn of(reason: &str) -> Self {
        let letters = reason.to_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
        let fits = |pattern: &&str| glob::Pattern::new(pattern).is_ok_and(|p| p.matches(&letters));
        match REASONS.iter().find(|(patterns, ..)| patterns.iter().any(fits)) {
            Some(&(_, cause, remedy)) => Self { cause, remedy },
            None => {
                Self { cause: "farm does not know this reason; see `man squeue`", remedy: Patience }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_all(reasons: &str, holds: impl Fn(Remedy) -> bool) {
        for reason in reasons.split('|').map(str::trim) {
            let Explanation { cause, remedy } = Explanation::of(reason);
            assert!(holds(remedy) && !cause.contains("does not know"), "{reason}: {cause}");
        }
    }

    #[test]
    fn limits_on_what_runs_at_once_pass_by_themselves() {
        assert_all(
            "None|Priority|Resources|BeginTime|Reservation|PartitionDown|AssocMaxJobsLimit|
             QOSMaxJobsPerUserLimit|MaxJobsPerAccount|QOSMaxGRESPerUser|MaxCpuPerAccount|
             AssocGrpCpuLimit|AssocGrpGRES|QOSGrpJobsLimit|AssocGrpCPURunMinutesLimit|
             QOSGrpBillingRunMinutes|QOSJobLimit|AssociationResourceLimit|
             ReqNodeNotAvail, Reserved for maintenance|ReqNodeNotAvail, UnavailableNodes:n[1-2]|
             Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions",
            |remedy| remedy == Patience,
        );
    }

    #[test]
    fn limits_on_one_job_need_another_request() {
        assert_all(
            "AssocMaxWallDurationPerJobLimit|QOSMaxWallDurationPerJobLimit|PartitionTimeLimit",
            |remedy| remedy == SHORTER,
        );
        assert_all(
            "QOSMaxCpuPerJobLimit|AssocMaxGRESPerJob|QOSMaxMemoryPerNode|AssocMaxCpuPerNode|
             AssocMaxCpuMinutesPerJobLimit|QOSMaxBillingMinutesPerJob|QOSMinCpuNotSatisfied|
             QOSMinGRES|PartitionNodeLimit|PartitionConfig|MaxMemPerLimit|BadConstraints|
             DependencyNeverSatisfied|InvalidAccount|InvalidQOS|AccountNotAllowed|QOSNotAllowed|
             ReservationDeleted|Job's QOS not permitted to use this partition (a allows b not c)",
            |remedy| matches!(remedy, Change(_)),
        );
    }

    #[test]
    fn holds_and_spent_allocations_need_someone_to_act() {
        assert_all(
            "JobHeldUser|launch failed requeued held|launch_failed_requeued_held|JobHoldMaxRequeue|
             user env retrieval failed requeued held|job requeued in held state",
            |remedy| remedy == Release,
        );
        assert_all(
            "JobHeldAdmin|AssocGrpCPUMinutesLimit|AssocGrpBillingMinutes|QOSGrpGRESMinutes|
             AssocGrpWallLimit",
            |remedy| matches!(remedy, Staff(_)),
        );
    }

    #[test]
    fn a_new_reason_is_not_taken_for_a_dead_end() {
        assert_eq!(Explanation::of("SolarFlare").remedy, Patience);
    }
}
