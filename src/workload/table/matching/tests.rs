use std::collections::HashSet;

use proptest::prelude::*;

use crate::case::{CaseId, RoundNumber};
use crate::state::Frozen;
use crate::workload::edits::Edits;
use crate::workload::table::Table;
use crate::workload::table::listing::freeze;

/// The last of a round for each of `tables`, in which commas separate the lines.
fn rounds(tables: &[&str]) -> (Frozen, Edits) {
    let mut last: Option<(Frozen, Edits)> = None;
    for (round, lines) in (1..).zip(tables) {
        let previous = last.as_ref().map(|(frozen, _)| frozen);
        let table = Table::parse(lines.replace(',', "\n"), None, previous).unwrap();
        last = Some(freeze(&table, previous, RoundNumber(round)));
    }
    last.unwrap()
}

fn ids(tables: &[&str]) -> Vec<u64> {
    rounds(tables).0.iter().map(|case| case.id.0).collect()
}

fn edits(added: &[u64], removed: &[u64], changed: &[u64]) -> Edits {
    let list = |ids: &[u64]| ids.iter().copied().map(CaseId).collect();
    Edits { added: list(added), removed: list(removed), changed: list(changed), ..Edits::default() }
}

#[test]
fn a_first_round_and_an_untouched_table_have_no_edits() {
    assert_eq!(ids(&["a,a,b"]), [1, 2, 3]);
    assert!(rounds(&["a,a,b"]).1.is_empty());
    assert!(rounds(&["a,a,b", "# note,a,,a,b"]).1.is_empty());
}

#[test]
fn deleting_or_inserting_a_line_shifts_no_id() {
    assert_eq!(ids(&["a,b,c", "a,#b,c"]), [1, 3]);
    assert_eq!(ids(&["a,b,c", "new,a,b,c"]), [4, 1, 2, 3]);
    assert_eq!(rounds(&["a,bad,c", "a,c,other"]).1, edits(&[4], &[2], &[]));
}

#[test]
fn the_id_of_a_removed_line_is_never_reused() {
    assert_eq!(ids(&["a,b,c", "a,b", "a,b", "a,b,d"]), [1, 2, 4]);
}

#[test]
fn a_line_changed_in_place_keeps_its_id() {
    assert_eq!(rounds(&["a,b,c", "a,x,c"]).1, edits(&[], &[], &[2]));
    assert_eq!(rounds(&["a,b,c", "a,x,c,d"]).1, edits(&[4], &[], &[2]));
    assert_eq!(rounds(&["a,b", "x,y"]).1, edits(&[], &[], &[1, 2]));
}

#[test]
fn identical_lines_are_separate_cases() {
    assert_eq!(ids(&["a,a", "a,a,a"]), [1, 2, 3]);
    assert_eq!(ids(&["a,b,a,c,a", "a,b,c,a"]), [1, 2, 4, 5]);
    assert_eq!(rounds(&["a,a,a,a,a", "a,x,a,y,a"]).1, edits(&[], &[], &[2, 4]));
}

#[test]
fn moved_lines_keep_their_ids() {
    assert_eq!(ids(&["d,b,c,a", "a,b,c,d"]), [4, 2, 3, 1]);
    assert!(rounds(&["b,a,b,a", "a,a,b,b"]).1.is_empty());
}

#[test]
fn among_other_edits_a_changed_line_is_known_by_its_looks() {
    let old = "start,../solve alpha 1,../solve beta 2,end";
    assert_eq!(ids(&[old, "start,../solve beta 22,end"]), [1, 3, 4]);
    assert_eq!(ids(&[old, "start,../solve beta 22,date,uname,end"]), [1, 3, 5, 6, 4]);
    assert_eq!(ids(&[old, "start,date,end"]), [1, 5, 4]);
}

#[test]
fn a_sweep_can_gain_an_option_and_lose_a_line_at_once() {
    let old: Vec<_> = (1..=500).map(|n| format!("../solve --seed {n}")).collect();
    let mut new: Vec<_> = old.iter().map(|line| format!("{line} --fast")).collect();
    new.remove(122);
    let expected: Vec<_> = (1..=500).filter(|&id| id != 123).collect();
    assert_eq!(ids(&[&old.join(","), &new.join(",")]), expected);
}

#[test]
fn a_table_too_long_for_a_diff_is_matched_all_the_same() {
    let old: Vec<_> = (1..=30_000).map(|n| format!("solve {n}")).collect();
    let mut new = old.clone();
    new[14_999] = "unlike".to_owned();
    new.swap(10, 20_000);
    new.remove(0);
    new.push("other".to_owned());
    assert_eq!(rounds(&[&old.join(","), &new.join(",")]).1, edits(&[30_001], &[1], &[15_000]));
}

#[test]
fn past_the_bound_on_work_lines_are_removed_and_added() {
    let sweep = |count, option| vec![format!("../solve {option}"); count].join(",");
    let (_, edits) = rounds(&[&sweep(3000, "-a"), &sweep(6000, "-b")]);
    assert_eq!((edits.added.len(), edits.removed.len(), edits.changed.len()), (6000, 3000, 0));
}

#[test]
fn an_own_id_that_comes_back_inherits_no_result() {
    let (frozen, found) = rounds(&["1 a,2 b,3 c", "1 a,3 c", "1 x,2 b,3 c"]);
    assert_eq!(found, edits(&[2], &[], &[1]));
    assert_eq!(frozen.iter().map(|case| case.since.0).collect::<Vec<_>>(), [1, 3, 1]);
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn untouched_lines_always_keep_their_ids(
        count in 1..60usize,
        steps in prop::collection::vec((0..5, any::<usize>(), any::<usize>()), 0..30),
    ) {
        let old: Vec<_> = (1..=count).map(|id| format!("solve {id}")).collect();
        let mut new = old.clone();
        for (kind, here, there) in steps {
            let (here, there) = (here % new.len(), there % new.len());
            match kind {
                0 if new.len() > 1 => drop(new.remove(here)),
                1 => new.insert(here, format!("solve -{there}")),
                2 => new[here].push('x'),
                3 => new.swap(here, there),
                _ => new.rotate_left(here),
            }
        }
        let (frozen, edits) = rounds(&[&old.join(","), &new.join(",")]);
        for case in frozen.iter() {
            match old.iter().position(|line| line == case.command) {
                Some(index) => prop_assert_eq!(case.id.0, index as u64 + 1),
                None => prop_assert!(edits.added.contains(&case.id) != edits.changed.contains(&case.id)),
            }
        }
        prop_assert_eq!(frozen.iter().map(|case| case.id).collect::<HashSet<_>>().len(), new.len());
        prop_assert_eq!(count + edits.added.len() - edits.removed.len(), new.len());
    }
}
