//! A line keeps its id and its result, however the table is saved or edited.

use crate::support::{Counts, TestFarm};

fn ids_and_commands(farm: &TestFarm) -> Vec<String> {
    let mut rows = farm.rows();
    rows.sort_by_key(|row| row.id);
    rows.iter().map(|row| format!("{} {}", row.id, row.command)).collect()
}

#[test]
fn a_table_from_any_editor_gives_the_same_cases() {
    for table in [
        "echo a\necho b\n",
        "echo a\necho b",
        "echo a\r\necho b\r\n",
        "\u{feff}echo a\necho b\n",
        "\n# heading\necho a\n \t\n  # note\necho b\n\n",
        "\u{feff}# heading\r\n\r\necho a\r\necho b",
        "1 echo a\n2 echo b\n",
    ] {
        let farm = TestFarm::local([""]);
        farm.write("table.dat", table);

        farm.exec("run").succeeds();

        assert_eq!(ids_and_commands(&farm), ["1 echo a", "2 echo b"], "{table:?}");
        assert_eq!(farm.exec("log 2 --stdout").stdout, "b\n", "{table:?}");
        assert_eq!(farm.read("table.dat"), table);
    }
}

#[test]
fn removing_a_bad_line_and_adding_one_at_the_top_shifts_no_id() {
    for bad_line in ["", "# witness false"] {
        let farm = TestFarm::on_slurm(["witness echo a", "witness false", "witness echo c"]);
        farm.finish("submit 1");

        farm.set_table(["witness echo new", "witness echo a", bad_line, "witness echo c"]);
        farm.finish("resubmit 1");

        let cases = ["1 witness echo a", "3 witness echo c", "4 witness echo new"];
        assert_eq!(ids_and_commands(&farm), cases);
        assert_eq!(farm.attempts(), [1, 1, 1, 1]);
        assert_eq!(farm.counts(), Counts::succeeded(3));
    }
}

#[test]
fn a_line_that_is_mended_in_place_keeps_its_id() {
    let farm = TestFarm::local(["witness echo a", "witness ehco b", "witness echo c"]);
    farm.exec("run").exits(1);

    farm.set_table(["witness echo a", "witness echo b", "witness echo c"]);
    farm.exec("run").succeeds();

    assert_eq!(farm.attempts(), [1, 2, 1]);
}

#[test]
fn the_id_of_a_removed_line_is_never_given_again() {
    let farm = TestFarm::local(["echo a", "false"]);
    farm.exec("run").exits(1);
    farm.set_table(["echo top", "echo a"]);
    farm.exec("run").succeeds();

    farm.set_table(["echo top", "echo a", "echo bottom"]);
    farm.exec("run").succeeds();

    assert_eq!(ids_and_commands(&farm), ["1 echo a", "3 echo top", "4 echo bottom"]);
}

fn with_a_changed_success() -> TestFarm {
    let farm =
        TestFarm::on_slurm(["witness echo old", "witness echo b", "witness test -e ../fixed"]);
    farm.exec("run").exits(1);
    farm.set_table(["witness echo new", "witness echo b", "witness test -e ../fixed"]);
    farm.write("fixed", "");
    farm
}

#[test]
fn changing_a_success_needs_the_users_choice() {
    let farm = with_a_changed_success();
    for command in ["run", "submit 1", "resubmit 1"] {
        farm.refuses(command).complains("--rerun-changed").complains("--keep-results");
    }
}

#[test]
fn a_changed_success_can_run_again() {
    let farm = with_a_changed_success();

    farm.finish("resubmit 1 --rerun-changed");

    assert_eq!(farm.attempts(), [2, 1, 2]);
    assert_eq!(farm.exec("log 1 --stdout").stdout, "new\n");
}

#[test]
fn a_changed_success_can_keep_its_result() {
    let farm = with_a_changed_success();

    farm.exec("run --keep-results").succeeds();
    farm.exec("run").succeeds();

    assert_eq!(farm.attempts(), [1, 1, 2]);
}

/// A line that takes a file in its folder for its finished checkpoint.
fn resuming(value: &str) -> String {
    format!("test -e saved || echo {value} >saved")
}

fn superseded(farm: &TestFarm) -> String {
    farm.shell("cd superseded && grep -r . | cut -d/ -f2- | sort").stdout
}

#[test]
fn a_changed_or_redone_case_starts_in_an_empty_folder_and_the_old_one_is_kept() {
    let farm = TestFarm::local([resuming("old"), resuming("$(<../input)")]);
    farm.write("input", "first");
    farm.exec("run").succeeds();

    farm.set_table([resuming("new"), resuming("$(<../input)")]);
    farm.exec("run --rerun-changed").succeeds().says("superseded/");
    farm.write("input", "second");
    farm.exec("run --redo 2").succeeds();

    assert_eq!(farm.shell("cat RUN*/saved").stdout, "new\nsecond\n");
    assert_eq!(superseded(&farm), "RUN1/saved:old\nRUN2/saved:first\n");
}

#[test]
fn an_unfinished_case_keeps_its_checkpoint_only_for_the_same_line_or_if_the_user_says_so() {
    let failing = |value| resuming(value) + "; false";
    let farm = TestFarm::local([failing("a")]);
    for (value, command, saved) in [
        ("a", "run", "a\n"),
        ("b", "run --keep-results", "a\n"),
        ("b", "run", "a\n"),
        ("c", "run", "c\n"),
    ] {
        farm.set_table([failing(value)]);
        farm.exec(command).exits(1);
        assert_eq!(farm.read("RUN1/saved"), saved, "{value}: {command}");
    }
}

#[test]
fn a_folder_that_the_user_has_filled_for_an_untried_case_stays() {
    let farm = TestFarm::local(["true", "cat inptu"]);
    farm.shell("mkdir RUN2 && touch RUN2/input").succeeds();
    farm.exec("run --only 1").succeeds();
    farm.set_table(["true", "cat input"]);
    farm.exec("run").succeeds();
}

#[test]
fn inputs_that_the_user_put_in_a_folder_stay_for_a_mended_or_redone_line() {
    let farm = TestFarm::local(["cat inptu >output"]);
    farm.shell("mkdir RUN1 && echo data >RUN1/input").succeeds();
    assert_eq!(farm.counts().pending, 1);
    farm.exec("run").exits(1);

    farm.set_table(["cat input >output"]);
    for command in ["run", "run --redo 1"] {
        farm.exec(command).succeeds().says("Left the old RUN<id>/ of 1 case (1) in place");
    }

    farm.exec("run --redo 1 --rerun-changed").exits(1).says("copy them back");
    assert_eq!(superseded(&farm), "RUN1/input:data\nRUN1/output:data\n");
}

#[test]
fn an_input_that_the_user_brings_after_a_failure_stays_too() {
    let farm = TestFarm::local(["cat inptu"]);
    farm.exec("run").exits(1);
    assert_eq!(farm.counts().failed, 1);

    farm.shell("echo data >RUN1/input").succeeds();
    farm.set_table(["cat input"]);

    farm.exec("run").succeeds().says("Left the old RUN<id>/ of 1 case (1) in place");
}

#[test]
fn a_checkpoint_that_a_case_copied_with_its_old_time_is_not_taken_for_an_input() {
    let farm = TestFarm::local([resuming("old") + "; touch -d 2001-01-01 saved; false"]);
    farm.exec("run").exits(1);
    farm.set_table([resuming("new")]);
    farm.exec("run").succeeds();
    assert_eq!(farm.read("RUN1/saved"), "new\n");
}

#[test]
fn keep_results_leaves_even_the_folder_of_an_own_id_that_comes_back() {
    let farm = TestFarm::local(["1 true", "2 touch saved"]);
    for table in [&["1 true", "2 touch saved"][..], &["1 true"], &["1 true", "2 test -e saved"]] {
        farm.set_table(table);
        farm.exec("run --keep-results").succeeds();
    }
}

#[test]
fn an_own_id_that_comes_back_for_another_line_gets_an_empty_folder() {
    let line = |id, value| format!("{id} {}", resuming(value));
    let farm = TestFarm::local([line(1, "a"), line(2, "b"), line(3, "c")]);
    farm.exec("run").succeeds();
    farm.set_table([line(1, "a")]);
    farm.exec("run").succeeds();

    farm.set_table([line(1, "a"), line(2, "b"), line(3, "other")]);
    farm.exec("run").succeeds();

    assert_eq!(
        (farm.read("RUN3/saved"), superseded(&farm)),
        ("other\n".into(), "RUN3/saved:c\n".into())
    );
}

#[test]
fn a_new_command_for_a_table_of_arguments_changes_every_case() {
    let command = |text| format!("command = '{}'", resuming(text));
    let farm = TestFarm::local(["x", "y"]).with_config(&command("old $COMM"));
    farm.exec("run").succeeds();

    let farm = farm.with_config(&command("new $COMM"));
    farm.refuses("run").says("farm.toml: cases 1-2 had succeeded");
    farm.exec("run --rerun-changed").succeeds();

    assert_eq!(farm.shell("cat RUN*/saved").stdout, "new x\nnew y\n");
}

#[test]
fn the_old_folder_stays_with_its_result_if_slurm_refuses_the_round() {
    let farm = TestFarm::on_slurm([resuming("old")]);
    farm.exec("run").succeeds();
    farm.set_table([resuming("new")]);

    farm.exec("submit 1 --rerun-changed --partition=none").refused();
    assert_eq!((farm.read("RUN1/saved"), farm.has("superseded")), ("old\n".into(), false));

    farm.finish("submit 1 --rerun-changed");
    assert_eq!(farm.read("RUN1/saved"), "new\n");
}

#[test]
fn a_move_of_old_folders_that_broke_off_is_finished_by_the_next_round() {
    let farm = TestFarm::local([resuming("old")]);
    farm.exec("run").succeeds();
    farm.set_table([resuming("new")]);
    farm.write("superseded", "");
    farm.exec("run --rerun-changed").says("cannot create");

    farm.shell("rm superseded").succeeds();
    farm.exec("run").succeeds();

    assert_eq!(farm.read("RUN1/saved"), "new\n");
}
