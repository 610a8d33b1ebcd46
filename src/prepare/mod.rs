//! Works out a round that the user starts, from the cases as they now are. Changes nothing.

pub mod order;
pub mod stale_folders;

use std::path::Path;

use anyhow::{Result, bail};
use tracing::{info, warn};

use self::order::Order;
use self::stale_folders::StaleFolders;
use crate::case::{CaseId, RoundNumber};
use crate::compat::meta;
use crate::config::user_script::Script;
use crate::config::{CONFIG_FILE, Config};
use crate::problem::Problem;
use crate::schedule::Host;
use crate::state::Farm;
use crate::state::chosen::Chosen;
use crate::state::frozen::Frozen;
use crate::state::ledger::{Ledger, State};
use crate::state::plan::{Plan, Submission};
use crate::state::round::Round;
use crate::state::round_files::RoundFiles;
use crate::state::setbacks::Setbacks;
use crate::store::files;
use crate::time::Timestamp;
use crate::words::count;
use crate::workload::changed::{Changed, Chooser};
use crate::workload::dag::{Dag, stored};
use crate::workload::edits::Edits;
use crate::workload::model::resume::Start;
use crate::workload::selection::{self, Selection};
use crate::workload::table::lint::{self, Venue};
use crate::workload::{Cases, Listing};

const MANY_CASE_DIRS: u64 = 10_000;
const SINGLE_CASE: &str = "single_case";
const NODE_SETUP: &str = "node_setup";

pub struct Prepared {
    pub number: RoundNumber,
    pub config: Config,
    dag: Option<Dag>,
    model: Option<Box<Start>>,
    single_case: Option<Script>,
    node_setup: Option<Script>,
    ledger: Ledger,
    chosen: Option<Chosen>,
    pub(super) order: Order,
    pub(super) stale_folders: StaleFolders,
    /// With no case to run, a round is still due to record an edit or to run `final.sh`.
    pub is_due: bool,
}

impl Prepared {
    /// Nothing of the `latest` round may still be alive.
    pub fn new(
        farm: &Farm,
        config: Config,
        latest: Option<&Round>,
        choose: Chooser,
        selection: &Selection,
        venue: Venue,
    ) -> Result<Self> {
        let number = latest.map_or(RoundNumber::FIRST, |round| round.number.next());
        let Cases { listing, frozen, edits } =
            Cases::selected(farm, &config, latest, selection, choose)?;
        let (dag, model) = match listing {
            Listing::Dag(dag) => (Some(dag), None),
            Listing::Model(start) => (None, Some(start)),
            Listing::Table(table) => {
                let mut problems = lint::check_meaning(&farm.dir, &table, &config, venue)?;
                problems.extend(lint::check_paths(&farm.dir, &table, &config)?);
                problems.extend(lint::missing_programs(&farm.dir, &table, &config));
                problems.iter().for_each(|problem| warn!("{}", problem.with_help()));
                (None, None)
            }
        };
        let ledger = Ledger::read(farm, frozen, |_, _| false)?;
        let script =
            |role, name: &Path| Script::find(&farm.dir, name, &farm.files_of(number).mended(role));
        let single_case = config
            .layout
            .has_single_case
            .then(|| script(SINGLE_CASE, Path::new(meta::SINGLE_CASE)))
            .transpose()?;
        let node_setup =
            config.node_setup.as_ref().map(|name| script(NODE_SETUP, name)).transpose()?;
        if let Some(by_meta) = ledger.workers().next().filter(|_| latest.is_none()) {
            let (ended, succeeded) =
                (count(by_meta.imported.len(), "case"), ledger.counts().succeeded);
            info!(
                "META-Farm has ended {ended}, of which {succeeded} succeeded and will not run again."
            );
        }
        let mut this = Self {
            number,
            config,
            dag,
            model,
            single_case,
            node_setup,
            ledger,
            chosen: None,
            order: Order::default(),
            stale_folders: StaleFolders::default(),
            is_due: true,
        };
        let has_new_command =
            latest.is_some_and(|round| command_of(&round.plan.config) != command_of(&this.config));
        if this.model.is_none() {
            let mut tried = this.apply(&edits, has_new_command, choose)?;
            tried.extend(this.select(selection)?);
            this.find_stale_folders(latest, tried, &edits, choose)?;
        }
        this.order =
            Order::of(&this.ledger, &Setbacks::of(&this.ledger), number, this.config.cutoff)?;

        this.order.limit_to(this.chosen.as_ref(), this.ledger.table()?);
        let sections = this.order.sections();
        if this.chosen.is_some() && sections.total() == 0 {
            bail!(Problem::new(
                "none of those cases is left to run",
                "to run some again, name them with --redo"
            ));
        }
        if this.config.case_dirs && sections.never_tried > MANY_CASE_DIRS {
            let message =
                format!("{} will each get a directory", count(sections.never_tried, "case"));
            let help =
                "that many can use up a file quota; `case_dirs = false` in farm.toml makes none";
            warn!("{}", Problem::new(message, help).with_help());
        }
        if let Some(start) = this.model.as_ref().filter(|_| sections.total() > 0) {
            start.require_given_files(farm)?;
        }
        let is_edited = !edits.is_empty()
            || has_new_command
            || this.model.as_ref().is_some_and(|start| start.is_edited);
        let final_is_due =
            farm.final_script().is_some() && !latest.is_some_and(Round::final_succeeded);
        this.is_due = sections.total() > 0 || is_edited || final_is_due;
        Ok(this)
    }

    /// The most CPUs that a task still to run needs, once each is known to fit on `host`.
    pub fn widest_task(&self, host: Host) -> Result<u32> {
        let Some(dag) = &self.dag else {
            return self.model.as_ref().map_or(Ok(1), |start| start.widest(host.cpus));
        };
        let left = || (0..dag.len()).filter(|task| self.ledger.state(*task) != State::Succeeded);
        if let Some(task) = left().find(|task| !host.could_hold(dag.request(*task))) {
            bail!(stored::too_large(dag, task, &[host]));
        }
        Ok(left().map(|task| dag.request(task).cpus).fold(1, u32::max))
    }

    /// In megabytes, among those still to run.
    pub fn most_memory_of_a_task(&self) -> u32 {
        let Some(dag) = &self.dag else { return 0 };
        let left = (0..dag.len()).filter(|task| self.ledger.state(*task) != State::Succeeded);
        left.map(|task| dag.request(task).memory).fold(0, u32::max)
    }

    pub fn table(&self) -> Result<&Frozen> {
        self.ledger.table()
    }

    pub fn plan(&self, submission: Option<Submission>) -> Plan {
        let words = |script: &Option<Script>| script.iter().flat_map(|s| s.words.clone()).collect();
        Plan {
            single_case: words(&self.single_case),
            node_setup: words(&self.node_setup),
            created: Timestamp::now(),
            origin: self.number,
            config: self.config.clone(),
            chosen: self.chosen.clone(),
            goal: self.model.as_ref().map(|start| start.goal.clone()),
            sections: self.order.sections(),
            before: self.ledger.counts(),
            barren_rounds: 0,
            submission,
        }
    }

    pub fn store(&self, plan: &Plan, files: &RoundFiles) -> Result<()> {
        if let Some(dag) = &self.dag {
            files::replace(&files.dag(), dag.text().as_bytes())?;
        }
        self.model.as_ref().map(|start| start.store(&self.config, files)).transpose()?;
        for (role, script) in [(SINGLE_CASE, &self.single_case), (NODE_SETUP, &self.node_setup)] {
            script.as_ref().map(|script| script.store(&files.mended(role))).transpose()?;
        }
        if let Some(by_meta) =
            self.ledger.workers().next().filter(|_| self.number == RoundNumber::FIRST)
        {
            // What is to be done again must not count.
            let table = self.ledger.table()?;
            let counts = |(case, _): &_| {
                table.index_of(*case).is_none_or(|at| self.ledger.state(at) != State::NeverTried)
            };
            let lines: String =
                by_meta.imported.iter().copied().filter(counts).map(meta::statuses::line).collect();
            files::replace(&files.imported(), lines.as_bytes())?;
        }
        self.stale_folders.store(files)?;
        self.ledger.table()?.write(&files.table())?;
        self.order.store(&self.ledger, plan, files)
    }

    /// Limits the round to the chosen cases. Returns those to redo that had been tried.
    fn select(&mut self, Selection { only, redo, sample, .. }: &Selection) -> Result<Vec<CaseId>> {
        let table = self.ledger.table()?;
        let places = |list: &Option<String>| {
            list.as_ref().map_or(Ok(Vec::new()), |list| selection::places(table, list))
        };
        let (mut chosen, mut afresh) = (places(only)?, places(redo)?);
        let is_left = |index: usize| self.ledger.state(index) != State::Succeeded;
        if let Some(dag) = &self.dag {
            if sample.is_some() {
                bail!(Problem::new("a workflow cannot be sampled", "choose tasks with --only"));
            }
            afresh.extend(dag.descendants(afresh.clone(), |_| true));
            chosen = dag.with_ancestors(&[chosen, afresh.clone()].concat(), is_left);
        }
        if let Some(size) = sample {
            chosen = fastrand::choose_multiple(
                (0..table.len()).filter(|index| is_left(*index)),
                (*size).min(table.len()),
            );
        }
        let id = |index: &usize| table.get(*index).id;
        let chosen = Chosen::new(chosen.iter().chain(&afresh).map(id), sample.is_some());
        let afresh = Vec::from_iter(afresh.iter().map(id));
        self.chosen = (only.is_some() || redo.is_some() || sample.is_some()).then_some(chosen);
        self.start_afresh(afresh)
    }

    /// Discounts what the edits have outdated. Returns those of the cases that had been tried.
    fn apply(
        &mut self,
        edits: &Edits,
        has_new_command: bool,
        choose: Chooser,
    ) -> Result<Vec<CaseId>> {
        let (mut file, table) = (self.config.listing_path().display(), self.ledger.table()?);
        let kinds = [
            ("added", &edits.added),
            ("removed", &edits.removed),
            ("changed", &edits.changed),
            ("changed the parents of", &edits.reparented),
        ];
        for (verb, ids) in kinds.into_iter().filter(|(_, ids)| !ids.is_empty()) {
            info!("{file}: {verb} {}", table.describe(ids));
        }
        let mut changed = [edits.changed.as_slice(), &edits.reparented].concat();
        if has_new_command {
            file = Path::new(CONFIG_FILE).display();
            info!("{file}: changed the command of every case");
            changed.extend(table.iter().map(|case| case.id));
        }
        changed.sort_unstable();
        changed.dedup();
        let has_succeeded = |id: &CaseId| self.state_of(*id) == Some(State::Succeeded);
        let (succeeded, mut afresh): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(has_succeeded);
        if !succeeded.is_empty() {
            let doubt =
                format!("{file}: {} had succeeded before the edit", table.describe(&succeeded));
            if choose.about(&doubt)? == Changed::Rerun {
                // What was made from a task's old result is as stale as that result.
                let changed = succeeded.iter().filter_map(|id| table.index_of(*id));
                let behind = self.dag.as_ref().map(|dag| dag.descendants(changed, |_| true));
                afresh.extend(behind.into_iter().flatten().map(|task| table.get(task).id));
                afresh.extend(succeeded);
            }
        }
        self.start_afresh(afresh)
    }

    /// Makes the cases never-tried, and returns those that had been tried.
    fn start_afresh(&mut self, cases: Vec<CaseId>) -> Result<Vec<CaseId>> {
        let was_tried = |id: &CaseId| self.state_of(*id) != Some(State::NeverTried);
        let tried = cases.iter().copied().filter(was_tried).collect();
        self.ledger.forget_results(&cases, self.number).map(|()| tried)
    }

    fn state_of(&self, case: CaseId) -> Option<State> {
        self.ledger.index_for(case, self.number).map(|index| self.ledger.state(index))
    }

    /// A folder whose case has never been tried holds only what the user has put there, and stays.
    fn find_stale_folders(
        &mut self,
        latest: Option<&Round>,
        mut tried: Vec<CaseId>,
        edits: &Edits,
        choose: Chooser,
    ) -> Result<()> {
        if !self.config.case_dirs && !self.config.layout.has_single_case {
            return Ok(());
        }
        let farm = &self.ledger.farm;
        tried.extend(stale_folders::reused_ids(farm, self.ledger.table()?, &edits.added)?);
        self.stale_folders = StaleFolders::of(farm, latest, tried, choose)?;
        Ok(())
    }
}

/// Without the `./` or `../` before its program, which depends on where the cases run.
fn command_of(config: &Config) -> Option<&str> {
    config.command.as_deref().map(|line| line.trim_start_matches('.'))
}
