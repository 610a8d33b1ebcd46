//! A node that has looked too early remembers what it saw, and farm must not believe it.

use crate::support::{Counts, Nfs, TestFarm, wait_until};

const SCRIPT: &str = "#SBATCH --time=10\nfarm work";

fn the_end_of_final_is_seen_after_a_look_while_it_ran(nfs: Nfs) {
    let farm = TestFarm::sharing(nfs).with_table(["true"]).with_job_script(SCRIPT);
    farm.write_program("final.sh", "#!/bin/sh\necho ran >>final-runs\ngate go\n");
    farm.exec("submit 1 -auto").succeeds();
    wait_until("final.sh runs", || farm.has("final-runs"));
    farm.exec("status").says("final.sh running");

    farm.open_gate("go");
    farm.settle();

    farm.exec("wait").succeeds();
    farm.exec("resubmit 1 -auto").exits(1).complains("nothing is left to do");
    assert_eq!(farm.read("final-runs"), "ran\n");
}

#[test]
fn the_end_of_final_is_seen_on_nfs_4() {
    the_end_of_final_is_seen_after_a_look_while_it_ran(Nfs::V4);
}

#[test]
fn the_end_of_final_is_seen_on_nfs_3() {
    the_end_of_final_is_seen_after_a_look_while_it_ran(Nfs::V3);
}

/// Six jobs need both nodes, and race for short cases while the login node saves fold after fold.
fn each_case_is_claimed_and_counted_once(nfs: Nfs) {
    let table = vec!["gate go; echo $ID >>../ran.$METAJOB_ID"; 200];
    let farm = TestFarm::alone(nfs).with_table(table).with_job_script(SCRIPT);
    farm.exec("submit 6").succeeds();
    wait_until("every job has a case", || farm.counts().running == 6);

    farm.open_gate("go");
    wait_until("the jobs have ended", || farm.counts().failed > 0 || farm.live_jobs().is_empty());

    assert_eq!(farm.counts(), Counts::succeeded(200));
    let each_once = String::from_iter((1..=200).map(|id| format!("{id}\n")));
    assert_eq!(farm.shell_on("fs", "sort -n ran.*").stdout, each_once);
}

#[test]
fn two_nodes_share_a_table_on_nfs_4() {
    each_case_is_claimed_and_counted_once(Nfs::V4);
}

#[test]
fn two_nodes_share_a_table_on_nfs_3() {
    each_case_is_claimed_and_counted_once(Nfs::V3);
}

#[test]
fn a_running_job_sees_a_drain() {
    let farm = TestFarm::sharing(Nfs::V3).with_job_script(SCRIPT);
    let farm = farm.with_table(["witness gate go; sleep 2"; 3]);
    farm.exec("submit 1 -auto").succeeds();
    farm.wait_for_starts(1);

    farm.exec("drain").succeeds();
    farm.open_gate("go");
    farm.settle();

    assert_eq!(farm.counts(), Counts::succeeded(1).pending(2));
}
