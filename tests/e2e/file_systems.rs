//! File systems without locks, or without room. strace makes the system calls fail.

use crate::support::{Counts, TestFarm, times};

/// The words that run a command with `call` tampered with, and log that beside the farm.
fn with_faulty(call: &str, fault: &str) -> String {
    format!(
        "strace -f --seccomp-bpf -A -o $TEST_DIR/calls -e trace={call} -e inject={call}:{fault}"
    )
}

fn needs_no_lock(fault: &str) {
    let faulty = with_faulty("flock", fault);
    let farm = TestFarm::on_slurm(times(60, "test -e ../fixed && witness gate go"))
        .with_job_script(&format!("#SBATCH --time=10\n{faulty} farm work"));
    // Only a farm with records has a lock to take.
    farm.exec("run").exits(1);
    farm.write("fixed", "");

    let submits =
        format!("for _ in 1 2 3 4; do {faulty} farm resubmit 3 >&2 && echo won & done; wait");
    assert_eq!(farm.shell(&submits).stdout, "won\n");
    farm.wait_for_starts(3);
    farm.open_gate("go");
    farm.cluster().settle();

    assert!(farm.read("../calls").contains("INJECTED"));
    assert_eq!((farm.rounds(), farm.cluster().case_jobs().len()), (2, 3));
    assert_eq!(farm.attempts(), [1; 60]);
}

#[test]
fn without_locks_there_is_one_round_and_each_case_runs_once() {
    needs_no_lock("error=ENOSYS");
}

/// Seen from different nodes, such a lock is always free.
#[test]
fn with_node_local_locks_there_is_one_round_and_each_case_runs_once() {
    needs_no_lock("retval=0");
}

#[test]
fn a_full_journal_stops_the_worker_and_only_recorded_cases_count() {
    let farm = TestFarm::local(times(200, "echo $ID >>../ran"));

    farm.shell("ulimit -f 8; farm run -j 1").exits(1).says("cannot write").says(".journal");

    let (done, ran) = (farm.counts().succeeded, farm.read("ran").lines().count());
    assert!((1..200).contains(&done) && (done..=done + 1).contains(&ran), "{done} of {ran}");
    farm.exec("run").succeeds();
    assert_eq!(farm.read("ran").lines().count(), ran + 200 - done);
}

/// NFS and Lustre can accept a write, and report the quota only when the file is synced.
#[test]
fn a_quota_that_strikes_at_any_sync_is_reported_and_a_second_run_completes() {
    for first in 1.. {
        let farm = TestFarm::local(times(3, "witness echo output"));
        let faulty = with_faulty("fdatasync", &format!("error=EDQUOT:when={first}+"));

        let run = farm.shell(&format!("{faulty} farm run -j 1"));

        if !farm.read("../calls").contains("INJECTED") {
            assert!(first > 1 && run.status.success(), "{run}");
            break;
        }
        run.says("quota");
        let (done, starts) = (farm.counts().succeeded, farm.starts().len());
        if done < 3 {
            farm.exec("run").succeeds();
        }
        assert_eq!(farm.counts(), Counts::succeeded(3));
        assert_eq!(farm.starts().len(), starts + 3 - done);
    }
}

#[test]
fn a_submit_on_a_full_disk_submits_nothing_and_can_be_repeated() {
    let farm = TestFarm::on_slurm(times(100, "witness true with some more words"));

    for kib in [0, 2] {
        let submit =
            format!("set -o pipefail; (trap '' XFSZ; ulimit -f {kib}; farm submit 1) 2>&1 | cat");
        farm.shell(&submit).exits(1).says("cannot write");
        assert!(farm.cluster().jobs().is_empty());
    }

    farm.finish("submit 1");
    assert_eq!(farm.attempts(), [1; 100]);
}
