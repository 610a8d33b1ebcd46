//! The source of a table's cases. A job claims them from the round's list, which it shares with the
//! other jobs, or of which it has a part to itself.
//!
//! `executor::claim` makes each claim. This module gives it the ranges and the entries from
//! `store`, and keeps the lines of the cases that the job has won until they have ended.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use crate::background::Background;
use crate::case::{CaseId, Outcome, Stop};
use crate::executor::{Available, CaseList, Source};
use crate::queue::pruning;
use crate::request::Request;
use crate::schedule::{
    Candidate, ClaimRange, End, Event, ForecastInput, Found, HolderWait, Host, HostId, ListEntry,
    Ticket,
};
use crate::state::{Round, StopCheck, WorkerName};
use crate::store::claims::Claims;
use crate::store::journal::{self, Record};
use crate::store::list::List;
use crate::time::Timestamp;
use crate::worker::{Assignment, Command};

/// How long a job that has finished its cases stays for the controller to answer its pruning.
const PRUNING_PATIENCE: Duration = Duration::from_secs(10);

pub struct TableSource<'a> {
    round: &'a Round,
    list: List,
    ranges: Ranges,
    /// The cases of its own ranges that the job finished before it was requeued.
    finished: HashSet<CaseId>,
    /// The cases that the job has won, with their places in the list.
    held: HashMap<CaseId, (u64, ListEntry)>,
    stop_check: StopCheck<'a>,
    holder_wait: HolderWait,
    pruning: Option<Background<()>>,
    /// Every case has the same request.
    request: Request,
    /// The CPUs of a case that is to have a host to itself.
    widest_host: u32,
}

/// Where the job's unclaimed ranges are kept.
enum Ranges {
    /// In memory, for a local run or under `-1`. They are taken in order, so one refusal ends a claim.
    Own { ranges: VecDeque<ClaimRange>, refusal: Option<Stop> },
    /// In tokens, from which all the round's jobs claim.
    Shared(Box<Claims>),
}

impl Ranges {
    fn of(round: &Round, me: WorkerName) -> Self {
        let plan = &round.plan;
        if let Some(layout) = plan.layout() {
            return Self::Shared(Claims::new(round.files.claims(), layout, me.to_string()).into());
        }
        let mut own = plan.sections.ranges().to_vec();
        if let Some(share) = plan.submission.as_ref().and_then(|submission| submission.share) {
            let end = share * u64::from(me.task);
            let places = end.saturating_sub(share)..end.min(plan.sections.total());
            own = vec![places];
        }
        let ranges = own.into_iter().filter(|places| !places.is_empty()).map(ClaimRange::of);
        Self::Own { ranges: ranges.collect(), refusal: None }
    }
}

/// Returns the cases that a job finished before it was requeued.
fn finished_before(round: &Round, me: WorkerName) -> Result<HashSet<CaseId>> {
    let mut finished = HashSet::new();
    for name in round.files.worker_names()?.into_iter().filter(|name| name.task == me.task) {
        journal::read(&round.files.journal(name), 0, |record| match record {
            Record::Ended(ended) if ended.outcome != Outcome::Interrupted => {
                finished.insert(ended.start.case);
            }
            _ => {}
        })?;
    }
    Ok(finished)
}

pub fn offer(
    round: &Round,
    leader: WorkerName,
    hosts: &[Host],
    run: impl FnOnce(&mut dyn Source) -> Stop,
) -> Result<Stop> {
    let mut source = TableSource::new(round, leader, hosts)?;
    let stop = run(&mut source);
    source.close().map(|()| stop)
}

impl<'a> TableSource<'a> {
    pub fn new(round: &'a Round, me: WorkerName, hosts: &[Host]) -> Result<Self> {
        let ranges = Ranges::of(round, me);
        let repeats_ranges = me.restart > 0 && matches!(ranges, Ranges::Own { .. });
        Ok(Self {
            round,
            finished: if repeats_ranges { finished_before(round, me)? } else { HashSet::new() },
            list: List::open(&round.files.list())?,
            ranges,
            held: HashMap::new(),
            stop_check: StopCheck::of(round),
            holder_wait: HolderWait::default(),
            pruning: None,
            request: hosts[0].slot,
            widest_host: hosts.iter().map(|host| host.cpus).max().unwrap_or(1),
        })
    }

    pub fn close(self) -> Result<()> {
        let Ranges::Shared(mut claims) = self.ranges else { return Ok(()) };
        let released = claims.release();
        self.pruning.iter().for_each(|it| _ = it.result_within(PRUNING_PATIENCE));
        released
    }

    /// Starts to cancel the pending jobs, which would find no case left.
    fn prune(&mut self) {
        self.pruning.get_or_insert_with(|| {
            let round = self.round.clone();
            Background::start(move || {
                if let Err(error) = pruning::prune_once(&round) {
                    warn!("cannot prune the pending jobs: {error:#}");
                }
            })
        });
    }

    fn ticket(&self, case: CaseId, place: u64) -> Ticket {
        let sections = self.round.plan.sections;
        let [_, never_tried, _, apart, _] = sections.ranges();
        let cpus = if apart.contains(&place) { self.widest_host } else { self.request.cpus };
        Ticket {
            tries: self.round.plan.config.tries,
            // Giving up on a node makes sense only where other jobs can take the cases.
            tests_node: never_tried.contains(&place) && matches!(self.ranges, Ranges::Shared(_)),
            is_alone: apart.contains(&place) && place - apart.start < sections.alone,
            ..Ticket::new(case, Request { cpus, ..self.request })
        }
    }
}

impl CaseList for TableSource<'_> {
    fn next_range(&mut self, end: End) -> Result<Found> {
        let found = match &mut self.ranges {
            Ranges::Shared(claims) => claims.next_range(end)?,
            Ranges::Own { ranges, refusal } => {
                return Ok(match (refusal.take(), ranges.front().cloned()) {
                    (Some(refusal), _) => Found::NothingFits(refusal),
                    (_, Some(range)) => Found::Range(Candidate { range, ..Candidate::default() }),
                    _ => Found::NothingLeft,
                });
            }
        };
        match found {
            Found::NothingYet if self.holder_wait.is_over(Timestamp::now()) => {
                return Ok(Found::NothingLeft);
            }
            Found::Range(_) | Found::NothingYet => return Ok(found),
            Found::NothingLeft => self.prune(),
            Found::NothingFits(_) => {}
        }
        self.holder_wait = HolderWait::default();
        Ok(found)
    }

    fn read(&self, places: &[u64]) -> Result<Vec<ListEntry>> {
        self.list.read(places)
    }

    fn replace(&mut self, range: ClaimRange) -> Result<bool> {
        match &mut self.ranges {
            Ranges::Shared(claims) => return claims.replace(&range),
            Ranges::Own { ranges, .. } if range.is_empty() => _ = ranges.pop_front(),
            Ranges::Own { ranges, .. } => ranges[0] = range,
        }
        Ok(true)
    }

    fn pass(&mut self, stop: Stop) {
        match &mut self.ranges {
            Ranges::Shared(claims) => claims.pass(stop),
            Ranges::Own { refusal, .. } => *refusal = Some(stop),
        }
    }

    fn tickets(&mut self, places: Vec<u64>) -> Result<Vec<Ticket>> {
        self.holder_wait = HolderWait::default();
        let mut tickets = Vec::new();
        for (entry, place) in self.list.read(&places)?.into_iter().zip(places) {
            if !self.finished.contains(&entry.case) {
                tickets.push(self.ticket(entry.case, place));
                self.held.insert(entry.case, (place, entry));
            }
        }
        Ok(tickets)
    }
}

impl Source for TableSource<'_> {
    fn available(&mut self) -> Result<Available<'_>> {
        Ok(match self.stop_check.check() {
            Some(stop) => Available::Known(Event::Stop(stop)),
            None => Available::ToClaim(self),
        })
    }

    fn forecast_input(&self, case: CaseId) -> ForecastInput<'_> {
        self.held[&case].1.forecast_input()
    }

    fn stop_reason(&mut self) -> Option<Stop> {
        self.stop_check.drained()
    }

    fn start(&mut self, case: CaseId, _: HostId) -> Result<Assignment> {
        let line = &self.held[&case].1.line;
        let variables = vec![("ID".into(), case.to_string()), ("COMM".into(), line.clone())];
        let command = self.round.plan.config.command.as_ref().unwrap_or(line).clone();
        Ok(Assignment::new(case, self.request, Command::Line(command), variables))
    }

    fn settle(&mut self, case: CaseId, _: Outcome) -> Result<Option<Event>> {
        self.held.remove(&case);
        Ok(None)
    }

    fn reconsider(&mut self) {
        if let Ranges::Shared(claims) = &mut self.ranges {
            claims.reconsider();
        }
    }

    fn release(&mut self, cases: &[CaseId]) -> Result<()> {
        let places = Vec::from_iter(cases.iter().flat_map(|c| self.held.remove(c)).map(|it| it.0));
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
