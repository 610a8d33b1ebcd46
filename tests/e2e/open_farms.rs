//! `--open`, `linger` and `farm close`: a farm that waits for a driver's next batch.

use crate::support::{Counts, Mode, TestFarm, wait_until};

/// An open farm whose jobs have lingered and left.
fn resting() -> TestFarm {
    let farm = TestFarm::on_slurm([""]).with_config("linger = '1s'").with_final("echo gathered");
    farm.finish("submit 1 --open");
    farm
}

/// An open farm whose one job has run a case, and is waiting for more.
fn lingering(mode: Mode) -> TestFarm {
    let size = if let Mode::Meta = mode { 1 } else { 2 };
    let config = format!("linger = '5m'\n{}", mode.config());
    let farm = mode.farm(["witness"]).with_config(&config).with_final("echo gathered");
    farm.exec(&format!("submit {size} --open")).succeeds();
    wait_until("the case has succeeded", || farm.counts().succeeded == 1);
    farm
}

/// Checks that the farm is closed, and that a push is kept but starts no job.
fn assert_stays_down(farm: &TestFarm) {
    assert!(!farm.is_open());
    farm.exec("events --follow").succeeds();
    let reply = farm.exec("push --json witness").succeeds().json();
    assert_eq!(reply["runner"], "nothing");
    assert_eq!(reply["next"], "farm resubmit 1 -auto --open");
    assert!(farm.cluster().live_jobs().is_empty() && !farm.has("final-runs"));
    assert_eq!(farm.counts().pending, 1);
}

fn an_idle_job_takes_each_batch_and_final_sh_waits_for_close(mode: Mode) {
    let farm = lingering(mode);
    for done in [3, 5] {
        farm.exec("push witness witness").succeeds();
        wait_until("the batch has succeeded", || farm.counts().succeeded == done);
    }
    farm.exec("status").says("final.sh waits for `farm close`");
    farm.exec("push witness").succeeds();
    farm.exec("close").succeeds();

    farm.exec("wait").succeeds();
    assert_eq!((farm.attempts(), farm.distinct(|start| start.job)), (vec![1; 6], 1));
    farm.exec("close").succeeds().says("not open");
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn an_idle_job_takes_each_batch() {
    an_idle_job_takes_each_batch_and_final_sh_waits_for_close(Mode::Meta);
}

#[cfg(feature = "mpi")]
#[test]
fn an_idle_job_of_two_nodes_takes_each_batch() {
    an_idle_job_takes_each_batch_and_final_sh_waits_for_close(Mode::Mpirun);
}

#[test]
fn once_the_jobs_have_left_pushes_start_one_round_and_close_starts_final_sh() {
    let farm = resting();
    assert!(farm.is_open());
    let pushers = Vec::from_iter((0..8).map(|_| farm.spawn("push --json 'witness gate go'")));
    let replies = Vec::from_iter(pushers.into_iter().map(|it| it.finish().succeeds().json()));
    assert_eq!(replies.iter().filter(|reply| reply["runner"] == "new-round").count(), 1);
    assert_eq!(farm.rounds(), 2);
    farm.open_gate("go");

    farm.exec("wait").succeeds().says("Next: farm close");
    assert_eq!((farm.attempts(), farm.has("final-runs")), (vec![1; 8], false));
    farm.finish("close");
    farm.finish("close");
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn a_cancel_of_one_job_closes_the_farm() {
    let farm = lingering(Mode::Meta);
    farm.cluster().cancel(&farm.starts()[0].job);
    farm.cluster().settle();
    assert_stays_down(&farm);
}

#[test]
fn so_does_a_cancel_that_takes_the_follow_up_job_too() {
    let farm = lingering(Mode::Meta);
    let follow_up = farm.cluster().live_jobs().into_iter().find(|job| !job.is_in_array).unwrap();
    farm.cluster().cancel(&follow_up.id);
    farm.cluster().exec(&format!("scancel {}", farm.cluster().case_jobs()[0].array)).succeeds();
    farm.cluster().settle();
    assert_stays_down(&farm);
}

#[test]
fn kill_closes_a_farm_that_has_no_job_and_resubmit_opens_it_again() {
    let farm = resting();
    farm.exec("kill").succeeds().says("is now closed");
    assert_stays_down(&farm);

    farm.finish("resubmit 1 --open");
    assert_eq!((farm.is_open(), farm.counts()), (true, Counts::succeeded(1)));
}

#[test]
fn a_push_that_cannot_start_jobs_keeps_its_case_and_stops_the_farm() {
    let farm = resting();
    farm.shim("sbatch", r#"exec "$real" --partition=none "$@""#);
    assert_eq!(farm.exec("push witness").succeeds().complains("on record").stdout, "1\n");
    farm.remove_shim("sbatch");
    farm.exec("close").succeeds().says("not open").says("farm resubmit 1 -auto --open");
    assert!(farm.cluster().live_jobs().is_empty());
    assert_eq!(farm.counts(), Counts::default().pending(1));
}

#[test]
fn a_local_run_waits_for_close() {
    let farm = TestFarm::local([""]).with_final("echo gathered");
    farm.refuses("run").says("no cases");
    let run = farm.spawn("run --open");
    wait_until("the farm is open", || farm.is_open());
    farm.exec("push witness").succeeds();
    wait_until("the case has succeeded", || farm.counts().succeeded == 1);
    assert!(!farm.has("final-runs"));

    farm.exec("close").succeeds();
    run.finish().succeeds();
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn after_a_local_run_has_lingered_close_runs_final_sh_itself() {
    let farm = TestFarm::local(["test -e ../mended"]).with_config("linger = '1s'");
    let farm = farm.with_final("exit 4");
    farm.exec("run --open").exits(1).says("once the cause is mended: farm run --open");
    farm.write("mended", "");
    farm.exec("run --open").succeeds();
    farm.exec("close").says("final.sh failed with exit code 4");
}

#[test]
fn a_round_without_open_closes_the_farm() {
    let farm = TestFarm::local([""]).with_config("linger = '1s'");
    farm.exec("run --open").succeeds();
    farm.exec("push true").succeeds().says("`farm run --open`");
    farm.exec("run").succeeds().says("closes the farm");
    assert!(!farm.is_open());
}

#[test]
fn a_round_that_a_push_starts_leaves_the_failed_cases_alone() {
    let farm = TestFarm::on_slurm(["witness false"]).with_config("linger = '1s'");
    farm.finish("submit 1 --open");
    farm.finish("push witness");
    assert_eq!((farm.rounds(), farm.attempts()), (2, vec![1, 1]));
}

#[test]
fn a_case_that_is_stuck_closes_the_farm_so_that_its_driver_does_not_wait_for_ever() {
    let farm = TestFarm::on_slurm(["kill -KILL $PPID; gate never"]).with_config("linger = '1s'");
    farm.exec("submit 1 --open").succeeds();
    farm.exec("events --follow").succeeds();
    farm.exec("status").says("stopped: no case is left that another round could finish");
}

#[test]
fn a_cancel_of_one_job_sends_the_idle_ones_home() {
    let farm = TestFarm::on_slurm(["witness gate go"; 2]).with_config("linger = '1h'");
    farm.exec("submit 2 --open").succeeds();
    farm.wait_for_starts(2);
    farm.open_gate("go");

    farm.cluster().cancel(&farm.starts()[0].job);
    farm.cluster().settle();

    assert_eq!(farm.exec("status --json").json()["open"], false);
}

#[test]
fn idle_successors_do_not_follow_one_another_in_the_place_of_a_job_that_died() {
    // The first job loses its supervisor, and so never says that it has left.
    let script = "#SBATCH --time=10\necho $SLURM_ARRAY_TASK_ID >>scripts\n\
                  [ $SLURM_ARRAY_TASK_ID != 1 ] || kill -KILL $PPID $$\nfarm work";
    let farm = TestFarm::on_slurm(["true"]).with_job_script(script).with_config("linger = '1s'");
    farm.exec("submit 2 --open").succeeds().says("20 more jobs");
    farm.exec("wait").succeeds();
    assert!(!farm.has(".farm/rounds/0001/jobs/1.0.left"));
    let scripts = farm.read("scripts");
    assert!(scripts.lines().count() < 10, "these jobs ran: {scripts}");
}
