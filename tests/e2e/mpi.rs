//! The MPI executor, under each launcher.

use std::fs;

use crate::support::{Counts, Mode, TestFarm, times};

fn fills_both_nodes(launcher: Mode) {
    let farm = launcher.farm(times(40, "witness meet 8"));

    farm.finish("submit 2");

    assert_eq!(farm.attempts(), [1; 40]);
    assert_eq!(farm.distinct(|start| start.job), 1);
    assert_eq!(farm.distinct(|start| start.node), 2);
    assert_eq!(farm.distinct(|start| start.metajob_id), 8);
    assert!(farm.job_output().contains("no case is left"));
}

#[test]
fn mpirun_fills_both_nodes() {
    fills_both_nodes(Mode::Mpirun);
}

#[test]
fn srun_fills_both_nodes() {
    fills_both_nodes(Mode::Srun);
}

fn cases_can_launch(launcher: Mode) {
    let farm = launcher.farm([
        "srun --nodes=1 --ntasks=1 touch ran",
        "mpirun -n 1 touch ran",
        "! env | grep -E '^(OMPI_COMM_WORLD_|PMIX_RANK|PMIX_NAMESPACE|PMI_)'",
    ]);

    farm.finish("submit 2");

    assert_eq!(farm.counts(), Counts::succeeded(3));
    assert!(farm.has("RUN1/ran") && farm.has("RUN2/ran"));
}

#[test]
fn a_case_under_mpirun_can_call_srun_and_mpirun() {
    cases_can_launch(Mode::Mpirun);
}

#[test]
fn a_case_under_srun_can_call_srun_and_mpirun() {
    cases_can_launch(Mode::Srun);
}

#[test]
fn cases_are_not_confined_to_the_core_of_their_rank() {
    let allowed_cpus = "grep Cpus_allowed_list /proc/self/status";
    let farm = Mode::Mpirun.farm(times(8, allowed_cpus));

    farm.finish("submit 2");

    let all_cpus = farm.shell(allowed_cpus).stdout;
    for id in 1..=8 {
        assert_eq!(farm.exec(&format!("log {id} --stdout")).stdout, all_cpus);
    }
}

#[test]
fn a_rank_with_nothing_to_do_ends_cleanly() {
    let farm = Mode::Mpirun.farm(["witness"]);

    farm.finish("submit 2");

    assert_eq!(farm.attempts(), [1]);
    assert_eq!(farm.cluster().case_jobs_in("COMPLETED"), 1);
}

#[test]
fn a_failure_on_any_rank_is_recorded_and_retried() {
    let config = format!("{}\ntries = 2", Mode::Mpirun.config());
    let farm = TestFarm::on_slurm(times(8, "witness meet 8; ((ID % 2))")).with_config(&config);

    farm.finish("submit 2");

    assert_eq!(farm.attempts(), [1, 2].repeat(4));
    assert_eq!(farm.counts(), Counts::succeeded(4).failed(4));
}

#[test]
fn the_environment_reaches_every_rank_under_export_none() {
    let farm = Mode::Srun.farm(times(8, "witness meet 8"));
    farm.force_export_none();

    farm.finish("submit 2");

    assert_eq!(farm.counts(), Counts::succeeded(8));
}

#[test]
fn one_node_needs_no_launcher() {
    let farm = TestFarm::on_slurm(times(12, "witness meet 4"))
        .with_config("whole_node = true\nexecutor = 'mpi'\nlauncher = 'false'");

    farm.finish("submit 1");

    assert_eq!(farm.attempts(), [1; 12]);
}

#[test]
fn only_farm_mpi_links_mpi() {
    let links_mpi = |binary| fs::read(binary).unwrap().windows(8).any(|word| word == b"MPI_Init");

    assert!(links_mpi(env!("CARGO_BIN_EXE_farm-mpi")));
    assert!(!links_mpi(env!("CARGO_BIN_EXE_farm")));
}

#[test]
fn status_shows_why_a_launcher_failed() {
    let farm = TestFarm::on_slurm(["true"]);
    for (launcher, cause) in
        [("srun --mpi=nonesuch", "nonesuch"), ("absent", "cannot start absent")]
    {
        farm.write(
            "farm.toml",
            format!("whole_node = true\nnodes_per_job = 2\nlauncher = '{launcher}'"),
        );
        farm.finish("submit 2 -auto");
        farm.exec("status").says(cause).says("`launcher` in farm.toml");
    }
    assert_eq!(farm.rounds(), 2);
}
