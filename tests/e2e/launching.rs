//! Packed cases that call `srun` or `mpirun` stay on their own node, CPUs and GPUs.

#[cfg(feature = "mpi")]
use crate::support::Counts;
use crate::support::{Mode, TestFarm, times};

/// Prints the node, CPUs and GPUs of whatever runs it.
const WHERE: &str = "#!/bin/sh\n\
    echo $SLURMD_NODENAME $(grep Cpus_allowed_list /proc/self/status) $CUDA_VISIBLE_DEVICES\n";

/// A line that fails unless each launcher starts its two tasks just where the case itself is.
fn stays_put(launchers: &[&str]) -> String {
    let check = |launcher| format!("{launcher} ../where >tasks && cat own own | diff - tasks");
    format!("../where >own && {}", Vec::from_iter(launchers.iter().map(check)).join(" && "))
}

#[cfg(feature = "mpi")]
fn on_two_nodes(launcher: Mode) {
    let launchers = ["srun -n2 -c1", "srun --exclusive --gres=gpu:1 -n2", "mpirun -n 2"];
    let config = "cores_per_node = 2\npin_cpus = true\ngpus_per_case = 1";
    let farm = TestFarm::on_slurm(times(4, &format!("witness meet 4; {}", stays_put(&launchers))))
        .with_config(&format!("{}\n{config}", launcher.config()));
    farm.write_program("where", WHERE);

    farm.finish("submit 2 --gpus=4");

    assert_eq!(farm.counts(), Counts::succeeded(4));
    assert_eq!(farm.shell("sort -u RUN*/own | wc -l").stdout, "4\n");
}

#[cfg(feature = "mpi")]
#[test]
fn cases_under_mpirun_launch_within_their_share() {
    on_two_nodes(Mode::Mpirun);
}

#[cfg(feature = "mpi")]
#[test]
fn cases_under_srun_launch_within_their_share() {
    on_two_nodes(Mode::Srun);
}

#[test]
fn the_ranks_of_a_local_run_keep_the_cpus_of_their_case() {
    for config in ["", "pin_cpus = true"] {
        let line = format!("witness meet 2; {}", stays_put(&["mpirun -n 2"]));
        let farm = TestFarm::local(times(2, &line))
            .with_config(config)
            .with_env("OMPI_ALLOW_RUN_AS_ROOT", "1")
            .with_env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
        farm.write_program("where", WHERE);

        farm.exec("run -j 2").succeeds();
    }
}

#[test]
fn without_a_number_srun_starts_one_task_and_mpirun_a_rank_for_each_cpu_of_the_case() {
    let farm = TestFarm::on_slurm(["srun echo task >out && mpirun echo rank >>out"])
        .with_config("cpus_per_case = 2");

    farm.finish("submit 1 --nodes=1 --ntasks=4");

    assert_eq!(farm.read("RUN1/out"), "task\nrank\nrank\n");
}

#[test]
fn a_packed_case_can_still_ask_for_other_nodes_and_its_own_prolog() {
    let farm = TestFarm::on_slurm([
        "srun -N 2 printenv SLURMD_NODENAME | sort >out",
        "srun -w n2 printenv SLURMD_NODENAME >out",
        "srun --task-prolog=$FARM_DIR/prolog printenv GREETING >out",
    ])
    .with_config("gpus_per_case = 1");
    farm.write_program("prolog", "#!/bin/sh\necho export GREETING=hello\n");

    farm.finish("submit 1 --nodes=2 --gres=gpu:2");

    assert_eq!(farm.shell("cat RUN*/out").stdout, "n1\nn2\nn2\nhello\n");
}

#[test]
fn a_sites_own_srun_wrapper_is_called_and_the_links_do_not_outlast_the_job() {
    let line = "srun true && realpath $(dirname $(type -p srun)) >links";
    let farm = Mode::WholeNode.farm([line]);
    farm.shim("srun", r#"echo "$*" >>"$FARM_DIR/calls"; exec "$real" "$@""#);

    farm.finish("submit 1");

    assert!(farm.read("calls").contains("--nodelist=n1"));
    assert!(
        farm.read("RUN1/links").contains("/.farm") && !farm.has(farm.read("RUN1/links").trim())
    );
}

#[cfg(feature = "mpi")]
#[test]
fn the_tasks_of_the_pmc_stand_in_launch_on_their_own_node() {
    let farm = TestFarm::empty().on_own_cluster();
    let task = format!(
        "#!/bin/bash\nmkdir $PMC_TASK; cd $PMC_TASK; echo start >>$TEST_DIR/evidence; meet 3\n{}\n",
        stays_put(&["srun -n 2", "mpirun -n 2"])
    );
    farm.write_program("task", &task);
    farm.write_program("where", WHERE);
    farm.write("x.dag", "TASK a ./task\nTASK b ./task\nTASK c ./task\n");

    let run = format!("{} --overlap farm-mpi --host-cpus 2 x.dag", crate::support::mpi_srun());
    farm.shell(&format!("sbatch -N 2 --ntasks-per-node 2 -t 10 -o out --wrap '{run}'")).succeeds();
    farm.cluster().settle();

    assert!(farm.read("out").contains("stat=\"ok\""), "{}", farm.read("out"));
    assert_eq!(farm.shell("cut -d' ' -f1 ?/own | sort").stdout, "n1\nn2\nn2\n");
}

#[cfg(feature = "mpi")]
#[test]
fn a_rank_has_all_the_gpus_of_its_node_though_the_job_asked_for_each_task() {
    let task = "sh -c 'srun -n 3 printenv CUDA_VISIBLE_DEVICES >>gpus; witness meet 4'";
    let dag = String::from_iter((1..=4).map(|n| format!("TASK t{n} {task}\n")));
    let farm = TestFarm::of_dag(&dag).on_own_cluster();

    farm.finish("submit 4 --gpus-per-task=1");

    assert_eq!(farm.read("gpus"), "0,1\n".repeat(12));
}
