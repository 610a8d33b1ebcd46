//! The records and logs that Pegasus's tools parse.

use super::{Pmc, assert_like};

const GOOD_AND_BAD: &str = "#@ 7 align:1.2 ID0007\nTASK a -c 2 -m 30 /bin/true\nTASK b -t 2 false";
const START: &str = "start=\"####-##-##T##:##:##.###+05:30\", duration=~.###";

fn in_india(dag: &str) -> Pmc {
    Pmc::of(dag).with_env("TZ", "IST-5:30").with_env("SLURMD_NODENAME", "n1")
}

#[test]
fn each_try_and_the_run_have_a_record() {
    let reply = in_india(GOOD_AND_BAD).run(2, "").exits(1);

    let bad = format!(
        "[cluster-task name=b, {START}, status=256, app=\"false\", hostname=\"n1\", slot=1, \
         cpus=1, memory=0]\n"
    );
    let pattern = format!(
        "[cluster-task id=7, name=a, {START}, status=0, app=\"/bin/true\", hostname=\"n1\", \
         slot=1, cpus=2, memory=30]\n{bad}{bad}\
         [cluster-summary stat=\"failed\", tasks=2, submitted=3, succeeded=1, failed=2, extra=0, \
         {START}, pid=~, app=\"pegasus-mpi-cluster\", runtime=~.###, slots=1, cpus=8]\n"
    );
    assert_like(&reply.stdout, &pattern);
}

#[test]
fn status_is_the_raw_wait_status() {
    let pmc = Pmc::of("TASK a sh -c 'exit 3'\nTASK b sh -c 'kill -9 $$'\nTASK c no-such-program");

    pmc.run(2, "").exits(1).says("status=768,").says("status=9,").says("status=32512,");
}

#[test]
fn the_log_ends_with_the_figures_of_the_run() {
    let log = Pmc::of("TASK a true").run(2, "").succeeds().stderr;

    assert_like(
        &log[log.find("[info] Resource").unwrap()..],
        "[info] Resource utilization (with master): 0.######\n\
         [info] Resource utilization (without master): 0.######\n\
         [info] Total runtime of tasks: ~ seconds (~ minutes)\n\
         [info] Wall time: ~ seconds (~ minutes)\n\
         [info] Makespan: ~ seconds (~ minutes)\n\
         [info] Throughput: ~ tasks/second\n\
         [info] Workflow succeeded\n",
    );
}

#[test]
fn the_resource_log_follows_what_is_free() {
    let pmc = in_india("TASK a -c 2 -m 30 true");

    pmc.run(3, "--no-resource-log").succeeds();
    for log in ["x.dag.resource", "jobstate.log", "x.dag.dagman.out"] {
        assert!(!pmc.has(log), "{log}");
    }

    pmc.run(3, "-s --host-memory 100").succeeds();
    let pattern = "~.######,2,8,100,n1\n~.######,1,6,70,n1\n~.######,2,8,100,n1\n";
    assert_like(&pmc.read("x.dag.resource"), pattern);
}

#[test]
fn the_jobstate_log_is_appended_to() {
    let pmc = Pmc::of(GOOD_AND_BAD);

    pmc.run(2, "--jobstate-log").exits(1);
    pmc.write("x.dag", "TASK a true");
    pmc.run(2, "--jobstate-log").succeeds();

    let tried = |task, n, end| {
        let events = ["SUBMIT", "EXECUTE", "JOB_TERMINATED"].map(|e| format!("{e} {n}.0"));
        let events = events.iter().map(String::as_str).chain([end]);
        String::from_iter(events.map(|event| format!("~.###### {task} {event} - - {n}\n")))
    };
    let internal = |what| format!("~.###### INTERNAL *** PMC_{what} ***\n");
    let pattern = [
        internal("STARTED"),
        tried("a", 1, "JOB_SUCCESS 0"),
        tried("b", 2, "JOB_FAILURE 256"),
        tried("b", 3, "JOB_FAILURE 256"),
        internal("FINISHED 1"),
        internal("STARTED"),
        internal("FINISHED 0"),
    ];
    assert_like(&pmc.read("jobstate.log"), &pattern.concat());
}

#[test]
fn the_monitord_hack_writes_as_dagman_would() {
    let pmc = Pmc::of("TASK a true\nTASK b false");

    pmc.run(2, "--monitord-hack").exits(1);

    let tried = |task, n, end| {
        format!(
            "Submitting Condor Node {task} job(s)...\n\
             Event: ULOG_SUBMIT for Condor Node {task} ({n}.0)\n\
             Event: ULOG_EXECUTE for Condor Node {task} ({n}.0)\n\
             Event: ULOG_JOB_TERMINATED for Condor Node {task} ({n}.0)\n\
             Node {task} job proc ({n}.0) {end}.\n"
        )
    };
    let pid = pmc.read("pid.0").trim().to_owned();
    let lines = format!(
        "** condor_scheduniv_exec.0.0 (CONDOR_DAGMAN) STARTING UP\n** PID = {pid}\n\
         Parsing x.dag ...\n{}{}\
         **** condor_scheduniv_exec.0.0 (condor_DAGMAN) pid {pid} EXITING WITH STATUS 1",
        tried("a", 1, "completed successfully"),
        tried("b", 2, "failed with status 256"),
    );
    let pattern = String::from_iter(lines.lines().map(|l| format!("##/##/## ##:##:## {l}\n")));
    assert_like(pmc.read("x.dag.dagman.out").split_once('\n').unwrap().1, &pattern);
    assert!(pmc.has("a.out.000") && pmc.has("b.err.000"));
}

#[test]
fn the_dagman_log_has_local_time_and_ends_in_0_after_a_success() {
    let pmc = in_india("TASK a true");
    let now = || pmc.shell("date +%s").stdout.trim().parse::<u64>().unwrap();

    let before = now();
    pmc.run(2, "--monitord-hack").succeeds();

    assert!(pmc.read("x.dag.dagman.out").ends_with(" EXITING WITH STATUS 0\n"));
    let logged = pmc.shell("date +%s -d \"$(tail -n 1 x.dag.dagman.out | cut -c-17)\"").stdout;
    assert!((before..=now()).contains(&logged.trim().parse().unwrap()), "{logged}");
}

#[test]
fn the_log_has_the_phrases_that_scripts_look_for() {
    let pmc = Pmc::of("TASK low -F ./folder=all mkdir folder\nTASK high -p 1 true");

    let log = (pmc.run(2, "-v -v -e /dev/null --host-script true").exits(1))
        .complains("[debug] Worker 1: Launching host script")
        .complains("[debug] Worker 1: Host script exited with status 0")
        .complains("[error] Task low: ./folder is not a file")
        .stderr;

    let scheduled = Vec::from_iter(log.lines().filter(|line| line.contains("Scheduling task")));
    assert_eq!(scheduled, ["[trace] Scheduling task high", "[trace] Scheduling task low"]);
    (pmc.run(2, "-v --host-script false").exits(1))
        .complains("Host script exited with status 1")
        .complains("Host script failed");
}
