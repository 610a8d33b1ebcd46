//! Cases that take more than a core, and nodes that need setting up.

use crate::support::{Counts, Mode, TestFarm, is_alive, times, wait_until};

#[test]
fn one_worker_holds_192_slots_within_1024_open_files() {
    let farm = TestFarm::on_slurm(times(192, "touch up.$ID; exec flock -s hold sleep 0.1"))
        .with_config("whole_node = true\ncores_per_node = 192\ncase_dirs = false")
        .with_job_script("#SBATCH -t 10\nulimit -n 1024\nfarm work");
    let hold = std::fs::File::create(farm.dir().join("hold")).unwrap();
    fs4::FileExt::lock(&hold).unwrap();

    farm.exec("submit 1").succeeds();
    wait_until("every slot is busy", || farm.has("up.192") && farm.counts().running == 192);
    fs4::FileExt::unlock(&hold).unwrap();

    farm.exec("wait").succeeds();
}

#[test]
fn threads_divide_a_node() {
    let farm = TestFarm::on_slurm(times(6, "witness meet 2; echo $OMP_NUM_THREADS"))
        .with_config("whole_node = true\ncpus_per_case = 2");

    farm.finish("submit 1");

    assert_eq!(farm.distinct(|start| start.slot), 2);
    assert_eq!(farm.exec("log 6 --stdout").stdout, "2\n");
}

#[test]
fn pinned_cases_have_cpus_of_their_own() {
    let cpus = std::thread::available_parallelism().unwrap().get().min(4);
    let line = format!("witness meet {cpus}; grep Cpus_allowed_list /proc/self/status >>cpus");
    let farm =
        TestFarm::local(times(cpus, &line)).with_config("pin_cpus = true\ncase_dirs = false");

    farm.exec(&format!("run -j {cpus}")).succeeds();

    assert_eq!(farm.shell("sort -u cpus | grep -vc '[-,]'").stdout, format!("{cpus}\n"));
}

#[test]
fn memory_leaves_slots_empty_rather_than_run_out() {
    let farm = TestFarm::on_slurm(times(9, "witness meet 3"))
        .with_config("whole_node = true\nmemory_per_case = '5G'");
    farm.exec("submit -1 --dry-run").says("--array=1-3");
    farm.refuses("submit -1 --mem=4G").says("memory_per_case is 5120 MB");

    farm.finish("submit 1");

    assert_eq!(farm.distinct(|start| start.slot), 3);
}

#[test]
fn each_running_case_has_its_own_gpu_on_every_node() {
    #[cfg(feature = "mpi")]
    let mode = Mode::Mpirun;
    #[cfg(not(feature = "mpi"))]
    let mode = Mode::WholeNode;
    let line = "echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES >gpu; witness meet 4";
    let farm =
        mode.farm(times(4, line)).with_config(&format!("{}\ngpus_per_case = 1", mode.config()));

    farm.finish("submit 2 --gres=gpu:2");

    assert_eq!(farm.shell("sort RUN*/gpu").stdout, "n1 0\nn1 1\nn2 0\nn2 1\n");
}

#[test]
fn a_local_run_shares_the_gpus_that_it_is_given() {
    let farm = TestFarm::local(times(2, "echo $CUDA_VISIBLE_DEVICES >gpu; witness meet 2"))
        .with_config("gpus_per_case = 2");
    farm.refuses("run").says("CUDA_VISIBLE_DEVICES");

    farm.shell("CUDA_VISIBLE_DEVICES=3,5,GPU-a,7,9 farm run -j 8").succeeds();

    assert_eq!(farm.shell("sort RUN*/gpu").stdout, "3,5\nGPU-a,7\n");
}

#[test]
fn a_case_past_its_timeout_has_failed_even_if_it_ignores_term_or_exits_0() {
    let table = [
        "witness gate never",
        "trap '' TERM; witness gate never",
        "trap 'exit 0' TERM; witness gate never",
    ];
    let farm = TestFarm::local(table).with_config("case_timeout = '2s'");

    farm.exec("run -j 2").exits(1).says("a timeout (case_timeout)");

    assert_eq!(farm.counts(), Counts::succeeded(0).failed(3));
    wait_until("the cases are gone", || !farm.starts().iter().any(|start| is_alive(start.pid)));
}

#[cfg(feature = "mpi")]
#[test]
fn node_setup_runs_on_every_node_before_its_cases() {
    let farm = TestFarm::on_slurm(times(8, "test -e ../ready.$SLURMD_NODENAME && witness meet 8"))
        .with_config(&format!("{}\nnode_setup = 'set up.sh'", Mode::Mpirun.config()))
        .with_job_script("#SBATCH -t 10\nmkdir $TMPDIR/env\nfarm work");
    farm.write(
        "set up.sh",
        "gate never & echo $! >>daemons\r\necho once >>ready.$SLURMD_NODENAME\r\n",
    );

    farm.exec("submit 2").succeeds().says("first node of a job only").says("mkdir $TMPDIR/env");
    farm.exec("wait").succeeds();

    assert_eq!(farm.shell("cat ready.*").stdout, "once\nonce\n");
    assert!(!farm.read("daemons").lines().any(|pid| is_alive(pid.parse().unwrap())));
}

#[test]
fn a_failed_node_setup_costs_no_case_and_ends_auto() {
    let farm = TestFarm::on_slurm(times(3, "witness")).with_config("node_setup = 'setup'");
    farm.refuses("submit 1").says("there is no file");
    farm.write("setup", "#!/bin/sh -e\nfalse\ntrue\n");

    farm.finish("submit 1 -auto");

    assert_eq!((farm.rounds(), farm.counts()), (1, Counts::succeeded(0).pending(3)));
    farm.exec("status").says("setup (node_setup) failed with exit status: 1");
    farm.exec("run").refused().says("node_setup");
}

#[test]
fn a_command_takes_a_table_of_arguments_as_text() {
    let farm = TestFarm::local(["512 0.25 fast", "64 $(touch x); solve(1)"])
        .with_config("command = './solve $COMM --seed $ID'");
    farm.refuses("run").says("command in farm.toml").says("no program ./solve");
    farm.write_program("solve", "#!/bin/sh\necho \"$*\" >arguments\n");

    farm.exec("run").succeeds();

    assert_eq!(farm.read("RUN1/arguments"), "512 0.25 fast --seed 1\n");
    assert_eq!(farm.read("RUN2/arguments"), "64 $(touch x); solve(1) --seed 2\n");
}
