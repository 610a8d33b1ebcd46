//! A DAG as a farm.

use crate::support::{Counts, TestFarm, wait_until};

const DIAMOND: &str = "\
TASK top witness
TASK left witness test -e fixed
TASK right witness
TASK bottom witness
EDGE top left
EDGE top right
EDGE left bottom
EDGE right bottom
";

/// `count` independent tasks, named t1, t2, ...
pub fn tasks(count: usize, rest: &str) -> String {
    (1..=count).map(|n| format!("TASK t{n} {rest}\n")).collect()
}

fn order_of_starts(farm: &TestFarm) -> Vec<usize> {
    farm.starts().iter().map(|start| start.case).collect()
}

#[test]
fn a_failed_task_blocks_its_descendants_until_it_is_mended() {
    let farm = TestFarm::of_dag(DIAMOND).with_final("echo gathered");

    farm.exec("run -j 2").exits(1);
    assert_eq!(farm.counts(), Counts::succeeded(2).failed(1).pending(1));
    (farm.exec("status -f").succeeds())
        .says("1 task failed with exit code 1: left")
        .says("1 task blocked, and not yet run: bottom");
    let rows = &farm.exec("status --all --json").json()["rows"];
    assert_eq!((&rows[3]["name"], &rows[3]["state"]), (&"bottom".into(), &"blocked".into()));
    farm.exec("log left").succeeds().says("task left");

    farm.write("fixed", "");
    farm.exec("run").succeeds();
    assert_eq!(farm.attempts(), [1, 2, 1, 1]);
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn auto_stops_at_a_failed_task_and_resubmit_finishes() {
    let farm = TestFarm::of_dag(DIAMOND).on_own_cluster().with_final("echo gathered");

    farm.finish("submit 2 -auto");
    assert_eq!((farm.rounds(), farm.attempts()), (1, vec![1, 1, 1]));
    assert!(farm.read("farm.log").contains("only failed cases are left"));

    farm.write("fixed", "");
    farm.finish("resubmit 2");
    assert_eq!(farm.attempts(), [1, 2, 1, 1]);
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn init_beside_a_dag_neither_writes_nor_asks_for_a_table() {
    let farm = TestFarm::empty();
    farm.write("workflow.dag", "TASK a true");

    let reply = farm.exec("init").succeeds().says("workflow.dag");

    assert!(!reply.stdout.contains("table.dat") && !farm.has("table.dat"));
    farm.exec("run").succeeds();
}

#[test]
fn the_longest_path_goes_first_among_equal_priorities() {
    let dag = format!("{}TASK urgent -p 1 witness\nEDGE t2 t3\n", tasks(3, "witness"));
    let farm = TestFarm::of_dag(&dag);

    farm.exec("run -j 1").succeeds();

    assert_eq!(order_of_starts(&farm), [4, 2, 1, 3]);
}

#[test]
fn a_dag_may_have_any_name_and_be_saved_on_windows() {
    let farm = TestFarm::local(["false"]).with_config("dag = 'my flow.txt'");
    farm.write("my flow.txt", "\u{feff}TASK a touch made\r\nTASK b rm made\r\nEDGE a b\r\n");

    farm.exec("run").succeeds();

    assert_eq!(farm.counts(), Counts::succeeded(2));
}

#[test]
fn a_dag_that_cannot_run_is_refused_before_anything_starts() {
    let farm = TestFarm::of_dag("TASK a -c 3 true\nTASK b true\nEDGE a b\nEDGE b a\n");
    farm.refuses("run").says("workflow.dag:4: this edge closes a cycle: a -> b -> a");

    farm.write("workflow.dag", "TASK a -c 3 true\n");
    farm.refuses("run -j 2").says("task a needs 3 CPUs");
    farm.refuses("submit 2").says("task a needs 3 CPUs");
    farm.refuses("submit -1").says("-1 does not apply");

    farm.set_table(["true"]);
    farm.refuses("run").says("both table.dat and workflow.dag");
}

#[test]
fn an_edited_task_runs_again_with_its_descendants_if_the_user_says_so() {
    let farm = TestFarm::of_dag(DIAMOND);
    farm.write("fixed", "");
    farm.exec("run").succeeds();

    farm.write("workflow.dag", DIAMOND.replace("right witness", "right witness true"));
    farm.refuses("run").says("task right had succeeded");
    farm.exec("run --rerun-changed").succeeds();

    assert_eq!(farm.attempts(), [1, 1, 2, 2]);
}

#[test]
fn forwarded_data_lands_once_however_often_the_run_is_killed() {
    let task = r#"-f OUT=all.txt witness bash -c 'echo $PMC_TASK >&$OUT'"#;
    let farm = TestFarm::of_dag(&tasks(120, task));

    for starts in [10, 40, 70] {
        let run = farm.spawn("run -j 4");
        farm.wait_for_starts(starts);
        drop(run);
        wait_until("the run is seen to be over", || farm.counts().running == 0);
    }
    farm.exec("run -j 4").succeeds();

    assert_eq!(farm.shell("sort -V all.txt").stdout, farm.shell("seq -f t%g 120").stdout);
}

#[test]
fn one_node_runs_a_dag_without_mpi() {
    let farm = TestFarm::of_dag(&tasks(6, "witness meet 3"));
    let farm = farm.on_own_cluster().with_config("executor = 'local'");

    farm.finish("submit 3");

    assert_eq!(farm.attempts(), [1; 6]);
    assert_eq!(farm.distinct(|start| start.slot), 3);
}

#[cfg(feature = "mpi")]
#[test]
fn n_cores_may_lie_on_several_shared_nodes() {
    let dag = format!("{}TASK wide -c 2 -p -1 witness\n", tasks(12, "witness meet 6"));
    let farm = TestFarm::of_dag(&dag).on_own_cluster();

    farm.finish("submit 6");

    assert_eq!(farm.attempts(), [1; 13]);
    assert_eq!(farm.distinct(|start| start.job), 1);
    assert_eq!(farm.distinct(|start| start.node), 2);
    assert_eq!(farm.distinct(|start| start.metajob_id), 6);
}

#[test]
fn a_task_whose_parents_have_changed_is_a_changed_task() {
    let dag = "TASK part witness\nTASK merge witness\nTASK plot witness\nEDGE merge plot\n";
    let farm = TestFarm::of_dag(&format!("{dag}EDGE part merge\n"));
    farm.exec("run").succeeds();

    farm.write("workflow.dag", format!("{dag}TASK new witness\nEDGE new merge\nEDGE part merge"));
    farm.refuses("run").says("the parents of task merge").says("task merge had succeeded");
    farm.exec("run --rerun-changed").succeeds();
    assert_eq!(order_of_starts(&farm), [1, 2, 3, 4, 2, 3]);

    farm.write("workflow.dag", format!("{dag}EDGE part merge\n"));
    farm.refuses("run").says("task merge had succeeded");
    farm.exec("run --keep-results").succeeds();
    farm.exec("run").succeeds().says("Nothing is left");
    assert_eq!(farm.attempts(), [1, 2, 2, 1]);
}
