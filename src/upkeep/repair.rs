//! `farm repair`: works a lost file of `.farm/` out again from the user's own files. That is needed
//! only where its spare copy is gone too, or an older release made none.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::case::{CaseId, RoundNumber};
use crate::problem::Problem;
use crate::state::{Counts, Farm, Frozen, Plan, Round, Sections};
use crate::store::list::List;
use crate::store::{files, fresh, spare};
use crate::time::Timestamp;
use crate::workload::{self, Cases, load_config};

/// How many cases of a list to hold in memory at once.
const CHUNK: usize = 10_000;

/// Rebuilds the lost files that the next round needs, and returns their paths. The farm must have
/// no live job or local run.
pub fn rebuild(farm: &Farm) -> Result<Vec<PathBuf>> {
    let mut repair = Repair { farm, rebuilt: Vec::new() };
    farm.require_writable(&farm.rounds_dir())?;
    for number in farm.round_numbers()? {
        repair.round(number)?;
    }
    if let Some(latest) = Round::latest(farm)? {
        repair.repair_origin(&latest)?;
        repair.forget_goal_of_lost_model(&latest)?;
    }
    Ok(repair.rebuilt)
}

struct Repair<'a> {
    farm: &'a Farm,
    rebuilt: Vec<PathBuf>,
}

impl Repair<'_> {
    /// Opens a round. If its plan is lost, it gets that of a local run with the present settings.
    fn round(&mut self, number: RoundNumber) -> Result<Round> {
        let files = self.farm.files_of(number);
        if spare::is_lost(&files.plan()) {
            let origin = match self.number_before(number)? {
                Some(before) if files.looks_automatic() => self.round(before)?.plan.origin,
                _ => number,
            };
            let plan = Plan {
                created: Timestamp::now(),
                origin,
                config: load_config(&self.farm.dir, None)?,
                case_script: Vec::new(),
                node_setup: Vec::new(),
                chosen: None,
                goal: None,
                sections: Sections::default(),
                before: Counts::default(),
                barren_rounds: 0,
                submission: None,
                inbox: None,
                capacity: None,
                is_open: false,
            };
            self.store(number, &plan)?;
        }
        Round::open(self.farm, number)
    }

    fn number_before(&self, number: RoundNumber) -> Result<Option<RoundNumber>> {
        Ok(self.farm.round_numbers()?.into_iter().rfind(|other| *other < number))
    }

    /// Rebuilds the frozen table of `round`'s origin: the round that the user started.
    fn repair_origin(&mut self, round: &Round) -> Result<()> {
        let origin = self.round(round.plan.origin)?;
        if spare::is_lost(&origin.files.table()) {
            let before = self.number_before(origin.number)?;
            let before = before.map(|number| self.round(number)).transpose()?;
            if let Some(before) = &before {
                self.repair_origin(before)?;
            }
            rebuild_table(&origin, before.as_ref())?.write(&origin.files.table())?;
            spare::keep(&origin.files.table())?;
            self.rebuilt.push(origin.files.table());
        }
        Ok(())
    }

    /// Drops the round's goal if the copy of the model that it refers to is lost. The next round
    /// then plans as after an edit.
    fn forget_goal_of_lost_model(&mut self, round: &Round) -> Result<()> {
        if round.plan.goal.is_some() && round.workload_copy().is_some_and(|it| spare::is_lost(&it))
        {
            self.store(round.number, &Plan { goal: None, ..round.plan.clone() })?;
        }
        Ok(())
    }

    fn store(&mut self, number: RoundNumber, plan: &Plan) -> Result<()> {
        let path = self.farm.files_of(number).plan();
        files::create_folders(&path.with_file_name(""))?;
        plan.write(&path)?;
        spare::keep(&path)?;
        self.rebuilt.push(path);
        Ok(())
    }
}

/// Freezes the user's file again, as `origin` did. A result under the wrong id would be worse than
/// none, so the file must agree with all that the round still knows, and doubtful results are
/// dropped.
fn rebuild_table(origin: &Round, before: Option<&Round>) -> Result<Frozen> {
    let (config, table) = (&origin.plan.config, origin.files.table());
    if config.workload.grows() {
        bail!(Problem::new(
            format!("{} is lost, and a model's cannot be worked out again", table.display()),
            "restore it from a backup; or type `farm clean`, and the model runs from its start",
        ));
    }
    let (Cases { listing, mut frozen, edits }, _) =
        workload::present_cases(&origin.farm, config, before)?;
    let chosen = origin.plan.chosen.iter().flat_map(|chosen| chosen.ids());
    let mut in_doubt =
        Vec::from_iter(edits.changed.into_iter().chain(edits.reparented).chain(chosen));
    if before.is_some_and(|before| before.plan.config.command != config.command) {
        in_doubt.extend(frozen.iter().map(|case| case.id));
    }
    let places = in_doubt.iter().filter_map(|id| frozen.index_of(*id));
    let dependents = listing.dependents(places.collect());
    in_doubt.extend(dependents.into_iter().map(|index| frozen.get(index).id));
    let is_unedited = match origin.workload_copy() {
        Some(copy) => {
            let then = files::if_exists(fresh::read(&copy))?.unwrap_or_default();
            (!then.is_empty()).then(|| then == listing.text().as_bytes())
        }
        None => agrees_with_list(origin, &frozen, &mut in_doubt)?,
    };
    let (file, number) = (config.workload.file().display(), origin.number);
    match is_unedited {
        Some(true) => {}
        Some(false) => bail!(Problem::new(
            format!("{file} has been edited since round {number}, whose table is lost"),
            "undo the edit, type `farm repair`, and then make the edit again",
        )),
        None => require_older_listing(origin)?,
    }
    frozen.forget_results(&in_doubt, origin.number);
    Ok(frozen)
}

/// Refuses if the user's file was saved after the round began. This is the only check left when the
/// round has lost every copy to compare with.
fn require_older_listing(origin: &Round) -> Result<()> {
    let (file, began) = (origin.plan.config.workload.file(), origin.plan.created);
    if Timestamp::from(fresh::stamp(&origin.farm.dir.join(file))?.modified) > began {
        let (file, number) = (file.display(), origin.number);
        bail!(Problem::new(
            format!("{file} was saved after round {number}, which has lost every copy of it"),
            format!("make it as it was then, and type `touch -d '{began}' {file}; farm repair`"),
        ));
    }
    Ok(())
}

/// Whether every case in the round's list has the same line in `table`, or `None` if the list is
/// lost too. It adds those cases to `listed`.
fn agrees_with_list(
    origin: &Round,
    table: &Frozen,
    listed: &mut Vec<CaseId>,
) -> Result<Option<bool>> {
    let path = origin.files.list();
    if spare::is_lost(&path) || spare::is_lost(&path.with_extension("index")) {
        return Ok(None);
    }
    let list = List::open(&path)?;
    for places in Vec::from_iter(0..list.cases()?).chunks(CHUNK) {
        for case in list.read(places)? {
            if table.index_of(case.case).is_none_or(|at| table.get(at).command != case.line) {
                return Ok(Some(false));
            }
            listed.push(case.case);
        }
    }
    Ok(Some(true))
}
