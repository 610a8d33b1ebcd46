//! The example farm gives one answer, however it is run.

use crate::support::{Mode, TestFarm, in_every_mode, in_repository};

fn copy_example(farm: &TestFarm) {
    let files = "table.dat percolate job_script.sh final.sh";
    let example = in_repository("examples/monte-carlo");
    farm.shell(&format!("cd '{}' && cp {files} \"$OLDPWD\"", example.display())).succeeds();
}

/// What the example gives under a plain shell loop, without farm.
const ANSWER: &str = include_str!("example/results.txt");

#[test]
fn a_plain_loop_gives_the_answer() {
    let farm = TestFarm::empty();
    copy_example(&farm);

    farm.shell(
        "grep -v '^#' table.dat | while read -r line; do
            mkdir RUN$((++id)) && (cd RUN$id && eval \"$line\")
        done && ./final.sh",
    )
    .succeeds();

    assert_eq!(farm.read("results.txt"), ANSWER);
}

in_every_mode!(farm_gives_the_answer);
fn farm_gives_the_answer(mode: Mode) {
    let farm = mode.farm(["true"]);
    copy_example(&farm);

    mode.run(&farm);

    assert_eq!(farm.read("results.txt"), ANSWER);
}
