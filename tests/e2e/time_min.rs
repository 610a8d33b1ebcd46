//! With `--time-min`, backfill may start a job sooner and give it less time.

use crate::support::{Cluster, Counts, TestFarm, wait_until};

const QUICK_BACKFILL: &str =
    "--nodes 1 --set SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1";

#[test]
fn a_case_that_a_backfilled_job_cuts_off_is_not_too_long_and_finishes_in_a_full_job() {
    // A job of one minute has seven seconds for its cases.
    let farm = TestFarm::local(["witness gate go"])
        .with_config("time_reserve = '50s'")
        .with_job_script("#SBATCH --time=10 --time-min=1\nfarm work")
        .on(Cluster::start_with(QUICK_BACKFILL));
    let cluster = farm.cluster();
    // One job holds a core for two minutes, and another waits for the whole node.
    let sbatch = "sbatch --output=/dev/null --job-name=other";
    cluster.exec(&format!("{sbatch} --time=2 --wrap='sleep 120'")).succeeds();
    wait_until("the first job runs", || cluster.jobs().iter().any(|job| job.state == "RUNNING"));
    cluster.exec(&format!("{sbatch} --time=10 --ntasks=4 --wrap=true")).succeeds();

    farm.exec("submit 1").succeeds();
    farm.wait_for_starts(1);
    wait_until("the job has ended", || cluster.case_jobs_in("COMPLETED") == 1);

    assert!(farm.job_output().contains("reached its time limit"), "{}", farm.job_output());
    let status = farm.exec("status").stdout;
    assert!(!status.contains("too long"), "{status}");

    cluster.exec("scancel --name=other").succeeds();
    cluster.settle();
    farm.open_gate("go");
    farm.finish("resubmit 1");
    assert_eq!((farm.counts(), farm.attempts()), (Counts::succeeded(1), vec![2]));
}

#[test]
fn a_job_does_not_trust_the_end_time_with_which_it_was_launched() {
    // As on Slurm 23.02 and later, where backfill lowers the limit after the launch.
    let script = "#SBATCH --time=600 --time-min=1\n\
        export SLURM_JOB_START_TIME=$(date +%s)\n\
        export SLURM_JOB_END_TIME=$((SLURM_JOB_START_TIME + 36000))\n\
        scontrol update job=$SLURM_JOB_ID timelimit=1\n\
        farm work";
    let farm = TestFarm::on_slurm(["gate never"]).with_config("time_reserve = '50s'");
    let farm = farm.with_job_script(script);

    farm.exec("submit 1").succeeds();
    farm.cluster().settle();

    assert_eq!(farm.cluster().case_jobs_in("COMPLETED"), 1, "Slurm had to end the job");
}

#[test]
fn the_follow_up_job_and_the_final_script_are_never_shortened() {
    let farm = TestFarm::on_slurm(["true"]).with_final("true");

    farm.finish("submit 1 -auto --time=60 --time-min=30");

    let said = farm.cluster().exec("scontrol show job").succeeds().stdout;
    assert_eq!(said.matches("TimeMin=N/A").count(), 2, "{said}");
    assert!(said.contains("TimeMin=00:30:00") && farm.has("final-runs"), "{said}");
}

#[test]
fn submit_warns_of_a_time_min_that_cannot_work() {
    let farm = TestFarm::on_slurm(["true"]).with_config("time_reserve = '5m'");
    let warns = |farm: &TestFarm, options: &str, words: &str| {
        farm.exec(&format!("submit 1 --dry-run {options}")).succeeds().complains(words);
    };
    warns(&farm, "--time=10 --time-min=20", "more than the time limit of 0:10:00");
    warns(&farm, "--time=10 --time-min=5", "leaves the cases no time");
    warns(&farm.with_config("min_time = '15m'"), "--time=60 --time-min=10", "--time-min=0:15:00");
}
