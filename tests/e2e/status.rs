//! What `farm status` and `farm queue` tell the user.

use crate::support::{Cluster, Counts, TestFarm, times, wait_until};

#[test]
fn status_names_the_next_command() {
    let farm = TestFarm::on_slurm(["true", "false"]);
    assert_eq!(farm.counts(), Counts::default().pending(2));
    assert_eq!(farm.rounds(), 0);
    farm.exec("status").succeeds().says("farm submit");

    farm.finish("submit 1");

    farm.exec("status").succeeds().says("farm status -f");
    farm.exec("status -f").succeeds().says("farm resubmit");
}

#[test]
fn a_running_farm_has_a_rate_and_a_time_left() {
    let line = "witness; if is-start 11; then gate never; fi";
    let farm = TestFarm::on_slurm(times(20, line));

    farm.exec("submit 1").succeeds();

    wait_until("a case hangs", || farm.counts() == Counts::succeeded(10).running(1).pending(9));
    farm.exec("status").succeeds().says("cases/").says("left");
}

#[test]
fn thousands_of_failures_with_one_cause_read_as_one_group() {
    let missing_input = "echo step 1 >&2; echo \"no input for case $ID\" >&2; exit 42";
    let table = [times(2, "true"), times(5000, missing_input), vec!["true", "kill -SEGV $$"]];
    let farm = TestFarm::local(table.concat()).with_config("case_dirs = false");
    farm.exec("run").exits(1);

    let report = farm.exec("status -f").succeeds().says("3-5002").says("42").says("SEGV");

    assert_eq!(report.stdout.matches("step 1\n").count(), 1, "{report}");
    assert!(report.stdout.lines().count() < 40, "{report}");
    assert_eq!(farm.counts(), Counts::succeeded(3).failed(5001));
}

#[test]
fn a_failure_shows_the_end_of_its_stderr() {
    let farm = TestFarm::local(["../solve", "no-such-program"]);
    farm.write_program("solve", "#!/bin/sh\nseq 100000 >&2\necho diverged >&2\nexit 3\n");
    farm.exec("run").exits(1);

    let report = farm.exec("status -f").succeeds().says("diverged").says("127").says("not found");

    assert!(report.stdout.lines().count() < 60, "{report}");
}

#[test]
fn all_lists_every_case() {
    let farm = TestFarm::local(["echo first", "exit 3"]).with_config("tries = 2");
    farm.exec("run").exits(1);

    farm.exec("status --all").succeeds().says("echo first").says("exit 3");
    let rows = &farm.exec("status --all --json").json()["rows"];

    assert_eq!([&rows[0]["state"], &rows[1]["state"]], ["succeeded", "failed"]);
    assert_eq!([&rows[0]["attempts"], &rows[1]["attempts"]], [1, 2]);
}

#[test]
fn queue_says_why_a_job_waits() {
    let farm = TestFarm::on_slurm(["true"]);

    farm.exec("submit 1 --hold").succeeds();

    farm.exec("queue").succeeds().says("JobHeldUser");
    assert_eq!(farm.exec("queue --json").json()["jobs"][0]["reason"], "JobHeldUser");
}

#[test]
fn status_says_why_a_retry_did_not_reach_the_failed_cases() {
    let farm = TestFarm::on_slurm(["false"]).with_job_script("#SBATCH --time=10\nexit\nfarm work");
    farm.exec("run").exits(1);

    farm.finish("resubmit 1");

    farm.exec("status").succeeds().says("no job got as far as `farm work`");
}

#[test]
fn a_held_job_is_explained_everywhere_and_the_advice_releases_it() {
    let farm = TestFarm::on_slurm(["true"]);
    farm.exec("submit 1 -auto --hold").succeeds();
    let release = format!("scontrol release {}", farm.cluster().case_jobs()[0].array);

    for command in ["status", "queue"] {
        let reply = farm.exec(command).succeeds().says("1 job cannot start (JobHeldUser)");
        assert!(!reply.says(&release).stdout.contains("follow-up job waits"));
    }
    let status = farm.exec("status --json").json();
    assert_eq!(
        (&status["next"], &status["queued"][0]["jobs"]),
        (&release.clone().into(), &1.into())
    );
    farm.shell(
        "farm status --watch >seen & until grep -qs 'on hold' seen; do sleep 0.1; done; kill $!",
    )
    .succeeds();

    let wait = "farm wait 2>said & until grep -qs 'on hold' said; do sleep 0.1; done";
    farm.shell(&format!("{wait}; {release}; wait $!")).succeeds();
    assert_eq!(farm.read("said").matches(&release).count(), 1);
}

#[test]
fn status_tells_a_wait_that_will_end_from_one_that_will_not() {
    let cluster = Cluster::start_with("--set 'PartitionName=brief Nodes=ALL'");
    let farm = TestFarm::local(["true"]).on(cluster);
    farm.exec("submit 1 --begin=now+1hour").succeeds();
    wait_until("Slurm has a reason", || farm.exec("status").stdout.contains("(BeginTime)"));
    farm.exec("status").says("1 job waits").says("Next: farm wait");
    farm.exec("kill").succeeds();

    // The partition's limit is lowered while the job waits.
    farm.cluster().drain("n[1-2]");
    farm.exec("submit 1 --partition=brief").succeeds();
    farm.cluster().exec("scontrol update partition=brief maxtime=5").succeeds();
    farm.cluster().resume("n[1-2]");

    wait_until("Slurm has a reason", || {
        farm.exec("status").stdout.contains("(PartitionTimeLimit)")
    });
    farm.exec("status").says("cannot start").says("a shorter --time").says("Next: farm kill");
}

#[test]
fn status_shows_the_last_words_of_a_job_that_never_reached_the_worker() {
    let script = "#SBATCH --time=10\nseq 1000; echo no such module >&2; exit 1\nfarm work";
    let farm = TestFarm::on_slurm(["true"; 2]).with_job_script(script);
    for (args, file) in [("", "OUTPUT/slurm-"), ("--error=%x-%N.%3a.err", ".002.err")] {
        farm.finish(&format!("submit 2 {args}"));

        let reply = farm.exec("status").succeeds().says(file).says("| no such module");
        assert!(reply.stdout.lines().count() < 20, "{reply}");
    }
}
