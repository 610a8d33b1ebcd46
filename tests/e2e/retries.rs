//! Cases that outlast their time, and are tried again with more. Memory takes cgroups, so the
//! realistic cluster tests that.

use crate::support::{Counts, Mode, TestFarm, in_every_mode};

in_every_mode!(a_case_gets_twice_the_time_and_keeps_its_tries);
fn a_case_gets_twice_the_time_and_keeps_its_tries(mode: Mode) {
    let line = "witness; echo $FARM_ATTEMPT >>attempts; ((FARM_ATTEMPT > 1)) || gate never; ((FARM_ATTEMPT > 2))";
    let farm = mode.farm([format!("{line} #FARM time=8s"), "witness".into()]);
    let farm = farm.with_config(&format!("{}\ntries = 2\nmax_time_per_case = '1m'", mode.config()));

    mode.run(&farm);

    assert_eq!(
        (farm.counts(), farm.read("RUN1/attempts")),
        (Counts::succeeded(2), "1\n2\n3\n".into())
    );
    farm.exec("status").says("More    case 1 needed more time: 16.0s");
    assert_eq!(farm.exec("events").stdout.lines().count(), 2);
}

#[test]
fn at_the_limit_a_case_fails() {
    let farm =
        TestFarm::local(["gate never #FARM time=1s"]).with_config("max_time_per_case = '3s'");

    farm.exec("run").exits(1).says("a timeout (its own time)");

    farm.exec("log 1").says("and gets 2.0s").says("and gets 3.0s");
}

#[test]
fn where_jobs_cannot_grow_the_case_is_named_with_what_it_needs() {
    // The reserve leaves a job of ten minutes 20 s for cases.
    let farm = TestFarm::on_slurm(["witness gate never #FARM time=19s", "witness"])
        .with_config("max_time_per_case = '1h'\ntime_reserve = '580s'");

    farm.finish("submit 2 --rounds 3");

    assert_eq!((farm.attempts(), farm.counts()), (vec![1, 1], Counts::succeeded(1).pending(1)));
    farm.exec("status")
        .says("case 1 needs 38.0s, and a job has 20.0s for a case; use --time=0:11:00");
}
