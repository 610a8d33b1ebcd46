//! Jobs that reach Slurm's shortest time limit, one minute.
//!
//! Tests start in alphabetical order, so this module's name lets its minutes overlap with the rest.

use crate::signals::{warns_and_ends_nothing, with_warning};
use crate::support::{Counts, Mode, NO_SUCCESSORS, TestFarm, times, wait_until};

/// A table that keeps `slots` busy for 62 s, and runs `first` at the start of each case.
fn just_over_a_minute(slots: usize, first: &str) -> Vec<String> {
    vec![format!("{first} && witness pace {}", 2 * slots); 16 * slots]
}

fn outlasts_a_job(farm: TestFarm, submit: &str) {
    let farm = farm.with_final("echo gathered");
    let cases = farm.read("table.dat").lines().count();

    farm.exec(submit).succeeds();
    farm.exec("wait").succeeds();

    assert_eq!(farm.attempts(), vec![1; cases], "the cutoff should have spared every case");
    assert_eq!(farm.counts(), Counts::succeeded(cases));
    assert!(farm.distinct(|start| start.job) >= 2 && farm.rounds() == 1);
    assert!(farm.job_output().contains("cutoff"));
    assert_eq!(farm.read("final-runs"), "gathered\n");
    let jobs = farm.cluster().case_jobs();
    for end in farm.ends() {
        let job = jobs.iter().find(|job| job.id == end.job).unwrap();
        assert!(end.time < job.start.unwrap() + 60, "{end:?} outlived {job:?}");
    }
}

#[test]
fn auto_completes_a_meta_farm() {
    let farm = TestFarm::on_slurm(just_over_a_minute(1, "true")).with_config("cutoff = 0.875");
    outlasts_a_job(farm, "submit 1 -auto --time=1");
}

#[test]
fn auto_completes_a_whole_node_farm_with_its_own_quantile() {
    let config = format!("{}\ncutoff = 0.99", Mode::WholeNode.config());
    let farm = TestFarm::on_slurm(just_over_a_minute(4, "true")).with_config(&config);
    outlasts_a_job(farm, "submit 1 --auto --time=1");
}

#[cfg(feature = "mpi")]
#[test]
fn auto_completes_a_two_node_farm() {
    let config = format!("{}\ncutoff = 0.875", Mode::Mpirun.config());
    let farm = Mode::Mpirun.farm(just_over_a_minute(8, "true")).with_config(&config);
    outlasts_a_job(farm, "submit 2 -auto --time=1");
}

#[test]
fn every_round_has_the_submitters_environment_and_a_working_srun_under_export_none() {
    let table = just_over_a_minute(1, "greet >>../greetings && srun printenv NAME >>../names");
    let farm = TestFarm::on_slurm(table)
        .with_config(NO_SUCCESSORS)
        .with_job_script("#SBATCH --time=1 --ntasks=2 --mem-per-cpu=100\nfarm work")
        .with_final("srun printenv NAME");
    farm.force_export_none();

    farm.shell("greet() { echo hello; }; export -f greet; NAME=Ada farm submit 1 -auto").succeeds();
    farm.cluster().settle();

    assert_eq!(farm.counts(), Counts::succeeded(16));
    assert!(farm.rounds() >= 2);
    assert!(farm.read("greetings").starts_with(&"hello\n".repeat(16)));
    assert!(farm.read("names").starts_with(&"Ada\n".repeat(32)));
    assert_eq!(farm.read("final-runs"), "Ada\n");
}

#[test]
fn auto_gives_up_on_a_case_that_is_longer_than_the_limit() {
    let farm = TestFarm::on_slurm(["7 witness", "4711 sleep 1000", "9 witness"])
        .with_config("table_ids = true")
        .with_final("echo gathered");

    farm.finish("submit 2 -auto --time=1");

    assert_eq!(farm.counts(), Counts::succeeded(2).pending(1));
    assert!(farm.job_output().contains("time limit"));
    let log = farm.read("farm.log");
    assert!(log.lines().any(|line| line.contains("4711") && line.contains("limit")), "{log}");
    assert!(!farm.has("final-runs"));
}

#[test]
fn a_node_ends_early_once_its_cases_have_failed_together_at_their_timeout() {
    let solve = "if ((ID % 4)); then sleep 0.6; else timeout 30 sleep 1000; fi";
    let farm = TestFarm::on_slurm([solve; 2000])
        .with_config(&format!("{}\ncores_per_node = 48", Mode::WholeNode.config()))
        .with_job_script("farm work\nif ((SECONDS < 55)); then touch left-early; fi");

    farm.exec("submit 1 -auto --time=1").succeeds();

    wait_until("a job ends early", || farm.has("left-early"));
    assert!(farm.job_output().contains("cutoff: holding the job"));
    farm.exec("kill").succeeds();
}

#[test]
fn by_default_a_sweep_completes_and_a_case_beyond_the_limit_gets_the_limit_it_needs() {
    let sweep = (0..24).map(|at| format!("witness sleep {}", 2 << (at % 3)));
    let farm = TestFarm::on_slurm(
        ["witness sleep 3600".into()].into_iter().chain(sweep).chain(["witness sleep 7200".into()]),
    )
    .with_config(&Mode::WholeNode.config());

    farm.finish("submit 1 -auto --time=1");

    assert_eq!(farm.counts(), Counts::succeeded(24).pending(2));
    let status = farm.exec("status").says("too long for the time limit of 0:01:00");
    status.says("26: ").says("at least 5").says("is needed, so use --time=0:04:00 or more");
    let page = farm.exec("report -o -").says("Stopped early: 2 cases are left");
    page.says("too long for the time limit").says("attempts that the time limit cut off");
    farm.exec("estimate").succeeds().says("the longest left takes at least 5");
    farm.exec("resubmit 1 --time=10 --hold").succeeds();
    farm.exec("status").says("cases/min, at least 5");
    let hours = &farm.exec("status --json").json()["core_hours"];
    let seconds = |part: &str| hours[part].as_f64().unwrap() * 3600.0;
    assert!(
        seconds("useful") >= 112.0 && seconds("killed") > 40.0 && seconds("idle") > 0.0,
        "{hours}"
    );
    assert_eq!((seconds("failed"), seconds("running")), (0.0, 0.0));
}

#[test]
fn without_a_cutoff_the_limit_interrupts_a_case_and_the_script_goes_on() {
    let farm = TestFarm::on_slurm(times(40, "witness sleep 5"))
        .with_config("cutoff = 'off'")
        .with_job_script("#SBATCH --time=1\nfarm work\ntouch after");

    farm.finish("submit 1");

    assert_eq!(farm.counts().failed, 0);
    assert!(farm.job_output().contains("time limit"));
    assert!(farm.has("after"));
}

#[test]
fn time_reserve_is_left_for_the_lines_after_farm_work() {
    let farm = TestFarm::on_slurm(["sleep 1000"])
        .with_config("time_reserve = '30s'")
        .with_job_script("#SBATCH --time=1\nfarm work\ndate +%s >returned");

    farm.finish("submit 1");

    let returned: u64 = farm.read("returned").trim().parse().unwrap();
    // Without the reserve, the worker would return in the last few seconds.
    assert!(returned < farm.cluster().case_jobs()[0].start.unwrap() + 50);
    assert_eq!(farm.counts(), Counts::default().pending(1));
}

/// Slurm looks for due warnings twice a minute.
fn slurms_own_warning_reaches_the_cases(flags: &str, signal: &str) {
    let farm = with_warning(Mode::WholeNode, &format!("--signal={flags}{signal}@300"), "farm work");
    warns_and_ends_nothing(farm, 4, signal, |farm| {
        let update = format!("scontrol update job={} timelimit=5", farm.starts()[0].job);
        farm.cluster().exec(&update).succeeds();
    });
}

#[test]
fn a_warning_that_slurm_would_send_to_the_steps_reaches_the_cases() {
    slurms_own_warning_reaches_the_cases("", "USR1");
}

#[test]
fn even_term_can_be_the_warning() {
    slurms_own_warning_reaches_the_cases("B:", "TERM");
}

#[cfg(feature = "mpi")]
#[test]
fn auto_carries_a_dag_past_the_time_limit_on_two_nodes() {
    // Eight chains of eight. The first tasks are slower, which leaves the cutoff a safe margin.
    let task = r#"-f OUT=all.txt witness bash -c 'sleep $((ID <= 24 ? 12 : 6)); echo $ID >&$OUT'"#;
    let edges: String = (9..=64).map(|n| format!("EDGE t{} t{n}\n", n - 8)).collect();
    let farm = (TestFarm::of_dag(&(crate::workflow::tasks(64, task) + &edges)).on_own_cluster())
        .with_config("whole_node = true\ncutoff = 0.875")
        .with_final("wc -l <all.txt");

    farm.finish("submit 2 -auto --time=1");

    assert!(farm.rounds() > 1);
    assert!(farm.job_output().contains("cutoff"));
    assert_eq!(farm.attempts(), [1; 64]);
    assert_eq!(farm.distinct(|start| start.node), 2);
    assert_eq!(farm.read("final-runs"), "64\n");
    let ends = farm.ends();
    for start in farm.starts().iter().filter(|start| start.case > 8) {
        assert!(ends.iter().any(|end| end.case == start.case - 8 && end.time <= start.time));
    }
}
