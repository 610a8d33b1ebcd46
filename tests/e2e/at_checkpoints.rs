//! Cases that are longer than their one-minute jobs.
//!
//! Tests start in alphabetical order, so this module's name lets its minutes overlap with the rest.

use crate::docs::script_of;
use crate::support::{Counts, TestFarm, in_repository};

#[test]
fn the_example_crosses_one_minute_jobs_and_repeats_no_step() {
    let farm = TestFarm::empty().with_env("EXAMPLE", in_repository("examples/checkpoints"));
    let farm = farm.on_own_cluster();
    farm.shell(r#"cp "$EXAMPLE"/{train.py,table.dat,farm.toml,job_script.sh} ."#).succeeds();

    let reply = farm.shell(&format!("set -e\n{}", script_of("examples/checkpoints/README.md")));

    reply.succeeds().says("stopped at a checkpoint");
    let steps = farm.shell("cut -d ' ' -f 2 RUN1/progress.txt").stdout;
    assert_eq!(steps, String::from_iter((1..=100).map(|step| format!("{step}\n"))));
    let status = farm.exec("status --json").json();
    assert_eq!((&status["core_hours"]["killed"], &status["stuck"]), (&0.0.into(), &[0; 0].into()));
}

#[test]
fn a_case_that_ignores_the_signal_has_its_grace_and_is_given_up_in_the_end() {
    let line = "trap 'date +%s >>asked' USR1; trap 'date +%s >>ended; exit' TERM; witness; \
                while :; do sleep 0.2; done";
    let farm = TestFarm::on_slurm([line])
        .with_config("checkpoint_signal = 'USR1'\ncheckpoint_grace = '15s'\nmax_resumes = 1");

    farm.finish("submit 1 -auto --time=1");

    assert_eq!((farm.attempts(), farm.counts()), (vec![2], Counts::succeeded(0).pending(1)));
    let graces = farm.shell("paste RUN1/asked RUN1/ended | awk '{ print ($2 - $1 >= 12) }'").stdout;
    assert_eq!(graces, "1\n1\n");
    farm.exec("status").says("case 1: still not finished after 1 resume (max_resumes)");
}

#[test]
fn a_case_that_never_gets_the_signal_may_finish_in_the_grace_or_else_is_too_long() {
    // The first case ends once the second has had the signal.
    let table = [
        "witness gate asked",
        "trap 'touch ../../gates/asked; exit' USR1; witness; \
         while :; do sleep 0.2; done",
        "witness gate never",
    ];
    let config = "checkpoint_signal = 'USR1'\ncheckpoint_grace = '15s'\ncpus_per_case = 1";
    let farm = TestFarm::on_slurm(table).with_config(config);

    farm.finish("submit 1 --time=1 -c 3");

    assert_eq!(farm.counts(), Counts::succeeded(1).pending(2));
    farm.exec("log 2").says("stopped at a checkpoint");
    farm.exec("log 3").says("no process of this case catches SIGUSR1");
    farm.exec("status").says("case 3").says("too long");
}

#[test]
fn a_case_that_outlasts_a_whole_job_gets_a_longer_one_and_the_others_do_not() {
    let line =
        "witness; [[ $FARM_ATTEMPT = 2 ]] || gate never; squeue -h -j $SLURM_JOB_ID -o %l >limit";
    let farm = TestFarm::on_slurm([line, "witness"]).with_config("max_time_per_case = '1h'");

    farm.finish("submit 2 -auto --time=1");

    assert_eq!((farm.attempts(), farm.counts()), (vec![2, 1], Counts::succeeded(2)));
    assert_eq!(farm.read("RUN1/limit"), "2:00\n");
    farm.exec("status").says("case 1 needed more time");
}
