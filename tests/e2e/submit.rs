//! What `farm submit` and `farm resubmit` hand to Slurm.

mod like_sbatch;
mod sure_to_fail;

use crate::support::{Counts, TestFarm, times};

#[test]
fn a_dry_run_shows_the_script_and_the_command_and_does_nothing() {
    let farm = TestFarm::on_slurm(times(3, "true"))
        .with_job_script("#SBATCH --time=10\nmodule load solver\nfarm work");

    let reply = farm.unchanged_by(|| farm.exec("submit 3 --dry-run --mem=1G")).succeeds();

    reply.says("module load solver").says("sbatch ").says("--array").says("--mem=1G");
}

#[test]
fn other_arguments_reach_sbatch_and_carry_over() {
    let farm = TestFarm::on_slurm(["false"]).with_job_script("farm work");

    farm.finish("submit 1 --time 7 -c2 --comment 'two words'");
    farm.finish("resubmit 1");
    farm.finish("resubmit 1 --time=9");

    let jobs = farm.cluster().exec("squeue -h -t all --sort=i -o '%l %c %k'").stdout;
    assert_eq!(jobs, "7:00 2 two words\n7:00 2 two words\n9:00 2 two words\n");
}

#[test]
fn the_job_script_runs_around_the_worker_and_cannot_shadow_it() {
    let farm = TestFarm::on_slurm(["echo $STAGE >>../order"]).with_job_script(
        "#SBATCH --time=10\nexport STAGE=case PATH=$PWD/module:$PATH\n\
         echo before >>order\nfarm work\necho after >>order",
    );
    farm.shell("mkdir module && ln -s /bin/false module/farm").succeeds();

    farm.finish("submit 1");

    assert_eq!(farm.read("order"), "before\ncase\nafter\n");
}

#[test]
fn edits_do_not_disturb_a_submitted_round() {
    let farm = TestFarm::on_slurm(["touch frozen"]);
    farm.cluster().drain("n[1-2]");
    farm.exec("submit 1").succeeds();

    farm.set_table(["touch edited"]);
    let farm = farm.with_config("half-typed").with_job_script("exit 1");
    farm.cluster().resume("n[1-2]");
    farm.cluster().settle();

    assert!(farm.has("RUN1/frozen") && !farm.has("RUN1/edited"));
}

#[test]
fn cases_that_were_never_tried_go_first() {
    let farm = TestFarm::on_slurm(["witness false"]);
    farm.finish("submit 1");

    farm.set_table(["witness false", "witness"]);
    farm.finish("resubmit 1");

    assert_eq!(Vec::from_iter(farm.starts().iter().map(|start| start.case)), [1, 2, 1]);
}

#[test]
fn two_submits_at_once_give_one_round() {
    let farm = TestFarm::on_slurm(["gate never"]);

    let submits = [farm.spawn("submit 1"), farm.spawn("submit 1")];
    let mut codes = submits.map(|submit| submit.finish().status.code());

    codes.sort();
    assert_eq!(codes, [Some(0), Some(1)]);
    assert_eq!(farm.cluster().jobs().len(), 1);
}

#[test]
fn a_job_inherits_nothing_from_the_job_that_submitted_it() {
    let farm = TestFarm::on_slurm(["srun printenv SLURM_JOB_ID >>../jobs"]);

    farm.shell("srun --ntasks=3 --mem-per-cpu=10 sh -c '[ $SLURM_PROCID != 0 ] || farm submit 1 --mem=100'")
        .succeeds();
    farm.cluster().settle();

    assert_eq!(farm.counts(), Counts::succeeded(1));
    assert_eq!(farm.read("jobs").trim(), farm.cluster().case_jobs()[0].id);
}
