use proptest::prelude::*;

use super::*;

fn request(line: &str) -> OwnRequest {
    OwnRequest::parse(split(line).1.expect(line)).unwrap()
}

#[test]
fn a_request_is_read_however_it_is_typed() {
    let clean = request("./a 1 #FARM cpus=4 mem=12G time=2h gpus=0.25 ranks=3");
    let time = Some(Duration::from_secs(7200));
    let (memory, gpus) = (Some(12_288), Some(Gpus::from_thousandths(250)));
    assert_eq!(clean, OwnRequest { cpus: Some(4), ranks: Some(3), memory, gpus, time });
    for line in [
        "./a 1\t#FARM\tranks=3 gpus=.25 time=2:00:00 mem=12288 cpus=4.0",
        "./a 1 # farm: cpus=4, mem=12gb, time=120m, gpus=0.25, ranks=3  # the big one",
        "./a 1 #FARM cpus=4 mem=12G #FARM time=2h gpus=0.25 ranks=3",
        "./a 1 #farm CPUS = 4 mem=12g,time=2H,gpus=0.25, Ranks=3",
        "./a 1\u{a0}#FARM cpus=4\u{a0}mem='12 GB' time=0-02:00:00 gpus=0.25 ranks=3",
    ] {
        assert_eq!((command_of(line), request(line)), ("./a 1", clean), "{line}");
    }
    assert_eq!(request("./a #FARM cpus= mem=''"), OwnRequest::default());
}

#[test]
fn only_a_comment_is_a_request() {
    for line in [
        "echo '#FARM cpus=4'",
        "echo \"a #FARM cpus=4\"",
        "echo a#FARM cpus=4",
        "echo \\#FARM cpus=4",
        "echo ${#FARM} # farm run 3",
        "echo #FARMING cpus=4",
        "echo # farm id=3",
        "echo # FARM run with mem=4",
    ] {
        assert_eq!(split(line), (line, None));
    }
    for command in ["echo 'a #FARM cpus=9'", "a;", "a # it's a note", "O'Brien 3", "a \"#\" $#"] {
        assert_eq!(split(&format!("{command} #FARM cpus=4")), (command, Some("cpus=4")));
    }
}

#[test]
fn a_misspelt_key_is_not_ignored_after_a_loosely_typed_mark() {
    for line in ["a # FARM cpu=2", "a # farm memory=2G cpus=2"] {
        assert!(OwnRequest::parse(split(line).1.expect(line)).is_err(), "{line}");
    }
}

#[test]
fn a_mistake_is_named() {
    for (words, complaint) in [
        ("cpu=4", "no key \"cpu\""),
        ("cpus 4", "not KEY=VALUE"),
        ("gpus=0,25", "share of one GPU"),
        ("mem=12 GB", "\"GB\" in the request"),
        ("cpus=2 cpus=4", "cpus twice"),
        ("cpus=0", "no whole number"),
        ("ranks=2.5", "no whole number"),
        ("cpus=70000", "no whole number"),
        ("mem=lots", "no amount"),
        ("mem=0", "no amount"),
        ("gpus=1.5", "share of one GPU"),
        ("gpus=-1", "share of one GPU"),
        ("gpus=nan", "share of one GPU"),
        ("time=90", "seconds or minutes"),
        ("time=1:30", "H:M or M:S"),
        ("time=0s", "no time"),
        ("mem='4G", "unfinished quote"),
    ] {
        let message = OwnRequest::parse(words).unwrap_err().message;
        assert!(message.contains(complaint), "{words}: {message}");
    }
}

#[test]
fn any_bytes_give_an_amount_of_memory_or_an_error() {
    crate::mangle::text("1.5 GB", |text| megabytes(text).is_some());
}

#[test]
fn shares_of_a_gpu_fill_it() {
    let gpu = Room { cpus: 100, memory: 0, gpus: Gpus::whole(1) };
    let times = |share| gpu.times(Room { cpus: 1, memory: 0, gpus: Gpus::of(share).unwrap() });
    assert_eq!([0.5, 0.3333, 0.29, 0.1, 0.0625].map(times), [2, 3, 3, 10, 16]);
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn any_line_splits_without_a_panic(line in "(#FARM|# farm|cpus=|time=|[ 1é#'\"`$(\\\\:=-]){0,12}") {
        let (command, words) = split(&line);
        prop_assert!(line.starts_with(command));
        _ = words.map(OwnRequest::parse);
    }
}
