//! How the user decides what becomes of results that an edit has put in doubt.

use anyhow::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Changed {
    Rerun,
    KeepResults,
}

#[derive(Clone, Copy)]
pub struct EditPolicy {
    /// What `--rerun-changed` or `--keep-results` says.
    pub flag: Option<Changed>,
    /// Decides if there is no flag. It gets a sentence that names the successes in doubt.
    pub ask: fn(&str) -> Result<Changed>,
    /// Whether every `RUN<id>/` stays in place if there is no flag.
    pub keeps_folders: bool,
}

/// Keeps everything and asks nothing, for a command that only looks.
impl Default for EditPolicy {
    fn default() -> Self {
        Self {
            flag: Some(Changed::KeepResults),
            ask: |_| Ok(Changed::KeepResults),
            keeps_folders: true,
        }
    }
}

impl EditPolicy {
    pub fn about(self, doubt: &str) -> Result<Changed> {
        self.flag.map_or_else(|| (self.ask)(doubt), Ok)
    }
}
