//! Host scripts, and runs on several hosts.

use super::{Pmc, tasks};
use crate::support::TestFarm;

#[test]
fn the_host_script_runs_once_and_first_in_a_group_of_its_own() {
    let pmc = Pmc::of(&tasks(3, "test -e set-up")).with_env("PMC_HOST_SCRIPT", "./setup");
    pmc.script("setup", "echo $(($$ - $(cut -d' ' -f5 /proc/$$/stat))) >>set-up");

    pmc.run(4, "").succeeds();

    assert_eq!(pmc.read("set-up"), "0\n");
}

#[test]
fn a_host_script_that_fails_aborts_the_run() {
    let pmc = Pmc::of("TASK a touch ran").with_env("PMC_HOST_SCRIPT", "true");

    for script in ["false", "./absent"] {
        (pmc.run(3, &format!("--host-script {script}")).exits(1))
            .complains("Host script failed")
            .complains("Aborting workflow");
    }

    assert!(!pmc.has("ran"));
}

#[test]
fn a_host_script_with_a_bare_name_is_found_in_the_launch_directory() {
    let pmc = Pmc::of("TASK a test -e set-up");
    pmc.run(2, "--host-script setup").exits(1).complains("failed to start: setup: No such file");

    pmc.script("setup", "touch set-up");
    pmc.run(2, "--host-script setup").succeeds();
}

#[test]
fn a_host_script_gets_sigalrm_after_a_minute() {
    let pmc = Pmc::of("TASK a touch ran");
    pmc.script("setup", "trap 'touch alarmed; exit 0' ALRM; gate never");

    (pmc.run(2, "--host-script ./setup").exits(1))
        .complains("Host script timed out after 60 seconds")
        .complains("Aborting workflow");

    assert!(pmc.has("alarmed") && !pmc.has("ran"));
}

#[test]
fn what_the_host_script_left_running_gets_term_and_then_kill() {
    let pmc = Pmc::of("TASK a sh -c 'kill -0 $(cat server) && ! test -e warned'");
    pmc.script("serve", "trap 'touch warned' TERM; echo $$ >server; gate never; gate never");
    pmc.script("setup", "./serve & until test -s server; do sleep 0.1; done");

    pmc.run(2, "--host-script ./setup").succeeds();

    assert!(pmc.has("warned"));
    pmc.wait_for_end_of("server");
}

#[test]
fn each_of_two_nodes_has_its_own_host_ranks_and_host_script() {
    let farm = TestFarm::empty().on_own_cluster();
    let task = "sh -c 'echo start $SLURMD_NODENAME $PMC_HOST_RANK $PMC_RANK \
                | tee -a seen >>$TEST_DIR/evidence; meet 5'";
    farm.write("x.dag", tasks(5, task));
    farm.write_program("setup", "#!/bin/sh\necho $SLURMD_NODENAME >>set-up\n");

    for launcher in ["mpiexec --oversubscribe --bind-to none", "srun --mpi=pmix"] {
        let run = format!("{launcher} farm-mpi -s --host-cpus 4 --host-script ./setup x.dag");
        let job = format!("sbatch -N 2 --ntasks-per-node 3 -t 10 -o out --wrap '{run}'");
        farm.shell(&format!("rm -f seen set-up; : >../evidence; {job}")).succeeds();
        farm.cluster().settle();

        let out = farm.read("out");
        assert!(out.contains("stat=\"ok\"") && out.contains("slots=5, cpus=8]"), "{out}");
        assert!(out.contains("hostname=\"n2\", slot=3"), "{out}");
        assert_eq!(farm.shell("sort set-up").stdout, "n1\nn2\n");
        assert_eq!(
            farm.shell("sort seen | cut -c7-").stdout,
            "n1 0 1\nn1 1 2\nn2 0 3\nn2 1 4\nn2 2 5\n"
        );
    }
}
