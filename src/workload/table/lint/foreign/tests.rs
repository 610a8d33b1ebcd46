use std::fs;

use proptest::prelude::*;

use super::*;
use crate::slurm::Options;
use crate::state::Size;
use crate::workload::load_config;

/// What `submit --export=ALL,given=1` says of a table, beside these files.
fn submit(table: &str, files: &[(&str, &str)]) -> Result<String, String> {
    let options = Options::from_args(&["--export=ALL,given=1".to_owned()]).unwrap();
    check(table, files, RunMode::Jobs(&options, Size::Count(2)))
}

fn check(table: &str, files: &[(&str, &str)], mode: RunMode) -> Result<String, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let table = Table::parse(table.to_owned(), None, None).unwrap();
    match check_meaning(dir.path(), &table, &load_config(dir.path(), None).unwrap(), mode) {
        Ok(warnings) => Ok(warnings.iter().map(Problem::with_help).collect()),
        Err(refusal) => Err(refusal.with_help()),
    }
}

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| said.contains(part)), "{parts:?} in {said:?}");
}

#[test]
fn what_is_sure_to_run_the_wrong_thing_is_refused_with_its_line_and_a_fix() {
    let by_index = "s $((SLURM_ARRAY_TASK_ID + 1)) >> log\n".repeat(2);
    for (table, parts) in [
        (by_index.as_str(), [":2: $SLURM_ARRAY_TASK_ID", "write $ID"]),
        ("a\n#DISBATCH BARRIER CHECK\nb", [":2: #DISBATCH BARRIER", "final.sh"]),
        ("1 a\n2 #DISBATCH BARRIER\n3 b", [":2: #DISBATCH BARRIER", "workflow.dag"]),
        ("#DISBATCH PREFIX cd x ; \na", [":1: #DISBATCH PREFIX", "command = "]),
        ("#DISBATCH suffix &> log\na", [":1: #DISBATCH SUFFIX", "after each line"]),
        ("a\n#DISBATCH REPEAT 5 start 100 step 50 b", [":2: #DISBATCH REPEAT", "i=100..300..50"]),
        ("#DISBATCH PERENGINE START cp a b\na", [":1: #DISBATCH PERENGINE", "node_setup"]),
        ("a > ${DISBATCH_TASKID}.log", [":1: $DISBATCH_TASKID", "$((ID - 1))"]),
        ("a\na > \"out.$LAUNCHER_JID\"", [":2: $LAUNCHER_JID", "write $ID"]),
        ("a $SWARM_COMM_ID", ["of swarm", "write $ID"]),
        ("a $PARALLEL_SEQ", ["of GNU parallel", "write $ID"]),
        ("a $HQ_ENTRY", ["of HyperQueue", "$COMM"]),
        ("a --in x \\\n  --out y", [":1: this line ends in \\", "join"]),
    ] {
        let loads_modules = [("job_script.sh", "module load gcc\nfarm work")];
        assert_says(&submit(table, &loads_modules).expect_err(table), &parts);
    }
}

#[test]
fn what_may_run_the_wrong_thing_gets_a_warning() {
    for (table, parts) in [
        ("a $SLURM_ARRAY_TASK_ID > $SLURM_ARRAY_TASK_ID", ["index of the job", "write $ID"]),
        ("a 1 > $SLURM_ARRAY_TASK_ID\na 2 > $SLURM_ARRAY_TASK_ID", [":1: ", "1 more line"]),
        ("a --of $SLURM_ARRAY_TASK_COUNT", ["counts jobs", "number of cases"]),
        ("a ${LAUNCHER_JID:-1}", ["launcher", "write $ID"]),
        ("source ../ids; a $LAUNCHER_JID", ["launcher", "write $ID"]),
        ("a $ID\na $PATH\na $PATH $((SLURM_ARRAY_TASK_ID))", [":3: ", "write $ID"]),
        ("a --gpu $LAUNCHER_TSK_ID", ["launcher", "$FARM_SLOT"]),
        ("bash -c 'a $SLURM_ARRAY_TASK_ID'", ["in quotes", "export SLURM_ARRAY_TASK_ID=$ID;"]),
        ("#SWARM -t 4 -g 20\na", [":1: #SWARM", "--cpus-per-task"]),
        ("#!/bin/bash\n#SBATCH --mem=4G\na", [":2: #SBATCH", "job_script.sh"]),
        ("#HQ --cpus=4\na", [":1: #HQ", "cpus_per_case"]),
        ("gzip {}", ["{} is a placeholder of GNU parallel", "farm sweep"]),
        ("a > \"{2/.}.out\"", ["{2/.}", "{file/.}"]),
        ("a --seed {#}", ["{#}", "write $ID"]),
        ("a > %{TASK_ID}.out", ["of HyperQueue", "write $ID"]),
        ("a 1 &\na 2 &", ["ends in &", "remove the &"]),
        ("a &&\nb", ["ends in &&", "join"]),
        ("a\nwait\nb", [":2: `wait`", "final.sh"]),
        ("cd data\na", [":1: `cd data`", "each line"]),
        ("module load gcc;\nn=3\na", ["`module load gcc;`", "1 more line"]),
        ("a --seed $seed seed=$seed", ["$seed will be empty", "export it"]),
        ("module load gcc; a \"$(b $seed)\"", ["$seed will be empty", "${seed-}"]),
        ("a > $ID_out", ["$ID_out will be empty", "${ID}_out"]),
        ("awk \"{print $2}\" x", ["$2 will be empty", "single quotes"]),
    ] {
        assert_says(&submit(table, &[]).expect(table), &parts);
    }
}

#[test]
fn lines_that_mean_the_same_here_pass_in_silence() {
    for line in [
        "a $ID ${COMM} $FARM_DIR $PATH $RANDOM $$ $? $0 $# ${PIPESTATUS[0]} $$x $given",
        "a $SLURM_CPUS_PER_TASK $SLURM_TMPDIR $LOCAL_SCRATCH",
        "a >> ../log.$SLURM_ARRAY_TASK_ID",
        "export SLURM_ARRAY_TASK_ID=$ID; a $SLURM_ARRAY_TASK_ID",
        "a ${LAUNCHER_JID:-$ID} ${seed:-1} ${seed-}; [ -z \"$seed\" ]",
        "for n in 1 2; do a $n; done; x=1; read -r y z < f; ((k = 2)); a $x $z $k $((i++))",
        "source ../settings; a $seed",
        "module load gcc && a $EBROOTGCC",
        "f() { a $1; }; f 2",
        r#"a "$(awk '{print $1}' f)" "`awk '{print $x}'`" \$x '$y' $'\'$z' # $w {} \"#,
        r"find . -exec gzip {} \;",
        "ls | xargs -I{} a {}; parallel a {/.} '$PARALLEL_SEQ' ::: b",
        "a '{}' \"[0-9]{2}\" {1..3} {a,b} ${#ID} %{http_code}",
        "grep -E ^[ACGT]{20} f; git show HEAD@{1} v1^{}",
        "../spread a {.} ::: b c",
        "hq submit --array 1-3 -- bash -c 'a $HQ_TASK_ID'",
        "export PERL6LIB=$PERL6LIB:../lib; n=${n:-3}; a $n",
        "a ${ID:-$SGE_TASK_ID} ${out:+-o $out}; [ ! -z \"$v\" ] && a $v",
        r#"if [ -n "$SGE_TASK_ID" ]; then a $SGE_TASK_ID; else a $ID; fi"#,
        "a | tee -a ../log.$SLURM_ARRAY_TASK_ID",
        "a & b & wait",
        r"a \& \\",
        "cd data && a",
        "n=1 a",
        "n=$(a)",
        "a\n# DISBATCH BARRIER\n##SBATCH -c 2\n#swarm -f this\n#DISBATCH PREFIX \nb",
    ] {
        assert_eq!(submit(&format!("{line}\n{line}"), &[]), Ok(String::new()), "{line}");
    }
    assert_eq!(submit("#DISBATCH BARRIER\na\n#DISBATCH BARRIER", &[]), Ok(String::new()));
}

#[test]
fn with_a_job_for_each_case_the_index_is_only_doubtful() {
    let table = "a $SLURM_ARRAY_TASK_ID\n".repeat(2);
    let said = check(&table, &[], RunMode::Jobs(&Options::default(), Size::OnePerCase)).unwrap();
    assert_says(&said, &["index of the job", "write $ID"]);
}

#[test]
fn a_line_that_may_mean_the_index_of_the_job_is_not_refused() {
    for line in [
        "echo job $SLURM_ARRAY_TASK_ID; a --seed $RANDOM",
        "a --seed $(date +%N) --tag $SLURM_ARRAY_TASK_ID",
        "a --work /tmp/$SLURM_ARRAY_TASK_ID",
        "CUDA_VISIBLE_DEVICES=$((SLURM_ARRAY_TASK_ID % 4)) a",
    ] {
        assert_says(&submit(&format!("{line}\n{line}"), &[]).expect(line), &["index of the job"]);
    }
}

#[test]
fn a_line_that_can_do_without_another_runners_variable_is_not_refused() {
    assert_says(&submit("a $SGE_TASK_ID", &[]).unwrap_err(), &["${SGE_TASK_ID-}"]);
    for line in ["a ${SGE_TASK_ID-}", "echo $SGE_TASK_ID; a $ID"] {
        assert_says(&submit(line, &[]).expect(line), &["Grid Engine"]);
    }
    let files = [("job_script.sh", "export SGE_TASK_ID=$SLURM_ARRAY_TASK_ID")];
    let job_for_each = RunMode::Jobs(&Options::default(), Size::OnePerCase);
    assert_says(&check("a $SGE_TASK_ID", &files, job_for_each).unwrap(), &["write $ID"]);
}

#[test]
fn with_one_case_at_a_time_a_barrier_is_only_doubtful() {
    let (table, options) = ("a\n#DISBATCH BARRIER\nb", Options::default());
    let one_job = RunMode::Jobs(&options, Size::Count(1));
    for mode in [RunMode::Here(1.try_into().ok()), one_job] {
        assert_says(&check(table, &[], mode).unwrap(), &[":2: #DISBATCH BARRIER"]);
    }
    assert!(check(table, &[], RunMode::Here(2.try_into().ok())).is_err());
    assert!(check(table, &[("farm.toml", "cpus_per_case = 1")], one_job).is_err());
}

#[test]
fn one_refusal_names_every_construct() {
    let table = "#DISBATCH PREFIX a\nb\n#DISBATCH BARRIER\nc $DISBATCH_TASKID\nd $DISBATCH_TASKID";
    let parts = [":1: #DISBATCH PREFIX", ":3: #DISBATCH BARRIER", ":4: $DISBATCH", "1 more line"];
    assert_says(&submit(table, &[]).unwrap_err(), &parts);
}

#[test]
fn the_job_script_sets_what_it_exports_but_not_for_a_local_run() {
    let with = |script| submit("a $seed", &[("job_script.sh", script)]).unwrap();
    for script in ["export seed=1", "seed=1\nexport seed", "set -ea\nseed=1", ". ./settings"] {
        assert_eq!(with(script), "", "{script}");
    }
    assert_eq!(with("export seed=${seed:-1}"), "");
    assert_eq!(with("export seed=/tmp/$SLURM_ARRAY_TASK_ID"), "");
    assert_says(&with("export seed=${seeds[$SLURM_ARRAY_TASK_ID]}"), &["the same for all", "$ID"]);
    assert_says(&with("seed=1\nfarm work"), &["does not export it"]);
    assert_says(&with("# export seed=1\nsource venv/bin/activate"), &["nothing sets it"]);

    let files = [("job_script.sh", "export seed=1")];
    let said = check("a $seed $SLURM_CPUS_PER_GPU", &files, RunMode::Here(None)).unwrap();
    assert_says(&said, &["does not run job_script.sh", "only a Slurm job has it"]);
}

#[test]
fn a_script_that_picks_its_work_by_the_index_is_found() {
    let files = [
        ("fit.py", "import os\nrow = int(os.environ['SLURM_ARRAY_TASK_ID'])"),
        ("old", "#!/bin/bash\na $HQ_TASK_ID"),
        ("new.sh", "# was $SLURM_ARRAY_TASK_ID\na > ${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"),
    ];
    let said = submit("python3 ../fit.py\n../old", &files).unwrap();
    assert_says(&said, &[":1: ../fit.py reads SLURM_ARRAY_TASK_ID", ":2: ../old reads HQ_TASK_ID"]);
    let table = "SLURM_ARRAY_TASK_ID=7 python3 ../fit.py\n../new.sh\nsbatch -a 1-9 ../fit.py";
    assert_eq!(submit(table, &files).unwrap(), "");
}

#[test]
fn a_line_that_counts_on_the_shared_directory_gets_a_warning() {
    let files = [("work/a.txt", "")];
    for (line, fix) in [
        ("cd work; a", "../work,"),
        ("module load gcc; cd 'work' && a", "../work,"),
        ("( cd work ; a ) &> log", "../work,"),
        ("cat work/*.txt | a", "../work/*.txt,"),
    ] {
        assert_says(&submit(line, &files).unwrap(), &[fix, "case_dirs = false"]);
    }
    let table = "cd ../work; a\nmkdir work; cd work\na; cat work/*\ncd new; a\na 'work/*'";
    assert_eq!(submit(table, &files).unwrap(), "");
    let shared = [files[0], ("farm.toml", "case_dirs = false")];
    assert_eq!(submit("cd work; a", &shared).unwrap(), "");
}

#[test]
fn under_a_command_the_lines_are_only_arguments() {
    let with = |config| submit("$x {} &\nb \\", &[("farm.toml", config)]);
    assert_eq!(with("command = 'a \"$COMM\"'"), Ok(String::new()));
    let said = with("command = 'a $SLURM_ARRAY_TASK_ID'").unwrap_err();
    assert_says(&said, &["command in farm.toml: $SLURM_ARRAY_TASK_ID"]);
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn any_line_gets_an_answer_that_names_it(line in r#"a[aé1_%/. ;&|>'"`\\$(){}=#:-]{0,20}"#) {
        let (Ok(said) | Err(said)) = submit(&line, &[]);
        prop_assert!(said.is_empty() || said.starts_with("table.dat:1: "));
    }
}
