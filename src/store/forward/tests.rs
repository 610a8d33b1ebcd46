use super::*;

fn open(dir: &Path, settled: &[&str]) -> Forwarder {
    Forwarder::open(dir.join("log"), dir.into(), Some(1), |key| settled.contains(&key)).unwrap()
}

fn read(dir: &Path, name: &str) -> String {
    fs::read_to_string(dir.join(name)).unwrap()
}

const PARTS: [(&str, &[u8]); 3] = [("x", b"12"), ("y", b"34"), ("./x", b"56")];

#[test]
fn data_lands_once_wherever_the_run_is_killed() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    let mut forwarder = open(dir, &[]);
    forwarder.deliver("first", &[("x", b"0")]).unwrap();
    let before = fs::read(dir.join("log")).unwrap().len();
    forwarder.deliver("second", &PARTS).unwrap();
    let log = fs::read(dir.join("log")).unwrap();
    let intent = log.len() - frames::encode(&Entry::Whole { key: "second".into() }).unwrap().len();

    // Every state that the writes pass through, byte by byte.
    let data = [("01", ""), ("012", ""), ("012", "3"), ("012", "34"), ("0125", "34")];
    let states = ((before..=intent).map(|cut| (cut, ("0", ""))))
        .chain(data.map(|data| (intent, data)))
        .chain((intent..=log.len()).map(|cut| (cut, ("01256", "34"))));
    for (cut, (x, y)) in states {
        for (name, bytes) in [("log", &log[..cut]), ("x", x.as_bytes()), ("y", y.as_bytes())] {
            fs::write(dir.join(name), bytes).unwrap();
        }
        // Killed again, before doing anything.
        drop(open(dir, &["first"]));
        open(dir, &["first"]).deliver("second", &PARTS).unwrap();
        assert_eq!((read(dir, "x"), read(dir, "y")), ("01256".into(), "34".into()), "{cut} {x}");
    }
}

#[test]
fn a_failed_write_takes_back_the_other_parts() {
    let dir = tempfile::tempdir().unwrap();
    let mut forwarder = open(dir.path(), &[]);
    let error = forwarder.deliver("a", &[("x", b"lost"), ("/dev/full", b"!")]).unwrap_err();
    assert_eq!(error.to_string(), "cannot write /dev/full");
    forwarder.deliver("a", &[("x", b"kept")]).unwrap();
    assert_eq!(read(dir.path(), "x"), "kept");
}

#[test]
fn the_log_stays_only_while_a_delivery_is_unconfirmed() {
    let dir = tempfile::tempdir().unwrap();
    let mut forwarder = open(dir.path(), &[]);
    forwarder.deliver("a", &PARTS).unwrap();
    forwarder.close().unwrap();
    assert!(dir.path().join("log").exists());

    let mut forwarder = open(dir.path(), &[]);
    forwarder.confirm("a");
    forwarder.close().unwrap();
    assert!(!dir.path().join("log").exists());
}

#[test]
fn a_copy_takes_back_its_own_torn_append_and_leaves_the_original_alone() {
    let [original, copy] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (original, copy) = (original.path(), copy.path());
    open(original, &[]).deliver("a", &[("x", b"12")]).unwrap();
    let log = fs::read(original.join("log")).unwrap();
    fs::write(copy.join("log"), &log[..log.len() - 2]).unwrap();
    fs::write(copy.join("x"), "1").unwrap();

    drop(open(copy, &[]));

    assert_eq!((read(original, "x"), read(copy, "x")), ("12".into(), String::new()));
}
