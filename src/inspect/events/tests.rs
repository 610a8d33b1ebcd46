use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use super::*;
use crate::case::{CaseId, Failure, Outcome, Stop};
use crate::state::{Frozen, Plan};
use crate::store::growth::{Growth, GrowthLog};
use crate::store::journal::{Ended, Record, Started};
use crate::time::Timestamp;
use crate::workload::load_config;

const FAILED: Outcome = Outcome::Failed(Failure::Exit(1));
const FIRST: WorkerName = WorkerName { task: 1, restart: 0, rank: 0 };

struct TestFarm {
    farm: Farm,
    _dir: TempDir,
}

impl TestFarm {
    fn with_tries(tries: u32) -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("farm.toml"), format!("tries = {tries}")).unwrap();
        fs::write(dir.path().join("table.dat"), "true").unwrap();
        let farm = Self { farm: Farm { dir: dir.path().into() }, _dir: dir };
        farm.start_round(1);
        farm
    }

    fn start_round(&self, number: u32) {
        let plan = Plan {
            inbox: None,
            is_open: false,
            capacity: None,
            created: Timestamp::now(),
            origin: RoundNumber::FIRST,
            config: load_config(&self.farm.dir, None).unwrap(),
            case_script: Vec::new(),
            node_setup: Vec::new(),
            chosen: None,
            goal: None,
            sections: Default::default(),
            before: Default::default(),
            barren_rounds: 0,
            submission: None,
        };
        let table = Frozen::empty(crate::state::Ids::Named, CaseId(1));
        Round::create(&self.farm, RoundNumber(number), plan, |files| table.write(&files.table()))
            .unwrap();
    }

    fn write(&self, round: u32, name: WorkerName, bytes: &[u8]) {
        fs::write(self.farm.files_of(RoundNumber(round)).journal(name), bytes).unwrap();
    }

    fn after(&self, event: Option<&Value>) -> Events {
        Events::after(&self.farm, event.map(|event| event["cursor"].as_str().unwrap())).unwrap()
    }
}

fn read(events: &mut Events) -> Vec<Value> {
    let mut all = Vec::new();
    let mut keep = |event: Event| {
        all.push(serde_json::to_value(event)?);
        Ok(())
    };
    events.read(&mut keep).unwrap();
    all
}

/// The round, id and state of each event, sorted.
fn gist(events: &[Value]) -> Vec<(u64, u64, bool)> {
    let number = |value: &Value| value.as_u64().unwrap();
    let gist = |it: &Value| (number(&it["round"]), number(&it["id"]), it["state"] == "succeeded");
    let mut all = Vec::from_iter(events.iter().map(gist));
    all.sort_unstable();
    all
}

fn attempt(case: u64, second: u64, outcome: Outcome) -> Vec<u8> {
    let at = Timestamp::default() + Duration::from_secs(second);
    let start = Started { case: CaseId(case), at, slot: 0, cpus: 1, output_from: 0 };
    let (cpu_micros, peak_memory_kib, output_to, stderr_tail) = Default::default();
    let ended = Ended { start, at, outcome, cpu_micros, peak_memory_kib, output_to, stderr_tail };
    [Record::Started(start), Record::Ended(ended)].map(|it| it.frame().unwrap()).concat()
}

fn closed() -> Vec<u8> {
    Record::Closed(Timestamp::default(), Stop::NoCaseLeft).frame().unwrap()
}

/// Makes up a round's journals, and adds the events that they must give to `expected`.
fn random_round(
    rng: &mut fastrand::Rng,
    round: u32,
    tries: u32,
    expected: &mut Vec<(u64, u64, bool)>,
) -> BTreeMap<WorkerName, Vec<u8>> {
    let (ranks, mut journals) = (rng.u32(1..4), BTreeMap::new());
    for task in 1..=3 {
        journals.extend((0..ranks).map(|rank| (WorkerName { task, restart: 0, rank }, Vec::new())));
    }
    for case in 1..=10 {
        let (task, mut last) = (rng.u32(1..=3), None);
        // A retry may go to any rank, or never come.
        for second in 0..rng.u64(1..=tries.into()) {
            let outcome =
                [FAILED, FAILED, FAILED, Outcome::Succeeded, Outcome::Interrupted][rng.usize(..5)];
            let name = WorkerName { task, restart: 0, rank: rng.u32(..ranks) };
            journals.get_mut(&name).unwrap().extend(attempt(case, second, outcome));
            last = (outcome != Outcome::Interrupted).then_some(outcome == Outcome::Succeeded);
            if outcome == Outcome::Succeeded {
                break;
            }
        }
        expected.extend(last.map(|has_succeeded| (round.into(), case, has_succeeded)));
    }
    // In the first round, some workers die.
    journals.values_mut().filter(|_| round > 1 || rng.bool()).for_each(|it| it.extend(closed()));
    journals
}

#[test]
fn a_reader_that_goes_on_from_any_event_gets_exactly_the_rest_while_the_journals_grow() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let tries = rng.u32(1..=3);
        let farm = TestFarm::with_tries(tries);
        let (mut follower, mut expected) = (farm.after(None), Vec::new());
        let (mut followed, mut piecemeal) = (Vec::new(), Vec::new());
        for round in 1..=2 {
            if round > 1 {
                farm.start_round(round);
            }
            let journals = random_round(&mut rng, round, tries, &mut expected);
            let mut sizes = BTreeMap::from_iter(journals.keys().map(|name| (*name, 0)));
            for step in 1..=6 {
                for (name, whole) in &journals {
                    let (before, size) = (sizes[name], sizes.get_mut(name).unwrap());
                    *size = if step < 6 {
                        whole.len().min(before + rng.usize(..80))
                    } else {
                        whole.len()
                    };
                    // Some of what is new may not show yet, although later bytes do.
                    let mut bytes = whole[..*size].to_vec();
                    if step < 6 && rng.bool() {
                        let from = rng.usize(before..=*size);
                        bytes[from..rng.usize(from..=*size)].fill(0);
                    }
                    farm.write(round, *name, &bytes);
                }
                followed.extend(read(&mut follower));
                // This driver dies at every step, with only some of its events handled.
                let new = read(&mut farm.after(piecemeal.last()));
                piecemeal.extend_from_slice(&new[..rng.usize(..=new.len())]);
            }
        }
        piecemeal.extend(read(&mut farm.after(piecemeal.last())));
        let at_once = read(&mut farm.after(None));
        for stream in [&followed, &piecemeal, &at_once] {
            assert_eq!(gist(stream), expected, "seed {seed}");
            for (index, event) in stream.iter().enumerate() {
                let rest = read(&mut farm.after(Some(event)));
                assert_eq!(gist(&rest), gist(&stream[index + 1..]), "seed {seed}, event {index}");
            }
        }
    }
}

#[test]
fn the_last_attempt_gives_the_event_even_if_it_is_read_first() {
    let farm = TestFarm::with_tries(2);
    farm.write(1, FIRST, &attempt(1, 9, Outcome::Failed(Failure::Exit(2))));
    farm.write(1, WorkerName { rank: 1, ..FIRST }, &attempt(1, 8, FAILED));
    let events = read(&mut farm.after(None));
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["exit_code"])), [2]);
}

#[test]
fn what_follows_lasting_damage_comes_once_the_worker_is_gone() {
    let farm = TestFarm::with_tries(1);
    farm.write(1, FIRST, &[attempt(1, 0, FAILED), vec![7; 50], attempt(2, 0, FAILED)].concat());
    let mut events = farm.after(None);
    assert_eq!(gist(&read(&mut events)), [(1, 1, false)]);
    events.gone = BTreeSet::from([(RoundNumber::FIRST, FIRST)]);
    let rest = read(&mut events);
    assert_eq!(gist(&rest), [(1, 2, false)]);
    assert!(read(&mut farm.after(rest.last())).is_empty());
}

#[test]
fn a_case_that_joins_a_live_farm_has_its_command() {
    let farm = TestFarm::with_tries(1);
    let mut events = farm.after(None);
    farm.write(1, FIRST, &attempt(1, 0, FAILED));
    assert_eq!(read(&mut events)[0]["command"], Value::Null);

    let mut log = GrowthLog::open(&farm.farm.files_of(RoundNumber::FIRST).table()).unwrap();
    log.append(&[Growth::Case(CaseId(2), "late ./solve".into())]).unwrap();
    farm.write(1, FIRST, &[attempt(1, 0, FAILED), attempt(2, 0, FAILED)].concat());
    assert_eq!(read(&mut events)[0]["command"], "./solve");
}

#[test]
fn the_cursors_of_a_finished_farm_of_many_jobs_are_short() {
    let farm = TestFarm::with_tries(2);
    for task in 1..=2000 {
        let journal = [attempt(task.into(), 0, Outcome::Succeeded), closed()].concat();
        farm.write(1, WorkerName { task, ..FIRST }, &journal);
    }
    let events = read(&mut farm.after(None));
    assert_eq!(events.len(), 2000);
    assert!(events.iter().all(|event| event["cursor"].as_str().unwrap().len() < 50));
}
