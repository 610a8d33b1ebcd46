//! Slips get an error with the cause and the fix, before anything is submitted or changed.

mod limits;

use std::fs;

use crate::support::{TestFarm, times};

#[test]
fn no_farm_here() {
    let farm = TestFarm::empty();
    for command in ["submit 1", "resubmit 1", "run", "status", "queue", "wait", "kill", "prune"] {
        farm.refuses(command).complains("farm init");
    }
}

#[test]
fn bad_n() {
    let farm = TestFarm::on_slurm(["true"]);
    for n in ["", "0", "-2", "two", "1.5", "-auto", "99999999999999999999999"] {
        farm.unchanged_by(|| farm.exec(&format!("submit {n}")).exits(2).complains("error"));
    }
    farm.unchanged_by(|| farm.exec("run -j 0").exits(2));
}

#[test]
fn more_jobs_than_the_cluster_allows_take_another_round() {
    let farm = TestFarm::on_slurm(times(6, "true")).with_config("max_jobs = 5");
    farm.exec("submit -1 -auto").succeeds().complains("max_jobs");
    farm.exec("wait").succeeds();
    assert_eq!(farm.cluster().case_jobs().len(), 6);
    assert!(farm.read("farm.log").contains("5 jobs"));
}

#[test]
fn empty_or_missing_table() {
    let farm = TestFarm::on_slurm(["true"]);
    for table in ["", "\n \n", "# only a comment\n"] {
        farm.write("table.dat", table);
        farm.refuses("submit 1").complains("table.dat");
        farm.refuses("run").complains("table.dat");
    }
    fs::remove_file(farm.dir().join("table.dat")).unwrap();
    farm.refuses("submit 1").complains("table.dat");
}

#[test]
fn no_time_limit() {
    let farm = TestFarm::on_slurm(["true"]).with_job_script("farm work");
    farm.refuses("submit 1").complains("job_script.sh").complains("--time");

    // sbatch ignores options that follow a command.
    let farm = farm.with_job_script("true\n#SBATCH --time=10\nfarm work");
    farm.refuses("submit 1").complains("job_script.sh").complains("--time");
}

#[test]
fn unreadable_time_limit() {
    let farm = TestFarm::on_slurm(["true"]).with_job_script("#SBATCH --time=2h\nfarm work");
    farm.refuses("submit 1").complains("job_script.sh:2").complains("2h");
}

#[test]
fn placeholder_account() {
    let farm = TestFarm::on_slurm(["true"])
        .with_job_script("#SBATCH --time=10\n#SBATCH --account=Your_account_name\nfarm work");
    farm.refuses("submit 1").complains("job_script.sh").complains("account");
}

#[test]
fn unknown_config_key() {
    let farm = TestFarm::on_slurm(["true"]).with_config("whole_nodes = true");
    for command in ["submit 1", "run"] {
        let reply = farm.refuses(command).complains("farm.toml").complains("whole_nodes");
        let (_, help) = reply.stderr.split_once("help: ").unwrap();
        assert!(help.contains("whole_node"), "{reply}");
    }
}

#[test]
fn impossible_config_values() {
    let farm = TestFarm::on_slurm(["true"]);
    for config in [
        "tries = 0",
        "tries = 'many'",
        "cutoff = 87.5",
        "executor = 'ssh'",
        "whole_node = ",
        "whole_node = true\nnodes_per_job = 2\nexecutor = 'local'",
    ] {
        farm.write("farm.toml", config);
        farm.refuses("submit 2").complains("farm.toml");
    }
}

#[test]
fn no_sbatch() {
    let farm = TestFarm::local(["/bin/true"]).with_env("PATH", "/nonexistent");
    farm.refuses("submit 1").complains("sbatch").complains("farm run");
}

#[test]
fn jobs_still_live() {
    let farm = TestFarm::on_slurm(["true"]);
    farm.cluster().drain("n[1-2]");
    farm.exec("submit 1").succeeds();

    for command in ["submit 1", "resubmit 1", "run", "clean --yes"] {
        farm.refuses(command).complains("farm kill");
    }
}

#[test]
fn nothing_left_to_do() {
    let farm = TestFarm::on_slurm(["true"]);
    farm.finish("submit 1");

    farm.refuses("submit 1");
    farm.refuses("resubmit 1");
}

#[test]
fn resubmit_before_any_round() {
    TestFarm::on_slurm(["true"]).refuses("resubmit 1").complains("farm submit");
}

#[test]
fn a_program_that_the_case_directory_will_not_have() {
    let farm = TestFarm::on_slurm(["true", "./solve 1"]);
    farm.write_program("solve", "#!/bin/sh\n");

    for command in ["submit 1", "run"] {
        farm.refuses(command).complains("table.dat:2").complains("../solve");
    }

    farm.with_config("case_dirs = false").exec("run").succeeds();
}

#[test]
fn warns_of_an_input_that_the_case_directory_will_not_have() {
    let farm = TestFarm::on_slurm(["cat input.txt"]);
    farm.write("input.txt", "1\n");
    farm.exec("submit 1").succeeds().complains("warning").complains("input.txt");
}

#[test]
fn warns_of_very_many_case_directories() {
    let farm = TestFarm::on_slurm(times(10_001, "true"));
    farm.exec("submit 1 --hold").succeeds().complains("warning").complains("case_dirs");
}

#[test]
fn warns_of_a_job_for_each_of_many_cases() {
    let farm = TestFarm::on_slurm(times(990, "true"));
    farm.exec("submit -1 --hold").succeeds().complains("warning");
}

#[test]
fn a_sound_farm_gets_no_warning() {
    let farm = TestFarm::on_slurm(["../solve ../input.txt > out.txt", "cd .. && ./solve"]);
    farm.write_program("solve", "#!/bin/sh\n");
    farm.write("input.txt", "1\n");

    let reply = farm.exec("submit 1").succeeds();

    assert!(!reply.stderr.contains("warning"), "{reply}");
}
