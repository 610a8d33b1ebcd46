//! What a case can count on, wherever it runs.

use crate::support::{Counts, Mode, TestFarm, in_every_mode, times};

in_every_mode!(each_case_runs_exactly_once);
fn each_case_runs_exactly_once(mode: Mode) {
    let cases = if matches!(mode, Mode::Simple) { 10 } else { 200 };
    let farm = mode.farm(times(cases, "witness"));

    mode.run(&farm);

    assert_eq!(farm.attempts(), vec![1; cases]);
    assert_eq!(farm.counts(), Counts::succeeded(cases));
    assert_eq!(farm.rounds(), 1);
}

in_every_mode!(any_name_and_any_value_stay_text);
fn any_name_and_any_value_stay_text(mode: Mode) {
    let value = "a 'b' \"c\" $(touch ~/injected) `touch ~/injected` \\ %j\n#SBATCH é";
    let farm = mode
        .farm(times(2, "printenv VALUE FARM_DIR >seen"))
        .named("Zoë's \"100%j\" #1 $(cd; touch injected)")
        .with_env("VALUE", value)
        .with_final("printenv VALUE");

    mode.run(&farm);

    assert_eq!(farm.read("RUN2/seen"), format!("{value}\n{}\n", farm.dir().display()));
    assert_eq!(farm.read("final-runs"), format!("{value}\n"));
    assert!(!farm.has("../injected"));
}

in_every_mode!(output_is_kept_for_each_case_apart);
fn output_is_kept_for_each_case_apart(mode: Mode) {
    let farm = mode.farm(times(6, "echo out $ID >/dev/stdout; echo err $ID >/dev/stderr"));

    mode.run(&farm);

    for id in 1..=6 {
        assert_eq!(farm.exec(&format!("log {id} --stdout")).stdout, format!("out {id}\n"));
        assert_eq!(farm.exec(&format!("log {id} --stderr")).stdout, format!("err {id}\n"));
    }
    farm.exec("log 3").succeeds().says("out 3").says("err 3");
}

#[test]
fn output_is_kept_byte_for_byte() {
    let farm = TestFarm::local([r"printf '\377\0\r\n'; head -c 3000000 /dev/zero"]);
    farm.exec("run").succeeds();

    let kept = farm.exec("log 1 --stdout").succeeds().stdout_bytes;

    assert!(kept == [&b"\xff\0\r\n"[..], &vec![0; 3_000_000]].concat());
}

#[test]
fn memory_stays_flat_however_much_a_case_prints() {
    let flood = r"head -c 150M /dev/zero | tr '\0' '\377'";
    let farm = TestFarm::local([format!("{flood}; {flood} >&2; false")]);
    let in_50_mb = |line: &str| farm.shell(&format!("ulimit -d 50000; {line}"));

    in_50_mb("farm run -j 1").exits(1);

    in_50_mb("farm status -f").succeeds().says("exit code 1");
    for stream in ["--stdout", "--stderr"] {
        in_50_mb(&format!("cmp <(farm log 1 {stream}) <({flood})")).succeeds();
    }
}

#[test]
fn a_case_knows_itself_and_has_no_input() {
    let line = "printenv ID COMM >seen; cat >>seen";
    let farm = TestFarm::local(["true", line]);

    farm.spawn("run").types("meant for farm\n").finish().succeeds();

    assert_eq!(farm.read("RUN2/seen"), format!("2\n{line}\n"));
}

#[test]
fn a_line_gives_what_bash_would() {
    let lines = [
        "echo plain   words",
        r#"echo 'single  quotes' "double  quotes" back\ slash"#,
        "echo -e a # comment",
        "echo ~ {1,2} /dev/nul? $((1 + 2))",
        "A=1 printenv A",
        "printenv PWD",
        "type cd",
        "./no-shebang",
        "false || echo second",
    ];
    let farm = TestFarm::local(lines).with_config("case_dirs = false");
    farm.write_program("no-shebang", "echo a script all the same\n");

    farm.exec("run").succeeds();

    for (id, line) in (1..).zip(lines) {
        assert_eq!(
            farm.exec(&format!("log {id} --stdout")).stdout,
            farm.shell(line).stdout,
            "{line}"
        );
    }
}

#[test]
fn a_background_process_that_holds_stdout_does_not_hold_the_slot() {
    let farm = TestFarm::local(times(3, "gate never & witness"));

    farm.exec("run -j 1").succeeds();

    assert_eq!(farm.attempts(), [1, 1, 1]);
}

#[test]
fn a_failing_case_gets_its_tries() {
    let second_time_lucky = "witness; test -e tried || ! touch tried";
    let farm =
        TestFarm::local(["witness", second_time_lucky, "witness false"]).with_config("tries = 3");

    farm.exec("run").exits(1);

    assert_eq!(farm.attempts(), [1, 2, 3]);
    assert_eq!(farm.counts(), Counts::succeeded(2).failed(1));
}

#[test]
fn without_case_directories_more_cases_make_no_more_files() {
    let files_after = |cases| {
        let farm =
            TestFarm::on_slurm(times(cases, "/bin/echo output")).with_config("case_dirs = false");
        farm.finish("submit 1");
        assert_eq!(farm.counts(), Counts::succeeded(cases));
        assert!(!farm.has("RUN1"));
        farm.files("").len()
    };

    let (few, many) = (files_after(20), files_after(2000));

    // A batch that overruns on a busy machine is handed back as one more file.
    assert!(many <= few + 10, "{few} files grew to {many}");
}
