//! First steps: `farm init`, `--help`, and finding the farm.

use crate::support::{Cluster, TestFarm};

#[test]
fn a_new_farm_runs_as_it_is() {
    let farm = TestFarm::empty();

    farm.exec("init").succeeds();
    farm.exec("run").succeeds();

    assert!(farm.counts().succeeded > 0);
}

#[test]
fn a_new_farm_submits_as_it_is() {
    let farm = TestFarm::empty().on(Cluster::start());

    farm.exec("init").succeeds();
    farm.exec("submit 4 -auto").succeeds();
    farm.exec("wait").succeeds();

    assert!(farm.counts().succeeded > 0);
}

#[test]
fn init_makes_the_directory_it_is_given() {
    let farm = TestFarm::empty();

    farm.exec("init sweep").succeeds();

    for name in ["sweep/farm.toml", "sweep/job_script.sh", "sweep/table.dat"] {
        assert!(farm.has(name), "{name} is missing");
    }
}

#[test]
fn init_never_overwrites() {
    let farm = TestFarm::local(["echo mine"]).with_config("tries = 2");
    farm.unchanged_by(|| farm.exec("init --cluster trillium --account def-ada"));
}

#[test]
fn the_trillium_profile_asks_for_whole_nodes_under_the_account() {
    let farm = TestFarm::empty().on(Cluster::start());

    farm.exec("init --cluster trillium --account def-ada").succeeds();

    farm.exec("submit 1 --dry-run").succeeds().says("def-ada").says("--exclusive");
}

#[test]
fn the_trillium_profile_needs_an_account() {
    let farm = TestFarm::empty().on(Cluster::start());

    farm.exec("init --cluster trillium").succeeds();

    farm.refuses("submit 1").complains("job_script.sh").complains("account");
}

#[test]
fn an_unknown_cluster_gets_the_known_ones() {
    let farm = TestFarm::empty();

    let reply = farm.unchanged_by(|| farm.exec("init --cluster trilium")).complains("trillium");

    assert!(!reply.status.success());
}

#[test]
fn the_help_of_every_command_shows_an_example() {
    const COMMANDS: &str = "init sweep plan doctor estimate run submit resubmit status log report queue wait \
        add drain kill prune clean work link completions man simulate";
    let farm = TestFarm::empty();
    for command in COMMANDS.split(' ') {
        farm.exec("--help").succeeds().says(command);
        let help = farm.exec(&format!("{command} --help")).succeeds().stdout;
        let (_, example) = help.split_once("Example").unwrap_or_default();
        assert!(example.contains(&format!("farm {command}")), "{help}");
    }
}

#[test]
fn commands_find_the_farm_from_below_or_by_name() {
    let farm = TestFarm::local(["touch result"]);

    farm.shell("mkdir -p a/b && cd a/b && farm run").succeeds();
    let status = farm.shell("cd .. && farm -C study status --json").succeeds().json();

    assert!(farm.has("RUN1/result"));
    assert_eq!(status["cases"]["succeeded"], 1);
}
