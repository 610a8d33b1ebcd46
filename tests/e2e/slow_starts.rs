//! A case whose start hangs holds up nothing else. Opening a FIFO stands in for a hung file system.

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};

use crate::support::{Counts, Process, TestFarm, is_alive, wait_until};

const HANGS: &str = "cat <../fifo";

/// Runs a case that hangs and twenty beside it, and returns when those have ended.
fn run_beside_a_hung_start() -> (TestFarm, Process) {
    let farm = TestFarm::local([HANGS].into_iter().chain(["true >out"; 20]));
    farm.shell("mkfifo fifo").succeeds();
    let run = farm.spawn("run -j 2");
    let expected = Counts::succeeded(20).running(1);
    wait_until("the others have ended", || farm.has("RUN21/out") && farm.counts() == expected);
    (farm, run)
}

/// The processes that work in the hung case's folder.
fn hung_processes(farm: &TestFarm) -> Vec<u32> {
    let folder = farm.dir().join("RUN1").canonicalize().ok();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let there =
        processes.filter(|it| folder.is_some() && it.path().join("cwd").read_link().ok() == folder);
    there.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect()
}

#[test]
fn the_case_goes_on_when_its_file_opens() {
    let (farm, run) = run_beside_a_hung_start();
    farm.write("fifo", "at last\n");
    run.finish().succeeds();
    farm.exec("log 1").says("at last");
}

#[test]
fn a_signal_or_the_workers_death_ends_it() {
    for signal in [SIGTERM, SIGKILL] {
        let (farm, run) = run_beside_a_hung_start();
        wait_until("the case has its folder", || !hung_processes(&farm).is_empty());
        let hung = hung_processes(&farm)[0];
        run.signal(signal);
        wait_until("the case has gone", || !is_alive(hung));
        run.finish();
        assert_eq!(farm.counts(), Counts::succeeded(20).pending(1));
    }
}

#[test]
fn its_timeout_ends_it() {
    let farm = TestFarm::local([HANGS]).with_config("case_timeout = '1s'");
    farm.shell("mkfifo fifo").succeeds();
    farm.exec("run").exits(1);
    farm.exec("status -f").says("failed with a timeout");
}
