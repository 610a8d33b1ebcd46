//! Runs that are killed, and resumed.

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};

use super::{Pmc, tasks};
use crate::support::wait_until;

/// Some tasks kill a rank, once each: before, within or a moment after their own writing.
const KILLER: &str = r#"
n=${PMC_TASK#t}
victim=$(<pid.$((n / 6 % 2 ? 0 : n / 12 % 3 + 1)))
strike() { ((n % 6 == 0 && n / 6 % 4 == $1)) && mkdir struck.$n 2>/dev/null; }
strike 0 && kill -KILL $victim
printf '%s %0100000d' $PMC_TASK 0 >&$OUT
strike 1 && kill -KILL $victim
echo ' end' >&$OUT
echo $PMC_TASK >part.$PMC_TASK
strike 2 && { sleep 0.001; kill -KILL $victim; } &
strike 3 && { sleep 0.006; kill -KILL $victim; } &
exit 0"#;

#[test]
fn forwarded_data_lands_once_whichever_rank_is_killed_and_when() {
    let task = |n| format!("TASK t{n} -f OUT=piped -F part.t{n}=filed ./killer\n");
    let pmc = Pmc::of(&String::from_iter((1..=56).map(task)));
    pmc.script("killer", KILLER);

    let killed_runs = (0..12).position(|_| {
        let status = pmc.run(4, "").status;
        (0..4).for_each(|rank| pmc.wait_for_end_of(&format!("pid.{rank}")));
        status.success()
    });

    assert!(killed_runs.unwrap() > 0);
    let mut names = Vec::from_iter((1..=56).map(|n| format!("t{n}")));
    names.sort();
    assert_eq!(pmc.sorted("filed"), names);
    let zeros = "0".repeat(100_000);
    let piped = pmc.sorted("piped").into_iter().map(|l| l.replace(&format!(" {zeros} end"), ""));
    assert_eq!(Vec::from_iter(piped), names);
    assert!(!pmc.has("x.dag.forwarding"));
}

#[test]
fn an_append_that_was_cut_short_is_taken_back() {
    // Rank 0 sticks between the two targets, since nobody reads the second.
    let pmc =
        Pmc::of("TASK a -f A=all -f B=fifo bash -c 'echo a >&$A; head -c 2000000 /dev/zero >&$B'");
    pmc.write("all", "earlier\n");
    pmc.shell("mkfifo fifo").succeeds();
    pmc.shell("(exec 9<>fifo; gate never) &");

    pmc.start(2, "");
    wait_until("the first part is written", || pmc.read("all") == "earlier\na\n");
    pmc.signal_rank(0, SIGKILL);
    assert!(!pmc.wait().status.success());
    assert_eq!(pmc.done(), "");

    pmc.shell("rm fifo").succeeds();
    pmc.run(2, "").succeeds();
    assert_eq!((pmc.read("all").as_str(), pmc.read("fifo").len()), ("earlier\na\n", 2_000_000));
}

#[test]
fn a_task_dies_with_its_rank_and_the_next_run_keeps_its_output() {
    let pmc = Pmc::of("TASK a echo first\nTASK b sh -c 'echo $$ >.pid; mv .pid pid; gate go'");
    pmc.start(2, "");
    pmc.wait_for("pid");

    pmc.signal_rank(1, SIGKILL);
    assert!(!pmc.wait().status.success());
    pmc.wait_for_end_of("pid");

    pmc.open_gate("go");
    pmc.run(2, "").succeeds().says("first\n").says("submitted=1");
    assert_eq!(pmc.done(), "a b");
}

#[test]
fn term_stops_the_run_in_good_order() {
    let pmc = Pmc::of(&tasks(2, "sh -c 'echo so far; touch $PMC_TASK; gate never'"));
    pmc.start(2, "");
    pmc.wait_for("t1");

    pmc.signal_rank(0, SIGTERM);

    pmc.wait().exits(1).says("so far\n").complains("Aborting workflow");
    assert!(!pmc.has("t2"));
}
