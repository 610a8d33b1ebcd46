//! Works out whether anything will set a variable for a case. In doubt, something will.

use std::env;
use std::path::Path;

use super::RunMode;
use super::runners::ARRAY_INDEX;
use crate::config::Config;
use crate::shell::{code_lines, is_name_char, names};
use crate::slurm::belongs_to_job;
use crate::workload::table::lint::job_script;

#[rustfmt::skip]
const OF_FARM: [&str; 11] = [
    "ID", "COMM", "FARM_DIR", "FARM_SLOT", "FARM_WORKER", "METAJOB_ID", "OMP_NUM_THREADS",
    "FARM_CPUS", "FARM_RANKS", "FARM_MEMORY_MB", "FARM_ATTEMPT",
];
/// Besides those that start with `BASH`.
#[rustfmt::skip]
const OF_BASH: [&str; 29] = [
    "_", "COPROC", "EPOCHREALTIME", "EPOCHSECONDS", "EUID", "FUNCNAME", "GROUPS", "HOSTNAME",
    "HOSTTYPE", "IFS", "LINENO", "MACHTYPE", "MAPFILE", "OLDPWD", "OPTARG", "OPTIND", "OSTYPE",
    "PATH", "PIPESTATUS", "PPID", "PWD", "RANDOM", "REPLY", "SECONDS", "SHELL", "SHELLOPTS", "SHLVL",
    "SRANDOM", "UID",
];
/// Sites give each job variables with such names, which a login node lacks.
const OF_SITES: [&str; 4] = ["SCRATCH", "TMP", "LOCAL", "JOB"];
/// These set the variables that are named after them.
const BINDERS: [&str; 9] =
    ["for", "select", "read", "mapfile", "readarray", "getopts", "printf", "let", "coproc"];

/// Why a case would have no value of its own for a variable.
#[derive(Clone, Copy, PartialEq)]
pub enum WhyUnset {
    SetByNothing,
    NotExported,
    OnlyInJobScript,
    OnlyInJobs,
    /// The job script chooses it once, as it did for each task of an array.
    PickedByJob,
}

pub(super) struct Setters<'a> {
    config: &'a Config,
    mode: RunMode<'a>,
    /// Without its comments.
    job_script: String,
}

impl<'a> Setters<'a> {
    pub fn new(farm_dir: &Path, config: &'a Config, mode: RunMode<'a>) -> Self {
        let script = job_script(farm_dir).replace("\\\n", " ");
        Self { config, mode, job_script: Vec::from_iter(code_lines(&script)).join("\n") }
    }

    pub fn gives_each_case_a_job(&self) -> bool {
        self.mode.gives_each_case_a_job(self.config)
    }

    /// Why no case will have the variable, or `None` if something may set it. `is_foreign` says
    /// that another runner sets it, which no module or site will then do.
    pub fn why_unset(&self, name: &str, is_foreign: bool) -> Option<WhyUnset> {
        if OF_FARM.contains(&name)
            || OF_BASH.contains(&name)
            || name.starts_with("BASH")
            || self.config.conventions.variables.contains_key(name)
            || env::var_os(name).is_some()
        {
            return None;
        }
        let (script, of_job) = (&self.job_script, belongs_to_job(name.as_ref()));
        let RunMode::Jobs(options, _) = self.mode else {
            return Some(match () {
                _ if assigns(script, name) => WhyUnset::OnlyInJobScript,
                _ if of_job => WhyUnset::OnlyInJobs,
                _ => WhyUnset::SetByNothing,
            });
        };
        let may_be_set = OF_SITES.iter().any(|part| name.contains(part))
            || options.get("export-file").is_some()
            || may_set_unseen(script, name);
        if of_job || options.assigned_variables().into_iter().any(|assigned| assigned == name) {
            None
        } else if script.lines().any(|line| assigns(line, name) && picks_by_index(line)) {
            Some(WhyUnset::PickedByJob)
        } else if assigns(script, name) {
            (!exports(script, name)).then_some(WhyUnset::NotExported)
        } else {
            (is_foreign || !may_be_set).then_some(WhyUnset::SetByNothing)
        }
    }
}

/// Whether `code` gives the variable a value, as `n=1`, `for n in` and `read a n` do.
pub fn assigns(code: &str, name: &str) -> bool {
    code.match_indices(name).any(|(at, _)| {
        let (before, after) = (&code[..at], &code[at + name.len()..]);
        let is_within_word = |c| is_name_char(c) || matches!(c, '$' | '-' | '/' | '.');
        if before.ends_with(is_within_word) || after.starts_with(is_name_char) {
            return false;
        }
        if before.ends_with("${") {
            return after.starts_with('=') || after.starts_with(":=");
        }
        let command = before.rsplit([';', '&', '|', '\n']).next().unwrap_or_default();
        match after.strip_prefix('=') {
            // `seed=$seed` only passes it on, unlike `n=${n:-1}` and `PYTHONPATH=$PYTHONPATH:lib`.
            Some(value) => {
                let value = value.split([' ', ';', '\n']).next().unwrap_or_default();
                value.strip_prefix('$').map(|it| it.trim_matches(['{', '}'])) != Some(name)
            }
            None => {
                ["+=", "++", "[", "}>", "}<"].iter().any(|mark| after.starts_with(mark))
                    || (command.contains("((") && after.trim_start().starts_with('='))
                    || names(command).any(|word| BINDERS.contains(&word))
            }
        }
    })
}

/// Whether `code` runs other code in its own shell, which may set the variable.
pub fn may_set_unseen(code: &str, name: &str) -> bool {
    // Modules and Python's environments set no names in lower case.
    let has_capitals = name.contains(|c: char| c.is_ascii_uppercase());
    code.split([';', '&', '|', '(', '{', '\n']).any(|command| {
        let is_keyword = |word: &&str| ["then", "else", "do", "if"].contains(word);
        match command.split_whitespace().find(|word| !is_keyword(word)).unwrap_or_default() {
            "module" | "ml" | "conda" | "mamba" | "micromamba" | "spack" => has_capitals,
            "source" | "." if command.contains("activate") => has_capitals,
            "source" | "." | "eval" => true,
            "export" | "declare" => command.contains(" $") || command.contains(" \"$"),
            _ => false,
        }
    })
}

/// Whether `code` may set any variable at all, and not only those that modules do.
pub fn sources_a_file(code: &str) -> bool {
    may_set_unseen(code, "any")
}

/// Whether the line chooses a value by the array's index. It does not if it only names something
/// after its job, as `work=/tmp/$SLURM_ARRAY_TASK_ID`.
fn picks_by_index(line: &str) -> bool {
    line.split_once(ARRAY_INDEX).is_some_and(|(before, _)| {
        (before.contains(['(', '[', '`']) || before.ends_with("=$") || before.ends_with("=${"))
            && !line.contains("JOB_ID")
    })
}

fn exports(script: &str, name: &str) -> bool {
    let passes_on = |word| ["export", "declare", "typeset", "env", "work", "run"].contains(&word);
    script.lines().any(|line| {
        let flags = line.trim_start().strip_prefix("set -").and_then(|rest| names(rest).next());
        flags.is_some_and(|flags| flags.contains('a'))
            || line.contains("allexport")
            || (names(line).any(|word| word == name) && names(line).any(passes_on))
    })
}
