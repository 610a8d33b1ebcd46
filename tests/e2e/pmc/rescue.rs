//! The record of what has succeeded.

use super::{Pmc, without_records};

const THREE: &str = "TASK t1 echo 1\nTASK t12 echo 12\nTASK u echo u\nEDGE u t1";

#[test]
fn a_second_run_does_only_what_is_left() {
    let pmc = Pmc::of("TASK a test -e fixed\nTASK b true\nTASK c true\nEDGE a c");

    pmc.run(2, "").exits(1);
    assert_eq!(pmc.read("x.dag.rescue"), "\nDONE b\n");

    pmc.write("fixed", "");
    pmc.run(2, "").succeeds().says("tasks=3, submitted=2, succeeded=2");
    assert_eq!(pmc.read("x.dag.rescue"), "\nDONE b\nDONE a\nDONE c\n");
}

#[test]
fn a_file_at_another_path_may_have_comments() {
    let pmc = Pmc::of(THREE);
    pmc.write("mine", "# by hand\n\nDONE u\n\nDONE t12\n");

    assert_eq!(without_records(&pmc.run(2, "--rescue mine").succeeds().stdout), ["1"]);

    assert_eq!(pmc.read("mine"), "\nDONE u\nDONE t12\nDONE t1\n");
    assert!(!pmc.has("x.dag.rescue"));
}

#[test]
fn a_file_of_another_dag_is_refused_unless_it_is_skipped() {
    let pmc = Pmc::of(THREE);
    pmc.write("x.dag.rescue", "\nDONE u\nDONE gone\n");

    pmc.run(2, "").exits(1).complains("x.dag.rescue:3: the DAG has no task gone");
    assert_eq!(pmc.done(), "u gone");

    pmc.run(2, "--skip-rescue").succeeds().says("submitted=3");
    assert_eq!(pmc.done(), "t12 u t1");
}

#[test]
fn a_cut_off_line_marks_nothing_even_if_it_spells_another_task() {
    let pmc = Pmc::of(THREE);
    pmc.write("x.dag.rescue", "\nDONE u\nDONE t1");

    let reply = pmc.run(2, "").succeeds().complains("a line is cut off");

    assert_eq!(without_records(&reply.stdout), ["1", "12"]);
}

#[test]
fn the_dag_may_come_from_a_pipe_and_the_rescue_file_may_be_a_device() {
    let pmc = Pmc::of(THREE);
    pmc.shell("mv x.dag tasks && mkfifo x.dag && { cat tasks >x.dag & }").succeeds();

    pmc.run(2, "--rescue /dev/zero").succeeds().says("succeeded=3");
}

#[test]
fn a_huge_rescue_file_is_refused_unread() {
    let pmc = Pmc::of(THREE);
    pmc.shell("truncate -s 3G x.dag.rescue").succeeds();

    pmc.run(2, "").exits(1).complains("x.dag.rescue has 3221225472 bytes");
}
