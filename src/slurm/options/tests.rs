use proptest::prelude::*;

use super::*;

fn parse(line: &str) -> Result<Options> {
    Options::from_args(&shlex::split(line).unwrap())
}

fn value(line: &str, long_name: &str) -> Option<String> {
    parse(line).unwrap().get(long_name).map(|setting| setting.value.clone())
}

fn problem(line: &str) -> String {
    parse(line).unwrap_err().downcast::<Problem>().unwrap().message
}

#[test]
fn every_spelling_means_the_same() {
    for line in ["--cpus-per-task=2", "--cpus-per-task 2", "--cpus-per-t 2", "-c2", "-c 2", "-Hc2"]
    {
        assert_eq!(value(line, "cpus-per-task").unwrap(), "2", "{line}");
    }
    assert_eq!(value("-J=a", "job-name").unwrap(), "=a");
    assert_eq!(value("--cluster a", "clusters").unwrap(), "a");
    assert_eq!(value("--exclusive", "exclusive").unwrap(), "");
}

#[test]
fn a_value_is_never_taken_for_an_option() {
    assert_eq!(value("--comment --time=5", "time"), None);
    assert_eq!(value("-J -t5", "time"), None);
    assert_eq!(value("--time-min=5", "time"), None);
    assert_eq!(value("-t -1", "time").unwrap(), "-1");
}

#[test]
fn options_of_a_site_pass_through() {
    let line = "--x11 --site-pool fast --site=a=b -t 5";
    assert_eq!(parse(line).unwrap().to_args().join(" "), line);
    assert_eq!(value(line, "time").unwrap(), "5");
}

#[test]
fn mistakes_are_named() {
    assert_eq!(problem("-t 5 job.sh"), "the command line: \"job.sh\" is not an sbatch option");
    assert!(problem("--exclusive user").contains("\"user\" is not"));
    assert!(problem("–time=5").contains("is not an sbatch option"));
    assert!(problem("-- -t 5").contains("is not an sbatch option"));
    assert!(problem("--tim=5").contains("--tim is ambiguous"));
    assert!(problem("--mem").contains("--mem needs a value"));
    assert!(problem("-requeue").contains("no option -r"));
}

#[test]
fn the_last_setting_wins_and_knows_its_origin() {
    let variables =
        Options::from_variables(|name| (name == "SBATCH_TIMELIMIT").then(|| "9".into()));
    let options = parse("-t 1 --time=2").unwrap().overridden_by(variables);
    assert_eq!(options.get("time").unwrap().origin, "SBATCH_TIMELIMIT");
    assert_eq!(options.time_limit().unwrap().unwrap().to_string(), "0:09:00");
    assert_eq!(options.without(&["time"]).time_limit().unwrap(), None);
}

#[test]
fn a_bad_time_limit_is_refused_even_if_overridden() {
    let error = parse("-t 2h -t 5").unwrap().time_limit().unwrap_err();
    assert_eq!(error.to_string(), "the command line: cannot read the time limit \"2h\"");
}

#[test]
fn removing_an_option_takes_its_value_and_nothing_else() {
    let options = parse("-a 1-3 --job x -HWc2 --arr=4").unwrap().without(&["array", "wait"]);
    assert_eq!(options.to_args(), ["--job", "x", "-H", "-c2"]);
}

#[test]
fn an_abbreviation_that_any_version_takes_is_taken() {
    assert_eq!(value("--tasks=2", "ntasks-per-node").unwrap(), "2");
    assert_eq!(value("--contai x", "container").unwrap(), "x");
    assert_eq!(value("--tres-p x", "tres-per-task").unwrap(), "x");
}

#[test]
fn gpus_are_counted_in_every_spelling() {
    for (line, most) in [
        ("--gres=gpu", Some(1)),
        ("--gres=gpu:h100", Some(1)),
        ("--gres=gpumem:40,gres/gpu:1080:3", Some(3)),
        ("--gres=gres:gpu:a:1,gpu:b:2", Some(3)),
        ("--gpus-per-node=a:1,b:2", Some(3)),
        ("-G a:4", Some(4)),
        ("--gres=gpumem:40,gpu:0", Some(0)),
        ("--gpus-per-task=1", None),
    ] {
        assert_eq!(parse(line).unwrap().most_gpus(), most, "{line}");
    }
}

#[test]
fn export_assigns_only_names_with_a_value() {
    let options = parse(r#""--export=ALL,A=1,B,C='x,D=y',E=""#).unwrap();
    assert_eq!(options.assigned_variables(), ["A", "C", "E"]);
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn what_is_accepted_reads_back_the_same(
        args in prop::collection::vec("-{0,2}(time|mem|[tcHkxé=5 -]{0,3})", 0..4),
    ) {
        if let Ok(options) = Options::from_args(&args) {
            let again = Options::from_args(&options.to_args()).unwrap();
            prop_assert_eq!(again.to_args(), options.to_args());
            prop_assert_eq!(again.get("time"), options.get("time"));
        }
    }
}
