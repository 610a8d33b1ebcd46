//! The adaptive search of `examples/` finds its answer, even if its driver is killed on the way.

use crate::support::{TestFarm, in_repository, wait_until};

/// The best of all angles in steps of 0.2 degrees, by a plain loop over `throw`.
const ANSWER: &str = "The longest throw is at 41.0 degrees.\n";

fn example() -> TestFarm {
    let farm = TestFarm::empty().with_env("EXAMPLE", in_repository("examples/adaptive-search"));
    farm.shell(r#"cp "$EXAMPLE"/{search,throw,table.dat,farm.toml,*.sh} ."#).succeeds();
    farm
}

#[test]
fn a_driver_that_is_killed_goes_on_and_no_case_runs_twice() {
    let farm = example().on_own_cluster();
    // The second batch cannot end before the gate opens.
    farm.write_program(
        "throw",
        "#!/bin/sh\n[ $ID = 14 ] && gate go\nexec witness \"$EXAMPLE/throw\" \"$@\"\n",
    );
    farm.shell(
        "./search & until grep -qs '^8 ' ended.txt || ! kill -0 $!; do sleep 0.1; done; kill -9 $!",
    )
    .succeeds();
    farm.open_gate("go");

    farm.shell("./search").succeeds().says("made before").says("All done");
    assert!(farm.read("results.txt").starts_with(ANSWER));
    assert_eq!((farm.attempts(), farm.read("ended.txt").lines().count()), (vec![1; 28], 28));
    farm.unchanged_by(|| farm.shell("./search").succeeds());
}

#[test]
fn a_local_run_gives_the_same_answer() {
    let farm = example();
    let run = farm.spawn("run --open");
    wait_until("the farm is open", || farm.is_open());
    farm.shell("./search").succeeds();
    run.finish().succeeds();
    assert!(farm.read("results.txt").starts_with(ANSWER));
}
