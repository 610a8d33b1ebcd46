use std::path::Path;

use super::*;
use crate::case::RoundNumber;

fn from_start(dir: &Path) -> Inbox {
    Inbox::at(dir.into(), Position::default())
}

fn push_of(inbox: &Inbox, cases: usize) -> Result<Option<Body>> {
    let ids = (inbox.next_id().0..).take(cases).map(CaseId).collect();
    Ok(Some(Body::Push(Push { ids, round: RoundNumber::FIRST, key: None, is_from_table: false })))
}

fn push(dir: &Path, commands: &[&str]) -> Vec<u64> {
    let mut inbox = from_start(dir);
    inbox.skip_to_last().unwrap();
    let sent = inbox.send(commands, |inbox| push_of(inbox, commands.len())).unwrap().unwrap();
    sent.push().unwrap().ids.iter().map(|id| id.0).collect()
}

fn all_commands(dir: &Path) -> Vec<String> {
    let mut inbox = from_start(dir);
    inbox.catch_up().unwrap();
    inbox.commands(0..inbox.position().cases).unwrap()
}

#[test]
fn many_senders_at_once_get_ids_of_their_own_and_leave_few_files() {
    let dir = tempfile::tempdir().unwrap();
    let send = |sender| {
        let commands = (0..50).map(|number| format!("echo {sender} {number}"));
        Vec::from_iter(commands.map(|command| (push(dir.path(), &[&command])[0], command)))
    };
    let mut sent: Vec<_> = std::thread::scope(|scope| {
        let senders = Vec::from_iter((0..6).map(|sender| scope.spawn(move || send(sender))));
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    });
    sent.sort();
    assert_eq!(Vec::from_iter((1..).zip(all_commands(dir.path()))), sent);
    assert_eq!(sent.len(), 300);
    assert!(fs::read_dir(dir.path()).unwrap().count() < 30);
}

#[test]
fn a_slow_sender_that_wins_a_packed_number_tries_again() {
    let dir = tempfile::tempdir().unwrap();
    let mut is_first_try = true;
    let compose = |inbox: &Inbox| {
        if std::mem::take(&mut is_first_try) {
            (0..20).for_each(|_| _ = push(dir.path(), &["quick"]));
        }
        push_of(inbox, 2)
    };
    let sent = from_start(dir.path()).send(&["slow", "slower"], compose).unwrap().unwrap();
    assert_eq!(sent.at, Position { messages: 20, cases: 20 });
    assert_eq!(all_commands(dir.path()), [vec!["quick"; 20], vec!["slow", "slower"]].concat());
}

#[test]
fn a_sender_that_loses_a_race_keeps_its_commands() {
    let dir = tempfile::tempdir().unwrap();
    let mut rivals = 0..3;
    let compose = |inbox: &Inbox| {
        rivals.next().into_iter().for_each(|_| _ = push(dir.path(), &["rival"]));
        push_of(inbox, 2)
    };
    from_start(dir.path()).send(&["a", "b"], compose).unwrap();
    assert_eq!(all_commands(dir.path()), ["rival", "rival", "rival", "a", "b"]);
}

#[test]
fn a_message_from_one_who_skipped_the_pushes_keeps_their_ids_taken() {
    let dir = tempfile::tempdir().unwrap();
    push(dir.path(), &["a", "b"]);
    let mut late = Inbox::at(dir.path().into(), Position { messages: 1, cases: 2 });
    late.send(&[], |_| Ok(Some(Body::Close))).unwrap();
    assert_eq!(push(dir.path(), &["c"]), [3]);
}

#[test]
fn a_deleted_message_costs_only_its_own_cases() {
    let dir = tempfile::tempdir().unwrap();
    ["a", "b", "c"].into_iter().for_each(|command| _ = push(dir.path(), &[command]));
    fs::remove_dir_all(dir.path().join("1")).unwrap();
    assert_eq!(push(dir.path(), &["d"]), [4]);
    let mut inbox = from_start(dir.path());
    assert_eq!(inbox.catch_up().unwrap().len(), 3);
    assert_eq!(inbox.commands(2..4).unwrap(), ["c", "d"]);
}

#[test]
fn a_part_or_a_pack_that_is_deleted_or_emptied_is_read_from_its_spare() {
    for lose in [|file| fs::remove_file(file), |file| fs::write(file, "")] {
        let dir = tempfile::tempdir().unwrap();
        (0..17).for_each(|_| _ = push(dir.path(), &["old"]));
        ["0-16", "16/part"].into_iter().for_each(|name| lose(dir.path().join(name)).unwrap());
        assert_eq!(push(dir.path(), &["new"]), [18]);
        assert_eq!(all_commands(dir.path()), [vec!["old"; 17], vec!["new"]].concat());
    }
}

#[test]
fn a_last_message_that_is_emptied_with_its_spare_does_not_block_the_next() {
    let dir = tempfile::tempdir().unwrap();
    ["a", "b"].into_iter().for_each(|command| _ = push(dir.path(), &[command]));
    for name in ["1/part", "1/part.spare"] {
        fs::write(dir.path().join(name), "").unwrap();
    }
    let sent = from_start(dir.path()).send(&["c"], |inbox| push_of(inbox, 1)).unwrap();
    assert_eq!(sent.unwrap().at.messages, 2);
    assert_eq!(all_commands(dir.path()), ["a", "c"]);
}

#[test]
fn a_part_that_is_cut_short_anywhere_is_named() {
    let dir = tempfile::tempdir().unwrap();
    push(dir.path(), &["one", "two"]);
    let path = dir.path().join("0/part");
    let whole = fs::read(&path).unwrap();
    for size in 1..whole.len() - 1 {
        fs::write(&path, &whole[..size]).unwrap();
        let error = from_start(dir.path()).catch_up().unwrap_err();
        assert!(format!("{error:#}").contains("0/part is damaged"), "{size}: {error:#}");
    }
}
