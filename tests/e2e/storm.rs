//! One farm meets every kind of fault in turn, each while cases are running.

use std::collections::BTreeMap;
use std::fs;

use crate::support::{Counts, Mode, Sighting, TestFarm, times, wait_until};

const CASES: usize = 100;
const RESUBMIT: &str = "resubmit 2 -auto --requeue";

struct Storm {
    farm: TestFarm,
    /// How often each case had started when its success was first seen on record.
    successes: BTreeMap<usize, usize>,
}

impl Storm {
    /// A process id can be given again, so the directory must be the case's too.
    fn is_running(&self, start: &Sighting) -> bool {
        let dir = self.farm.dir().join(format!("RUN{}", start.case));
        fs::read_link(format!("/proc/{}/cwd", start.pid)).is_ok_and(|cwd| cwd == dir)
    }

    /// Waits for a running case, on `node` if it has one, and resubmits if the farm has stopped.
    fn running_case(&self, node: &str) -> Sighting {
        let mut running = Vec::new();
        wait_until("a case runs", || {
            if self.farm.cluster().live_jobs().is_empty() {
                self.farm.exec(RESUBMIT).succeeds();
            }
            running.extend(self.farm.starts().into_iter().filter(|start| self.is_running(start)));
            !running.is_empty()
        });
        running.into_iter().max_by_key(|start| start.node == node).unwrap()
    }

    fn release(&self, case: &Sighting) {
        self.farm.open_gate(&format!("{}.{}", case.case, case.pid));
    }

    /// Lets a case succeed, so that there is something to lose, and returns one that still runs.
    fn victim(&mut self, node: &str) -> Sighting {
        let lucky = self.running_case(node);
        self.release(&lucky);
        wait_until("a success is on record", || {
            self.check_successes();
            self.successes.contains_key(&lucky.case)
        });
        self.running_case(node)
    }

    fn worker_of(&self, case: &Sighting) -> u32 {
        let parent = self.farm.shell(&format!("grep ^PPid: /proc/{}/status", case.pid)).succeeds();
        parent.stdout["PPid:".len()..].trim().parse().unwrap()
    }

    /// The victim waits for ever unless something ends it.
    fn wait_for_end_of(&self, victim: &Sighting) {
        wait_until("the job and its cases are gone", || {
            let of_job = self.farm.starts().into_iter().filter(|start| start.job == victim.job);
            self.farm.cluster().live_jobs().iter().all(|job| job.id != victim.job)
                && !of_job.into_iter().any(|start| self.is_running(&start))
        });
    }

    fn check_successes(&mut self) {
        let (rows, attempts) = (self.farm.rows(), self.farm.attempts());
        for (row, id) in rows.iter().zip(1..) {
            assert_ne!(row.state, "failed", "case {id} was only interrupted");
            if row.state == "succeeded" {
                let then = self.successes.entry(id).or_insert(attempts[id - 1]);
                assert_eq!(attempts[id - 1], *then, "case {id} ran again after its success");
            } else {
                assert!(!self.successes.contains_key(&id), "case {id} lost its success");
            }
        }
    }

    fn kill_worker(&mut self, node: &str) {
        let victim = self.victim(node);
        self.farm.shell(&format!("kill -KILL {}", self.worker_of(&victim))).succeeds();
        self.wait_for_end_of(&victim);
    }

    fn restart_controller(&mut self) {
        let bystander = self.victim("n1");
        self.farm.cluster().restart_controller();
        assert!(self.is_running(&bystander));
    }

    fn requeue(&mut self) {
        let victim = self.victim("n1");
        self.farm.cluster().requeue(&victim.job);
        wait_until("the requeued job's case is gone", || !self.is_running(&victim));
    }

    /// No file of the worker can grow. The limit leaves room for its guardian's list in memory.
    fn fill_disk(&mut self) {
        let victim = self.victim("n2");
        self.farm
            .shell(&format!("prlimit --fsize=48 --pid {}", self.worker_of(&victim)))
            .succeeds();
        self.release(&victim);
        wait_until("the worker has stopped, and its job has ended", || {
            // Other ranks finish what they have begun.
            let starts = self.farm.starts();
            starts.iter().filter(|start| start.job == victim.job).for_each(|s| self.release(s));
            self.farm.cluster().live_jobs().iter().all(|job| job.id != victim.job)
        });
        self.check_successes();
        assert!(!self.successes.contains_key(&victim.case), "a case counts without its record");
    }

    fn cancel(&mut self) {
        let victim = self.victim("n1");
        self.farm.cluster().cancel(&victim.job);
        self.wait_for_end_of(&victim);
    }
}

fn loses_nothing(mode: Mode) {
    let farm = mode.farm(times(CASES, "witness alone")).with_final("echo gathered");
    farm.exec("submit 2 -auto --requeue").succeeds();
    let mut storm = Storm { farm, successes: BTreeMap::new() };

    storm.kill_worker("n2");
    storm.restart_controller();
    storm.requeue();
    storm.kill_worker("n1");
    storm.cancel();
    storm.fill_disk();

    storm.check_successes();
    storm.farm.open_gate("all");
    storm.farm.cluster().settle();
    if storm.farm.counts().pending > 0 {
        storm.farm.finish(RESUBMIT);
    }
    storm.check_successes();
    let farm = storm.farm;
    assert_eq!(farm.counts(), Counts::succeeded(CASES));
    assert!((1..=CASES).all(|id| farm.ends().iter().any(|end| end.case == id)));
    assert!(!farm.has("../overlaps"), "ran twice at once: {}", farm.read("../overlaps"));
    assert_eq!(farm.read("final-runs"), "gathered\n");
}

#[test]
fn jobs_that_share_a_table_lose_nothing() {
    loses_nothing(Mode::Meta);
}

#[cfg(feature = "mpi")]
#[test]
fn ranks_lose_nothing() {
    loses_nothing(Mode::Mpirun);
}
