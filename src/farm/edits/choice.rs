//! The user's say in what becomes of work that an edit has put in doubt.

use anyhow::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Changed {
    Rerun,
    KeepResults,
}

#[derive(Debug)]
pub enum Question<'a> {
    /// Needs an answer. The sentence names the successes that are in doubt.
    Open(&'a str),
    /// Is never put to the user, and has this answer unless a flag gives another.
    WithDefault(Changed),
}

pub type Chooser<'a> = &'a dyn Fn(Question) -> Result<Changed>;
