//! Inside a job, no case waits for Slurm's controller.

use crate::support::{Counts, TestFarm, times, wait_until};

/// Holds back the calls that come from a job, until the gate "answer" opens.
const SILENT_TO_JOBS: &str = r#"[[ -z $SLURM_JOB_ID ]] || gate answer; exec "$real" "$@""#;

#[test]
fn cases_start_and_end_while_the_controller_is_silent() {
    let mut table = times(9, "witness");
    // This makes the worker ask whether the job is being ended.
    table[0] = "kill -TERM $$";
    let farm = TestFarm::on_slurm(table).with_config("cpus_per_case = 1\nmemory_per_case = '1M'");
    for program in ["squeue", "scancel", "sinfo"] {
        farm.shim(program, SILENT_TO_JOBS);
    }

    farm.exec("submit 1 --cpus-per-task=2").succeeds();

    wait_until("the other cases are on record", || farm.counts().succeeded == 8);
    farm.open_gate("answer");
    farm.cluster().settle();
    assert_eq!(farm.counts(), Counts::succeeded(8).failed(1));
}

#[test]
fn the_cause_of_a_stop_is_told_though_the_worker_got_no_answer() {
    let farm = TestFarm::on_slurm(["witness gate never"]);
    let answers_the_supervisor_alone =
        r#"[[ -z $SLURM_JOB_ID ]] || grep -qzx supervise /proc/$PPID/cmdline && exec "$real" "$@""#;
    farm.shim("squeue", answers_the_supervisor_alone);
    farm.exec("submit 1").succeeds();
    wait_until("the case runs", || farm.starts().len() == 1);

    farm.cluster().exec(&format!("scancel {}", farm.starts()[0].job)).succeeds();
    farm.cluster().settle();

    assert!(farm.job_output().contains("stopped: interrupted by a signal"));
    farm.exec("status").says("1 worker stopped: the job was cancelled");
}

#[test]
fn the_calls_of_a_job_do_not_grow_with_its_cases() {
    let farm = TestFarm::on_slurm(times(300, "true"));
    for program in ["squeue", "scancel", "sinfo", "scontrol"] {
        farm.shim(
            program,
            r#"[[ -z $SLURM_JOB_ID ]] || echo "$*" >>$TEST_DIR/asked; exec "$real" "$@""#,
        );
    }
    farm.write("../asked", "");

    farm.finish("submit 1");

    // For its end time, which an old Slurm does not pass on, and for jobs to prune.
    assert!(farm.read("../asked").lines().count() <= 2, "{}", farm.read("../asked"));
    assert_eq!(farm.counts(), Counts::succeeded(300));
}

#[test]
fn a_limit_that_was_lowered_in_the_queue_counts() {
    let farm = TestFarm::on_slurm(["gate never"]).with_config("time_reserve = '55s'");
    let cluster = farm.cluster();
    farm.exec("submit 1 --hold").succeeds();
    let array = &cluster.case_jobs()[0].array;

    cluster.exec(&format!("scontrol update job={array} timelimit=1")).succeeds();
    cluster.exec(&format!("scontrol release {array}")).succeeds();
    cluster.settle();

    assert_eq!(cluster.case_jobs_in("COMPLETED"), 1);
    assert!(farm.job_output().contains("time limit"));
}

#[test]
fn a_node_setup_is_ended_at_the_deadline_though_the_controller_is_silent() {
    let farm = TestFarm::on_slurm(["witness"])
        .with_config("time_reserve = '55s'\nnode_setup = 'stage.sh'");
    farm.write_program("stage.sh", "#!/bin/sh\ngate never\n");
    farm.shim("squeue", SILENT_TO_JOBS);

    farm.exec("submit 1 --time=1").succeeds();

    wait_until("the job gives up", || {
        farm.exec("status").stdout.contains("(node_setup) timed out")
    });
    farm.open_gate("answer");
    farm.cluster().settle();
    assert_eq!(farm.cluster().case_jobs_in("TIMEOUT"), 0);
}
