//! A simple command runs without a shell, and nobody can tell.

use std::os::unix::process::ExitStatusExt;

use crate::support::TestFarm;

/// Runs the lines as cases and through `bash -c`, and compares the endings and all output.
fn agrees_with_bash(farm: TestFarm, lines: &[&str]) {
    let farm = farm.with_config("case_dirs = false");
    farm.set_table(lines);
    farm.exec("run -j 2");

    let rows = farm.rows();
    assert_eq!(rows.len(), lines.len());
    for row in rows {
        let (line, bash) = (&row.command, farm.shell(&row.command));
        let log = |stream| farm.exec(&format!("log {} --{stream}", row.id)).succeeds().stdout;
        assert_eq!(
            (row.exit_code, row.signal),
            (bash.status.code(), bash.status.signal()),
            "{line}"
        );
        assert_eq!((log("stdout"), log("stderr")), (bash.stdout, bash.stderr), "{line}");
    }
}

#[test]
fn programs_that_run_and_programs_that_cannot() {
    let farm = TestFarm::local([""]);
    farm.write_program("no-shebang", "echo \"$0\" \"$@\"; exit 3\n");
    farm.write_program("no-interpreter", "#!/no/such/shell\n");
    farm.write_program("not-a-program", "\x7fELF\0\0\0\0");
    farm.write_program("empty", "");
    farm.write_program("dies", "#!/bin/sh\nkill -s $1 $$\n");
    farm.write_program("A=1", "#!/bin/sh\necho not an assignment\n");
    farm.write("no-run-bit", "#!/bin/sh\n");
    farm.write("../shims/cat", "#!/bin/sh\necho has no run bit\n");
    farm.write("../shims/unrunnable", "#!/bin/sh\n");
    farm.shell("mkdir ../shims/basename; cp no-shebang ../shims").succeeds();

    #[rustfmt::skip]
    agrees_with_bash(farm, &[
        "/bin/echo \t a  --b=c,d e@f:10% +", "ls no-such-file", "printenv PWD", "printenv _",
        "cat /dev/null", "basename a/b", "no-such-program", "/no/such/program", "unrunnable",
        "./no-shebang a b", "no-shebang a", "./no-interpreter", "./not-a-program", "./empty",
        "./no-run-bit", "/tmp", "../study", "..", "/dev/null/below", "%1",
        "./dies KILL", "./dies SEGV", "./dies PIPE", "./dies USR1",
        "A=1", "./A=1", "A=1 printenv A", "A+=1 printenv A", "PATH=/nowhere ls",
        "./dies PIPE >/dev/null", "./dies INT 2>&1", "ls 'no such' 2>&1 >/dev/null", "ls >no/folder",
    ]);
}

#[test]
fn a_killed_program_with_a_redirection_is_reported_as_bash_does() {
    let farm = TestFarm::local(["../dies >out"]);
    farm.write_program("dies", "#!/bin/sh\necho last words >&2; kill -s KILL $$\n");
    farm.exec("run").exits(1);
    assert_eq!(farm.rows()[0].exit_code, Some(137));
    farm.exec("log 1 --stderr").says("last words\nbash: line 1: ").says(" ../dies > out\n");
}

#[test]
fn a_start_up_file_that_does_more_than_set_variables_runs_once_for_each_case() {
    let farm = TestFarm::local(["true"; 3]);
    farm.write("startup", "echo $ID >>$FARM_DIR/log\n");
    let startup = farm.dir().join("startup");
    let farm = farm.with_env("BASH_ENV", startup);
    farm.exec("run -j 1").succeeds();
    assert_eq!(Vec::from_iter(farm.read("log").split_whitespace()), ["1", "2", "3"]);
}

#[test]
fn no_program_stands_in_for_a_builtin_or_a_keyword() {
    let farm = TestFarm::local([""]);
    let listing = farm.shell("compgen -b; compgen -k").succeeds().stdout;
    let words = Vec::from_iter(listing.lines().filter(|word| *word != "."));
    farm.write_program("impostor", "#!/bin/sh\necho impostor; exit 9\n");
    for word in &words {
        std::os::unix::fs::symlink(
            farm.dir().join("impostor"),
            farm.test_dir().join("shims").join(word),
        )
        .unwrap();
    }

    // Bare, most would list the state of the shell. TIMEFORMAT silences `time`.
    let lines = words.iter().map(|word| match *word {
        // It runs in the background, so a complaint would race with the end of the line.
        "coproc" => "coproc true".into(),
        word => format!("{word} --help"),
    });
    let lines = Vec::from_iter(lines);
    let lines = lines.iter().map(String::as_str).chain(["true", "false"]);
    agrees_with_bash(farm.with_env("TIMEFORMAT", ""), &Vec::from_iter(lines));
}
