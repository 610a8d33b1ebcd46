//! With cgroups, Slurm's TERM reaches no case, so each can save when its job is taken away.

use crate::support::{Counts, Nfs, TestFarm, slurm};

/// Saves at USR1 in its first attempt, and in the next only checks that it has.
const PROGRAM: &str = r#"#!/bin/bash
((FARM_ATTEMPT == 1)) || exec test -e saved
trap 'echo >>signalled; sleep 2; touch saved; exit' USR1
witness
while :; do sleep 0.5; done
"#;

#[test]
fn a_requeue_has_the_cases_of_two_nodes_save_and_they_resume() {
    let farm = TestFarm::sharing(Nfs::V4)
        .with_table(["../program | cat && test -e saved #FARM cpus=3"; 2])
        .with_config("whole_node = true\nnodes_per_job = 2\ncheckpoint_signal = 'USR1'")
        .with_job_script("#SBATCH --time=30 --requeue\nfarm work");
    farm.write_program("program", PROGRAM);
    farm.exec("submit 2").succeeds();
    farm.wait_for_starts(2);
    let job = farm.starts().remove(0).job;

    slurm(&format!("scontrol requeue {job}")).succeeds();
    farm.hurry_requeued(&job);
    farm.settle();

    assert_eq!((farm.counts(), farm.read("RUN*/signalled")), (Counts::succeeded(2), "\n\n".into()));
    farm.exec("log 2").says("stopped at a checkpoint");
}
