//! The checkpoint signal reaches the user's program once, whatever starts it, and ends nothing else.

use nix::sys::signal::Signal;

use crate::support::{Counts, Mode, TestFarm, wait_until};

/// Waits for the signal in its first attempt, beside a helper that would die of it and a fork that
/// would catch it too. It then saves for a second, and notes whatever has gone wrong.
const PROGRAM: &str = r#"#!/usr/bin/env python3
import os, signal, subprocess, sys, time
if os.environ["FARM_ATTEMPT"] != "1":
    sys.exit(0)
def note(name, text=""):
    with open(name, "a") as file:
        print(text, file=file)
got = []
signal.signal(getattr(signal, "SIG" + os.environ["SAVE_AT"]), lambda *_: got.append(note("signalled")))
helper = subprocess.Popen(["sleep", "600"])
fork = os.fork()
while not fork:
    time.sleep(1)
note("../ready")
while not got:
    time.sleep(0.05)
time.sleep(1)
note("saved", "helper died" if helper.poll() is not None else "ok")
helper.kill()
os.kill(fork, signal.SIGKILL)
"#;

fn saving(farm: TestFarm, signal: &'static str, config: &str) -> TestFarm {
    let config = format!("{config}\ncheckpoint_signal = '{signal}'\ncheckpoint_grace = '100s'");
    let farm = (farm.with_config(&config).with_env("SAVE_AT", signal))
        .with_env("OMPI_ALLOW_RUN_AS_ROOT", "1")
        .with_env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
    farm.write_program("program", PROGRAM);
    farm.write_program("wrapper", "#!/bin/bash\n\"$@\" | cat\necho >>wrapper-lived\n");
    let forwards = "#!/bin/bash\n\"$@\" &\ntrap \"kill -$SAVE_AT $!\" USR1 TERM\nwait; wait\n";
    farm.write_program("forwarder", forwards);
    farm
}

#[track_caller]
fn wait_until_ready(farm: &TestFarm, programs: usize) {
    wait_until("the programs are ready", || {
        farm.has("ready") && farm.read("ready").len() == programs
    });
}

/// `ranks` has the number of programs in each case.
#[track_caller]
fn assert_each_saved_once(farm: &TestFarm, ranks: &[usize]) {
    for (ranks, case) in ranks.iter().zip(1..) {
        let read = |name| farm.read(&format!("RUN{case}/{name}"));
        assert_eq!(
            (read("signalled").len(), read("saved")),
            (*ranks, "ok\n".repeat(*ranks)),
            "case {case}"
        );
    }
}

#[test]
fn ctrl_c_has_the_cases_of_a_local_run_save_and_the_next_run_resumes_them_first() {
    let table = [
        "../program",
        "../wrapper ../program; true",
        "../forwarder ../program",
        "timeout 600 ../program",
        "echo ../program | xargs env",
        "mpirun ../wrapper ../program #FARM ranks=2",
    ];
    let farm = saving(TestFarm::local(table), "USR1", "");
    let run = farm.spawn("run -j 7");
    wait_until_ready(&farm, 7);

    run.signal(Signal::SIGINT);
    run.finish().exits(130);

    assert_each_saved_once(&farm, &[1, 1, 1, 1, 1, 2]);
    assert_eq!(farm.shell("cat RUN*/wrapper-lived").stdout.len(), 3);
    assert_eq!(farm.counts(), Counts::succeeded(0).pending(6), "exit code 0 proves nothing");
    farm.set_table(["ls ../RUN1/resumed"].into_iter().chain(table));
    farm.write_program("program", "#!/bin/sh\ntouch resumed\n");
    farm.exec("run -j 1 --only 1,7").succeeds();
}

#[test]
fn a_case_that_does_not_catch_the_signal_is_not_said_to_have_saved() {
    let farm = saving(TestFarm::local(["witness gate never"]), "USR1", "");
    let run = farm.spawn("run");
    farm.wait_for_starts(1);

    run.signal(Signal::SIGINT);
    run.finish().exits(130);

    farm.exec("log 1").says("interrupted").says("no process of this case catches SIGUSR1");
}

/// Sends the job the signal as a warning, which has the cases save at once.
fn signal_behind_launchers(
    signal: &'static str,
    config: &str,
    submit: &str,
    table: &[&str],
    ranks: &[usize],
) {
    let farm = saving(TestFarm::on_slurm(table), signal, config);
    farm.exec(submit).succeeds();
    wait_until_ready(&farm, ranks.iter().sum());

    let job = farm.cluster().case_jobs().into_iter().find(|job| job.state == "RUNNING").unwrap();
    // While the array has pending jobs, scancel may report a failure after the signal has come.
    farm.cluster().exec(&format!("scancel --batch --signal={signal} {}_1", job.array));
    farm.exec("wait").succeeds();

    assert_each_saved_once(&farm, ranks);
    farm.exec("log 1").says("stopped at a checkpoint");
}

#[test]
fn the_signal_passes_srun_and_mpirun_and_the_wrappers_around_them() {
    let table = [
        "../forwarder srun ../wrapper ../program #FARM ranks=2",
        "mpirun ../wrapper ../program #FARM ranks=2",
    ];
    signal_behind_launchers("USR1", "", "submit 1 -auto -c 4", &table, &[2, 2]);
}

#[test]
fn a_signal_that_would_abort_a_launcher_passes_it_too() {
    let table = ["srun ../wrapper ../program #FARM ranks=2", "mpirun ../program #FARM ranks=2"];
    signal_behind_launchers("HUP", "", "submit 1 -auto -c 4 --signal=B:HUP@10", &table, &[2, 2]);
}

#[test]
fn the_signal_reaches_the_ranks_of_a_case_that_has_two_nodes() {
    let table = ["srun ../wrapper ../program"];
    signal_behind_launchers("USR2", "", "submit 1 -auto -N 2 -n 4", &table, &[4]);
}

#[cfg(feature = "mpi")]
#[test]
fn the_signal_reaches_the_cases_on_each_node_of_a_job() {
    let table = ["srun ../wrapper ../program #FARM ranks=3"; 2];
    signal_behind_launchers("USR1", &Mode::Mpirun.config(), "submit 2 -auto", &table, &[3, 3]);
}

#[test]
fn a_task_of_a_workflow_is_resumed_before_its_child_runs() {
    let dag = "TASK train ./end-and-save\nTASK score ls resumed\nEDGE train score\n";
    let farm = TestFarm::of_dag(dag).on_own_cluster();
    let farm = farm.with_config(&format!("{}\ncheckpoint_signal = 'USR1'", Mode::Meta.config()));
    farm.write_program(
        "end-and-save",
        "#!/bin/sh\n[ $FARM_ATTEMPT = 1 ] && exec end-job 0\ntouch resumed\n",
    );

    farm.finish("submit 1 -auto");

    assert_eq!((farm.rounds(), farm.counts()), (2, Counts::succeeded(2)));
}

#[test]
fn a_grace_must_leave_time_and_needs_a_signal() {
    let farm = TestFarm::on_slurm(["true"]).with_config("checkpoint_signal = 'USR1'");
    farm.refuses("submit 1 --time=1").says("a checkpoint_grace of 1m 00s leaves the cases no time");
    farm.with_config("checkpoint_grace = '1m'").refuses("run").says("checkpoint_signal is not");
}
