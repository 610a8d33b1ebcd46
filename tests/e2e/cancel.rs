//! Stopping a farm: once it is cancelled, no job is left and none comes back.

use crate::support::{Counts, Mode, TestFarm, is_alive, wait_until};

/// Two cases succeed before the third hangs, so only the cancel can stop `-auto`.
fn stays_cancelled(mode: Mode, cancel: fn(&TestFarm)) {
    let line = "witness sh -c 'mkdir ../first || mkdir ../second || gate go'";
    let farm = mode.farm([line; 3]).with_final("echo gathered");
    farm.exec("submit 2 -auto").succeeds();
    wait_until("one case is left", || farm.counts() == Counts::succeeded(2).running(1));
    farm.wait_for_starts(3);

    cancel(&farm);
    farm.cluster().settle();

    assert_eq!(farm.attempts(), [1, 1, 1]);
    assert_eq!(farm.counts(), Counts::succeeded(2).pending(1));
    assert_eq!(farm.rounds(), 1);
    assert!(!farm.has("final-runs"));
    assert!(farm.read("farm.log").contains("cancel"));
    wait_until("no case runs", || !farm.starts().iter().any(|start| is_alive(start.pid)));
    farm.exec("wait").exits(1);

    farm.open_gate("go");
    farm.finish("resubmit 2 -auto");
    assert_eq!(farm.starts().len(), 4);
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

fn kill(farm: &TestFarm) {
    farm.exec("kill").succeeds();
}

fn scancel_the_array(farm: &TestFarm) {
    let cluster = farm.cluster();
    cluster.exec(&format!("scancel {}", cluster.case_jobs()[0].array)).succeeds();
}

#[test]
fn kill_stops_meta_jobs() {
    stays_cancelled(Mode::Meta, kill);
}

#[test]
fn scancel_stops_meta_jobs() {
    stays_cancelled(Mode::Meta, scancel_the_array);
}

#[test]
fn scancel_stops_whole_node_jobs() {
    stays_cancelled(Mode::WholeNode, scancel_the_array);
}

#[cfg(feature = "mpi")]
#[test]
fn kill_stops_a_job_under_srun() {
    stays_cancelled(Mode::Srun, kill);
}

#[cfg(feature = "mpi")]
#[test]
fn scancel_stops_a_job_under_mpirun() {
    stays_cancelled(Mode::Mpirun, scancel_the_array);
}

#[test]
fn a_cancelled_job_says_so() {
    let farm = TestFarm::on_slurm(["witness gate never"]);
    farm.exec("submit 1").succeeds();
    farm.wait_for_starts(1);

    scancel_the_array(&farm);
    farm.cluster().settle();

    let output = farm.job_output();
    assert!(output.lines().any(|line| line.contains("stopped:") && line.contains("cancelled")));
}

#[test]
fn an_array_that_is_cancelled_before_it_starts_stays_cancelled() {
    let farm = TestFarm::on_slurm(["witness", "witness"]);
    farm.cluster().drain("n[1-2]");
    farm.exec("submit 2 -auto").succeeds();

    scancel_the_array(&farm);
    farm.cluster().resume("n[1-2]");
    farm.cluster().settle();

    assert!(farm.starts().is_empty());
    assert_eq!(farm.rounds(), 1);
}

#[test]
fn kill_spares_other_jobs_and_ignores_the_users_filters() {
    let farm = TestFarm::on_slurm(["true"])
        .with_env("SQUEUE_STATES", "RUNNING")
        .with_env("SCANCEL_STATE", "RUNNING");
    let cluster = farm.cluster();
    cluster.drain("n[1-2]");
    let other = cluster.exec("sbatch --parsable --job-name=study --wrap true").succeeds().stdout;
    farm.exec("submit 1 -auto").succeeds();

    kill(&farm);

    assert_eq!(Vec::from_iter(cluster.live_jobs().iter().map(|job| &job.id)), [other.trim()]);
}

#[test]
fn prune_cancels_pending_jobs_but_not_the_follow_up() {
    let farm = TestFarm::on_slurm(["witness gate go"; 3]).with_final("echo gathered");
    farm.cluster().drain("n2");
    farm.exec("submit 3 --cpus-per-task=4").succeeds();
    farm.wait_for_starts(1);

    farm.exec("prune").succeeds();

    assert_eq!(farm.cluster().case_jobs_in("PENDING"), 0);
    assert_eq!(farm.queued_roles(), ["cases", "follow-up"]);
    farm.open_gate("go");
    farm.exec("wait").succeeds();
    assert_eq!(farm.attempts(), [1, 1, 1]);
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn kill_leaves_a_round_that_has_ended_as_it_was() {
    let farm = TestFarm::on_slurm(["true"]).with_job_script("#SBATCH --time=10\nexit\nfarm work");
    farm.finish("submit 1");

    farm.unchanged_by(|| kill(&farm));
}

#[test]
fn scancel_of_a_partly_finished_array_stays_cancelled() {
    // The first job ends by itself, and leaves work for another round.
    let farm = TestFarm::on_slurm(["witness"; 3]).with_config("max_jobs = 2");
    let cluster = farm.cluster();
    cluster.drain("n[1-2]");
    farm.exec("submit -1 -auto").succeeds();
    cluster.exec(&format!("scontrol hold {}_2", cluster.case_jobs()[0].array)).succeeds();
    cluster.resume("n[1-2]");
    wait_until("the first job has ended", || cluster.case_jobs_in("COMPLETED") == 1);

    scancel_the_array(&farm);
    cluster.settle();

    assert_eq!(farm.counts(), Counts::succeeded(1).pending(2));
    assert_eq!(farm.rounds(), 1);
}

#[test]
fn pruning_that_hits_a_job_as_it_starts_does_not_end_the_farm() {
    // The first attempt takes its worker down, so that the farm needs a second round.
    let line = "witness; if is-start 1; then gate go; kill -KILL $PPID; gate never; fi";
    let script =
        "#SBATCH --time=10 --exclusive\n((SLURM_ARRAY_TASK_ID == 1)) || gate go\nfarm work";
    let farm = TestFarm::on_slurm([line, line]).with_job_script(script);
    let cluster = farm.cluster();
    cluster.drain("n2");
    farm.exec("submit 2 -auto").succeeds();
    farm.wait_for_starts(1);
    // scancel kills the jobs that were pending a moment ago.
    farm.shim("scancel", r#"touch ../listed; gate started; exec "$real" "$2"_2"#);

    let prune = farm.spawn("prune");
    wait_until("scancel has made its list", || farm.has("../listed"));
    cluster.resume("n2");
    wait_until("the second job has begun", || farm.has(".farm/rounds/0001/jobs/2"));
    farm.open_gate("started");
    prune.finish().succeeds();
    farm.remove_shim("scancel");
    farm.open_gate("go");

    farm.exec("wait").succeeds();
    assert_eq!(farm.rounds(), 2);
}
