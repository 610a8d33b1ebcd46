//! Names, help, log levels and limits on time.

use super::{Pmc, mpiexec};
use crate::support::wait_until;

#[test]
fn help_version_and_usage_need_no_mpiexec() {
    let pmc = Pmc::of("");

    pmc.shell("farm-mpi -h").succeeds().says("--max-wall-time");
    pmc.shell("pegasus-mpi-cluster -V").succeeds().says(env!("CARGO_PKG_VERSION"));
    pmc.shell("farm-mpi").exits(2).complains("Usage:");
    pmc.shell("farm-mpi -v").exits(2).complains("Usage:");
    for wrong in ["--bogus", "--tries=0", "--max-failures=-1", "--max-wall-time=-1"] {
        pmc.shell(&format!("farm-mpi {wrong} x.dag")).exits(2).complains("error: ");
    }
}

#[test]
fn a_link_or_the_wrapper_can_have_the_old_name() {
    let pmc = Pmc::of("TASK a echo hello");
    pmc.shell("ln -s \"$(command -v farm-mpi)\" pegasus-mpi-cluster").succeeds();

    for program in ["./pegasus-mpi-cluster", "pegasus-mpi-cluster"] {
        (pmc.shell(&format!("{} {program} -s x.dag", mpiexec(2))).succeeds())
            .says("hello\n")
            .says("[cluster-summary stat=\"ok\"");
    }
}

#[test]
fn one_rank_alone_is_an_error() {
    let pmc = Pmc::of("TASK a touch ran");

    pmc.run(1, "").exits(1).complains("At least one worker process is required");

    assert!(!pmc.has("ran"));
}

#[test]
fn each_v_and_q_moves_the_log_by_a_level() {
    let pmc = Pmc::of("TASK a false");
    let levels = ["[error] ", "[warn] ", "[info] ", "[debug] ", "[trace] "];
    let options = ["-qqq", "-q --quiet", "-q", "", "--verbose", "-vv"];

    for (shown, options) in options.into_iter().enumerate() {
        pmc.write("x.dag.rescue", "\nDON");
        let log = pmc.run(2, options).exits(1).stderr;
        let seen = Vec::from_iter(levels.into_iter().filter(|level| log.contains(level)));
        assert_eq!(seen, levels[..shown], "{options}: {log}");
    }
    pmc.write("x.dag", "JOB");
    pmc.run(2, "-qqqq").exits(1).complains("[fatal] x.dag:1:");
}

#[test]
fn a_second_run_is_locked_out_unless_it_takes_no_lock() {
    let pmc = Pmc::of("TASK a sh -c 'if mkdir first; then gate go; fi'");
    pmc.start(2, "--per-task-stdio");
    pmc.wait_for("first");

    pmc.run(2, "").exits(1).complains("Unable to lock DAG file x.dag");
    pmc.run(2, "-n -r other").succeeds();
    pmc.run(2, "--nolock -r other").succeeds();

    pmc.open_gate("go");
    pmc.wait().succeeds();
}

#[test]
fn max_wall_time_stops_the_run_and_still_merges_output() {
    let pmc = Pmc::of("TASK a ./stubborn\nTASK b touch ran\nEDGE a b");
    pmc.script("stubborn", "trap '' TERM; echo so far; echo $$ >pid; gate never");

    // On a busy machine, the time can be up before the task has begun.
    let replies = [0.04, 0.2, 1.0].into_iter().map(|m| pmc.run(2, &format!("--max-wall-time {m}")));
    let reply = replies.map(|reply| reply.exits(1)).find(|_| pmc.has("pid")).unwrap();

    reply.says("so far\n").says("stat=\"failed\"").complains("Aborting workflow");
    pmc.wait_for_end_of("pid");
    assert!(!pmc.has("ran") && !pmc.has("x.dag.out.1"));
    assert_eq!(pmc.done(), "");
}

#[test]
fn the_wall_time_can_come_from_a_variable_and_covers_the_host_script() {
    let pmc = Pmc::of("TASK a touch ran").with_env("PMC_MAX_WALL_TIME", "0.000001");
    pmc.script("setup", "gate never");

    pmc.run(2, "").exits(1).complains("Max wall time exceeded").says("submitted=0");
    pmc.run(2, "--host-script ./setup").exits(1).complains("timed out at the max wall time");
    assert!(!pmc.has("ran"));

    pmc.run(2, "--max-wall-time 0").succeeds();
}

#[test]
fn an_empty_variable_counts_as_not_given() {
    let names = ["PMC_HOST_CPUS", "PMC_HOST_MEMORY", "PMC_HOST_SCRIPT", "PMC_MAX_WALL_TIME"];
    let pmc = names.iter().fold(Pmc::of("TASK a -m 1 true"), |pmc, name| pmc.with_env(name, ""));

    pmc.run(2, "").succeeds();
}

#[test]
fn no_sleep_on_recv_keeps_a_waiting_rank_awake() {
    let pmc = Pmc::of("TASK a sh -c 'touch began; gate go'");
    pmc.start(2, "--no-sleep-on-recv");
    pmc.wait_for("began");
    let of_rank = |file: &str, program: &str| -> u64 {
        let line = format!("awk '{program}' /proc/$(<pid.0)/{file}");
        pmc.shell(&line).stdout.trim().parse().unwrap()
    };
    let ticks = || of_rank("stat", "{ print $14 + $15 }");
    let sleeps = || of_rank("status", "/^voluntary/ { print $2 }");

    // A rank that slept between polls would need thousands of them to use this much.
    let (sleeps_before, ticks_before) = (sleeps(), ticks());
    wait_until("rank 0 has used 30 ticks of CPU time", || ticks() >= ticks_before + 30);
    let slept = sleeps() - sleeps_before;

    pmc.open_gate("go");
    pmc.wait().succeeds();
    assert!(slept < 200, "{slept}");
}
