//! Tells an out-of-memory kill from any other SIGKILL, by the count that the worker's cgroup keeps.

use std::fs;
use std::path::{Path, PathBuf};

use nix::libc::SIGKILL;

use crate::case::{Failure, Outcome};

/// The file with the count, and how many of the kills have been accounted for.
pub struct OomKills(Option<(PathBuf, u64)>);

impl OomKills {
    pub fn of_this_process() -> Self {
        Self::find(
            &fs::read_to_string("/proc/self/cgroup").unwrap_or_default(),
            Path::new("/sys/fs/cgroup"),
        )
    }

    fn find(groups: &str, root: &Path) -> Self {
        let files =
            groups.lines().flat_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
                // Slurm may give only a job's or a step's group the memory controller.
                [_, "", group] => Vec::from_iter(
                    Path::new(group)
                        .ancestors()
                        .map(|group| format!(".{}/memory.events", group.display())),
                ),
                [_, "memory", group] => vec![format!("memory{group}/memory.oom_control")],
                _ => Vec::new(),
            });
        Self(
            files
                .map(|file| root.join(file))
                .find_map(|path| kills_in(&path).map(|kills| (path, kills))),
        )
    }

    pub fn explain(&mut self, outcome: Outcome) -> Outcome {
        const THROUGH_A_SHELL: i32 = 128 + SIGKILL;
        if matches!(
            outcome,
            Outcome::Failed(Failure::Signal(SIGKILL) | Failure::Exit(THROUGH_A_SHELL))
        ) && let Some((path, explained)) = &mut self.0
            && kills_in(path).is_some_and(|kills| kills > *explained)
        {
            *explained += 1;
            return Outcome::Failed(Failure::OutOfMemory);
        }
        outcome
    }
}

fn kills_in(path: &Path) -> Option<u64> {
    fs::read_to_string(path)
        .ok()?
        .lines()
        .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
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
                (OomKills::find(groups, root.path()), Outcome::Failed(Failure::Signal(SIGKILL)));
            assert_eq!(kills.explain(killed), killed);
            count(3);
            assert_eq!(kills.explain(Outcome::Succeeded), Outcome::Succeeded);
            assert_eq!(kills.explain(killed), Outcome::Failed(Failure::OutOfMemory));
            assert_eq!(kills.explain(killed), killed);
        }
    }
}
