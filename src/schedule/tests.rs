//! Drives the scheduler through whole jobs on a virtual clock.

use proptest::prelude::*;

use super::*;
use crate::case::Failure;
use crate::request::Request;

const FAILED: Outcome = Outcome::Failed(Failure::Exit(1));

fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

fn at(time: f64) -> Timestamp {
    Timestamp::default() + seconds(time)
}

fn ticket(id: u64) -> Ticket {
    Ticket {
        urgency: Urgency::by_place(id),
        tests_node: true,
        ..Ticket::new(CaseId(id), Request::ONE_CPU)
    }
}

fn local(slots: &[u32]) -> Vec<Host> {
    slots.iter().map(|&slots| Host::with_slots(slots)).collect()
}

/// The scheduler's next action, after it has been told any line that it asks for.
fn next_given(
    scheduler: &mut Scheduler,
    line_of: fn(CaseId) -> &'static str,
    now: Timestamp,
) -> Option<Action> {
    loop {
        match scheduler.next(now)? {
            Action::Describe(case) => scheduler.admit(ForecastInput::new(case, line_of(case)), now),
            action => return Some(action),
        }
    }
}

fn next(scheduler: &mut Scheduler, now: Timestamp) -> Option<Action> {
    next_given(scheduler, |_| "", now)
}

struct Attempt {
    case: u64,
    host: usize,
    start: Timestamp,
    end: Timestamp,
}

struct Job {
    attempts: Vec<Attempt>,
    claims: usize,
    questions: usize,
    released: Vec<(Timestamp, usize)>,
    stop: Stop,
}

/// Runs a job alone on a list. `behave` gives the outcome and seconds of a case on a host.
fn run(
    scheduler: Scheduler,
    tickets: impl Iterator<Item = Ticket>,
    behave: impl Fn(u64, usize) -> (Outcome, f64),
) -> Job {
    run_until(None, scheduler, tickets, behave)
}

/// The same for a scheduler that may ask for its deadline, and is then told this one.
fn run_until(
    true_deadline: Option<Timestamp>,
    mut scheduler: Scheduler,
    tickets: impl Iterator<Item = Ticket>,
    behave: impl Fn(u64, usize) -> (Outcome, f64),
) -> Job {
    let mut list: VecDeque<Ticket> = tickets.collect();
    let all: HashMap<_, _> = list.iter().map(|ticket| (ticket.case, *ticket)).collect();
    let mut job =
        Job { attempts: vec![], claims: 0, questions: 0, released: vec![], stop: Stop::Signal };
    let (mut now, mut endings) = (at(0.0), Vec::new());
    loop {
        match next(&mut scheduler, now) {
            Some(Action::Claim(_)) if list.is_empty() => scheduler.handle(Event::NothingLeft, now),
            Some(Action::Claim(demand)) => {
                let count = list.len().min(demand.at_most as usize);
                let from = if demand.end == End::Far { list.len() - count } else { 0 };
                scheduler.handle(Event::Offered(list.drain(from..from + count).collect()), now);
                job.claims += 1;
            }
            Some(Action::Start { case, host, .. }) => {
                let (outcome, runtime) = behave(case.0, host.0);
                let (runtime, end) = (seconds(runtime), now + seconds(runtime));
                endings.push((end, Event::Ended { case, outcome, runtime }));
                job.attempts.push(Attempt { case: case.0, host: host.0, start: now, end });
            }
            Some(Action::Release(cases)) => {
                job.released.extend((!cases.is_empty()).then_some((now, cases.len())));
                cases.iter().rev().for_each(|case| list.push_front(all[case]));
            }
            Some(
                Action::Describe(_)
                | Action::Settle { .. }
                | Action::ExchangeStats
                | Action::Halt(_),
            ) => {}
            Some(Action::Finish(stop)) => return Job { stop, ..job },
            None if scheduler.take_doubt() => {
                job.questions += 1;
                scheduler.set_deadline(true_deadline, now);
            }
            None => {
                endings.sort_by_key(|(end, _)| std::cmp::Reverse(*end));
                let next_end = endings.last().map(|(end, _)| *end);
                now = next_end.into_iter().chain(scheduler.wake_at()).min().expect("a hang");
                if let Some((_, event)) = endings.pop_if(|(end, _)| *end == now) {
                    scheduler.handle(event, now);
                }
            }
        }
    }
}

#[test]
fn a_case_that_must_be_alone_waits_for_every_host_and_then_has_them_all() {
    let tickets = (0..9).map(|id| Ticket { is_alone: id == 4 || id == 5, ..ticket(id) });

    let job = run(plain(&[2, 1]), tickets, |id, _| (Outcome::Succeeded, 10.0 + id as f64));

    assert_eq!((job.attempts.len(), job.stop), (9, Stop::NoCaseLeft));
    for alone in job.attempts.iter().filter(|it| it.case == 4 || it.case == 5) {
        let overlaps = |other: &&Attempt| other.start < alone.end && alone.start < other.end;
        assert_eq!(job.attempts.iter().filter(overlaps).count(), 1, "case {}", alone.case);
    }
}

fn plain(slots: &[u32]) -> Scheduler {
    Scheduler::new(local(slots), Rule::Off, at(0.0), None, 0)
}

fn with_cutoff(deadline: f64) -> Scheduler {
    Scheduler::new(local(&[1]), Rule::Quantile(0.875), at(0.0), Some(at(deadline)), 0)
}

#[test]
fn short_cases_are_claimed_by_the_hundred() {
    let job = run(plain(&[1]), (1..=3000).map(ticket), |_, _| (Outcome::Succeeded, 0.01));
    assert_eq!((job.attempts.len(), job.stop), (3000, Stop::NoCaseLeft));
    assert!((12..20).contains(&job.claims), "{} claims", job.claims);
}

#[test]
fn a_batch_that_overruns_is_handed_back_while_its_slow_case_runs() {
    let runtime = |case| if case == 200 { 3600.0 } else { 0.01 };
    let job = run(plain(&[1]), (1..=400).map(ticket), |c, _| (Outcome::Succeeded, runtime(c)));
    assert!(matches!(job.released[..], [(when, _)] if when < at(7.0)));
    assert_eq!(job.attempts.len(), 400);
}

#[test]
fn the_cutoff_starts_nothing_that_would_be_killed() {
    let job = run(with_cutoff(105.0), (1..=50).map(ticket), |_, _| (Outcome::Succeeded, 10.0));
    assert_eq!(job.attempts.len(), 10);
    assert!(matches!(job.stop, Stop::Cutoff { left, .. } if left == seconds(5.0)));
}

#[test]
fn a_job_asks_for_its_deadline_before_it_leaves_and_uses_the_time_that_it_has_gained() {
    for (true_deadline, cases, questions) in [(105.0, 10, 1), (205.0, 20, 2)] {
        let mut scheduler = with_cutoff(105.0);
        scheduler.expect_deadline_to_move();
        let (tickets, behave) = ((1..=50).map(ticket), |_, _| (Outcome::Succeeded, 10.0));
        let job = run_until(Some(at(true_deadline)), scheduler, tickets, behave);
        assert_eq!((job.attempts.len(), job.questions), (cases, questions));
    }
}

#[test]
fn a_job_that_wakes_up_past_its_deadline_starts_nothing_until_it_has_asked() {
    let mut scheduler = with_cutoff(60.0);
    scheduler.expect_deadline_to_move();
    scheduler.handle(Event::Ready(vec![ticket(1)]), at(100.0));
    assert_eq!(actions(&mut scheduler, 100.0), []);
    assert!(scheduler.take_doubt());

    scheduler.set_deadline(Some(at(600.0)), at(100.0));
    assert_eq!(actions(&mut scheduler, 100.0), [start(1)]);
}

/// What the scheduler does at that time, but for claims and exchanges, which find nothing.
fn actions(scheduler: &mut Scheduler, time: f64) -> Vec<Action> {
    let mut actions = Vec::new();
    while let Some(action) = next(scheduler, at(time)) {
        match action {
            Action::Claim(_) => scheduler.handle(Event::NothingLeft, at(time)),
            Action::ExchangeStats | Action::Settle { .. } => {}
            Action::Finish(_) => return actions.into_iter().chain([action]).collect(),
            _ => actions.push(action),
        }
    }
    actions
}

fn start(id: u64) -> Action {
    Action::Start { case: CaseId(id), host: HostId(0), gpus: Devices::default(), is_queued: false }
}

/// A job of 100 s and eight slots, whose tasks take 45 s. At 70 s, one runs and one is refused.
fn near_its_end() -> Scheduler {
    let mut scheduler = Scheduler::new(local(&[8]), Rule::Auto, at(0.0), Some(at(100.0)), 0);
    scheduler.expect_deadline_to_move();
    scheduler.handle(Event::Ready((1..=8).map(ticket).collect()), at(0.0));
    actions(&mut scheduler, 0.0);
    for id in 1..=8 {
        let (outcome, runtime) = (Outcome::Succeeded, seconds(45.0));
        scheduler.handle(Event::Ended { case: CaseId(id), outcome, runtime }, at(45.0));
    }
    scheduler.handle(Event::Ready(vec![ticket(9)]), at(50.0));
    assert_eq!(actions(&mut scheduler, 50.0), [start(9)]);
    scheduler.handle(Event::Ready(vec![ticket(10)]), at(70.0));
    assert_eq!(actions(&mut scheduler, 70.0), [Action::Release(vec![CaseId(10)])]);
    assert!(scheduler.take_doubt());
    scheduler
}

#[test]
fn a_node_is_released_only_once_its_deadline_is_confirmed() {
    let mut scheduler = near_its_end();
    scheduler.set_deadline(Some(at(100.0)), at(70.0));
    assert_eq!(actions(&mut scheduler, 70.0), [Action::Halt(Stop::Released { running: 1 })]);
}

/// Whether a job of 100 s and eight slots ends just after its first eight cases, which took 60 s.
/// Half of the farm's cases take that long, and the others a second.
fn ends_after_a_wave(has_later_jobs: bool, cases_left: u64) -> bool {
    let mut scheduler = Scheduler::new(local(&[8]), Rule::Auto, at(0.0), Some(at(100.0)), 0);
    if has_later_jobs {
        scheduler.expect_later_jobs();
    }
    let mut stats = RuntimeStats::default();
    [1.0, 60.0].repeat(50).into_iter().for_each(|it| stats.count(Seen::Finished(seconds(it))));
    scheduler.handle(Event::Learned(stats), at(0.0));
    scheduler.handle(Event::Ready((1..=16).map(ticket).collect()), at(0.0));
    scheduler.cutoff.cases_for_each_job = cases_left;
    assert_eq!(actions(&mut scheduler, 0.0), Vec::from_iter((1..=8).map(start)));
    assert_eq!(actions(&mut scheduler, 50.0), []);
    for id in 1..=8 {
        let (outcome, runtime) = (Outcome::Succeeded, seconds(60.0));
        scheduler.handle(Event::Ended { case: CaseId(id), outcome, runtime }, at(60.0));
    }
    let mut later = [60.0, 62.0].into_iter().flat_map(|time| actions(&mut scheduler, time));
    later.any(|action| matches!(action, Action::Halt(Stop::Released { .. })))
}

#[test]
fn a_node_ends_after_a_wave_of_long_cases_if_another_job_must_come_anyway() {
    assert!(ends_after_a_wave(true, 1000));
    assert!(!ends_after_a_wave(true, 4));
    assert!(!ends_after_a_wave(false, 1000));
}

#[test]
fn a_task_that_was_refused_starts_when_the_limit_is_raised() {
    let mut scheduler = near_its_end();
    scheduler.set_deadline(Some(at(600.0)), at(70.0));
    assert_eq!(actions(&mut scheduler, 70.0), [start(10)]);
}

#[test]
fn a_suspension_is_no_part_of_what_a_job_tells_others_of_its_runtimes() {
    let mut scheduler = near_its_end();
    scheduler.skip(seconds(3600.0));
    assert_eq!(scheduler.stats(at(3670.0)).unfinished.quantile(1.0).as_secs(), 20);
}

#[test]
fn the_cutoff_waits_for_eight_runtimes() {
    let job = run(with_cutoff(35.0), (1..=50).map(ticket), |_, _| (Outcome::Succeeded, 10.0));
    assert_eq!(job.attempts.len(), 8);
}

#[test]
fn a_fresh_job_tries_a_case_however_long_others_took() {
    let (mut scheduler, mut others) = (with_cutoff(60.0), RuntimeStats::default());
    (0..8).for_each(|_| others.finished.record(seconds(1000.0)));
    scheduler.handle(Event::Learned(others), at(0.0));
    let job = run(scheduler, (1..=50).map(ticket), |_, _| (Outcome::Succeeded, 1.0));
    assert_eq!(job.attempts.len(), 1);
}

#[test]
fn of_cases_that_are_the_jobs_own_those_that_fit_pass_one_that_does_not() {
    let line_of = |case: CaseId| ["sleep 5", "sleep 50"][case.0 as usize % 2];
    let mut history = History::default();
    (10..40).for_each(|id| history.record(CaseId(id), seconds([5.0, 50.0][id as usize % 2])));
    let stats = history.stats(&history.sampled().map(|case| (case, line_of(case))).collect(), &[]);
    let mut scheduler = Scheduler::new(local(&[1]), Rule::Auto, at(0.0), Some(at(60.0)), 0);
    scheduler.handle(Event::Learned(stats), at(0.0));
    scheduler.handle(Event::Ready([1, 3, 4].map(ticket).into()), at(0.0));

    let mut after = |event, time| {
        scheduler.handle(event, at(time));
        let actions = std::iter::from_fn(|| next_given(&mut scheduler, line_of, at(time)));
        actions
            .filter(|action| matches!(action, Action::Start { .. } | Action::Release(_)))
            .collect::<Vec<_>>()
    };
    assert_eq!(after(Event::NothingYet, 0.0), [start(1)]);
    let ended =
        Event::Ended { case: CaseId(1), outcome: Outcome::Succeeded, runtime: seconds(50.0) };
    assert_eq!(after(ended, 50.0), [start(4), Action::Release(vec![CaseId(3)])]);
}

#[test]
fn a_failing_case_uses_all_its_tries() {
    let tickets = (1..=2).map(|id| Ticket { tries: 3, ..ticket(id) });
    let outcome = |case| if case == 1 { FAILED } else { Outcome::Succeeded };
    let job = run(plain(&[1]), tickets, |case, _| (outcome(case), 1.0));
    assert_eq!(Vec::from_iter(job.attempts.iter().map(|attempt| attempt.case)), [1, 1, 1, 2]);
}

#[test]
fn a_job_on_which_everything_fails_gives_up() {
    let job = run(plain(&[1]), (1..=1000).map(ticket), |_, _| (FAILED, 0.01));
    assert_eq!((job.attempts.len(), job.stop), (16, Stop::FailingAtOnce));
}

#[test]
fn cases_that_take_the_blame_themselves_do_not_stop_a_job() {
    let outcome = Outcome::Failed(Failure::Exit(117));
    let job = run(plain(&[1]), (1..=100).map(ticket), |_, _| (outcome, 0.01));
    assert_eq!((job.attempts.len(), job.stop), (100, Stop::NoCaseLeft));
}

#[test]
fn bad_lines_at_the_top_do_not_stop_a_job() {
    let outcome = |case| if case <= 100 { FAILED } else { Outcome::Succeeded };
    let job = run(plain(&[2]), (1..=1000).map(ticket), |case, _| (outcome(case), 0.01));
    assert_eq!((job.attempts.len(), job.stop), (1000, Stop::NoCaseLeft));
}

#[test]
fn a_broken_host_is_left_out_and_the_others_go_on() {
    let behave = |_, host| if host == 1 { (FAILED, 0.01) } else { (Outcome::Succeeded, 60.0) };
    let job = run(plain(&[2, 2]), (1..=200).map(ticket), behave);
    assert!(job.attempts.iter().filter(|attempt| attempt.host == 1).count() < 20);
    assert_eq!((job.attempts.len(), job.stop), (200, Stop::NoCaseLeft));
}

#[test]
fn a_remote_host_has_short_cases_queued_until_it_returns_one() {
    let mut scheduler = Scheduler::new(
        vec![Host { remote: true, ..Host::with_slots(1) }],
        Rule::Off,
        at(0.0),
        None,
        0,
    );
    let mut starts_after = |event| {
        scheduler.handle(event, at(0.0));
        let actions = std::iter::from_fn(|| next(&mut scheduler, at(0.0)));
        actions.filter(|action| matches!(action, Action::Start { .. })).count()
    };
    let (outcome, runtime) = (Outcome::Succeeded, seconds(1.0));
    assert_eq!(starts_after(Event::Offered((1..=9).map(ticket).collect())), 1);
    assert_eq!(starts_after(Event::Ended { case: CaseId(1), outcome, runtime }), 2);
    assert_eq!(starts_after(Event::Returned(CaseId(3))), 0);
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn each_case_runs_once_and_no_host_is_overfilled(
        slots in prop::collection::vec(1..5u32, 1..4),
        cases in prop::collection::vec((0.001..8.0f64, prop::bool::weighted(0.1)), 0..60),
    ) {
        let request = |id: u64| if cases[id as usize].1 { Request { cpus: slots[0], ..Request::ONE_CPU } } else { Request::ONE_CPU };
        let tickets = (0..cases.len() as u64).map(|id| Ticket { room: request(id).into(), ..ticket(id) });
        let job = run(plain(&slots), tickets, |id, _| (Outcome::Succeeded, cases[id as usize].0));

        let mut ran: Vec<_> = job.attempts.iter().map(|attempt| attempt.case).collect();
        ran.sort_unstable();
        prop_assert_eq!(ran, Vec::from_iter(0..cases.len() as u64));
        for one in &job.attempts {
            let beside = |other: &&Attempt| other.host == one.host && (other.start..other.end).contains(&one.start);
            let width = |other: &Attempt| if cases[other.case as usize].1 { slots[0] } else { 1 };
            prop_assert!(job.attempts.iter().filter(beside).map(width).sum::<u32>() <= slots[one.host]);
        }
    }
}
