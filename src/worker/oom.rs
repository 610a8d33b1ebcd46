//! Reads how many processes the kernel has killed in the worker's job for lack of memory.

use std::fs;
use std::path::{Path, PathBuf};

/// The file of the cgroup that keeps the count, if there is one.
pub struct OomKills(Option<PathBuf>);

impl OomKills {
    pub fn of_this_process() -> Self {
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self::find(&groups, Path::new("/sys/fs/cgroup"))
    }

    fn find(groups: &str, root: &Path) -> Self {
        let mut files = groups.lines().flat_map(files_with_count).map(|file| root.join(file));
        Self(files.find(|path| kills_in(path).is_some()))
    }

    pub fn count(&self) -> u64 {
        self.0.as_deref().and_then(kills_in).unwrap_or(0)
    }
}

/// Returns the files that may count the kills, for one line of `/proc/self/cgroup`.
fn files_with_count(line: &str) -> Vec<String> {
    let events_of = |group: &Path| format!(".{}/memory.events", group.display());
    match Vec::from_iter(line.splitn(3, ':'))[..] {
        [_, "", group] => {
            // The job's group also counts the kills in the steps that cases start with `srun`.
            let job = group.rsplit_once("/step_").map(|(job, _)| Path::new(job));
            job.into_iter().chain(Path::new(group).ancestors()).map(events_of).collect()
        }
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
    fn the_count_is_found_under_either_version_of_cgroups() {
        for (groups, files) in [
            (
                "0::/job_7/step_batch/user/task_0",
                &["job_7/memory.events", "job_7/step_batch/memory.events"][..],
            ),
            ("0::/user.slice/session-3.scope", &["user.slice/memory.events"]),
            ("5:cpu:/\n4:memory:/slurm/job_7", &["memory/slurm/job_7/memory.oom_control"]),
        ] {
            let root = tempfile::tempdir().unwrap();
            for (file, kills) in files.iter().zip(3..) {
                let path = root.path().join(file);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, format!("oom 9\noom_kill_disable 0\noom_kill {kills}\n")).unwrap();
            }
            assert_eq!(OomKills::find(groups, root.path()).count(), 3, "{groups}");
        }
    }
}
