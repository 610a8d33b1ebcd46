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

    farm.exec("clean --yes").succeeds().says(".farm").says("Each RUN<id>/ stays");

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
fn says_that_superseded_results_stay() {
    let farm = finished_farm();
    farm.exec("run --redo 1").succeeds();

    farm.exec("clean --results --yes").succeeds().says("superseded/ stay");

    farm.shell("test -e superseded/*/RUN1/result").succeeds();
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

/// Moves `name` out of a finished META farm, leaves a link in its place, and cleans.
fn spares_what_lies_behind(name: &str) {
    let farm = finished_farm();
    let fill = "mkdir -p OUTPUT STATUSES MISC ../outside
        for file in OUTPUT/slurm-1.out STATUSES/status.1 status.2 MISC/a table.dat_ farm.log .farm/lock
        do echo 1 0 >$file; done";
    farm.shell(fill).succeeds();
    let link = format!("mv {name} ../outside/it && ln -s $TEST_DIR/outside/it {name}");
    farm.shell(&link).succeeds();
    let outside = || farm.shell("find ../outside -printf '%p %s %T@\\n'").succeeds().stdout;
    let before = outside();

    farm.exec("clean --results --yes").succeeds();

    assert_eq!(outside(), before, "behind {name}");
    assert!(!farm.has(".farm"));
}

#[test]
fn never_follows_a_link_out_of_the_farm() {
    let at_the_top = ".farm OUTPUT RUN1 STATUSES MISC farm.log table.dat_ status.2";
    let inside = ".farm/rounds .farm/rounds/0001/workers .farm/lock OUTPUT/slurm-1.out \
        RUN1/result STATUSES/status.1 MISC/a";
    at_the_top.split(' ').chain(inside.split(' ')).for_each(spares_what_lies_behind);
}

#[test]
fn a_link_to_records_that_were_purged_is_removed() {
    let farm = TestFarm::local(["true"]);
    farm.shell("ln -s ../purged .farm").succeeds();

    farm.exec("clean --yes").succeeds();

    farm.exec("run").succeeds();
}
