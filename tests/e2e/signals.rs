//! Slurm's signals reach the worker and the cases, however the job script calls `farm work`.
//!
//! This cluster signals every process of a job. `scancel --batch` signals the batch process alone,
//! as a cluster with cgroups does; `tests/realistic` has the real thing.

use crate::support::{Counts, Mode, TestFarm, is_alive, times, wait_until};

/// A case that notes a TERM in the file `terms`.
const NOTES_TERM: &str =
    "trap 'echo $ID >>../terms; exit' TERM; witness gate never & while :; do sleep 0.1; done";

/// Each is followed by `touch after`, which `exec` does not reach.
const WAYS_TO_WORK: [&str; 9] = [
    "farm work",
    "set -e; sleep 1000 & farm work",
    "set -e; farm work & wait $!",
    "farm work 2>&1 | cat",
    "(cd /; farm work)",
    "bash inner.sh",
    "env -i $(env | grep -E '^(PATH|TEST_DIR|FARM_DIR|FARM_ROUND|SLURM_[A-Z_]*)=[^ ]*$') farm work",
    "srun farm work",
    "touch after; exec farm work",
];

fn signal_job(farm: &TestFarm, options: &str) {
    let job = farm.starts().pop().unwrap().job;
    farm.cluster().exec(&format!("scancel {options} {job}")).succeeds();
}

fn ends_however_it_was_started(scancel_options: &str) {
    let farm = TestFarm::on_slurm(times(2, NOTES_TERM));
    farm.write("inner.sh", "farm work\n");
    for (way, starts) in WAYS_TO_WORK.into_iter().zip(1..) {
        farm.write("job_script.sh", format!("#SBATCH --time=10\n{way}\ntouch after\n"));
        farm.exec("submit 1").succeeds();
        farm.wait_for_starts(starts);

        signal_job(&farm, scancel_options);
        farm.cluster().settle();

        assert!(farm.has("terms") && farm.has("after"), "{way}");
        assert_eq!(farm.starts().len(), starts, "{way}");
        assert_eq!(farm.counts(), Counts::default().pending(2), "{way}");
        assert!(!farm.exec("status").stdout.contains("without warning"), "{way}");
        farm.shell("rm terms after").succeeds();
    }
}

#[test]
fn a_cancel_reaches_the_cases_and_the_later_lines_run() {
    ends_however_it_was_started("");
}

#[test]
fn so_does_a_term_to_the_batch_process_alone() {
    ends_however_it_was_started("--batch --signal=TERM");
}

#[cfg(feature = "mpi")]
#[test]
fn a_term_to_the_batch_process_alone_reaches_every_rank() {
    for mode in [Mode::Mpirun, Mode::Srun] {
        let farm = mode.farm(times(9, NOTES_TERM));
        let farm = farm.with_job_script("#SBATCH --time=10\nset -e\nfarm work\ntouch after");
        farm.exec("submit 2").succeeds();
        farm.wait_for_starts(8);

        signal_job(&farm, "--batch --signal=TERM");
        farm.cluster().settle();

        assert_eq!(farm.read("terms").lines().count(), 8);
        assert_eq!(farm.counts(), Counts::default().pending(9));
        assert!(farm.has("after"));
    }
}

/// Notes each signal that it gets, and once warned exits with its second argument when told to.
const LISTENER: &str = r#"#!/bin/bash
trap 'echo TERM >>../heard; exit' TERM
trap 'echo warned >>../heard; warned=1' "$1"
witness
until [[ $warned ]]; do sleep 0.1; done
gate leave
exit "$2"
"#;

/// Fills `slots` with cases that heed a warning or cannot, and has one case more.
pub fn warns_and_ends_nothing(farm: TestFarm, slots: usize, signal: &str, warn: fn(&TestFarm)) {
    let mut table = vec![format!("../listen {signal} 0 | cat"); slots + 1];
    table[0] = "trap : EXIT; witness gate leave".into();
    table[2] = format!(
        "trap : EXIT; trap 'echo warned >>../heard' {signal}; witness gate leave & until wait; do :; done"
    );
    table[1] = format!("../listen {signal} 85");
    farm.set_table(table);
    farm.write_program("listen", LISTENER);
    farm.write("heard", "");
    farm.exec(&format!("submit {}", slots / 4)).succeeds();
    farm.wait_for_starts(slots);

    warn(&farm);
    wait_until("the cases are warned", || farm.read("heard").lines().count() >= slots - 1);
    farm.open_gate("leave");
    farm.cluster().settle();

    assert_eq!(farm.read("heard"), "warned\n".repeat(slots - 1));
    assert_eq!(farm.starts().len(), slots);
    assert_eq!(farm.counts(), Counts::succeeded(slots - 1).pending(2));
    assert!(farm.has("after"));
    farm.exec("status").says("warning signal");
}

pub fn with_warning(mode: Mode, option: &str, lines: &str) -> TestFarm {
    mode.farm(["true"])
        .with_job_script(&format!("#SBATCH --time=10 {option}\n{lines}\ntouch after"))
}

#[test]
fn a_warning_spares_a_script_that_waits_and_has_an_exit_trap() {
    let lines = "trap : EXIT; farm work & wait\n[[ -e ../gates/leave ]] || exit";
    let farm = with_warning(Mode::WholeNode, "--signal=B:USR1", lines);
    warns_and_ends_nothing(farm, 4, "USR1", |farm| signal_job(farm, "--batch --signal=USR1"));
}

#[test]
fn a_warning_reaches_the_scripts_own_trap_and_the_cases_outlast_the_script() {
    let lines = "trap 'touch after; exit' USR2; farm work & wait; exit";
    let farm = with_warning(Mode::WholeNode, "", lines);
    warns_and_ends_nothing(farm, 4, "USR2", |farm| signal_job(farm, "--full --signal=USR2"));
}

#[test]
fn a_warning_spares_a_worker_that_runs_as_a_step() {
    let farm = with_warning(Mode::WholeNode, "--signal=B:ALRM", "srun farm work");
    warns_and_ends_nothing(farm, 4, "ALRM", |farm| signal_job(farm, "--batch --signal=ALRM"));
}

#[cfg(feature = "mpi")]
#[test]
fn a_warning_reaches_the_cases_of_every_rank_once() {
    let farm = with_warning(Mode::Mpirun, "--signal=B:USR1", "farm work");
    warns_and_ends_nothing(farm, 8, "USR1", |farm| signal_job(farm, "--batch --signal=USR1"));
}

#[test]
fn a_warning_reaches_the_tasks_of_a_cases_srun() {
    let farm = TestFarm::on_slurm(["true"]);
    for (signal, starts) in ["USR1", "INT"].into_iter().zip(1..) {
        farm.set_table([format!("srun bash -c 'trap \"touch got; exit 0\" {signal}; witness; while :; do sleep 0.1; done'")]);
        farm.exec(&format!("submit 1 --signal={signal}")).succeeds();
        farm.wait_for_starts(starts);

        signal_job(&farm, &format!("--batch --signal={signal}"));
        farm.cluster().settle();

        assert_eq!(farm.counts(), Counts::succeeded(1), "{signal}");
        farm.exec("clean --results --yes").succeeds();
    }
}

#[test]
fn a_worker_outlives_neither_its_script_nor_its_batch_process() {
    let farm = TestFarm::on_slurm([NOTES_TERM]);
    for (end, starts) in ["exit", "kill -KILL $$", "kill -KILL $PPID"].into_iter().zip(1..) {
        let script = format!("#SBATCH --time=10\nfarm work &\ngate end{starts}\n{end}\n");
        farm.write("job_script.sh", script);
        farm.exec("submit 1").succeeds();
        farm.wait_for_starts(starts);

        farm.open_gate(&format!("end{starts}"));
        farm.cluster().settle();

        wait_until("no case runs", || !farm.starts().iter().any(|start| is_alive(start.pid)));
        assert_eq!(farm.counts(), Counts::default().pending(1), "{end}");
    }
}

#[test]
fn final_sh_gets_the_signals_of_its_job() {
    let farm = TestFarm::on_slurm(["true"]);
    let traps = "trap 'touch warned' USR1; trap 'exit 9' TERM";
    let script = format!(
        "#!/bin/bash\n{traps}\necho $SLURM_JOB_ID >id; mv id job\nwhile :; do sleep 0.1; done\n"
    );
    farm.write_program("final.sh", &script);
    farm.exec("submit 1").succeeds();
    wait_until("final.sh runs", || farm.has("job"));
    let scancel = |signal| format!("scancel --batch --signal={signal} {}", farm.read("job"));

    farm.cluster().exec(&scancel("USR1")).succeeds();
    wait_until("final.sh is warned", || farm.has("warned"));
    farm.cluster().exec(&scancel("TERM")).succeeds();

    farm.exec("wait").exits(1).says("final.sh failed with exit code 9");
}

#[test]
fn a_final_sh_that_cannot_start_has_failed() {
    let farm = TestFarm::on_slurm(["true"]);
    farm.write_program("final.sh", "#!/usr/bin/pyhton\n");
    farm.finish("submit 1");
    farm.exec("wait").exits(1).says("final.sh failed with exit code 127");
}

#[cfg(feature = "mpi")]
#[test]
fn a_cancel_that_kills_the_ranks_outright_counts_against_no_case() {
    let farm = Mode::Srun.farm(times(8, "echo $PPID >>../ranks; witness gate never"));
    let farm = farm.with_job_script("#SBATCH --time=10\nfarm work\ngate never & wait");
    farm.exec("submit 2").succeeds();
    farm.wait_for_starts(8);

    // As a launcher does that is quicker than the ranks.
    farm.shell("kill -KILL $(sort -u ranks)").succeeds();
    signal_job(&farm, "");
    farm.cluster().settle();

    farm.exec("status").says("2 workers stopped: the job was cancelled");
}
