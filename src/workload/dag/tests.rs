use proptest::prelude::*;

use super::*;

fn parse(text: &str) -> Dag {
    Dag::parse(text.into(), "x.dag").unwrap()
}

fn error(text: &str) -> String {
    Dag::parse(text.into(), "x.dag").err().expect("an error").to_string()
}

#[test]
fn a_task_has_its_options_and_the_rest_is_its_command() {
    let dag = parse(
        "# note\n\n#@ 7 align:1.2 ID7\nTASK a -c 1.5 --request-memory=0.1 -p -3 -t 2 -f V=x=y -F s=d ls -c\n\
         \tTASK\tb true",
    );
    assert_eq!(
        (
            dag.request(0, Request::ONE_CPU).cpus,
            dag.request(0, Request::ONE_CPU).memory,
            dag.priority(0),
            dag.tries(0)
        ),
        (2, 1, -3, Some(2))
    );
    assert_eq!(
        (
            dag.request(1, Request::ONE_CPU).cpus,
            dag.request(1, Request::ONE_CPU).memory,
            dag.priority(1),
            dag.tries(1)
        ),
        (1, 0, 0, None)
    );
    assert_eq!((dag.pegasus_id(0), dag.pegasus_id(1)), (Some("7"), None));
    let expected = TaskCommand {
        words: vec!["ls".into(), "-c".into()],
        pipe_forwards: vec![("V".into(), "x=y".into())],
        file_forwards: vec![("s".into(), "d".into())],
    };
    assert_eq!(dag.command(0), expected);
    assert_eq!((dag.index_of("b"), dag.line(1)), (Some(1), "b true"));
}

#[test]
fn words_are_split_as_a_shell_would_with_no_expansion_or_comment() {
    let dag = parse(r#"TASK a echo 'b  c'"d\"\n" e\ f '' $HOME * #g 'h\'"#);
    assert_eq!(dag.command(0).words, ["echo", r#"b  cd"\n"#, "e f", "", "$HOME", "*", "#g", "h\\"]);
}

#[test]
fn an_error_gives_the_line_and_the_cause() {
    for (text, expected) in [
        ("TASK a x\nTASK a y", "x.dag:2: duplicate task id a, already used on line 1"),
        ("TASK a x\n\nEDGE a b", "x.dag:3: this edge names the unknown task b"),
        ("TASK a x\nEDGE a", "x.dag:2: an edge must name exactly two tasks"),
        ("JOB a x", "x.dag:1: unknown record \"JOB\""),
        ("TASK a -z 1 x", "x.dag:1: unknown task option -z"),
        ("TASK a -m 2G x", "x.dag:1: -m needs a number of megabytes, and has \"2G\""),
        ("TASK a -c -1 x", "x.dag:1: -c needs a number of CPUs, and has \"-1\""),
        ("TASK a -c 2", "x.dag:1: the task has no program"),
        ("TASK", "x.dag:1: the task has no program"),
        ("TASK a echo 'b", "x.dag:1: the quote ' is never closed"),
        ("TASK a x\nEDGE a a", "x.dag:2: this edge closes a cycle: a -> a"),
        (
            "TASK r x\nTASK a x\nTASK b x\nEDGE a b\nEDGE b a\nEDGE r a",
            "x.dag:5: this edge closes a cycle: a -> b -> a",
        ),
    ] {
        assert_eq!(error(text), expected);
    }
}

#[test]
fn the_limits_are_stated() {
    assert!(error(&format!("TASK a x {}", "y ".repeat(500_000))).ends_with("limit is 1000000"));
    assert!(error(&format!("TASK a x {}", "y".repeat(120_001))).ends_with("limit is 120000"));
    assert!(error(&format!("TASK {} x", "y".repeat(120_001))).ends_with("limit is 120000"));
    assert!(error(&format!("TASK a {} x", "-F a=b ".repeat(65))).contains("64 forwards"));
}

#[test]
fn an_edge_may_come_early_or_twice() {
    let dag = parse("EDGE a c\nTASK a x\nTASK b x\nTASK c x\nEDGE a b\nEDGE a c\nEDGE b c");
    assert_eq!(dag.children(0), [1, 2]);
    assert_eq!(dag.path_lengths(), [3, 2, 1]);
    assert_eq!(dag.descendants([0], |task| task != 2), [1]);
}

#[test]
fn a_deep_chain_needs_no_stack_and_a_long_cycle_is_cut_short() {
    const DEPTH: usize = 100_000;
    let mut text: String = (0..DEPTH).map(|n| format!("TASK t{n} x\n")).collect();
    text.extend((1..DEPTH).map(|n| format!("EDGE t{n} t{}\n", n - 1)));
    let dag = parse(&text);
    assert_eq!(dag.path_lengths()[DEPTH - 1] as usize, DEPTH);
    assert_eq!(dag.descendants([DEPTH - 1], |_| true).len(), DEPTH - 1);

    let message = error(&format!("{text}EDGE t0 t{}", DEPTH - 1));
    assert!(message.contains("(99981 more)") && message.ends_with("t1 -> t0"), "{message}");
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn any_text_gives_a_dag_or_an_error(
        text in r#"((TASK|EDGE|#@|\u{feff}|)( +(a|b|é|-c|-f|-m|--tries=|1e99|nan|A=b|'|"|\\|#|\u{feff}))*\n){0,5}"#
    ) {
        match Dag::parse(text, "x.dag") {
            Ok(dag) => prop_assert!((0..dag.len()).all(|task| !dag.command(task).words.is_empty())),
            Err(error) => prop_assert!(error.to_string().starts_with("x.dag:")),
        }
    }
}

#[test]
fn any_bytes_give_a_value_or_an_error() {
    let sample = "TASK a -c 2 -m 1 -t 3 -p 4 -f A=b x 'y z'\n#@ 1 b c\nTASK b x\nEDGE a b\n";
    crate::mangle::text(sample, |text| Dag::parse(text.into(), "x.dag").is_ok());
}

#[test]
fn parents_are_compared_as_sets_of_names() {
    let dag = |tasks: &str, edges: &str| {
        let tasks = tasks.chars().map(|name| format!("TASK {name} true\n"));
        let edges = edges.split(',').map(|edge| format!("EDGE {edge}\n"));
        Dag::parse(tasks.chain(edges).collect(), "x.dag").unwrap()
    };
    let old = dag("abcd", "a c,b c");
    for (tasks, edges, expected) in [
        ("dcba", "b c,a c,a c", ""),
        ("abcde", "a c,b c,c e", ""),
        ("abcde", "a c,b c,e c", "c"),
        ("abcd", "a c,b c,a b,a d", "bd"),
        ("abcd", "a c", "c"),
        ("acd", "a c", "c"),
        ("abcd", "a c,d c", "c"),
        ("abcd", "a c,c b", "bc"),
    ] {
        let new = dag(tasks, edges);
        let names = new.with_other_parents_than(&old).into_iter().map(|task| new.name(task));
        assert_eq!(String::from_iter(names), expected, "{edges}");
    }
}
