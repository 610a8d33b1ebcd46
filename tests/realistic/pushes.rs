//! Cases join a live farm from the login node and from both compute nodes, past NFS's caches.

use crate::support::{Counts, Nfs, TestFarm, wait_until};

/// Two such jobs need both nodes.
const SCRIPT: &str = "#SBATCH --time=15 --cpus-per-task=3\nfarm work";
const GATHER: &str = "#!/bin/sh\ncat ran.* | sort -n >>gathered\n";
const NOTE: &str = "echo $ID >>../ran.$METAJOB_ID";

fn open_farm(farm: TestFarm, linger: &str, jobs: u32) -> TestFarm {
    let farm = farm.with_table([NOTE]).with_job_script(SCRIPT);
    let farm = farm.with_config(&format!("linger = '{linger}'"));
    farm.write_program("final.sh", GATHER);
    farm.exec(&format!("submit {jobs} --open")).succeeds();
    farm
}

fn ids_up_to(last: usize) -> String {
    (1..=last).map(|id| format!("{id}\n")).collect()
}

/// Three hosts push at once, and often enough to fill a pack of the inbox.
fn pushes_from_every_host_run_once(nfs: Nfs) {
    let farm = open_farm(TestFarm::alone(nfs), "15m", 2);
    let pushes = format!("gate go; for _ in 1 2 3 4 5 6; do farm push '{NOTE}' || exit; done");
    farm.write_program("parent", &format!("#!/bin/sh\n{pushes}\n"));
    for parents in 1..=2 {
        farm.exec(&format!("push 'witness ../parent && {NOTE}'")).succeeds();
        farm.wait_for_starts(parents);
    }

    let driver = farm.spawn("./parent");
    farm.open_gate("go");
    driver.finish().succeeds();
    wait_until("each case has its event", || farm.exec("events").stdout.lines().count() == 21);
    assert!(!farm.has("gathered"));

    farm.exec("close").succeeds();
    farm.exec("wait").succeeds();
    assert_eq!((farm.rounds(), farm.read("gathered")), (1, ids_up_to(21)));
}

#[test]
fn pushes_from_every_host_run_once_on_nfs_4() {
    pushes_from_every_host_run_once(Nfs::V4);
}

#[test]
fn pushes_from_every_host_run_once_on_nfs_3() {
    pushes_from_every_host_run_once(Nfs::V3);
}

#[test]
fn a_push_wakes_a_resting_farm_and_a_withdrawal_ends_a_running_case() {
    let farm = open_farm(TestFarm::sharing(Nfs::V3), "1s", 1);
    farm.settle();

    let reply = farm.exec(&format!("push --json 'witness gate never' '{NOTE}'")).succeeds();
    assert_eq!(reply.json()["runner"], "new-round");
    farm.wait_for_starts(1);
    farm.exec("kill --only 2").succeeds();
    farm.exec("close").succeeds();

    farm.exec("wait").succeeds();
    assert_eq!((farm.counts(), farm.read("gathered")), (Counts::succeeded(2), "1\n3\n".into()));
}
