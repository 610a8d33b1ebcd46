//! Before the jobs: `sweep`, `doctor` and `estimate`.

use crate::support::{Counts, TestFarm, times};

#[test]
fn sweep_replaces_the_example_and_nothing_else_unasked() {
    let farm = TestFarm::empty();
    farm.exec("init").succeeds();
    farm.exec("sweep 'echo {a} {b}' a=1..2 b=x,y").succeeds().says("4 cases");
    assert_eq!(farm.read("table.dat"), "echo 1 x\necho 1 y\necho 2 x\necho 2 y\n");
    farm.refuses("sweep 'echo {a}' a=3").says("--append").says("--force");
    farm.refuses("sweep 'echo `echo {a}`' a=1,$x --force");

    farm.write("table.dat", "\u{feff}1 echo one\r\n2 echo two");
    farm.exec("sweep 'echo {a}' a=3 --append").succeeds();
    assert_eq!(farm.read("table.dat"), "1 echo one\n2 echo two\n3 echo 3\n");
    farm.exec("sweep 'echo {a}' a=4 --force").succeeds();
    assert_eq!(farm.read("table.dat"), "echo 4\n");
}

#[test]
fn a_sweep_of_arguments_is_read_back_as_it_was_meant() {
    let farm = TestFarm::local([""]).with_config("command = 'echo $COMM'");
    farm.refuses("sweep '{colour} 1' colour=#ff0000").says("a comment");
    farm.exec("sweep '{seed} {m}' seed=1..3 m=a").succeeds();
    farm.exec("run").succeeds();
    assert_eq!(farm.exec("log 2 --stdout").stdout, "2 a\n");

    farm.refuses("report -o table.dat").says("no web page");
    farm.exec("run --redo 2").succeeds();
    farm.exec("log 2").says("attempt 1, before a redo").says("attempt 2: succeeded");
}

#[test]
fn sweep_replaces_the_example_of_a_meta_farm() {
    let farm = TestFarm::empty();
    farm.exec("init --meta").succeeds();
    farm.exec("sweep 'echo {a}' a=1..2").succeeds().says("2 cases");
}

#[test]
fn files_and_cells_reach_their_cases_as_text() {
    for config in ["", "case_dirs = false"] {
        let farm = TestFarm::local([""]).with_config(config);
        farm.write("-it's $(touch x).in", "found");
        farm.write("plan.csv", "\u{feff}the text;n\r\n\"a;\"\"b\"\"\r\n`c`\";1,5\r\n;\r\n");
        farm.exec(r#"sweep 'cat {file}; echo " {the text}" {n} ${ID}' file=*.in --csv plan.csv"#)
            .succeeds();
        farm.exec("run").succeeds();
        assert_eq!(farm.exec("log 1 --stdout").stdout, "found a;\"b\"\n`c` 1,5 1\n");
    }
}

#[test]
fn estimate_follows_the_recipe_without_a_farm() {
    let farm = TestFarm::empty();
    let reply = farm.exec("estimate --cases 1000 --runtime 95s --time 3:00:00").succeeds();
    reply.says("farm submit 11 -auto --time=3:00:00").says("26.4 core-hours").says("1 round");
    farm.refuses("estimate --cases 5 --runtime 4h --time 3:00:00").says("does not fit");
    farm.exec("estimate --cases 5 --runtime 95").exits(2).says("seconds or minutes");
}

#[test]
fn estimate_leaves_room_for_successors_and_keeps_time_min_within_the_limit() {
    let farm = TestFarm::local(["true"])
        .with_config("max_jobs = 10")
        .with_job_script("#SBATCH --time=24:00:00 --time-min=3:00:00\nfarm work");
    let reply = farm.exec("estimate --cases 20 --runtime 40m --time 1:00:00").succeeds();
    let reply = reply.says("7 of 1 slot, in 3 rounds, with 1 successor").says("3h 20m after");
    reply.says("farm submit 7 -auto --time=1:00:00 --time-min=1:00:00");
}

#[test]
fn a_pilot_runs_random_cases_whose_results_count_and_feed_the_estimate() {
    let farm = TestFarm::on_slurm(times(200, "witness")).with_final("echo gathered");
    farm.refuses("estimate").says("--sample 20");

    farm.exec("submit 1 --sample 20 -auto --comment=pilot").succeeds().says("for 20 cases");
    farm.exec("wait").succeeds().says("Next: farm estimate");

    assert_eq!((farm.rounds(), farm.counts()), (1, Counts::succeeded(20).pending(180)));
    assert!(farm.attempts().len() > 40 && !farm.has("final-runs"));
    let advice = farm
        .exec("estimate")
        .succeeds()
        .says("20 runtimes")
        .says("180 cases")
        .says("--comment=pilot")
        .stdout;
    farm.shell(&format!("{} && farm wait", advice.lines().last().unwrap())).succeeds();
    assert_eq!(farm.attempts(), [1; 200]);
}

#[test]
fn doctor_passes_a_sound_farm_and_changes_nothing() {
    let farm = TestFarm::on_slurm(["echo hello", "sleep 1"]).with_final("true");
    farm.unchanged_by(|| farm.exec("doctor")).succeeds().says("ok       Slurm and its limits");
}

#[test]
fn doctor_gives_every_problem_at_once_with_its_fix() {
    let farm = TestFarm::on_slurm(["N=1 no-such-solver 1", "../solve"])
        .with_job_script("#SBATCH --time=10\nif true; then\nfarm work");
    farm.write("solve", "");
    let reply = farm.exec("doctor").exits(1).says("2 problems");
    let reply = reply
        .says("table.dat:1: the program no-such-solver is not on PATH")
        .says("load its module");
    reply.says("chmod +x").says("job_script.sh: line");

    let farm = farm.with_job_script("#SBATCH --time=10 --output=table.dat/%j\nfarm work");
    farm.shell(r"printf '#!/bin/sh\r\n' >solve; printf '#!/no/python\n' >fit; chmod +x solve fit")
        .succeeds();
    for (line, cause) in [
        ("../solve", "Windows line endings"),
        ("time ../fit", "an interpreter that does not exist"),
        ("echo 'open", "table.dat:1: unexpected EOF"),
    ] {
        farm.set_table([line]);
        farm.exec("doctor").exits(1).says(cause).says("table.dat is not a folder");
    }

    farm.set_table(["true"]);
    let farm = farm.with_job_script("#SBATCH --time=10 --partition=none\nfarm work");
    farm.exec("doctor").exits(1).says("one that `sinfo` lists");
}

#[cfg(feature = "mpi")]
#[test]
fn doctor_finds_a_launcher_that_is_missing() {
    let farm = TestFarm::on_slurm(["true"]).with_config("whole_node = true\nnodes_per_job = 2");
    farm.exec("doctor").succeeds();
    let farm = farm.with_config("whole_node = true\nnodes_per_job = 2\nlauncher = 'ibrun'");
    farm.exec("doctor").exits(1).says("the launcher ibrun is not on PATH");
}

#[cfg(feature = "mpi")]
#[test]
fn doctor_finds_a_launcher_that_cannot_work() {
    let mut farm = TestFarm::on_slurm(["true"]);
    farm.write_program("mpirun", "#!/bin/sh\necho libpmix is missing >&2; exit 127\n");
    for (launcher, code, words) in [
        ("srun --mpi=pmi2 --cpu-bind=none", 0, "ok       MPI"),
        ("srun --mpi=none", 0, "may not find each other"),
        ("srun --mpi pmix_v1", 1, "--mpi=pmix_v1, which this Slurm lacks"),
        ("srun --mpi=pmi2 --bind-to=none", 1, "--bind-to"),
        ("./mpirun", 1, "libpmix is missing"),
        ("./launch", 1, "./launch is not a program"),
    ] {
        farm = farm
            .with_config(&format!("whole_node = true\nnodes_per_job = 2\nlauncher = '{launcher}'"));
        farm.exec("doctor").exits(code).says(words);
    }
    assert!(farm.cluster().jobs().is_empty());
}
