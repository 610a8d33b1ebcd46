//! Whole-node farms of one node a job: both meanings of N, and the slots of a node.

use crate::support::{Mode, TestFarm, times};

#[test]
fn n_counts_nodes_and_every_core_is_filled() {
    let farm = Mode::WholeNode.farm(times(40, "witness meet 8"));

    farm.finish("submit 2");

    assert_eq!(farm.attempts(), [1; 40]);
    assert_eq!(farm.cluster().jobs().len(), 2);
    assert_eq!(farm.distinct(|start| start.node), 2);
    assert_eq!(farm.distinct(|start| start.slot), 4);
    assert_eq!(farm.distinct(|start| start.metajob_id), 8);
}

#[test]
fn minus_one_gives_each_case_a_core() {
    let farm = TestFarm::on_slurm(times(10, "witness")).with_config("whole_node = true");

    farm.finish("submit -1");

    assert_eq!(farm.attempts(), [1; 10]);
    assert_eq!(farm.cluster().case_jobs_in("COMPLETED"), 3);
    for job in farm.cluster().jobs() {
        assert!(farm.starts().iter().filter(|start| start.job == job.id).count() <= 4, "{job:?}");
    }
}

fn slots_with(setting: &str, expected: usize) {
    let farm = TestFarm::on_slurm(times(12, &format!("witness meet {expected}")))
        .with_config(&format!("whole_node = true\n{setting}"));

    farm.finish("submit 1");

    assert_eq!(farm.attempts(), [1; 12]);
    assert_eq!(farm.distinct(|start| start.slot), expected);
}

#[test]
fn cores_per_node_sets_the_slots() {
    slots_with("cores_per_node = 3", 3);
}

#[test]
fn threaded_cases_divide_the_node() {
    slots_with("cpus_per_case = 2", 2);
}

#[test]
fn farm_installed_alone_fills_one_node_and_refuses_two() {
    let farm = TestFarm::on_slurm(times(8, "witness meet 4"))
        .with_config("whole_node = true\nnodes_per_job = 2");
    farm.shell("cp \"$(command -v farm)\" ../farm").succeeds();

    farm.unchanged_by(|| farm.shell("../farm submit 2")).refused().complains("/farm build-mpi`");

    let farm = farm.with_config("whole_node = true");
    farm.shell("../farm submit 1").succeeds();
    farm.cluster().settle();
    assert_eq!(farm.attempts(), [1; 8]);
}
