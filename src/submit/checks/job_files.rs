//! Finds the files that Slurm could not open for a job. It takes such a job, which then dies
//! without a word, since there is nowhere to print.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::sys::statfs::{self, FsType, statfs};
use nix::unistd::{AccessFlags, User, access, getuid};

use super::Obstacle;
use crate::problem::Problem;
use crate::slurm::{Options, OutputPlace};
use crate::state::Farm;

const DIES: &str = "so the job would die without a word";
const NOT_EXPANDED: &str = "Slurm expands no ~ or $VARIABLE there, so write the path out";
/// File systems that belong to one machine.
const LOCAL: [FsType; 5] = [
    statfs::BTRFS_SUPER_MAGIC,
    statfs::EXT4_SUPER_MAGIC,
    statfs::OVERLAYFS_SUPER_MAGIC,
    statfs::TMPFS_MAGIC,
    FsType(0x5846_5342), // XFS, which nix does not name on musl
];

/// Checks the job's `--chdir`, `--input`, `--output` and `--error`. `needs_folders` says that this
/// Slurm does not make missing folders.
pub fn obstacles(farm: &Farm, options: &Options, needs_folders: bool) -> Vec<Obstacle> {
    let start = farm.dir.join(options.value("chdir").unwrap_or_default());
    let user = User::from_uid(getuid()).ok().flatten().map(|user| user.name).unwrap_or_default();
    let folder_name = farm.dir.file_name().unwrap_or_default().to_string_lossy();
    let job_name = options.value("job-name").unwrap_or(&folder_name);
    let view = View { farm, start: &start, needs_folders };

    let obstacle = |name: &str| {
        let (origin, value) = (&options.get(name)?.origin, options.value(name)?);
        let place = OutputPlace::of(value, job_name, &user);
        let Obstacle { problem: Problem { message, help }, is_sure } = match name {
            "chdir" => view.of_start(value)?,
            _ if value.eq_ignore_ascii_case("none") => return None,
            "input" => view.of_input(&place)?,
            _ => view.of_output(&place)?,
        };
        let help = if is_meant_for_a_shell(Path::new(value)) { NOT_EXPANDED.into() } else { help };
        // An earlier job may make what is missing.
        let may_appear = options.get("dependency").is_some() || view.may_differ_on_node(value);
        let problem = Problem::new(format!("{origin}: {message}"), help);
        Some(Obstacle { problem, is_sure: is_sure && !may_appear })
    };
    ["chdir", "input", "output", "error"].into_iter().filter_map(obstacle).collect()
}

/// The files as a job will find them.
struct View<'a> {
    farm: &'a Farm,
    start: &'a Path,
    needs_folders: bool,
}

impl View<'_> {
    /// Whether the path lies on a disk of which a compute node has its own, where a prolog may make
    /// folders. The farm's disk is shared.
    fn may_differ_on_node(&self, written: &str) -> bool {
        let path = self.start.join(written);
        let Some(nearest) = path.ancestors().find(|above| above.exists()) else { return true };
        let device = |path: &Path| path.metadata().map(|about| about.dev()).ok();
        let is_local = statfs(nearest).is_ok_and(|it| LOCAL.contains(&it.filesystem_type()));
        written.starts_with("/local") || (is_local && device(nearest) != device(&self.farm.dir))
    }

    fn of_start(&self, written: &str) -> Option<Obstacle> {
        let message = format!("there is no folder {written}, so the job would start in /tmp");
        (!self.start.is_dir()).then(|| Obstacle::likely(Problem::new(message, "make it")))
    }

    fn of_input(&self, place: &OutputPlace) -> Option<Obstacle> {
        let OutputPlace::File(file) = place else { return None };
        let cause = access(&self.start.join(file), AccessFlags::R_OK).err()?.desc();
        let message = format!("cannot read the --input {} ({cause}), {DIES}", file.display());
        Some(Obstacle::sure(Problem::new(message, "check its name, or remove that option")))
    }

    fn of_output(&self, place: &OutputPlace) -> Option<Obstacle> {
        let sure = |cause: String, help: &str| {
            Some(Obstacle::sure(Problem::new(format!("{cause}, {DIES}"), help)))
        };
        let folder = match place {
            OutputPlace::File(file) if self.names_folder(file) => {
                let help = format!("name a file, such as {}", file.join("%j.out").display());
                return sure(format!("{} is a folder", file.display()), &help);
            }
            OutputPlace::File(file) if self.start.join(file).exists() => file,
            OutputPlace::File(file) => file.parent()?,
            OutputPlace::NewFolderIn(_) if self.needs_folders => {
                let cause = "this Slurm makes no folder for a job's id".into();
                return sure(cause, "put the id in the file's name, as in logs/%j.out");
            }
            OutputPlace::Below(folder) if self.start.join(folder).is_dir() => return None,
            OutputPlace::InFolder(folder)
            | OutputPlace::Below(folder)
            | OutputPlace::NewFolderIn(folder) => folder,
        };
        // Collecting drops a slash at the end, which would hide a file of that name.
        let (folder, path): (PathBuf, PathBuf) =
            (folder.components().collect(), self.start.join(folder).components().collect());
        if path == self.farm.job_output() {
            return None;
        }
        let nearest = path.ancestors().find(|above| above.exists())?;
        let is_the_file = matches!(place, OutputPlace::File(file) if *file == folder);
        if !nearest.is_dir() && !is_the_file {
            sure(format!("{} is not a folder", nearest.display()), "choose another path")
        } else if nearest != path && self.needs_folders {
            let help = "make it, since Slurm does that only from 23.02 on";
            let missing = if self.start.is_dir() { &folder } else { &path };
            sure(format!("there is no folder {}", missing.display()), help)
        } else if access(nearest, AccessFlags::W_OK).is_err() {
            sure(format!("you cannot write to {}", nearest.display()), "choose a path of your own")
        } else {
            let message = format!("Slurm would make a folder named {}", folder.display());
            (nearest != path && is_meant_for_a_shell(&folder))
                .then(|| Obstacle::likely(Problem::new(message, NOT_EXPANDED)))
        }
    }

    fn names_folder(&self, file: &Path) -> bool {
        let path = self.start.join(file);
        file.to_string_lossy().ends_with('/') || path.is_dir() || path == self.farm.job_output()
    }
}

fn is_meant_for_a_shell(path: &Path) -> bool {
    path.starts_with("~") || path.to_string_lossy().contains('$')
}
