use std::collections::BTreeSet;

use proptest::prelude::*;

use super::execution::{Execution, RunawayLimits};
use super::planner::Planner;
use super::*;
use crate::state::{Criterion, Measured};

const LIMITS: RunawayLimits = RunawayLimits { iterations: 5, split_depth: 3 };

/// A model in TOML from lines such as `p x 3`, `o f a > b; while_flag = true` and `t main a > b`.
/// Each operation gets a module of its own.
fn model_of(lines: &str) -> Result<Model, Problem> {
    let mut text = String::new();
    for line in lines.lines() {
        let (head, rest) = line.split_once(';').unwrap_or((line, ""));
        let [kind, name, more] = Vec::from_iter(head.splitn(3, ' ').chain([""]))[..3] else {
            unreachable!()
        };
        let (hours, rest) = rest.split_once("hours;").unwrap_or(("1", rest));
        let rest = rest.replace(';', "\n");
        text += &match kind {
            "p" => format!("[[parameter]]\nname = '{name}'\nlist = '{more}'\n"),
            "t" => format!("[[task]]\nname = '{name}'\nparameters = '{more}'\n{rest}\n"),
            _ => {
                let side = |(side, prefix): (&str, &str)| {
                    let names = side.split(',').filter(|name| !name.trim().is_empty());
                    Vec::from_iter(names.map(|name| format!("{prefix}{}", name.trim()))).join(", ")
                };
                let formals =
                    Vec::from_iter(more.split('>').zip(["in_", "out_"]).map(side)).join(" > ");
                format!(
                    "[[module]]\nname = '{name}'\nparameters = '{formals}'\nsignature = 'true'\nwalltime = {hours}\n\
                     [[operation]]\nname = '{name}'\nparameters = '{more}'\nmodule_name = '{name}'\n{rest}\n"
                )
            }
        };
    }
    Model::parse(text, "model.toml")
}

/// The names of the items that run, a wave at a time, and the last command.
fn story(lines: &str, answer: impl Fn(&str) -> bool) -> (String, String) {
    let (model, measured) = (model_of(lines).unwrap(), Measured::new());
    let planner = Planner::new(&model, Criterion::Time, &measured);
    let plan = planner.plans_for(&model.tasks[0], 1).plans.concat();
    let mut execution = Execution::new(&planner, 0, &plan, LIMITS);
    let (mut names, mut last) = (Vec::new(), String::new());
    while let ready @ [_, ..] = &execution.take_ready()[..] {
        for item in ready {
            names.push(execution.name(*item).replace("_condition", ""));
            last = execution.invocation(*item).command;
            execution.succeeded(*item, answer(&names[names.len() - 1]));
        }
    }
    (names.join(" "), last)
}

/// The names of the items that run while one does not end. Every predicate holds.
fn without(lines: &str, held_back: &str) -> String {
    let (model, measured) = (model_of(lines).unwrap(), Measured::new());
    let planner = Planner::new(&model, Criterion::Time, &measured);
    let plan = planner.plans_for(&model.tasks[0], 1).plans.concat();
    let (mut execution, mut names) = (Execution::new(&planner, 0, &plan, LIMITS), Vec::new());
    while let ready @ [_, ..] = &execution.take_ready()[..] {
        for item in ready {
            if execution.name(*item) != held_back {
                names.push(execution.name(*item));
                execution.succeeded(*item, true);
            }
        }
    }
    names.join(" ")
}

#[test]
fn every_problem_is_found_at_once_with_its_line() {
    let xml = "<model>
        <parameter><name>x</name><list>2</list></parameter>
        <parameter><name>y</name><list>3</list></parameter>
        <parameter><name>x</name></parameter>
        <parameter><name>z</name></parameter><parameter><name>w</name></parameter>
        <module><name>m</name><parameters>a > b</parameters><signature>cp {a} {c}</signature></module>
        <operation><name>f</name><parameters>x > y</parameters><module_name>m</module_name></operation>
        <operation><name>g</name><parameters>z, x > w</parameters><module_name>m</module_name></operation>
        <operation><name>h</name><parameters>q > y</parameters><module_name>none</module_name><while_flag/></operation>
        <task><name>planned</name><parameters>x > w</parameters></task>
        <task><name>listed</name><parameters>x > w</parameters><operations>g</operations></task>
        <task><name>t</name><parameters>x ></parameters><nmae>typo</nmae></task>
    </model>";
    let message = Model::parse(xml.into(), "model.xml").err().unwrap().message;
    for finding in [
        "11 problems",
        ":4: parameter x: this name is repeated; it is already used on line 2",
        ":6: module m: in its signature, the placeholder {c} is none of: a, b",
        ":7: operation f: its lists have different lengths",
        ":8: operation g: it has 2 inputs and 1 output, but the formals of m",
        ":9: operation h: unknown parameter q",
        ":9: operation h: unknown module none",
        ":9: operation h: while_flag needs a run_condition",
        ":10: task planned: w cannot be reached: g needs z",
        ":11: task listed: g lacks its input z",
        ":12: task t: unknown child nmae",
        ":12: task t: it wants nothing",
    ] {
        assert!(message.contains(finding), "{finding}\n{message}");
    }
}

#[test]
fn a_missing_end_tag_is_named() {
    let xml = "<model><parameter><name>x</name></model>";
    assert!(Model::parse(xml.into(), "model.xml").err().unwrap().message.contains("</parameter>"));
}

#[test]
fn deep_xml_is_refused() {
    let xml = format!("<model>{}", "<a>".repeat(1_000_000));
    assert!(Model::parse(xml, "model.xml").err().unwrap().message.contains("nested more than"));
}

#[test]
fn any_bytes_give_a_model_or_an_error() {
    let sample = include_bytes!("../../../examples/counting/model.xml");
    crate::mangle::file("model.xml", sample, |path| Model::read(path).is_ok());
}

#[test]
fn a_model_with_a_typo_is_still_told_from_the_file_of_another_program() {
    let xml = "<model><parameter><name>a</name></parameter><task><name>t</name></task></model>";
    for text in [
        &xml.replace("<model>", "<modle>"),
        xml.trim_end_matches("</task></model>"),
        "[[parameter]]\nname = x\n[[task]]",
        "parameter = [{name = 'x'}\ntask = [",
    ] {
        assert!(syntax::resembles_model(text), "{text}");
    }
    for text in [
        "",
        "<model><parameter>1</parameter><layer size='3'/></model>",
        "<beast><parameter id='rate'/><operators/></beast>",
        "task = 'classify'\nmodule = 'resnet'\n[parameters]\nrate = 0.1",
    ] {
        assert!(!syntax::resembles_model(text), "{text}");
    }
}

#[test]
fn an_item_is_part_of_each_operation_and_instance_on_its_way() {
    let name = "whole/half.12/relax@3:run_condition";
    for part in
        ["whole", "half", "relax", "whole/half", "whole/half.12", "whole/half.12/relax@3", name]
    {
        assert!(Execution::is_part_of(name, part), "{part}");
    }
    for part in ["", "who", "whole/half.1", "half.12", "run_condition", "3"] {
        assert!(!Execution::is_part_of(name, part), "{part}");
    }
}

const TWO_WAYS: &str =
    "o quick a > b; run_condition = 'test'\no slow a > c; 5 hours;\no end b > d\no other c > d";

#[test]
fn a_false_condition_leads_to_another_plan_or_to_the_reason_for_none() {
    let lines = format!("p a\np b\np c\np d\n{TWO_WAYS}\nt main a > d");
    assert_eq!(story(&lines, |_| true).0, "quick:run quick end main:solved");
    assert_eq!(story(&lines, |_| false).0, "quick:run slow other main:solved");
    let (names, goal) = story(&lines.replace("main a > d", "main a > b"), |_| false);
    assert_eq!(names, "quick:run main:solved");
    assert!(goal.contains("b cannot be reached: the run_condition of quick is false"), "{goal}");
}

#[test]
fn a_branch_does_not_wait_for_the_conditions_of_another() {
    let lines = "p a\np b\np c\np d\np e\no one a > b; run_condition = 'test'\no after b > c\n\
                 o slow a > d\no two d > e; run_condition = 'test'\nt main a > c, e";
    assert_eq!(without(lines, "slow"), "one:run_condition one after");
}

#[test]
fn elements_go_on_after_a_split_that_cannot_decline_and_after_conditions_that_hold() {
    let lines = "p a 2\np b 2\np c 2\np x\np y\no unrelated y > x; run_condition = 'test'\n\
                 o f a > b; MORE\no g b > c\no h x > y\nt main a > c\nt part x > y";
    for more in ["split_condition = 'test'; task_name = 'part'", "run_condition = 'test'"] {
        let lines = lines.replace("MORE", more);
        let held_back = if more.contains("split") { "f.2/h" } else { "f.2" };
        assert!(without(&lines, held_back).ends_with("g.1"), "{more}");
    }
}

#[test]
fn one_element_takes_a_detour_and_the_others_do_not() {
    let lines =
        "p a 2\np b 2\no quick a > b; run_condition = 'test'\no slow a > b; 5 hours;\nt main a > b";
    let expected = "quick.1:run quick.2:run quick.1 quick.2/slow main:solved";
    for lines in [lines, &format!("{lines}; operations = 'quick, slow'")] {
        assert_eq!(story(lines, |name| name != "quick.2:run").0, expected);
    }
}

#[test]
fn a_loop_carries_its_state_and_has_a_limit() {
    let lines = "p x\no step x > x; run_condition = 'test'; while_flag = true\nt main x > x";
    let names = story(lines, |name| name != "step@3:run").0;
    assert_eq!(
        names,
        "step@1:run step@1 step@2:run step@2 step@3:run step:result :results main:solved"
    );
    assert!(story(lines, |_| true).1.contains("more than 5 times"));
}

#[test]
fn a_task_splits_into_itself_down_to_a_limit() {
    let lines =
        "p x\np y\no solve x > y; split_condition = 'test'; task_name = 'main'\nt main x > y";
    assert_eq!(
        story(lines, |name| name == "solve:split").0,
        "solve:split solve/solve:split solve/solve main:solved"
    );
    assert!(story(lines, |_| true).1.contains("more than 3 deep"));
}

#[test]
fn a_chain_of_ten_thousand_choices_gets_its_best_plan() {
    let step = |n: u32| {
        format!(
            "p x{0}\no a{n} x{n} > x{0}; {1} hours;\no b{n} x{n} > x{0}; 2 hours;\n",
            n + 1,
            1 + 2 * (n % 2)
        )
    };
    let lines = format!("p x0\n{}t main x0 > x5000", String::from_iter((0..5000).map(step)));
    let (model, measured) = (model_of(&lines).unwrap(), Measured::new());
    let planner = Planner::new(&model, Criterion::Time, &measured);
    let found = planner.plans_for(&model.tasks[0], 1);
    assert!(found.is_optimal);
    assert_eq!(planner.total_time(&found.plans[0]).as_secs(), 7500 * 3600);
}

/// Inputs, outputs and hours. Sets of parameters, and of operations, are the bits of a number.
type Edge = (u32, u32, u64);

fn names(bits: u32) -> String {
    Vec::from_iter((0..6).filter(|bit| bits >> bit & 1 == 1).map(|bit| format!("x{bit}")))
        .join(", ")
}

fn agrees_with_exhaustive_search(operations: &[Edge], given: u32, wanted: u32, by: Criterion) {
    let mut lines = String::from_iter((0..6).map(|bit| format!("p x{bit}\n")));
    for (n, (from, to, hours)) in operations.iter().enumerate() {
        lines += &format!("o f{n} {} > {}; {hours} hours;\n", names(*from), names(*to));
    }
    let members = |set: u32| (0..operations.len()).filter(move |n| set >> n & 1 == 1);
    let step = |known: u32, n: usize| {
        if operations[n].0 & !known == 0 { known | operations[n].1 } else { known }
    };
    let solves = |set| wanted & !(0..6).fold(given, |known, _| members(set).fold(known, step)) == 0;
    let is_minimal = |set: &u32| solves(*set) && members(*set).all(|n| !solves(set & !(1 << n)));
    let cost = |set| {
        members(set).map(|n| if by == Criterion::Steps { 1 } else { operations[n].2 }).sum::<u64>()
    };
    let expected = Vec::from_iter((0..1 << operations.len()).filter(is_minimal));

    let model = model_of(&format!("{lines}t main {} > {}", names(given), names(wanted)));
    assert_eq!(model.is_err(), expected.is_empty());
    let (Ok(model), measured) = (model, Measured::new()) else { return };
    let planner = Planner::new(&model, by, &measured);
    let [best, all] = [1, 100].map(|most| planner.plans_for(&model.tasks[0], most));
    let set_of = |plan: &Vec<usize>| plan.iter().map(|n| 1 << n).sum::<u32>();
    let mut sets = Vec::from_iter(all.plans.iter().map(set_of));
    assert!(best.is_optimal && all.is_exact && sets.is_sorted_by_key(|set| cost(*set)));
    assert_eq!(cost(set_of(&best.plans[0])), cost(sets[0]));
    assert!(all.plans.iter().all(|plan| wanted & !plan.iter().copied().fold(given, step) == 0));
    sets.sort_unstable();
    assert_eq!(sets, expected);
}

fn edge() -> impl Strategy<Value = Edge> {
    let bits = (0..64u32, 0..64u32, 1..64u32, 0..64u32, 1..9u64);
    bits.prop_map(|(a, b, c, d, hours)| (a & b, if c & d == 0 { c } else { c & d }, hours))
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn what_runs_does_not_depend_on_the_order_of_results(
        operations in prop::collection::vec((edge(), any::<bool>()), 1..12),
        (wanted, answers) in (2..64u32, any::<u16>()),
    ) {
        let mut lines = String::from_iter((0..6).map(|bit| format!("p x{bit}\n")));
        for (n, ((from, to, hours), is_gated)) in operations.iter().enumerate() {
            let gate = if *is_gated { "run_condition = 'test'" } else { "" };
            lines += &format!("o f{n} {} > {}; {hours} hours;{gate}\n", names(*from & from >> 1), names(*to));
        }
        let Ok(model) = model_of(&format!("{lines}t main x0 > {}", names(wanted))) else { return Ok(()) };
        let measured = Measured::new();
        let planner = Planner::new(&model, Criterion::Time, &measured);
        let plan = planner.plans_for(&model.tasks[0], 1).plans.concat();
        let commands = |seed| {
            let (mut execution, mut rng) = (Execution::new(&planner, 0, &plan, LIMITS), fastrand::Rng::with_seed(seed));
            let (mut ready, mut commands) = (execution.take_ready(), BTreeSet::new());
            while !ready.is_empty() {
                let item = ready.swap_remove(rng.usize(..ready.len()));
                let name = execution.name(item);
                let number = Execution::step_in(&name).trim_start_matches('f').parse().unwrap_or(0);
                commands.insert((name, execution.invocation(item).command));
                execution.succeeded(item, answers >> number & 1 == 1);
                ready.extend(execution.take_ready());
            }
            commands
        };
        prop_assert!((1..8).all(|seed| commands(seed) == commands(0)));
    }

    #[test]
    fn the_planner_finds_exactly_the_plans_with_no_needless_step(
        operations in prop::collection::vec(edge(), 1..10),
        (given, wanted, by_steps) in (0..4u32, 4..64u32, any::<bool>()),
    ) {
        let by = if by_steps { Criterion::Steps } else { Criterion::Time };
        agrees_with_exhaustive_search(&operations, given, wanted, by);
    }
}
