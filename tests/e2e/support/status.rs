//! What farm reports as JSON.

use serde::Deserialize;

use super::TestFarm;

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Counts {
    pub succeeded: usize,
    pub failed: usize,
    pub running: usize,
    pub pending: usize,
}

#[derive(Deserialize)]
pub struct Row {
    pub id: u64,
    pub command: String,
    pub state: String,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
}

impl Counts {
    pub fn succeeded(succeeded: usize) -> Self {
        Self { succeeded, ..Self::default() }
    }

    pub fn failed(self, failed: usize) -> Self {
        Self { failed, ..self }
    }

    pub fn running(self, running: usize) -> Self {
        Self { running, ..self }
    }

    pub fn pending(self, pending: usize) -> Self {
        Self { pending, ..self }
    }
}

impl TestFarm {
    #[track_caller]
    pub fn counts(&self) -> Counts {
        let cases = &self.exec("status --json").succeeds().json()["cases"];
        let counts = Counts::deserialize(cases).unwrap();
        assert_eq!(
            cases["total"],
            counts.succeeded + counts.failed + counts.running + counts.pending
        );
        counts
    }

    #[track_caller]
    pub fn rounds(&self) -> u64 {
        self.exec("status --json").succeeds().json()["rounds"].as_u64().unwrap()
    }

    /// False too before the first round, when `status` refuses a blank table.
    pub fn is_open(&self) -> bool {
        let reply = self.exec("status --json");
        reply.status.success() && reply.json()["open"] == true
    }

    #[track_caller]
    pub fn rows(&self) -> Vec<Row> {
        Vec::deserialize(&self.exec("status --json --all").succeeds().json()["rows"]).unwrap()
    }

    /// The roles of the live jobs, sorted, each once.
    #[track_caller]
    pub fn queued_roles(&self) -> Vec<String> {
        let queue = self.exec("queue --json").succeeds().json();
        let jobs = queue["jobs"].as_array().unwrap();
        let mut roles = Vec::from_iter(jobs.iter().map(|job| job["role"].as_str().unwrap().into()));
        roles.sort();
        roles.dedup();
        roles
    }
}
