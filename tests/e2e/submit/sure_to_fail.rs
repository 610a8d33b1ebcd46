//! What is sure to fail is found before it is queued, by `submit` as well as by `doctor`.

use crate::support::{Cluster, TestFarm};

/// Checks that both commands object with these words, and that nothing is queued.
#[track_caller]
fn both_refuse(farm: &TestFarm, size: u32, words: &str) {
    farm.refuses(&format!("submit {size}")).says(words);
    farm.exec(&format!("doctor {size}")).exits(1).says(words);
}

fn ask_for(farm: &TestFarm, options: &str) {
    farm.write("job_script.sh", format!("#!/bin/bash\n#SBATCH -t 10 {options}\nfarm work\n"));
}

#[test]
fn a_job_is_refused_just_if_slurm_could_not_open_its_files() {
    let farm = TestFarm::on_slurm(["true"]);
    farm.shell("mkdir -p logs/deep logs/fit; printf '#!/bin/sh\\ntouch $RAN\\n' >plain.sh")
        .succeeds();
    let requests = [
        "-o missing/%j.out",
        "-e missing2/err",
        "-o logs/%j/out",
        "-o logs",
        "-o table.dat/out",
        "-i missing.txt",
        "-D logs -o logs/out",
        "-D logs -o deep/%j.out",
        "-J fit -o logs/%x/%A_%a.out -i table.dat",
        "-J other -o logs/%x/out",
        "-o none -e /dev/null",
    ];
    let verdicts = requests.map(|options| farm.exec(&format!("submit 1 --dry-run {options}")));

    for (number, options) in requests.iter().enumerate() {
        farm.shell(&format!("RAN=$PWD/ran{number} sbatch {options} plain.sh")).succeeds();
    }
    farm.cluster().settle();

    for (number, verdict) in verdicts.into_iter().enumerate() {
        match farm.has(&format!("ran{number}")) {
            true => assert_eq!(verdict.succeeds().stderr, ""),
            false => _ = verdict.refused().says("would die without a word"),
        }
    }
}

#[test]
fn the_line_that_names_an_impossible_output_is_given() {
    let farm = TestFarm::on_slurm(["true"]);
    ask_for(&farm, "--output=table.dat/%j.out");
    both_refuse(&farm, 1, "job_script.sh:2: ");

    ask_for(&farm, "--output=$HOME/logs/%j.out");
    farm.exec("submit 1 --dry-run").says("Slurm expands no ~ or $VARIABLE");

    // farm makes this folder itself.
    ask_for(&farm, "--output=OUTPUT/%j.txt");
    farm.exec("doctor").succeeds();

    farm.write("final.sh", "#!/bin/bash\n#SBATCH -o table.dat/out\nif true; then\n");
    farm.exec("submit 1 --dry-run").succeeds().says("final.sh:2: ").says("final.sh: line");
}

#[test]
fn a_path_on_the_nodes_own_disk_gets_only_a_warning() {
    let farm = TestFarm::on_slurm(["true"]);
    ask_for(&farm, "--input=/dev/shm/made-by-the-prolog/input");
    farm.exec("submit 1 --dry-run").succeeds().says("warning: job_script.sh:2: ");
}

#[test]
fn status_names_the_folder_that_went_missing_while_the_job_waited() {
    let farm = TestFarm::on_slurm(["true"]);
    farm.shell("mkdir logs && farm submit 1 --hold -o logs/%j.out && rmdir logs && touch logs")
        .succeeds();

    let job = &farm.cluster().case_jobs()[0].array;
    farm.cluster().exec(&format!("scontrol release {job}")).succeeds();
    farm.cluster().settle();

    let status = farm.exec("status").says("logs is not a folder");
    assert!(!status.stdout.contains("OUTPUT/"), "{status}");
}

#[test]
fn a_task_that_no_node_of_the_job_could_hold_is_refused() {
    let cluster = Cluster::start_with("--set 'PartitionName=lean Nodes=ALL DefMemPerCPU=256'");
    let farm = TestFarm::of_dag("TASK big -m 12288 true").on(cluster);
    for (options, size, most) in
        [("--mem=4G", 1, 4096), ("--mem-per-cpu=4G", 2, 8192), ("-p lean", 8, 1024)]
    {
        ask_for(&farm, options);
        both_refuse(
            &farm,
            size,
            &format!("12288 MB, and no node with its CPUs has more than {most}"),
        );
    }

    // Three CPUs bring enough, if they are on one node.
    ask_for(&farm, "--mem-per-cpu=4G");
    farm.exec("doctor").succeeds();
    farm.exec("submit 4 --dry-run").succeeds().says("--mincpus=3");
    farm.exec("doctor 5").succeeds();

    ask_for(&farm, "--mem=4G");
    farm.exec("doctor").exits(1).says("task big needs 12288 MB");

    ask_for(&farm, "");
    let farm = farm.with_config("whole_node = true");
    farm.write("workflow.dag", "TASK big -m 20000 true");
    both_refuse(&farm, 1, "has more than 16000");
    farm.write("workflow.dag", "TASK wide -c 5 true");
    both_refuse(&farm, 1, "needs 5 CPUs, and no node has more than 4");
}

#[test]
fn a_case_that_its_job_could_not_hold_is_refused() {
    let farm =
        TestFarm::on_slurm(["true"]).with_config("cpus_per_case = 1\nmemory_per_case = '5G'");
    ask_for(&farm, "-c 2 --mem-per-cpu=2G");
    both_refuse(&farm, 1, "only 4096 MB");

    let farm = farm.with_config("gpus_per_case = 2");
    both_refuse(&farm, 1, "there are 0 GPUs");
    ask_for(&farm, "--gres=gpu");
    both_refuse(&farm, 1, "gpus_per_case is 2");

    for enough in ["--gpus=2", "--gres=gpu:2", "-n 2 --gpus-per-task=1", "--gres=gpu --exclusive"] {
        ask_for(&farm, enough);
        assert_eq!(farm.exec("submit 1 --dry-run").succeeds().stderr, "", "{enough}");
    }
}

#[test]
fn a_case_may_fit_by_what_another_schedulers_lines_ask_for() {
    let farm =
        TestFarm::on_slurm(["true"]).with_config("cpus_per_case = 1\nmemory_per_case = '2G'");
    for line in ["#PBS -l nodes=1:ppn=4", "#BSUB -x", "unset SLURM_MEM_PER_CPU"] {
        ask_for(&farm, &format!("--mem-per-cpu=1G\n{line}"));
        farm.exec("submit 1 --dry-run").succeeds();
    }

    let farm = farm.with_config("gpus_per_case = 1");
    for line in ["#PBS -l naccelerators=2", "#PBS -l accelerator=true"] {
        ask_for(&farm, &format!("\n{line}"));
        assert_eq!(farm.exec("submit 1 --dry-run").succeeds().stderr, "", "{line}");
    }
}

#[test]
fn a_job_that_may_yet_escape_its_partitions_limits_is_taken() {
    let cluster = Cluster::start_with(
        "--set 'PartitionName=brief Nodes=ALL MaxTime=5 MaxNodes=1 Default=YES' \
         --set 'PartitionName=old Nodes=ALL MaxTime=5 State=INACTIVE Alternate=compute'",
    );
    let farm = TestFarm::local(["true"]).on(cluster);
    for possible in ["-t 5 -N 2 -n 1", "-p old", "--reservation=course"] {
        ask_for(&farm, possible);
        assert_eq!(farm.exec("submit 1 --dry-run").succeeds().stderr, "", "{possible}");
    }

    ask_for(&farm, "");
    farm.refuses("submit 1").says("the partition brief");

    // The accounting database may give the job a QOS that lifts the limit.
    farm.shim("scontrol", r#""$real" "$@" | sed '/^AccountingStorageType/s/=.*/= slurmdbd/'"#);
    farm.exec("submit 1 --dry-run").succeeds().says("warning: job_script.sh: the partition brief");
    farm.remove_shim("scontrol");

    farm.shim("sbatch", r#"exec "$real" --partition=compute "$@""#);
    farm.finish("submit 1");
}

#[test]
fn a_job_that_its_partition_would_never_start_is_refused() {
    let cluster = Cluster::start_with("--set 'PartitionName=brief Nodes=ALL MaxTime=5 MaxNodes=1'");
    let farm = TestFarm::local(["true"]).on(cluster);
    ask_for(&farm, "-p brief");
    both_refuse(&farm, 1, "the partition brief allows a job 0:05:00");
    ask_for(&farm, "-p brief -t 5 -N 2");
    both_refuse(&farm, 1, "allows a job 1 node");

    for possible in ["-p brief,compute", "-p brief --time-min=5", "-p brief -t 5 -N 1-2"] {
        ask_for(&farm, possible);
        farm.exec("submit 1 --dry-run").succeeds();
    }

    let farm = farm.with_final("true");
    farm.exec("submit 1 --dry-run").succeeds().says("final.sh: the partition brief");
    farm.exec("doctor").exits(1).says("final.sh: the partition brief");
}

#[test]
fn a_mistake_of_syntax_stops_a_submit_only_if_it_would_stop_every_case() {
    let farm = TestFarm::local(["true"]).with_job_script("#SBATCH -t 10\nif true; then\nfarm work");
    farm.refuses("submit 1").says("job_script.sh: line");

    let farm = farm.with_job_script("#SBATCH -t 10\nif true; then\nfarm work\nfi\necho 'done");
    let farm = farm.with_env("TMPDIR", "/gone/with/an/earlier/job");
    farm.set_table(["echo 'open"]);
    let reply = farm.exec("submit 1 --dry-run").succeeds();
    reply.says("job_script.sh: line").says("case 1: unexpected EOF");
}

#[test]
fn a_file_that_the_case_will_not_find_is_named_even_after_an_environment_is_activated() {
    let farm = TestFarm::on_slurm(["source activate x; python3 fit.py"]);
    farm.write("fit.py", "");
    for command in ["doctor", "submit 1 --dry-run"] {
        farm.exec(command).says("fit.py is in the farm directory").says("write ../fit.py");
    }
}
