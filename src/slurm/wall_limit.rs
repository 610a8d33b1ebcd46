//! Finds the longest time limit that the accounting database allows a job.
//!
//! Slurm accepts a job above it, even with `--test-only`, and then never starts it.

use std::time::Duration;

use nix::unistd::{User, getuid};

use super::{Options, Partition, TimeLimit, command};

/// The timeout for sacctmgr. It is short, since jobs can be submitted while the database hangs.
const PATIENCE: Duration = Duration::from_secs(20);

/// What Slurm printed about the user's associations and the QOSs.
pub struct WallLimits {
    associations: String,
    qoses: String,
}

impl WallLimits {
    /// `None` where the database does not answer, or is closed to users.
    pub fn ask(cluster: &str) -> Option<Self> {
        let show = |what: &[&str]| {
            let mut sacctmgr = command::new("sacctmgr");
            let printed =
                command::stdout_within(sacctmgr.args(["-nP", "show"]).args(what), PATIENCE);
            Some(String::from_utf8_lossy(&printed.ok()?).into_owned())
        };
        let user = format!("name={}", User::from_uid(getuid()).ok()??.name);
        let format = "format=DefaultAccount,Account,Partition,MaxWall,DefaultQOS,QOS";
        let associations =
            show(&["user", "withassoc", &user, &format!("cluster={cluster}"), format])?;
        Some(Self { associations, qoses: show(&["qos", "format=Name,MaxWall,Flags"])? })
    }

    /// Whether any QOS frees its jobs from a partition's limit on time or on nodes.
    pub fn may_lift_partition_limits(&self) -> bool {
        ["PartitionTimeLimit", "PartitionMaxNodes"].iter().any(|flag| self.qoses.contains(flag))
    }

    /// The limit for a job with these options, and the QOS or account that sets it. `None` if there
    /// is no limit, or it is uncertain.
    pub fn of_job(
        &self,
        options: &Options,
        partitions: &[Partition],
    ) -> Option<(Duration, String)> {
        let given = |name| options.value(name);
        let [partition] = partitions else { return None };
        let applies_to_job = |[default, account, only_in, ..]: &[&str; 6]| {
            account.eq_ignore_ascii_case(given("account").unwrap_or(default))
                && (only_in.is_empty() || partition.name() == *only_in)
        };
        // An association for the job's partition wins over the one for any.
        let [_, account, _, account_limit, default_qos, allowed] =
            rows(&self.associations).filter(applies_to_job).max_by_key(|row| row[2].len())?;
        let only_qos = Some(allowed).filter(|list| !list.contains(','));
        let mut qos = [given("qos"), Some(default_qos), only_qos].into_iter().flatten();
        let qos = qos.find(|name| !name.is_empty()).unwrap_or("normal");

        let find =
            |name: &str| rows::<3>(&self.qoses).find(|row| row[0].eq_ignore_ascii_case(name));
        let mut qoses = [partition.field("QoS").and_then(find), find(qos)];
        if qoses[1].is_some_and(|[.., flags]| flags.contains("OverPartQOS")) {
            qoses.reverse();
        }
        // The first limit that is set counts, even if a later one is lower.
        let of_qoses = qoses.into_iter().flatten().map(|[name, limit, _]| (limit, "QOS", name));
        let mut limits = of_qoses.chain([(account_limit, "account", account)]);
        let (limit, kind, name) = limits.find(|(limit, ..)| !limit.is_empty())?;
        match limit.parse().ok()? {
            TimeLimit::Limited(limit) => Some((limit, format!("the {kind} {name}"))),
            TimeLimit::Unlimited => None,
        }
    }
}

fn rows<const N: usize>(printed: &str) -> impl Iterator<Item = [&str; N]> {
    printed.lines().filter_map(|line| Vec::from_iter(line.split('|')).try_into().ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slurm::partition::Partitions;

    #[test]
    fn the_partitions_qos_comes_first_then_the_jobs_and_then_the_account() {
        let limits = WallLimits {
            associations: "lab|lab||01:00:00||long,normal,boss\nlab|free|||normal|normal\n\
                           lab|free|gpu|00:20:00||normal\n"
                .into(),
            qoses: "normal||\nlong|2-00:00:00|\nquick|00:10:00|\nboss|03:00:00|OverPartQOS\n"
                .into(),
        };
        let partitions = Partitions(
            "PartitionName=cpu AllowQos=ALL Default=YES QoS=N/A\n\
             PartitionName=gpu Default=NO QoS=N/A\n\
             PartitionName=debug Default=NO QoS=quick\n"
                .into(),
        );
        for (args, expected) in [
            ("", Some((60, "the account lab"))),
            ("--qos=long", Some((2880, "the QOS long"))),
            ("--qos=long -pdebug", Some((10, "the QOS quick"))),
            ("--qos=boss -pdebug", Some((180, "the QOS boss"))),
            ("-Afree -pgpu", Some((20, "the account free"))),
            ("-Afree", None),
            ("-Aunknown", None),
            ("-pcpu,debug", None),
        ] {
            let args = Vec::from_iter(args.split_whitespace().map(String::from));
            let options = Options::from_args(&args).unwrap();
            let found = limits.of_job(&options, &partitions.of_job(&options));
            let found = found.as_ref().map(|(limit, whose)| (limit.as_secs() / 60, whose.as_str()));
            assert_eq!(found, expected, "{args:?}");
        }
    }
}
