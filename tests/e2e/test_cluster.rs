//! `scripts/test-cluster`, which users run too.

use std::fs;

use crate::support::{Cluster, TestFarm, in_repository, is_alive, wait_until};

#[test]
fn clusters_coexist_and_stopping_one_ends_only_its_own_processes() {
    let (first, second) = (Cluster::start(), Cluster::start_with("--nodes 3 --cpus 5"));
    let pid_files = ["munged", "slurmctld", "n1", "n2", "job"].map(|name| format!("{name}.pid"));
    let pid_in = |file| fs::read_to_string(first.dir().join(file)).ok()?.trim().parse().ok();
    first.exec("sbatch --wrap 'echo $$ >job.pid; exec sleep 1000'").succeeds();
    wait_until("the job runs", || pid_files.iter().all(|file| pid_in(file).is_some()));
    let pids = Vec::from_iter(pid_files.iter().filter_map(pid_in));

    drop(first);

    assert!(!pids.into_iter().any(is_alive));
    assert_eq!(second.exec("sinfo -h -p compute -o '%D %c %t'").stdout, "3 5 idle\n");
}

#[test]
fn both_launchers_reach_both_nodes() {
    let cluster = Cluster::start();
    for launcher in ["mpirun -n 2 --map-by node", "srun --mpi=pmix"] {
        let job = format!("{launcher} printenv SLURMD_NODENAME | sort >nodes");
        cluster.exec(&format!("sbatch --nodes=2 --wrap '{job}'")).succeeds();
        cluster.settle();
        assert_eq!(fs::read_to_string(cluster.dir().join("nodes")).unwrap(), "n1\nn2\n");
    }
}

#[test]
fn a_drained_node_takes_jobs_again_once_resumed() {
    let cluster = Cluster::start();
    cluster.drain("n[1-2]");
    cluster
        .exec("sbatch --array=1-3 --gres=gpu:2 --wrap 'test $CUDA_VISIBLE_DEVICES = 0,1'")
        .succeeds();
    assert_eq!(cluster.case_jobs_in("PENDING"), 3);

    cluster.resume("n2");
    cluster.settle();

    assert_eq!(cluster.case_jobs_in("COMPLETED"), 3);
}

#[test]
fn start_refuses_a_directory_that_is_in_use_or_unfit() {
    let farm =
        TestFarm::on_slurm(["true"]).with_env("SCRIPT", in_repository("scripts/test-cluster"));
    let start = |dir: &str| farm.shell(&format!("\"$SCRIPT\" start {dir}"));

    start(farm.cluster().dir().to_str().unwrap()).refused().complains("running");
    farm.unchanged_by(|| start(".")).refused().complains("other files");
    start(&"long".repeat(20)).refused().complains("sockets");
    start("new --nodes 0").exits(2);
}

#[test]
fn the_export_none_shim_strips_the_environment() {
    let farm = TestFarm::on_slurm(["true"]).with_env("NAME", "Ada");
    farm.force_export_none();

    farm.shell("sbatch --export=ALL -o seen --wrap 'echo ${NAME-unset} $SLURM_EXPORT_ENV'")
        .succeeds();
    farm.cluster().settle();

    assert_eq!(farm.read("seen"), "unset NONE\n");
}
