//! META-Farm's command names do what their farm equivalents do.

mod drivers;

use crate::support::{Counts, TestFarm, wait_until};

#[test]
fn a_farm_can_be_driven_by_the_old_names() {
    let farm =
        TestFarm::on_slurm(["witness gate go"; 2]).with_job_script("#SBATCH -t 10\ntask.run");
    let cluster = farm.cluster();
    cluster.drain("n2");

    farm.shell("submit.run 2 -auto -c 4").succeeds();
    farm.wait_for_starts(1);
    farm.shell("list.run").succeeds().says(&cluster.case_jobs()[0].array);
    farm.shell("prune.run").succeeds();
    assert_eq!(cluster.case_jobs_in("PENDING"), 0);
    farm.shell("kill.run").succeeds();
    cluster.settle();

    farm.open_gate("go");
    farm.shell("resubmit.run -1").succeeds();
    cluster.settle();
    assert_eq!(farm.counts(), Counts::succeeded(2));
}

#[test]
fn several_task_runs_in_one_job_make_one_worker() {
    let farm = TestFarm::on_slurm(["witness"; 12])
        .with_job_script("#SBATCH -t 10\nfor i in 1 2 3 4; do task.run & done\nwait");

    farm.finish("submit 1");

    assert_eq!(farm.attempts(), [1; 12]);
    assert_eq!(farm.job_output().matches("stopped:").count(), 1);
}

#[test]
fn a_script_makes_a_farm_loops_on_query_and_parses_the_statuses() {
    let farm = TestFarm::empty().on_own_cluster();
    farm.shell("farm_init.run .").succeeds();
    for command in ["query.run", "list.run", "Status.run"] {
        farm.shell(command).refused().says("nothing has been submitted");
    }
    farm.shell("submit.run 2").refused().says("Your_account_name");
    farm.shell("sed -i 's/0-00:10/0-00:20/; s/Your_account_name/def-ada/' job_script.sh")
        .succeeds();
    farm.shell("submit.run 2 -p none").refused().says("partition");
    farm.shell("resubmit.run 2").refused().says("nothing to resubmit");
    farm.set_table(["gate go; exit 3", "gate go", "false", "echo $ID >id"]);

    farm.shell("submit.run 2 -auto").succeeds();
    farm.shell("query.run").exits(1).says("Cases: 0 of 4 done");
    farm.shell("resubmit.run 1").refused().says("still live");
    farm.open_gate("go");
    farm.shell("until queue.run; do sleep 0.5; done").succeeds();

    assert_eq!(farm.shell("Status.run").stdout, "1 3\n2 0\n3 1\n4 0\n");
    assert_eq!(farm.shell("Status.run -f").stdout, "2 0\n4 0\n1 3\n3 1\n");
    assert_eq!(farm.shell("sort STATUSES/status.*").stdout, "1 3\n2 0\n3 1\n4 0\n");
    assert_eq!(farm.read("RUN4/id"), "4\n");
    assert!(farm.job_output().contains("Case 4:"));
    assert_eq!(farm.exec("status --times").stdout.lines().flat_map(str::parse::<f64>).count(), 2);

    farm.write("mine.sh", "");
    farm.shell("echo yes | clean.run").succeeds();
    let left = "config.h job_script.sh mine.sh resubmit_script.sh single_case.sh table.dat\n";
    assert_eq!(farm.shell("echo $(ls -A)").stdout, left);
}

#[test]
fn autojob_follows_up_a_round_once_its_jobs_have_ended() {
    let farm = TestFarm::on_slurm(["gate go"]);
    farm.shell("autojob.run").refused().says("nothing has been submitted");
    farm.shell("submit.run 1").succeeds();
    farm.shell("autojob.run").refused().says("still live");
    farm.open_gate("go");
    farm.cluster().settle();

    let farm = farm.with_final("echo gathered");
    farm.shell("autojob.run && autojob.run").succeeds();
    farm.cluster().settle();

    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn query_prunes_the_queued_jobs_that_the_worker_could_not() {
    let farm = TestFarm::on_slurm(["witness"; 3]);
    farm.shim("scancel", r#"[[ -z ${SLURM_JOB_ID-} ]] && exec "$real" "$@""#);
    farm.cluster().drain("n[1-2]");
    farm.shell("submit.run 2 && scontrol hold $(squeue -h -o %F)_2").succeeds();
    farm.shell("query.run").exits(1).says("2 queued");
    farm.cluster().resume("n[1-2]");
    wait_until("the first job has ended", || farm.cluster().case_jobs_in("COMPLETED") == 1);

    farm.shell("query.run").says("they were cancelled");

    farm.cluster().settle();
    farm.shell("query.run").succeeds().says("0 queued, 2 done").says("3 of 3 done");
}

#[test]
fn link_makes_every_name_and_replaces_nothing_else() {
    let farm = TestFarm::local(["true"]);
    farm.exec("link ../links").succeeds();
    farm.exec("link ../links").succeeds();
    farm.exec("run").succeeds();

    assert_eq!(farm.shell("../links/Status.run").stdout, "1 0\n");
    let in_bin =
        farm.shell(&format!("cd '{}' && ls *.run", crate::support::in_repository("bin").display()));
    assert_eq!(farm.shell("cd ../links && ls *.run").stdout, in_bin.stdout);

    farm.write("kill.run", "META's own");
    farm.refuses("link .").says("kill.run exists");
}
