use std::process::Command;

use proptest::prelude::*;

use super::*;

fn sweep(command: &str, definitions: &str) -> Result<Vec<String>> {
    let definitions = Vec::from_iter(definitions.split(' ').map(String::from));
    let paths = Paths { here: Path::new("/"), farm: Path::new("/"), case_dirs: true };
    Ok(Sweep::new(command, &definitions, None, &paths, Quoting::Shell)?
        .lines()
        .collect::<Result<_, _>>()?)
}

#[test]
fn the_last_variable_changes_fastest() {
    assert_eq!(sweep("s {a} {b}", "a=1..2 b=x,y").unwrap(), ["s 1 x", "s 1 y", "s 2 x", "s 2 y"]);
}

#[test]
fn ranges_are_exact_and_inclusive() {
    for (range, values) in [
        ("0.1..0.3..0.1", "0.1 0.2 0.3"),
        ("-0.5..0.5:0.50", "-0.50 0.00 0.50"),
        ("1..10..4,20", "1 5 9 20"),
        ("3..1", "3 2 1"),
        ("08..10", "08 09 10"),
        ("../a..b", "../a..b"),
    ] {
        assert_eq!(sweep("{n}", &format!("n={range}")).unwrap().join(" "), values);
    }
}

#[test]
fn other_braces_are_left_alone() {
    let command = r#"echo ${n} {{n}} {{{n}}} {1..3} '{"a":{"b":1}}' | awk '{print $1}'"#;
    let line = r#"echo ${n} {n} {7} {1..3} '{"a":{"b":1}}' | awk '{print $1}'"#;
    assert_eq!(sweep(command, "n=7").unwrap(), [line]);
}

#[test]
fn mistakes_are_named() {
    for (command, definitions, cause) in [
        ("s {m}", "n=1", "{m}"),
        ("s {n}", "n=1 n=2", "twice"),
        ("s {n}", "n", "NAME=VALUES"),
        ("s {n}", "n=0.1..0.5", "needs a step"),
        ("s {n}", "n=1..5..0", "needs a step"),
        ("s {n}", "n=1e3..1e5", "plain numbers"),
        ("s {n}", "n=1..99999999999", "the limit"),
        ("s {a} {b} {c}", "a=1..999 b=1..999 c=1..999", "the limit"),
        ("s {n}", "n=/nonexistent/*", "no file matches"),
        ("s {n}", "n=/nonexistent/*.a,/nonexistent/*.b", "no file matches"),
        ("s `echo {n}`", "n=$x", "backquotes"),
        ("(({n} > 1)) && s", "n=$x", "arithmetic"),
    ] {
        let error = sweep(command, definitions).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn spreadsheets_of_any_country_give_the_same_rows() {
    for text in [
        "n,name\n1,a b\n",
        "sep=;\nn;name;\n1;a b;\n;;\n",
        "n\tname\n\n1\t\"a b\"",
        "n, name\n1, a b\n",
    ] {
        let axis = rows::parse(text, "t.csv").unwrap();
        assert_eq!(
            (axis.names, axis.values),
            (vec!["n".into(), "name".into()], vec!["1".into(), "a b".into()])
        );
    }
    for (text, values) in [("n;mass, kg\n1;2,5", ["1", "2,5"]), ("a,b,\n1,2,note", ["1", "2"])] {
        assert_eq!(rows::parse(text, "t.csv").unwrap().values, values);
    }
    for text in ["a,b\n1,2\n1,2,3\n", "a,b\n1,2\n1,\"x\n2,y\n"] {
        assert!(
            rows::parse(text, "t.csv").is_err_and(|error| error.to_string().contains("t.csv:3"))
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn any_value_stays_text_in_any_quotes(value in r#"[ a\\'"$`;*~#(){},=é\n\t-]{0,8}x"#) {
        let command = r#"printf '%s|' {v} "<{v}>" '<{v}>' "$(printf %s {v} "{v}")""#;
        let line = Template::parse(command, &["v"]).unwrap().fill(|_, context| as_text(&value, context, Quoting::Shell)).unwrap();
        let printed = Command::new("bash").args(["-c", &line]).output().unwrap().stdout;
        prop_assert!(!line.contains('\n'));
        prop_assert_eq!(String::from_utf8(printed).unwrap(), format!("{value}|<{value}>|<{value}>|{value}{value}|"));
    }

    #[test]
    fn any_command_and_range_give_lines_or_an_error(command in r#"[{}$('"`\\)né ]{0,12}"#, range in "[-0-9.:e]{1,6}") {
        let lines = sweep(&command, &format!("n={range}"));
        prop_assert!(lines.is_err() || lines.is_ok_and(|lines| !lines.is_empty()));
    }
}
