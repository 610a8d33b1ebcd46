//! Feeds a job from its round's list: by claims, or from a share that is its own.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::cancel;
use crate::case::{CaseId, Outcome, Stop};
use crate::executor::Source;
use crate::farm::round::{Mark, Round, WorkerName};
use crate::schedule::{Event, Needs, Runtimes, Ticket, Want};
use crate::slurm::JobId;
use crate::store::claims::{Claim, Claims, Lanes};
use crate::store::journal::{self, Record};
use crate::store::list::List;
use crate::store::runtimes::SharedRuntimes;
use crate::time::Timestamp;
use crate::worker::Assignment;

/// A living worker hands cases back within seconds. After this long, their holder is dead.
const HOLDER_PATIENCE: Duration = Duration::from_secs(6);
/// A job trades runtimes about this many times in its life.
const TRADES: u32 = 50;

pub struct Supply<'a> {
    round: &'a Round,
    list: List,
    places: Places,
    /// The offered cases: their place in the list, and their command.
    held: HashMap<CaseId, (u64, String)>,
    on_settle: &'a mut dyn FnMut(Outcome),
}

pub enum Places {
    Own { ranges: VecDeque<Range<u64>>, finished: HashSet<CaseId> },
    Shared(Box<Sharing>),
}

pub struct Sharing {
    claims: Claims,
    unsure_since: Option<Timestamp>,
    array: JobId,
    runtimes: SharedRuntimes,
    trade_interval: Duration,
    /// Unset where there is no deadline, and so no cutoff.
    trade_at: Option<Timestamp>,
}

impl Places {
    /// Leaves out what the job finished before it was requeued.
    pub fn own(round: &Round, me: WorkerName, places: Range<u64>) -> Result<Self> {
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
        Ok(Self::Own { ranges: [places].into_iter().filter(|p| !p.is_empty()).collect(), finished })
    }

    pub fn shared(
        round: &Round,
        me: WorkerName,
        lanes: Lanes,
        array: JobId,
        deadline: Option<Timestamp>,
    ) -> Self {
        let now = Timestamp::now();
        let me = me.to_string().replace('.', "_");
        Self::Shared(Box::new(Sharing {
            claims: Claims::new(round.files.claims(), lanes, me.clone()),
            unsure_since: None,
            array,
            runtimes: SharedRuntimes::new(round.files.runtimes(), me),
            trade_interval: (deadline.unwrap_or(now) - now) / TRADES,
            trade_at: deadline.map(|_| now),
        }))
    }
}

impl Sharing {
    /// Cancels the jobs that would only start to find nothing, unless another worker has.
    fn prune(&self, round: &Round) {
        if round.files.marked(Mark::Pruned).is_none()
            && let Err(error) = cancel::prune(round, self.array)
        {
            warn!("cannot prune the pending jobs: {error:#}");
        }
    }

    fn claim(&mut self, round: &Round, want: Want) -> Result<Result<Range<u64>, Event>> {
        let unsure_since = self.unsure_since.take();
        Ok(match self.claims.claim(want)? {
            Claim::Won(places) => Ok(places),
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

impl<'a> Supply<'a> {
    pub fn new(
        round: &'a Round,
        places: Places,
        on_settle: &'a mut dyn FnMut(Outcome),
    ) -> Result<Self> {
        let list = List::open(&round.files.list())?;
        Ok(Self { round, list, places, held: HashMap::new(), on_settle })
    }

    /// Leaves the job's runtimes for the jobs that start later.
    pub fn close(self, runtimes: &Runtimes) -> Result<()> {
        let Places::Shared(mut sharing) = self.places else { return Ok(()) };
        sharing.claims.release()?;
        sharing.runtimes.publish(runtimes)
    }

    fn ticket(&self, case: CaseId, place: u64) -> Ticket {
        let [never_tried, _, _, apart] = self.round.plan.sections.ranges();
        Ticket {
            case,
            needs: if apart.contains(&place) { Needs::WHOLE_HOST } else { Needs::ONE_SLOT },
            tries: self.round.plan.config.tries,
            // Giving up makes sense only where other jobs can take the cases.
            tests_node: never_tried.contains(&place) && matches!(self.places, Places::Shared(_)),
        }
    }
}

impl Source for Supply<'_> {
    fn claim(&mut self, want: Want) -> Result<Event> {
        if self.round.is_closed() {
            return Ok(Event::Stop(Stop::RoundClosed));
        }
        let places = match &mut self.places {
            Places::Shared(sharing) => match sharing.claim(self.round, want)? {
                Ok(places) => places,
                Err(nothing) => return Ok(nothing),
            },
            Places::Own { ranges, .. } => {
                let Some(Range { start, end }) = ranges.pop_front() else {
                    return Ok(Event::NothingLeft);
                };
                let middle = end.min(start + want.at_most);
                if middle < end {
                    ranges.push_front(middle..end);
                }
                start..middle
            }
        };
        let mut tickets = Vec::new();
        for ((case, command), place) in self.list.read(places.clone())?.into_iter().zip(places) {
            if !matches!(&self.places, Places::Own { finished, .. } if finished.contains(&case)) {
                self.held.insert(case, (place, command));
                tickets.push(self.ticket(case, place));
            }
        }
        Ok(Event::Offered(tickets))
    }

    fn assignment(&self, case: CaseId) -> Assignment {
        Assignment { case, command: self.held[&case].1.clone() }
    }

    fn settle(&mut self, case: CaseId, outcome: Outcome) {
        self.held.remove(&case);
        (self.on_settle)(outcome);
    }

    fn release(&mut self, cases: &[CaseId]) -> Result<()> {
        let mut places: Vec<_> =
            cases.iter().flat_map(|c| self.held.remove(c)).map(|held| held.0).collect();
        places.sort_unstable();
        let mut runs =
            places.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1);
        match &mut self.places {
            Places::Own { ranges, .. } => runs.rev().for_each(|run| ranges.push_front(run)),
            Places::Shared(sharing) => {
                runs.try_for_each(|run| sharing.claims.hand_back(run))?;
                sharing.claims.release()?;
                if cases.is_empty() && sharing.claims.all_started()? {
                    sharing.prune(self.round);
                }
            }
        }
        Ok(())
    }

    fn trade_runtimes(&mut self, own: &Runtimes, now: Timestamp) -> Option<Runtimes> {
        let Places::Shared(sharing) = &mut self.places else { return None };
        *sharing.trade_at.as_mut().filter(|at| now >= **at)? = now + sharing.trade_interval;
        let traded = sharing.runtimes.publish(own).and_then(|()| sharing.runtimes.gather());
        traded.inspect_err(|error| warn!("cannot share runtimes: {error:#}")).ok()
    }
}
