//! The DAG's format, and what a task sees.

use super::{Pmc, mpiexec, without_records};

#[test]
fn arguments_are_split_as_by_a_shell_but_never_expanded() {
    let pmc = Pmc::of(
        r#"# a comment

TASK a printf '<%s>\n' 'b  c' "d \"e\"" f\ g '' $HOME * > #h"#,
    );

    let stdout = pmc.run(2, "").succeeds().stdout;

    let words = ["<b  c>", "<d \"e\">", "<f g>", "<>", "<$HOME>", "<*>", "<>>", "<#h>"];
    assert_eq!(without_records(&stdout), words);
}

#[test]
fn tasks_run_in_the_launch_directory_and_records_lie_beside_the_dag() {
    let pmc = Pmc::of("TASK a -f OUT=all bash -c 'touch here; echo a >&$OUT'");
    pmc.shell("mkdir sub && mv x.dag sub").succeeds();

    let options = "--monitord-hack --jobstate-log";
    pmc.shell(&format!("{} farm-mpi {options} sub/x.dag", mpiexec(2))).succeeds();

    assert!(pmc.has("here") && pmc.has("all"));
    assert_eq!(
        pmc.shell("echo sub/*").stdout.replace("sub/", ""),
        "a.err.000 a.out.000 jobstate.log x.dag x.dag.dagman.out x.dag.rescue x.dag.resource\n"
    );
}

#[test]
fn a_task_is_told_its_share_and_nothing_of_the_launcher() {
    let pmc = Pmc::of(
        "TASK a ./show\nTASK b -c 1.5 -m 10.1 ./show\n\
         TASK c --request-cpus 3 --request-memory 7 ./show",
    );
    pmc.script(
        "show",
        "echo $PMC_TASK $PMC_CPUS $PMC_MEMORY $PMC_RANK $PMC_HOST_RANK $PMC_AFFINITY \
         $OMPI_COMM_WORLD_RANK $PMIX_RANK $(cat)",
    );

    let stdout = pmc.with_env("PMC_AFFINITY", "9").run(2, "").succeeds().stdout;

    assert_eq!(without_records(&stdout), ["a 1 0 1 0", "b 2 11 1 0 0,1", "c 3 7 1 0 0,1,2"]);
}

#[test]
fn files_saved_on_windows_are_fine() {
    let pmc = Pmc::of("\u{feff}TASK a false\r\nTASK b touch made\r\n\r\nEDGE a b\r\n");
    pmc.write("x.dag.rescue", "\u{feff}\r\nDONE a\r\n");

    pmc.run(2, "").succeeds();

    assert!(pmc.has("made"));
}

#[test]
fn an_error_gives_file_line_and_cause_and_nothing_runs() {
    let pmc = Pmc::of("");
    for (line, error) in [
        ("TASK a true", "duplicate task id a"),
        ("EDGE a c", "this edge names the unknown task c"),
        ("EDGE b a", "this edge closes a cycle: a -> b -> a"),
        ("JOB c true", "unknown record \"JOB\""),
        ("TASK c -z 1 true", "unknown task option -z"),
        (&"x".repeat(1_000_001), "this line has 1000001 bytes, and the limit is 1000000"),
    ] {
        pmc.write("x.dag", format!("TASK a touch ran\nTASK b true\nEDGE a b\n{line}\n"));
        pmc.run(2, "").exits(1).complains(&format!("x.dag:4: {error}")).complains("help: ");
    }
    assert!(!pmc.has("ran") && !pmc.has("x.dag.rescue"));

    pmc.shell("rm x.dag").succeeds();
    pmc.run(2, "").exits(1).complains("cannot read x.dag");
}

#[test]
fn a_dag_without_tasks_succeeds() {
    Pmc::of("# nothing").run(2, "").succeeds().says("stat=\"ok\", tasks=0, submitted=0");
}
