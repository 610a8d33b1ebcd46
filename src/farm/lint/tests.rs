use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use tempfile::TempDir;

use super::*;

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
        let config = Config::load(self.0.path()).unwrap();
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
    fn any_line_mentions_only_paths_that_it_holds(line in r#"[aé./ ;&|<>'"\\$(=#-]{0,20}"#) {
        for mention in mentions(&line) {
            prop_assert!(line.contains(mention.written) && !mention.top().is_empty());
        }
    }
}
