//! What counts, and what runs again, when a model goes from one task or plan to another.

use crate::models::{of_model, two_ways};
use crate::support::TestFarm;

#[test]
fn a_picked_plan_is_resumed_whatever_has_been_measured_since() {
    let farm = two_ways();
    farm.write("data/x1.txt", "b\nc\na\n");
    let edit = |from, to| farm.write("model.xml", farm.read("model.xml").replace(from, to));
    edit("head -n 1", "head -n one");
    farm.exec("run --plan 2").exits(1);
    edit("head -n one", "head -n 1");
    farm.exec("plan --task main").says("Plan 2 is the one that you picked").says("f1  x1 > x2");
    farm.exec("run --plan 2").succeeds();
    farm.exec("run --plan 2").says("Nothing is left");
    assert_eq!((farm.read("data/x4.txt"), farm.has("data/x3.txt")), ("a\n".into(), false));
}

/// Operations that log their names, and write them after their input.
pub fn of_copies(operations: &[(&str, &str, &str)], tasks: &str) -> TestFarm {
    let mut text = format!(
        "parameter = [{{name = 'a'}}, {{name = 'b'}}, {{name = 'c'}}, {{name = 'd'}}]\ntask = [{tasks}]\n"
    );
    for (name, sides, more) in operations {
        text += &format!(
            "[[module]]\nname = '{name}'\nparameters = 'i > o'\n\
             signature = 'echo $(<{{i}}) {name} >{{o}}; printf {name} >>ran'\n\
             [[operation]]\nname = '{name}'\nparameters = '{sides}'\nmodule_name = '{name}'\n{more}\n"
        );
    }
    let farm = of_model("model.toml", &text);
    farm.write("data/a", "");
    farm
}

#[test]
fn what_another_plan_has_overwritten_is_made_again() {
    for condition in ["", "run_condition = 'true'"] {
        let operations = [("p", "a > b", ""), ("q", "a > b", ""), ("f", "b > c", condition)];
        let farm = of_copies(&operations, "{name = 'main', parameters = 'a > c'}");
        for (plan, result) in [(1, "p f\n"), (2, "q f\n"), (1, "p f\n")] {
            farm.exec(&format!("run --plan {plan}")).succeeds();
            assert_eq!(farm.read("data/c"), result);
        }
    }
}

#[test]
fn the_results_of_another_task_stay_unless_they_are_touched_or_deleted() {
    let farm = of_copies(
        &[("p", "a > b", ""), ("q", "b > c", ""), ("r", "b > d", "")],
        "{name = 'c', parameters = 'a > c'}, {name = 'd', parameters = 'a > d'}",
    );
    let runs = |arguments: &str, expected: &str| {
        farm.write("ran", "");
        farm.exec(&format!("run {arguments}")).succeeds();
        assert_eq!(farm.read("ran"), expected, "{arguments}");
    };
    runs("--task c", "pq");
    farm.write("model.toml", farm.read("model.toml") + "# a comment\n");
    runs("--task d", "r");
    runs("--redo r", "r");
    runs("--task c", "");
    farm.shell("rm data/c").succeeds();
    runs("--task c", "q");
    runs("--redo p", "pq");
    runs("--task d", "r");
}

#[test]
fn a_module_that_is_too_wide_for_a_later_plan_is_named() {
    let operations = [("p", "a > b", "run_condition = 'false'"), ("q", "a > b", "")];
    let farm = of_copies(&operations, "{name = 'main', parameters = 'a > b'}");
    let wide = farm.read("model.toml").replace("printf q >>ran'", "'\ncores = 8");
    farm.write("model.toml", wide);
    farm.exec("run -j 2").exits(1).says("the module q needs 8 cores");
}
