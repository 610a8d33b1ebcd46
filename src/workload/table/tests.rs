use std::fs;

use proptest::prelude::*;

use super::listing::freeze;
use super::*;
use crate::case::RoundNumber;

/// Each case as `id=command`, after a round for each of `texts`.
fn rounds(table_ids: Option<bool>, texts: &[&str]) -> Result<String> {
    let dir = tempfile::tempdir().unwrap();
    let mut frozen = None;
    for text in texts {
        fs::write(dir.path().join(TABLE_FILE), text).unwrap();
        let table = Table::read(dir.path(), table_ids, frozen.as_ref())?;
        frozen = Some(freeze(&table, frozen.as_ref(), RoundNumber::FIRST).0);
    }
    let frozen = frozen.unwrap();
    let cases: Vec<_> = frozen.iter().map(|case| format!("{}={}", case.id, case.command)).collect();
    Ok(cases.join(","))
}

fn cases(texts: &[&str]) -> String {
    rounds(None, texts).unwrap()
}

#[track_caller]
fn assert_refused(result: Result<String>, cause: &str, fix: &str) {
    let problem: Problem = result.unwrap_err().downcast().unwrap();
    assert!(problem.message.contains(cause) && problem.help.contains(fix), "{problem:?}");
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for text in [
        "echo é\necho b\n",
        "\u{feff}echo é\r\n\u{feff}echo b",
        "# header\n\n  echo é \t\n \n  # note\n\techo b\n\n",
        "1 echo é\n2 echo b\n",
        "001\techo é\n# note\n002  echo b\n",
        "     1\techo é\n       \n     2\techo b\n",
        "     1\techo é\n     2\techo b\n     3\t\n     4\t# end\n",
    ] {
        assert_eq!(cases(&[text]), "1=echo é,2=echo b", "{text:?}");
    }
}

#[test]
fn a_case_has_the_number_that_cat_n_put_beside_it() {
    assert_eq!(cases(&["     1\t# header\n     2\ta\n     3\t\n     4\tb\n"]), "2=a,4=b");
}

#[test]
fn lines_know_their_place_in_the_file() {
    let table = Table::parse("# header\na\n\nb\n".into(), None, None).unwrap();
    assert_eq!(table.lines().map(|line| line.number).collect::<Vec<_>>(), [2, 4]);
}

#[test]
fn arguments_that_begin_with_a_number_stay_arguments() {
    for text in [
        "512 0.25 fast",
        "512 a\n1024 a\n2048 a",
        "10 a\n20 a\n30 a",
        "1 a\n2 a\n4 a\n8 a\n16 a",
        "1 a\n1 b\n2 a\n2 b",
        "1 a\n2 a\n3 a\n1 b\n2 b\n3 b",
        "1.5 a\n2.5 b",
        "1\n2\n3",
        "1\n2\n4",
        "7z x a\n99999999999999999999 b",
    ] {
        let expected: Vec<_> =
            (1..).zip(text.lines()).map(|(id, line)| format!("{id}={line}")).collect();
        assert_eq!(cases(&[text]), expected.join(","));
    }
}

#[test]
fn a_doubtful_first_column_is_left_to_the_user() {
    for (text, line) in [
        ("1 a\n2 b\n4 d\n5 e", 3),
        ("101 a\n102 b\n103 c", 1),
        ("0 a\n1 b\n2 c", 1),
        ("1 a\n3 c\n2 b", 2),
        ("1 a\n2 b\nc\n3 d", 3),
        ("1 a\n2 b\n2 c\n3 d", 3),
        ("17 ../solve a\n230 ../solve b", 1),
        ("    17\ta\n   230\tb", 1),
    ] {
        assert_refused(rounds(None, &[text]), &format!("table.dat:{line}:"), "table_ids");
    }
    assert_eq!(rounds(Some(true), &["1 a\n4 d"]).unwrap(), "1=a,4=d");
    assert_eq!(rounds(Some(false), &["1 a\n2 b"]).unwrap(), "1=1 a,2=2 b");
}

#[test]
fn each_line_of_a_numbered_table_needs_its_own_id() {
    assert_refused(rounds(Some(true), &["5 a\n6 b\n5 c"]), ":3: the id 5", "own id");
    assert_refused(rounds(None, &["1 a\n2 b", "1 a\n2 b\n2 c"]), "used on line 2", "own id");
    assert_refused(rounds(None, &["1 a", "1 a\nb\nc"]), ":2: the table has ids", "unused number");
}

#[test]
fn the_last_round_settles_what_the_first_column_is() {
    assert_eq!(cases(&["1 a\n2 b\n3 c", "3 c\n70 d"]), "3=c,70=d");
    assert_eq!(cases(&["1 a\n2 b\n3 c", "1 x\n3 z"]), "1=x,3=z");
    assert_eq!(cases(&["1 a\n1 b\n2 a\n2 b", "1 a\n2 a"]), "1=1 a,3=2 a");
    assert_eq!(cases(&["a\nb", "512 a\n1024 b"]), "1=512 a,2=1024 b");
}

#[test]
fn gaining_or_losing_the_id_column_keeps_the_ids() {
    assert_eq!(cases(&["a\nb", "1 a\n2 b\n3 c"]), "1=a,2=b,3=c");
    assert_eq!(cases(&["1 a\n2 b\n3 c", "a\nc\nd"]), "1=a,3=c,4=d");
    assert_eq!(cases(&["1 512 a\n2 1024 b", "512 a\n1024 b"]), "1=512 a,2=1024 b");
    assert_eq!(cases(&["1 2 a\n2 1 b", "2 a\n1 b"]), "1=2 a,2=1 b");
}

#[test]
fn renumbering_is_refused_unless_the_user_insists() {
    for first in ["a\nb\nc", "1 a\n2 b\n3 c"] {
        assert_refused(rounds(None, &[first, "1 a\n2 c"]), ":2: this command was case 3", "old");
    }
    assert_eq!(rounds(Some(true), &["1 a\n2 b\n3 c", "1 a\n2 c"]).unwrap(), "1=a,2=c");
    assert_eq!(cases(&["1 a\n2 b", "1 a\n2 a\n3 a"]), "1=a,2=a,3=a");
}

#[test]
fn a_missing_or_empty_table_is_refused() {
    let error = Table::read(tempfile::tempdir().unwrap().path(), None, None).unwrap_err();
    assert_refused(Err(error), "no table.dat", "farm init");
    for text in ["", "\n# nothing\n", "     1\t# nothing\n     2\t\n"] {
        assert_refused(rounds(None, &[text]), "no cases", "command");
    }
}

#[test]
fn a_line_may_be_as_long_as_the_limit() {
    let longest = "x".repeat(MAX_COMMAND_BYTES);
    assert_eq!(cases(&[&longest]), format!("1={longest}"));
    assert_refused(rounds(None, &[&format!("a\n{longest}x")]), ":2: this line has 120001", "file");
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn any_text_is_refused_or_reads_the_same_in_the_next_round(
        text in "([ \t]?[0-4]{0,2}[ \t]?[1aé# \u{feff}]{0,3}\r?\n){0,6}",
    ) {
        match rounds(None, &[&text]) {
            Ok(first) => prop_assert_eq!(cases(&[&text, &text]), first),
            Err(error) => prop_assert!(error.is::<Problem>()),
        }
    }
}

#[test]
fn any_bytes_give_a_value_or_an_error() {
    crate::mangle::file(TABLE_FILE, b"1 a b\n# c\n\n2 d 'e'\r\n3 f", |path| {
        let read = |ids| Table::read(path.parent().unwrap(), ids, None);
        let tables = [None, Some(true), Some(false)].into_iter().flat_map(read);
        tables.map(|table| freeze(&table, None, RoundNumber::FIRST).0.len()).sum::<usize>() > 0
    });
}
