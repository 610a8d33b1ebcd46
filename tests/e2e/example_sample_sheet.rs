//! The sample sheet of `examples/` gives the answer of a plain loop, on Slurm and without.

use crate::docs::script_of;
use crate::support::{TestFarm, in_repository};

fn example() -> TestFarm {
    let farm = TestFarm::empty().with_env("EXAMPLE", in_repository("examples/sample-sheet"));
    farm.shell(r#"cp "$EXAMPLE"/{samples.csv,count-words,farm.toml,*.sh} ."#).succeeds();
    farm
}

fn answer_of_a_loop(farm: &TestFarm) -> String {
    let reply = farm.shell(
        "export FARM_CPUS=1 FARM_MEMORY_MB=20; mkdir loop; cd loop
        tail -n +2 ../samples.csv | while IFS=, read -r sample reads _; do
            ../count-words $sample $reads && cat result.txt
        done | sort",
    );
    let answer = reply.succeeds().stdout;
    assert_eq!(answer.lines().count(), 8);
    answer
}

#[test]
fn its_readme_runs_on_slurm() {
    let farm = example().on_own_cluster();
    farm.shell(&format!("set -e\n{}", script_of("examples/sample-sheet/README.md"))).succeeds();
    assert_eq!(farm.read("results.txt"), answer_of_a_loop(&farm));
}

#[test]
fn a_local_run_gives_the_same_answer() {
    let farm = example();
    let readme = script_of("examples/sample-sheet/README.md");
    farm.shell(readme.lines().next().unwrap()).succeeds();
    farm.exec("run -j 4").succeeds();
    assert_eq!(farm.read("results.txt"), answer_of_a_loop(&farm));
}
