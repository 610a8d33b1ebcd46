//! Runs the `sh` examples of each page, in order, as a user would type them.
//!
//! A block after `<!-- not run: REASON -->` is left out. One after `<!-- file: NAME -->` is that file.

use std::fs;

use crate::support::{TestFarm, in_repository};

pub fn script_of(page: &str) -> String {
    let text = fs::read_to_string(in_repository(page)).unwrap();
    let commands = |pair: &[&str]| {
        let (language, code) = pair[1].split_once('\n').unwrap();
        let comment =
            pair[0].trim_end().strip_suffix(" -->").and_then(|text| text.rsplit("<!-- ").next());
        match comment.unwrap_or_default().split_once(": ") {
            Some(("file", name)) => format!("cat >{name} <<'END_OF_FILE'\n{code}END_OF_FILE\n"),
            None if language == "sh" => code.into(),
            _ => String::new(),
        }
    };
    Vec::from_iter(text.split("```")).chunks_exact(2).map(commands).collect()
}

macro_rules! pages {
    ($($test:ident: $page:literal),+ $(,)?) => {
        const PAGES: &[&str] = &[$($page),+];
        $(#[test]
        fn $test() {
            let (farm, script) = (TestFarm::empty().on_own_cluster(), script_of($page));
            assert!(script.contains("farm "), "{} has no example to run", $page);
            farm.shell(&format!("set -ex\n{script}")).succeeds();
        })+
    };
}

pages! {
    readme: "README.md",
    quick_start: "docs/quick-start.md",
    planning: "docs/planning.md",
    other_runners: "docs/other-runners.md",
    watching: "docs/watching.md",
    notifications: "docs/notifications.md",
    results: "docs/results.md",
    requests: "docs/requests.md",
    checkpoints: "docs/checkpoints.md",
    packed: "docs/packed.md",
    pushing: "docs/pushing.md",
    models: "docs/models.md",
    cutoff: "docs/cutoff.md",
    records: "docs/records.md",
    install: "docs/install.md",
    workflows: "docs/workflows.md",
}

/// tests/python/test_docs.py runs these.
const PAGES_OF_THE_WHEEL: [&str; 2] = ["docs/python.md", "docs/snakemake.md"];

#[test]
fn no_other_page_has_an_example_that_could_be_run() {
    for entry in fs::read_dir(in_repository("docs")).unwrap() {
        let page = format!("docs/{}", entry.unwrap().file_name().display());
        let is_run = PAGES.iter().chain(&PAGES_OF_THE_WHEEL).any(|it| *it == page);
        assert!(!page.ends_with(".md") || is_run || script_of(&page).is_empty(), "{page}");
    }
}

#[test]
fn the_crate_holds_all_that_is_compiled_in() {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["package", "--list", "--allow-dirty"]).current_dir(in_repository(""));
    let listed = String::from_utf8(cargo.output().unwrap().stdout).unwrap();
    let farm = TestFarm::empty().with_env("ROOT", in_repository(""));
    let compiled_in =
        farm.shell(r#"cd "$ROOT"; grep -rho 'include_str!("[^"]*' src | sed 's|.*\.\./||'"#).stdout;
    assert!(compiled_in.contains("templates/report.html"));
    for file in compiled_in.lines().chain(["Cargo.lock", "build.rs"]) {
        assert!(listed.lines().any(|line| line == file), "{file}");
    }
}
