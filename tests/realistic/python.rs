//! Python calls pass through NFS's caches, and meet the kernel's limit on memory.

use std::fs;

use crate::support::{Nfs, TestFarm, in_repository};

/// Lays the package out beside the driver as pip would, but with this build of farm.
fn with_driver(farm: TestFarm, driver: &str) -> TestFarm {
    let record = "echo $(command -v farm),, >slurm_farm-0.dist-info/RECORD";
    farm.shell(&format!("mkdir slurm_farm slurm_farm-0.dist-info && {record}")).succeeds();
    for entry in fs::read_dir(in_repository("python/slurm_farm")).unwrap().map(Result::unwrap) {
        if let Some(name) = entry.file_name().to_str().filter(|name| name.ends_with(".py")) {
            farm.write(&format!("slurm_farm/{name}"), &fs::read_to_string(entry.path()).unwrap());
        }
    }
    farm.write("driver.py", driver);
    farm
}

const DRIVE: &str = "PYTHONPATH=$PWD python3 driver.py";

/// The first six calls hold all slots of both nodes, and the rest then append side by side.
const MANY_CALLS: &str = r#"
import subprocess, slurm_farm

def work(n):
    if n < 6:
        subprocess.run(["witness", "gate", "go"], check=True)
    return bytes([n]) * (1000 * n)

with slurm_farm.Executor("runs", jobs=2, sbatch="--time=15 --cpus-per-task=3") as pool:
    assert list(pool.map(work, range(120))) == [bytes([n]) * (1000 * n) for n in range(120)]
    assert type(pool.submit(int, "x").exception()) is ValueError
"#;

fn results_from_both_nodes_reach_the_driver(nfs: Nfs) {
    let farm = with_driver(TestFarm::alone(nfs), MANY_CALLS);
    let driver = farm.spawn(DRIVE);
    farm.wait_for_starts(6);
    farm.open_gate("go");

    driver.finish().succeeds();
    // A result that had been damaged would have taken another case.
    farm.exec("-C runs status").says("120 of 121 succeeded");
}

#[test]
fn results_from_both_nodes_reach_the_driver_on_nfs_4() {
    results_from_both_nodes_reach_the_driver(Nfs::V4);
}

#[test]
fn results_from_both_nodes_reach_the_driver_on_nfs_3() {
    results_from_both_nodes_reach_the_driver(Nfs::V3);
}

#[test]
fn a_call_that_runs_out_of_memory_says_so_and_the_next_one_runs() {
    let driver = r#"
import slurm_farm

with slurm_farm.Executor("runs", sbatch="--time=15 --mem=150M") as pool:
    for call in [pool.submit(lambda n: len(b"x" * (n << 20)) >> 20, n) for n in (1, 400, 2)]:
        print(repr(call.exception() or call.result())[:40])
"#;
    let farm = with_driver(TestFarm::sharing(Nfs::V4), driver);

    let printed = farm.shell(DRIVE).succeeds().stdout;

    assert_eq!(printed, "1\nCallKilled('case 2 ran out of memory and\n2\n");
}
