//! `farm push`: cases that join a farm from the command line, from the table, or from a case.

use serde_json::json;

use crate::support::{Counts, TestFarm, wait_until};

fn commands(farm: &TestFarm) -> Vec<(u64, String)> {
    let mut all = Vec::from_iter(farm.rows().into_iter().map(|row| (row.id, row.command)));
    all.sort();
    all
}

#[test]
fn a_pushed_case_runs_in_the_live_job_and_before_final_sh() {
    let farm = TestFarm::on_slurm(["witness gate go"]).with_final("ls -d RUN*");
    farm.exec("submit 1 -auto").succeeds();
    farm.wait_for_starts(1);

    let reply = farm.exec("push --json witness witness").succeeds().json();
    assert_eq!(reply, json!({ "ids": [2, 3], "new": true, "runner": "running", "next": null }));
    assert_eq!(farm.counts(), Counts::default().running(1).pending(2));
    farm.open_gate("go");

    farm.exec("wait").succeeds();
    assert_eq!((farm.attempts(), farm.distinct(|start| start.job)), (vec![1; 3], 1));
    assert_eq!(farm.read("final-runs"), "RUN1\nRUN2\nRUN3\n");
}

#[test]
fn a_push_before_the_first_round_or_after_the_last_says_what_will_run_it() {
    let farm = TestFarm::local(["witness"]);
    assert_eq!(farm.exec("push witness").succeeds().says("`farm submit 4 -auto`").stdout, "2\n");
    // The table's new line must keep clear of the pushed case's id.
    farm.set_table(["witness", "witness true"]);
    farm.exec("run").succeeds();
    assert_eq!(commands(&farm)[2], (3, "witness true".into()));

    let reply = farm.exec("push --json witness").succeeds().json();
    assert_eq!(reply, json!({ "ids": [4], "new": true, "runner": "nothing", "next": "farm run" }));
    assert_eq!(farm.counts(), Counts::succeeded(3).pending(1));
    farm.exec("run").succeeds();
    assert_eq!(farm.attempts(), [1; 4]);
}

#[test]
fn a_pushed_case_is_like_any_other() {
    let farm = TestFarm::on_slurm(["witness"]);
    farm.exec("push 'witness echo hello' 'witness test -e ../mended' witness").succeeds();
    farm.exec("run --only 1-3").exits(1).says("case 3: witness test -e ../mended");
    assert_eq!(farm.exec("log 2 --stdout").stdout, "hello\n");
    farm.exec("report -o report.html").succeeds();
    assert!(farm.read("report.html").contains("mended"));

    farm.write("mended", "");
    farm.finish("resubmit 1");
    assert_eq!((farm.counts(), farm.attempts()), (Counts::succeeded(4), vec![1, 1, 2, 1]));
    farm.exec("clean --results --yes").succeeds().says("the only copy of 3 pushed cases");
    assert_eq!((farm.has("RUN4"), farm.counts()), (false, Counts::default().pending(1)));
}

#[test]
fn stdin_is_read_as_a_table_is() {
    let farm = TestFarm::local([""]);
    let push = farm.spawn("push 'echo a' - 'echo d'");
    let reply = push.types("\u{feff}echo b\r\n\r\n# a comment\r\n  echo c").finish().succeeds();
    assert_eq!(reply.stdout, "1\n2\n3\n4\n");
    let lines = Vec::from_iter(commands(&farm).into_iter().map(|(_, line)| line));
    assert_eq!(lines, ["echo a", "echo b", "echo c", "echo d"]);
    assert_eq!(farm.exec("push '# nothing'").succeeds().says("no new case").stdout, "");
}

#[test]
fn many_pushers_get_ids_of_their_own_and_one_key_gives_one_push() {
    let farm = TestFarm::local([""]);
    let run = farm.spawn("run --open");
    wait_until("the farm is open", || farm.is_open());

    let pushers = Vec::from_iter((0..20).map(|n| farm.spawn(&format!("push 'witness : {n}'"))));
    let keyed = Vec::from_iter((0..5).map(|_| farm.spawn("push --json --key once witness")));
    let ids = Vec::from_iter(pushers.into_iter().map(|push| push.finish().succeeds().stdout));
    let keyed = Vec::from_iter(keyed.into_iter().map(|push| push.finish().succeeds().json()));
    farm.exec("close").succeeds();
    run.finish();

    let commands = commands(&farm);
    for (n, id) in ids.iter().enumerate() {
        assert!(commands.contains(&(id.trim().parse().unwrap(), format!("witness : {n}"))));
    }
    assert!(keyed.iter().all(|reply| reply["ids"] == keyed[0]["ids"]));
    assert_eq!(keyed.iter().filter(|reply| reply["new"] == true).count(), 1);
    assert_eq!(farm.attempts(), [1; 21]);
}

#[test]
fn a_case_that_runs_again_does_not_push_its_children_twice() {
    let twins = "cd /; farm push witness; farm push witness; test -e $FARM_DIR/mended";
    let farm = TestFarm::on_slurm([twins]).with_config("tries = 2").with_final("echo gathered");
    farm.finish("submit 1 -auto");
    assert_eq!(farm.counts(), Counts::succeeded(2).failed(1));

    farm.write("mended", "");
    farm.exec("run").succeeds();
    assert_eq!(farm.exec("log 1 --stdout").stdout, "2\n3\n");
    assert_eq!((farm.attempts(), farm.read("final-runs")), (vec![0, 1, 1], "gathered\n".into()));
}

#[test]
fn a_bare_push_offers_the_tables_new_lines_which_keep_their_ids() {
    let farm = TestFarm::local(["echo a"]);
    let run = farm.spawn("run --open");
    wait_until("the farm is open", || farm.is_open());
    farm.exec("push 'echo pushed'").succeeds();
    farm.set_table(["echo b", "echo a"]);
    assert_eq!(farm.exec("push").succeeds().stdout, "3\n");
    farm.exec("push").succeeds().says("no new case");
    farm.exec("close").succeeds();
    run.finish().succeeds();

    farm.set_table(["echo b", "echo a", "echo c"]);
    farm.exec("run").succeeds().says("added case 4");
    farm.set_table(["echo a", "echo c"]);
    farm.exec("run").succeeds().says("removed case 3");
    let expected = [(1, "echo a"), (2, "echo pushed"), (4, "echo c")];
    assert_eq!(commands(&farm), expected.map(|(id, line)| (id, line.into())));
}

#[test]
fn a_numbered_line_cannot_take_a_pushed_cases_id() {
    let farm = TestFarm::local(["1 true", "2 true"]);
    farm.exec("run").succeeds();
    assert_eq!(farm.exec("push true").stdout, "3\n");
    farm.set_table(["1 true", "2 true", "3 false"]);
    for command in ["push", "run"] {
        farm.refuses(command).says("ids above 3");
    }
    farm.set_table(["1 true", "2 true", "7 true"]);
    assert_eq!(farm.exec("push").stdout, "7\n");
    assert_eq!(farm.exec("push true").stdout, "8\n");
}

#[test]
fn what_cannot_be_pushed_is_refused() {
    let farm = TestFarm::on_slurm(["true"]);
    farm.refuses("push").says("nothing has been submitted");
    farm.refuses("push ../solve 3").says("in quotes");
    farm.refuses("push --key '' true").says("--key");
    farm.unchanged_by(|| farm.shell(r"printf 'true\n\xff\n' | farm push -").refused());
    farm.refuses("submit -1 --open").says("(-1) takes no pushed cases");
    farm.finish("submit -1");
    farm.refuses("push true").says("(-1) takes no pushed cases");

    let workflow = TestFarm::of_dag("TASK a /bin/true\n");
    for command in ["push true", "run --open"] {
        workflow.refuses(command).says("a workflow takes no pushed cases");
    }
}

#[test]
fn a_dry_run_adds_nothing_and_refuses_what_fits_no_job() {
    let farm = TestFarm::on_slurm(["true"]).with_config("linger = '1s'");
    farm.finish("submit 1 --open --cpus-per-task=2");

    farm.unchanged_by(|| farm.exec("push --dry-run 'true #FARM cpus=2'")).succeeds();
    let reply = farm.refuses("push --dry-run true 'true #FARM cpus=3'");
    reply.complains("command 2 needs 3 CPUs").complains("--cpus-per-task=3");
    farm.refuses("push --dry-run 'true #FARM cpus=many'").complains("cpus=many");
}
