//! A job's end time moves when its limit is changed, or when it is suspended.
//!
//! The name lets these tests wait beside those of `at_time_limit`.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::support::{Counts, Mode, TestFarm, is_stopped, wait_until};

/// Leaves a job of one minute 15 seconds for its cases.
const LITTLE_TIME: &str = "time_reserve = '42s'";
const OWN_JOB: &str = "scontrol update job=$SLURM_JOB_ID";

fn outwait(seconds: u64) {
    let since = Instant::now();
    wait_until("that time is up", || since.elapsed() > Duration::from_secs(seconds));
}

fn seconds_of_longest_case(farm: &TestFarm) -> f64 {
    let times = farm.exec("status --times").succeeds().stdout;
    times.lines().map(|line| line.parse().unwrap()).fold(0.0, f64::max)
}

#[test]
fn a_case_gets_the_time_by_which_the_limit_was_raised() {
    let farm = TestFarm::on_slurm([format!("{OWN_JOB} timelimit=10 && witness sleep 16")]);
    let farm = farm.with_config(LITTLE_TIME);

    farm.finish("submit 1 --time=1");

    assert_eq!((farm.counts(), farm.attempts()), (Counts::succeeded(1), vec![1]));
}

#[test]
fn so_does_the_setup_of_its_node() {
    let farm = TestFarm::on_slurm(["witness"]);
    let farm = farm.with_config(&format!("{LITTLE_TIME}\nnode_setup = 'stage.sh'"));
    farm.write_program("stage.sh", &format!("#!/bin/sh\n{OWN_JOB} timelimit=10 && sleep 16\n"));

    farm.finish("submit 1 --time=1");

    assert_eq!((farm.counts(), farm.attempts()), (Counts::succeeded(1), vec![1]));
}

#[test]
fn status_names_the_limit_that_was_hit_whatever_was_asked_for_before_or_since() {
    let farm = TestFarm::on_slurm(["gate never"]);
    let cluster = farm.cluster();
    farm.exec("submit 1 --time=3 --hold").succeeds();
    let array = &cluster.case_jobs()[0].array;
    cluster.exec(&format!("scontrol update job={array} timelimit=1")).succeeds();
    cluster.exec(&format!("scontrol release {array}")).succeeds();
    cluster.settle();

    farm.exec("resubmit 1 --time=10 --hold").succeeds();

    let status = farm.exec("status").says("too long for the time limit of 0:01:00");
    status.says("the latest round asks for 0:10:00");
}

/// The suspension outlasts both the case's timeout and the job's first deadline.
fn a_suspension_counts_for_nothing(mode: Mode, slots: usize, nodes: usize) {
    let config = format!("{}\ncase_timeout = '20s'\ntime_reserve = '36s'", mode.config());
    let farm = mode.farm(vec!["witness gate go"; slots]).with_config(&config);
    farm.exec(&format!("submit {nodes} --time=1")).succeeds();
    farm.wait_for_starts(slots);
    let job = &farm.starts()[0].job;

    farm.cluster().exec(&format!("scontrol suspend {job}")).succeeds();
    wait_until("the cases stop", || farm.starts().iter().all(|start| is_stopped(start.pid)));
    outwait(22);
    farm.cluster().exec(&format!("scontrol resume {job}")).succeeds();
    wait_until("the cases go on", || !farm.starts().iter().any(|start| is_stopped(start.pid)));
    farm.open_gate("go");
    farm.cluster().settle();

    assert_eq!((farm.counts(), farm.attempts()), (Counts::succeeded(slots), vec![1; slots]));
    assert!(seconds_of_longest_case(&farm) < 22.0);
    let hours = &farm.exec("status --json").json()["core_hours"];
    assert!(hours["idle"].as_f64().unwrap() * 3600.0 < 22.0 * slots as f64, "{hours}");
}

#[test]
fn a_suspended_job_loses_no_time() {
    a_suspension_counts_for_nothing(Mode::Meta, 1, 1);
}

#[cfg(feature = "mpi")]
#[test]
fn nor_does_one_of_two_nodes() {
    a_suspension_counts_for_nothing(Mode::Srun, 8, 2);
}

#[test]
fn ctrl_z_stops_the_cases_of_a_local_run_and_their_clocks() {
    let farm = TestFarm::local(["witness gate go"]).with_config("case_timeout = '5s'");
    let run = farm.spawn_as_shell_job("run");
    farm.wait_for_starts(1);

    run.signal(Signal::SIGTSTP);
    wait_until("the case stops", || is_stopped(farm.starts()[0].pid));
    outwait(6);
    run.signal(Signal::SIGCONT);
    farm.open_gate("go");

    run.finish().succeeds();
    assert!(seconds_of_longest_case(&farm) < 6.0);
}
