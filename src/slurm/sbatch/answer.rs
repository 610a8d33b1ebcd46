//! What sbatch's exit and output say about the job.

use std::process::Output;

use crate::problem::Problem;
use crate::slurm::{JobId, command};

/// The request went out, but its reply did not come back.
const LOST_REPLIES: &[&str] = &[
    "timed out",
    "zero bytes were transmitted",
    "send failure",
    "receive failure",
    "shutdown failure",
    "unexpected message",
    "connection reset",
    "connection closed",
    "broken pipe",
];

/// Words of a refusal, in lower case, and what mends it. The first match counts.
const REFUSALS: &[(&[&str], &str)] = &[
    (&["connect failure"], "Slurm's controller is down or out of reach; try again later"),
    (
        &["maxwall", "time limit is invalid", "invalid --time"],
        "ask for a --time that the partition allows; `sinfo -o '%P %l'` shows the limits",
    ),
    (
        &["submitjob", "maxjobs", "temporarily unable to accept"],
        "you are at the cluster's limit on jobs: ask for fewer, or wait for some to end",
    ),
    (
        &["accounting/qos policy"],
        "ask for fewer, smaller or shorter jobs, or wait for your other jobs to end",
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
    (&["unrecognized option", "invalid option"], "`sbatch --help` lists the options"),
];

#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    Accepted(JobId),
    Refused(Problem),
    /// A failure in words that we do not know. A site's wrapper can fail after submitting.
    ProbablyRefused(Problem),
    /// Says nothing either way, for this reason.
    Lost(String),
}

impl Answer {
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
        if was_cut_off || mentions(LOST_REPLIES) {
            return Self::Lost(complaint);
        }
        let message = format!("Slurm did not take the job: {complaint}");
        match REFUSALS.iter().find(|(phrases, _)| mentions(phrases)) {
            Some((_, help)) if ids.is_empty() => Self::Refused(Problem::new(message, *help)),
            _ => Self::ProbablyRefused(Problem::new(
                message,
                "correct the #SBATCH lines or the sbatch arguments; --dry-run shows them all",
            )),
        }
    }
}

/// All that sbatch and the site had to say besides the id.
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
            let answer = Answer::of(&output(0, stdout, "sbatch: error: timed out on a licence"));
            assert_eq!(answer, Answer::Accepted(JobId(7)), "{stdout}");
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
            assert!(matches!(Answer::of(&output), Answer::Lost(_)), "{output:?}");
        }
        assert!(matches!(Answer::of(&output(1, "", "hook failed")), Answer::ProbablyRefused(_)));
    }

    #[test]
    fn help_fits_the_refusal() {
        let policy =
            "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
        for (stderr, help) in [
            (&*format!("AssocMaxSubmitJobLimit\n{policy}"), "limit on jobs"),
            (&format!("QOSMaxWallDurationPerJobLimit\n{policy}"), "--time"),
            (policy, "fewer, smaller or shorter"),
            ("Invalid account or account/partition combination specified", "--account"),
            ("Invalid job array specification", "MaxArraySize"),
            ("Requested time limit is invalid (missing or exceeds some limit)", "--time"),
            ("Unable to contact slurm controller (connect failure)", "controller is down"),
        ] {
            let Answer::Refused(problem) = Answer::of(&output(1, "", stderr)) else {
                panic!("{stderr}")
            };
            assert!(problem.message.contains(stderr) && problem.help.contains(help), "{problem:?}");
        }
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        crate::mangle::bytes(b"Hello\n7;c\nSubmitted batch job 7\n", |bytes| {
            let answer = |code| {
                Answer::of(&Output {
                    stdout: bytes.into(),
                    stderr: bytes.into(),
                    ..output(code, "", "")
                })
            };
            assert!(!matches!(answer(1), Answer::Accepted(_)));
            matches!(answer(0), Answer::Accepted(_))
        });
    }
}
