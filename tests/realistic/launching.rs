//! What cases and farm's own ranks launch, where cgroups and binding hold a step to what Slurm gave it.

use crate::support::{Counts, Nfs, TestFarm};

/// Prints the node, CPUs and GPUs of whatever runs it, and fails if it cannot open those GPUs.
const WHERE: &str = r#"#!/bin/bash
for gpu in ${CUDA_VISIBLE_DEVICES//,/ }; do : </dev/gpu$gpu || exit; done
while read -r key cpus; do [[ $key != Cpus_allowed_list: ]] || break; done </proc/self/status
echo $(</proc/sys/kernel/hostname) $cpus $CUDA_VISIBLE_DEVICES
"#;

const MPICH: &str = "/opt/mpich/bin/mpirun";

/// A farm whose program `launch` fails unless each launcher starts its two tasks just where the
/// case itself is. It leaves that place in a file in `places`.
fn launching(launchers: &[&str]) -> TestFarm {
    let farm = TestFarm::sharing(Nfs::V4).with_job_script("#SBATCH --time=15\nfarm work");
    let check = |launcher| format!("diff <({launcher} ./where) <(./where; ./where)\n");
    let checks = String::from_iter(launchers.iter().map(check));
    farm.write_program("where", WHERE);
    let script = format!("#!/bin/bash -ex\ncd $FARM_DIR\n./where >places.$ID\n{checks}");
    farm.write_program("launch", &script);
    farm
}

#[track_caller]
fn places(farm: &TestFarm, cases: usize) -> String {
    assert_eq!(farm.counts(), Counts::succeeded(cases), "{}", farm.exec("log 1").stdout);
    farm.shell_on("fs", "sort -u places.*").stdout
}

#[test]
fn pinned_cases_launch_on_their_own_node_cores_and_gpus() {
    let mpich = format!("{MPICH} -n 2");
    let launchers = ["srun -n2 -c1", "srun --exclusive --gres=gpu:1 -n2", "mpirun", &mpich];
    let farm = launching(&launchers).with_table(["../launch"; 4]).with_config(
        "whole_node = true\nnodes_per_job = 2\ncpus_per_case = 2\ngpus_per_case = 1\npin_cpus = true",
    );

    farm.finish("submit 2 --gpus-per-task=2");

    assert_eq!(places(&farm, 4), "n1 0-1 0\nn1 2-3 1\nn2 0-1 0\nn2 2-3 1\n");
}

#[test]
fn unpinned_cases_spread_over_the_cores_of_a_shared_job() {
    let launchers = ["srun -n2 -c1", "srun --exact -n2 --mem-per-cpu=100", "mpirun -n 2"];
    let farm = launching(&launchers).with_table(["../launch"; 3]).with_config("cpus_per_case = 1");

    farm.finish("submit 1 --cpus-per-task=3 --mem=900");

    assert_eq!(places(&farm, 3).lines().count(), 1);
}

#[test]
fn a_case_can_start_two_tasks_in_a_node_that_was_asked_for_as_one_task() {
    let farm = launching(&["srun -n 2"])
        .with_table(["../launch"; 2])
        .with_config("whole_node = true\ncpus_per_case = 2");

    farm.finish("submit 1 --cpus-per-task=4 --gpus-per-node=2");

    assert!(places(&farm, 2).ends_with(" 0-3 0,1\n"));
}

/// Eight tasks of a core each fill both nodes, so every rank must have run some.
fn a_rank_has_its_whole_node(launcher: &str) {
    let dag = String::from_iter((1..=8).map(|n| format!("TASK t{n} witness ./launch\n")));
    let farm = launching(&[]).with_config(&format!("launcher = '{launcher}'"));
    farm.write("workflow.dag", &dag);

    farm.finish("submit 8 --gpus=4 --hint=nomultithread");

    assert_eq!(places(&farm, 8), "n1 0-3 0,1\nn2 0-3 0,1\n");
}

#[test]
fn a_workflows_rank_has_its_whole_node_under_srun() {
    a_rank_has_its_whole_node("srun --mpi=pmix");
}

#[test]
fn a_workflows_rank_has_its_whole_node_under_mpirun() {
    a_rank_has_its_whole_node("mpirun");
}
