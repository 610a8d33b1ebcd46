//! Lists, sweeps and sample sheets that were made for another tool.

use crate::support::{Counts, TestFarm, times};

#[test]
fn a_list_from_a_job_array_is_refused_until_it_uses_the_id() {
    let farm = TestFarm::on_slurm(times(3, "echo $SLURM_ARRAY_TASK_ID"));
    for command in ["run", "submit 1"] {
        farm.refuses(command).says("table.dat:2: $SLURM_ARRAY_TASK_ID").says("write $ID");
    }
    farm.exec("doctor").exits(1).says("table.dat:2: $SLURM_ARRAY_TASK_ID");

    farm.set_table(times(3, "echo $ID $given$unset"));
    let reply = farm.exec("submit 1 --export=ALL,given=x").succeeds().says("$unset will be empty");
    assert!(!reply.stderr.contains("$given"), "{}", reply.stderr);
    farm.exec("wait").succeeds();
    assert_eq!(farm.exec("log 3 --stdout").stdout, "3 x\n");
}

#[test]
fn the_directives_of_disbatch_are_not_taken_for_comments() {
    let farm = TestFarm::local(["echo first", "#DISBATCH BARRIER", "echo second"]);
    farm.refuses("run").says("table.dat:2: #DISBATCH BARRIER").says("final.sh");

    farm.set_table(["#DISBATCH REPEAT 5 echo $DISBATCH_REPEAT_INDEX"]);
    farm.refuses("run").says("table.dat:1: #DISBATCH REPEAT").says("i=0..4");
}

#[test]
fn a_doubtful_list_runs_with_a_warning() {
    let farm = TestFarm::local(["#SWARM -t 4", "echo {.}"]);
    farm.exec("run").succeeds().says("table.dat:1: #SWARM").says("table.dat:2: {.}");
    assert_eq!(farm.counts(), Counts::succeeded(1));
}

#[test]
fn a_sweep_fills_the_named_placeholders_of_gnu_parallel() {
    let farm = TestFarm::empty();
    farm.refuses("sweep 'echo {/.}' f=reads/a.fq").says("name the variable: {f/.}");
    farm.exec("sweep 'echo {f/.}' f=reads/a.fq").succeeds();
    assert_eq!(farm.read("table.dat"), "echo a\n");
}

#[test]
fn a_sheet_with_a_title_decimal_commas_and_a_total_gives_the_clean_table() {
    let farm = TestFarm::empty();
    farm.write(
        "s.csv",
        "Plate 7\r\n# Exported\r\nSAMPLE;DOSE\r\nA;0,25\r\nB;1,5\r\nTotal;1,75\r\n",
    );
    let sweep = "sweep 'echo {sample} {dose}' --csv s.csv --force";
    farm.exec(sweep)
        .succeeds()
        .says("s.csv:4: DOSE is \"0,25\"")
        .says("s.csv:6: the row \"Total\"");
    farm.exec(&format!("{sweep} --decimal-comma")).succeeds();
    assert_eq!(farm.read("table.dat"), "echo A 0.25\necho B 1.5\n");
}
