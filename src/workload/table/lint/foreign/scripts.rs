//! Looks into the scripts that a line calls, for one that asks another runner which task it is.

use std::collections::HashMap;
use std::path::Path;

use super::runners::{ARRAY_INDEX, ForeignVariable, foreign};
use super::setters::assigns;
use super::{Location, Severity, Tally};
use crate::problem::Problem;
use crate::shell::{code_lines, names};
use crate::text;

const MOST_SCRIPTS: usize = 50;
const EXTENSIONS: [&str; 11] =
    ["sh", "bash", "slurm", "sbatch", "job", "py", "R", "r", "jl", "pl", "m"];
/// These programs set a task's variable themselves, for the code that they start.
const RUNNERS: [&str; 5] = ["parallel", "sbatch", "qsub", "bsub", "hq"];

pub(super) struct CalledScripts<'a> {
    farm_dir: &'a Path,
    case_dirs: bool,
    /// The other runner's variable that each script reads, by its path as written.
    seen: HashMap<&'a str, Option<(String, ForeignVariable)>>,
}

impl<'a> CalledScripts<'a> {
    pub fn new(farm_dir: &'a Path, case_dirs: bool) -> Self {
        Self { farm_dir, case_dirs, seen: HashMap::new() }
    }

    pub fn check(&mut self, at: Location, line: &'a str, tally: &mut Tally) {
        let mut warn = |script: &str, name: &str, foreign: ForeignVariable| {
            tally.add(at, script, Severity::Warn, || {
                let help = match foreign.instead {
                    value if value.starts_with('$') && !value.contains(',') => {
                        format!("start the line with `export {name}={value};`")
                    }
                    other => format!("use {other}"),
                };
                Problem::new(format!("{script} reads {name}, which {}", foreign.fault()), help)
            });
        };
        // Code in quotes, as for `bash -c` or `python -c`, is a script too.
        let quoted = line.split('\'').skip(1).step_by(2);
        if let Some((name, foreign)) = quoted.filter_map(task_variable_in).next()
            && !assigns(line, name)
            && !names(line).any(|word| RUNNERS.contains(&word))
        {
            warn("the code in quotes", name, foreign);
        }
        // A script that the line submits gets an index of its own.
        let paths = line.split([' ', '\t', ';', '&', '|', '(', ')', '\'', '"']);
        for (index, path) in paths.take_while(|word| *word != "sbatch").enumerate() {
            let has_extension =
                path.rsplit_once('.').is_some_and(|(_, ending)| EXTENSIONS.contains(&ending));
            if (has_extension || (index == 0 && path.contains('/')))
                && let Some((name, foreign)) = self.asked_by(path)
                && !assigns(line, name)
            {
                warn(path, name, *foreign);
            }
        }
    }

    fn asked_by(&mut self, path: &'a str) -> Option<&(String, ForeignVariable)> {
        if self.seen.len() < MOST_SCRIPTS && !self.seen.contains_key(path) {
            let script = self.read(path).unwrap_or_default();
            let asked = task_variable_in(&script).filter(|(name, _)| !assigns(&script, name));
            self.seen.insert(path, asked.map(|(name, foreign)| (name.into(), foreign)));
        }
        self.seen.get(path)?.as_ref()
    }

    fn read(&self, path: &str) -> Option<String> {
        let up = if self.case_dirs { "../" } else { "" };
        let from_farm =
            ["$FARM_DIR/", "${FARM_DIR}/", up].iter().find_map(|to| path.strip_prefix(to));
        let path = self.farm_dir.join(from_farm.unwrap_or(path));
        path.is_file().then(|| text::read(&path, text::SMALL_FILE).ok())?
    }
}

/// The first variable in the script by which another runner tells a task its work.
fn task_variable_in(script: &str) -> Option<(&str, ForeignVariable)> {
    code_lines(script)
        .flat_map(|line| {
            // Beside the array's id, the index names a job, which works here too.
            let names_job = line.contains("SLURM_ARRAY_JOB_ID");
            names(line).filter(move |word| !(names_job && *word == ARRAY_INDEX))
        })
        .find_map(|word| Some((word, foreign(word).filter(|it| it.picks_the_work)?)))
}
