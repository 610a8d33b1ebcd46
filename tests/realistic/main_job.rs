//! The README's first farm, typed by a user whose shell has Lmod, and outlasting a time limit.

use crate::support::{Counts, Nfs, TestFarm};

/// In the farm's first jobs, a case beyond the first two stays until Slurm ends its job.
const SOLVE: &str = r#"#!/bin/sh -e
if [ "$FARM_ROUND" = 1 ] && [ "$SLURM_ARRAY_TASK_ID" -le FIRST_JOBS ] && [ "$1" -gt 2 ]; then
    scontrol update job="${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" timelimit=1 || true
    gate never
fi
greet >/dev/null
echo "$1" >>result
"#;

const GATHER: &str = "#!/bin/sh\ncat RUN*/result | sort -n >>gathered\n";

fn every_result_comes_once(farm: TestFarm, config: &str, size: &str, jobs: u32, cases: usize) {
    farm.exec("init").succeeds();
    farm.shell(&format!("sed -i '1i {config}' farm.toml")).succeeds();
    farm.shell("sed -i '/^farm work/i module load greeter' job_script.sh").succeeds();
    farm.write_program("solve", &SOLVE.replace("FIRST_JOBS", &jobs.to_string()));
    farm.write_program("final.sh", GATHER);
    farm.exec(&format!("sweep '../solve {{n}}' n=1..{cases}")).succeeds();

    farm.login_shell(&format!("farm submit {size} -auto")).succeeds();
    farm.exec("status -f").succeeds();
    farm.exec("wait").succeeds();

    let each_once = String::from_iter((1..=cases).map(|n| format!("{n}\n")));
    assert_eq!(farm.read("gathered"), each_once);
    assert_eq!(farm.counts(), Counts::succeeded(cases));
    assert!(farm.job_output().contains("the job reached its time limit"));
    farm.exec("status -f").succeeds().says("final.sh");
}

#[test]
fn a_simple_command_needs_no_bash_under_lmod() {
    let farm = TestFarm::sharing(Nfs::V4);
    farm.write_program("parent", "#!/bin/sh\ncat /proc/$PPID/comm\n");
    // The first lines may go to bash, while the worker is still finding out what Lmod does.
    farm.shell("for _ in {1..40}; do echo '../parent $ID >out'; done >table.dat").succeeds();
    farm.login_shell("test -f $BASH_ENV && farm run -j 1; exit").succeeds();
    assert_eq!(farm.read("RUN40/out"), "farm\n");
}

#[test]
fn in_simple_mode() {
    every_result_comes_once(TestFarm::sharing(Nfs::V4), "# no settings", "-1", 4, 4);
}

#[test]
fn in_meta_mode() {
    every_result_comes_once(TestFarm::sharing(Nfs::V3), "# no settings", "4", 4, 12);
}

#[test]
fn on_two_whole_nodes() {
    let config = r"whole_node = true\nnodes_per_job = 2";
    every_result_comes_once(TestFarm::sharing(Nfs::V4), config, "2", 1, 20);
}
