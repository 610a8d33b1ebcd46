//! Models, from the plan to the files in `data/`.

mod changes;

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{Counts, TestFarm, in_repository, wait_until};

pub fn of_model(file: &str, text: &str) -> TestFarm {
    let farm = TestFarm::local([""]);
    farm.shell("rm table.dat; mkdir data").succeeds();
    farm.write(file, text);
    farm
}

/// One operation from x to y, with more lines for its module and for itself.
fn of_one_operation(sides: &str, signature: &str, (module, operation): (&str, &str)) -> TestFarm {
    let text = format!(
        "parameter = [{{name = 'x'}}, {{name = 'y', extension = 'txt'}}]\n\
         task = [{{name = 'main', parameters = '{sides}'}}]\n\
         [[module]]\nname = 'm'\nparameters = 'a > b'\nsignature = '{signature}'\n{module}\n\
         [[operation]]\nname = 'f'\nparameters = '{sides}'\nmodule_name = 'm'\n{operation}\n"
    );
    let farm = of_model("model.toml", &text);
    farm.write("data/x", "1\n");
    farm
}

/// The example of Feoktistov and Gorsky (2016): two ways from x1 to x4.
pub fn two_ways() -> TestFarm {
    let mut text = String::from("\u{feff}<?xml version=\"1.0\"?>\r\n<model><!-- a comment -->");
    for n in 1..=4 {
        text += &format!("<parameter><name>x{n}</name><extention>txt</extention></parameter>\r\n");
    }
    for (n, command, hours) in [(1, "sort", 2), (2, "sort -r", 1), (3, "head -n 1", 1)] {
        text += &format!(
            "<module><name>m{n}</name><parameters>a > b</parameters><walltime>{hours}</walltime>\
             <signature>{command} {{a}} > {{b}}</signature></module>"
        );
    }
    for (n, from, to, module) in [(1, 1, 2, 1), (2, 1, 3, 2), (3, 2, 4, 3), (4, 3, 4, 3)] {
        text += &format!(
            "<operation><name>f{n}</name><parameters>x{from} > x{to}</parameters>\
             <module_name>m{module}</module_name></operation>"
        );
    }
    text += "<task><name>main</name><parameters>x1 &gt; x4</parameters></task></model>";
    of_model("model.xml", &text)
}

#[test]
fn the_papers_example_has_two_plans_and_runs_the_quicker() {
    let farm = two_ways();
    let plans = &farm.exec("plan main --all --json").succeeds().json()["plans"];
    let plans = Vec::from_iter(plans.as_array().unwrap().iter().map(|plan| &plan["operations"]));
    assert_eq!(plans, [&json!(["f2", "f4"]), &json!(["f1", "f3"])]);
    farm.exec("plan").succeeds().says("the least time").says("The next is f1, f3");
    farm.exec("plan --all --dot").succeeds().says("label=\"f1\", shape=box, style=dashed");
    farm.refuses("plan --plan 3").says("2 plans");
    farm.refuses("run").says("data/x1.txt");

    farm.write("data/x1.txt", "b\nc\na\n");
    farm.exec("run").succeeds();
    assert_eq!((farm.read("data/x4.txt"), farm.counts()), ("c\n".into(), Counts::succeeded(2)));
    assert!(!farm.has("data/x2.txt"));
    farm.exec("plan").says("(measured)");
    farm.exec("run").succeeds().says("Nothing is left");

    farm.exec("run --plan 2").succeeds();
    assert_eq!(farm.read("data/x4.txt"), "a\n");
}

#[test]
fn a_failure_blocks_what_follows_and_an_edit_reruns_what_it_touches() {
    let farm = two_ways().on_own_cluster().with_final("cat data/x4.txt");
    farm.write("data/x1.txt", "b\nc\na\n");
    let edit = |from, to| farm.write("model.xml", farm.read("model.xml").replace(from, to));
    edit("sort -r", "sort --no-such-option");
    farm.finish("submit 2 --task main -auto");
    assert_eq!((farm.rounds(), farm.counts()), (1, Counts::default().failed(1).pending(1)));
    farm.exec("status -f").says("exit code 2: f2").says("blocked, and not yet run: f4");
    farm.exec("log f2").says("no-such-option");

    edit("--no-such-option", "-r");
    farm.finish("resubmit 2");
    assert_eq!(farm.read("final-runs"), "c\n");

    edit("sort -r", "cat");
    farm.refuses("run").says("f2 had succeeded before the edit");
    farm.exec("run --rerun-changed").succeeds();
    assert_eq!(farm.read("data/x4.txt"), "b\n");
}

#[test]
fn an_output_that_is_missing_or_half_written_is_no_value() {
    let farm = of_one_operation(
        "x > y",
        "test -e once || { touch once; echo half >{b}; exit 1; }",
        ("", ""),
    );
    farm.exec("run").exits(1).says("exit code 1");
    farm.exec("run").exits(1).says("a missing output").says("data/y.txt");
    assert!(!farm.has("data/y.txt"));
}

#[test]
fn walltime_ends_an_instance() {
    let farm = of_one_operation("x > y", "echo half >{b}; gate never", ("walltime = 0.0003", ""));
    farm.exec("run").exits(1).says("a timeout (walltime)");
    assert!(!farm.has("data/y.txt"));
}

#[test]
fn an_mpi_module_gets_a_rank_for_each_core() {
    let farm = of_one_operation(
        "x > y",
        "printenv OMPI_COMM_WORLD_RANK | sort >{b}",
        ("cores = 3\nrun_mode = 'mpi'", ""),
    );
    let farm = farm.on_own_cluster();
    farm.refuses("run -j 2").says("needs 3 cores");
    farm.finish("submit 3");
    assert_eq!(farm.read("data/y.txt"), "0\n1\n2\n");

    let compound = "cd . && printenv OMPI_COMM_WORLD_SIZE >>{b}";
    let model = farm.read("model.toml");
    farm.write("model.toml", model.replace("printenv OMPI_COMM_WORLD_RANK | sort >{b}", compound));
    farm.finish("resubmit 3 --rerun-changed");
    assert_eq!(farm.read("data/y.txt"), "3\n3\n3\n");
}

#[test]
fn lists_go_on_element_by_element_and_can_be_taken_whole() {
    let text = r#"
        parameter = [{name = "x", list = 150}, {name = "y", list = 150}, {name = "z", list = 150}, {name = "k"}, {name = "sum"}]
        module = [
            {name = "count", parameters = "> b", signature = "n=0; for file in {b}; do echo $((++n)) >$file; done"},
            {name = "scale", parameters = "a, k > b", signature = "[[ {a} != *x.1 ]] || gate go; echo $(($(<{a}) * $(<{k}))) >{b}"},
            {name = "add", parameters = "a[] > b", signature = " # don't sort\nawk '{{ sum += $1 }} END {{ print sum }}' {a[]} >{b}"},
        ]
        operation = [
            {name = "count", parameters = "> x", module_name = "count"},
            {name = "once", parameters = "x, k > y", module_name = "scale"},
            {name = "twice", parameters = "y, k > z", module_name = "scale"},
            {name = "add", parameters = "z > sum", module_name = "add"},
        ]
        task = [{name = "main", parameters = "k > sum"}]"#;
    let farm = of_model("model.toml", text);
    farm.write("data/k", "2");
    let run = farm.spawn("run -j 2");
    wait_until("the last element is through while the first still runs", || farm.has("data/z.150"));
    farm.open_gate("go");
    run.finish().succeeds();
    assert_eq!((farm.read("data/sum"), farm.counts()), ("45300\n".into(), Counts::succeeded(302)));
    farm.write("data/k", "3");
    farm.exec("run --redo twice").succeeds();
    assert_eq!(farm.read("data/sum"), "67950\n");
}

#[test]
fn a_task_out_of_reach_says_why_and_asks_again_next_time() {
    let farm = of_one_operation("x > y", "cp {a} {b}", ("", "run_condition = 'grep -q 2 {a}'"))
        .on_own_cluster();
    farm.finish("submit 1 -auto");
    farm.exec("wait").exits(1).says("y cannot be reached: the run_condition of f is false");
    farm.write("data/x", "2\n");
    farm.exec("run").succeeds();
    assert_eq!(farm.read("data/y.txt"), "2\n");
}

#[test]
fn a_predicate_that_cannot_run_has_failed_rather_than_said_no() {
    let farm = of_one_operation("x > y", "cp {a} {b}", ("", "run_condition = 'no-such-program'"));
    farm.exec("run").exits(1).says("exit code 127: f:run_condition").says("blocked");
}

#[test]
fn a_typo_in_a_predicate_is_an_error_and_not_false() {
    for (predicate, cause) in [("[ -s {a}", "missing `]'"), ("(($(<{a}) < ))", "expected")] {
        let condition = format!("run_condition = '{predicate}'");
        let farm = of_one_operation("x > y", "cp {a} {b}", ("", &condition));
        farm.exec("run").exits(1).says("exit code 2: f:run_condition").says(cause);
    }
}

#[test]
fn a_placeholder_written_as_a_variable_is_refused() {
    let farm = of_one_operation("x > y", "sort $a >{b}", ("", "run_condition = '[[ -s ${a} ]]'"));
    for command in ["plan", "run"] {
        farm.refuses(command).says("signature, $a is no").says("${a} is no placeholder; write {a}");
    }
}

#[test]
fn a_typo_in_a_model_does_not_select_the_table_beside_it() {
    let farm = two_ways();
    farm.set_table(["true"]);
    farm.write("model.xml", farm.read("model.xml").replace("</task>", "</tsak>"));
    farm.refuses("run").says("both table.dat and model.xml").says("tsak");

    farm.shell("cp model.xml model.toml").succeeds();
    farm.write("model.xml", "<model><layer size='3'/></model>");
    farm.refuses("run").says("both table.dat and model.toml");

    farm.shell("rm model.toml").succeeds();
    farm.exec("run").succeeds();
}

#[test]
fn a_predicate_is_any_line_that_bash_takes() {
    for predicate in ["(($(<{a}) < 4))", "(test -s {a})", "test -s {a} # a comment", "exit 0"] {
        let condition = format!("run_condition = '{predicate}'");
        of_one_operation("x > y", "cp {a} {b}", ("", &condition)).exec("run").succeeds();
    }
}

const WHILE_SMALL: (&str, &str) =
    ("", "while_flag = true\nrun_condition = 'test $(cat {a}) -lt 64'");

#[test]
fn a_loop_that_is_killed_resumes_in_its_round() {
    let signature = "cat {a} >>seen; echo 0 >{b}; (($(<{a}) != 8)) || witness gate go; echo $(($(<{a}) * 2)) >{b}";
    let farm = of_one_operation("x > x", signature, WHILE_SMALL);
    let run = farm.spawn("run");
    farm.wait_for_starts(1);
    run.signal(Signal::SIGKILL);
    run.finish();
    assert_eq!(farm.read("data/x"), "1\n");

    farm.open_gate("go");
    farm.exec("run").succeeds();
    assert_eq!(
        (farm.read("data/x"), farm.read("seen")),
        ("64\n".into(), "1\n2\n4\n8\n8\n16\n32\n".into())
    );
}

#[test]
fn auto_carries_a_loop_from_one_job_to_the_next() {
    let signature = "(($(<{a}) != 8 || FARM_ROUND > 1)) || { kill $PPID; gate never; }; witness; echo $(($(<{a}) * 2)) >{b}";
    let farm = of_one_operation("x > x", signature, WHILE_SMALL).on_own_cluster();
    farm.finish("submit 1 -auto");
    farm.exec("wait").succeeds();
    assert_eq!((farm.rounds(), farm.starts().len(), farm.read("data/x")), (2, 6, "64\n".into()));
}

#[test]
fn runaway_loops_and_splits_are_refused() {
    let farm = of_one_operation("x > x", "cp {a} {b}", WHILE_SMALL).with_config("max_repeats = 20");
    farm.exec("run").exits(1).says("f would repeat more than 20 times");
    let farm = counting("./sat is-hard {a}", "true");
    farm.exec("run --task main").exits(1).says("half would split more than 40 deep");
}

/// The example, with one edit.
fn counting(from: &str, to: &str) -> TestFarm {
    let read = |name| fs::read_to_string(in_repository("examples/counting").join(name)).unwrap();
    let farm = of_model("model.xml", &read("model.xml").replace(from, to));
    farm.write_program("sat", &read("sat"));
    farm.write("data/formula.cnf", read("data/formula.cnf"));
    farm
}

#[track_caller]
fn assert_count_matches_brute_force(farm: &TestFarm) {
    let formula = farm.read("data/formula.cnf");
    let clauses = formula.lines().filter(|line| !line.starts_with(['c', 'p']));
    let clauses = Vec::from_iter(
        clauses
            .map(|line| Vec::from_iter(line.split(' ').map(|word| word.parse::<i32>().unwrap()))),
    );
    let holds = |bits: u32, literal: i32| {
        literal != 0 && (bits >> (literal.abs() - 1) & 1 == 1) == (literal > 0)
    };
    let solves =
        |bits: &u32| clauses.iter().all(|clause| clause.iter().any(|it| holds(*bits, *it)));
    assert_eq!(farm.read("data/count.txt"), format!("{}\n", (0..1 << 16).filter(solves).count()));
}

#[test]
fn splitting_counts_as_brute_force_does() {
    let farm = counting("./sat count", "witness ./sat count");
    farm.refuses("run").says("--task").says("by_halves");
    farm.exec("run --task main").succeeds();
    assert_count_matches_brute_force(&farm);
    assert_eq!(farm.starts().len(), 16);
}

#[test]
fn splitting_resumes_after_being_killed_halfway() {
    let farm = counting(
        "./sat count",
        "witness; (($(grep -c ^start ../evidence) != 8)) || gate go; ./sat count",
    );
    let run = farm.spawn("run --task main -j 1");
    farm.wait_for_starts(8);
    run.signal(Signal::SIGKILL);
    run.finish();

    farm.open_gate("go");
    farm.exec("run").succeeds();
    assert_count_matches_brute_force(&farm);
    assert_eq!(farm.starts().len(), 17);
}

#[cfg(feature = "mpi")]
#[test]
fn splitting_spreads_over_two_nodes() {
    let farm = counting("./sat count", "witness meet 6; ./sat count").on_own_cluster();
    let farm = farm.with_config("whole_node = true").with_final("cat data/count.txt");
    farm.finish("submit 2 --task main -auto");
    assert_count_matches_brute_force(&farm);
    assert_eq!(
        (farm.distinct(|start| start.node), farm.read("final-runs")),
        (2, farm.read("data/count.txt"))
    );
}
