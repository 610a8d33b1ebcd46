//! Killed workers, damaged journals and preemption lose no success and invent no failure.

use std::fs;
use std::path::PathBuf;

use nix::sys::signal::Signal;

use crate::support::{Counts, Mode, NO_SUCCESSORS, TestFarm, is_alive, times, wait_until};

fn journals(farm: &TestFarm) -> Vec<PathBuf> {
    let mut files = farm.files(".farm/rounds/0001/workers");
    files.retain(|file| file.extension().is_some_and(|extension| extension == "journal"));
    files
}

/// Damages the journal of a finished farm, and returns how many of its 100 successes were lost.
fn lost_to(damage: fn(&mut Vec<u8>)) -> usize {
    let farm = TestFarm::local(times(100, "witness"));
    farm.exec("run -j 1").succeeds();
    let journal = &journals(&farm)[0];
    let mut bytes = fs::read(journal).unwrap();
    damage(&mut bytes);
    fs::write(journal, bytes).unwrap();

    let status = farm.exec("status").succeeds();
    assert_eq!(status.stderr.matches("warning").count(), 1, "{status}");
    let lost = farm.counts().pending;
    assert_eq!(farm.counts(), Counts::succeeded(100 - lost).pending(lost));

    farm.exec("run").succeeds();
    assert_eq!(farm.starts().len(), 100 + lost);
    lost
}

#[test]
fn records_after_a_run_of_zeros_still_count() {
    let lost = lost_to(|bytes| {
        let tenth = bytes.len() / 10;
        bytes[2 * tenth..3 * tenth].fill(0);
    });
    assert!((5..=20).contains(&lost), "a tenth of the journal held {lost} cases");
}

#[test]
fn records_before_a_torn_tail_still_count() {
    let lost = lost_to(|bytes| {
        bytes.truncate(bytes.len() * 9 / 10);
        // The cut may have fallen between two records.
        bytes.push(7);
    });
    assert!((5..=20).contains(&lost), "a tenth of the journal held {lost} cases");
}

#[test]
fn long_complaints_of_cases_leave_a_journal_that_draws_no_warning() {
    let line = |length| format!("printf '%0{length}d' 0 >&2; exit 1");
    let farm = TestFarm::local((200..260).chain([2000]).map(line));
    farm.exec("run").exits(1);

    assert_eq!(farm.exec("status").succeeds().stderr, "");
    assert_eq!(farm.counts(), Counts::default().failed(61));
}

#[test]
fn what_the_guardian_has_not_been_told_of_dies_with_the_worker_too() {
    let line = "set -m; sleep 300 & echo $! >../stray; kill -9 $PPID; wait";
    let farm = TestFarm::local([line]);
    farm.spawn("run").finish();
    wait_until("the stray has gone", || !is_alive(farm.read("stray").trim().parse().unwrap()));
}

#[test]
fn a_retry_waits_for_what_the_failed_attempt_left_behind() {
    let line = "echo start >>../log; { sleep 0.2; echo end >>../log; } & exit 1";
    let farm = TestFarm::local([line]).with_config("tries = 2");
    farm.exec("run").exits(1);
    assert!(!farm.read("log").contains("start\nstart\nend\nend"));
}

#[test]
fn a_case_that_ends_in_time_while_its_worker_is_stopped_has_succeeded() {
    let line = "kill -STOP $PPID; { sleep 4; kill -CONT $PPID; } &";
    TestFarm::local([line]).with_config("case_timeout = '3s'").exec("run").succeeds();
}

#[test]
fn a_file_in_the_place_of_a_case_directory_fails_that_case_alone() {
    let farm = TestFarm::local(times(3, "true"));
    farm.write("RUN2", "");
    farm.exec("run").exits(1).says("cannot enter");
    assert_eq!(farm.counts(), Counts::succeeded(2).failed(1));
}

#[test]
fn the_cases_of_a_killed_worker_die_with_it() {
    let farm = TestFarm::local(["witness", "witness gate go"]);
    let run = farm.spawn("run -j 2");
    farm.wait_for_starts(2);
    wait_until("the first case is on record", || farm.counts().succeeded == 1);

    run.signal(Signal::SIGKILL);
    run.finish();

    wait_until("no case runs", || !farm.starts().iter().any(|start| is_alive(start.pid)));
    assert_eq!(farm.counts(), Counts::succeeded(1).pending(1));
    farm.open_gate("go");
    farm.exec("run").succeeds();
    assert_eq!(farm.attempts(), [1, 2]);
}

#[test]
fn auto_carries_on_after_a_worker_is_killed() {
    let line = "witness; if is-start 3; then kill -KILL $PPID; gate never; fi";
    let farm = TestFarm::on_slurm(times(5, line));

    farm.finish("submit 1 -auto");

    assert_eq!(farm.counts(), Counts::succeeded(5));
    assert_eq!(farm.starts().len(), 6);
    assert_eq!(farm.rounds(), 2);
}

#[test]
fn a_preempted_job_takes_up_its_work_again() {
    let line = "witness; if is-start 3; then gate never; fi";
    let farm = TestFarm::on_slurm(times(5, line)).with_config(NO_SUCCESSORS);
    let cluster = farm.cluster();
    // The cause must be told also by an answer from a later second than the preemption.
    farm.shim("squeue", r#"[[ $SLURM_JOB_ID ]] && sleep 1; exec "$real" "$@""#);
    farm.exec("submit 1 -auto --requeue").succeeds();
    wait_until("the third case hangs", || farm.ends().len() == 3);

    cluster.exec("srun --partition=urgent --nodes=2 --exclusive true").succeeds();
    wait_until("the job is requeued", || cluster.case_jobs_in("PENDING") == 1);
    assert_eq!(farm.counts(), Counts::succeeded(2).pending(3));
    // Slurm would hold it back for two minutes.
    cluster.exec(&format!("scontrol update job={} starttime=now", farm.starts()[0].job)).succeeds();
    cluster.settle();

    assert_eq!(farm.counts(), Counts::succeeded(5));
    assert_eq!(farm.starts().len(), 6);
    assert_eq!(journals(&farm).len(), 2);
    assert!(farm.job_output().contains("the job was preempted"));
}

const KILLER: &str = "kill -KILL $PPID; gate never";

#[test]
fn several_cases_that_kill_their_worker_are_all_set_aside() {
    let farm = TestFarm::on_slurm(["true", "true", KILLER, KILLER, KILLER]);

    farm.finish("submit 1 -auto");

    assert_eq!(farm.counts(), Counts::succeeded(2).pending(3));
    farm.exec("status").succeeds().says("cases 3-5: set aside");
}

/// The innocent cases cannot end while the killer lives beside them, so they share its deaths.
fn only_the_killer_is_set_aside(mode: Mode) {
    let killer = format!("touch ../danger$FARM_ROUND; sleep 1; {KILLER}");
    let innocent = "sleep 0.5; if [ -e ../danger$FARM_ROUND ]; then gate never; fi";
    let farm = mode.farm([innocent, &killer, innocent]);

    farm.finish(if matches!(mode, Mode::WholeNode) { "submit 1 -auto" } else { "submit 2 -auto" });

    assert_eq!(farm.counts(), Counts::succeeded(2).pending(1));
    farm.exec("status").succeeds().says("case 2: set aside");
}

#[test]
fn a_killer_is_told_from_its_neighbours_on_a_node() {
    only_the_killer_is_set_aside(Mode::WholeNode);
}

#[cfg(feature = "mpi")]
#[test]
fn a_killer_is_told_from_the_cases_of_other_ranks_under_mpirun() {
    only_the_killer_is_set_aside(Mode::Mpirun);
}

/// Open MPI 5 and MPICH give the other ranks no time to record that they were innocent.
#[cfg(feature = "mpi")]
#[test]
fn a_killer_is_told_from_the_cases_of_ranks_that_die_with_it() {
    let note_rank = "echo $PPID >>../ranks$FARM_ROUND";
    let innocent =
        format!("{note_rank}; sleep 2; if [ -e ../danger$FARM_ROUND ]; then gate never; fi");
    let kill_all = "kill -KILL $(sort -u ../ranks$FARM_ROUND)";
    let killer = format!("{note_rank}; touch ../danger$FARM_ROUND; sleep 3; {kill_all}");
    let farm = Mode::Mpirun.farm([innocent, killer]);

    farm.finish("submit 2 -auto");

    assert_eq!(farm.counts(), Counts::succeeded(1).pending(1));
    farm.exec("status").succeeds().says("case 2: set aside");
}

#[cfg(feature = "mpi")]
#[test]
fn a_killer_is_told_from_the_cases_of_other_ranks_under_srun() {
    only_the_killer_is_set_aside(Mode::Srun);
}

#[test]
fn a_worker_that_cannot_write_says_why_and_loses_nothing() {
    let farm = TestFarm::local(times(40, "head -c 5000 /dev/zero"));

    farm.shell("ulimit -f 64; farm run -j 2").exits(1).says("cannot write");

    let done = 40 - farm.counts().pending;
    assert!((1..40).contains(&done));
    assert_eq!(farm.counts(), Counts::succeeded(done).pending(40 - done));
    farm.exec("status").succeeds().says("cannot write");
    farm.exec("run").succeeds();
    assert_eq!(farm.counts(), Counts::succeeded(40));
}

#[test]
fn an_attempt_that_a_requeue_cuts_short_uses_up_no_try() {
    let line = "witness; if is-start 1; then touch ../hangs; gate never; fi; false";
    let farm = TestFarm::on_slurm([line]).with_config("tries = 2");
    farm.exec("submit 1 --requeue").succeeds();
    wait_until("the first attempt hangs", || farm.has("hangs"));

    farm.cluster().requeue(&farm.starts()[0].job);
    farm.cluster().settle();

    assert_eq!(farm.attempts(), [3]);
    assert_eq!(farm.counts(), Counts::default().failed(1));
}
