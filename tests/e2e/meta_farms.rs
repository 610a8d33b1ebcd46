//! Farms as META-Farm's users have them, which must run with no file edited.

use crate::support::{Counts, TestFarm, times};

const READ_ROW: &str = r#"#!/bin/bash
test $2 -gt $N_cases && exit
LINE=$(sed -n "$2p" $1); ID=$(echo "$LINE" | cut -d' ' -f1); COMM=$(echo "$LINE" | cut -d' ' -f2-)
export METAJOB_ID=${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}
"#;
const EVALUATE: &str = r#"mkdir -p RUN$ID; cd RUN$ID; (eval "$COMM"); STATUS=$?; cd .."#;
const NEW_FORM: &str = "echo $ID $STATUS >> STATUSES/status.$METAJOB_ID";
const OLD_FORM: &str = "echo $ID $STATUS >> status.$SLURM_JOB_ID";

fn meta_farm(table: impl IntoIterator<Item: AsRef<str>>, middle: &str, ending: &str) -> TestFarm {
    let farm =
        TestFarm::empty().on_own_cluster().with_job_script("#SBATCH -t 0:45:00 # enough\ntask.run");
    farm.set_table(table);
    farm.write_program("single_case.sh", &format!("{READ_ROW}{middle}\n{ending}\n"));
    farm
}

#[track_caller]
fn statuses_after(farm: &TestFarm, command: &str) -> String {
    farm.shell(command).succeeds();
    farm.cluster().settle();
    farm.shell("Status.run").succeeds().stdout
}

#[test]
fn the_status_line_decides_in_either_form_and_under_either_set_of_commands() {
    for (ending, submit) in [(NEW_FORM, "submit.run 2"), (OLD_FORM, "farm submit -1")] {
        let farm =
            meta_farm(["1 echo $ID >id; true", "2 exit 7", "3 true", "4 true"], EVALUATE, ending);
        let table = farm.read("table.dat");

        assert_eq!(statuses_after(&farm, submit), "1 0\n2 7\n3 0\n4 0\n");
        assert_eq!(farm.shell("sort STATUSES/status.*").stdout, "1 0\n2 7\n3 0\n4 0\n");
        assert_eq!((farm.read("RUN1/id"), farm.read("table.dat")), ("1\n".into(), table));
    }
}

#[test]
fn lines_may_be_numbers_or_not_shell_at_all() {
    let record = r#"echo "$ID:$COMM" >>seen; STATUS=0"#;
    for (table, seen) in [
        (["512 0.25 fast", "64 0.5 slow"], "1:512 0.25 fast\n2:64 0.5 slow\n"),
        (["solve(0.1, 3)", "./it's"], "1:solve(0.1, 3)\n2:./it's\n"),
        (["1", "2"], "1:1\n2:2\n"),
    ] {
        let farm = meta_farm(table, record, NEW_FORM);
        farm.exec("run -j 1").succeeds();
        assert_eq!(farm.read("seen"), seen);
    }
}

#[test]
fn only_this_attempts_line_counts_and_none_is_a_failure() {
    let middle =
        "[[ -e again ]] || { touch again; STATUS=5; eval \"$COMM\"; }\n[[ $STATUS ]] || exit 0";
    let farm = meta_farm(["true"], middle, NEW_FORM).with_config("tries = 2");

    assert_eq!(statuses_after(&farm, "submit.run 1"), "1 1\n");
    farm.exec("status -f").says("no status from single_case.sh");
}

#[test]
fn a_script_without_statuses_or_a_run_bit_or_unix_newlines_still_runs() {
    let farm = meta_farm(["true", "exit 4"], "eval \"$COMM\"", "").named("my farm");
    farm.shell("chmod -x single_case.sh").succeeds();
    assert_eq!(statuses_after(&farm, "submit.run 1"), "1 0\n2 4\n");

    farm.shell("sed -i 's/$/\\r/' single_case.sh job_script.sh; echo 'exit 5' >>table.dat")
        .succeeds();
    assert_eq!(statuses_after(&farm, "resubmit.run 1"), "1 0\n2 4\n3 5\n");
}

#[test]
fn the_script_gets_a_table_that_does_not_grow() {
    let farm = meta_farm(times(40, "true"), "STATUS=$(($(wc -l <$1) - 1))", NEW_FORM);
    farm.exec("run").succeeds();
    assert_eq!(farm.shell("cat STATUSES/* | wc -l").stdout, "40\n");
}

#[test]
fn the_whole_node_form_gives_each_core_one_case_with_the_real_meta_first_on_path() {
    let farm = meta_farm(times(12, "witness meet 3; ((ID % 2))"), EVALUATE, NEW_FORM).with_job_script(
        "#SBATCH --time=00-01:30:00\n#SBATCH --output=mine-%j.txt --job-name=mine\nPATH=$PWD/meta:$PATH\n\
         if test $WHOLE_NODE -eq 1; then\n  for ((i = 0; i < $SLURM_CPUS_PER_TASK; i++)); do task.run & done\n\
         wait\nelse\n  task.run\nfi",
    );
    farm.shell("mkdir meta").succeeds();
    farm.write_program("meta/task.run", "#!/bin/sh\ntouch wrong\n");
    farm.write(
        "config.h",
        "# mine\nWHOLE_NODE=1\nNWHOLE=3\nOTHER=$(touch wrong)\nexport WHOLE_NODE\n",
    );

    statuses_after(&farm, "submit.run 1");

    assert_eq!(farm.counts(), Counts::succeeded(6).failed(6));
    assert_eq!((farm.attempts(), farm.distinct(|start| start.slot)), (vec![1; 12], 3));
    assert!(!farm.has("wrong"));
    farm.shell("grep -q stopped mine-*.txt").succeeds();
}

#[test]
fn the_whole_node_form_also_works_when_farm_toml_asks_for_whole_nodes() {
    let script = "#SBATCH -t 10\n((WHOLE_NODE)) || exit\n\
                  for ((i = 0; i < $SLURM_CPUS_PER_TASK; i++)); do task.run & done\nwait";
    let farm = meta_farm(times(4, "witness meet 4"), EVALUATE, NEW_FORM)
        .with_job_script(script)
        .with_config("whole_node = true");
    farm.write("config.h", "WHOLE_NODE=0\nNWHOLE=40\n");

    assert_eq!(statuses_after(&farm, "submit.run 1"), "1 0\n2 0\n3 0\n4 0\n");
}

#[test]
fn a_case_may_be_threaded_or_use_srun_or_a_gpu() {
    let line = "echo $SLURM_CPUS_PER_TASK $CUDA_VISIBLE_DEVICES >job; srun cat ../input >ranks";
    let farm = meta_farm(times(2, line), EVALUATE, NEW_FORM);
    farm.write("input", "x");

    assert_eq!(statuses_after(&farm, "submit.run 1 -N 1 -n 2 -c 2 --gres=gpu:1"), "1 0\n2 0\n");
    assert_eq!((farm.read("RUN2/job"), farm.read("RUN2/ranks")), ("2 0\n".into(), "xx".into()));
}

#[test]
fn a_job_whose_gpu_check_exits_early_leaves_the_cases_to_the_others() {
    let farm = meta_farm(times(3, "witness"), EVALUATE, NEW_FORM)
        .with_job_script("#SBATCH -t 10\n((SLURM_ARRAY_TASK_ID == 2)) || exit 1\ntask.run");

    assert_eq!(statuses_after(&farm, "submit.run 2"), "1 0\n2 0\n3 0\n");
    assert_eq!(farm.attempts(), [1; 3]);
}

#[test]
fn config_h_exports_plain_values_to_every_round_and_warns_of_others() {
    let farm = meta_farm(times(2, "echo $A $B $C $N_cases >>../seen"), EVALUATE, NEW_FORM);
    farm.write("config.h", "NJOBS_MAX=1\nexport B='b;b' C=$(date)\n");

    farm.shell("A=a submit.run -1 -auto").succeeds().says("cannot set C");
    farm.exec("wait").succeeds();

    assert_eq!((farm.rounds(), farm.read("seen")), (2, "a b;b 2\na b;b 2\n".into()));
}

#[test]
fn config_h_limits_the_jobs_and_their_time() {
    let farm = meta_farm(times(5, "true"), EVALUATE, NEW_FORM);
    farm.write("config.h", "NJOBS_MAX=2\nRUNTIME_MAX=3600\n");
    farm.exec("submit 5 --dry-run").succeeds().says("--array=1-2");
    farm.refuses("submit 1 -t 2:00:00").says("at most").says("config.h");

    farm.write("config.h", "WHOLE_NODE=1\n");
    farm.exec("submit 1 --dry-run").succeeds().says("--cpus-per-task=40").says("--exclusive");
}

#[test]
fn the_follow_up_job_takes_its_options_from_resubmit_script() {
    let farm = meta_farm(["gate go"], EVALUATE, NEW_FORM).with_final("echo $A");
    let script = "#!/bin/bash\n#SBATCH -t 7 -J mine\n#SBATCH -A Your_account_name\nautojob.run\n";
    farm.write("resubmit_script.sh", script);

    farm.shell("A=1 submit.run 1 -auto -A def-ada").succeeds();
    farm.cluster().exec("squeue -h -n mine -o '%l %a'").says("7:00 def-ada");
    farm.open_gate("go");
    farm.exec("wait").succeeds();

    assert_eq!(farm.read("final-runs"), "1\n");
    assert!(farm.read("farm.log").contains("every case has succeeded"));
}

#[test]
fn a_farm_without_single_case_keeps_statuses_and_output_all_the_same() {
    let farm = meta_farm(["echo hello from $ID", "exit 2"], "", "");
    farm.shell("rm single_case.sh").succeeds();

    statuses_after(&farm, "submit.run 1");

    assert_eq!(farm.shell("cat STATUSES/status.*_1").stdout, "1 0\n2 2\n");
    assert!(farm.job_output().contains("hello from 1\n"));
}

#[test]
fn a_farm_that_meta_began_continues_once_its_jobs_are_gone() {
    let farm = meta_farm((1..=5).map(|id| format!("{id} export ID; witness")), EVALUATE, NEW_FORM);
    farm.shell("mkdir STATUSES MISC; echo '4 witness' >table.dat_").succeeds();
    farm.write("STATUSES/status.90_1", "1 0\n2 1\n3 1\n");
    farm.write("status.91", "3 0\n");
    farm.shell("sbatch --hold --array=1-2 job_script.sh").succeeds();

    farm.shell("query.run").exits(1).says("2 queued").says("3 of 5 done");
    farm.refuses("resubmit 1").says("META-Farm has 2 jobs");
    farm.refuses("run").says("META-Farm has 2 jobs");
    farm.shell("kill.run").succeeds();
    assert_eq!(farm.shell("Status.run").stdout, "1 0\n2 1\n3 0\n");

    assert_eq!(statuses_after(&farm, "resubmit.run 1"), "1 0\n2 0\n3 0\n4 0\n5 0\n");
    assert_eq!(farm.attempts(), [0, 1, 0, 1, 1]);
    farm.shell("rm -r STATUSES status.91").succeeds();
    assert_eq!((farm.rounds(), farm.counts()), (1, Counts::succeeded(5)));
}

#[test]
fn a_loop_on_query_ends_when_metas_jobs_have_gone_without_a_result() {
    let farm = meta_farm(["true"], EVALUATE, NEW_FORM);
    farm.shell("mkdir STATUSES MISC").succeeds();

    farm.shell("query.run").succeeds().says("0 of 1 done");
    assert_eq!(statuses_after(&farm, "resubmit.run 1"), "1 0\n");
}

#[test]
fn a_native_farm_may_have_a_single_case_script() {
    let farm = TestFarm::local(["0", "3"]);
    farm.write_program("single_case.sh", &format!("{READ_ROW}STATUS=$COMM\n{NEW_FORM}\n"));

    farm.exec("run").exits(1).says("failed with exit code 3: 2");
}
