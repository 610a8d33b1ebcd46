//! Examines a farm for all that would otherwise fail after hours in the queue.
//!
//! Each examination fails with a [`Problem`], and logs warnings as `submit` does.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::statfs::{self, statfs};
use tracing::warn;

use super::activity::Activity;
use super::checks;
use super::prepare::Prepared;
use super::recipe::Recipe;
use super::submit::{self, Checked};
use crate::farm::cases::{Cases, Listing};
use crate::farm::config::Config;
use crate::farm::edits::{Changed, Question};
use crate::farm::job_script::JobScript;
use crate::farm::plan::{Request, Size};
use crate::farm::selection::Selection;
use crate::farm::table::TABLE_FILE;
use crate::farm::{Farm, lint};
use crate::problem::Problem;
use crate::schedule::Host;
use crate::slurm::{self, Options, Site, TimeLimit, WallLimits};
use crate::store::files;
use crate::timeout;
use crate::worker::is_executable;

/// For its journal records and its lines in the frozen table and the list, besides their length.
const BYTES_PER_CASE: u64 = 300;
/// Each takes a start of bash, so a longer table is sampled.
const LINES_PARSED: usize = 200;
const START_TIMEOUT: Duration = Duration::from_secs(120);
const MPI_HELP: &str =
    "load the MPI module that farm-mpi was built with, here and in job_script.sh";

pub struct Doctor<'a> {
    farm: &'a Farm,
    config: Config,
    site: Site,
    size: Option<Size>,
    /// Known once the cases have been examined.
    prepared: Option<Prepared>,
}

type Examination = fn(&mut Doctor) -> Result<()>;

/// The last needs all the others to have passed.
pub const EXAMINATIONS: [(&str, Examination); 6] = [
    ("the cases and their paths", |doctor| doctor.cases()),
    ("their programs", |doctor| doctor.programs()),
    ("the job script", |doctor| doctor.job_script()),
    ("the file system", |doctor| doctor.file_system()),
    ("MPI and its launcher", |doctor| doctor.mpi()),
    ("Slurm and its limits", |doctor| doctor.slurm()),
];

impl<'a> Doctor<'a> {
    pub fn new(farm: &'a Farm, size: Option<Size>) -> Result<Self> {
        let site = Site::ask();
        let config = Config::load_on(&farm.dir, site.name.as_deref())?;
        Ok(Self { farm, config, site, size, prepared: None })
    }

    fn cases(&mut self) -> Result<()> {
        let latest = self.farm.latest_round()?;
        let keep = &|question: Question| {
            if let Question::Open(edit) = question {
                let help = "submit will ask for --rerun-changed or --keep-results";
                warn!("{}", Problem::new(edit, help).with_help());
            }
            Ok(Changed::KeepResults)
        };
        // A job script that cannot be read has an examination of its own.
        let options = JobScript::read(&self.farm.job_script()).map(|script| script.options);
        self.prepared = Some(Prepared::new(
            self.farm,
            self.config.clone(),
            latest.as_ref(),
            keep,
            &Selection::default(),
            lint::Venue::Jobs(&options.unwrap_or_default()),
        )?);
        Ok(())
    }

    fn programs(&self) -> Result<()> {
        // What keeps the cases from being read has been reported.
        let cases = Cases::read(self.farm, &self.config, self.farm.latest_round()?.as_ref());
        let Ok(Cases { listing: Listing::Table(table), .. }) = cases else { return Ok(()) };
        if self.config.command.is_none() && !self.config.layout.has_single_case {
            for line in table.lines().step_by(table.len().div_ceil(LINES_PARSED)) {
                check_syntax(line.command, |_, cause| {
                    format!("{TABLE_FILE}:{}: {cause}", line.number)
                })?;
            }
        }
        lint::missing_programs(&self.farm.dir, &table, &self.config)
            .into_iter()
            .next()
            .map_or(Ok(()), |problem| bail!(problem))
    }

    fn job_script(&self) -> Result<()> {
        let script = JobScript::read(&self.farm.job_script())?;
        script.warnings.iter().for_each(|problem| warn!("{}", problem.with_help()));
        let settings = ["output", "error"].into_iter().filter_map(|name| script.options.get(name));
        for setting in settings {
            let dir = Path::new(&setting.value).parent().unwrap_or(Path::new(""));
            if !dir.to_string_lossy().contains('%') && !self.farm.dir.join(dir).is_dir() {
                let message = format!("{}: there is no folder {}", setting.origin, dir.display());
                let help = "make it, since a Slurm before 23.02 fails the job without a word";
                bail!(Problem::new(message, help));
            }
        }
        let text = script.text().to_owned();
        Recipe::new(self.farm, &self.config, script, Options::default()).check()?;
        check_syntax(&text, |line, cause| format!("job_script.sh: {line}: {cause}"))
    }

    fn file_system(&self) -> Result<()> {
        let dir = &self.farm.dir;
        checks::place(dir, &self.config)?;
        let trial = tempfile::tempdir_in(dir).with_context(|| files::cannot_write(dir))?;
        files::replace(&trial.path().join("renamed"), b"farm").map_err(|error| {
            Problem::new(
                format!("{error:#}"),
                "free some space or quota, or move the farm to a file system that can rename",
            )
        })?;

        let about = statfs(dir)?;
        if about.filesystem_type() == statfs::TMPFS_MAGIC || dir.starts_with("/tmp") {
            let message = format!("{} is likely to be on this node alone", dir.display());
            warn!(
                "{}",
                Problem::new(
                    message,
                    "move the farm to a file system that compute nodes see, such as scratch"
                )
                .with_help()
            );
        }
        let cases = self.prepared.as_ref().map_or(0, |prepared| prepared.order.sections().total());
        let needs = [
            (
                "bytes",
                about.blocks_available() * about.block_size() as u64,
                cases * BYTES_PER_CASE,
                "free some space",
            ),
            // Some file systems have no limit on files, and say zero.
            (
                "files",
                if about.files() == 0 { u64::MAX } else { about.files_free() },
                cases * u64::from(self.config.case_dirs),
                "set case_dirs = false in farm.toml",
            ),
        ];
        match needs.into_iter().find(|(_, free, needed, _)| free < needed) {
            Some((unit, free, needed, help)) => {
                bail!(Problem::new(
                    format!("there is room for {free} more {unit}, and farm itself needs {needed}"),
                    help
                ))
            }
            None => Ok(()),
        }
    }

    fn mpi(&self) -> Result<()> {
        let Some(executor) = submit::mpi_executor(&self.config)? else { return Ok(()) };
        check_starts(&executor, MPI_HELP)?;
        if self.config.nodes_per_job == 1 && self.config.workflow.is_none() {
            return Ok(());
        }
        let words = super::launcher::words_of(&self.config);
        let (name, help) = (&words[0], format!("{MPI_HELP}, or set `launcher` in farm.toml"));
        let path = std::env::var_os("PATH").unwrap_or_default();
        // A job starts in the farm directory.
        let (folders, lack) = match name.contains('/') {
            true => (vec![self.farm.dir.clone()], "is not a program"),
            false => (std::env::split_paths(&path).collect(), "is not on PATH"),
        };
        let Some(launcher) = folders.iter().map(|dir| dir.join(name)).find(|p| is_executable(p))
        else {
            bail!(Problem::new(format!("the launcher {name} {lack}"), help));
        };
        match launcher.file_name().and_then(|name| name.to_str()) {
            Some("srun") => slurm::check_srun(&launcher, &words[1..], &self.site),
            Some(name) if name.starts_with("mpirun") || name.starts_with("mpiexec") => {
                check_starts(&launcher, &help)
            }
            // A site's own launcher may not know --version, or work outside a job.
            _ => Ok(()),
        }
    }

    fn slurm(&self) -> Result<()> {
        slurm::require_sbatch()?;
        let Some(prepared) = self.prepared.as_ref().filter(|prepared| prepared.is_due) else {
            return Ok(());
        };
        let least = match self.config.whole_node {
            true => self.config.nodes_per_job,
            false => {
                prepared.widest_task(Host { memory: u32::MAX, ..Host::with_slots(u32::MAX) })?
            }
        };
        let request = Request {
            size: self.size.unwrap_or(Size::Count(least)),
            auto: true,
            rounds: None,
            sbatch_args: Vec::new(),
        };
        // Jobs that are live now will have ended by the next submit.
        let activity = Activity { latest: self.farm.latest_round()?, ..Activity::default() };
        let keep = &|_: Question| Ok(Changed::KeepResults);
        let checked =
            Checked::on(&self.site, self.farm, &activity, request, keep, &Selection::default())?;
        checked.try_out()?;
        self.wall_limits(&checked)
    }

    fn wall_limits(&self, checked: &Checked) -> Result<()> {
        let cluster = self.site.name.as_deref().filter(|_| self.site.enforces_limits);
        let Some(limits) = cluster.and_then(WallLimits::ask) else { return Ok(()) };
        for (place, options) in checked.job_options()? {
            let asked = options.time_limit()?.map(TimeLimit::as_duration);
            let Some((most, whose)) =
                limits.of_job(&options).filter(|(most, _)| asked > Some(*most))
            else {
                continue;
            };
            let most = TimeLimit::Limited(most);
            let problem = Problem::new(
                format!("{place}: {whose} allows a job {most}, and a longer one would never start"),
                format!("use --time={most}; with -auto, a farm can outlast its jobs"),
            );
            // Such a site may give the job another account or QOS than the one that we expect.
            if !self.site.rewrites_jobs {
                bail!(problem);
            }
            warn!("{}", problem.with_help());
        }
        Ok(())
    }
}

fn check_starts(program: &Path, help: &str) -> Result<()> {
    let mut command = Command::new(program);
    let cause = match timeout::output(command.arg("--version").stdin(Stdio::null()), START_TIMEOUT)
    {
        Ok(reply) if reply.status.success() => return Ok(()),
        Ok(reply) => String::from_utf8_lossy(&reply.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    bail!(Problem::new(format!("{} does not start: {cause}", program.display()), help))
}

/// `describe` is given bash's name for the line, and its complaint.
fn check_syntax(code: &str, describe: impl Fn(&str, &str) -> String) -> Result<()> {
    let copy = tempfile::NamedTempFile::new()?;
    fs::write(&copy, code)?;
    let mut bash = Command::new("/bin/bash");
    let reply = bash.args(["-O", "extglob", "-n"]).stdin(copy.reopen()?).output()?;
    let complaint = String::from_utf8_lossy(&reply.stderr).replace("/bin/bash: ", "");
    let complaint = complaint.lines().next().unwrap_or_default();
    let (line, cause) = complaint.split_once(": ").unwrap_or_default();
    ensure!(reply.status.success(), Problem::new(describe(line, cause), "mend its syntax"));
    Ok(())
}
