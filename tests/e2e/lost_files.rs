//! Whatever `.farm/` loses is repaired or explained, and no case runs twice at once.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::models::two_ways;
use crate::support::{Counts, TestFarm, times};

type Loss = fn(&Path);
// A live worker may just have renamed or removed the file.
const DELETE: Loss = |file| drop(fs::remove_file(file));
const EMPTY: Loss = |file| drop(fs::File::options().write(true).truncate(true).open(file));

/// The last file of each kind, so that a new kind of file joins these tests by itself.
fn one_of_each_kind(farm: &TestFarm) -> Vec<PathBuf> {
    let kind = |file: &Path| {
        let name = file.strip_prefix(farm.dir()).unwrap().to_str().unwrap();
        name.replace(|letter: char| letter.is_ascii_hexdigit(), "")
    };
    let files = farm.files(".farm").into_iter().map(|file| (kind(&file), file));
    let mut files = Vec::from_iter(BTreeMap::from_iter(files).into_values());
    files.sort();
    files
}

/// Loses each kind of file in turn from a farm that has ended, and then runs what is left.
fn goes_on_after_each_loss(farm: &TestFarm, check: impl Fn(&str)) {
    let (before, files) = (farm.counts(), one_of_each_kind(farm));
    assert!(files.iter().any(|file| file.ends_with("table")), "{files:?}");
    farm.shell("cp -a . ../saved").succeeds();
    for (file, lose) in files.iter().flat_map(|file| [(file, DELETE), (file, EMPTY)]) {
        farm.shell("find . -mindepth 1 -delete && cp -a ../saved/. . && : >../evidence").succeeds();
        lose(file);
        let name = file.to_str().unwrap();
        assert!(fs::read(file).unwrap_or_default().is_empty(), "{name}");
        if name.ends_with(".journal") {
            farm.exec("status").succeeds().complains(name).complains("runs again");
            farm.exec("run").succeeds();
        } else {
            assert_eq!(farm.counts(), before, "{name}");
            farm.exec("run").succeeds();
            check(name);
        }
    }
}

#[test]
fn a_table_that_has_ended_keeps_its_results_through_the_loss_of_any_file() {
    let mendable = "witness test -e ../../mended";
    let farm = TestFarm::on_slurm(["witness", mendable]).with_final("echo gathered");
    farm.exec("run").exits(1);
    // The ids no longer follow from table.dat alone.
    farm.set_table(["witness echo new", "witness", mendable]);
    farm.finish("submit 1 -auto");
    farm.exec("push 'echo pushed'").succeeds();
    farm.write("../mended", "");

    goes_on_after_each_loss(&farm, |name| assert_eq!(farm.attempts(), [0, 1], "{name}"));
}

#[test]
fn a_model_that_has_ended_keeps_its_results_through_the_loss_of_any_file() {
    let farm = two_ways();
    farm.write("data/x1.txt", "b\nc\na\n");
    farm.exec("run").succeeds();

    goes_on_after_each_loss(&farm, |name| assert!(!farm.has(".farm/rounds/0002"), "{name}"));
}

fn live_jobs_outlast_each_loss(lose: Loss) -> TestFarm {
    let farm = TestFarm::on_slurm(["witness", "witness alone", "witness alone", "witness alone"]);
    farm.exec("submit 1 -auto").succeeds();
    farm.wait_for_starts(2);
    farm.exec("add 1").succeeds();
    farm.wait_for_starts(3);

    for file in one_of_each_kind(&farm) {
        lose(&file);
        farm.exec("resubmit 1").refused().says("it has 7 jobs queued or running");
    }

    farm.open_gate("all");
    farm.cluster().settle();
    farm.exec("run").succeeds();
    assert!(!farm.has("../overlaps"));
    farm
}

#[test]
fn live_jobs_are_seen_and_keep_their_results_whichever_file_is_deleted() {
    assert_eq!(live_jobs_outlast_each_loss(DELETE).attempts(), [1, 1, 1, 1]);
}

#[test]
fn live_jobs_are_seen_and_keep_their_results_whichever_file_is_emptied() {
    assert_eq!(live_jobs_outlast_each_loss(EMPTY).attempts(), [1, 1, 1, 1]);
}

#[test]
fn queued_jobs_that_lose_their_list_or_claims_say_so_and_the_next_round_runs_the_cases() {
    let farm = TestFarm::on_slurm(["witness"]);
    for (lost, why) in
        [("0001/list", "list or its index is missing"), ("0002/claims", "no case to claim")]
    {
        farm.exec("submit 1 -auto --hold").succeeds();
        let release = "scontrol release $(squeue -h -o '%F %r' | awk '/Held/ { print $1 }')";
        farm.shell(&format!("rm -r .farm/rounds/{lost} && {release}")).succeeds();
        farm.exec("wait").exits(1).says(why).says("farm resubmit 1 -auto");
    }
    farm.exec("run").succeeds();
    assert_eq!(farm.attempts(), [1]);
}

#[test]
fn jobs_whose_records_were_deleted_are_still_seen_and_killed() {
    let farm = TestFarm::on_slurm(times(2, "witness alone"));
    farm.exec("submit 1 -auto").succeeds();
    farm.wait_for_starts(1);

    farm.shell("rm .farm/rounds/0001/plan.json*").succeeds();
    farm.refuses("kill").says("farm repair");
    farm.refuses("repair").says("still live").says("scancel");
    for gone in [".farm/rounds/0001", ".farm", "OUTPUT farm.log"] {
        farm.shell(&format!("rm -r {gone}")).succeeds();
        for command in ["submit 1", "run", "clean --yes"] {
            farm.refuses(command).says("4 jobs queued or running, whose records").says("farm kill");
        }
    }
    farm.exec("status").says("records are gone: 1 job running");
    assert_eq!(farm.queued_roles(), ["cases", "follow-up"]);
    farm.exec("kill").succeeds().says("Cancelled 4 jobs");

    farm.open_gate("all");
    farm.finish("submit 1");
    assert_eq!(farm.counts(), Counts::succeeded(2));
    assert!(!farm.has("../overlaps"));
}

#[test]
fn a_local_run_whose_records_were_deleted_is_still_seen_and_killed() {
    let farm = TestFarm::local(["witness gate never"]);
    let run = farm.spawn("run");
    farm.wait_for_starts(1);

    for gone in [".farm/rounds/0001/owner.json", ".farm"] {
        farm.shell(&format!("rm -r {gone}")).succeeds();
        farm.refuses("run").says("still live");
    }
    farm.exec("kill").succeeds().says("Stopped the local run");
    run.finish().refused().says("moved or deleted");
    assert!(!farm.has(".farm-run.json"));
}

#[test]
fn a_drain_reaches_a_worker_whose_switch_was_deleted() {
    let farm = TestFarm::local(times(100, "witness sleep 2"));
    let run = farm.spawn("run -j 1");
    farm.wait_for_starts(1);

    farm.shell("rm .farm/rounds/0001/drain && farm drain").succeeds();

    run.finish().exits(1).says("drained");
}

#[test]
fn repair_rebuilds_what_has_no_spare_and_never_gives_a_result_to_another_line() {
    let mendable = "witness test -e ../mended";
    let table = ["witness echo new", "witness", mendable];
    let farm = TestFarm::local(&table[1..]);
    farm.exec("run").exits(1);
    farm.set_table(table);
    farm.exec("run").exits(1);

    farm.shell("rm .farm/rounds/*/{table,plan.json}*").succeeds();
    farm.refuses("status").says("plan.json is missing").says("farm repair");
    farm.exec("repair").refused().says("table.dat has been edited since round 1");
    farm.set_table(&table[1..]);
    farm.exec("repair").refused().says("table.dat has been edited since round 2");
    farm.set_table(table);
    farm.exec("repair").succeeds().says("0002/table");

    farm.write("mended", "");
    farm.exec("run").succeeds();
    assert_eq!(farm.attempts(), [1, 3, 1]);
}

#[test]
fn repair_goes_by_the_tables_date_when_the_list_is_lost_too() {
    let farm = TestFarm::local(["witness"]);
    farm.exec("run").succeeds();
    farm.shell("rm .farm/rounds/0001/{table,list}*").succeeds();

    farm.set_table(["witness echo new", "witness"]);
    let refusal = farm.refuses("repair").says("table.dat was saved after round 1");

    farm.set_table(["witness"]);
    farm.shell(refusal.stderr.split('`').nth(1).unwrap()).succeeds();
    assert_eq!(farm.counts(), Counts::succeeded(1));
}

#[test]
fn queued_jobs_bring_back_what_they_need_by_themselves() {
    let farm = TestFarm::on_slurm(["witness"]);
    farm.exec("submit 1 --hold").succeeds();
    farm.shell("cd .farm/rounds/0001 && rm plan.json table && scontrol release $(<cases.id)")
        .succeeds();
    farm.cluster().settle();
    assert_eq!(farm.attempts(), [1]);
}

#[test]
fn repair_rebuilds_a_workflow_without_reviving_a_result_that_was_to_be_redone() {
    let farm = TestFarm::of_dag(
        "TASK a witness\nTASK b witness test ! -e broken\nTASK c witness\nEDGE a b\nEDGE b c\n",
    );
    farm.exec("run").succeeds();
    farm.write("broken", "");
    farm.exec("run --redo b").exits(1);

    farm.shell("rm broken .farm/rounds/0002/{table,workflow.dag}*").succeeds();
    farm.refuses("run").says("table is missing").says("farm repair");
    farm.exec("repair").succeeds();

    farm.exec("run").succeeds();
    assert_eq!(farm.attempts(), [1, 3, 2]);
}

#[test]
fn lost_output_is_named_and_costs_no_result() {
    let farm = TestFarm::local(["echo hello"]);
    farm.exec("run").succeeds();
    for lose in [EMPTY, DELETE] {
        lose(&farm.dir().join(".farm/rounds/0001/workers/0.0.0.out"));
        farm.refuses("log 1").says("what the case printed is lost");
        assert_eq!(farm.counts(), Counts::succeeded(1));
    }
}

#[test]
fn a_damaged_file_is_named_and_comes_back_once_it_is_deleted() {
    let farm = TestFarm::local(["true"]);
    farm.exec("run").succeeds();
    for name in ["plan.json", "table"] {
        farm.shell(&format!("truncate -s 20 .farm/rounds/0001/{name}")).succeeds();
        farm.refuses("status").says(&format!("{name} is damaged")).says("delete it");
        farm.shell(&format!("rm .farm/rounds/0001/{name}")).succeeds();
        farm.exec("status").succeeds().complains("spare copy").says("1 of 1 succeeded");
    }
}

#[test]
fn repair_lets_a_model_go_on_without_its_copy_or_its_plan() {
    for lost in ["model.xml", "plan.json"] {
        let farm = two_ways();
        farm.write("data/x1.txt", "b\nc\na\n");
        farm.exec("run").succeeds();

        farm.shell(&format!("rm .farm/rounds/0001/{lost}*")).succeeds();
        farm.refuses("run").says("farm repair");
        farm.exec("repair").succeeds();

        farm.exec("run").succeeds();
        let rows = farm.exec("status --json --all").json()["rows"].take();
        assert_eq!((&rows[0]["attempts"], &rows[1]["attempts"]), (&1.into(), &1.into()), "{rows}");
    }
}
