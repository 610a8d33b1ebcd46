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
