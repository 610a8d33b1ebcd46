use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use tempfile::TempDir;

use super::mentions::mentions;
use super::paths::fix_for;
use super::*;
use crate::problem::Problem;
use crate::workload::load_config;

struct TestFarm(TempDir);

impl TestFarm {
    fn new() -> Self {
        let farm = Self(tempfile::tempdir().unwrap());
        for name in ["solve", "bin/solve", "sim.py", "input.txt", "data/1", "data/2"] {
            farm.write(name, "");
        }
        for name in ["solve", "bin/solve"] {
            fs::set_permissions(farm.0.path().join(name), Permissions::from_mode(0o755)).unwrap();
        }
        farm
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn check(&self, table: &str) -> Result<Vec<Problem>, Problem> {
        let table = Table::parse(table.to_owned(), Some(false), None).unwrap();
        let config = load_config(self.0.path(), None).unwrap();
        check_paths(self.0.path(), &table, &config).map_err(|error| error.downcast().unwrap())
    }
}

#[test]
fn a_program_in_the_farm_directory_needs_two_dots() {
    let farm = TestFarm::new();
    for line in [
        "./solve 1",
        "'./solve' $(date)",
        "bin/solve",
        "echo start > log; ./solve",
        "module load gcc && ./solve",
        "cat ../input.txt 2>&1 | ./solve",
        "A=1 B='x y' ./solve>out",
        "time srun -n 4 ./solve",
        "srun --exclusive ./solve",
        "timeout 5m bin/solve",
    ] {
        let problem = farm.check(&format!("# header\n{line}")).expect_err(line);
        assert!(problem.message.starts_with("table.dat:2: "), "{problem:?}");
        assert!(problem.help.starts_with("write ../") && problem.help.contains("solve, or set"));
    }
}

#[test]
fn a_program_that_is_nowhere_is_refused() {
    let farm = TestFarm::new();
    assert!(farm.check("./slove").unwrap_err().message.contains("no program ./slove"));
    farm.write("farm.toml", "case_dirs = false");
    assert!(farm.check("./slove").unwrap_err().message.contains("no program ./slove"));
}

#[test]
fn without_case_directories_paths_resolve_and_the_job_script_may_build() {
    let farm = TestFarm::new();
    farm.write("farm.toml", "case_dirs = false");
    farm.write("job_script.sh", "cc -o fresh fresh.c\nfarm work");
    assert_eq!(farm.check("./solve < input.txt\n./bin//solve\n./fresh"), Ok(vec![]));
}

#[test]
fn valid_lines_pass_in_silence() {
    let farm = TestFarm::new();
    for line in [
        "../solve < ../input.txt > input.txt",
        "./../solve",
        "cd .. && ./solve input.txt",
        "(cd ..; ./solve)",
        "cp ../solve . && ./solve",
        "gcc -o solve ../solve.c && ./solve",
        "../build; ./fresh",
        "echo 1 > input.txt; wc input.txt",
        "srun --chdir=.. ./solve",
        "env -C .. ./solve",
        "time -o ./timing ../solve",
        "echo ./solve 'a; ./solve' # ; ./solve",
        "bash -c \"cd ..; ./solve\"",
        "./$ID.sh",
        "solve(0.1, 3)",
        "1/2 0.25 fast",
        "it's; ./solve",
    ] {
        assert_eq!(farm.check(line), Ok(vec![]), "{line}");
    }
}

#[test]
fn a_case_directory_may_hold_the_program_already() {
    let farm = TestFarm::new();
    farm.write("RUN1/solve", "");
    farm.write("RUN2/own", "");
    assert_eq!(farm.check("./solve\n./own"), Ok(vec![]));
}

#[test]
fn other_paths_get_a_warning() {
    let farm = TestFarm::new();
    for (line, path) in [
        ("python sim.py", "sim.py"),
        ("../solve <input.txt", "input.txt"),
        ("../solve --in=data/1", "data/1"),
        ("../prepare && ./solve", "solve"),
        ("./solve || ../solve", "solve"),
        ("data/1 0.5", "data/1"),
    ] {
        let warnings = farm.check(line).unwrap();
        assert_eq!(
            warnings.iter().map(|w| &w.help).collect::<Vec<_>>(),
            [&fix_for(path)],
            "{line}"
        );
    }
}

#[test]
fn set_up_before_the_program_does_not_hide_a_path() {
    let farm = TestFarm::new();
    farm.write("env.sh", "module load gcc # no cd here\nexport A=1");
    farm.write("venv/bin/activate", "VIRTUAL_ENV=$PWD; cd .");
    for set_up in [
        "source activate x;",
        "source activate x 2>/dev/null || exit 1;",
        ". ~/.bashrc && conda activate x &&",
        "source ../venv/bin/activate;",
        "source \"$FARM_DIR/env.sh\";",
        "source $(conda info --base)/etc/profile.d/conda.sh; mamba activate x;",
        "eval \"$(conda shell.bash hook)\"; conda activate x;",
        "eval `spack load --sh gcc`;",
        "module purge; module load python/3.11; ml gcc;",
        "export A=1 B=$(dirname \"$(which cc)\") C=$((ID + 1));",
        "set -euo pipefail; ulimit -s unlimited; umask 027; unset A;",
        "OMP_NUM_THREADS=$(nproc)",
        "conda run -n x",
    ] {
        let warnings = farm.check(&format!("{set_up} python3 sim.py")).unwrap();
        let helps = Vec::from_iter(warnings.iter().map(|warning| &warning.help));
        assert_eq!(helps, [&fix_for("sim.py")], "{set_up}");
    }
}

#[test]
fn set_up_that_may_bring_the_file_is_trusted() {
    let farm = TestFarm::new();
    farm.write("stage.sh", "if true; then cp ../sim.py .; fi");
    for set_up in ["source ../stage.sh;", ". ../made-later.sh;", "eval cd ..;", "eval $GO;"] {
        assert_eq!(farm.check(&format!("{set_up} python3 sim.py")), Ok(vec![]), "{set_up}");
    }
    for line in ["source ~/stage.sh; ./solve", "A=$(cp ../solve .) ./solve"] {
        assert_eq!(farm.check(line).unwrap().len(), 1, "{line}");
    }
}

#[test]
fn a_missing_program_is_found_after_the_shells_own_settings() {
    let farm = TestFarm::new();
    let config = load_config(farm.0.path(), None).unwrap();
    for (line, problems) in [
        ("set -e; export A=1; no-such-solver", 1),
        ("ulimit -s unlimited && ../sim.py", 1),
        ("export PATH=$HOME/bin:$PATH; no-such-solver", 0),
        ("PATH=$HOME/bin no-such-solver", 0),
        ("source activate x; no-such-solver", 0),
    ] {
        let table = Table::parse(line.to_owned(), Some(false), None).unwrap();
        assert_eq!(missing_programs(farm.0.path(), &table, &config).len(), problems, "{line}");
    }
}

#[test]
fn warnings_are_merged_and_few() {
    let farm = TestFarm::new();
    let warnings = farm.check("true\nwc data/1 data/2\nwc data/2\nwc data/1").unwrap();
    let [Problem { message, .. }] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(message.starts_with("table.dat:2: data/1 ") && message.contains("2 more lines"));

    (0..20).for_each(|n| farm.write(&format!("in{n}"), ""));
    let table: Vec<_> = (0..20).map(|n| format!("wc in{n}")).collect();
    let warnings = farm.check(&table.join("\n")).unwrap();
    assert_eq!(warnings.len(), MAX_WARNINGS);
    assert!(warnings[MAX_WARNINGS - 1].message.contains("15 more lines"));
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn any_line_mentions_only_paths_that_it_holds(line in r#"[aé./ ;&|<>'"\\$()`=#-]{0,20}"#) {
        for mention in mentions(&line, |_| false) {
            prop_assert!(line.contains(mention.written) && !mention.top().is_empty());
        }
    }
}
