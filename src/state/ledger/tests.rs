use std::fs;

use proptest::prelude::*;

use super::fold::Fold;
use super::*;
use crate::case::{Failure, Outcome};
use crate::store::journal::{Ended, Record, Started};
use crate::workload::table::Table;
use crate::workload::table::listing::freeze;

fn ended(start: Started, at: Timestamp, outcome: Outcome) -> Record {
    let (cpu_micros, peak_memory_kib, output_to, stderr_tail) = Default::default();
    Record::Ended(Ended { start, at, outcome, cpu_micros, peak_memory_kib, output_to, stderr_tail })
}

fn record((step, (case, kind)): (usize, (u64, usize))) -> Vec<u8> {
    let at = Timestamp::default() + Duration::from_secs(step as u64);
    let start = Started { case: CaseId(case), at, slot: 0, cpus: 1, output_from: 0 };
    let outcomes = [Outcome::Succeeded, Outcome::Failed(Failure::Exit(1)), Outcome::Interrupted];
    let record = outcomes.get(kind).map_or(Record::Started(start), |it| ended(start, at, *it));
    record.frame().unwrap()
}

#[test]
fn a_long_failure_counts_as_a_runtime_until_its_case_succeeds() {
    let dir = tempfile::tempdir().unwrap();
    let farm = Farm { dir: dir.path().into() };
    let frame = |(case, outcome, seconds)| {
        let at = Timestamp::default();
        let start = Started { case: CaseId(case), at, slot: 0, cpus: 1, output_from: 0 };
        ended(start, at + Duration::from_secs(seconds), outcome).frame().unwrap()
    };
    let failed = Outcome::Failed(Failure::Timeout);
    let frames = [(1, failed, 900), (1, Outcome::Succeeded, 10), (2, failed, 600)].map(frame);
    let path = farm.files_of(RoundNumber::FIRST).journal(WorkerName::default());
    fs::create_dir_all(path.with_file_name("")).unwrap();
    fs::write(path, frames.concat()).unwrap();
    let table = Table::parse("true\n".repeat(2), None, None).unwrap();

    let (ledger, _) =
        Ledger::fold_journals(&farm, freeze(&table, None, RoundNumber::FIRST).0).unwrap();

    let longest =
        |stats: Result<RuntimeStats>| stats.unwrap().finished.quantile(1.0).as_secs() / 10;
    assert_eq!([ledger.stats(), ledger.stats_with_failures()].map(longest), [1, 60]);
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn reading_journals_as_they_grow_gives_what_reading_them_whole_does(
        records in prop::collection::vec((0..9u64, 0..4usize), 1..40),
        growth in prop::collection::vec((0..3usize, 1..60usize), 0..30),
    ) {
        let dir = tempfile::tempdir().unwrap();
        let farm = Farm { dir: dir.path().into() };
        let table = Table::parse("true\n".repeat(7), None, None).unwrap();
        let new_fold = || Fold::new(&freeze(&table, None, RoundNumber::FIRST).0, Vec::new());
        let frames = Vec::from_iter(records.into_iter().enumerate().map(record));
        let (mut growing, mut written) = (new_fold(), [0; 3]);
        for (worker, more) in growth.into_iter().chain((0..3).map(|worker| (worker, 1 << 20))) {
            let whole = Vec::from_iter(frames.iter().skip(worker).step_by(3).flatten().copied());
            let name = WorkerName { task: worker as u32, ..WorkerName::default() };
            let path = farm.files_of(RoundNumber(1 + worker as u32 / 2)).journal(name);
            let length = whole.len().min(written[worker] + more);
            if length > written[worker] {
                fs::create_dir_all(path.with_file_name("")).unwrap();
                fs::write(&path, &whole[..length]).unwrap();
                written[worker] = length;
            }
            prop_assert!(growing.catch_up(&farm).unwrap().is_some());
        }

        let mut whole = new_fold();
        whole.catch_up(&farm).unwrap();
        let states = |fold: &Fold| {
            let state = |at| (fold.succeeded.contains(at), fold.unsettled.get(&at).map(|latest| latest.state));
            (Vec::from_iter((0..7).map(state)), Vec::from_iter(fold.workers.values().map(|log| (log.finished, log.scan))))
        };
        prop_assert_eq!(states(&growing), states(&whole));
    }
}
