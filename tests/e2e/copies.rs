//! A copy of a farm is a farm of its own, and a farm that is moved is still the same one.

use crate::support::{Counts, TestFarm, times, wait_until};

/// One case has succeeded, the second runs until the gate opens, and the third waits.
fn three_cases() -> TestFarm {
    TestFarm::local(["witness", "witness gate $(basename $FARM_DIR)", "witness"])
}

fn wait_for_the_second_case(farm: &TestFarm) {
    farm.wait_for_starts(2);
    assert_eq!(farm.counts(), Counts::succeeded(1).running(1).pending(1));
}

fn the_copy_leaves_the_original_alone(farm: &TestFarm) {
    wait_for_the_second_case(farm);
    farm.open_gate("copy");
    farm.unchanged_by(|| {
        // It fails if the worker renames a token just then.
        wait_until("the farm is copied", || farm.shell("cp -rT . ../copy").status.success());
        for command in ["kill", "drain"] {
            farm.exec(&format!("-C ../copy {command}")).succeeds().says("Nothing of this farm");
        }
        farm.exec("-C ../copy add 1").refused();
        farm.exec("-C ../copy run").succeeds().says("3 of 3 succeeded");
        farm.exec("-C ../copy clean --results --yes").succeeds();
    });
    farm.open_gate("study");
    farm.exec("wait").succeeds();
    assert_eq!(farm.attempts(), [1, 2, 2]);
}

#[test]
fn a_copy_made_during_a_local_run_is_a_farm_of_its_own() {
    let farm = three_cases();
    let run = farm.spawn("run -j 1");
    the_copy_leaves_the_original_alone(&farm);
    run.finish().succeeds();
}

#[test]
fn a_copy_made_under_live_jobs_is_a_farm_of_its_own() {
    let farm = three_cases().on_own_cluster();
    farm.exec("submit 1 -auto").succeeds();
    // As after a purge, which must not make the copy take itself for the farm, moved.
    farm.shell("rm .farm/rounds/0001/*-0001-*.sh").succeeds();
    the_copy_leaves_the_original_alone(&farm);
}

#[test]
fn a_local_run_that_is_moved_keeps_its_results_and_goes_on_in_the_new_place() {
    let farm = three_cases();
    let run = farm.spawn("run -j 1");
    wait_for_the_second_case(&farm);

    let farm = farm.named("moved");
    farm.refuses("run").says("still live");
    farm.open_gate("study");
    run.finish().refused().says("moved or deleted");

    farm.exec("run").succeeds();
    assert_eq!(farm.attempts(), [1, 1, 1]);
}

#[test]
fn a_moved_farm_knows_all_its_jobs_whatever_takes_its_old_place() {
    let farm = TestFarm::on_slurm(times(3, "witness gate never"));
    farm.exec("submit 1").succeeds();
    farm.exec("add 1").succeeds();
    farm.wait_for_starts(2);

    let farm = farm.named("moved");
    for old_place in ["true", "ln -s moved study", "rm study; mkdir study"] {
        farm.shell(&format!("cd ..; {old_place}")).succeeds();
        farm.refuses("resubmit 1").says("it has 2 jobs queued or running");
    }
    farm.exec("kill").succeeds().says("Cancelled 2 jobs");
    wait_until("no job is left", || farm.cluster().live_jobs().is_empty());
}

#[test]
fn a_copy_counts_as_edited_only_once_it_is() {
    let model = crate::models::two_ways();
    model.write("data/x1.txt", "b\nc\na\n");
    for (farm, listing, edit) in [
        (TestFarm::local(["true"]), "table.dat", "false"),
        (TestFarm::of_dag("TASK a true\n"), "workflow.dag", "TASK b true"),
        (model, "model.xml", "<!-- new -->"),
    ] {
        farm.exec("run").succeeds();
        // As if `cp -r` had come to the records first.
        farm.shell("cp -r . ../copy && touch -d yesterday ../copy/.farm/rounds/*/table").succeeds();
        assert!(!farm.exec("-C ../copy status").succeeds().stdout.contains("Edited"), "{listing}");

        farm.shell(&format!("echo '{edit}' >>../copy/{listing}")).succeeds();
        farm.exec("-C ../copy status").says(&format!("Edited  {listing}"));
    }
}
