//! What starts when, and what a failure does.

use super::{Pmc, mpiexec, tasks};
use crate::support::wait_until;

/// The least that was ever free in a column of the resource log, and so what was used at once.
fn least_free(pmc: &Pmc, column: usize) -> u32 {
    let free = |line: &str| line.split(',').nth(column).unwrap().parse().unwrap();
    pmc.read("x.dag.resource").lines().map(free).min().unwrap()
}

#[test]
fn every_worker_runs_one_task_at_a_time() {
    let task = "sh -c 'echo start | tee -a rank.$PMC_RANK.$PMC_HOST_RANK >>../evidence; meet 3'";
    let pmc = Pmc::of(&tasks(9, task));

    pmc.run(4, "").succeeds();

    assert_eq!(pmc.shell("echo rank.*").stdout, "rank.1.0 rank.2.1 rank.3.2\n");
    assert_eq!(least_free(&pmc, 2), 5);
}

#[test]
fn cpus_and_memory_bound_what_runs_at_once() {
    let alone = "sh -c 'mkdir busy && sleep 0.1 && rmdir busy'";
    let pmc = Pmc::of(&tasks(3, &format!("-c 2 {alone}"))).with_env("PMC_HOST_MEMORY", "100");
    pmc.run(3, "--host-cpus 3").succeeds();
    assert_eq!(least_free(&pmc, 1), 1);

    pmc.write("x.dag", tasks(3, &format!("-m 60 {alone}")));
    pmc.run(3, "-s").succeeds();
    assert_eq!((least_free(&pmc, 1), least_free(&pmc, 3)), (1, 40));
}

#[test]
fn the_larger_priority_goes_first_once_its_parents_are_done() {
    let pmc = Pmc::of(
        "TASK low -p -1 true\nTASK plain true\nTASK high --priority 5 true\n\
         TASK child -p 9 true\nEDGE plain child",
    );

    pmc.run(2, "").succeeds();

    assert_eq!(pmc.done(), "high plain child low");
}

#[test]
fn a_task_that_does_not_fit_lets_a_lower_one_pass() {
    let pmc = Pmc::of(
        "TASK first -p 3 gate go\nTASK wide -p 2 -c 2 test -e ../gates/go\n\
         TASK small -p 1 touch ../gates/go",
    );

    pmc.run(3, "--host-cpus 2").succeeds();

    assert!(pmc.done().ends_with("wide"));
}

#[test]
fn a_task_that_fits_no_host_aborts_the_run_before_anything_starts() {
    let pmc = Pmc::of("");
    for request in ["-c 100000", "-m 2000000000"] {
        pmc.write("x.dag", format!("TASK a touch ran\nTASK big {request} true\nEDGE a big"));
        (pmc.shell(&format!("unset PMC_HOST_CPUS; {} farm-mpi x.dag", mpiexec(2))).exits(1))
            .complains("FATAL ERROR: No host is capable of running task big");
    }
    assert!(!pmc.has("ran"));
}

#[test]
fn a_failure_blocks_its_descendants_and_nothing_else() {
    let pmc = Pmc::of(&format!("TASK bad false\n{}EDGE bad t1\nEDGE t1 t2", tasks(3, "true")));

    pmc.run(2, "-m 0").exits(1).says("submitted=2");

    assert_eq!(pmc.done(), "t3");
}

#[test]
fn the_tries_of_a_task_override_the_command_line() {
    let pmc = Pmc::of("TASK a false\nTASK b -t 1 false\nTASK c --tries 3 false");

    for (options, expected) in [("", [1, 1, 3]), ("-t 2", [2, 1, 3])] {
        let log = pmc.run(2, options).exits(1).stderr;
        let tries = ["a", "b", "c"].map(|task| log.matches(&format!("Task {task} failed")).count());
        assert_eq!(tries, expected);
    }
}

#[test]
fn max_failures_counts_tasks_and_lets_the_running_ones_finish() {
    let pmc = Pmc::of(&format!("TASK slow gate go\n{}", tasks(4, "false")));

    pmc.start(3, "--max-failures 2 --tries 2");
    let has_failed_twice = || pmc.read("stderr").matches("Task t2 failed").count() == 2;
    wait_until("t2 has failed for good", || pmc.has("stderr") && has_failed_twice());
    pmc.open_gate("go");

    pmc.wait().exits(1).says("submitted=5, succeeded=1, failed=4");
    assert_eq!(pmc.done(), "slow");
}

#[test]
fn strict_limits_make_allocation_beyond_the_request_fail() {
    let take = "dd if=/dev/null bs=200M count=1";
    let pmc =
        Pmc::of(&format!("TASK over -m 100 {take}\nTASK within -m 400 {take}\nTASK any {take}"))
            .with_env("PMC_HOST_MEMORY", "1000");

    pmc.run(2, "--strict-limits").exits(1);
    assert_eq!(pmc.done(), "within any");

    pmc.run(2, "").succeeds();
}
