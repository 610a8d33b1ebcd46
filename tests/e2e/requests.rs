//! Cases that say what they need, at the end of their lines.

use std::collections::HashMap;

use crate::support::{Counts, Mode, TestFarm, in_every_mode, times, wait_until};

/// `hold [COMMAND...]`: notes what the case holds, around the command.
const HOLD: &str = r#"#!/bin/bash
note() { echo "$1 ${SLURMD_NODENAME-here} $((FARM_CPUS * FARM_RANKS)) $FARM_MEMORY_MB" >>"$FARM_DIR/held"; }
note 1; witness "$@"; note -1
"#;

fn holding(farm: TestFarm) -> TestFarm {
    farm.write_program("../shims/hold", HOLD);
    farm
}

/// The most CPUs, and the most megabytes, that were ever held on one node.
fn most_held(farm: &TestFarm) -> [i64; 2] {
    let (held, mut nodes, mut most) = (farm.read("held"), HashMap::<_, [i64; 2]>::new(), [0; 2]);
    for words in held.lines().map(|line| Vec::from_iter(line.split(' '))) {
        let number = |at: usize| words[at].parse::<i64>().unwrap();
        for (kind, sum) in nodes.entry(words[1]).or_default().iter_mut().enumerate() {
            *sum += number(0) * number(2 + kind);
            most[kind] = most[kind].max(*sum);
        }
    }
    most
}

in_every_mode!(a_case_is_told_what_it_holds);
fn a_case_is_told_what_it_holds(mode: Mode) {
    let tell = "echo $FARM_CPUS $FARM_RANKS $FARM_MEMORY_MB $FARM_ATTEMPT $OMP_NUM_THREADS $MKL_NUM_THREADS \"$COMM\" >told";
    let farm = mode.farm([
        format!("{tell}  #FARM cpus=2 mem=1.5G"),
        format!("{tell} #FARM ranks=2 mem=10 time=5m"),
    ]);
    let farm =
        farm.with_env("MKL_NUM_THREADS", "64").with_job_script("#SBATCH -t 10 -c 2\nfarm work");

    mode.run(&farm);

    assert_eq!(
        farm.shell("cat RUN*/told").stdout,
        format!("2 1 1536 1 2 2 {tell}\n1 2 10 1 1 1 {tell}\n")
    );
}

fn sixteen() -> Vec<String> {
    let cpus = [1, 4, 1, 3, 2, 4, 1, 2, 3, 3, 1, 4, 2, 2, 4, 3];
    Vec::from(cpus.map(|cpus| format!("hold sleep 0.3 #FARM cpus={cpus} mem={}", 900 / cpus)))
}

#[test]
fn a_job_is_packed_by_cpus_and_memory_and_never_overfilled() {
    let farm = holding(TestFarm::on_slurm(sixteen()));

    farm.finish("submit 1 -c 4 --mem=1500");

    let [cpus, memory] = most_held(&farm);
    assert!(cpus == 4 && memory <= 1500, "{cpus} CPUs and {memory} MB");
    assert_eq!(farm.attempts(), [1; 16]);
}

#[test]
fn the_largest_go_first_and_the_small_fill_in_beside_them() {
    let lines = [1, 1, 3, 3].map(|cpus| format!("hold gate go #FARM cpus={cpus}"));
    let farm = holding(TestFarm::local(lines));
    let run = farm.spawn("run -j 4");
    farm.wait_for_starts(2);
    assert_eq!(farm.attempts(), [1, 0, 1]);
    farm.open_gate("go");
    run.finish().succeeds();
}

#[test]
fn a_job_leaves_the_cases_that_it_cannot_start_to_the_others() {
    let farm = TestFarm::on_slurm(times(4, "witness meet 4 #FARM cpus=2 mem=1G"));
    farm.finish("submit 4 -c 2 --mem=1G");
    assert_eq!((farm.distinct(|start| start.job), farm.counts()), (4, Counts::succeeded(4)));
}

#[cfg(feature = "mpi")]
#[test]
fn a_job_of_two_shared_nodes_is_packed_on_both() {
    let mut table = sixteen();
    table.splice(..0, [(); 2].map(|()| "hold meet 2 #FARM cpus=4 mem=1500".into()));
    let farm = holding(TestFarm::on_slurm(table));

    farm.finish("submit 1 --ntasks=8 --mem=1500");

    assert_eq!((most_held(&farm), farm.distinct(|start| start.node)), ([4, 1500], 2));
    assert_eq!(farm.counts(), Counts::succeeded(18));
}

#[test]
fn a_bare_launcher_starts_as_many_ranks_as_the_case_asked_for() {
    let table = [
        ("srun", "ranks=3"),
        ("mpirun", "ranks=3"),
        ("srun", "cpus=2"),
        ("mpirun", "ranks=2 cpus=2"),
    ]
    .map(|(launcher, request)| {
        format!("{launcher} printenv OMP_NUM_THREADS >threads #FARM {request}")
    });
    let as_root = |farm: TestFarm| {
        farm.with_env("OMPI_ALLOW_RUN_AS_ROOT", "1").with_env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    };
    let farm = as_root(TestFarm::on_slurm(&table));
    farm.finish("submit 1 --ntasks=4");
    assert_eq!(farm.shell("paste -s -d '' RUN*/threads").stdout, "111\n111\n2\n22\n");

    let farm = as_root(TestFarm::local([&table[1], &table[3]]));
    farm.exec("run -j 4").succeeds();
    assert_eq!(farm.shell("paste -s -d '' RUN*/threads").stdout, "111\n22\n");
}

#[test]
fn cases_get_whole_gpus_or_shares_of_one_and_the_others_see_none() {
    let tell = "echo [$CUDA_VISIBLE_DEVICES] $(srun printenv CUDA_VISIBLE_DEVICES) >gpus";
    let line = |request| format!("{tell}; witness meet 4 {request}");
    let farm =
        TestFarm::on_slurm(["#FARM gpus=0.5", "#FARM gpus=1", "#FARM gpus=0.25", ""].map(line));

    farm.finish("submit 1 -c 4 --gres=gpu:2");

    assert_eq!(farm.shell("cat RUN*/gpus").stdout, "[1] 1\n[0] 0\n[1] 1\n[]\n");
}

#[test]
fn pinned_cases_have_as_many_cpus_as_they_asked_for() {
    let table = [2, 1].map(|cpus| format!("env -u OMP_NUM_THREADS nproc >cpus #FARM cpus={cpus}"));
    let farm = TestFarm::local(table).with_config("pin_cpus = true");
    farm.exec("run -j 2").succeeds();
    assert_eq!(farm.shell("cat RUN*/cpus").stdout, "2\n1\n");
}

#[test]
fn a_case_that_fits_no_job_is_named_with_the_option_and_the_others_run() {
    let table =
        ["witness", "witness #FARM cpus=3", "witness #FARM mem=2G", "witness #FARM time=1h gpus=1"];
    let farm = TestFarm::on_slurm(table).with_job_script("#SBATCH -t 10 -c 2 --mem=1G\nfarm work");
    let options = "--cpus-per-task=3 --gpus-per-node=1 --mem=2G --time=1:00:00";
    farm.exec("doctor").exits(1).says("cases 2-4 need up to").says(options);
    farm.refuses("submit -1").says(options);

    farm.exec("submit 2 -auto").succeeds().says(options);
    farm.exec("wait").exits(1).says(options);

    assert_eq!((farm.rounds(), farm.attempts()), (1, vec![1]));
    farm.refuses("resubmit 1").says(options);
    farm.exec("push 'witness #FARM cpus=4'")
        .succeeds()
        .says("case 5 needs 4 CPUs")
        .says("--cpus-per-task=4");
    farm.finish(&format!("resubmit 1 {options} -c 4"));
    assert_eq!(farm.attempts(), [1; 5]);
}

#[test]
fn a_local_run_names_what_it_cannot_hold() {
    let farm = TestFarm::local(["witness", "witness #FARM ranks=3"]);
    farm.exec("run -j 2")
        .exits(1)
        .says("case 2 needs 3 CPUs, and this run has 2 CPUs")
        .says("-j 3");
    farm.exec("run -j 3").succeeds();
    assert_eq!(farm.attempts(), [1, 1]);
}

#[test]
fn pushed_requests_are_packed_into_a_job_whose_other_cases_have_all_of_it() {
    let farm = holding(TestFarm::on_slurm(["hold echo $FARM_CPUS"]));
    farm.exec("submit 1 -auto --open -c 4").succeeds();
    wait_until("the first case has ended", || farm.ends().len() == 1);

    let line = "'hold meet 3 && srun printenv FARM_RANKS #FARM ranks=2'";
    farm.exec(&format!("push {line} {line}")).succeeds();
    farm.shell("farm close && farm wait").succeeds();

    let printed = |case| farm.exec(&format!("log {case} --stdout")).stdout;
    assert_eq!((printed(1), printed(3), most_held(&farm)[0]), ("4\n".into(), "2\n2\n".into(), 4));
}

#[test]
fn a_mistake_is_an_error_with_its_line() {
    let farm = TestFarm::local(["# samples", "true #FARM cpus=1", "true #FARM mem=lots"]);
    farm.refuses("run").says("table.dat:3: mem=lots is no amount of memory");
    farm.set_table(["#FARM cpus=2 mem=12gigs", "true"]);
    farm.refuses("run").says("table.dat:1: this request belongs to no case");
    farm.set_table(["true"]);
    farm.refuses("push true 'true #FARM cores=2'").says("the arguments:2: a request has no key");
    TestFarm::of_dag("TASK a true\nTASK b true #FARM time=5")
        .refuses("run")
        .says("workflow.dag:2: time=5");
}

#[test]
fn a_new_request_alone_is_no_change_and_attempts_count_across_rounds() {
    let farm =
        TestFarm::local(["witness", "witness test $FARM_CPUS.$FARM_ATTEMPT = 2.2 #FARM cpus=1"]);
    assert!(!farm.exec("run -j 2").exits(1).stderr.contains("will be empty"));

    farm.set_table([
        "witness #FARM mem=1M",
        "witness test $FARM_CPUS.$FARM_ATTEMPT = 2.2 #FARM cpus=2",
    ]);
    let reply = farm.exec("run -j 2").succeeds();

    assert!(!reply.stderr.contains("changed") && !farm.has("superseded"), "{reply}");
    assert_eq!(farm.attempts(), [1, 2]);
}

#[test]
fn a_case_does_not_start_without_the_time_that_it_asks_for() {
    let farm =
        TestFarm::on_slurm(["witness sleep 3 #FARM time=117s", "witness sleep 3 #FARM time=117s"]);

    farm.finish("submit 1 -auto --time=2");

    assert_eq!((farm.distinct(|start| start.job), farm.counts()), (2, Counts::succeeded(2)));
}

#[test]
fn a_job_that_is_shorter_than_was_asked_takes_only_the_cases_that_it_has_time_for() {
    let farm = TestFarm::on_slurm(["witness #FARM time=8m", "witness #FARM time=10s"]);
    farm.exec("submit 1 --time=10 --time-min=2 --hold").succeeds();
    let job = farm.cluster().case_jobs().remove(0).array;

    farm.shell(&format!("scontrol update job={job} timelimit=2 && scontrol release {job}"))
        .succeeds();
    farm.exec("wait");

    assert_eq!(farm.attempts(), [0, 1]);
}

#[test]
fn tasks_and_modules_ask_for_gpus_and_time_too() {
    let dag = "TASK a sh -c 'echo $CUDA_VISIBLE_DEVICES $* >a' - #FARM gpus=2\nTASK b gate never #FARM time=1s";
    let farm = TestFarm::of_dag(dag);
    farm.refuses("run").says("task a asks for gpus=2");
    farm.shell("CUDA_VISIBLE_DEVICES=4,5,6 farm run").exits(1).says("a timeout (its own time)");
    assert_eq!(farm.read("a"), "4,5\n");

    let farm = TestFarm::empty();
    farm.write("model.toml", MODEL);
    farm.refuses("run").says("the module fit asks for gpus=0.5");
    farm.shell("CUDA_VISIBLE_DEVICES=7 farm run").succeeds();
    assert_eq!(farm.shell("cat data/*").stdout, "7 64\n");
}

#[test]
fn a_module_whose_time_fits_no_job_is_named() {
    let farm = TestFarm::empty().on_own_cluster().with_job_script("#SBATCH -t 10\nfarm work");
    farm.write("model.toml", MODEL.replace("gpus = 0.5", "time = '5h'"));
    farm.exec("submit 1").succeeds().says("a module needs").says("--time=5:00:00");
}

const MODEL: &str = r#"
parameter = [{ name = "answer" }]
module = [{ name = "fit", parameters = "> out", gpus = 0.5, signature = "echo $CUDA_VISIBLE_DEVICES $FARM_MEMORY_MB > {out} #FARM mem=64" }]
operation = [{ name = "one", parameters = "> answer", module_name = "fit" }]
task = [{ name = "main", parameters = "> answer" }]
"#;

#[test]
fn estimate_counts_what_cases_hold_and_suggests_what_they_used() {
    let mut table = times(40, "true #FARM cpus=3 mem=2G time=1h");
    table.extend(times(40, "true #FARM cpus=1 mem=1G time=1h"));
    let farm = TestFarm::local(table).with_job_script("#SBATCH -t 10 -c 2 --mem=8G\nfarm work");
    farm.exec("estimate").succeeds().says("160 core-hours").says("--cpus-per-task=3");
    farm.exec("estimate --cases 100 --runtime 1h").succeeds().says("200 core-hours");

    farm.exec("run -j 3 --only 1,2").succeeds();

    farm.exec("estimate")
        .says("cases 1-2 used up to")
        .says("`#FARM cpus=1 mem=")
        .says("time=1m` would do");
}
