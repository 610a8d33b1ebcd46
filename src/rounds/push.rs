//! `farm push`: puts cases in the farm's inbox, and gives them their ids. `wake` then sees to it
//! that something runs them.

use std::collections::HashSet;
use std::iter;

use anyhow::{Result, bail};

use crate::case::{CaseId, RoundNumber};
use crate::config::{Config, JobScript};
use crate::machine::User;
use crate::problem::Problem;
use crate::queue::Activity;
use crate::request::{self, Capacity, Past};
use crate::slurm::{Options, Site};
use crate::state::{Farm, Frozen, Mark, Misfits, Round, Size};
use crate::store::inbox::{Body, IdRuns, Inbox, Key, Position, Push, digest};
use crate::submit::checks::room;
use crate::submit::{SbatchBuilder, fit};
use crate::wording::ranges;
use crate::workload::table::{MAX_CASES, Table};
use crate::workload::{self, load_config};

/// Makes a push harmless to repeat.
pub enum Identity {
    None,
    /// The user's `--key`.
    Named(String),
    /// A running case pushes. These are names for the case, and for this attempt at it.
    Case {
        case: String,
        attempt: String,
    },
}

#[derive(Default)]
pub struct Pushed {
    pub ids: IdRuns,
    /// False if the same push had been made before.
    pub is_new: bool,
    /// Each case that has a request, with what it needs of a job.
    pub needs: Vec<(CaseId, Capacity)>,
}

/// A farm that has been found to take pushes.
pub struct Pusher {
    pub farm: Farm,
    pub latest: Option<Round>,
    pub config: Config,
}

impl Pusher {
    pub fn of(farm: &Farm) -> Result<Self> {
        let latest = Round::latest(farm)?;
        let config = match &latest {
            Some(round) => round.plan.config.clone(),
            None => load_config(&farm.dir, None)?,
        };
        if config.workload.is_workflow() {
            bail!(Problem::takes_no_push("a workflow"));
        }
        if let Some(round) = &latest {
            let size = round.plan.submission.as_ref().map(|submission| submission.args.size);
            if size == Some(Size::OnePerCase) {
                bail!(Problem::takes_no_push("a farm with a job for each case (-1)"));
            }
            require_listening(round)?;
        }
        Ok(Self { farm: farm.clone(), latest, config })
    }

    pub fn push(&self, commands: &[&str], identity: &Identity) -> Result<Pushed> {
        if commands.is_empty() {
            return Ok(Pushed::default());
        }
        self.farm.create_records()?;
        let key = match identity {
            Identity::None => None,
            Identity::Named(name) => Some(Key::Named(name.clone())),
            Identity::Case { case, attempt } => Some(Key::OfCase {
                lines: digest([case.as_str()].into_iter().chain(commands.iter().copied())),
                attempt: digest([attempt.as_str()]),
            }),
        };
        let mut inbox = self.farm.inbox(Position::default());
        match key {
            Some(_) => _ = inbox.catch_up()?,
            None => inbox.skip_to_last()?,
        }
        let least_id = self.catch_up_with_table(&mut inbox)?;

        let mut pushed = Pushed::default();
        inbox.send(commands, |inbox| {
            if let Some(ids) = key.as_ref().and_then(|key| pushed_before(inbox, key)) {
                pushed = Pushed { ids, ..Pushed::default() };
                return Ok(key
                    .clone()
                    .filter(|it| matches!(it, Key::OfCase { .. }))
                    .map(Body::Repeat));
            }
            let first = inbox.next_id().max(least_id).0;
            let ids = IdRuns(Vec::from_iter(iter::once(first..first + commands.len() as u64)));
            pushed = self.newly_pushed(&ids, commands);
            self.message(
                inbox,
                Push { ids, round: self.round(), key: key.clone(), is_from_table: false },
            )
        })?;
        Ok(pushed)
    }

    /// Pushes the lines that have been added to the table since the latest round began.
    pub fn push_new_lines(&self) -> Result<Pushed> {
        let Some(round) = &self.latest else { bail!(Problem::nothing_submitted()) };
        self.farm.create_records()?;
        let _lock = self.farm.lock();
        loop {
            let cases = workload::present_cases(&self.farm, &self.config, Some(round))?.0;
            let (table, edits) = (&cases.frozen, &cases.edits);
            let added = HashSet::<_>::from_iter(&edits.added);
            let (ids, commands): (Vec<_>, Vec<_>) = table
                .iter()
                .filter(|it| added.contains(&it.id))
                .map(|it| (it.id, it.command))
                .unzip();
            let (mut pushed, mut is_outdated) = (Pushed::default(), false);
            self.farm.inbox(table.inbox()).send(&commands, |inbox| {
                let pushes = || inbox.messages().iter().filter_map(|message| message.push());
                let ids = match table.has_own_ids() {
                    true => IdRuns::from_iter(ids.iter().copied()),
                    // Other pushes may have taken the ids that the lines were to get.
                    false => {
                        let first = ids.first().map_or(0, |id| inbox.next_id().max(*id).0);
                        (first..).take(ids.len()).map(CaseId).collect()
                    }
                };
                is_outdated = pushes().any(|it| it.is_from_table || table.has_own_ids());
                if is_outdated || commands.is_empty() {
                    return Ok(None);
                }
                pushed = self.newly_pushed(&ids, &commands);
                self.message(
                    inbox,
                    Push { ids, round: self.round(), key: None, is_from_table: true },
                )
            })?;
            if is_outdated {
                continue;
            }
            let others = [edits.changed.as_slice(), &edits.removed].concat();
            if others.is_empty() {
                round.origin().mark(Mark::TableOffered, "")?;
            } else {
                let message =
                    format!("{}: changed or removed in the table", table.describe(&others));
                Problem::new(message, "that counts from the next round that you start").warn();
            }
            return Ok(pushed);
        }
    }

    /// Warns of the pushed cases that fit none of the farm's jobs.
    pub fn warn_of_misfits(&self, Pushed { needs, .. }: &Pushed) -> Result<()> {
        self.misfits("case", needs).map(|problem| problem.iter().for_each(Problem::warn))
    }

    /// Refuses commands that fit none of the farm's jobs.
    pub fn check(&self, commands: &[&str]) -> Result<()> {
        let numbers = (1..).take(commands.len()).map(CaseId).collect();
        match self.misfits("command", &self.newly_pushed(&numbers, commands).needs)? {
            Some(problem) => bail!(problem),
            None => Ok(()),
        }
    }

    /// Names the cases that fit none of the farm's jobs, by `noun` and their numbers.
    fn misfits(&self, noun: &str, needs: &[(CaseId, Capacity)]) -> Result<Option<Problem>> {
        if needs.is_empty() {
            return Ok(None);
        }
        let builder = match &self.latest {
            Some(round) if round.plan.submission.is_none() => None,
            Some(round) => Some(SbatchBuilder::frozen_in(round)?),
            None => {
                let script = JobScript::read(&self.farm.job_script())?;
                Some(SbatchBuilder::new(&self.farm, &self.config, script, Options::default()))
            }
        };
        let capacity = match (self.latest.as_ref().and_then(|it| it.plan.capacity), &builder) {
            (Some(capacity), _) => capacity,
            (None, Some(builder)) => room::capacity(&Site::ask(), builder, &self.config, None)?,
            (None, None) => return Ok(None),
        };
        Ok(Misfits::among(needs.iter().map(|it| it.1).enumerate(), capacity).map(|misfits| {
            let ids = ranges(misfits.cases.iter().map(|index| needs[*index].0.0));
            let names = format!("{noun}{} {ids}", if misfits.cases.len() == 1 { "" } else { "s" });
            let options = builder.as_ref().map(|builder| &builder.options);
            fit::problem_of(&names, &misfits, &self.config, options)
        }))
    }

    fn newly_pushed(&self, ids: &IdRuns, commands: &[&str]) -> Pushed {
        let asking = ids.iter().zip(commands).filter(|(_, line)| request::split(line).1.is_some());
        let needs = asking.map(|(id, line)| (id, self.config.need_of(line, Past::default())));
        Pushed { ids: ids.clone(), is_new: true, needs: needs.collect() }
    }

    /// Moves on to where the round's table has got, in case the inbox has lost files. Returns the
    /// first id that no line of the table has.
    fn catch_up_with_table(&self, inbox: &mut Inbox) -> Result<CaseId> {
        if let Some(round) = &self.latest {
            let header = Frozen::read_header(&round.origin().table())?;
            inbox.skip_to(header.inbox);
            return Ok(header.next_id);
        }
        inbox.catch_up()?;
        match inbox.position().cases > 0 || Table::is_blank(&self.farm.dir)? {
            true => Ok(CaseId(1)),
            false => Ok(workload::unrecorded_cases(&self.farm)?.next_id()),
        }
    }

    fn round(&self) -> RoundNumber {
        self.latest.as_ref().map_or(RoundNumber::FIRST, |round| round.number)
    }

    fn message(&self, inbox: &Inbox, push: Push) -> Result<Option<Body>> {
        if inbox.position().cases + push.ids.len() > MAX_CASES as u64 {
            bail!(Problem::new(
                format!(
                    "this farm would have more than {MAX_CASES} pushed cases, which is the limit"
                ),
                "go on in a new farm, or do several computations in each line",
            ));
        }
        Ok(Some(Body::Push(push)))
    }
}

/// Refuses to write to the inbox of a live round that is another user's, or that does not read it.
pub fn require_listening(round: &Round) -> Result<()> {
    let is_own = round.plan.submission.as_ref().is_some_and(|it| User(it.uid) == User::me());
    if is_own && round.plan.inbox.is_some() {
        return Ok(());
    }
    let activity = Activity::of(&round.farm)?;
    activity.require_own()?;
    if round.plan.inbox.is_none() && !activity.is_over() {
        bail!(Problem::new(
            format!("round {} was started by an older farm, so nothing was changed", round.number),
            "wait for the next round, or type `farm drain`, `farm wait` and `farm resubmit N -auto`",
        ));
    }
    Ok(())
}

/// The ids that an earlier push with this key got. A case may push the same lines several times on
/// purpose, so its second such push repeats only the second of an earlier attempt.
fn pushed_before(inbox: &Inbox, key: &Key) -> Option<IdRuns> {
    let has_key = |push: &&Push| match (push.key.as_ref(), key) {
        (Some(Key::OfCase { lines, .. }), Key::OfCase { lines: own, .. }) => lines == own,
        (other, key) => other == Some(key),
    };
    let is_of_this_attempt = |body: &&Body| match body {
        Body::Push(Push { key: Some(other), .. }) | Body::Repeat(other) => {
            other == key && matches!(key, Key::OfCase { .. })
        }
        _ => false,
    };
    let done = inbox.messages().iter().map(|it| &it.body).filter(is_of_this_attempt).count();
    let mut earlier = inbox.messages().iter().filter_map(|it| it.push()).filter(has_key);
    earlier.nth(done).map(|push| push.ids.clone())
}
