use std::ops::Range;

use tempfile::TempDir;

use super::*;
use crate::request::{Capacity, Room};
use crate::schedule::End;

struct Round {
    dir: TempDir,
    layout: ListLayout,
}

impl Round {
    fn new(boundaries: &[u64], jobs: u64) -> Self {
        let sections = boundaries.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let round = Self {
            dir: tempfile::tempdir().unwrap(),
            layout: ListLayout { sections, jobs, ..Default::default() },
        };
        create_tokens(&round.tokens(), &round.layout).unwrap();
        round
    }

    fn tokens(&self) -> PathBuf {
        self.dir.path().join("claims")
    }

    fn worker(&self, name: impl std::fmt::Display) -> Claims {
        Claims::new(self.tokens(), self.layout.clone(), format!("{name}.0.0"))
    }
}

#[derive(Debug, PartialEq)]
enum Claim {
    Won(Vec<u64>),
    NothingFits(Stop),
    Unsure,
    AllStarted,
}

/// Stands in for the scheduler's choice.
enum Taste {
    Anything,
    /// Reverses each range once, and passes on it when the case at its near end is below this.
    AtLeast(u64),
}
use Taste::Anything;

impl Claims {
    fn claim(
        &mut self,
        demand @ Demand { end, at_most, .. }: Demand,
        taste: &Taste,
    ) -> Result<Claim> {
        loop {
            let range = match self.next_range(demand)? {
                Found::Range(candidate) => candidate.range,
                Found::NothingFits(refusal) => return Ok(Claim::NothingFits(refusal)),
                Found::NothingYet => return Ok(Claim::Unsure),
                Found::NothingLeft => return Ok(Claim::AllStarted),
            };
            match taste {
                Taste::AtLeast(_) if range.arrangement.is_none() => {
                    self.replace(&range.arranged(range.places(End::Far, range.len()), 0))?;
                }
                Taste::AtLeast(least) if range.places(End::Near, 1)[0] < *least => {
                    self.pass(Stop::TimeLimit);
                }
                _ if self.replace(&range.without(end, at_most))? => {
                    return Ok(Claim::Won(range.places(end, at_most)));
                }
                _ => {}
            }
        }
    }
}

fn won(places: Range<u64>) -> Claim {
    Claim::Won(places.collect())
}

fn exactly(count: u64) -> Demand {
    Demand::new(count, count, End::Near)
}

#[test]
fn contending_workers_get_each_place_once() {
    let round = Round::new(&[0, 3000, 3000, 3500], 40);
    let drain = |name| {
        let (mut claims, mut won) = (round.worker(name), Vec::new());
        loop {
            match claims.claim(Demand::new(1, 7, End::Near), &Anything).unwrap() {
                Claim::Won(places) => won.extend(places),
                Claim::Unsure => std::thread::yield_now(),
                Claim::AllStarted => return won,
                Claim::NothingFits(_) => unreachable!("anything fits"),
            }
        }
    };
    let mut all: Vec<u64> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..8).map(|name| scope.spawn(move || drain(name))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..3500));
}

#[test]
fn sections_go_in_order_and_can_be_claimed_from_the_far_end() {
    let round = Round::new(&[0, 10, 20], 1);
    let mut worker = round.worker("a");
    assert_eq!(
        worker.claim(Demand { end: End::Far, ..exactly(2) }, &Anything).unwrap(),
        Claim::Won(vec![9, 8])
    );
    assert_eq!(worker.claim(exactly(50), &Anything).unwrap(), won(0..8));
    assert_eq!(worker.claim(exactly(50), &Anything).unwrap(), won(10..20));
}

#[test]
fn work_is_not_out_while_a_worker_may_hand_some_back() {
    let round = Round::new(&[0, 10], 2);
    let (mut slow, mut other) = (round.worker("slow"), round.worker("other"));
    assert_eq!(slow.claim(exactly(10), &Anything).unwrap(), won(0..10));
    assert_eq!(other.claim(exactly(1), &Anything).unwrap(), Claim::Unsure);

    slow.hand_back((4..10).collect()).unwrap();
    slow.release().unwrap();
    assert_eq!(other.claim(exactly(10), &Anything).unwrap(), won(4..10));
    assert_eq!(other.claim(exactly(1), &Anything).unwrap(), Claim::AllStarted);
}

#[test]
fn a_token_missing_from_the_listing_is_not_taken_for_spent() {
    let round = Round::new(&[0, 10], 1);
    fs::remove_file(round.tokens().join("0.0-10.new")).unwrap();
    assert_eq!(round.worker("a").claim(exactly(1), &Anything).unwrap(), Claim::Unsure);
}

#[test]
fn a_worker_finds_the_cases_that_it_has_handed_back_though_a_listing_misses_them() {
    let round = Round::new(&[0, 10], 2);
    let (mut worker, mut other) = (round.worker("a"), round.worker("b"));
    let unlisted = |worker: &mut Claims| {
        Vec::from_iter(worker.unspent_tokens(&[]).into_iter().flat_map(|token| token.places))
    };
    assert_eq!(worker.claim(exactly(10), &Anything).unwrap(), won(0..10));
    worker.hand_back((6..10).collect()).unwrap();
    assert_eq!(unlisted(&mut worker), [6, 7, 8, 9]);
    assert_eq!(worker.claim(exactly(2), &Anything).unwrap(), won(6..8));
    assert_eq!(unlisted(&mut worker), [8, 9]);
    assert_eq!(other.claim(exactly(2), &Anything).unwrap(), won(8..10));
    assert!(unlisted(&mut worker).is_empty());
}

#[test]
fn an_arrangement_holds_for_every_worker_and_goes_with_its_token() {
    let round = Round::new(&[0, 6], 2);
    let (mut one, mut other, picky) = (round.worker("a"), round.worker("b"), &Taste::AtLeast(4));
    assert_eq!(one.claim(exactly(2), picky).unwrap(), Claim::Won(vec![5, 4]));
    assert_eq!(one.claim(exactly(1), picky).unwrap(), Claim::NothingFits(Stop::TimeLimit));
    assert_eq!(other.claim(exactly(9), &Anything).unwrap(), Claim::Won(vec![3, 2, 1, 0]));
    other.hand_back(vec![2, 0]).unwrap();
    assert_eq!(other.claim(exactly(9), &Anything).unwrap(), Claim::Won(vec![2, 0]));
    assert_eq!(other.claim(exactly(1), &Anything).unwrap(), Claim::AllStarted);
    assert_eq!(names_in(&round.tokens()).unwrap(), ["0.6-6.b_0_0+1"]);
}

#[test]
fn cases_that_are_too_large_go_to_larger_jobs_alone_in_one_token() {
    let round = Round::new(&[0, 4], 1);
    let job = |name, cpus, memory| {
        let room = Room { cpus, memory, ..Room::default() };
        round.worker(name).with_capacity(Capacity { room, time: std::time::Duration::MAX })
    };
    let (mut small, mut wide) = (job("a", 2, 800), job("b", 8, 100));
    for first in [0, 2] {
        assert_eq!(small.claim(exactly(2), &Anything).unwrap(), won(first..first + 2));
        small.leave_to_larger(vec![first + 1]).unwrap();
    }
    assert_eq!(small.claim(exactly(2), &Anything).unwrap(), Claim::AllStarted);
    assert!(!round.worker("onlooker").is_anything_owed().unwrap());

    assert_eq!(wide.claim(exactly(2), &Anything).unwrap(), Claim::Won(vec![1, 3]));
    wide.leave_to_larger(vec![3]).unwrap();
    for job in [&mut wide, &mut small] {
        assert_eq!(job.claim(exactly(2), &Anything).unwrap(), Claim::AllStarted);
    }
    assert_eq!(job("c", 8, 900).claim(exactly(2), &Anything).unwrap(), won(3..4));
}
