use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

use super::*;

/// Stands in for the binary. With TERM_SCRIPT set, its worker does as Slurm does without cgroups:
/// it signals the script's shell and its own parent. It then ends once the shell has taken that.
const FAKE_FARM: &str = r#"#!/bin/bash
if [[ $1 == supervise ]]; then exec "${@:3}"; fi
echo "farm $*"
if [[ -n $TERM_SCRIPT ]]; then
  kill "$TERM_SCRIPT" "$PPID"
  until grep -q '^ShdPnd:.0*$' "/proc/$TERM_SCRIPT/status"; do sleep 0.01; done
  echo recorded
  exit 143
fi
exit "${FAKE_EXIT:-0}"
"#;

/// A farm in a folder whose name would do harm if it were read as shell or as a template.
struct TestFarm {
    dir: PathBuf,
    binary: PathBuf,
    environment: PathBuf,
    _root: TempDir,
}

impl TestFarm {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("it's \"$(exit 9)\" 5% {{ é }}");
        fs::create_dir(&dir).unwrap();
        let farm =
            Self { binary: dir.join("farm"), environment: dir.join("env"), dir, _root: root };
        farm.write_program("farm", FAKE_FARM);
        fs::write(&farm.environment, "export SAVED=yes\n").unwrap();
        farm
    }

    fn scripts(&self) -> Scripts {
        Scripts {
            is_ahead: false,
            farm_binary: self.binary.to_path_buf(),
            farm_dir: self.dir.to_path_buf(),
            round: RoundNumber(3),
            environment: self.environment.to_path_buf(),
            started_jobs: self.dir.to_path_buf(),
        }
    }

    /// A file that this process wrote could still be open in another test's fork, and so be busy.
    fn write_program(&self, name: &str, text: &str) -> PathBuf {
        let mut sh = Command::new("sh");
        sh.args(["-c", r#"printf %s "$1" >"$0" && chmod 700 "$0""#, name, text]);
        assert!(sh.current_dir(&self.dir).status().unwrap().success());
        self.dir.join(name)
    }

    fn script(&self, text: &str) -> JobScript {
        fs::write(self.dir.join("script"), text).unwrap();
        JobScript::read(&self.dir.join("script")).unwrap()
    }

    fn run(&self, generated: &str) -> Output {
        let mut job = Command::new(self.write_program("generated", generated));
        job.current_dir(&self.dir).env_clear().env("PATH", "/usr/bin:/bin").output().unwrap()
    }

    /// What a job prints, which must end well.
    fn job_output(&self, text: &str) -> String {
        let output = self.run(&self.scripts().job(&self.script(text)).unwrap());
        assert!(output.status.success() && output.stderr.is_empty(), "{text}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
fn the_users_lines_stay_as_they_are_around_the_prelude() {
    let farm = TestFarm::new();
    let (header, body) = ("#!/bin/bash\n#SBATCH -t 5 # {{ x }}\n", "echo ${#A} '{% <&' \n");
    let generated = farm.scripts().job(&farm.script(&format!("{header}{body}"))).unwrap();
    assert!(generated.starts_with(header) && generated.ends_with(body), "{generated}");
}

#[test]
fn the_users_lines_run_with_the_flags_of_their_first_line() {
    let text = "#!/bin/bash -eo pipefail\n[[ -o errexit && -o pipefail ]] && echo $#";
    assert_eq!(TestFarm::new().job_output(text), "0\n");
}

#[test]
fn a_job_knows_its_farm() {
    let farm = TestFarm::new();
    let output = farm.job_output("printenv SAVED FARM_ROUND SLURM_EXPORT_ENV FARM_DIR");
    assert_eq!(output, format!("yes\n3\nALL\n{}\n", farm.dir.display()));
}

#[test]
fn every_way_to_start_the_worker_reaches_the_binary() {
    let farm = TestFarm::new();
    farm.write_program("inner.sh", "#!/bin/bash\ntask.run\n");
    for line in [
        "PATH=/nowhere; farm work",
        "task.run",
        "exec farm work",
        "env farm work",
        "TIMEFORMAT=; time farm work",
        "./inner.sh",
    ] {
        assert_eq!(farm.job_output(&format!("#!/bin/sh -eu\n{line}")), "farm work\n");
    }
}

#[test]
fn the_workers_failure_reaches_the_script() {
    let text = "export FAKE_EXIT=7; farm work; echo $?; farm work & wait $!; echo $?";
    assert_eq!(TestFarm::new().job_output(text), "farm work\n7\nfarm work\n7\n");
}

#[test]
fn after_term_the_worker_ends_first_and_the_later_lines_still_run() {
    for flags in ["", "-eu"] {
        for line in ["farm work", "farm work &\nwait", "task.run &\nwait $!"] {
            let text = format!("#!/bin/bash {flags}\nexport TERM_SCRIPT=$$\n{line}\necho later");
            let output = TestFarm::new().job_output(&text);
            assert_eq!(output, "farm work\nrecorded\nlater\n", "{text}");
        }
    }
}

#[test]
fn term_during_the_set_up_starts_no_worker() {
    let output = TestFarm::new().job_output("set -eu; kill $$; farm work; task.run; farm status");
    assert_eq!(output, "farm status\n");
}

#[test]
fn nothing_runs_without_the_environment() {
    let farm = TestFarm::new();
    fs::remove_file(&farm.environment).unwrap();
    let output = farm.run(&farm.scripts().job(&farm.script("farm work")).unwrap());
    assert!(!output.status.success() && output.stdout.is_empty());
}

#[test]
fn the_follow_up_job_names_its_farm_and_round() {
    let farm = TestFarm::new();
    let output = farm.run(&farm.scripts().follow_up().unwrap());
    assert_eq!(output.stdout, format!("farm -C {} follow-up 3\n", farm.dir.display()).as_bytes());
}

#[test]
fn the_job_of_the_final_script_has_its_options() {
    let farm = TestFarm::new();
    let generated = farm.scripts().final_job(&farm.script("#SBATCH -t 5\r\ntrue\r\n")).unwrap();
    assert!(generated.starts_with("#!/bin/bash\n#SBATCH -t 5\n"));
    let expected = format!("farm -C {} final 3\n", farm.dir.display());
    assert_eq!(farm.run(&generated).stdout, expected.as_bytes());
}
