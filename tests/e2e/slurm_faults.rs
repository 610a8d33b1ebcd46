//! Slurm's commands time out, refuse, chatter and forget.

use crate::support::{Cluster, Counts, TestFarm, wait_until};

const TIMED_OUT: &str = "echo 'error: Socket timed out on send/recv operation' >&2; exit 1";

#[test]
fn a_silent_controller_means_unknown_and_never_finished() {
    let farm = TestFarm::on_slurm(["witness gate go"]);
    farm.exec("submit 1").succeeds();
    farm.wait_for_starts(1);
    farm.shim("squeue", TIMED_OUT);

    let wait = farm.spawn("wait");
    for command in ["resubmit 1", "run", "clean --yes", "queue"] {
        farm.exec(command).refused().complains("squeue");
    }
    farm.exec("status").succeeds().says("unknown");

    farm.remove_shim("squeue");
    farm.open_gate("go");
    wait.finish().succeeds();
    assert_eq!(farm.attempts(), [1]);
    assert_eq!(farm.cluster().jobs().len(), 1);
}

#[test]
fn a_job_that_slurm_has_forgotten_is_over() {
    let farm = TestFarm::local(["witness test -e ../fixed"])
        .with_final("gate go")
        .on(Cluster::start_with("--set MinJobAge=2"));
    let cluster = farm.cluster();
    farm.finish("submit 1");
    wait_until("Slurm forgets the round", || cluster.jobs().is_empty());

    assert!(farm.queued_roles().is_empty());
    farm.write("fixed", "");
    farm.exec("resubmit 1").succeeds();
    wait_until("only final.sh is known", || farm.has("final-runs") && cluster.jobs().len() == 1);

    assert_eq!(farm.queued_roles(), ["final"]);
    farm.open_gate("go");
    farm.exec("wait").succeeds();
}

#[test]
fn a_job_that_was_accepted_despite_a_time_out_is_adopted() {
    let farm = TestFarm::on_slurm(["witness gate go"]).with_final("echo gathered");
    farm.shim("sbatch", &format!(r#""$real" "$@" >/dev/null; {TIMED_OUT}"#));

    farm.exec("submit 1 -auto").succeeds();

    assert_eq!(farm.queued_roles(), ["cases", "follow-up"]);
    farm.open_gate("go");
    farm.exec("wait").succeeds();
    assert_eq!(farm.cluster().jobs().len(), 4, "a job, its successor, the follow-up and final.sh");
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn a_job_that_arrives_after_sbatch_has_failed_is_adopted() {
    for error in ["Unexpected missing socket error", "Words of a Slurm to come"] {
        let farm = TestFarm::on_slurm(["witness"]);
        // The job arrives only once farm has looked for it in vain.
        farm.shim("squeue", r#""$real" "$@" && [[ ! -e ../sent ]] || touch ../gates/looked"#);
        farm.shim(
            "sbatch",
            &format!(
                r#"touch ../sent; (gate looked; "$real" "$@") &>/dev/null &
                echo 'sbatch: error: Batch job submission failed: {error}' >&2; exit 1"#
            ),
        );

        farm.exec("submit 1").succeeds();

        farm.exec("wait").succeeds();
        assert_eq!((farm.attempts(), farm.cluster().jobs().len()), (vec![1], 1));
    }
}

#[test]
fn a_sites_filter_refuses_in_its_own_words_and_leaves_no_round() {
    let farm = TestFarm::on_slurm(["true"]);
    farm.shim(
        "sbatch",
        "printf 'sbatch: error: %s\\n' 'Name a project with --comment' \
         'Batch job submission failed: Unspecified error' >&2; exit 1",
    );

    farm.exec("submit 1").refused().says("did not take the job").says("Name a project");

    assert_eq!(farm.rounds(), 0);
}

#[test]
fn a_submit_that_dies_after_sbatch_neither_loses_nor_doubles_its_jobs() {
    let farm = TestFarm::on_slurm(["witness gate go"]);
    farm.shim("sbatch", r#""$real" "$@" >/dev/null; kill -KILL $PPID"#);
    farm.exec("submit 1");
    farm.remove_shim("sbatch");

    farm.exec("submit 1").refused();

    assert_eq!(farm.queued_roles(), ["cases"]);
    farm.open_gate("go");
    farm.exec("wait").succeeds();
    assert_eq!(farm.attempts(), [1]);
}

#[test]
fn the_id_is_read_through_banners_and_a_cluster_name() {
    let farm = TestFarm::on_slurm(["gate go"]).with_final("echo gathered");
    farm.shim(
        "sbatch",
        r#"echo 'Maintenance on 24 May from 8 to 17'
        echo 'sbatch: error: 90% of your allocation is used' >&2
        echo "$("$real" "$@");farm-test"
        echo 'Questions? Call 5551234'"#,
    );

    let reply = farm.exec("submit 1").succeeds();

    reply.says(&farm.cluster().case_jobs()[0].array);
    farm.open_gate("go");
    farm.exec("wait").succeeds();
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn a_refused_follow_up_job_can_be_added_later() {
    let farm = TestFarm::on_slurm(["witness gate go"]).with_final("echo gathered");
    farm.shim(
        "sbatch",
        r#"[[ $* == *afterany* ]] || exec "$real" "$@"
        echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2
        echo 'sbatch: error: Batch job submission failed: Job violates accounting/QOS policy' >&2
        exit 1"#,
    );

    farm.exec("submit 1 -auto")
        .refused()
        .says("QOSMax")
        .says("max_jobs")
        .says("farm resubmit 1 -auto");
    assert_eq!(farm.queued_roles(), ["cases"]);

    farm.remove_shim("sbatch");
    farm.exec("resubmit 1 -auto").succeeds();
    assert_eq!(farm.queued_roles(), ["cases", "follow-up"]);

    farm.open_gate("go");
    farm.exec("wait").succeeds();
    assert_eq!(farm.cluster().case_jobs().len(), 1);
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn a_refused_array_leaves_the_farm_ready_for_another_try() {
    let farm = TestFarm::on_slurm(["witness"]);

    farm.exec("submit 1 -auto --partition=nowhere").refused().complains("partition");
    assert!(farm.cluster().jobs().is_empty());

    farm.finish("submit 1");
    assert_eq!(farm.counts(), Counts::succeeded(1));
}

/// Notes in the file `calls` each of Slurm's commands that is run, with the command that runs it.
fn count_calls(farm: &TestFarm) {
    for program in ["sbatch", "scontrol", "sinfo", "squeue"] {
        let note = format!(r#"echo {program} $(xargs -0 </proc/$PPID/cmdline) >>calls"#);
        farm.shim(program, &format!(r#"{note}; exec "$real" "$@""#));
    }
}

fn calls_of(farm: &TestFarm, command: &str) -> String {
    let calls = farm.read("calls");
    let calls = calls.lines().filter(|line| line.split(' ').any(|word| word == command));
    Vec::from_iter(calls.filter_map(|line| line.split(' ').next())).join(" ")
}

#[test]
fn no_command_asks_slurm_the_same_thing_twice() {
    let farm = TestFarm::on_slurm(["true", "true"]).with_config("max_jobs = 1");
    count_calls(&farm);

    farm.exec("doctor").succeeds();
    farm.finish("submit -1 -auto");
    farm.exec("resubmit 1 --redo 1 --hold").succeeds();

    // scontrol is asked for the cluster's settings, and then for its partitions.
    assert_eq!(calls_of(&farm, "doctor"), "scontrol squeue scontrol sbatch sbatch");
    assert_eq!(calls_of(&farm, "submit"), "squeue scontrol scontrol sbatch sbatch");
    // The first follow-up job starts a round, and the second finds the farm complete.
    assert_eq!(calls_of(&farm, "follow-up"), "squeue sbatch sbatch squeue");
    assert_eq!(calls_of(&farm, "resubmit"), "squeue scontrol scontrol sbatch");
}

#[test]
fn wait_leaves_slurm_alone_until_the_files_show_the_end() {
    let farm = TestFarm::on_slurm(["witness gate go"; 3]).with_config("max_jobs = 1");
    let farm = farm.with_final("touch final-began; gate last; echo");
    farm.exec("submit -1 -auto").succeeds();
    farm.shim("squeue", r#"[[ $WAITING ]] && date +%s >>asked; exec "$real" "$@""#);
    let farm = farm.with_env("WAITING", "yes");
    let wait = farm.spawn("wait");
    wait_until("it has asked", || farm.has("asked"));

    farm.open_gate("go");
    wait_until("three rounds are over", || farm.has("final-began"));

    let asked = Vec::from_iter(farm.read("asked").lines().map(|time| time.parse::<u64>().unwrap()));
    assert!(asked.windows(2).all(|pair| pair[1] - pair[0] >= 30), "{asked:?}");
    farm.open_gate("last");
    wait.finish().succeeds();
}

#[test]
fn a_kill_or_drain_that_slurm_fails_still_stops_the_farm() {
    // Each job leaves after one case, so that the rest would need another round.
    let farm = TestFarm::on_slurm(["witness; gate go$FARM_ROUND; kill -TERM $PPID; gate never"; 2]);
    let failures = [("squeue", "kill"), ("scancel", "kill"), ("squeue", "drain")];
    for (round, (program, command)) in (1..).zip(failures) {
        farm.exec("submit 1 -auto").succeeds();
        farm.wait_for_starts(round);

        farm.shim(program, "echo 'error: Unable to contact slurm controller' >&2; exit 1");
        farm.exec(command).refused().says("the farm is stopping, but");
        farm.remove_shim(program);

        farm.open_gate(&format!("go{round}"));
        farm.cluster().settle();
        assert_eq!(farm.rounds(), round as u64);
        farm.exec("status").succeeds().says(&format!("with `farm {command}`"));
    }
}

#[test]
fn an_add_that_slurm_refuses_changes_nothing() {
    let farm = TestFarm::on_slurm(["witness gate go"; 2]);
    farm.exec("submit 1 -auto").succeeds();
    farm.wait_for_starts(1);

    let refusal = "error: Batch job submission failed: Access/permission denied";
    farm.shim("sbatch", &format!("echo '{refusal}' >&2; exit 1"));
    farm.refuses("add 1");
    farm.remove_shim("sbatch");

    farm.open_gate("go");
    farm.exec("wait").succeeds();
}

#[test]
fn a_first_local_run_does_not_wait_for_a_silent_controller() {
    let farm = TestFarm::local(["true"]);
    farm.shim("squeue", "sleep 60 && touch ../waited");
    farm.exec("run").succeeds();
    assert!(!farm.has("../waited"));
}
