//! Finds the cases that need more than the user's jobs have, and those that have needed more.

use anyhow::Result;

use crate::request::{Megabytes, Past};
use crate::rounds::Snapshot;
use crate::state::Misfits;
use crate::submit::{SbatchBuilder, fit, larger};
use crate::time::Rounded;

impl Snapshot {
    /// Whether the cases may differ in what they hold.
    pub fn has_requests(&self) -> bool {
        self.round().is_some_and(|round| {
            round.plan.config.has_room_requests() || self.ledger.carried().next().is_some()
        })
    }

    /// The cases for which the follow-up job can submit larger jobs.
    pub fn outgrown(&self) -> Option<Misfits> {
        let round = self.round()?;
        let submission = round.plan.submission.as_ref()?;
        self.setbacks.misfits(&self.ledger, round.plan.origin, |need, is_raised, capacity| {
            is_raised && larger::is_within_reach(need, capacity, submission)
        })
    }

    /// Names the cases that fit no job, unless larger jobs are still to come for them.
    pub(super) fn too_large(&self) -> Result<Option<String>> {
        let Some(round) = self.round() else { return Ok(None) };
        let submission = round.plan.submission.as_ref();
        let growing = submission.filter(|_| !self.activity.is_over());
        let misfits =
            self.setbacks.misfits(&self.ledger, round.plan.origin, |need, is_raised, capacity| {
                !(is_raised
                    && growing.is_some_and(|it| larger::is_within_reach(need, capacity, it)))
            });
        let Some(misfits) = misfits else { return Ok(None) };
        // The advice can do without a job script that has been lost.
        let options = |_| SbatchBuilder::frozen_in(round).map(|it| it.options).unwrap_or_default();
        let (options, table) = (submission.map(options), self.ledger.table()?);
        let problem = fit::problem(&misfits, table, &round.plan.config, options.as_ref());
        Ok(Some(format!("{}; {}", problem.message, problem.help)))
    }

    /// A sentence on the cases that a retry has given more memory, and one on those given more time.
    pub fn needed_more(&self) -> Result<Vec<String>> {
        let Some(round) = self.round() else { return Ok(Vec::new()) };
        let pasts = self.ledger.carried().map(|it| (it, self.ledger.past(it, round.plan.origin)));
        let (pasts, mut sentences) = (Vec::from_iter(pasts), Vec::new());
        let mut add = |what, amount: fn(&Past) -> u32, words: fn(u32) -> String| -> Result<()> {
            let raised = || pasts.iter().filter(|(_, past)| amount(past) > 0);
            if let Some(most) = raised().map(|(_, past)| amount(past)).max() {
                let cases = self.ledger.table()?.describe(&Vec::from_iter(raised().map(|it| it.0)));
                let up_to = if raised().count() > 1 { "up to " } else { "" };
                sentences.push(format!("{cases} needed more {what}: {up_to}{}", words(most)));
            }
            Ok(())
        };
        add("memory", |past| past.memory, |most| Megabytes(most).to_string())?;
        let words = |most| Rounded(std::time::Duration::from_secs(u64::from(most))).to_string();
        add("time", |past| past.seconds, words)?;
        Ok(sentences)
    }
}
