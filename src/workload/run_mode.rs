//! Where the cases will run, which decides what they inherit and how many run at once.

use std::num::NonZeroU32;

use crate::config::Config;
use crate::slurm::Options;
use crate::state::Size;

#[derive(Clone, Copy)]
pub enum RunMode<'a> {
    /// Under `farm run` with this `-j`, with no job and no job script.
    Here(Option<NonZeroU32>),
    /// In jobs that are submitted with these options and this N.
    Jobs(&'a Options, Size),
}

impl RunMode<'_> {
    /// Whether no job runs more than one case.
    pub fn gives_each_case_a_job(self, config: &Config) -> bool {
        matches!(self, Self::Jobs(_, Size::OnePerCase)) && !config.packs_cases()
    }

    pub fn has_one_slot(self, config: &Config) -> bool {
        match self {
            Self::Here(slots) => slots == Some(NonZeroU32::MIN),
            Self::Jobs(_, size) => matches!(size, Size::Count(1)) && !config.packs_cases(),
        }
    }
}
