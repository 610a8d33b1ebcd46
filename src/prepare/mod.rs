//! What will the next round run? This works out a round that the user starts, from the cases as
//! they now are, for `submit` and for a local run. It changes nothing until the round is stored.

mod kept_folders;
pub mod order;
mod reservation;
pub mod stale_folders;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use tracing::info;

use self::order::Order;
use self::reservation::Reservation;
use self::stale_folders::StaleFolders;
use crate::case::{CaseId, RoundNumber};
use crate::config::user_script::Script;
use crate::config::{CONFIG_FILE, CaseDirs, Config};
use crate::problem::Problem;
use crate::request::{Capacity, OwnRequest, Past, Request};
use crate::schedule::Host;
use crate::state::{
    Chosen, Farm, Frozen, Ledger, Misfits, Plan, Round, RoundFiles, Setbacks, State, Submission,
    imported,
};
use crate::store::files;
use crate::time::Timestamp;
use crate::wording::count;
use crate::workload::edits::Edits;
use crate::workload::table::lint;
use crate::workload::{Cases, Changed, EditPolicy, Listing, Reading, RunMode, Selected, Selection};

const MANY_CASE_DIRS: u64 = 10_000;
const CASE_SCRIPT: &str = "single_case";
const NODE_SETUP: &str = "node_setup";

pub struct Prepared {
    pub number: RoundNumber,
    pub config: Config,
    listing: Box<dyn Listing>,
    case_script: Option<Script>,
    node_setup: Option<Script>,
    ledger: Ledger,
    chosen: Option<Chosen>,
    pub(super) order: Order,
    pub(super) stale_folders: StaleFolders,
    /// Whether a round is needed. With no case to run, one is still due to record an edit or to run
    /// `final.sh`.
    pub is_due: bool,
    pub is_open: bool,
    /// Set for a table, whose ids must not collide with those of pushed cases.
    reservation: Option<Reservation>,
}

impl Prepared {
    /// Reads the cases, applies the edits and the selection, and orders what is left. Nothing of
    /// the `latest` round may still be alive.
    pub fn new(
        farm: &Farm,
        mut config: Config,
        latest: Option<&Round>,
        selection: &Selection,
        mode: RunMode,
    ) -> Result<Self> {
        let reading = Reading { farm, config: &config, latest, selection, only_looks: false };
        let (number, is_table) = (reading.next_round(), !config.workload.is_workflow());
        if selection.is_open && !is_table {
            bail!(Problem::takes_no_push("a workflow"));
        }
        let (Cases { listing, frozen, edits }, lines) = config.workload.read(reading)?;
        config.largest_asked = listing.largest_asked();
        lines.map(|table| lint::check(&farm.dir, &table, &config, mode)).transpose()?;
        let reservation = is_table.then(|| Reservation::of(&frozen));
        let ledger = Ledger::read(farm, frozen, |_, _| false)?;
        let script =
            |role, name: &Path| Script::find(&farm.dir, name, &farm.files_of(number).mended(role));
        let case_script = config.conventions.case_script.map(Path::new);
        let case_script = case_script.map(|name| script(CASE_SCRIPT, name)).transpose()?;
        let node_setup =
            config.node_setup.as_ref().map(|name| script(NODE_SETUP, name)).transpose()?;
        if let (None, Some(manager), Some(past)) =
            (latest, config.conventions.other_manager, ledger.workers().next())
        {
            let (ended, succeeded) =
                (count(past.imported.len(), "case"), ledger.counts().succeeded);
            info!(
                "{} has ended {ended}, of which {succeeded} succeeded and will not run again.",
                manager.name
            );
        }
        let mut this = Self {
            number,
            config,
            listing,
            case_script,
            node_setup,
            ledger,
            chosen: None,
            order: Order::default(),
            stale_folders: StaleFolders::default(),
            is_due: true,
            is_open: selection.is_open,
            reservation,
        };
        let has_new_command =
            latest.is_some_and(|round| command_of(&round.plan.config) != command_of(&this.config));

        let mut tried = this.apply(&edits, has_new_command, selection.on_edit)?;
        tried.extend(this.select(selection)?);
        if this.config.makes_case_dirs() {
            // The folder of a case that has never been tried holds only what the user has put there.
            tried.extend(stale_folders::reused_ids(farm, this.ledger.table()?, &edits.added)?);
            this.stale_folders = StaleFolders::of(farm, latest, tried, selection.on_edit)?;
        }
        let was_packed = latest.is_some_and(|it| it.plan.config.case_dirs == CaseDirs::Packed);
        if was_packed && this.config.case_dirs != CaseDirs::Packed {
            kept_folders::warn_if_unused(&this.ledger)?;
        }
        this.order =
            Order::of(&this.ledger, &Setbacks::of(&this.ledger), number, this.config.cutoff)?;

        this.order.limit_to(this.chosen.as_ref(), this.ledger.table()?);
        let sections = this.order.sections();
        if this.chosen.is_some() && sections.total() == 0 {
            bail!(Problem::new(
                "none of those cases is left to run",
                "to run some again, name them with --redo; --only brings withdrawn ones back"
            ));
        }
        if this.config.case_dirs == CaseDirs::InFarm && sections.never_tried > MANY_CASE_DIRS {
            let message =
                format!("{} will each get a directory", count(sections.never_tried, "case"));
            let help = "that many can use up a file quota; `case_dirs = false` in farm.toml makes none, \
                 and `case_dirs = \"packed\"` keeps them in a few archives";
            Problem::new(message, help).warn();
        }
        if sections.total() > 0 {
            this.listing.require_inputs(farm)?;
        }
        let is_edited = !edits.is_empty() || has_new_command;
        let final_is_due =
            farm.final_script().is_some() && !latest.is_some_and(Round::final_succeeded);
        this.is_due = sections.total() > 0 || is_edited || final_is_due || this.is_open;
        if this.is_due && !this.is_open && latest.map_or(Ok(false), Round::is_open)? {
            info!("The last round was open. Without --open, this one closes the farm.");
        }
        Ok(this)
    }

    /// See [`Listing::largest_request`].
    pub fn largest_request(&self, host: Host) -> Result<Request> {
        self.listing.largest_request(&self.ledger, host)
    }

    /// Whether any case may need more than the farm's settings say.
    pub fn has_requests(&self) -> bool {
        self.ledger.may_have_requests(&self.config)
    }

    /// Whether a job must be on one node or use all of its nodes, since cases ask for parts of one.
    /// Pushed requests count only if no case would keep the whole job.
    pub fn places_by_request(&self) -> Result<bool> {
        if self.config.has_room_requests() {
            return Ok(true);
        }
        if self.config.cpus_per_case.is_none() || !self.has_requests() {
            return Ok(false);
        }
        let table = self.ledger.table()?;
        let asks = |index| OwnRequest::of(table.get(index).command).asks_for_room();
        Ok(self.order.indices().any(asks))
    }

    /// The cases to run for which `capacity` is too little. If a retry has raised a case's request,
    /// that counts unless the jobs `may_grow` for it.
    pub fn misfits(&self, capacity: Capacity, may_grow: bool) -> Result<Option<Misfits>> {
        if !self.has_requests() {
            return Ok(None);
        }
        let table = self.ledger.table()?;
        let need = |index| {
            let case = table.get(index);
            let past =
                if may_grow { Past::default() } else { self.ledger.past(case.id, self.number) };
            (index, self.config.need_of(case.command, past))
        };
        Ok(Misfits::among(self.order.indices().map(need), capacity))
    }

    pub fn mean_runtime(&self) -> Option<Duration> {
        self.ledger.mean_runtime()
    }

    pub fn table(&self) -> Result<&Frozen> {
        self.ledger.table()
    }

    pub fn plan(&self, submission: Option<Submission>) -> Plan {
        let words = |script: &Option<Script>| script.iter().flat_map(|s| s.words.clone()).collect();
        Plan {
            case_script: words(&self.case_script),
            node_setup: words(&self.node_setup),
            created: Timestamp::now(),
            origin: self.number,
            config: self.config.clone(),
            chosen: self.chosen.clone(),
            goal: self.listing.goal(),
            sections: self.order.sections(),
            before: self.ledger.counts(),
            barren_rounds: 0,
            submission,
            inbox: Some(self.ledger.inbox()),
            is_open: self.is_open,
            capacity: None,
        }
    }

    pub fn store(&self, plan: &Plan, files: &RoundFiles) -> Result<()> {
        if let Some(reservation) = &self.reservation {
            reservation.make(&self.ledger.farm)?;
        }
        if let Some(copy) = files.copy_of(&self.config.workload) {
            files::replace(&copy, self.listing.text().as_bytes())?;
        }
        self.listing.store(files)?;
        for (role, script) in [(CASE_SCRIPT, &self.case_script), (NODE_SETUP, &self.node_setup)] {
            script.as_ref().map(|script| script.store(&files.mended(role))).transpose()?;
        }
        if let Some(past) =
            self.ledger.workers().next().filter(|_| self.number == RoundNumber::FIRST)
        {
            // What is to be done again must not count.
            let table = self.ledger.table()?;
            let counts = |(case, _): &_| {
                table.index_of(*case).is_none_or(|at| self.ledger.state(at) != State::NeverTried)
            };
            imported::store(past.imported.iter().copied().filter(counts), files)?;
        }
        self.stale_folders.store(files)?;
        self.ledger.table()?.write(&files.table())?;
        self.order.store(&self.ledger, plan, files)
    }

    /// Limits the round to the selected cases. Returns those to redo that had been tried.
    fn select(&mut self, selection: &Selection) -> Result<Vec<CaseId>> {
        let Some(Selected { only, afresh }) = self.listing.select(selection, &self.ledger)? else {
            return Ok(Vec::new());
        };
        let table = self.ledger.table()?;
        let id = |index: &usize| table.get(*index).id;
        let ids = only.iter().chain(&afresh).map(id);
        self.chosen = Some(Chosen::new(ids, selection.sample.is_some()));
        let ids = afresh.iter().map(id).collect();
        // A case that succeeded just as it was withdrawn has never counted as withdrawn.
        let redone = afresh.into_iter().filter(|at| self.ledger.state(*at) == State::Succeeded);
        self.ledger.reinstate(&Vec::from_iter(only.into_iter().chain(redone)))?;
        self.start_afresh(ids)
    }

    /// Reports the edits, and discounts the results that they have outdated. Returns those of the
    /// affected cases that had been tried.
    fn apply(
        &mut self,
        edits: &Edits,
        has_new_command: bool,
        on_edit: EditPolicy,
    ) -> Result<Vec<CaseId>> {
        let (mut file, table) = (self.config.workload.file().display(), self.ledger.table()?);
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
            if on_edit.about(&doubt)? == Changed::Rerun {
                // What was made from a task's old result is as stale as that result.
                let changed = succeeded.iter().filter_map(|id| table.index_of(*id));
                let dependents = self.listing.dependents(changed.collect());
                afresh.extend(dependents.into_iter().map(|task| table.get(task).id));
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
}

/// The `command` setting without the dots before its program, which depend on where the cases run.
fn command_of(config: &Config) -> Option<&str> {
    config.command.as_deref().map(|line| line.trim_start_matches('.'))
}
