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
    assert_eq!(farm.cluster().jobs().len(), 3);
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
