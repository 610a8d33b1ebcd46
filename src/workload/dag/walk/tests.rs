//! Runs workflows through the real scheduler on a virtual clock.

use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::case::Failure;
use crate::schedule::{Action, Rule, Scheduler};
use crate::time::Timestamp;

/// Whether a DAG is scheduled as in a farm, and not strictly by priority.
const FAIR: bool = true;
const STRICT: bool = false;

#[derive(Debug, Clone, Copy)]
struct Attempt {
    task: usize,
    host: usize,
    start: u64,
    end: u64,
}

/// `behave` gives a task's seconds, and whether it succeeds. Attempts come in order of starting.
fn run(
    dag: &Dag,
    hosts: &[Host],
    is_fair: bool,
    behave: impl Fn(usize) -> (u64, bool),
) -> Vec<Attempt> {
    let forwarder =
        Forwarder::open("/nonexistent/log".into(), "/".into(), None, |_| false).unwrap();
    let forwarding = Forwarding { forwarder, key: Box::new(|task| task.to_string()) };
    let roles = (0..dag.len() as u64).map(|task| TaskRole::Runs(CaseId(task))).collect();
    let options = WalkOptions {
        tries: 1,
        request: Box::new(|task| dag.request(task, Request::ONE_CPU)),
        max_failures: None,
        longest_path_first: is_fair,
    };
    let mut walk = DagWalk::new(dag, roles, options, hosts, forwarding);
    assert_eq!(walk.first_too_large(), None);
    let mut scheduler = match is_fair {
        true => Scheduler::new(hosts.into(), Rule::Off, Timestamp::default(), None, 0),
        false => Scheduler::strict(hosts.into()),
    };

    let (mut attempts, mut running, mut now) = (Vec::new(), BTreeSet::new(), 0);
    loop {
        let time = Timestamp::default() + Duration::from_secs(now);
        let event = match scheduler.next(time) {
            Some(Action::Claim(_)) => match walk.available().unwrap() {
                Available::Known(event) => Some(event),
                Available::ToClaim(_) => panic!("a DAG has no list"),
            },
            Some(Action::Settle { case, outcome }) => walk.settle(case, outcome).unwrap(),
            Some(Action::Start { case, host, .. }) => {
                let (task, host) = (case.0 as usize, host.0);
                attempts.push(Attempt { task, host, start: now, end: now + behave(task).0 });
                running.insert((now + behave(task).0, case));
                None
            }
            Some(Action::Finish(Stop::NoCaseLeft)) => return attempts,
            Some(other) => panic!("{other:?}"),
            None => {
                let (end, case) = running.pop_first().expect("a hang");
                now = end;
                let (seconds, succeeds) = behave(case.0 as usize);
                let outcome =
                    if succeeds { Outcome::Succeeded } else { Outcome::Failed(Failure::Exit(1)) };
                Some(Event::Ended { case, outcome, runtime: Duration::from_secs(seconds) })
            }
        };
        event.into_iter().for_each(|event| scheduler.handle(event, time));
    }
}

fn parse(text: &str) -> Dag {
    Dag::parse(text.into(), "test.dag").unwrap()
}

fn start_order(text: &str, cpus: u32, is_fair: bool) -> Vec<String> {
    let dag = parse(text);
    let attempts =
        run(&dag, &[Host::with_slots(cpus)], is_fair, |task| (10 + task as u64 % 7, true));
    attempts.iter().map(|attempt| dag.name(attempt.task).into()).collect()
}

#[test]
fn priority_goes_first_and_then_the_longest_path() {
    let dag = "TASK leaf x\nTASK head x\nTASK tail x\nTASK urgent -p 1 x\nEDGE head tail";
    assert_eq!(start_order(dag, 1, FAIR), ["urgent", "head", "leaf", "tail"]);
    assert_eq!(start_order(dag, 1, STRICT), ["urgent", "leaf", "head", "tail"]);
}

#[test]
fn only_the_fair_policy_keeps_small_tasks_from_starving_a_large_one() {
    let small: String = (0..100).map(|n| format!("TASK small{n} x\n")).collect();
    let dag = format!("TASK first -p 2 x\nTASK large -p 1 -c 4 x\nEDGE first large\n{small}");
    let place = |policy| start_order(&dag, 4, policy).iter().position(|name| name == "large");
    assert!(place(FAIR) < Some(10));
    assert_eq!(place(STRICT), Some(101));
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn no_edge_is_broken_no_host_is_oversubscribed_and_every_runnable_task_runs(
        hosts in prop::collection::vec((1..6u32, 1..6u32, 0..100u32), 1..4),
        tasks in prop::collection::vec(((0..4usize, 0..9u32, 0..100u32), -2..2i32, 1..20u64, prop::bool::weighted(0.9)), 1..40),
        edges in prop::collection::vec((0..40usize, 0..40usize), 0..80),
        reserves_hosts in any::<bool>(),
    ) {
        let hosts: Vec<_> = hosts.iter().map(|&(slots, cpus, memory)| Host { cpus, memory, ..Host::with_slots(slots) }).collect();
        let edges: Vec<_> = edges.into_iter().filter(|(a, b)| a < b && *b < tasks.len()).collect();
        let mut text = String::new();
        for (task, ((host, cpus, memory), priority, ..)) in tasks.iter().enumerate() {
            let host = hosts[host % hosts.len()];
            let (cpus, memory) = (1 + cpus % host.cpus, memory % (host.memory + 1));
            text += &format!("TASK t{task} -c {cpus} -m {memory} -p {priority} x\n");
        }
        text.extend(edges.iter().map(|(parent, child)| format!("EDGE t{parent} t{child}\n")));
        let dag = parse(&text);
        let attempts = run(&dag, &hosts, reserves_hosts, |task| (tasks[task].2, tasks[task].3));

        let of = |task| attempts.iter().filter(move |attempt: &&Attempt| attempt.task == task);
        for task in 0..tasks.len() {
            let parents = || edges.iter().filter(|edge| edge.1 == task).map(|edge| edge.0);
            let is_runnable = parents().all(|parent| tasks[parent].3 && of(parent).count() == 1);
            prop_assert_eq!(of(task).count(), usize::from(is_runnable));
            prop_assert!(of(task).all(|own| parents().flat_map(of).all(|parent| parent.end <= own.start)));
        }
        for one in &attempts {
            let beside = || attempts.iter().filter(|a| a.host == one.host && (a.start..a.end).contains(&one.start));
            prop_assert!(beside().count() as u32 <= hosts[one.host].slots);
            prop_assert!(beside().map(|a| dag.request(a.task, Request::ONE_CPU).cpus).sum::<u32>() <= hosts[one.host].cpus);
            prop_assert!(beside().map(|a| dag.request(a.task, Request::ONE_CPU).memory).sum::<u32>() <= hosts[one.host].memory);
        }
    }
}
