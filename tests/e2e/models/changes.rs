//! What a model runs again when its files are lost, or its inputs or operations change.

use super::{WHILE_SMALL, assert_count_matches_brute_force, counting, of_model, of_one_operation};
use crate::model_plans::of_copies;
use crate::support::TestFarm;

const A_TO_D: &str = "{name = 'main', parameters = 'a > d'}";
const CHAIN: [(&str, &str, &str); 3] = [("p", "a > b", ""), ("q", "b > c", ""), ("r", "c > d", "")];

/// The names that the operations log during one successful run.
#[track_caller]
fn ran(farm: &TestFarm, arguments: &str) -> String {
    farm.write("ran", "");
    farm.exec(&format!("run {arguments}")).succeeds();
    farm.read("ran")
}

fn edit(farm: &TestFarm, from: &str, to: &str) {
    assert!(farm.read("model.toml").contains(from));
    farm.write("model.toml", farm.read("model.toml").replace(from, to));
}

#[test]
fn a_loop_whose_work_files_are_purged_makes_them_again() {
    let signature = "(($(<{a}) != 8)) || test -e mended || exit; echo $(($(<{a}) * 2)) >{b}";
    let farm = of_one_operation("x > x", signature, WHILE_SMALL);
    farm.exec("run").exits(1);

    farm.shell("rm -r data/.work; touch mended").succeeds();
    farm.exec("run").succeeds().says("will be made again");

    assert_eq!(farm.read("data/x"), "64\n");
}

#[test]
fn a_split_makes_again_what_was_purged_and_an_operation_inside_it_can_be_redone() {
    let farm = counting("./sat add", "test -e mended &amp;&amp; witness ./sat add");
    farm.exec("run --task main").exits(1);
    farm.shell("rm -r data/.work; touch mended").succeeds();
    farm.exec("run").succeeds();
    assert_count_matches_brute_force(&farm);
    assert_eq!(farm.starts().len(), 15);

    farm.exec("run --redo whole/half.2").succeeds();
    assert_eq!(farm.starts().len(), 15 + 8);

    farm.shell("rm -r data/.work").succeeds();
    farm.exec("run").succeeds().says("Nothing is left");
    farm.exec("run --redo add").succeeds();
    assert_count_matches_brute_force(&farm);
    assert_eq!(farm.starts().len(), 15 + 8 + 15);
}

#[test]
fn a_file_between_two_steps_is_made_again_only_once_it_is_needed() {
    let farm = of_copies(&CHAIN, A_TO_D);
    assert_eq!(ran(&farm, ""), "pqr");
    for (deleted, arguments, expected) in [
        ("data/b", "", ""),
        ("data/d", "", "r"),
        ("data/c", "--redo r", "pqr"),
        ("data/[cd]", "", "qr"),
    ] {
        farm.shell(&format!("rm {deleted}")).succeeds();
        assert_eq!(ran(&farm, arguments), expected, "{deleted}");
    }
}

#[test]
fn a_step_that_is_redone_does_not_read_its_own_earlier_result() {
    let operations = [("p", "a > b", ""), ("q", "b > b", "")];
    let farm = of_copies(&operations, "{name = 'main', parameters = 'a > b', operations = 'p, q'}");
    farm.exec("run").succeeds();
    farm.exec("run --redo q").succeeds();
    assert_eq!(farm.read("data/b"), "p q\n");
}

#[test]
fn a_changed_input_runs_again_what_read_it_and_what_follows() {
    let text = r#"
        parameter = [{name = "x", list = 3}, {name = "y", list = 3}, {name = "all"}]
        module = [{name = "cat", parameters = "a > b", signature = "cat {a} | tee -a ran >{b}"}]
        operation = [
            {name = "copy", parameters = "x > y", module_name = "cat"},
            {name = "join", parameters = "y > all", module_name = "cat"},
        ]
        task = [{name = "main", parameters = "x > all"}]"#;
    let farm = of_model("model.toml", text);
    farm.shell("for j in 1 2 3; do printf $j >data/x.$j; done").succeeds();
    farm.exec("run").succeeds();
    farm.shell("touch -d tomorrow data/x.*").succeeds();
    assert_eq!(ran(&farm, ""), "");

    farm.write("data/x.2", "7");
    farm.refuses("run").says("task copy.2 had succeeded before data/x.2 changed");
    assert_eq!(ran(&farm, "--rerun-changed"), "7173");

    farm.write("data/x.1", "8");
    assert_eq!(ran(&farm, "--keep-results"), "");
    assert_eq!(ran(&farm, ""), "");
}

#[test]
fn a_changed_input_reaches_the_results_of_other_tasks() {
    let tasks = "{name = 'b', parameters = 'a > b'}, {name = 'c', parameters = 'a > c'}";
    let farm = of_copies(&[("p", "a > b", ""), ("q", "a > c", "")], tasks);
    farm.exec("run --task b").succeeds();
    farm.write("data/a", "new");
    farm.exec("run --task c").succeeds();
    farm.exec("run --task b").succeeds();
    assert_eq!(farm.read("data/b"), "new p\n");
}

#[test]
fn a_loop_that_replaces_its_input_has_not_changed_it_but_the_user_can() {
    let farm = of_one_operation("x > x", "echo $(($(<{a}) * 2)) >{b}", WHILE_SMALL);
    farm.exec("run").succeeds();
    farm.exec("run").succeeds().says("Nothing is left");

    farm.write("data/x", "3\n");
    farm.refuses("run").says("data/x changed");
    farm.exec("run --rerun-changed").succeeds();
    assert_eq!(farm.read("data/x"), "96\n");
}

#[test]
fn an_operation_with_other_parameters_has_changed_even_if_its_command_has_not() {
    let farm = of_copies(&CHAIN, A_TO_D);
    edit(&farm, "$(<{i}) r", "$(cat data/[bc]) r");
    farm.exec("run").succeeds();

    edit(&farm, "'c > d'", "'b > d'");

    farm.refuses("run").says("task r had succeeded before the edit");
    assert_eq!(ran(&farm, "--rerun-changed"), "r");
}
