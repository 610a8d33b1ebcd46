//! The job that this process runs in: what it was given, when it ends, and why.

use std::env;
use std::iter::repeat_n;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{JobId, TimeLimit, command};
use crate::problem::Problem;

/// squeue's columns. A width of 0 leaves a field whole.
const FORMAT: &str =
    "JobID:0|,State:0|,RestartCnt:0|,StartTime:0|,EndTime:0|,PreemptTime:0|,TimeLimit:0|,Reason:0";

/// Slurm lets a job without a time limit end after this.
const UNLIMITED: Duration = Duration::from_secs(365 * 86_400);

/// Far more nodes than any cluster has.
const MAX_NODES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    /// The job's own id, also when it is an element of an array.
    pub id: JobId,
    /// The array's id, and this element's index.
    pub array: Option<(JobId, u32)>,
    /// How often the job has been requeued.
    pub restarts: u32,
    /// One entry a node, in the order of the node list.
    pub cpus_per_node: Vec<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Times {
    pub start: SystemTime,
    /// `None` without a time limit.
    pub end: Option<SystemTime>,
    /// The time from start to end, less the time for which the job has been suspended.
    pub limit: TimeLimit,
}

impl Times {
    /// The times as they were when the job began. Slurm before 23.02 does not set these variables.
    pub fn from_environment() -> Option<Self> {
        seam!(job_times());
        let time_in = |name| time(&env::var(name).ok()?)?;
        let (start, end) = (time_in("SLURM_JOB_START_TIME")?, time_in("SLURM_JOB_END_TIME")?);
        let span = end.duration_since(start).ok().filter(|span| *span < UNLIMITED);
        let limit = span.map(|span| Duration::from_secs(span.as_secs() / 60 * 60));
        Some(Self { end: span.map(|_| end), ..Self::of(start, limit) })
    }

    /// The times of a job that has not been suspended.
    pub fn of(start: SystemTime, limit: Option<Duration>) -> Self {
        let end = limit.and_then(|limit| start.checked_add(limit));
        Self { start, end, limit: limit.map_or(TimeLimit::Unlimited, TimeLimit::Limited) }
    }
}

/// Why Slurm is ending a job. The signal itself does not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    TimeLimit,
    /// Also during the grace time, while the job still runs.
    Preempted,
    PreemptedAndRequeued,
    Requeued,
    Cancelled,
}

impl Allocation {
    /// `None` outside a job.
    pub fn current() -> Result<Option<Self>> {
        seam!(allocation());
        Self::from_variables(|name| env::var(name).ok().filter(|value| !value.is_empty()))
    }

    fn from_variables(value_of: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        let bad = |name: &str| {
            Problem::new(
                format!("cannot read {name}={}", value_of(name).unwrap_or_default()),
                "leave SLURM_* variables as Slurm sets them; outside a job, unset SLURM_JOB_ID",
            )
        };
        let number = |name| value_of(name).map(|v| v.parse::<u32>().or(Err(bad(name)))).transpose();
        let job_id = |name| number(name).map(|id| id.map(|id| JobId(id.into())));

        let Some(id) = job_id("SLURM_JOB_ID")? else { return Ok(None) };
        let cpus = "SLURM_JOB_CPUS_PER_NODE";
        Ok(Some(Self {
            id,
            array: job_id("SLURM_ARRAY_JOB_ID")?.zip(number("SLURM_ARRAY_TASK_ID")?),
            restarts: number("SLURM_RESTART_COUNT")?.unwrap_or(0),
            cpus_per_node: value_of(cpus)
                .and_then(|list| expand(&list))
                .ok_or_else(|| bad(cpus))?,
        }))
    }

    /// Asks the controller for the job's times. `None` if the job is suspended or being ended,
    /// since the end that Slurm then gives is not the time limit.
    pub fn times(&self) -> Result<Option<Times>> {
        Ok(self.ask_squeue()?.times(self.restarts))
    }

    /// Asks the controller why the job is ending. `None` if it goes on, or if it is ending through
    /// a failure, such as a lost node.
    pub fn ending(&self) -> Result<Option<Ending>> {
        Ok(self.ask_squeue()?.ending(self.restarts))
    }

    fn ask_squeue(&self) -> Result<SqueueRow> {
        let mut squeue = command::new("squeue");
        squeue.env("SLURM_TIME_FORMAT", "%s").arg(format!("--jobs={}", self.id));
        squeue.args(["--all", "--noheader", "--states=all", "--Format", FORMAT]);
        let printed = command::stdout(&mut squeue)?;
        SqueueRow::find(&String::from_utf8_lossy(&printed), self.id)
            .ok_or_else(|| command::unreadable("squeue", &printed).into())
    }
}

/// Reads a list such as `72(x2),36`.
fn expand(list: &str) -> Option<Vec<u32>> {
    let mut cpus_per_node = Vec::new();
    for item in list.split(',') {
        let repeated = item.strip_suffix(')').and_then(|item| item.split_once("(x"));
        let (cpus, nodes) = repeated.unwrap_or((item, "1"));
        let cpus: u32 = cpus.parse().ok().filter(|&cpus| cpus > 0)?;
        let room = 1..=MAX_NODES - cpus_per_node.len();
        cpus_per_node.extend(repeat_n(cpus, nodes.parse().ok().filter(|n| room.contains(n))?));
    }
    Some(cpus_per_node)
}

/// What the controller knows of a job.
struct SqueueRow {
    state: String,
    reason: String,
    restarts: u32,
    start: Option<SystemTime>,
    end: Option<SystemTime>,
    preempted: Option<SystemTime>,
    limit: Option<TimeLimit>,
}

impl SqueueRow {
    /// Finds the job's own row. There may be several: an array's last element has the array's id,
    /// for which squeue lists every element.
    fn find(printed: &str, id: JobId) -> Option<Self> {
        let prefix = format!("{id}|");
        let row = printed.lines().find_map(|line| line.strip_prefix(&prefix))?;
        let fields: Vec<&str> = row.splitn(7, '|').map(str::trim).collect();
        let [state, restarts, start, end, preempted, limit, reason] = fields[..] else {
            return None;
        };
        Some(Self {
            state: state.into(),
            reason: reason.into(),
            restarts: restarts.parse().ok()?,
            start: time(start)?,
            end: time(end)?,
            preempted: time(preempted)?,
            limit: limit.parse().ok(),
        })
    }

    fn times(&self, restarts_at_start: u32) -> Option<Times> {
        let goes_on = self.state == "RUNNING" && self.ending(restarts_at_start).is_none();
        goes_on.then_some(Times { start: self.start?, end: self.end, limit: self.limit? })
    }

    fn ending(&self, restarts_at_start: u32) -> Option<Ending> {
        // From the requeue on, `start` is a forecast for the next run, and says nothing of this one.
        if self.restarts > restarts_at_start {
            return Some(self.preempted.map_or(Ending::Requeued, |_| Ending::PreemptedAndRequeued));
        }
        if self.preempted.is_some() && self.preempted >= self.start {
            return Some(Ending::Preempted);
        }
        match (self.state.as_str(), self.reason.as_str()) {
            ("PREEMPTED", _) => Some(Ending::Preempted),
            ("TIMEOUT" | "DEADLINE", _) | ("COMPLETING", "TimeLimit" | "DeadLine") => {
                Some(Ending::TimeLimit)
            }
            // Taking these failures for a cancel by the user would stop the automatic rounds.
            (_, "NodeDown" | "OutOfMemory" | "SystemFailure" | "JobLaunchFailure") => None,
            (_, "NonZeroExitCode" | "RaisedSignal") => None,
            ("COMPLETING" | "CANCELLED", _) => Some(Ending::Cancelled),
            _ => None,
        }
    }
}

/// Reads seconds since the epoch. It gives `Some(None)` for Slurm's ways to say "never", and `None`
/// for anything else, such as a date.
fn time(field: &str) -> Option<Option<SystemTime>> {
    if ["N/A", "NONE", "None", "Unknown"].contains(&field) {
        return Some(None);
    }
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(field.parse().ok()?)).map(Some)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn allocation(variables: &str) -> Result<Option<Allocation>> {
        Allocation::from_variables(|name| {
            let prefix = format!("{}=", name.strip_prefix("SLURM_")?);
            variables.split(' ').find_map(|pair| pair.strip_prefix(&prefix)).map(String::from)
        })
    }

    #[test]
    fn the_environment_describes_the_job() {
        assert_eq!(allocation("CONF=/etc/slurm.conf").unwrap(), None);
        let variables = "JOB_ID=9 ARRAY_JOB_ID=7 ARRAY_TASK_ID=2 JOB_CPUS_PER_NODE=72(x2),36";
        let job = allocation(variables).unwrap().unwrap();
        assert_eq!((job.id, job.array, job.restarts), (JobId(9), Some((JobId(7), 2)), 0));
        assert_eq!(job.cpus_per_node, [72, 72, 36]);
        assert_eq!(allocation("JOB_ID=x").unwrap_err().to_string(), "cannot read SLURM_JOB_ID=x");
    }

    #[test]
    fn the_last_element_finds_its_own_row() {
        let printed = "22|RUNNING|0|10|70|N/A|1:00|None\n2|RUNNING|0|40|100|N/A|1:00|None\n";
        let end = SqueueRow::find(printed, JobId(2)).unwrap().end;
        assert_eq!(end, Some(SystemTime::UNIX_EPOCH + Duration::from_secs(100)));
    }

    #[test]
    fn a_date_does_not_mean_unlimited() {
        assert_eq!(
            SqueueRow::find("2|RUNNING|0|40|NONE|N/A|1:00|None", JobId(2)).unwrap().end,
            None
        );
        assert!(
            SqueueRow::find("2|RUNNING|0|40|2030-01-01T00:00:00|N/A|1:00|None", JobId(2)).is_none()
        );
    }

    #[test]
    fn only_a_job_that_goes_on_has_an_end_to_plan_for() {
        let limit = |row| Some(SqueueRow::find(row, JobId(2))?.times(0)?.limit.to_string());
        assert_eq!(limit("2|RUNNING|0|40|9000|N/A|10:00|None").unwrap(), "0:10:00");
        assert_eq!(limit("2|RUNNING|0|40|80|50|10:00|None"), None, "in the grace of a preemption");
        assert_eq!(limit("2|COMPLETING|0|40|50|N/A|10:00|None"), None);
        assert_eq!(limit("2|SUSPENDED|0|40|640|N/A|10:00|None"), None);
    }

    #[test]
    fn the_cause_of_an_ending_is_told() {
        for (row, ending) in [
            ("RUNNING|1|40|100|N/A|1:00|None", None),
            ("RUNNING|1|40|100|30|1:00|None", None),
            ("RUNNING|1|40|100|50|1:00|None", Some(Ending::Preempted)),
            ("COMPLETING|2|50|110|50|1:00|None", Some(Ending::PreemptedAndRequeued)),
            ("COMPLETING|2|51|111|50|1:00|None", Some(Ending::PreemptedAndRequeued)),
            ("COMPLETING|2|N/A|N/A|50|1:00|None", Some(Ending::PreemptedAndRequeued)),
            ("COMPLETING|2|51|111|N/A|1:00|None", Some(Ending::Requeued)),
            ("COMPLETING|1|40|100|N/A|1:00|TimeLimit", Some(Ending::TimeLimit)),
            ("COMPLETING|1|40|50|N/A|1:00|None", Some(Ending::Cancelled)),
            ("COMPLETING|1|40|50|N/A|1:00|NodeDown", None),
            ("COMPLETING|1|40|50|N/A|1:00|NonZeroExitCode", None),
        ] {
            assert_eq!(
                SqueueRow::find(&format!("2|{row}"), JobId(2)).unwrap().ending(1),
                ending,
                "{row}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn a_cpu_list_is_usable_or_refused(list in r"([0-9]{0,2}(\(x([0-9]?|9{12})\)?)?,?){0,3}") {
            if let Some(cpus) = expand(&list) {
                prop_assert!(!cpus.is_empty() && !cpus.contains(&0));
            }
        }
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        crate::mangle::text("7(x2),3", |text| expand(text).is_some());
        crate::mangle::text("2|COMPLETING|1|4|9|5|1:00|None\n", |text| {
            SqueueRow::find(text, JobId(2)).and_then(|ask_squeue| ask_squeue.ending(1)).is_some()
        });
    }
}
