use super::*;
use crate::case::Outcome;
use crate::state::{Farm, Plan, Size, Submission, SubmitArgs, WorkerName};
use crate::store::journal::{Ended, Journal, Opened, Record, Started};
use crate::time::Timestamp;
use crate::workload::load_config;
use crate::workload::table::Table;
use crate::workload::table::listing::freeze;

/// Twelve cases that take a second for each of their 2 to 6 epochs, and two far longer ones.
const EPOCHS: [u64; 14] = [2, 4, 6, 2, 4, 6, 2, 4, 6, 2, 4, 6, 900, 1000];
const LONG: usize = 12;

/// A farm whose rounds each ask for one job of ten minutes.
struct Story {
    dir: tempfile::TempDir,
    rounds: Vec<Round>,
    least_time: Option<Duration>,
}

impl Story {
    fn new() -> Self {
        Self { dir: tempfile::tempdir().unwrap(), rounds: Vec::new(), least_time: None }
    }

    fn with_time_min(minutes: u64) -> Self {
        Self { least_time: Some(Duration::from_secs(60 * minutes)), ..Self::new() }
    }

    fn farm(&self) -> Farm {
        Farm { dir: self.dir.path().into() }
    }

    /// Adds a round whose job has so many `minutes`, and starts the cases at these places together.
    fn job_of(&mut self, minutes: u64, places: impl IntoIterator<Item = usize>) {
        let number = RoundNumber(self.rounds.len() as u32 + 1);
        let (round, _) = Round::create(&self.farm(), number, self.plan(), |_| Ok(())).unwrap();
        let (name, limit) = (WorkerName::default(), Duration::from_secs(60 * minutes));
        time_limits::note(&round, name, TimeLimit::Limited(limit)).unwrap();

        let (began, stop) = (Timestamp::default(), Stop::TimeLimit);
        let mut journal = Journal::create(round.files.journal(name)).unwrap();
        let mut note = |record| journal.append(&record).unwrap();
        note(Record::Opened(Opened { deadline: Some(began + limit), ..Opened::default() }));
        note(Record::Halting(began + limit, stop.clone()));
        for place in places {
            let (case, needed) = (CaseId(place as u64 + 1), Duration::from_secs(EPOCHS[place]));
            note(Record::Ended(Ended {
                start: Started { case, at: began, slot: 0, cpus: 1, output_from: 0 },
                at: began + needed.min(limit),
                outcome: if needed < limit { Outcome::Succeeded } else { Outcome::Interrupted },
                cpu_micros: 0,
                peak_memory_kib: 0,
                output_to: 0,
                stderr_tail: String::new(),
            }));
        }
        note(Record::Closed(began + limit, stop));
        self.rounds.push(round);
    }

    fn plan(&self) -> Plan {
        let submission = Submission {
            args: SubmitArgs {
                size: Size::Count(1),
                auto: true,
                rounds: None,
                sbatch_args: vec![],
            },
            jobs: 1,
            successors: None,
            share: None,
            shape: Vec::new(),
            time_limit: Some(Duration::from_secs(600)),
            largest_array: None,
            site_rules: Default::default(),
            mpi_executor: None,
            uid: 0,
            tag: String::new(),
            least_time: self.least_time,
            more: Vec::new(),
            ceiling: None,
        };
        Plan {
            created: Timestamp::default(),
            origin: RoundNumber::FIRST,
            config: load_config(self.dir.path(), None).unwrap(),
            case_script: Vec::new(),
            node_setup: Vec::new(),
            chosen: None,
            goal: None,
            sections: Default::default(),
            before: Default::default(),
            barren_rounds: 0,
            submission: Some(submission),
            inbox: None,
            is_open: false,
            capacity: None,
        }
    }

    /// The places of the cases that `-auto` gives up on, and what `status` says.
    fn stuck(&self) -> (Vec<usize>, String) {
        let lines = EPOCHS.map(|epochs| format!("train --epochs {epochs}\n")).concat();
        let table = Table::parse(lines, None, None).unwrap();
        let (frozen, _) = freeze(&table, None, RoundNumber::FIRST);
        let ledger = Ledger::read(&self.farm(), frozen, |_, _| false).unwrap();
        let (mut setbacks, latest) = (Setbacks::of(&ledger), self.rounds.last().unwrap());
        setbacks.foresee(&ledger, latest.number).unwrap();
        let given_up =
            (0..EPOCHS.len()).filter(|at| setbacks.is_set_aside(*at, RoundNumber::FIRST));
        (given_up.collect(), setbacks.explain(&ledger, Some(latest)).unwrap().join("\n"))
    }
}

#[test]
fn a_case_that_only_a_lowered_limit_cut_off_gets_another_round() {
    let mut story = Story::new();
    for minutes in [1, 2] {
        story.job_of(minutes, [LONG]);
        let (given_up, said) = story.stuck();
        assert!(given_up.is_empty(), "{said}");
        assert!(
            said.contains(&format!("too long for the time limit of 0:0{minutes}:00")),
            "{said}"
        );
    }

    story.job_of(10, [LONG]);
    assert_eq!(story.stuck().0, [LONG]);
}

#[test]
fn where_every_job_is_cut_to_the_same_limit_a_case_is_given_up_at_its_second_try() {
    let mut story = Story::new();
    story.job_of(1, [LONG]);
    story.job_of(1, [LONG]);
    assert_eq!(story.stuck().0, [LONG]);
}

#[test]
fn cases_of_seconds_are_no_ground_to_call_one_too_long_for_ten_minutes() {
    let mut story = Story::new();
    story.job_of(10, 0..LONG);
    assert_eq!(story.stuck(), (vec![], String::new()));

    story.job_of(10, [LONG]);
    let (given_up, said) = story.stuck();
    assert_eq!(given_up, [LONG, LONG + 1]);
    assert!(said.contains("14") && said.contains("not started, and likely too long"), "{said}");
}

#[test]
fn jobs_that_time_min_shortened_make_no_case_too_long_however_many_there_are() {
    let mut story = Story::with_time_min(1);
    story.job_of(1, 0..LONG);
    for minutes in [1, 1, 1, 9, 9] {
        story.job_of(minutes, [LONG]);
        assert_eq!(story.stuck(), (vec![], String::new()));
    }

    story.job_of(10, [LONG]);
    assert_eq!(story.stuck().0, [LONG, LONG + 1]);
}

#[test]
fn a_limit_below_time_min_was_lowered_by_something_else() {
    let mut story = Story::with_time_min(5);
    story.job_of(1, [LONG]);
    story.job_of(1, [LONG]);
    assert_eq!(story.stuck().0, [LONG]);
}

#[test]
fn a_job_has_its_full_time_unless_its_limit_is_lower_than_was_asked() {
    let mut story = Story::new();
    story.job_of(10, []);
    let (round, worker) = (&story.rounds[0], WorkerName::default());
    let minutes = |minutes: u64| TimeLimit::Limited(Duration::from_secs(60 * minutes));
    for (limit, is_full) in [
        (minutes(9), false),
        (minutes(10), true),
        (minutes(11), true),
        (TimeLimit::Unlimited, true),
    ] {
        time_limits::note(round, worker, limit).unwrap();
        assert_eq!(time_limits::is_full(round, worker), is_full, "{limit}");
    }
}
