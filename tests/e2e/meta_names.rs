//! META-Farm's command names do what their farm equivalents do.

use crate::support::{Counts, TestFarm};

#[test]
fn a_farm_can_be_driven_by_the_old_names() {
    let farm =
        TestFarm::on_slurm(["witness gate go"; 2]).with_job_script("#SBATCH -t 10\ntask.run");
    let cluster = farm.cluster();
    cluster.drain("n2");

    farm.shell("submit.run 2 -auto -c 4").succeeds();
    farm.wait_for_starts(1);
    farm.shell("list.run").succeeds().says(&cluster.case_jobs()[0].array);
    farm.shell("prune.run").succeeds();
    assert_eq!(cluster.case_jobs_in("PENDING"), 0);
    farm.shell("kill.run").succeeds();
    cluster.settle();

    farm.open_gate("go");
    farm.shell("resubmit.run -1").succeeds();
    cluster.settle();
    assert_eq!(farm.counts(), Counts::succeeded(2));
}

#[test]
fn several_task_runs_in_one_job_make_one_worker() {
    let farm = TestFarm::on_slurm(["witness"; 12])
        .with_job_script("#SBATCH -t 10\nfor i in 1 2 3 4; do task.run & done\nwait");

    farm.finish("submit 1");

    assert_eq!(farm.attempts(), [1; 12]);
    assert_eq!(farm.job_output().matches("stopped:").count(), 1);
}
