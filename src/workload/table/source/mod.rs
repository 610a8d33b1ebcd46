//! The source of a table's cases. A job claims them from the round's list, which it shares with the
//! other jobs, or of which it has a part to itself.
//!
//! It keeps the lines of the cases that the job has won until they have ended. `claiming` has its
//! part in a claim, `arrivals` follows the inbox, `segments` finds the line at a place, and `leaving`
//! has all that the job does at its end.

mod arrivals;
mod claiming;
mod leaving;
mod segments;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use self::arrivals::Arrivals;
pub use self::arrivals::LOOK_INTERVAL;
use self::claiming::Ranges;
use self::leaving::{Account, Ending};
use self::segments::Segments;
use crate::background::Background;
use crate::case::{CaseId, Outcome, Stop};
use crate::executor::{Available, News, Source};
use crate::queue::spare_jobs;
use crate::request::command_of;
use crate::schedule::{
    ClaimRange, Event, ForecastInput, HolderWait, Host, HostId, ListEntry, Segment,
};
use crate::state::{Mark, Round, StopCheck, WorkerName};
use crate::store::journal::{self, Record};
use crate::time::Timestamp;
use crate::worker::{Assignment, Command};
use crate::workload::requests::Requests;

/// Tells `farm push` which case calls it. It holds the id, a colon, and a name for the attempt.
pub const CASE_VARIABLE: &str = "FARM_CASE";

pub struct TableSource<'a> {
    round: &'a Round,
    me: WorkerName,
    segments: Segments<'a>,
    arrivals: Arrivals,
    ranges: Ranges,
    /// The attempts that the job made at the cases of its own ranges, before it was requeued.
    earlier: HashMap<CaseId, Vec<Outcome>>,
    /// The cases that the job has won.
    held: HashMap<CaseId, Held>,
    account: Account,
    /// How many attempts the job has started.
    attempts: u64,
    stop_check: StopCheck<'a>,
    holder_wait: HolderWait,
    /// Whether the last claim found nothing, so that a slot is waiting for work.
    is_hungry: bool,
    /// Whether the last look at the inbox showed new cases, which may need more jobs.
    has_fresh_cases: bool,
    /// Whether this job has found that every case had started.
    has_pruned: bool,
    /// The calls to Slurm's controller that may still be under way.
    calls: Vec<Background<()>>,
    requests: Requests<'a>,
    /// Whether a case may ask for a part of a node, as far as the job has seen.
    has_mixed_sizes: bool,
}

struct Held {
    place: u64,
    entry: ListEntry,
    /// The end of its last attempt in this job, if it has had one.
    last: Option<Ending>,
}

/// Returns the attempts that a job made before it was requeued. One without an end was interrupted.
fn attempts_before(round: &Round, me: WorkerName) -> Result<HashMap<CaseId, Vec<Outcome>>> {
    let mut attempts = HashMap::<_, Vec<_>>::new();
    for name in round.files.worker_names()?.into_iter().filter(|name| name.task == me.task) {
        journal::read(&round.files.journal(name), 0, |record| match record {
            Record::Started(start) => {
                attempts.entry(start.case).or_default().push(Outcome::Interrupted)
            }
            Record::Ended(ended) => {
                let outcomes = attempts.entry(ended.start.case).or_default();
                outcomes.pop_if(|last| *last == Outcome::Interrupted);
                outcomes.push(ended.outcome);
            }
            _ => {}
        })?;
    }
    Ok(attempts)
}

pub fn offer(
    round: &Round,
    leader: WorkerName,
    hosts: &[Host],
    run: impl FnOnce(&mut dyn Source) -> Stop,
) -> Result<Stop> {
    let mut source = TableSource::new(round, leader, hosts)?;
    let stop = run(&mut source);
    source.close(&stop).map(|()| stop)
}

impl<'a> TableSource<'a> {
    pub fn new(round: &'a Round, me: WorkerName, hosts: &[Host]) -> Result<Self> {
        let requests = Requests::new(&round.plan, hosts);
        let ranges = Ranges::of(round, me, requests.capacity());
        let repeats_ranges = me.restart > 0 && matches!(ranges, Ranges::Own { .. });
        Ok(Self {
            round,
            me,
            earlier: if repeats_ranges { attempts_before(round, me)? } else { HashMap::new() },
            segments: Segments::of(round)?,
            arrivals: Arrivals::of(round),
            ranges,
            held: HashMap::new(),
            account: Account::new(),
            attempts: 0,
            stop_check: StopCheck::of_job(round, me.task),
            holder_wait: HolderWait::default(),
            is_hungry: false,
            has_fresh_cases: false,
            has_pruned: false,
            calls: Vec::new(),
            requests,
            has_mixed_sizes: round.plan.config.has_room_requests(),
        })
    }

    /// Does something with the round's queued jobs, while the cases go on.
    fn call_slurm(&mut self, call: fn(&Round) -> Result<()>) {
        let round = self.round.clone();
        self.calls.retain(|call| call.result_within(Duration::ZERO).is_none());
        self.calls.push(Background::start(move || {
            if let Err(error) = call(&round) {
                tracing::warn!("cannot adjust the pending jobs: {error:#}");
            }
        }));
    }

    /// Starts to cancel the pending jobs that would find no case left.
    fn prune(&mut self) {
        if !self.arrivals.is_open() && !std::mem::replace(&mut self.has_pruned, true) {
            self.call_slurm(spare_jobs::prune_once);
        }
    }

    /// Reads the inbox to its end, and puts the cases that have been pushed on offer.
    fn read_inbox(&mut self) -> Result<()> {
        let pushed = self.arrivals.read()?;
        if pushed.is_empty() {
            return Ok(());
        }
        (self.has_fresh_cases, self.holder_wait) = (true, HolderWait::default());
        match &mut self.ranges {
            Ranges::Shared(claims) => claims.expect_pushed(pushed.end),
            // Under `-1` each job would take them for its own. They wait for the next round.
            Ranges::Own { .. } if self.round.plan.submission.is_some() => {}
            Ranges::Own { ranges, .. } => {
                let [start, end] = [pushed.start, pushed.end].map(|it| Segment::Pushed.place(it));
                ranges.push_back(ClaimRange::of(start..end));
            }
        }
        Ok(())
    }

    /// Brings back the jobs that were held for lack of work, if the running ones have not taken all
    /// the new cases within a look or two.
    fn call_for_help(&mut self) -> Result<()> {
        if std::mem::take(&mut self.has_fresh_cases)
            && self.round.plan.rolling().is_some()
            && self.is_anything_owed()?
        {
            self.call_slurm(spare_jobs::restore_throttle);
        }
        Ok(())
    }

    fn is_anything_owed(&mut self) -> Result<bool> {
        match &mut self.ranges {
            Ranges::Shared(claims) => claims.is_anything_owed(),
            Ranges::Own { ranges, .. } => Ok(!ranges.is_empty()),
        }
    }
}

impl Source for TableSource<'_> {
    fn available(&mut self) -> Result<Available<'_>> {
        Ok(match self.stop_check.check() {
            Some(stop) => Available::Known(Event::Stop(stop)),
            None => Available::ToClaim(self),
        })
    }

    fn has_mixed_sizes(&self) -> bool {
        self.has_mixed_sizes
    }

    fn news(&mut self, now: Timestamp) -> Result<News> {
        if self.arrivals.take_turn(now) {
            self.call_for_help()?;
            if self.arrivals.is_lingering() && self.round.files.marked(Mark::Cancelled).is_some() {
                self.arrivals.close();
            }
            if self.arrivals.seems_to_have_more()? {
                self.read_inbox()?;
            }
        }
        Ok(self.arrivals.take_news(self.held.keys().copied(), now))
    }

    fn wake_at(&self) -> Option<Timestamp> {
        Some(self.arrivals.wake_at(self.is_hungry))
    }

    fn run_dry(&mut self, now: Timestamp) -> Result<Event> {
        if self.arrivals.lingers(now) {
            return Ok(Event::NothingYet);
        }
        Ok(if self.try_to_leave()? { Event::NothingLeft } else { Event::News })
    }

    fn forecast_input(&self, case: CaseId) -> ForecastInput<'_> {
        self.held[&case].entry.forecast_input()
    }

    fn stop_reason(&mut self) -> Option<Stop> {
        self.stop_check.drained()
    }

    fn start(&mut self, case: CaseId, _: HostId) -> Result<Assignment> {
        let ListEntry { ref line, past, .. } = self.held[&case].entry;
        let (request, line) = (self.requests.of_line(line, past), command_of(line));
        self.attempts += 1;
        self.arrivals.started_at = Timestamp::now();
        let attempt = format!("{case}:{}.{}.{}", self.round.number, self.me, self.attempts);
        let variables = vec![
            ("ID".into(), case.to_string()),
            ("COMM".into(), line.into()),
            (CASE_VARIABLE.into(), attempt),
        ];
        let command =
            Command::Line(self.round.plan.config.command.as_deref().unwrap_or(line).into());
        Ok(Assignment { past, ..Assignment::new(case, request, command, variables) })
    }

    fn ended(&mut self, case: CaseId, outcome: Outcome, runtime: Duration) -> Result<()> {
        let ending = self.account.ended(outcome, runtime);
        if outcome != Outcome::Succeeded
            && let Some(Held { entry, last, .. }) = self.held.get_mut(&case)
        {
            entry.past.add(outcome);
            entry.promise = self.requests.of_line(&entry.line, entry.past).promise;
            *last = Some(ending);
        }
        Ok(())
    }

    fn settle(&mut self, case: CaseId, outcome: Outcome) -> Result<Option<Event>> {
        // A case that is owed another attempt is held until the job ends, and then handed on.
        if outcome.is_result() || self.arrivals.is_withdrawn(case) {
            self.held.remove(&case);
        }
        Ok(None)
    }

    fn reconsider(&mut self) {
        if let Ranges::Shared(claims) = &mut self.ranges {
            claims.reconsider();
        }
    }

    fn release(&mut self, cases: &[CaseId]) -> Result<()> {
        let mut places = Vec::new();
        for case in cases {
            // The list knows nothing of this job's attempts, so a case that has had one is handed on.
            let is_as_listed = |it: &Held| it.last.is_none() || self.has_own_rules(it.place);
            if self.held.get(case).is_some_and(is_as_listed) {
                places.extend(self.held.remove(case).map(|held| held.place));
            }
        }
        match &mut self.ranges {
            Ranges::Own { .. } if places.is_empty() => {}
            Ranges::Own { ranges, .. } => ranges.push_front(ClaimRange::holding(places)),
            Ranges::Shared(claims) => {
                if !places.is_empty() {
                    claims.hand_back(places)?;
                }
                claims.release()?;
                if cases.is_empty() && claims.all_started()? {
                    self.prune();
                }
            }
        }
        Ok(())
    }
}
