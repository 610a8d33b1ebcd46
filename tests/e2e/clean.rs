//! `farm clean` deletes farm's records, the results only on request, and a user's file never.

use crate::support::{Counts, TestFarm};

fn finished_farm() -> TestFarm {
    let farm = TestFarm::local(["witness touch result"]);
    farm.exec("run").succeeds();
    farm
}

#[test]
fn forgets_the_rounds_and_keeps_the_results() {
    let farm = finished_farm();

    farm.exec("clean --yes").succeeds().says(".farm");

    assert!(farm.has("RUN1/result"));
    assert_eq!(farm.counts(), Counts::default().pending(1));
    farm.exec("run").succeeds();
    assert_eq!(farm.attempts(), [2]);
}

#[test]
fn with_results_it_still_spares_the_users_files() {
    let farm = finished_farm();
    farm.shell("mkdir RUNS RUN1.bak && touch notes.txt RUNS/a RUN1.bak/a").succeeds();

    farm.exec("clean --results --yes").succeeds();

    assert!(!farm.has("RUN1"));
    for name in ["notes.txt", "RUNS/a", "RUN1.bak/a", "table.dat", "job_script.sh", "farm.toml"] {
        assert!(farm.has(name), "{name} is gone");
    }
}

#[test]
fn only_yes_means_yes() {
    let farm = finished_farm();

    for answer in ["", "\n", "no\n"] {
        farm.unchanged_by(|| farm.spawn("clean --results").types(answer).finish());
    }
    farm.spawn("clean --results").types("yes\n").finish().succeeds();

    assert!(!farm.has("RUN1"));
}
