//! Where the tasks' output goes.

use super::{Pmc, without_records};

const TALKER: &str = "TASK a sh -c 'echo said; echo moaned >&2'";

#[test]
fn output_collects_for_each_rank_and_is_merged_at_the_end() {
    let pmc = Pmc::of(&format!("{TALKER}\nTASK b cp x.dag.out.1 x.dag.err.1 copies"));
    pmc.shell("mkdir copies").succeeds();

    let reply = pmc.run(2, "").succeeds().complains("moaned\n");

    assert_eq!(without_records(&reply.stdout), ["said"]);
    assert!(pmc.read("copies/x.dag.out.1").starts_with("said\n"));
    assert_eq!(pmc.read("copies/x.dag.err.1"), "moaned\n");
    assert!(!pmc.has("x.dag.out.1") && !pmc.has("x.dag.err.1"));
}

#[test]
fn o_and_e_name_the_merged_files() {
    let pmc = Pmc::of(TALKER);
    pmc.write("out", "stale\n");

    let reply = pmc.run(2, "-o out -e err").succeeds();
    assert_eq!(without_records(&pmc.read("out")), ["said"]);
    assert_eq!(pmc.read("err"), "moaned\n");
    assert!(reply.stdout.starts_with("[cluster-summary"));

    pmc.run(2, "-s --stdout both --stderr both").succeeds();
    assert_eq!(without_records(&pmc.read("both")), ["said", "moaned"]);

    let reply = pmc.run(2, "-s -o /dev/null -e /dev/null").succeeds();
    assert!(!reply.stdout.contains("said") && !reply.stderr.contains("moaned"));
}

#[test]
fn a_bad_output_path_is_refused_before_any_task() {
    let pmc = Pmc::of("TASK a touch ran");

    pmc.run(2, "-o no/folder").exits(1).complains("cannot write no/folder");

    assert!(!pmc.has("ran"));
}

#[test]
fn records_start_their_lines_whatever_a_task_or_a_larger_crashed_run_left() {
    let pmc = Pmc::of("TASK a true\nTASK b printf unended");
    pmc.write("x.dag.out.1", "cut");
    pmc.write("x.dag.out.2", "off");

    let stdout = pmc.run(2, "").succeeds().stdout;

    assert_eq!(without_records(&stdout), ["cut", "unended", "off"]);
    assert!(!pmc.has("x.dag.out.2"));
}

#[test]
fn per_task_stdio_has_files_for_each_try_and_overrides_o_and_e() {
    let pmc = Pmc::of("TASK a -t 2 sh -c 'echo said; echo moaned >&2; false'");

    pmc.run(2, "--per-task-stdio -o out -e err").exits(1);
    pmc.run(2, "--per-task-stdio").exits(1);

    for number in 0..4 {
        let stdout = pmc.read(&format!("a.out.00{number}"));
        assert!(stdout.starts_with("said\n[cluster-task name=a,"), "{stdout}");
        assert_eq!(pmc.read(&format!("a.err.00{number}")), "moaned\n");
    }
    assert!(!pmc.has("out") && !pmc.has("err"));
}

#[test]
fn late_output_never_lands_in_the_files_of_the_next_task() {
    let pmc = Pmc::of("TASK a ./leave\nTASK b ./outlast");
    pmc.script("leave", "(until test -e b; do sleep 0.02; done; echo late) & echo $! >left");
    pmc.script("outlast", "touch b; while grep -qs . /proc/$(<left)/cmdline; do sleep 0.1; done");

    pmc.run(2, "--per-task-stdio").succeeds();

    assert_eq!(without_records(&pmc.read("b.out.000")), [""; 0]);
}
