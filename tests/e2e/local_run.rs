//! `farm run`: the same farm, without Slurm.

use nix::sys::signal::Signal;

use crate::support::{Counts, TestFarm, is_alive, times, wait_until};

#[test]
fn a_second_run_does_only_what_failed() {
    let farm = TestFarm::local(["witness", "witness test -e ../fixed"]).with_final("echo gathered");

    farm.exec("run").exits(1);
    assert!(!farm.has("final-runs"));

    farm.write("fixed", "");
    farm.exec("run").succeeds();
    farm.exec("run").succeeds();

    assert_eq!(farm.attempts(), [1, 2]);
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn j_is_the_number_of_slots() {
    let farm = TestFarm::local(times(12, "witness meet 3"));

    farm.exec("run -j 3").succeeds();

    assert_eq!(farm.distinct(|start| start.slot), 3);
    assert_eq!(farm.distinct(|start| start.metajob_id), 3);
}

#[test]
fn more_slots_than_cases_do_no_harm() {
    let farm = TestFarm::local(["witness"]);

    farm.exec("run -j 64").succeeds();

    assert_eq!(farm.attempts(), [1]);
}

#[test]
fn ctrl_c_stops_the_cases_and_loses_nothing() {
    let deaf = "trap '' INT TERM; witness gate go";
    let farm = TestFarm::local(["witness", "witness gate go", deaf]);
    let run = farm.spawn("run -j 3");
    farm.wait_for_starts(3);
    wait_until("two cases are left", || farm.counts() == Counts::succeeded(1).running(2));

    run.signal(Signal::SIGINT);
    run.finish().exits(130);

    wait_until("no case runs", || !farm.starts().iter().any(|start| is_alive(start.pid)));
    assert_eq!(farm.counts(), Counts::succeeded(1).pending(2));
    farm.open_gate("go");
    farm.exec("run").succeeds();
    assert_eq!(farm.attempts(), [1, 2, 2]);
}

#[test]
fn a_live_run_keeps_other_rounds_out() {
    let farm = TestFarm::on_slurm(["witness gate go"]);
    let run = farm.spawn("run");
    farm.wait_for_starts(1);

    for command in ["run", "submit 1", "clean --yes"] {
        farm.exec(command).refused();
    }

    farm.open_gate("go");
    run.finish().succeeds();
    assert_eq!(farm.attempts(), [1]);
    assert!(farm.cluster().jobs().is_empty());
}

#[test]
fn a_run_and_a_submit_share_one_state() {
    let farm = TestFarm::on_slurm(["witness", "witness printenv SLURM_JOB_ID"]);

    farm.exec("run").exits(1);
    farm.finish("submit 1");

    assert_eq!(farm.attempts(), [1, 2]);
    assert_eq!(farm.counts(), Counts::succeeded(2));
}

#[test]
fn only_a_terminal_gets_a_progress_bar() {
    let farm = || TestFarm::local(times(3, "sleep 0.3")).with_env("TERM", "xterm");
    let erase_line = "\x1b[2K";

    let piped = farm().exec("run -j 1").succeeds();
    farm().shell("script -qec 'farm run -j 1' /dev/null").succeeds().says(erase_line);

    assert!(!piped.to_string().contains('\x1b'), "{piped}");
}
