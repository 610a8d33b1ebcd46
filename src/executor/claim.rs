//! Claims a batch of cases from a round's list, in three steps: read, decide, act.
//!
//! A [`CaseList`] reads and acts, and `schedule::choice` decides from what was read. Neither calls
//! the other. Real jobs and `farm simulate` both claim through [`claim`].

use anyhow::Result;

use crate::case::Stop;
use crate::schedule::{
    Choice, ClaimRange, Cutoff, Demand, Event, Found, ListEntry, Ticket, Unread,
};
use crate::time::Timestamp;

/// How many entries are in memory at once while a range is arranged, since lines can be long.
const ENTRIES_PER_READ: usize = 256;

/// One job's access to a list of cases, whose unclaimed places lie in ranges.
pub trait CaseList {
    /// Finds a range to claim from. It becomes the current one.
    fn next_range(&mut self, demand: Demand) -> Result<Found>;

    /// Returns the entries at these places, in the same order.
    fn read(&self, places: &[u64]) -> Result<Vec<ListEntry>>;

    /// Replaces the current range. Returns false if another job has changed it first.
    fn replace(&mut self, range: ClaimRange) -> Result<bool>;

    /// Leaves the current range to other jobs, since nothing in it fits this one.
    fn pass(&mut self, refusal: Stop);

    /// Returns the tickets for places that this job has won.
    fn tickets(&mut self, places: Vec<u64>) -> Result<Vec<Ticket>>;
}

/// Tries range after range until it has won some cases, and returns the answer for the scheduler.
pub fn claim(
    list: &mut dyn CaseList,
    cutoff: &mut Cutoff,
    demand: Demand,
    clock: impl Fn() -> Timestamp,
) -> Result<Event> {
    loop {
        // Read which cases are on offer.
        let mut candidate = match list.next_range(demand)? {
            Found::Range(candidate) => candidate,
            Found::NothingFits(refusal) => return Ok(Event::NothingFits(refusal)),
            Found::NothingYet => return Ok(Event::NothingYet),
            Found::NothingLeft => return Ok(Event::NothingLeft),
        };
        let range = candidate.range.clone();

        // Decide. The entries at an end of the range are read only if the choice depends on them.
        let choice = loop {
            match cutoff.choose(&candidate, demand, clock()) {
                Ok(choice) => break choice,
                Err(Unread(end, places)) => candidate.ends[end as usize] = list.read(&places)?,
            }
        };

        // Act.
        match choice {
            Choice::Take(end, count) => {
                if list.replace(range.without(end, count))? {
                    return Ok(Event::Offered(list.tickets(range.places(end, count))?));
                }
            }
            Choice::Arrange(places) => {
                let mut runtimes = Vec::new();
                for places in places.chunks(ENTRIES_PER_READ) {
                    runtimes.extend(list.read(places)?.iter().map(|it| cutoff.runtime_of(it)));
                }
                if !list.replace(cutoff.arrange(&range, runtimes))? {
                    cutoff.lost_arranging(clock());
                }
            }
            Choice::Pass(refusal) => list.pass(refusal),
        }
    }
}
