//! Why a job ended decides whether the farm goes on, and whether its cases are under suspicion.

use crate::support::{Cluster, Counts, NO_SUCCESSORS, TestFarm, wait_until};

/// Leaves no room for successors, so that the follow-up job is the one to judge.
const TWO_JOBS: &str = "max_jobs = 2";

/// Slurm forgets a job within seconds of its end.
fn forgetful() -> Cluster {
    Cluster::start_with("--set MinJobAge=2")
}

/// Does what ends the round's jobs, and holds the later ones back until Slurm has forgotten them.
fn end_unseen(farm: &TestFarm, end: impl FnOnce()) {
    let (cluster, array) = (farm.cluster(), first_array(farm));
    cluster.drain("n[1-2]");
    end();
    wait_until("Slurm has forgotten", || cluster.jobs().iter().all(|job| job.array != array));
    cluster.resume("n[1-2]");
    cluster.settle();
}

fn first_array(farm: &TestFarm) -> String {
    farm.read(".farm/rounds/0001/cases.id")
}

/// Such as `7_2`, which is what scontrol takes.
fn job_of_case(farm: &TestFarm, case: usize) -> String {
    farm.starts().into_iter().rfind(|start| start.case == case).unwrap().metajob_id
}

fn wait_for_state(farm: &TestFarm, job: &str, state: &str) {
    let ask = format!("squeue -h -t all -o %T -j {job}");
    wait_until(&format!("{job} is {state}"), || farm.cluster().exec(&ask).stdout.trim() == state);
}

/// Two jobs take a case each. The first ends, and `send_back` returns the second to the queue.
fn cancel_after_a_requeue(submit: &str, send_back: fn(&Cluster, &str)) {
    let farm = TestFarm::local(["witness gate first", "witness gate go"])
        .with_config(if submit.ends_with("-auto") { TWO_JOBS } else { "" })
        .with_job_script("#SBATCH --time=10 --exclusive\nfarm work")
        .on(forgetful());
    farm.exec(submit).succeeds();
    farm.wait_for_starts(2);
    let job = job_of_case(&farm, 2);
    farm.open_gate("first");
    wait_until("one job is left", || farm.cluster().case_jobs_in("RUNNING") == 1);
    send_back(farm.cluster(), &job);
    wait_for_state(&farm, &job, "PENDING");
    farm.open_gate("go");

    end_unseen(&farm, || drop(farm.cluster().exec(&format!("scancel {job}")).succeeds()));

    assert_eq!((farm.rounds(), farm.attempts()), (1, vec![1, 1]));
    let status = farm.exec("status").succeeds();
    status.says("1 job cancelled in the queue").says("stopped: its jobs were cancelled");
}

fn requeue(cluster: &Cluster, job: &str) {
    cluster.exec(&format!("scontrol requeue {job}")).succeeds();
}

fn preempt(cluster: &Cluster, _: &str) {
    cluster.exec("sbatch --partition=urgent --nodes=2 --exclusive --wait --wrap true").succeeds();
}

#[test]
fn a_requeued_job_that_is_cancelled_while_it_waits_stops_the_farm() {
    cancel_after_a_requeue("submit 2 -auto", requeue);
}

#[test]
fn a_preempted_job_that_is_cancelled_while_it_waits_stops_the_farm() {
    cancel_after_a_requeue("submit 2 -auto", preempt);
}

#[test]
fn a_cancel_after_a_requeue_stops_rounds_queued_ahead() {
    cancel_after_a_requeue("submit 2 --rounds 2", requeue);
}

#[test]
fn an_added_job_that_is_cancelled_in_the_queue_stops_the_farm() {
    // The only running job leaves after one case, so that the other would need a second round.
    let farm = TestFarm::local(["witness; gate go; kill -TERM $PPID", "witness"]);
    // An array has room for the added job, and none for a successor.
    let farm = farm.on(Cluster::start_with("--set MinJobAge=2 --set MaxArraySize=3"));
    farm.exec("submit 1 -auto").succeeds();
    farm.wait_for_starts(1);

    end_unseen(&farm, || {
        farm.exec("add 1").succeeds();
        let added = farm.read(".farm/rounds/0001/added/2.id");
        farm.cluster().exec(&format!("scancel {added}")).succeeds();
        farm.open_gate("go");
    });

    assert_eq!(farm.rounds(), 1);
    farm.exec("status").succeeds().says("1 job cancelled in the queue");
}

#[test]
fn a_job_that_came_back_from_a_requeue_and_died_does_not_stop_the_farm() {
    let line = "witness; is-start 1 && gate never; is-start 2 && gate go && kill -KILL $PPID; true";
    let farm = TestFarm::local([line]).with_config(NO_SUCCESSORS).on(forgetful());
    farm.exec("submit 1 -auto").succeeds();
    farm.wait_for_starts(1);
    farm.cluster().requeue(&farm.starts()[0].job);
    farm.wait_for_starts(2);

    end_unseen(&farm, || farm.open_gate("go"));

    assert_eq!((farm.rounds(), farm.counts()), (2, Counts::succeeded(1)));
}

#[test]
fn cancels_of_a_suspended_job_stop_the_farm_and_count_against_no_case() {
    let farm = TestFarm::local(["witness gate go"; 4])
        .with_config(&format!("whole_node = true\nexecutor = 'local'\n{NO_SUCCESSORS}"))
        .on(forgetful());
    for round in 1..=2 {
        farm.exec("submit 1 -auto").succeeds();
        farm.wait_for_starts(4 * round);
        let job = farm.read(&format!(".farm/rounds/000{round}/cases.id")) + "_1";
        farm.cluster().exec(&format!("scontrol suspend {job}")).succeeds();
        let note = format!(".farm/rounds/000{round}/jobs/1.0.suspended");
        wait_until("the job knows that it is suspended", || farm.has(&note));
        let cancel = || drop(farm.cluster().exec(&format!("scancel {job}")).succeeds());
        // Slurm is asked in time about the second only.
        if round == 1 {
            end_unseen(&farm, cancel)
        } else {
            cancel()
        };
        farm.cluster().settle();
        assert_eq!(farm.rounds(), round as u64);
    }

    farm.exec("status").succeeds().says("the job was cancelled");
    assert!(farm.exec("status --json").json()["apart"].is_null());
    farm.exec("submit 1").succeeds();
    wait_until("all run together", || farm.counts() == Counts::succeeded(0).running(4));
}

#[test]
fn a_job_that_was_resumed_and_then_died_does_not_stop_the_farm() {
    let farm = TestFarm::local(["witness; is-start 1 && gate go && kill -KILL $PPID; true"]);
    let farm = farm.with_config(NO_SUCCESSORS).on(forgetful());
    farm.exec("submit 1 -auto").succeeds();
    farm.wait_for_starts(1);
    let (job, note) = (job_of_case(&farm, 1), ".farm/rounds/0001/jobs/1.0.suspended");
    farm.cluster().exec(&format!("scontrol suspend {job}")).succeeds();
    wait_until("the job knows that it is suspended", || farm.has(note));
    farm.cluster().exec(&format!("scontrol resume {job}")).succeeds();
    wait_until("it knows that it goes on", || !farm.has(note));

    end_unseen(&farm, || farm.open_gate("go"));

    assert_eq!((farm.rounds(), farm.counts()), (2, Counts::succeeded(1)));
}

#[test]
fn what_slurm_said_of_a_job_that_left_no_cause_outlasts_its_memory() {
    let farm = TestFarm::on_slurm(["witness gate never"]);
    farm.exec("submit 1").succeeds();
    farm.wait_for_starts(1);
    // The job gets no answer when it asks why it is ending.
    farm.shim("squeue", "exit 1");
    farm.cluster().cancel(&farm.starts()[0].job);
    farm.cluster().settle();
    farm.remove_shim("squeue");

    farm.exec("status").succeeds().says("1 worker stopped: the job was cancelled");

    farm.shim("squeue", r#"exec "$real" "$@" --states=running"#);
    farm.exec("status").succeeds().says("1 worker stopped: the job was cancelled");
}

#[test]
fn status_says_when_cases_run_apart() {
    let farm = TestFarm::local(["witness gate never"; 2]);
    for round in 1..=2 {
        let run = farm.spawn("run -j 2");
        farm.wait_for_starts(2 * round);
        run.signal(nix::sys::signal::SIGKILL);
        run.finish();
    }

    farm.exec("status").succeeds().says("Apart   cases 1-2: running when a worker was killed");
    assert!(farm.exec("status --json").json()["apart"].is_string());
}

fn a_requeued_final_script_runs_again(submit: &str) {
    let farm =
        TestFarm::on_slurm(["true"]).with_final("echo $SLURM_JOB_ID >job; gate go && echo done");
    farm.exec(submit).succeeds();
    wait_until("final.sh runs", || farm.has("job") && farm.read("job").ends_with('\n'));

    farm.cluster().drain("n[1-2]");
    farm.cluster().requeue(farm.read("job").trim());
    assert!(!farm.exec("status").succeeds().stdout.contains("final.sh failed"));
    farm.open_gate("go");
    farm.cluster().resume("n[1-2]");

    farm.exec("wait").succeeds();
    assert_eq!(farm.read("final-runs"), "done\n");
}

#[test]
fn final_sh_runs_again_after_a_requeue() {
    a_requeued_final_script_runs_again("submit 1");
}

#[test]
fn final_sh_of_rounds_queued_ahead_runs_again_after_a_requeue() {
    a_requeued_final_script_runs_again("submit 1 --rounds 2");
}
