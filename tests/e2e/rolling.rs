//! Under `-auto` a job that ends is replaced at once, until something says that the farm should stop.

use crate::support::{Cluster, Counts, TestFarm, times, wait_until};

/// Notes each job that gets as far as its script.
const SCRIPT: &str = "#SBATCH --time=10\necho $SLURM_ARRAY_TASK_ID >>scripts\nfarm work";

fn rolling(table: impl IntoIterator<Item: AsRef<str>>) -> TestFarm {
    TestFarm::on_slurm(table).with_job_script(SCRIPT).with_final("echo gathered")
}

/// Two jobs wait in their first cases, and each would need three successors.
fn with_two_running() -> TestFarm {
    let farm = rolling(times(8, "witness gate go; end-job 0"));
    farm.exec("submit 2 -auto").succeeds().says("8 more jobs");
    farm.wait_for_starts(2);
    farm
}

#[track_caller]
fn assert_no_successor_runs(farm: &TestFarm) {
    farm.open_gate("go");
    farm.cluster().settle();
    assert_eq!(farm.read("scripts").lines().count(), 2);
    assert_eq!((farm.rounds(), farm.has("final-runs")), (1, false));
}

#[test]
fn a_job_is_replaced_while_another_still_runs() {
    let farm = rolling(times(5, "witness; if mkdir ../first; then gate go; else end-job 0; fi"));
    farm.exec("submit 2 -auto").succeeds();
    wait_until("four cases have succeeded", || {
        assert!(farm.cluster().case_jobs_in("RUNNING") <= 2);
        farm.counts().succeeded == 4
    });
    assert_eq!(farm.distinct(|start| start.job), 5);
    assert!(!farm.has("final-runs"));

    farm.open_gate("go");
    farm.cluster().settle();
    assert_eq!((farm.rounds(), farm.counts()), (1, Counts::succeeded(5)));
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn the_last_case_is_handed_to_a_spare_when_its_job_cuts_it_off() {
    let farm = rolling(["witness", "witness; ! is-start 2 || end-job 1"]);
    farm.finish("submit 1 -auto");
    assert_eq!((farm.rounds(), farm.attempts()), (1, vec![1, 2]));
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn a_successor_takes_the_case_of_a_preempted_job() {
    for requeue in ["--requeue", "--no-requeue"] {
        let farm = rolling(["witness; ! is-start 1 || gate never"]);
        farm.exec(&format!("submit 1 -auto {requeue}")).succeeds();
        farm.wait_for_starts(1);

        farm.cluster().exec("srun --partition=urgent --nodes=2 --exclusive true").succeeds();
        farm.cluster().settle();

        assert_eq!(farm.distinct(|start| start.metajob_id), 2);
        assert_eq!((farm.rounds(), farm.read("final-runs")), (1, "gathered\n".into()));
    }
}

#[test]
fn most_jobs_of_a_large_round_leave_without_a_call_and_the_last_still_gets_its_spare() {
    const JOBS: usize = 16;
    let line = format!("witness gate $ID; [ $ID != {JOBS} ] || ! mkdir ../cut || end-job 1");
    let farm = TestFarm::local(times(JOBS, &line)).on(Cluster::start_with("--cpus 8"));
    let farm = farm.with_job_script(&SCRIPT.replace("=10", "=10 --mem=10"));
    farm.shim("scancel", r#"echo "$@" >>"$TEST_DIR/cancels"; exec "$real" "$@""#);
    farm.exec(&format!("submit {JOBS} -auto")).succeeds();
    farm.wait_for_starts(JOBS);

    for case in 1..JOBS {
        farm.open_gate(&case.to_string());
        wait_until("its job has left", || farm.cluster().case_jobs_in("RUNNING") == JOBS - case);
    }
    assert!(farm.read("../cancels").lines().count() < JOBS * 2 / 3);
    farm.open_gate(&JOBS.to_string());
    farm.cluster().settle();

    assert_eq!((farm.rounds(), farm.counts()), (1, Counts::succeeded(JOBS)));
    assert_eq!(farm.read("scripts").lines().count(), JOBS + 1);
}

#[test]
fn successors_that_are_not_needed_never_start() {
    let farm = rolling(times(30, "true"));
    farm.finish("submit 2 -auto");
    assert!(farm.read("scripts").lines().count() <= 2);
    assert_eq!(
        (farm.counts(), farm.read("final-runs")),
        (Counts::succeeded(30), "gathered\n".into())
    );
}

#[test]
fn status_tells_a_wait_for_a_turn_from_a_wait_for_the_cluster() {
    let farm =
        rolling(times(8, "witness gate go")).with_job_script("#SBATCH -t 10 -c 4\nfarm work");
    farm.exec("submit 3 -auto").succeeds();
    farm.wait_for_starts(2);
    farm.exec("status").says("2 jobs running, 1 job queued, 8 jobs waiting for their turn");
    assert_eq!(farm.exec("status --json").json()["waiting_for_turn"], 8);
    farm.shell("query.run").says("2 running, 1 queued, 0 done");
}

#[test]
fn a_cancel_of_a_running_job_stops_the_successors() {
    let farm = with_two_running();
    farm.cluster().cancel(&farm.starts()[0].job);
    wait_until("no successor is left", || farm.cluster().case_jobs_in("PENDING") == 0);
    assert_no_successor_runs(&farm);
    assert_eq!(farm.counts(), Counts::succeeded(1).pending(7));
    farm.exec("status").says("its jobs were cancelled");
}

#[test]
fn a_cancel_of_one_successor_stops_the_others() {
    let farm = with_two_running();
    let array = &farm.cluster().case_jobs()[0].array;
    farm.cluster().exec(&format!("scancel {array}_7")).succeeds();
    assert_no_successor_runs(&farm);
    farm.exec("status").says("its jobs were cancelled");
}

#[test]
fn drain_and_kill_stop_the_successors() {
    for command in ["drain", "kill"] {
        let farm = with_two_running();
        farm.exec(command).succeeds();
        assert_no_successor_runs(&farm);
    }
}

#[test]
fn a_broken_script_costs_the_first_jobs_only() {
    let farm = rolling(times(30, "true"));
    let farm = farm.with_job_script(&SCRIPT.replace("farm work", "no-such-module && farm work"));
    farm.exec("submit 2 -auto").succeeds().says("20 more jobs");
    assert_no_successor_runs(&farm);
    farm.exec("status").says("no progress");
}

#[test]
fn successors_stop_when_no_job_finishes_a_case() {
    let farm = rolling(times(30, "witness; end-job 1"));
    farm.exec("submit 2 -auto").succeeds().says("20 more jobs");
    wait_until("the round has ended", || farm.read("farm.log").contains("round 1 ended"));
    farm.exec("kill").succeeds();
    assert!(farm.read("farm.log").contains("cancelling the jobs that wait for their turn"));
    assert!(
        farm.has(".farm/rounds/0001/jobs/2")
            && !farm.has(".farm/rounds/0001/workers/3.0.0.journal")
    );
}

#[test]
fn successors_leave_room_under_the_limits_and_a_new_round_does_the_rest() {
    let cluster = Cluster::start_with("--set MaxArraySize=4");
    let farm = TestFarm::local(times(3, "end-job 0")).with_final("echo gathered").on(cluster);
    farm.exec("submit 1 -auto").succeeds().says("1 more job");
    farm.cluster().settle();
    assert_eq!((farm.rounds(), farm.counts()), (2, Counts::succeeded(3)));
    assert_eq!(farm.read("final-runs"), "gathered\n");

    let farm = farm.with_config("max_jobs = 2");
    farm.set_table(times(9, "echo more"));
    assert!(!farm.exec("resubmit 2 -auto --rerun-changed").succeeds().stdout.contains("more job"));
}

#[test]
fn only_auto_queues_successors() {
    let farm = TestFarm::on_slurm(times(3, "true"));
    for (options, jobs) in [("2", 2), ("2 --rounds 2", 4), ("-1 -auto", 3)] {
        farm.exec(&format!("submit {options} --hold")).succeeds();
        assert_eq!(farm.cluster().case_jobs_in("PENDING"), jobs, "{options}");
        farm.exec("kill").succeeds();
    }
}
