//! `add`, `drain`, and rounds of chosen cases.

use crate::support::{Counts, Mode, TestFarm, in_every_mode, times, wait_until};

#[test]
fn added_jobs_share_the_round_and_the_follow_up_waits_for_them() {
    let farm = TestFarm::on_slurm([
        "witness gate first",
        "witness gate second",
        "witness gate second",
        "witness",
    ])
    .with_final("echo gathered");
    farm.refuses("add 1").says("farm submit");
    farm.exec("submit 1 -auto").succeeds();
    farm.wait_for_starts(1);

    for started in [2, 3] {
        farm.exec("add 1").succeeds();
        farm.wait_for_starts(started);
    }
    assert_eq!(farm.counts(), Counts::default().running(3).pending(1));
    farm.open_gate("first");
    wait_until("the first job has ended", || farm.cluster().case_jobs_in("COMPLETED") == 1);
    farm.exec("queue").says("(Dependency)");
    farm.open_gate("second");

    farm.exec("wait").succeeds();
    assert_eq!((farm.rounds(), farm.attempts()), (1, vec![1; 4]));
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn added_jobs_are_pruned_and_killed_like_the_others() {
    for (command, left) in [("prune", 1), ("kill", 0)] {
        let farm = TestFarm::on_slurm(times(9, "witness gate go"));
        farm.exec("submit 1").succeeds();
        farm.wait_for_starts(1);
        farm.cluster().drain("n[1-2]");
        farm.exec("add 3").succeeds();
        farm.exec(command).succeeds();
        wait_until("they are gone", || farm.cluster().live_jobs().len() == left);
    }
}

#[test]
fn add_refuses_jobs_that_could_share_nothing() {
    let farm = TestFarm::on_slurm(times(2, "gate go"));
    farm.exec("submit -1").succeeds();
    farm.exec("add 1").refused().says("share no cases");
}

in_every_mode!(drain_lets_running_cases_end_and_starts_no_more);
fn drain_lets_running_cases_end_and_starts_no_more(mode: Mode) {
    let farm = mode.farm(times(20, "witness gate go"));
    let (command, slots) = match mode {
        Mode::Local => ("run -j 2", 2),
        Mode::Simple => ("submit -1 -auto", 8),
        Mode::Meta => ("submit 2 -auto", 2),
        _ => ("submit 2 -auto", 8),
    };
    let process = farm.spawn(command);
    farm.wait_for_starts(slots);

    farm.exec("drain").succeeds();
    farm.open_gate("go");
    process.finish();

    farm.exec("wait").exits(1).says("drained");
    assert_eq!((farm.rounds(), farm.counts()), (1, Counts::succeeded(slots).pending(20 - slots)));
    mode.run(&farm);
    assert_eq!(farm.attempts(), [1; 20]);
}

#[test]
fn chosen_cases_run_alone_and_the_latest_result_counts() {
    let farm =
        TestFarm::on_slurm(times(6, "witness test ! -e ../broken")).with_final("echo gathered");
    farm.exec("run --only 2,4-5").succeeds();
    assert_eq!(farm.attempts(), [0, 1, 0, 1, 1]);
    assert!(!farm.has("final-runs"));
    farm.refuses("run --only 2").says("--redo");
    farm.refuses("resubmit 1 --redo 2,9").says("no case 9");

    farm.write("broken", "");
    farm.finish("resubmit 1 -auto --redo 4 --time=5 --only=1");
    assert_eq!(farm.attempts(), [1, 1, 0, 2, 1]);
    assert_eq!((farm.rounds(), farm.counts()), (2, Counts::succeeded(2).failed(2).pending(2)));
}

#[test]
fn a_chosen_task_brings_what_it_needs_and_a_redone_one_what_follows() {
    let tasks = ["a", "b", "c", "other"].map(|name| format!("TASK {name} witness\n")).concat();
    let farm = TestFarm::of_dag(&format!("{tasks}EDGE a b\nEDGE b c\n"));
    farm.exec("run --only b").succeeds();
    assert_eq!(farm.attempts(), [1, 1]);
    farm.exec("run --redo b").succeeds();
    assert_eq!(farm.attempts(), [1, 2, 1]);
}
