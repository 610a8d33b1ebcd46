//! The follow-up job: the next round, `final.sh`, or a stop with its reason.

use crate::support::{Counts, NO_SUCCESSORS, TestFarm, wait_until};

#[test]
fn a_case_that_always_fails_stops_auto_and_runs_alone_after_the_fix() {
    let farm = TestFarm::on_slurm(["witness", "witness cat ../fixed", "witness"])
        .with_final("echo gathered");

    farm.exec("submit 2 -auto").succeeds();
    farm.exec("wait").exits(1);

    assert!(farm.cluster().live_jobs().is_empty());
    assert_eq!(farm.counts(), Counts::succeeded(2).failed(1));
    assert!(farm.read("farm.log").contains("failed"));
    assert!(!farm.has("final-runs"));
    farm.exec("status -f").succeeds().says("../fixed: No such file");

    let tried = farm.attempts()[1];
    farm.write("fixed", "");
    farm.exec("resubmit 2").succeeds();
    farm.exec("wait").succeeds();

    assert_eq!(farm.attempts(), [1, tried + 1, 1]);
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn auto_and_final_share_one_follow_up_job() {
    let farm = TestFarm::on_slurm(["true", "true"]).with_final("echo gathered");
    farm.cluster().drain("n[1-2]");

    farm.exec("submit 2 -auto").succeeds();

    assert_eq!(farm.cluster().jobs().iter().filter(|job| !job.is_in_array).count(), 1);
    assert_eq!(farm.queued_roles(), ["cases", "follow-up"]);
}

#[test]
fn wait_includes_the_final_job() {
    let farm = TestFarm::on_slurm(["true"]).with_final("gate go; echo gathered");
    farm.exec("submit 1").succeeds();
    let wait = farm.spawn("wait");
    wait_until("only final.sh is left", || farm.queued_roles() == ["final"]);

    farm.open_gate("go");
    wait.finish().succeeds();

    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn auto_stops_when_a_round_makes_no_progress() {
    let farm = TestFarm::on_slurm(["witness"])
        .with_job_script("#SBATCH --time=10\nfalse || exit 1\nfarm work");

    farm.finish("submit 1 -auto");

    assert!(farm.starts().is_empty());
    assert!(farm.read("farm.log").contains("progress"));
    farm.exec("wait").exits(1);
}

#[test]
fn the_follow_up_job_takes_its_own_sbatch_arguments() {
    let farm = TestFarm::on_slurm(["true"]).with_config("follow_up_args = '--comment=small'");
    farm.cluster().drain("n[1-2]");

    farm.exec("submit 1 -auto --cpus-per-task=4").succeeds();

    let jobs = farm.cluster().exec("squeue -h --sort=i -o '%C %k'").stdout;
    assert!(jobs.starts_with("4 ") && jobs.ends_with("\n1 small\n"), "{jobs}");
}

#[test]
fn the_saved_environment_is_private_whatever_the_umask() {
    let farm = TestFarm::on_slurm(["false"]).with_env("TOKEN", "s3cr3t");
    for umask in ["000", "027", "077"] {
        farm.shell(&format!("umask {umask}; farm submit 1 -auto")).succeeds();
        farm.cluster().settle();

        let modes = farm.shell("grep -rlZ s3cr3t . | xargs -0 stat -c %a | sort -u").stdout;

        assert_eq!(modes, "600\n", "under umask {umask}");
        farm.exec("clean --yes").succeeds();
    }
}

#[test]
fn auto_reruns_every_mended_case_however_many_rounds_that_takes() {
    let farm = TestFarm::on_slurm(["witness cat ../fixed$ID"; 5]).with_config("max_jobs = 2");
    farm.exec("run").exits(1);
    // The first two fail again, and must not keep the others from their turn.
    farm.shell("touch fixed3 fixed4 fixed5").succeeds();

    farm.finish("resubmit -1 -auto");

    assert_eq!(farm.counts(), Counts::succeeded(3).failed(2));
    assert!(farm.read("farm.log").contains("only failed cases are left"));
}

#[test]
fn an_interrupted_retry_of_a_failed_case_gets_no_further_round() {
    // In each job one case fails, and the job ends during the next.
    let line = "if mkdir ../job$SLURM_JOB_ID; then false; else kill $PPID; gate never; fi";
    let farm = TestFarm::on_slurm([line; 2]).with_config(NO_SUCCESSORS);

    farm.finish("submit 1 -auto");

    assert_eq!(farm.rounds(), 2);
}

#[test]
fn nothing_of_a_farm_lives_on_the_login_node() {
    let farm = TestFarm::on_slurm(["witness gate go"; 2])
        .with_config("max_jobs = 1")
        .with_final("echo gathered");

    let login = "LOGIN=$TEST_DIR setsid -w bash -c 'farm submit -1 -auto && kill -HUP 0'";
    farm.shell(login);
    farm.wait_for_starts(1);

    let of_login = r#"grep -lzxF "LOGIN=$TEST_DIR" /proc/[0-9]*/environ"#;
    assert_ne!(farm.shell(of_login).stdout, "", "the job has the login's variables");
    // A process that is just ending shows no variables, so one look could mislead.
    let outside_jobs = format!("{of_login} | xargs grep -Lz ^SLURM_JOB_ID=");
    wait_until("only jobs are left of the login", || farm.shell(&outside_jobs).stdout.is_empty());
    farm.open_gate("go");
    farm.cluster().settle();
    assert_eq!(farm.attempts(), [1, 1]);
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn round_five_runs_as_round_one_did() {
    let line = "{ compgen -e; printenv PATH; srun printenv SLURM_MEM_PER_CPU; } >seen";
    let farm = TestFarm::on_slurm([line; 5]).with_config("max_jobs = 1");

    farm.finish("submit -1 -auto --mem-per-cpu=10");

    assert_eq!((farm.counts(), farm.rounds()), (Counts::succeeded(5), 5));
    for id in 2..=5 {
        assert_eq!(farm.read(&format!("RUN{id}/seen")), farm.read("RUN1/seen"));
    }
}

#[test]
fn run_and_wait_fail_however_a_case_does() {
    let farm = TestFarm::on_slurm(["true"]);
    for failure in ["exit 255", "kill -SEGV $$", "eval no-such-program"] {
        farm.set_table(["true", failure]);

        farm.exec("run").exits(1);
        farm.exec("resubmit 1").succeeds();
        farm.exec("wait").exits(1);

        assert_eq!(farm.counts(), Counts::succeeded(1).failed(1), "{failure}");
    }
}

#[test]
fn a_final_script_of_any_kind_runs_and_leaves_its_exit_code() {
    let farm = TestFarm::on_slurm(["true"]).with_env("SAVED", "yes");
    for (text, end) in [
        ("#!/usr/bin/awk -f\nBEGIN { print ENVIRON[\"SAVED\"] >\"seen\"; exit 4 }", "exit code 4"),
        ("echo $SAVED >seen; kill $PPID $$", "exit code 143"),
        ("#SBATCH -t 5\r\necho $SAVED >seen\r\n", "final.sh succeeded"),
    ] {
        farm.write("final.sh", text);
        farm.write("seen", "");
        farm.finish("submit 1");
        farm.exec("status").says(end);
        assert_eq!(farm.read("seen"), "yes\n");
    }
}
