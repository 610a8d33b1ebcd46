//! How does a checked farm get to sbatch? For a round that the user submits, every check comes
//! first, then the records, then Slurm. `rounds` sends later rounds through the same `sizing`,
//! `sbatch_builder` and `send`.

mod ahead;
pub mod checks;
pub mod end_job;
pub mod environment;
pub mod final_job;
pub mod fit;
pub mod larger;
pub mod login_node;
pub mod mpi_executor;
mod sbatch_builder;
pub mod scripts;
pub mod send;
pub mod sizing;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use tracing::warn;

use self::checks::limits::SiteLimits;
use self::checks::{MEMORY_OPTIONS, Obstacle, job_files, later_jobs, room, syntax};
use self::sbatch_builder::ONE_TIME;
pub use self::sbatch_builder::SbatchBuilder;
use self::scripts::Scripts;
use self::sizing::QueueLimits;
use crate::compat::meta;
use crate::config::{JobScript, Profile};
use crate::machine::host_name;
use crate::prepare::Prepared;
use crate::problem::{self, Problem};
use crate::queue::Activity;
use crate::schedule::Host;
use crate::schedule::rolling::Backlog;
use crate::slurm::{self, JobId, Options, Site};
use crate::state::{
    Farm, Mark, Plan, Role, Round, SiteRules, Size, Submission, SubmitArgs, spares,
};
use crate::store::files;
use crate::workload::table::lint;
use crate::workload::{RunMode, Selection, load_config};

/// How many of the table's lines bash is asked to parse. Each takes a start of bash, and a mistake
/// in the command that made a table is in all of its lines.
const LINES_PARSED: usize = 4;

/// Marks the refusal of a round that would have no work.
#[derive(Debug, thiserror::Error)]
#[error("nothing is left to do")]
pub struct NothingLeft;

/// A round that has passed its checks, and of which nothing is on disk yet.
pub struct Checked {
    farm: Farm,
    prepared: Prepared,
    builder: SbatchBuilder,
    plan: Plan,
    submission: Submission,
    has_follow_up: bool,
    /// What is in the way of the follow-up job and `final.sh`, and does not hold up the cases.
    later_obstacles: Vec<Obstacle>,
    /// Names the cases that fit no job, where others do.
    misfits: Option<Problem>,
}

pub struct Submitted {
    pub round: Round,
    pub jobs: Vec<(Role, JobId)>,
}

/// Puts the sbatch arguments of the last submitted round before those of `args`.
pub fn carry_over(farm: &Farm, args: &mut SubmitArgs) -> Result<()> {
    for number in farm.round_numbers()?.into_iter().rev() {
        if let Some(earlier) = Round::open(farm, number)?.plan.submission {
            let new = Options::from_args(&args.sbatch_args)?;
            let mut old = Options::from_args(&earlier.args.sbatch_args)?.without(&ONE_TIME);
            if MEMORY_OPTIONS.iter().any(|name| new.get(name).is_some()) {
                old = old.without(&MEMORY_OPTIONS);
            }
            args.sbatch_args = old.overridden_by(new).to_args();
            break;
        }
    }
    Ok(())
}

/// Gives a live round the follow-up job or the end job that Slurm refused it, if that is how things
/// stand.
pub fn mend_later_jobs(activity: &Activity) -> Result<Option<Submitted>> {
    let Some(round) = activity.latest.as_ref().filter(|round| !round.is_ended()) else {
        return Ok(None);
    };
    let has = |role| activity.live_job(round, role).is_some();
    if !has(Role::Cases) || activity.owner.is_some() {
        return Ok(None);
    }
    let mut jobs = Vec::new();
    if !has(Role::FollowUp) && send::needs_follow_up(&round.farm, round.submission()?) {
        activity.require_own()?;
        let (builder, arrays) =
            (SbatchBuilder::frozen_in(round)?, activity.live_arrays(round.number));
        let id = send::submit_follow_up(round, &builder, &arrays)?;
        files::if_exists(files::remove(&round.files.mark_file(Mark::Verdict)))?;
        round.log(&format!("submitted the missing follow-up job, {id}"));
        jobs.push((Role::FollowUp, id));
    }
    if end_job::is_due(round) && (!jobs.is_empty() || activity.end_jobs().next().is_none()) {
        jobs.extend(end_job::keep_last(&round.farm).map(|id| (Role::End, id)));
    }
    Ok((!jobs.is_empty()).then(|| Submitted { round: round.clone(), jobs }))
}

impl Checked {
    pub fn new(
        farm: &Farm,
        activity: &Activity,
        args: SubmitArgs,
        selection: &Selection,
    ) -> Result<Self> {
        activity.require_over()?;
        spares::warn_of_lost_journals(activity.latest.as_ref())?;
        Self::on(&Site::ask(), farm, activity, args, selection)
    }

    /// Like [`Self::new`], where Slurm has already been asked about the site. Live jobs are no
    /// obstacle here.
    pub fn on(
        site: &Site,
        farm: &Farm,
        activity: &Activity,
        args: SubmitArgs,
        selection: &Selection,
    ) -> Result<Self> {
        let mut config = load_config(&farm.dir, site.name.as_deref())?;
        if selection.is_open && args.size == Size::OnePerCase {
            bail!(Problem::takes_no_push("a farm with a job for each case (-1)"));
        }
        checks::place(&farm.dir, &config)?;
        if args.auto || farm.final_script().is_some() || config.wants_word() {
            let own_args = sbatch_builder::follow_up_script_args(farm, &config)?;
            config.follow_up_args.splice(..0, own_args);
        }
        if let Some(host) = config.submit_host.as_mut().filter(|host| *host == &["auto"]) {
            *host = vec![host_name()];
        }
        let workflow_size =
            config.workload.is_workflow().then(|| sizing::of_workflow(args.size)).transpose()?;
        if let Some(nodes) = workflow_size.filter(|_| config.whole_node) {
            config.nodes_per_job = nodes;
        }
        let script = JobScript::read(&farm.job_script())?;
        let final_script = farm.final_script().map(|path| JobScript::read(&path)).transpose()?;
        [&script]
            .into_iter()
            .chain(&final_script)
            .flat_map(|s| &s.warnings)
            .for_each(Problem::warn);
        let profile = Profile::named(&config.cluster, &farm.dir)?;
        let mut builder =
            SbatchBuilder::new(farm, &config, script, Options::from_args(&args.sbatch_args)?);
        builder.site_rules =
            SiteRules { needs_gpu: profile.needs_gpu, kills_step_on_oom: site.kills_step_on_oom };
        builder.check()?;
        checks::raise(job_files::obstacles(farm, &builder.options, site.needs_output_folders))?;
        checks::raise(syntax::of_job_script(&builder.script)?)?;
        checks::raise(checks::packed_case_spans_nodes(&builder.options, &config))?;
        let spans_nodes = config.nodes_per_job > 1 || workflow_size.is_some_and(|size| size > 1);
        let mut doubts = meta::settings::warnings(&farm.dir, &config, &builder.options)?;
        doubts.extend(checks::first_node_only(&builder.script).filter(|_| spans_nodes));
        doubts.extend(checks::memory_requests("the jobs", &builder.options, &profile));
        let has_follow_up = args.has_follow_up(final_script.is_some());
        let has_small_job = has_follow_up || config.wants_word();
        doubts.extend(later_jobs::doubts(has_small_job, final_script.as_ref(), &config, &profile)?);
        let mut mpi_executor = mpi_executor::for_config(&config)?;
        if mpi_executor.is_some()
            && spans_nodes
            && !lint::may_provide_programs(builder.script.body())
        {
            doubts.extend(checks::find_launcher(&farm.dir, &config).err());
        }
        checks::raise(doubts.into_iter().map(Obstacle::likely))?;

        let (latest, mode) = (activity.latest.as_ref(), RunMode::Jobs(&builder.options, args.size));
        let prepared = Prepared::new(farm, config, latest, selection, mode)?;
        if !prepared.is_due {
            let file = prepared.config.workload.file().display();
            let help = format!("add to {file}, or start over with `farm clean`");
            return Err(Problem::new("every case has succeeded", help)).context(NothingLeft);
        }
        // An open farm gets all the jobs that were asked for, whatever it has to do so far.
        let sections = prepared.order.sections();
        let cases = if prepared.is_open { u64::MAX } else { sections.total() };
        let cores = workflow_size.filter(|_| !prepared.config.whole_node);
        if cases > 0 {
            checks::raise(room::obstacle(site, &builder, &prepared, cores)?)?;
        }
        let limits = SiteLimits::ask(site);
        let ceiling =
            larger::ceiling((site, &limits), (&prepared.config, &profile), &args, &builder.options);
        let capacity = prepared.has_requests() || prepared.is_open;
        let capacity = capacity.then(|| room::capacity(site, &builder, &prepared.config, cores));
        let capacity = capacity.transpose()?;
        let misfits =
            capacity.map(|it| room::misfits(&prepared, it, (&args, &builder.options), site));
        let misfits = misfits.transpose()?.flatten();
        let (uid, largest_array) = (nix::unistd::getuid().as_raw(), site.largest_array);
        // Where Slurm has not answered once, asking again would only double the wait.
        let other_jobs = site.name.as_ref().map_or(0, |_| sizing::live_jobs_of_user(activity));
        let slots = sizing::expected_slots(args.size, &prepared.config, &builder.options)?;
        let queue_limits = QueueLimits { other_jobs, largest_array };
        let jobs = sizing::jobs(&args, cases, slots, &prepared.config, &queue_limits)?;
        let (mean, window) =
            (prepared.mean_runtime(), sizing::window(&builder.options, &prepared.config)?);
        let backlog =
            (!prepared.is_open).then_some(Backlog { cases: sections.owed(), slots, mean, window });
        let successors = sizing::successors(&args, jobs, backlog, &prepared.config, &queue_limits);
        let shape = match workflow_size {
            _ if prepared.config.whole_node => {
                let cores = prepared.config.cores_per_node.unwrap_or(u32::MAX);
                prepared.largest_request(Host::with_only_cpus_known(cores))?;
                sizing::whole_nodes(&prepared.config)
            }
            Some(cores) => {
                let most_nodes = if mpi_executor.is_some() { cores } else { 1 };
                let widest = room::least_cpus(site, &builder.options, &prepared, cores)?;
                sizing::cores(cores, widest, most_nodes)
            }
            None if prepared.places_by_request()? => {
                let widest = prepared.config.largest_asked.room.cpus.max(1);
                let (shape, spans_nodes) = sizing::for_requests(site, &builder.options, widest);
                mpi_executor = spans_nodes
                    .then(|| mpi_executor::for_requests(&prepared.config))
                    .transpose()?;
                shape
            }
            None => Vec::new(),
        };
        let submission = Submission {
            shape,
            share: (args.size == Size::OnePerCase).then_some(slots),
            args,
            jobs,
            successors,
            largest_array,
            time_limit: builder.time_limit()?,
            site_rules: builder.site_rules,
            mpi_executor,
            uid,
            tag: format!("{:08x}", fastrand::u32(..)),
            least_time: builder.least_time()?,
            more: Vec::new(),
            ceiling,
        };
        let plan = Plan { capacity, ..prepared.plan(Some(submission.clone())) };
        let (farm, later_obstacles) = (farm.clone(), Vec::new());
        let mut this = Self {
            farm,
            prepared,
            builder,
            plan,
            submission,
            has_follow_up,
            later_obstacles,
            misfits,
        };
        this.check_jobs(site, &limits, final_script.as_ref())?;
        Ok(this)
    }

    /// Refuses jobs that Slurm would never start, and warns of what awaits the later ones.
    fn check_jobs(
        &mut self,
        site: &Site,
        limits: &SiteLimits,
        final_script: Option<&JobScript>,
    ) -> Result<()> {
        let builder = &self.builder;
        if self.submission.jobs > 0 {
            let array = builder.array(&self.submission, PathBuf::new());
            let options = array.options_over(&builder.script.options)?;
            checks::raise(limits.obstacle_to("job_script.sh", &options)?)?;
        }
        // None of these is sure, since the cases may yet make what is missing.
        let missing_files = |options: &Options| {
            let obstacles = job_files::obstacles(&self.farm, options, site.needs_output_folders);
            obstacles.into_iter().map(|obstacle| Obstacle::likely(obstacle.problem))
        };
        let mut later = Vec::new();
        if self.has_follow_up || self.plan.config.wants_word() {
            let options = builder.follow_up(PathBuf::new())?.options_over(&Options::default())?;
            later.extend(limits.obstacle_to("follow_up_args", &options)?);
            let own = Options::written_in("follow_up_args", &self.plan.config.follow_up_args)?;
            later.extend(missing_files(&own));
        }
        if let Some(script @ JobScript { options: own, .. }) = final_script {
            let options = builder.final_job(own, PathBuf::new())?.options_over(own)?;
            later.extend(limits.obstacle_to("final.sh", &options)?);
            later.extend(missing_files(own));
            later.extend(syntax::of_script("final.sh", script)?.map(Obstacle::likely));
        }
        later.iter().for_each(|obstacle| obstacle.problem.warn());
        self.later_obstacles = later;
        Ok(())
    }

    /// Fails if a case fits no job, although the others could run.
    pub fn require_all_to_fit(&self) -> Result<()> {
        self.misfits.clone().map_or(Ok(()), |problem| bail!(problem))
    }

    /// Has bash parse a few of the lines, and warns of one that it cannot.
    pub fn warn_of_syntax(&self) -> Result<()> {
        if !syntax::runs_its_lines(&self.plan.config) {
            return Ok(());
        }
        let table = self.prepared.table()?;
        let sample = (0..table.len()).step_by(table.len().div_ceil(LINES_PARSED).max(1));
        let lines = sample.map(|at| (format!("case {}", table.get(at).id), table.command(at)));
        checks::raise(syntax::of_lines(lines)?.map(Obstacle::likely))
    }

    /// The generated script and the sbatch command, unless there is no case to run.
    pub fn preview(&self) -> Result<Option<(String, String)>> {
        let (number, Submission { jobs, tag, .. }) = (self.prepared.number, &self.submission);
        let script = Scripts::new(&self.farm, number, number)?.job(&self.builder.script)?;
        let path = self.farm.files_of(number).script(Role::Cases, tag);
        let sbatch = self.builder.array(&self.submission, path);
        Ok((*jobs > 0).then(|| (script, sbatch.command_line())))
    }

    /// Asks Slurm whether it would take each kind of job, and checks the route of the follow-up.
    pub fn try_out(&self) -> Result<()> {
        checks::raise(self.later_obstacles.iter().filter(|it| it.is_sure).cloned())?;
        let (number, builder) = (self.prepared.number, &self.builder);
        // Slurm may refuse the successors, which the round can do without.
        let without_successors = Submission { successors: None, ..self.submission.clone() };
        builder.array(&without_successors, PathBuf::new()).try_out(builder.script.text())?;
        if self.has_follow_up {
            let follow_up = builder.follow_up(PathBuf::new())?;
            follow_up.try_out("#!/bin/bash\n").context("the follow-up job")?;
            if let Some(host) = &self.plan.config.submit_host {
                login_node::check(host, &Scripts::new(&self.farm, number, number)?)?;
            }
        }
        if self.plan.config.wants_word() {
            builder.end_job(PathBuf::new())?.try_out("#!/bin/bash\n").context("the end job")?;
        }
        self.try_out_final()
    }

    /// Asks Slurm now about the job of `final.sh`, if that is to be submitted only after the work.
    pub fn warn_if_final_is_refused(&self) {
        if self.submission.jobs > 0
            && self.has_follow_up
            && let Err(error) = self.try_out_final()
        {
            warn!("after all the work, this may happen to {}", problem::explain(&error));
        }
    }

    fn try_out_final(&self) -> Result<()> {
        let Some(path) = self.farm.final_script() else { return Ok(()) };
        let script = JobScript::read(&path)?;
        let sbatch = self.builder.final_job(&script.options, PathBuf::new())?;
        sbatch.try_out(script.text()).context("final.sh")
    }

    pub fn submit(self) -> Result<Submitted> {
        let Self { farm, prepared, builder, plan, submission, has_follow_up, .. } = self;
        slurm::require_sbatch()?;
        if let Some(host) = &plan.config.submit_host
            && submission.jobs > 0
            && has_follow_up
        {
            login_node::check(host, &Scripts::new(&farm, plan.origin, plan.origin)?)?;
        }
        let variables = &plan.config.conventions.variables;
        let (round, _ownership) = Round::create(&farm, prepared.number, plan.clone(), |files| {
            environment::write_snapshot(&files.environment(), &builder.options, variables)?;
            files::replace(&files.job_script(), builder.script.text().as_bytes())?;
            prepared.store(&plan, files)
        })?;
        prepared.stale_folders.move_aside(&round)?;

        let mut jobs = Vec::new();
        let mut send = || -> Result<()> {
            if submission.jobs == 0 {
                jobs.extend(final_job::submit(&round, &builder)?.map(|id| (Role::Final, id)));
                return Ok(());
            }
            let array = send::submit_array(&round, &builder).or_else(|error| {
                prepared.stale_folders.put_back_if_discarded(&round).and(Err(error))
            })?;
            jobs.push((Role::Cases, array));
            if has_follow_up {
                jobs.push((Role::FollowUp, send::submit_follow_up(&round, &builder, &[array])?));
            } else if submission.args.rounds.is_some() {
                jobs.extend(ahead::submit(&round, array)?);
            }
            Ok(())
        };
        let sent = send();
        // An array runs even if Slurm has refused the jobs after it.
        if plan.config.wants_word() && (sent.is_ok() || !jobs.is_empty()) {
            jobs.extend(end_job::keep_last(&farm).map(|id| (Role::End, id)));
        }
        sent?;
        Ok(Submitted { round, jobs })
    }
}
