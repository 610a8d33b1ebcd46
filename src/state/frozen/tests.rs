use std::fs;

use tempfile::NamedTempFile;

use super::*;
use crate::workload::table::Table;
use crate::workload::table::listing::freeze;

fn example() -> Frozen {
    let table = Table::parse("7 echo é\n2 a\tb  c\n3 true".into(), Some(true), None).unwrap();
    freeze(&table, None, RoundNumber::FIRST).0
}

#[test]
fn ids_are_found_in_any_order() {
    let found = [7, 2, 3, 1, 0, u64::MAX].map(|id| example().index_of(CaseId(id)));
    assert_eq!(found, [Some(0), Some(1), Some(2), None, None, None]);
}

#[test]
fn what_is_written_is_read_back() {
    let file = NamedTempFile::new().unwrap();
    let mut frozen = example();
    frozen.forget_results(&[CaseId(2)], RoundNumber(4));
    frozen.write(file.path()).unwrap();
    let read = Frozen::read(file.path()).unwrap();
    assert!(read.iter().eq(frozen.iter()));
    assert_eq!(read.iter().map(|case| case.since.0).collect::<Vec<_>>(), [1, 4, 1]);
    assert_eq!((read.next_id(), read.has_own_ids()), (CaseId(8), true));
}

#[test]
fn a_cut_or_a_zero_anywhere_is_noticed() {
    let file = NamedTempFile::new().unwrap();
    example().write(file.path()).unwrap();
    let whole = fs::read(&file).unwrap();
    for at in 0..whole.len() {
        for damaged in [&whole[..at], &[&whole[..at], &[0], &whole[at + 1..]].concat()] {
            fs::write(&file, damaged).unwrap();
            let cause = if damaged.is_empty() { "empty" } else { "damaged" };
            assert!(Frozen::read(file.path()).unwrap_err().to_string().contains(cause));
        }
    }
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, "farm-table 2 whatever\n").unwrap();
    assert!(Frozen::read(file.path()).unwrap_err().to_string().contains("has format 2"));
}

#[test]
fn any_bytes_give_a_value_or_an_error() {
    let table = Table::parse("a\nnew\nb".into(), None, None).unwrap();
    let sample = b"farm-table 1 cases=2 next_id=4 ids=counted\n1 1 a\n3 2 b\n";
    crate::mangle::file("table", sample, |path| {
        let Ok(frozen) = Frozen::read(path) else { return false };
        let next = freeze(&table, Some(&frozen), RoundNumber(3)).0;
        next.iter().all(|case| next.index_of(case.id).is_some())
    });
}

#[test]
fn a_next_id_that_is_taken_or_would_overflow_is_damage() {
    let with = |next_id| format!("farm-table 1 cases=1 next_id={next_id} ids=counted\n3 1 a\n");
    assert_eq!([3, 4, u64::MAX].map(|id| Frozen::parse(with(id)).is_some()), [false, true, false]);
}
