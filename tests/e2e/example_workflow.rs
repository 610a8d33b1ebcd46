//! The example workflow gives the known number of primes up to a million.

use crate::support::{TestFarm, in_repository};

const ANSWER: &str = "78498 primes\n";

fn copy_example(farm: &TestFarm) {
    let (example, files) = (in_repository("examples/workflow"), "workflow.dag sieve count *.sh");
    farm.shell(&format!("cd '{}' && cp {files} \"$OLDPWD\"", example.display())).succeeds();
}

#[test]
fn a_local_run_gives_the_answer() {
    let farm = TestFarm::empty();
    copy_example(&farm);

    farm.exec("run").succeeds();

    assert_eq!(farm.read("total.txt"), ANSWER);
}

#[test]
fn a_job_gives_the_answer() {
    let farm = TestFarm::empty().on_own_cluster();
    copy_example(&farm);

    farm.finish("submit 4 -auto");

    assert_eq!(farm.read("total.txt"), ANSWER);
}

#[cfg(feature = "mpi")]
#[test]
fn the_stand_in_gives_the_answer() {
    let pmc = crate::pmc::Pmc::of("");
    copy_example(&pmc);
    pmc.write("x.dag", pmc.read("workflow.dag"));

    pmc.run(3, "").succeeds();

    assert_eq!(pmc.read("total.txt"), ANSWER);
}
