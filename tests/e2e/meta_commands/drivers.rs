//! Scripts that drive META-Farm's commands, quote carelessly and check no exit code.

use crate::support::{Counts, TestFarm, wait_until};

/// Starts a script in the background. It prints to `../said`, and leaves `../ended`.
fn start(farm: &TestFarm, script: &str) {
    farm.shell(&format!("rm -f ../ended; exec >../said 2>&1; ({script}; touch ../ended) &"));
}

/// Opens a gate once the script has said that it waits, and returns when the script has ended.
fn release(farm: &TestFarm, gate: &str) {
    wait_until("the script waits", || farm.read("../said").contains("Waiting for"));
    farm.open_gate(gate);
    wait_until("the script has ended", || farm.has("../ended"));
}

#[test]
fn a_driver_cleans_and_submits_again_as_soon_as_it_sees_the_results() {
    let farm = TestFarm::on_slurm(["echo $BATCH >result; gate $BATCH"; 2]);
    let results = "until [ -s RUN1/result -a -s RUN2/result ]; do sleep 0.1; done";
    let next = "cat RUN?/result >>../results; echo yes | clean.run";

    for (batch, jobs) in [("a", "2"), ("b", "-1")] {
        start(&farm, &format!("BATCH={batch} submit.run {jobs}; {results}; {next}"));
        release(&farm, batch);
    }

    assert_eq!(farm.read("../results"), "a\na\nb\nb\n");
    assert!(!farm.has("RUN1"));
}

#[test]
fn a_driver_edits_the_table_and_submits_while_the_last_case_is_ending() {
    let farm = TestFarm::on_slurm(["echo 1 >result; gate go"]);
    farm.shell("submit.run 1").succeeds();
    wait_until("there is a result", || farm.has("RUN1/result"));
    for command in ["resubmit.run 1", "submit.run 1 --dry-run"] {
        farm.shell(command).refused().says("still live");
    }
    farm.set_table(["echo 2 >result; gate go"]);

    start(&farm, "submit.run 1");
    release(&farm, "go");

    farm.cluster().settle();
    assert_eq!(farm.read("RUN1/result"), "2\n");
}

#[test]
fn a_driver_puts_each_batchs_inputs_into_the_cases_folders() {
    let farm = TestFarm::on_slurm(["true"]);
    for batch in ["a", "b"] {
        farm.set_table([format!("cp input result.{batch}")]);
        farm.shell(&format!("mkdir -p RUN1; echo {batch} >RUN1/input; submit.run 1")).succeeds();
        farm.cluster().settle();
    }
    assert_eq!(farm.shell("cat RUN1/result.*").stdout, "a\nb\n");
}

#[test]
fn resubmit_waits_for_a_job_that_is_only_tidying_up() {
    let farm = TestFarm::on_slurm(["test -e tried || ! touch tried"])
        .with_job_script("#SBATCH -t 10\ntask.run $SLURM_JOB_ID\ngate tidy");
    farm.shell("submit.run ' 1 -t 5' ''").succeeds();

    start(&farm, "until [ -n \"$(Status.run all)\" ]; do sleep 0.1; done; resubmit.run 1");
    release(&farm, "tidy");

    farm.cluster().settle();
    assert_eq!(farm.counts(), Counts::succeeded(1));
    farm.shell("query.run now").succeeds().complains("query.run ignores its arguments: now");
    let stdout = farm.shell("resubmit.run 1").refused().stdout;
    assert_eq!(stdout, "No failed/unfinished jobs; nothing to resubmit\n");
}

#[test]
fn nothing_waits_for_cases_that_have_yet_to_start_or_for_its_own_job() {
    let farm = TestFarm::on_slurm(["true"]).with_final("echo yes | clean.run 2>&1 | cat");
    farm.cluster().drain("n[1-2]");
    farm.shell("submit.run 1").succeeds();
    for command in ["submit.run 1", "echo yes | clean.run"] {
        farm.shell(command).refused().says("still live");
    }

    farm.cluster().resume("n[1-2]");
    farm.cluster().settle();

    assert!(farm.read("final-runs").contains("still live"));
}
