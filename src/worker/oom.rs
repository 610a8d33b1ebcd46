//! Tells an out-of-memory kill from any other SIGKILL, by the count that the worker's cgroup keeps.

use std::fs;
use std::path::{Path, PathBuf};

use nix::sys::signal::SIGKILL;

use super::process::died_of;
use crate::case::{Failure, Outcome};

/// The file with the count, and how many of the kills have been accounted for.
pub struct OomKills(Option<(PathBuf, u64)>);

impl OomKills {
    pub fn of_this_process() -> Self {
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self::find(&groups, Path::new("/sys/fs/cgroup"))
    }

    fn find(groups: &str, root: &Path) -> Self {
        let mut files = groups.lines().flat_map(files_with_count).map(|file| root.join(file));
        Self(files.find_map(|path| kills_in(&path).map(|kills| (path, kills))))
    }

    pub fn explain(&mut self, outcome: Outcome) -> Outcome {
        if died_of(outcome, SIGKILL)
            && let Some((path, explained)) = &mut self.0
            && kills_in(path).is_some_and(|kills| kills > *explained)
        {
            *explained += 1;
            return Outcome::Failed(Failure::OutOfMemory);
        }
        outcome
    }
}

/// Returns the files that may count the kills, for one line of `/proc/self/cgroup`.
fn files_with_count(line: &str) -> Vec<String> {
    let events_of = |group: &Path| format!(".{}/memory.events", group.display());
    match Vec::from_iter(line.splitn(3, ':'))[..] {
        // Slurm may give only a job's or a step's group the memory controller.
        [_, "", group] => Path::new(group).ancestors().map(events_of).collect(),
        [_, "memory", group] => vec![format!("memory{group}/memory.oom_control")],
        _ => Vec::new(),
    }
}

fn kills_in(path: &Path) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_new_kill_explains_one_sigkill_in_either_version_of_cgroups() {
        for (groups, file) in [
            ("0::/job/step/task", "job/step/memory.events"),
            ("4:memory:/job\n0::/", "memory/job/memory.oom_control"),
        ] {
            let root = tempfile::tempdir().unwrap();
            let path = root.path().join(file);
            fs::create_dir_all(path.with_file_name("")).unwrap();
            let count = |kills: u32| {
                fs::write(&path, format!("oom_kill_disable 0\noom_kill {kills}\n")).unwrap()
            };
            count(2);
            let (mut kills, killed) =
                (OomKills::find(groups, root.path()), Outcome::Failed(Failure::Signal(9)));
            assert_eq!(kills.explain(killed), killed);
            count(3);
            assert_eq!(kills.explain(Outcome::Succeeded), Outcome::Succeeded);
            assert_eq!(kills.explain(killed), Outcome::Failed(Failure::OutOfMemory));
            assert_eq!(kills.explain(killed), killed);
        }
    }
}
