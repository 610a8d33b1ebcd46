//! What the cases themselves recorded through `bin/witness`, whatever farm says of them.

use std::collections::BTreeSet;
use std::fs;

use super::{TestFarm, wait_until};

/// The start or the end of an attempt.
#[derive(Debug)]
pub struct Sighting {
    pub case: usize,
    pub node: String,
    pub job: String,
    pub metajob_id: String,
    pub slot: String,
    pub pid: u32,
    /// In seconds since the epoch.
    pub time: u64,
}

impl Sighting {
    fn parse(record: &str) -> Self {
        let [case, node, job, metajob_id, slot, pid, time] = Vec::from_iter(record.split(' '))[..]
        else {
            panic!("a case recorded {record:?}");
        };
        Self {
            case: case.parse().unwrap(),
            node: node.into(),
            job: job.into(),
            metajob_id: metajob_id.into(),
            slot: slot.into(),
            pid: pid.parse().unwrap(),
            time: time.parse().unwrap(),
        }
    }
}

impl TestFarm {
    pub fn starts(&self) -> Vec<Sighting> {
        self.sightings("start ")
    }

    pub fn ends(&self) -> Vec<Sighting> {
        self.sightings("end ")
    }

    /// How often each case started, from case 1 to the last one that did.
    pub fn attempts(&self) -> Vec<usize> {
        let mut attempts = Vec::new();
        for start in self.starts() {
            attempts.resize(attempts.len().max(start.case), 0);
            attempts[start.case - 1] += 1;
        }
        attempts
    }

    /// How many values of one field the cases saw, such as nodes or slots.
    pub fn distinct(&self, field: fn(Sighting) -> String) -> usize {
        self.starts().into_iter().map(field).collect::<BTreeSet<_>>().len()
    }

    #[track_caller]
    pub fn wait_for_starts(&self, count: usize) {
        wait_until(&format!("{count} cases have started"), || self.starts().len() >= count);
    }

    /// Lets go of the cases that wait in `gate NAME`, now or later.
    pub fn open_gate(&self, name: &str) {
        fs::write(self.test_dir().join("gates").join(name), "").unwrap();
    }

    fn sightings(&self, kind: &str) -> Vec<Sighting> {
        let evidence = fs::read_to_string(self.test_dir().join("evidence")).unwrap();
        let whole_lines = evidence.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        whole_lines.filter_map(|line| line.strip_prefix(kind)).map(Sighting::parse).collect()
    }
}
