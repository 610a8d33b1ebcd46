//! Feeds a job from its round's list: by claims, or from a share that is its own.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use crate::background::Background;
use crate::case::{CaseId, Outcome, Stop};
use crate::executor::Source;
use crate::queue::pruning;
use crate::request::Request;
use crate::schedule::{
    Choice, ClaimRange, Clues, Cutoff, Demand, Event, ForecastInput, HOLDER_PATIENCE, Host, HostId,
    ListEntry, Ticket, Urgency,
};
use crate::state::round::Round;
use crate::state::round_files::WorkerName;
use crate::state::stop_check::StopCheck;
use crate::store::claims::{Chooser, Claim, Claims};
use crate::store::journal::{self, Record};
use crate::store::list::List;
use crate::time::Timestamp;
use crate::worker::{Assignment, Command};

/// How long a job that has finished its cases stays for the controller to answer its pruning.
const PRUNING_PATIENCE: Duration = Duration::from_secs(10);

pub struct TableSource<'a> {
    round: &'a Round,
    list: List,
    places: Places,
    /// The offered cases, with their places in the list.
    held: HashMap<CaseId, (u64, ListEntry)>,
    offered: u64,
    stop_check: StopCheck<'a>,
    /// Every case has the same.
    request: Request,
    /// The CPUs of a case that is to have a host to itself.
    widest_host: u32,
}

pub enum Places {
    Own { shelves: VecDeque<ClaimRange>, finished: HashSet<CaseId> },
    Shared(Box<Sharing>),
}

pub struct Sharing {
    claims: Claims,
    unsure_since: Option<Timestamp>,
    pruning: Option<Background<()>>,
}

impl Places {
    pub fn of(round: &Round, me: WorkerName) -> Result<Self> {
        if let Some(layout) = round.plan.layout() {
            let claims = Claims::new(round.files.claims(), layout, me.to_string());
            return Ok(Self::Shared(Box::new(Sharing {
                claims,
                unsure_since: None,
                pruning: None,
            })));
        }
        let total = round.plan.sections.total();
        let Some(share) = round.plan.submission.as_ref().and_then(|submission| submission.share)
        else {
            return Self::own(round, me, &round.plan.sections.ranges());
        };
        let end = share * u64::from(me.task);
        let places = end.saturating_sub(share)..end.min(total);
        Self::own(round, me, &[places])
    }

    /// Leaves out what the job finished before it was requeued.
    fn own(round: &Round, me: WorkerName, places: &[Range<u64>]) -> Result<Self> {
        let mut finished = HashSet::new();
        let names = if me.restart > 0 { round.files.worker_names()? } else { Vec::new() };
        for name in names.into_iter().filter(|name| name.task == me.task) {
            journal::read(&round.files.journal(name), 0, |record| match record {
                Record::Ended(ended) if ended.outcome != Outcome::Interrupted => {
                    finished.insert(ended.start.case);
                }
                _ => {}
            })?;
        }
        let shelves =
            places.iter().filter(|places| !places.is_empty()).cloned().map(ClaimRange::of);
        Ok(Self::Own { shelves: shelves.collect(), finished })
    }
}

impl Sharing {
    /// Cancels the jobs that would only start to find nothing.
    fn prune(&mut self, round: &Round) {
        if self.pruning.is_none() && round.plan.submission.is_some() {
            let round = round.clone();
            self.pruning = Some(Background::start(move || {
                if let Err(error) = pruning::prune_once(&round) {
                    warn!("cannot prune the pending jobs: {error:#}");
                }
            }));
        }
    }

    fn claim(
        &mut self,
        round: &Round,
        want: Demand,
        chooser: &mut dyn Chooser,
    ) -> Result<Result<Vec<u64>, Event>> {
        let unsure_since = self.unsure_since.take();
        Ok(match self.claims.claim(want, chooser)? {
            Claim::Won(places) => Ok(places),
            Claim::NothingFits(refusal) => Err(Event::NothingFits(refusal)),
            Claim::AllStarted => {
                self.prune(round);
                Err(Event::NothingLeft)
            }
            Claim::Unsure => {
                let since = *self.unsure_since.insert(unsure_since.unwrap_or_else(Timestamp::now));
                let patient = Timestamp::now() - since < HOLDER_PATIENCE;
                Err(if patient { Event::NothingYet } else { Event::NothingLeft })
            }
        })
    }
}

impl<'a> TableSource<'a> {
    pub fn new(round: &'a Round, places: Places, hosts: &[Host]) -> Result<Self> {
        let list = List::open(&round.files.list())?;
        Ok(Self {
            round,
            list,
            places,
            held: HashMap::new(),
            offered: 0,
            stop_check: StopCheck::of(round),
            request: hosts[0].slot,
            widest_host: hosts.iter().map(|host| host.cpus).max().unwrap_or(1),
        })
    }

    pub fn close(mut self) -> Result<()> {
        match &mut self.places {
            Places::Shared(sharing) => {
                let released = sharing.claims.release();
                sharing.pruning.iter().for_each(|it| _ = it.result_within(PRUNING_PATIENCE));
                released
            }
            Places::Own { .. } => Ok(()),
        }
    }

    fn ticket(&self, case: CaseId, place: u64) -> Ticket {
        let [_, never_tried, _, apart, _] = self.round.plan.sections.ranges();
        Ticket {
            case,
            urgency: Urgency::by_place(self.offered),
            request: Request {
                cpus: if apart.contains(&place) { self.widest_host } else { self.request.cpus },
                ..self.request
            },
            tries: self.round.plan.config.tries,
            // Giving up makes sense only where other jobs can take the cases.
            tests_node: never_tried.contains(&place) && matches!(self.places, Places::Shared(_)),
            is_alone: apart.contains(&place)
                && place - apart.start < self.round.plan.sections.alone,
        }
    }
}

/// Lets the cutoff read the list.
struct Advice<'a> {
    cutoff: &'a mut Cutoff,
    list: &'a List,
}

impl Chooser for Advice<'_> {
    fn choose(&mut self, shelf: &ClaimRange, want: Demand) -> Result<Choice> {
        self.cutoff.choose(shelf, want, &|places| self.list.read(places), Timestamp::now())
    }

    fn lost_arranging(&mut self) {
        self.cutoff.lost_arranging(Timestamp::now());
    }
}

fn take_own(
    shelves: &mut VecDeque<ClaimRange>,
    want: Demand,
    chooser: &mut dyn Chooser,
) -> Result<Result<Vec<u64>, Event>> {
    while let Some(shelf) = shelves.front_mut() {
        match chooser.choose(shelf, want)? {
            Choice::Take(end, count) => {
                let places = shelf.places(end, count);
                *shelf = shelf.without(end, count);
                shelves.retain(|shelf| !shelf.is_empty());
                return Ok(Ok(places));
            }
            Choice::Arrange(arranged) => *shelf = arranged,
            Choice::Pass(refusal) => return Ok(Err(Event::NothingFits(refusal))),
        }
    }
    Ok(Err(Event::NothingLeft))
}

impl Clues for TableSource<'_> {
    fn forecast_input(&self, case: CaseId) -> ForecastInput<'_> {
        self.held[&case].1.forecast_input()
    }
}

impl Source for TableSource<'_> {
    fn claim(&mut self, want: Demand, cutoff: &mut Cutoff) -> Result<Event> {
        if let Some(stop) = self.stop_check.check() {
            return Ok(Event::Stop(stop));
        }
        let chooser = &mut Advice { cutoff, list: &self.list };
        let claimed = match &mut self.places {
            Places::Shared(sharing) => sharing.claim(self.round, want, chooser)?,
            Places::Own { shelves, .. } => take_own(shelves, want, chooser)?,
        };
        let places = match claimed {
            Ok(places) => places,
            Err(nothing) => return Ok(nothing),
        };
        let mut tickets = Vec::new();
        for (listed, place) in self.list.read(&places)?.into_iter().zip(places) {
            let case = listed.case;
            if !matches!(&self.places, Places::Own { finished, .. } if finished.contains(&case)) {
                self.held.insert(case, (place, listed));
                tickets.push(self.ticket(case, place));
                self.offered += 1;
            }
        }
        Ok(Event::Offered(tickets))
    }

    fn stop_reason(&mut self) -> Option<Stop> {
        self.stop_check.drained()
    }

    fn start(&mut self, case: CaseId, _: HostId) -> Result<Assignment> {
        let line = &self.held[&case].1.line;
        let variables = vec![("ID".into(), case.to_string()), ("COMM".into(), line.clone())];
        Ok(Assignment::new(
            case,
            self.request,
            Command::Line(self.round.plan.config.command.as_ref().unwrap_or(line).clone()),
            variables,
        ))
    }

    fn settle(&mut self, case: CaseId, _: Outcome) -> Result<Option<Event>> {
        self.held.remove(&case);
        Ok(None)
    }

    fn reconsider(&mut self) {
        if let Places::Shared(sharing) = &mut self.places {
            sharing.claims.reconsider();
        }
    }

    fn release(&mut self, cases: &[CaseId]) -> Result<()> {
        let places: Vec<_> =
            cases.iter().flat_map(|c| self.held.remove(c)).map(|held| held.0).collect();
        let places = Some(places).filter(|places| !places.is_empty());
        match &mut self.places {
            Places::Own { shelves, .. } => places
                .into_iter()
                .for_each(|places| shelves.push_front(ClaimRange::holding(places))),
            Places::Shared(sharing) => {
                places.map(|places| sharing.claims.hand_back(places)).transpose()?;
                sharing.claims.release()?;
                if cases.is_empty() && sharing.claims.all_started()? {
                    sharing.prune(self.round);
                }
            }
        }
        Ok(())
    }
}
