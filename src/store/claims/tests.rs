use tempfile::TempDir;

use super::*;

struct Round {
    dir: TempDir,
    lanes: Lanes,
}

impl Round {
    fn new(boundaries: &[u64], jobs: u64) -> Self {
        let sections = boundaries.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let round = Self { dir: tempfile::tempdir().unwrap(), lanes: Lanes { sections, jobs } };
        round.lanes.create_tokens(&round.tokens()).unwrap();
        round
    }

    fn tokens(&self) -> PathBuf {
        self.dir.path().join("claims")
    }

    fn worker(&self, name: impl std::fmt::Display) -> Claims {
        Claims::new(self.tokens(), self.lanes.clone(), format!("{name}.0.0"))
    }
}

fn exactly(count: u64) -> Want {
    Want { at_least: count, at_most: count, end: End::Near }
}

#[test]
fn contending_workers_get_each_place_once() {
    let round = Round::new(&[0, 3000, 3000, 3500], 40);
    let drain = |name| {
        let (mut claims, mut won) = (round.worker(name), Vec::new());
        loop {
            match claims.claim(Want { at_least: 1, at_most: 7, end: End::Near }).unwrap() {
                Claim::Won(places) => won.extend(places),
                Claim::Unsure => std::thread::yield_now(),
                Claim::AllStarted => return won,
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
    assert_eq!(worker.claim(Want { end: End::Far, ..exactly(2) }).unwrap(), Claim::Won(8..10));
    assert_eq!(worker.claim(exactly(50)).unwrap(), Claim::Won(0..8));
    assert_eq!(worker.claim(exactly(50)).unwrap(), Claim::Won(10..20));
}

#[test]
fn work_is_not_out_while_a_worker_may_hand_some_back() {
    let round = Round::new(&[0, 10], 2);
    let (mut slow, mut other) = (round.worker("slow"), round.worker("other"));
    assert_eq!(slow.claim(exactly(10)).unwrap(), Claim::Won(0..10));
    assert_eq!(other.claim(exactly(1)).unwrap(), Claim::Unsure);

    slow.hand_back(4..10).unwrap();
    slow.release().unwrap();
    assert_eq!(other.claim(exactly(10)).unwrap(), Claim::Won(4..10));
    assert_eq!(other.claim(exactly(1)).unwrap(), Claim::AllStarted);
}

#[test]
fn a_token_missing_from_the_listing_is_not_taken_for_spent() {
    let round = Round::new(&[0, 10], 1);
    fs::remove_file(round.tokens().join("0.0-10.new")).unwrap();
    assert_eq!(round.worker("a").claim(exactly(1)).unwrap(), Claim::Unsure);
}
