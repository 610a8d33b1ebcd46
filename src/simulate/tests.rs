//! The targets of `docs/cutoff.md`, on farms small enough for a test.

use super::mixes::MIXES;
use super::scenarios::{
    BLIND, BUSY_CORES, SINGLE_CORES, SWEEPS, Scenario, WHOLE_NODES, finish_of_small_sweep,
};
use super::*;

const CORES: JobShape = JobShape { count: 10, ..SINGLE_CORES };
const NODE: JobShape = JobShape { count: 1, slots: 32, ..WHOLE_NODES };

fn play(scenario: &Scenario, jobs: JobShape) -> [SlotHours; 3] {
    [Rule::Off, META, Rule::Auto].map(|rule| scenario.play(jobs, rule, 0))
}

fn hours(hours: f64) -> Duration {
    Duration::from_secs_f64(3600.0 * hours)
}

#[test]
fn where_lines_tell_nothing_single_cores_kill_half_as_much() {
    let [_, meta, ours] = play(&BLIND[4], CORES);
    assert!(ours.killed / ours.slots < 0.5 * meta.killed / meta.slots, "{ours:?} {meta:?}");
    assert!(ours.useful / ours.slots > 0.85 * meta.useful / meta.slots, "{ours:?} {meta:?}");
}

#[test]
fn a_long_tail_does_not_drive_single_cores_out_early_in_their_time() {
    let rng = &mut Rng::with_seed(0);
    let case =
        |_| SimulatedCase::new("solve".into(), hours(0.7 * (1.2 * queue::normal(rng)).exp()));
    let table = Vec::from_iter((0..600).map(case));
    let jobs = JobShape { count: 2, ..CORES };
    let [meta, ours] = [META, Rule::Auto].map(|rule| solvers::cost(&table, jobs, rule));
    assert!(ours.jobs < 1.3 * meta.jobs && ours.killed < meta.killed, "{ours:?} {meta:?}");
}

#[test]
fn a_few_long_cases_at_the_top_do_not_split_a_table_that_fits_one_job() {
    let rng = &mut Rng::with_seed(0);
    let mut runtimes = [14.0, 0.01].repeat(8);
    rng.shuffle(&mut runtimes);
    runtimes.extend([0.01; 400]);
    let case = |runtime| SimulatedCase::new("solve".into(), hours(runtime));
    let table = Vec::from_iter(runtimes.into_iter().map(case));
    let rounds = Simulation::new(&table, JobShape { slots: 8, ..NODE }, Rule::Auto, 0).play();
    assert_eq!(rounds.len(), 1);
}

#[test]
fn where_lines_tell_nothing_a_node_does_as_well_as_with_no_cutoff() {
    let [off, _, ours] = play(&BLIND[0], NODE).map(|jobs| jobs.useful / jobs.held);
    assert!(ours > off - 0.005, "{ours} {off}");
}

#[test]
fn on_a_sweep_single_cores_kill_a_tenth_and_do_more() {
    let [_, meta, ours] = play(&SWEEPS[5], CORES);
    assert!(ours.killed / ours.slots < 0.1 * meta.killed / meta.slots, "{ours:?} {meta:?}");
    assert!(ours.useful / ours.slots > meta.useful / meta.slots, "{ours:?} {meta:?}");
}

#[test]
fn on_a_sweep_a_node_is_nearly_all_useful() {
    let ours = SWEEPS[4].play(NODE, Rule::Auto, 0);
    assert!(ours.useful / ours.held > 0.98, "{ours:?}");
}

#[test]
fn a_small_sweep_with_its_longest_cases_last_ends_nearly_as_early_as_possible() {
    assert!(finish_of_small_sweep(Rule::Auto, 0) < 1.05);
}

#[test]
fn a_node_is_released_rather_than_held_for_a_few_cases() {
    // After the first wave, only the few short cases fit. They would end one by one.
    let case = |size: f64| SimulatedCase::new(format!("solve {size}"), hours(size));
    let table = Vec::from_iter((0..200).map(|at| case(if at % 50 == 49 { 9.0 } else { 13.0 })));
    let held = |rule| {
        let first_round = Simulation::new(&table, NODE, rule, 0).after_pilot(100).play().remove(0);
        first_round[0].hours.held / 32.0
    };
    assert_eq!(held(Rule::Off), 24.0);
    assert!(held(Rule::Auto) < 13.5, "{}", held(Rule::Auto));
}

#[test]
fn cases_longer_than_a_job_block_no_others_and_the_rounds_end() {
    let case = |size: u32| SimulatedCase::new(format!("solve {size}"), hours(size.into()));
    let table = Vec::from_iter((0..60).map(|at| case(if at % 20 == 0 { 100 } else { 1 + at % 4 })));
    for jobs in [JobShape { count: 2, ..CORES }, NODE] {
        let all: SlotHours = Simulation::new(&table, jobs, Rule::Auto, 0)
            .play()
            .iter()
            .flatten()
            .map(|job| job.hours)
            .sum();
        assert_eq!(all.useful, 147.0);
    }
}

#[test]
fn cases_that_fit_no_job_and_look_like_the_rest_do_not_make_a_core_leave_at_once() {
    let rng = &mut Rng::with_seed(0);
    let case =
        |_| SimulatedCase::new("solve".into(), hours(if rng.f64() < 0.15 { 100.0 } else { 0.01 }));
    let table = Vec::from_iter((0..200).map(case));
    let [off, ours] = [Rule::Off, Rule::Auto]
        .map(|rule| Simulation::new(&table, JobShape { count: 1, ..CORES }, rule, 0).play().len());
    assert!(ours <= off + off / 10, "{ours} {off}");
}

/// When the last of eight single cores ends, with 2,000 cases of 0.45 s and then `more`.
fn end_of_short_cases(window: u64, more: &[f64]) -> f64 {
    let case = |seconds| SimulatedCase::new("solve".into(), Duration::from_secs_f64(seconds));
    let table = Vec::from_iter([&[0.45; 2000], more].concat().into_iter().map(case));
    let jobs = JobShape::new(8, 1, Duration::from_secs(window));
    let rounds = Simulation::new(&table, jobs, Rule::Auto, 0).play();
    assert_eq!(rounds.len(), 1);
    (rounds[0].iter().map(|job| job.ended).max().unwrap() - Timestamp::default()).as_secs_f64()
}

#[test]
fn batches_of_short_cases_need_no_second_round_where_the_jobs_have_just_enough_time() {
    assert!(end_of_short_cases(115, &[]) < 127.0);
}

#[test]
fn long_cases_that_hide_in_the_last_batch_are_shared_out() {
    let (without, with) = (end_of_short_cases(1000, &[]), end_of_short_cases(1000, &[100.0; 6]));
    assert!(with < without + 115.0, "{without} {with}");
}

#[test]
fn where_jobs_wait_as_long_as_they_run_rolling_takes_half_the_time_and_wastes_no_more() {
    let both = BLIND[2].compare(BUSY_CORES, Rule::Off, Queue::with_mean(BUSY_CORES.window), 4);
    let Comparison { in_rounds, rolling } = both;
    assert!(both.share_of_time() <= 0.5, "{both:?}");
    assert!(rolling.killed + rolling.idle <= in_rounds.killed + in_rounds.idle, "{both:?}");
}

#[test]
fn rolling_jobs_finish_every_case_that_fits_and_never_exceed_their_number() {
    let case = |size: u32| SimulatedCase::new(format!("solve {size}"), hours(size.into()));
    let table = Vec::from_iter((0..120).map(|at| case(if at == 50 { 100 } else { 1 + at % 9 })));
    let (jobs, queue) = (JobShape { count: 3, slots: 2, ..CORES }, Queue::with_mean(hours(2.0)));
    for rule in [Rule::Off, META, Rule::Auto] {
        let played = Simulation::new(&table, jobs, rule, 0).rolling(queue).play();
        let played = Vec::from_iter(played.iter().flatten());
        assert_eq!(played.iter().map(|job| job.hours.useful).sum::<f64>(), 585.0);
        let life = |job: &JobResult| job.ended - hours(job.hours.held / 2.0)..job.ended;
        let running_at = |at| played.iter().filter(|job| life(job).contains(&at)).count();
        assert_eq!(played.iter().map(|job| running_at(life(job).start)).max(), Some(3));
    }
}

#[test]
fn a_spare_takes_over_the_case_that_the_last_job_cuts_off() {
    let table = [14.0, 14.0].map(|it| SimulatedCase::new("solve".into(), hours(it)));
    let farm = Simulation::new(&table, JobShape { count: 1, ..CORES }, Rule::Off, 0);
    let rounds = farm.rolling(Queue::with_mean(Duration::ZERO)).play();
    let ends = Vec::from_iter(rounds[0].iter().map(|job| job.ended - Timestamp::default()));
    assert_eq!((rounds.len(), ends), (1, vec![hours(24.0), hours(38.0)]));
}

/// The share of a node of four that sixteen cases of these CPUs fill, from the first to the last.
fn fullness_of_four(cpus: &[u32], rng: &mut Rng) -> f64 {
    // No two cases end at quite the same moment.
    let case =
        |cpus| SimulatedCase::new(format!("solve #FARM cpus={cpus}"), hours(1.0 + rng.f64() / 1e3));
    let table = Vec::from_iter(cpus.iter().map(case));
    let job =
        Simulation::new(&table, JobShape { slots: 4, ..NODE }, Rule::Auto, 0).play()[0][0].hours;
    job.useful / job.held
}

#[test]
fn sixteen_cases_of_one_to_four_cpus_fill_a_node_of_four_in_any_order() {
    let (mut cpus, rng) = (Vec::from_iter((0..16).map(|at| 1 + at / 4)), &mut Rng::with_seed(0));
    for _ in 0..200 {
        assert!(fullness_of_four(&cpus, rng) >= 0.85, "{cpus:?}");
        rng.shuffle(&mut cpus);
    }
}

#[test]
fn mixed_cases_fill_the_scarcer_resource_of_large_nodes_while_others_wait() {
    for mix in MIXES {
        let [cpus, memory, _] = mix.fullness(0);
        assert!(cpus.max(memory) >= 0.95, "{}: {cpus} {memory}", mix.name);
    }
}

#[test]
fn a_case_that_needs_the_whole_node_does_not_starve_behind_small_ones() {
    let rng = &mut Rng::with_seed(0);
    let case = |at| match at {
        40 => SimulatedCase::new("solve #FARM cpus=4".into(), hours(0.5)),
        _ => SimulatedCase::new("solve".into(), hours(0.05 + rng.f64() / 10.0)),
    };
    let (table, jobs) = (Vec::from_iter((0..2000).map(case)), JobShape::new(1, 4, hours(3.0)));
    let mut farm = Simulation::new(&table, jobs, Rule::Off, 0);
    round::SimulatedRound::new(&mut farm).play(Timestamp::default());
    assert_eq!(farm.left[40], None);
}

#[test]
fn promised_times_keep_every_case_from_being_killed_from_the_first_on() {
    let case = |at: u32| {
        let time = 1 + at * 7 % 13;
        SimulatedCase::new(format!("solve #FARM time={time}h"), hours(time.into()))
    };
    let table = Vec::from_iter((0..40).map(case));
    for (rule, slots) in [(Rule::Auto, 1), (META, 1), (META, 4)] {
        let played = Simulation::new(&table, JobShape { count: 2, slots, ..CORES }, rule, 0).play();
        let all: SlotHours = played.iter().flatten().map(|job| job.hours).sum();
        assert_eq!((all.killed, all.useful), (0.0, 274.0));
    }
}
