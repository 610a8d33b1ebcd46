//! Runs lines both as a worker does and under real bash, and compares all that can be seen of them.

use std::collections::BTreeMap;
use std::fs;
use std::io::read_to_string;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use std::time::{Duration, Instant};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use tempfile::TempDir;

use super::*;
use crate::store::journal::Record;
use crate::store::output::Stream;
use crate::worker::startup::Startup;
use crate::worker::{Allowance, Recorder};

const LMOD: &str = "/usr/share/lmod/lmod/init/bash";

/// Shows its arguments, its stdin and the environment that it was given. `END` says how to end.
const SHOW: &str = r#"#!/bin/sh
ulimit -c 0
printf '<%s>' "$0" "$@"; echo; read -r input; echo "$input"
/usr/bin/sort -z /proc/$$/environ | /usr/bin/tr '\0' '\n'
echo complaint >&2
case $END in [A-Z]*) kill -s "$END" $$ ;; *) exit "${END:-0}" ;; esac
"#;

#[rustfmt::skip]
const VARIABLES: [(&str, &str); 9] = [
    ("EMPTY", ""), ("SPACED", " a  b\tc\n"), ("STAR", "i*"), ("QUOTES", r#"'a "b' $ID"#),
    ("BACKSLASH", r"a\b"), ("PROGRAM", "show first"), ("HOME", "/no/such home"), ("SHLVL", "4"),
    ("ODD.NAME", "é"),
];

#[rustfmt::skip]
const PARTS: [&str; 44] = [
    "a", "é", "2", "-x=1,2", "a#", "%!^]", "''", r#""""#, "'a $ID'", r#""a  $ID""#, r#""'\$\"\\\a""#,
    r"\ ", r"\$ID", r"\*", "$ID", "${ID}x", "$IDx", "$EMPTY", "$UNSET", r#""$UNSET""#, "$SPACED",
    r#""$SPACED""#, r#""$STAR""#, "$QUOTES", r#""$BACKSLASH""#, "$PWD", "$A", "$NEW", "$PATH", "~/", "=",
    " ", " ", " ", " ", " ", "\t", "$STAR", "$BACKSLASH", "$SHLVL", "$HIDDEN", "{1,2}", "$%", "${EMPTY:-x}",
];

#[rustfmt::skip]
const PROGRAMS: [&str; 16] = [
    "show", "show", "show", "show", "'show'", "../bin/show", "$PROGRAM", "$EMPTY show", "true", "false",
    "missing", "../bin", "./input", "wrapped", "echo", "",
];

#[rustfmt::skip]
const ASSIGNMENTS: [&str; 16] = [
    "A=1", "A=", "A=#", "A=$SPACED", "A=$STAR", r#"B="$A b"'$A'"#, "ID=$ID$ID", "NEW=mine", "END=3",
    "END=SEGV", "END=TERM", "END=PIPE", "LC_ALL=C", "PATH=$FARM/other:$PATH", "IFS=a", "A=~",
];

#[rustfmt::skip]
const REDIRECTIONS: [&str; 26] = [
    ">out", "> out.$ID", r#">"$SPACED""#, ">> input", "2>err", "2>> out", "1>|out", "&>all", "&>> input",
    "2>&1", "2>&1", ">&2", "<input", "0< input", "> /dev/null", ">/dev/stderr", "<absent", ">no/folder",
    "2> .", r#">"""#, ">$SPACED", ">$UNSET", ">$A", "3>x", ">&-", "2>&1>out",
];

fn lines() -> impl Strategy<Value = String> {
    let some = |choices: &'static [&str], most| vec(select(choices), 0..=most);
    let parts = (some(&ASSIGNMENTS, 2), select(&PROGRAMS[..]), some(&PARTS, 6));
    (parts, some(&REDIRECTIONS, 3), 0..8_usize).prop_map(|(parts, redirections, form)| {
        let (assignments, program, arguments) = (parts.0.join(" "), parts.1, parts.2.concat());
        let redirections = redirections.join(" ");
        match form {
            0 => format!("{redirections} {assignments} {program} {arguments}"),
            1 => format!("{assignments} {program} {redirections} {arguments} # it's >here"),
            _ => format!("{assignments} {program} {arguments} {redirections}"),
        }
    })
}

struct NoRecords;

impl Recorder for NoRecords {
    fn note(&mut self, _: &Record) -> Result<()> {
        Ok(())
    }

    fn capture(&mut self, _: CaseId, _: Stream, _: &[u8]) -> Result<()> {
        Ok(())
    }
}

/// All that can be seen of a line that has run.
#[derive(Debug, PartialEq)]
struct Seen {
    status: ExitStatus,
    stdout: String,
    stderr: String,
    files: BTreeMap<PathBuf, String>,
}

struct Trial {
    dir: TempDir,
    spawner: Spawner,
    _guardians_pipe: File,
}

impl Trial {
    /// `startup` is the text of the file that `BASH_ENV` names.
    fn new(startup: Option<&str>) -> Self {
        let dir = tempfile::tempdir().unwrap();
        // Another test's new process could hold a file open that this one had written itself.
        let install = r#"mkdir bin other; echo "$1" >bin/show; cp bin/show other; cp bin/show bin/wrapped
            echo 'echo "$0" "$@"; exit 5' >bin/no-first-line; chmod +x bin/* other/*"#;
        let mut sh = std::process::Command::new("sh");
        assert!(sh.args(["-c", install, "sh", SHOW]).current_dir(&dir).status().unwrap().success());

        let mut environment = Environment::default();
        VARIABLES.iter().for_each(|(name, value)| environment.set(name, value));
        environment.set("FARM", dir.path());
        environment.set("PATH", format!("/no/such:{}/bin/:/usr/bin:/bin", dir.path().display()));
        if let Some(text) = startup {
            fs::write(dir.path().join("startup"), text).unwrap();
            environment.set("BASH_ENV", dir.path().join("startup"));
        }
        let setup = Setup {
            host: Host::with_slots(1),
            slots: vec![Vec::new()],
            cpus_to_pin: Vec::new(),
            allowance: Allowance::default(),
            saving: None,
            limits_memory: false,
            deadline: None,
            recorder: Box::new(NoRecords),
            dir: dir.path().into(),
            case_dirs: true,
            packing: None,
            environment,
            grace: Duration::ZERO,
            bell: None,
        };
        let pipe = File::open("/dev/null").unwrap();
        let mut spawner = Spawner::new(&setup, pipe.as_raw_fd()).unwrap();
        let give_up_at = Instant::now() + Duration::from_secs(240);
        while spawner.usual.startup().is_none() {
            assert!(Instant::now() < give_up_at, "the probe has not understood {startup:?}");
            std::thread::sleep(Duration::from_millis(10));
        }
        Self { dir, spawner, _guardians_pipe: pipe }
    }

    /// Fails unless the line does what it does under bash. Returns whether it ran without bash.
    fn compare(&mut self, line: &str) -> bool {
        let folder = case_dir(self.dir.path(), CaseId(7));
        let environment = self.spawner.usual.environment.clone();
        let expected = seen_in(&folder, || {
            let mut bash = std::process::Command::new(BASH);
            bash.arg0("bash")
                .args(["-c", "--", line, "bash"])
                .current_dir(&folder)
                .stdin(Stdio::null());
            bash.env_clear().envs(environment.iter()).env("ID", "7").env("PWD", &folder);
            let output = bash.output().unwrap();
            let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8);
            (output.status, stdout.unwrap(), stderr.unwrap())
        });
        let mut is_direct = false;
        assert_eq!(seen_in(&folder, || self.spawn(line, &mut is_direct)), expected, "{line}");
        is_direct
    }

    fn spawn(&mut self, line: &str, is_direct: &mut bool) -> (ExitStatus, String, String) {
        let (command, variables) = (Command::Line(line.into()), vec![("ID".into(), "7".into())]);
        let assignment = Assignment::new(CaseId(7), self.spawner.host.usual, command, variables);
        let [(stdout, one), (stderr, two)] = [(); 2].map(|()| io::pipe().unwrap());
        let pid = self.spawner.spawn(&assignment, 0, vec![one.into(), two.into()]).unwrap();
        *is_direct = self.spawner.unreaped[&pid].search.is_some();
        let [stdout, mut stderr] = [stdout, stderr].map(|pipe| read_to_string(pipe).unwrap());
        let mut status = 0;
        // SAFETY: the pointer outlives the call, which returns once the process has ended.
        let (status, remark) = unsafe {
            assert_eq!(nix::libc::waitpid(pid.as_raw(), &mut status, 0), pid.as_raw());
            self.spawner.reaped(pid, ExitStatus::from_raw(status))
        };
        match remark {
            Some(Remark::Stderr(line)) => stderr += &format!("{line}\n"),
            Some(Remark::NoStart(error)) => panic!("{error:#}"),
            None => {}
        }
        (status, stdout, stderr)
    }

    /// Returns the share of generated lines that ran without bash.
    fn compare_many(self, count: u32) -> f64 {
        let state = std::cell::RefCell::new((self, 0));
        let compare = |line: String| {
            let (trial, direct) = &mut *state.borrow_mut();
            *direct += u32::from(trial.compare(&line));
            Ok(())
        };
        TestRunner::new(crate::seeded(count)).run(&lines(), compare).unwrap();
        f64::from(state.into_inner().1) / f64::from(count)
    }
}

fn seen_in(folder: &Path, run: impl FnOnce() -> (ExitStatus, String, String)) -> Seen {
    fs::create_dir(folder).unwrap();
    fs::write(folder.join("input"), "data\n").unwrap();
    let (status, stdout, stderr) = run();
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect();
    fs::remove_dir_all(folder).unwrap();
    // The message on a killed program has its process id.
    let without_pid = |line: &str| match line.strip_prefix("bash: line 1: ") {
        Some(rest) => format!("bash: {}", rest.trim_start_matches(|c| " 0123456789".contains(c))),
        None => line.into(),
    };
    Seen { status, stdout, stderr: stderr.split_inclusive('\n').map(without_pid).collect(), files }
}

#[test]
fn generated_lines_do_what_they_do_under_bash() {
    assert!(Trial::new(None).compare_many(400) > 0.25);
}

#[test]
fn generated_lines_see_what_the_start_up_file_sets() {
    let startup = format!(
        ". {LMOD}\nexport PATH=$FARM/other:$PATH NEW='x y'\nHIDDEN=1\nunset EMPTY\nwrapped() {{ echo own; }}"
    );
    assert!(Trial::new(Some(&startup)).compare_many(250) > 0.2);
}

#[test]
fn ordinary_lines_run_directly_also_under_lmod() {
    for startup in [None, Some(&format!(". {LMOD}")[..])] {
        let mut trial = Trial::new(startup);
        for line in [
            "true",
            "/bin/true $ID",
            "/bin/true > /dev/null 2>&1",
            r#"SEED=$ID LC_ALL=C show --name "run $ID" 'a b' ~/data <input >out.${ID} 2>>err #FARM -c 1"#,
            "END=KILL show >out",
            "END=INT show >&2",
            "END=KILL show",
            "no-first-line a >out",
            "missing 2>err",
            "show >out 2>no/folder",
        ] {
            assert!(trial.compare(line), "{line}");
        }
    }
}

#[test]
fn all_other_lines_go_to_bash() {
    let mut trial = Trial::new(Some(&format!(". {LMOD}")));
    #[rustfmt::skip]
    let lines = [
        "show && show", "show | cat", "show;", "show *", "show $STAR", "show $(echo a)", "show `echo a`",
        "show $'a'", "show $1", "show $OSTYPE", "show ~root", "show <<<a", "show <>input", "show >&3",
        "show >/dev/fd/9", "show 'a", "show \\", "show a\nshow b", "(show)", "! show", "[ a ]", "%1", "A=1",
        "A+=1 show", "LC_ALL=none show", "UID=1 show", "echo a", "true --help",
        "xSetTitleLmod a", "setsid show >out",
    ];
    lines.into_iter().for_each(|line| assert!(!trial.compare(line), "{line}"));
}

#[test]
fn a_start_up_file_that_reads_a_cases_own_variable_leaves_its_lines_to_bash() {
    for startup in ["export SEED=$ID", "case 7 in ${ID}) export SEED=1 ;; esac"] {
        assert!(!Trial::new(Some(startup)).compare("show $SEED"), "{startup}");
    }
}

#[test]
fn a_program_is_sought_again_once_it_has_gone() {
    let mut trial = Trial::new(Some("export PATH=$FARM/other:$PATH"));
    assert!(trial.compare("show"));
    fs::remove_file(trial.dir.path().join("other/show")).unwrap();
    assert!(trial.compare("show") && trial.compare("show"));
}

#[test]
fn every_word_of_this_machines_bash_is_left_to_it() {
    let listing = std::process::Command::new(BASH).args(["-c", "compgen -bk"]).output();
    let listing = String::from_utf8(listing.unwrap().stdout).unwrap();
    assert!(listing.contains("printf"));
    let startup = Startup::probe(&Environment::of("PATH=/usr/bin")).unwrap();
    for word in listing.lines() {
        assert!(direct::expand(&format!("{word} --x"), &startup, &[]).is_none(), "{word}");
        assert!(crate::shell::is_builtin(word) || !word.contains(char::is_alphabetic), "{word}");
    }
}
