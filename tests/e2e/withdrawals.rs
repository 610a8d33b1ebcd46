//! `farm kill --only`: takes some cases out of a farm, and leaves the others running.

use crate::support::{Counts, Mode, TestFarm, in_every_mode, is_alive, wait_until};

fn states(farm: &TestFarm) -> Vec<String> {
    farm.rows().into_iter().map(|row| row.state).collect()
}

in_every_mode!(a_running_case_ends_alone_and_the_farm_is_complete_without_it);
fn a_running_case_ends_alone_and_the_farm_is_complete_without_it(mode: Mode) {
    let farm = mode.farm(["witness gate never", "witness gate go"]).with_final("echo gathered");
    let process = farm.spawn(match mode {
        Mode::Local => "run -j 2",
        Mode::Simple => "submit -1",
        _ => "submit 2 -auto",
    });
    farm.wait_for_starts(2);

    farm.exec("kill --only 1").succeeds().says("Withdrew 1 case: 1");
    let first = farm.starts().into_iter().find(|start| start.case == 1).unwrap();
    wait_until("the case has ended", || !is_alive(first.pid));
    assert_eq!(states(&farm), ["withdrawn", "running"]);
    farm.open_gate("go");
    process.finish().succeeds();

    farm.exec("wait").succeeds().says("1 withdrawn");
    assert_eq!((farm.attempts(), farm.read("final-runs")), (vec![1, 1], "gathered\n".into()));
    farm.exec("log 1").succeeds().says("withdrawn");
}

#[test]
fn a_waiting_case_never_starts_and_comes_back_only_when_it_is_named() {
    let farm = TestFarm::on_slurm(["witness gate go", "witness", "witness"]);
    farm.exec("submit 1 -auto").succeeds();
    farm.wait_for_starts(1);
    farm.exec("push witness witness").succeeds();
    farm.exec("kill --only 2,4").succeeds();
    farm.open_gate("go");
    farm.exec("wait").succeeds();
    assert_eq!(farm.attempts(), [1, 0, 1, 0, 1]);
    let status = farm.exec("status --json").json();
    assert!(status["complete"] == true && status["cases"]["withdrawn"] == 2);
    farm.exec("log 4").refused().says("withdrawn before it ran");

    farm.refuses("resubmit 1").says("nothing is left");
    farm.refuses("resubmit 1 --redo 4").says("--only brings withdrawn ones back");
    farm.finish("resubmit 1 --only 4");
    assert_eq!((farm.attempts(), farm.counts()), (vec![1, 0, 1, 1, 1], Counts::succeeded(4)));
}

#[test]
fn a_failed_case_can_be_withdrawn_and_stays_so_when_the_table_is_edited() {
    let farm = TestFarm::local(["true", "witness false"]).with_final("echo gathered");
    farm.exec("run").exits(1);
    farm.exec("kill --only 1-2").succeeds().says("Kept 1 case that had succeeded: 1");
    farm.exec("kill --only 2").succeeds().says("No case was left");
    farm.exec("report -o report.html").succeeds();
    assert!(farm.read("report.html").contains("withdrawn"));

    farm.set_table(["echo new", "true", "witness false"]);
    farm.exec("run").succeeds();
    assert_eq!(states(&farm), ["succeeded", "succeeded", "withdrawn"]);
    assert_eq!((farm.attempts(), farm.read("final-runs")), (vec![0, 1], "gathered\n".into()));
}

#[test]
fn what_cannot_be_withdrawn_is_refused() {
    let farm = TestFarm::local(["false"]);
    farm.refuses("kill --only 1").says("nothing has been submitted");
    farm.exec("run").exits(1);
    farm.refuses("kill --only 1,9").says("no case 9");

    let workflow = TestFarm::of_dag("TASK a /bin/false\n");
    workflow.exec("run").exits(1);
    workflow.refuses("kill --only a").says("cannot be withdrawn");
}

#[test]
fn a_round_that_slurm_may_yet_refuse_takes_no_withdrawal() {
    let farm = TestFarm::on_slurm(["true"; 2]);
    let withdraw = format!("'{}' kill --only 1 2>withdrawal.txt", env!("CARGO_BIN_EXE_farm"));
    farm.shim("sbatch", &format!(r#"{withdraw}; exec "$real" "$@""#));
    farm.exec("submit 1").succeeds();
    assert!(farm.read("withdrawal.txt").contains("round 1 is still being submitted"));
    farm.exec("wait").succeeds();
    assert_eq!(states(&farm), ["succeeded"; 2]);
}
