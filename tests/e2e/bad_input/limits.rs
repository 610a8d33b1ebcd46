//! What is too large, or no file at all, is refused at once, and a failed write leaves nothing.

use crate::support::{Reply, TestFarm, times};

/// Runs a command under a `ulimit`. Its messages go through a pipe, which has no limit on size.
fn under(limit: &str, farm: &TestFarm, command: &str) -> Reply {
    farm.shell(&format!("set -o pipefail; (ulimit {limit}; {command}) 2>&1 | cat >&2"))
}

fn names(farm: &TestFarm) -> String {
    farm.shell("find . | sort").stdout
}

#[test]
fn a_farms_file_that_is_huge_or_no_file_is_refused_by_name() {
    let kinds = [
        ("mkfifo", "is a named pipe"),
        ("ln -s /dev/zero", "is a device"),
        ("mkdir", "is a folder"),
        ("truncate -s 3G", "has 3221225472 bytes"),
    ];
    for (file, command) in [
        ("table.dat", "run"),
        ("table.dat", "sweep 'echo {n}' n=1..3 --append"),
        ("workflow.dag", "run"),
        ("model.toml", "run"),
        ("farm.toml", "status"),
        ("config.h", "status"),
        ("job_script.sh", "submit 1 --dry-run"),
        ("single_case.sh", "run"),
    ] {
        // A program of any size may stand in for that script.
        let kinds = if file == "single_case.sh" { &kinds[..3] } else { &kinds };
        for (make, cause) in kinds {
            let farm = TestFarm::local(["true"]);
            farm.write("resubmit_script.sh", "");
            let is_workflow = file == "workflow.dag" || file == "model.toml";
            let replaced = if is_workflow { "table.dat" } else { file };
            farm.shell(&format!("rm -f {replaced} && {make} {file}")).succeeds();
            let before = names(&farm);

            let reply = under("-v 1000000", &farm, &format!("farm {command}"));

            reply.refused().complains(&format!("{file} {cause}"));
            assert_eq!(names(&farm), before);
        }
    }
}

#[test]
fn a_job_script_that_is_a_pipe_does_not_hold_up_a_local_run() {
    let farm = TestFarm::local(["true"]);
    farm.shell("rm job_script.sh && mkfifo job_script.sh && farm run").succeeds();
}

#[test]
fn a_pipe_with_a_models_name_does_not_hold_up_a_table() {
    TestFarm::local(["true"]).shell("mkfifo model.xml && farm run").succeeds();
}

#[test]
fn a_log_that_is_a_pipe_does_not_hold_up_a_submit() {
    let farm = TestFarm::on_slurm(["true"]);
    farm.shell("mkfifo farm.log && farm submit 1 --hold; rm farm.log")
        .complains("cannot write farm.log");
    assert_eq!(farm.cluster().case_jobs().len(), 1);
}

#[test]
fn an_endless_answer_is_a_no() {
    let farm = TestFarm::local(["true"]);
    farm.exec("run").succeeds();
    under("-v 1000000", &farm, "farm clean </dev/zero").refused().complains("nothing was deleted");
}

#[test]
fn a_table_that_does_not_fit_under_a_cap_on_memory_is_refused() {
    let farm = TestFarm::local(["true"]);
    farm.shell("truncate -s 2G table.dat").succeeds();
    let before = names(&farm);

    for command in ["run", "status", "submit 1", "doctor"] {
        (under("-v 1000000", &farm, &format!("farm {command}")).exits(1))
            .complains("table.dat has 2147483648 bytes, and `ulimit -v` caps memory");
    }
    // The text fits, but not with what farm keeps about each case.
    farm.shell("yes x | head -n 2000000 >table.dat").succeeds();
    under("-d 20000", &farm, "farm run").refused().complains("out of memory");

    assert_eq!(names(&farm), before);
}

#[test]
fn a_file_on_the_command_line_may_be_a_pipe() {
    let farm = TestFarm::empty();
    let sweep =
        "rows() { printf 'n\\n1\\n2\\n'; }; sweep() { farm sweep 'echo {n}' --dry-run --csv $1; }";

    for line in ["rows | sweep /dev/stdin", "sweep <(rows)", "mkfifo pipe; rows >pipe & sweep pipe"]
    {
        assert_eq!(farm.shell(&format!("{sweep}; {line}")).succeeds().stdout, "echo 1\necho 2\n");
    }
    farm.shell("farm simulate <(seq 9) --slots 2 --time 10").succeeds();
    farm.shell(&format!("{sweep}; sweep /dev/zero")).refused().complains("not UTF-8 text");
}

#[test]
fn a_rewritten_file_keeps_its_permissions_whatever_the_umask() {
    let farm = TestFarm::local(["true"]);
    farm.shell("chmod 664 table.dat; umask 077; farm sweep 'echo {n}' n=1..3 --append").succeeds();
    assert_eq!(farm.shell("stat -c %a table.dat").stdout, "664\n");
}

#[test]
fn a_report_into_a_missing_folder_names_the_cause() {
    let farm = TestFarm::local(["true"]);
    farm.exec("run").succeeds();
    farm.exec("report -o no/a.html").exits(1).complains("no/a.html: No such file or directory");
}

#[test]
fn a_command_that_cannot_write_leaves_everything_as_it_was() {
    let farm = TestFarm::local(times(2, "true"));
    farm.shell("farm run && farm report -o old.html").succeeds();
    let before = names(&farm);

    for command in [
        "report",
        "report -o old.html",
        "report -o missing/report.html",
        "sweep 'echo {n}' n=1..9999 --append",
        "init new/farm",
        "man new/man1",
    ] {
        let reply = farm.unchanged_by(|| under("-f 1", &farm, &format!("farm {command}")));
        reply.exits(1).complains("error: cannot");
        assert_eq!(names(&farm), before, "after {command}");
    }
}

#[test]
fn a_report_goes_through_links_and_pipes() {
    let farm = TestFarm::local(["true"]);
    farm.shell("farm run && touch page.html && ln -s page.html report.html").succeeds();

    farm.shell("farm report && test -L report.html").succeeds();

    assert!(farm.read("page.html").contains("</html>"));
    farm.shell("farm report -o /dev/stdout | cat").says("</html>");
}
