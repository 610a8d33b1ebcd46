//! What the cases themselves recorded through `bin/witness`, whatever farm says of them.

use super::{TestFarm, quoted, wait_until};

/// The start or the end of an attempt.
#[derive(Debug)]
pub struct Sighting {
    pub case: usize,
    /// Such as `7` or `7_2`, as scancel and scontrol take it.
    pub job: String,
    /// In seconds since the epoch, by the node's clock.
    pub time: f64,
}

impl Sighting {
    fn parse(record: &str) -> Self {
        let [case, job, time] = Vec::from_iter(record.split(' '))[..] else {
            panic!("a case recorded {record:?}");
        };
        Self { case: case.parse().unwrap(), job: job.into(), time: time.parse().unwrap() }
    }
}

impl TestFarm {
    /// The earliest first.
    #[track_caller]
    pub fn starts(&self) -> Vec<Sighting> {
        self.sightings("start ")
    }

    /// The attempts whose command returned, the earliest first.
    #[track_caller]
    pub fn ends(&self) -> Vec<Sighting> {
        self.sightings("end ")
    }

    #[track_caller]
    pub fn wait_for_starts(&self, count: usize) {
        wait_until(&format!("{count} cases have started"), || self.starts().len() >= count);
    }

    /// Lets go of the cases that wait in `gate NAME`, now or later.
    #[track_caller]
    pub fn open_gate(&self, name: &str) {
        self.shell_on("fs", &format!("echo {} >>../gates", quoted(name))).succeeds();
    }

    #[track_caller]
    fn sightings(&self, kind: &str) -> Vec<Sighting> {
        let evidence = self.shell_on("fs", "shopt -s nullglob; cat /dev/null ../evidence/*");
        let evidence = evidence.succeeds().stdout;
        let records = evidence.lines().filter_map(|line| line.strip_prefix(kind));
        let mut sightings = Vec::from_iter(records.map(Sighting::parse));
        sightings.sort_by(|a, b| a.time.total_cmp(&b.time));
        sightings
    }
}
