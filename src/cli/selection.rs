//! The flags that say which cases a round runs.

use std::num::NonZeroUsize;

use super::plan;
use crate::workload::{EditPolicy, Selection};

#[derive(clap::Args)]
#[group(id = "selection")]
pub struct Args {
    /// Run only these cases, such as 3,7,10-20, unless they have succeeded
    #[arg(long, value_name = "IDS")]
    only: Option<String>,
    /// Run only these cases, even if they have succeeded; their new results count
    #[arg(long, value_name = "IDS")]
    redo: Option<String>,
    /// Run only so many random cases, as a pilot for `farm estimate`; their results count
    #[arg(long, value_name = "K", conflicts_with_all = ["only", "redo"])]
    sample: Option<NonZeroUsize>,
    /// Expect more cases from `farm push`, until `farm close`; for submit, this implies -auto
    #[arg(long)]
    pub open: bool,
    /// The model's task to solve [default: the last round's, or the only one]
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    plan: plan::PlanFlags,
}

impl Args {
    pub fn selection(&self, on_edit: EditPolicy) -> Selection {
        Selection {
            on_edit,
            only: self.only.clone(),
            redo: self.redo.clone(),
            sample: self.sample.map(Into::into),
            is_open: self.open,
            model_flags: self.plan.model_flags(self.task.clone()),
        }
    }
}
