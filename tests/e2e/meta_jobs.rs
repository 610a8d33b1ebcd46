//! META and SIMPLE jobs: how they share the cases, and what a case may do with its job.

use crate::support::{Counts, TestFarm, times, wait_until};

#[test]
fn a_job_that_starts_late_shares_the_work() {
    let farm = TestFarm::on_slurm(times(20, "witness meet 2"));
    farm.cluster().drain("n2");
    farm.exec("submit 2 --cpus-per-task=4").succeeds();
    farm.wait_for_starts(1);

    farm.cluster().resume("n2");
    farm.cluster().settle();

    assert_eq!(farm.attempts(), [1; 20]);
    assert_eq!(farm.distinct(|start| start.job), 2);
    assert_eq!(farm.job_output().matches("no case is left").count(), 2);
}

#[test]
fn pending_jobs_are_pruned_once_every_case_has_started() {
    let line = "witness; if is-start 4; then gate go; fi";
    let farm = TestFarm::on_slurm(times(4, line)).with_final("echo gathered");
    let cluster = farm.cluster();
    cluster.drain("n2");

    farm.exec("submit 3 --cpus-per-task=4").succeeds();
    farm.wait_for_starts(4);
    wait_until("the spare jobs are gone", || cluster.case_jobs_in("PENDING") == 0);
    farm.open_gate("go");
    cluster.settle();

    assert_eq!(farm.attempts(), [1; 4]);
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn spare_jobs_do_not_fail() {
    let farm = TestFarm::on_slurm(times(2, "witness"));

    farm.finish("submit 8");

    assert_eq!(farm.attempts(), [1, 1]);
    for job in farm.cluster().jobs() {
        assert!(["COMPLETED", "CANCELLED"].contains(&&*job.state), "{job:?}");
    }
}

#[test]
fn simple_gives_each_case_its_own_job_and_prunes_none() {
    let farm = TestFarm::on_slurm(times(4, "witness"));

    farm.finish("submit -1 --cpus-per-task=4");

    assert_eq!(farm.distinct(|start| start.job), 4);
    assert_eq!(farm.cluster().case_jobs_in("COMPLETED"), 4);
}

#[test]
fn a_threaded_case_has_the_whole_job() {
    let farm = TestFarm::on_slurm(times(6, "witness printenv SLURM_CPUS_PER_TASK"));

    farm.finish("submit 1 --cpus-per-task=3");

    assert_eq!(farm.distinct(|start| start.slot), 1);
    assert_eq!(farm.exec("log 6 --stdout").stdout, "3\n");
}

#[test]
fn slots_come_from_the_allocation_and_not_from_the_machine() {
    let farm = TestFarm::on_slurm(times(12, "witness meet 3")).with_config("cpus_per_case = 1");

    farm.finish("submit 1 --cpus-per-task=3");

    assert_eq!(farm.distinct(|start| start.slot), 3);
}

#[test]
fn a_case_can_use_srun_across_its_job() {
    let farm = TestFarm::on_slurm(times(2, "srun printenv SLURMD_NODENAME | sort >nodes"));

    farm.finish("submit 1 --nodes=2 --ntasks=2");

    assert_eq!(farm.read("RUN2/nodes"), "n1\nn2\n");
}

#[test]
fn a_case_sees_the_gpu_of_its_own_job() {
    let farm = TestFarm::on_slurm(times(2, "witness meet 2; echo $CUDA_VISIBLE_DEVICES >>../gpus"))
        .with_env("CUDA_VISIBLE_DEVICES", "the submitter's");

    farm.finish("submit 2 --gres=gpu:1 --nodelist=n1");

    assert_eq!(farm.shell("sort gpus").stdout, "0\n1\n");
}

#[test]
fn a_broken_node_does_not_eat_the_table() {
    let farm = TestFarm::on_slurm(times(200, "false"));

    farm.finish("submit 1");

    let failed = farm.counts().failed;
    assert!((1..50).contains(&failed), "{failed} cases failed");
    assert!(farm.job_output().contains("failed at once"));
}

#[test]
fn a_bad_stretch_at_the_top_of_the_table_is_not_a_broken_node() {
    let farm = TestFarm::on_slurm([times(50, "false"), times(50, "true")].concat());

    farm.finish("submit 1");

    assert_eq!(farm.counts(), Counts::succeeded(50).failed(50));
}

#[test]
fn cases_batched_behind_a_slow_one_are_handed_back_and_run_in_the_same_round() {
    let mut table = times(300, "true");
    table[40] = "sleep 4";
    let farm = TestFarm::on_slurm(table).with_config("case_dirs = false");

    farm.finish("submit 1");

    assert_eq!(farm.counts(), Counts::succeeded(300));
}
