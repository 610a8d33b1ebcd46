//! What sbatch's exit and output say about the job.

use std::process::Output;

use crate::problem::Problem;
use crate::slurm::{JobId, command};

/// What sbatch prints before an error from the controller or from the connection to it.
const FAILED: &str = "submission failed: ";

/// Words of a failed connection, in lower case. The request may still have reached the controller.
#[rustfmt::skip]
const LOST_REPLIES: &[&str] = &[
    "timed out", "socket error", "zero bytes were transmitted", "send failure", "receive failure",
    "shutdown failure", "unexpected message", "connection", "broken pipe", "authentication",
    "message length", "header lengths", "file descriptor",
];

/// Words with which Slurm, or a site, finds fault with a request.
#[rustfmt::skip]
const REFUSAL_WORDS: &[&str] = &[
    "invalid", "denied", "not permitted", "not allowed", "not available", "not supported",
    "unsupported", "not be satisfied", "disabled", "required", "requires", "must ", "exceed",
    "too long", "specification", "no partition specified", "not in this partition",
    "dependency problem", "not usable", "rejected", "cli_filter", "batch script", "ambiguous",
    "unrecognized", "not valid", "could not open", "unexpected `", "unmatched `", "don't specify",
];

/// The refusals that farm knows, in lower case, each with its advice. The first match counts.
const REFUSALS: &[(&[&str], &str)] = &[
    (&["connect failure"], "Slurm's controller is down or out of reach; try again later"),
    (
        &["maxwall", "time limit is invalid", "invalid --time"],
        "ask for a --time that the partition allows; `sinfo -o '%P %l'` shows the limits",
    ),
    (
        &["submitjob", "maxjobs"],
        "you are at the cluster's limit on jobs: set max_jobs in farm.toml to two less than that \
         limit, ask for fewer jobs, or wait for some to end",
    ),
    (
        &["temporarily unable to accept", "job queue full", "maxjobcount"],
        "the cluster's queue is full: try again later, or lower N or max_jobs in farm.toml",
    ),
    (
        &["accounting/qos policy"],
        "ask for fewer, smaller or shorter jobs, or wait for your other jobs to end; max_jobs in \
         farm.toml keeps every round within a limit on jobs",
    ),
    (
        &["invalid job array"],
        "ask for fewer jobs; `scontrol show config | grep MaxArraySize` shows the limit",
    ),
    (&["invalid account"], "set --account to one of yours; `sshare -U` lists them"),
    (&["invalid partition"], "set --partition to one that `sinfo` lists"),
    (&["invalid qos"], "set --qos to one that your account may use, or leave it out"),
    (&["mutually exclusive"], "give only one of these, in the script or on the command line"),
    (
        &["node configuration is not available", "more processors requested", "node count"],
        "ask for no more cores, memory, GPUs and nodes than the partition has",
    ),
    (
        &["unrecognized option", "invalid option", "sbatch --help"],
        "`sbatch --help` lists the options",
    ),
];

/// The first words of those of the [`REFUSALS`] that fewer jobs may avoid.
const OF_NUMBER: [&str; 4] =
    ["submitjob", "temporarily unable to accept", "accounting/qos policy", "invalid job array"];

const NOT_TAKEN: &str = "Slurm did not take the job";

#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    Accepted(JobId),
    Refused(Problem),
    /// A refusal that farm does not know. A wrapper may have printed it after submitting, in which
    /// case the job is already in the queue.
    ProbablyRefused(Problem),
    /// The output does not tell whether Slurm took the job, which may yet arrive. Holds the cause.
    Lost(String),
}

impl Reply {
    pub fn of(output: &Output) -> Self {
        let stdout = String::from_utf8_lossy(&output.stdout);
        let mut ids: Vec<JobId> = stdout.lines().filter_map(job_id).collect();
        ids.dedup();
        if output.status.success() {
            return match ids[..] {
                [id] => Self::Accepted(id),
                _ => Self::Lost("sbatch gave no clear job id".into()),
            };
        }

        let complaint = command::complaint(output);
        let lower = complaint.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        // A wrapper reports a signal as 128 and up; 255 is one of sbatch's own failures.
        let was_cut_off = output.status.code().is_none_or(|code| (128..255).contains(&code));
        // The lines before Slurm's own error may be no more than a site's greeting.
        let (before, error) = lower.rsplit_once(FAILED).unwrap_or(("", &lower));
        let error_has = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
        if was_cut_off || error_has(LOST_REPLIES) || !ids.is_empty() {
            return Self::Lost(complaint);
        }
        let message = format!("{NOT_TAKEN}: {complaint}");
        // A job_submit filter gives its own words, and then an error that says nothing.
        let is_filtered = error.starts_with("unspecified error") && before.contains('\n');
        let is_known = REFUSALS.iter().any(|(phrases, _)| error_has(phrases));
        // sbatch gives up on a full queue with the C library's words for "try again".
        let is_full = error.starts_with("resource temporarily") && before.contains("retrying");
        if !(is_known || is_full || is_filtered || error_has(REFUSAL_WORDS)) {
            return Self::Lost(complaint);
        }
        match REFUSALS.iter().find(|(phrases, _)| mentions(phrases)) {
            Some((_, help)) => Self::Refused(Problem::new(message, *help)),
            None => Self::ProbablyRefused(Problem::new(
                message,
                "correct the #SBATCH lines or the sbatch arguments; --dry-run shows them all",
            )),
        }
    }
}

/// Whether the problem is a refusal that the number of jobs may have caused. Sites word their own
/// limits in their own ways, so only the refusals that are known to have another cause are ruled out.
pub fn may_be_about_number(Problem { message, .. }: &Problem) -> bool {
    let lower = message.to_lowercase();
    let known = REFUSALS.iter().find(|(phrases, _)| phrases.iter().any(|it| lower.contains(it)));
    message.starts_with(NOT_TAKEN)
        && known.is_none_or(|(phrases, _)| OF_NUMBER.contains(&phrases[0]))
}

/// Everything that sbatch and the site's wrappers printed, except the id.
pub fn remarks(output: &Output, id: JobId) -> String {
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
    let lines = stdout.lines().filter(|line| job_id(line) != Some(id)).chain(stderr.lines());
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// Reads `7` or `7;cluster`, and the sentence that comes if a wrapper drops `--parsable`.
fn job_id(line: &str) -> Option<JobId> {
    let id = match line.trim().strip_prefix("Submitted batch job ") {
        Some(rest) => rest.split(' ').next()?,
        None => line.trim().split(';').next()?,
    };
    id.parse().ok().map(JobId)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

    use super::*;

    fn output(code: i32, stdout: &str, stderr: &str) -> Output {
        let status = ExitStatus::from_raw(code << 8);
        Output { status, stdout: stdout.into(), stderr: stderr.into() }
    }

    #[test]
    fn the_id_is_found_among_other_text() {
        for stdout in [
            "7\n",
            "7;cluster\r\n",
            "Maintenance in 3 days\n7\n12 nodes are down\n",
            "Submitted batch job 7 on cluster c\n",
        ] {
            let answer = Reply::of(&output(0, stdout, "sbatch: error: timed out on a licence"));
            assert_eq!(answer, Reply::Accepted(JobId(7)), "{stdout}");
        }
    }

    #[test]
    fn the_rest_is_passed_on() {
        assert_eq!(remarks(&output(0, "Hello\n7;c\n", "note"), JobId(7)), "Hello\nnote\n");
    }

    #[test]
    fn doubt_is_never_a_refusal() {
        for output in [
            output(0, "", ""),
            output(0, "2030\n7\n", ""),
            output(1, "", "sbatch: error: Socket timed out on send/recv operation"),
            output(1, "", "Unable to contact slurm controller (receive failure)"),
            output(137, "", ""),
            Output { status: ExitStatus::from_raw(9), ..output(0, "", "") },
        ] {
            assert!(matches!(Reply::of(&output), Reply::Lost(_)), "{output:?}");
        }
        for error in [
            "Unexpected missing socket error",
            "Connection forced closed by quiesce timeout",
            "Invalid authentication credential",
            "Header lengths are longer than data received",
            "Unspecified error",
            "Resource temporarily unavailable",
            "Something that no Slurm has said yet",
        ] {
            let stderr = format!("sbatch: error: Batch job submission failed: {error}");
            assert!(matches!(Reply::of(&output(1, "", &stderr)), Reply::Lost(_)), "{error}");
        }
        let greeted = "An invalid account is not allowed\nBatch job submission failed: New words";
        for stderr in ["", "hook failed", greeted] {
            assert!(matches!(Reply::of(&output(1, "", stderr)), Reply::Lost(_)), "{stderr}");
        }
    }

    #[test]
    fn an_objection_needs_no_patience() {
        for stderr in [
            "sbatch: error: Ask Bob first\nsbatch: error: Batch job submission failed: Unspecified error",
            "sbatch: error: Batch job submission failed: Access/permission denied",
            "sbatch: error: Batch job submission failed: Job dependency problem",
            "sbatch: error: Invalid --mem specification",
            "sbatch: error: unrecognized --hint argument \"x\", see --hint=help",
            "sbatch: error: Could not open user environment file x",
            "sbatch: error: --gpus-per-socket option requires --sockets-per-node specification",
            "Mind your connection!\nsbatch: error: Batch job submission failed: Job dependency problem",
            "sbatch: error: cli_filter plugin terminated with error",
            "SBATCH ERROR:\n The --mem option is not allowed here",
        ] {
            let answer = Reply::of(&output(1, "", stderr));
            assert!(matches!(answer, Reply::ProbablyRefused(_)), "{stderr}");
        }
    }

    #[test]
    fn help_fits_the_refusal() {
        let policy =
            "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
        for (stderr, help) in [
            (&*format!("AssocMaxSubmitJobLimit\n{policy}"), "set max_jobs"),
            (
                "Slurm temporarily unable to accept job, sleeping and retrying\n\
                 Batch job submission failed: Resource temporarily unavailable",
                "queue is full",
            ),
            (&format!("QOSMaxWallDurationPerJobLimit\n{policy}"), "--time"),
            (policy, "fewer, smaller or shorter"),
            ("Invalid account or account/partition combination specified", "--account"),
            ("Invalid job array specification", "MaxArraySize"),
            ("Requested time limit is invalid (missing or exceeds some limit)", "--time"),
            ("Unable to contact slurm controller (connect failure)", "controller is down"),
        ] {
            let Reply::Refused(problem) = Reply::of(&output(1, "", stderr)) else {
                panic!("{stderr}")
            };
            assert!(problem.message.contains(stderr) && problem.help.contains(help), "{problem:?}");
        }
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        crate::mangle::bytes(b"Hello\n7;c\nSubmitted batch job 7\n", |bytes| {
            let answer = |code| {
                Reply::of(&Output {
                    stdout: bytes.into(),
                    stderr: bytes.into(),
                    ..output(code, "", "")
                })
            };
            assert!(!matches!(answer(1), Reply::Accepted(_)));
            matches!(answer(0), Reply::Accepted(_))
        });
    }
}
