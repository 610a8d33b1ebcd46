//! How many cases the scheduler alone can place, and hear the end of, in a second.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::case::{CaseId, Outcome};
use crate::report::Report;
use crate::request::Request;
use crate::schedule::{Action, Event, ForecastInput, Host, Rule, Scheduler, Ticket};
use crate::time::Timestamp;

const CASES: u64 = 2_000_000;
const HOSTS: usize = 100;
const SLOTS: u32 = 192;
const RUNTIME: Duration = Duration::from_secs(1);

pub fn measure(report: &mut Report) -> Result<()> {
    let best = |rule| (0..3).try_fold(0.0_f64, |best, _| rate(rule).map(|rate| rate.max(best)));
    report.at_least(1e6, best(Rule::Auto)?, "decisions a second, on 100 hosts of 192 slots");
    report.note(best(Rule::Off)?, "the same with no cutoff");
    Ok(())
}

fn rate(rule: Rule) -> Result<f64> {
    let mut now = Timestamp::default();
    let hosts = (0..HOSTS).map(|host| Host { remote: host > 0, ..Host::with_slots(SLOTS) });
    let deadline = Some(now + RUNTIME * 86_400);
    let mut scheduler = Scheduler::new(hosts.collect(), rule, now, deadline, 0);
    let ticket = |id| Ticket { tests_node: true, ..Ticket::new(CaseId(id), Request::ONE_CPU) };
    let (mut list, mut running, start) = (0..CASES, VecDeque::new(), Instant::now());
    loop {
        let event = match scheduler.next(now) {
            Some(Action::Claim(_)) if list.is_empty() => Event::NothingLeft,
            Some(Action::Claim(demand)) => {
                Event::Offered(list.by_ref().take(demand.at_most as usize).map(ticket).collect())
            }
            Some(Action::Describe(case)) => {
                scheduler.admit(ForecastInput::new(case, "./solve --size 512 0.25"), now);
                continue;
            }
            Some(Action::Start { case, .. }) => {
                running.push_back((now + RUNTIME, case));
                continue;
            }
            Some(Action::Release(cases)) if !cases.is_empty() => bail!("cases were handed back"),
            Some(Action::Finish(_)) => return Ok(CASES as f64 / start.elapsed().as_secs_f64()),
            Some(_) => continue,
            None => {
                let Some((end, case)) = running.pop_front() else { bail!("the scheduler hangs") };
                now = end;
                Event::Ended { case, outcome: Outcome::Succeeded, runtime: RUNTIME }
            }
        };
        scheduler.handle(event, now);
    }
}
