//! With cgroups, Slurm signals only the processes that it started. The cases hear all the same.

use crate::support::{Counts, Nfs, TestFarm, on, slurm, wait_until};

/// Takes a while to clean up after TERM, which a launcher's KILL would not allow.
const CLEANS_UP: &str = "trap 'sleep 0.5; touch ../cleaned.$ID; exit' TERM; witness gate go & wait";
const TWO_NODES: &str = "whole_node = true\nnodes_per_job = 2";

/// Leaves the cases ample time between farm's TERM and its KILL.
fn job_script(lines: &str) -> String {
    format!("#SBATCH --time=2:00:00 --requeue\nset -e\n{lines}\ntouch after")
}

fn cleaned(farm: &TestFarm) -> usize {
    farm.shell_on("fs", "ls").stdout.lines().filter(|name| name.starts_with("cleaned.")).count()
}

#[test]
fn a_cancel_reaches_the_cases_however_the_script_starts_the_worker() {
    let farm = TestFarm::sharing(Nfs::V4).with_table([CLEANS_UP; 2]);
    farm.write("inner.sh", "farm work\n");
    let ways = [
        "farm work",
        "farm work & wait $!",
        "(bash inner.sh) 2>&1 | cat",
        "touch after; exec farm work",
    ];
    for (way, starts) in ways.into_iter().zip(1..) {
        farm.write("job_script.sh", &job_script(way));
        farm.exec("submit 1 -auto").succeeds();
        farm.wait_for_starts(starts);

        slurm(&format!("scancel {}", farm.starts().pop().unwrap().job)).succeeds();
        farm.settle();

        assert_eq!((cleaned(&farm), farm.has("after")), (1, true), "{way}");
        assert_eq!(farm.starts().len(), starts, "{way}");
        farm.exec("status").says("1 worker stopped: the job was cancelled");
        farm.shell("rm after cleaned.*").succeeds();
    }
}

#[test]
fn a_cancel_is_told_from_a_warning_that_is_term_too() {
    let farm = TestFarm::sharing(Nfs::V4).with_table(["witness gate never"]);
    let farm = farm.with_job_script(&job_script("farm work"));
    farm.exec("submit 1 --signal=B:TERM@60").succeeds();
    farm.wait_for_starts(1);

    slurm(&format!("scancel {}", farm.starts()[0].job)).succeeds();
    farm.settle();

    assert!(farm.has("after"));
    farm.exec("status").says("1 worker stopped: the job was cancelled");
}

#[test]
fn a_cancel_of_a_suspended_job_is_known_from_its_own_records() {
    let farm = TestFarm::sharing(Nfs::V3).with_table(["witness gate never"]);
    let farm = farm.with_job_script(&job_script("farm work"));
    farm.exec("submit 1 -auto").succeeds();
    farm.wait_for_starts(1);
    let job = farm.starts().remove(0).job;

    on("root@ctl", &format!("scontrol suspend {job}")).succeeds();
    wait_until("the job has noted it", || farm.has(".farm/rounds/0001/jobs/1.0.suspended"));
    slurm(&format!("scancel {job}")).succeeds();
    farm.settle();

    assert_eq!((farm.rounds(), farm.starts().len()), (1, 1));
    farm.exec("status").says("1 worker stopped: the job was cancelled");
    assert!(!farm.has(".farm/rounds/0001/jobs/1.0.state"), "Slurm's word was needed");
}

fn two_nodes(launcher: &str) -> TestFarm {
    let farm = TestFarm::sharing(Nfs::V4)
        .with_table(["witness"].into_iter().chain([CLEANS_UP; 9]))
        .with_config(&format!("{TWO_NODES}\nlauncher = '{launcher}'"))
        .with_job_script(&job_script("farm work"));
    farm.exec("submit 2 -auto").succeeds();
    farm.wait_for_starts(9);
    farm
}

fn a_cancel_reaches_both_nodes(farm: TestFarm) {
    farm.exec("kill").succeeds();
    farm.settle();

    assert_eq!((cleaned(&farm), farm.has("after")), (8, true));
    assert_eq!(farm.counts(), Counts::succeeded(1).pending(9));
    farm.exec("status").says("2 workers stopped: the job was cancelled");
}

#[test]
fn a_cancel_reaches_the_cases_of_two_nodes_under_mpirun() {
    a_cancel_reaches_both_nodes(two_nodes("mpirun"));
}

#[test]
fn a_cancel_reaches_the_cases_of_two_nodes_under_srun() {
    a_cancel_reaches_both_nodes(two_nodes("srun --mpi=pmix"));
}

#[test]
fn a_requeued_job_of_two_nodes_loses_nothing() {
    let farm = two_nodes("mpirun");
    let job = farm.starts().remove(0).job;

    slurm(&format!("scontrol requeue {job}")).succeeds();
    farm.hurry_requeued(&job);
    assert_eq!(cleaned(&farm), 8);
    farm.open_gate("go");

    farm.exec("wait").succeeds();
    let mut ended = Vec::from_iter(farm.ends().iter().map(|end| end.case));
    ended.sort_unstable();
    assert_eq!(ended, Vec::from_iter(1..=10));
    assert_eq!(farm.rounds(), 1);
}

#[test]
fn preemption_reaches_the_cases() {
    let farm = TestFarm::alone(Nfs::V3).with_table([CLEANS_UP]);
    let farm = farm.with_job_script(&job_script("farm work"));
    farm.exec("submit 1").succeeds();
    farm.wait_for_starts(1);

    farm.shell("srun --partition=urgent --nodes=2 --exclusive true").succeeds();
    farm.open_gate("go");
    farm.hurry_requeued(&farm.starts()[0].job);

    farm.exec("wait").succeeds();
    assert_eq!((cleaned(&farm), farm.starts().len()), (1, 2));
    assert!(farm.job_output().contains("the job was preempted"));
}

#[test]
fn slurms_own_time_limit_reaches_the_cases() {
    let farm = TestFarm::sharing(Nfs::V4).with_table([CLEANS_UP; 2]);
    let farm = farm.with_job_script(&job_script("farm work"));
    farm.exec("submit 1").succeeds();
    farm.wait_for_starts(1);

    // The worker still counts on two hours.
    slurm(&format!("scontrol update job={} timelimit=1", farm.starts()[0].job)).succeeds();
    farm.settle();

    assert_eq!((cleaned(&farm), farm.has("after")), (1, true));
    farm.exec("status").says("1 worker stopped: the job reached its time limit");
}

#[test]
fn the_users_warning_reaches_the_cases_of_two_nodes_once_and_ends_nothing() {
    let line = "trap 'echo >>../warned.$ID' USR1; witness gate go & until wait; do :; done";
    let farm = TestFarm::sharing(Nfs::V4).with_table([line; 9]).with_config(TWO_NODES);
    let farm = farm.with_job_script(&job_script("farm work"));
    farm.exec("submit 2 --signal=USR1@3600").succeeds();
    farm.wait_for_starts(8);

    slurm(&format!("scontrol update job={} timelimit=30", farm.starts()[0].job)).succeeds();
    let warnings = || farm.shell_on("fs", "cat warned.*").stdout.len();
    wait_until("every case is warned", || warnings() >= 8);
    farm.open_gate("go");
    farm.settle();

    assert_eq!((warnings(), farm.ends().len(), farm.has("after")), (8, 8, true));
    assert_eq!(farm.counts(), Counts::succeeded(8).pending(1));
}

/// With cgroups, Slurm freezes the workers without a signal to them.
#[test]
fn a_suspension_counts_toward_no_timeout_on_either_node() {
    let farm = TestFarm::alone(Nfs::V4)
        .with_table(["witness gate go"; 8])
        .with_config(&format!("{TWO_NODES}\ncase_timeout = '90s'"))
        .with_job_script(&job_script("farm work"));
    farm.exec("submit 2").succeeds();
    farm.wait_for_starts(8);
    let job = &farm.starts()[0].job;

    on("root@ctl", &format!("scontrol suspend {job}")).succeeds();
    let suspended = std::time::Instant::now();
    wait_until("the timeout would be over", || suspended.elapsed().as_secs() > 100);
    on("root@ctl", &format!("scontrol resume {job}")).succeeds();
    farm.open_gate("go");
    farm.settle();

    assert_eq!((farm.counts(), farm.starts().len()), (Counts::succeeded(8), 8));
    let times = farm.exec("status --times").succeeds().stdout;
    assert_eq!(times.lines().filter(|time| time.parse::<f64>().unwrap() < 90.0).count(), 8);
}
