//! A round's cases in running order, and the tokens in `claims/` by which jobs share them.
//!
//! `list` has a line per case: its id, its past, and its line of the table. The past is the
//! milliseconds of its longest interrupted attempt. If it has had attempts, five numbers follow after
//! commas. `list.index` has the offset of each line and of the end, as little-endian 64-bit numbers.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::plan::Capacity;
use crate::case::CaseId;

/// `request::Past` explains the fields.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Past {
    pub attempts: u32,
    pub resumes: u32,
    pub memory: u32,
    pub seconds: u32,
    pub is_suspect: bool,
}

pub struct Line<'a> {
    pub case: CaseId,
    pub ran_for: Duration,
    pub past: Past,
    pub text: &'a str,
}

impl<'a> Line<'a> {
    /// Returns the line with its newline.
    pub fn written(&self) -> String {
        let (Self { case, past, text, .. }, milliseconds) = (self, self.ran_for.as_millis());
        if *past == Past::default() {
            return format!("{case} {milliseconds} {text}\n");
        }
        let Past { attempts, resumes, memory, seconds, is_suspect } = *past;
        let suspect = u8::from(is_suspect);
        format!("{case} {milliseconds},{attempts},{resumes},{memory},{seconds},{suspect} {text}\n")
    }

    /// Reads a line without its newline.
    pub fn parse(line: &'a str) -> Option<Self> {
        let (case, rest) = line.split_once(' ')?;
        let (past, text) = rest.split_once(' ')?;
        let (milliseconds, past) = match past.split_once(',') {
            None => (past, Past::default()),
            Some((milliseconds, numbers)) => (milliseconds, parse_past(numbers)?),
        };
        let ran_for = Duration::from_millis(milliseconds.parse().ok()?);
        Some(Self { case: CaseId(case.parse().ok()?), ran_for, past, text })
    }
}

fn parse_past(numbers: &str) -> Option<Past> {
    let numbers: Vec<u32> = numbers.split(',').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let [attempts, resumes, memory, seconds, suspect] = numbers[..] else { return None };
    Some(Past { attempts, resumes, memory, seconds, is_suspect: suspect > 0 })
}

/// Starts the id of a token whose cases were too large for the job that had claimed them.
const LARGE: &str = "large-";

/// The id of such a token: `large-<cpus>-<megabytes>-<thousandths of GPUs>-<milliseconds>-<name>`.
pub fn large_id(too_little: Capacity, name: &str) -> String {
    let Capacity { cpus, megabytes, gpu_thousandths, milliseconds } = too_little;
    format!("{LARGE}{cpus}-{megabytes}-{gpu_thousandths}-{milliseconds}-{name}")
}

/// Starts the name of a file that marks a worker with unstarted cases, which it may yet hand back.
pub const HOLDER: &str = "holding.";

/// Starts the name of the one file `pushed.<count>.<who>`, which says for how many of the farm's
/// pushed cases the round has had tokens.
const PUSHED: &str = "pushed.";

pub fn pushed_name(count: u64, who: &str) -> String {
    format!("{PUSHED}{count}.{who}")
}

pub fn parse_pushed(name: &str) -> Option<u64> {
    name.strip_prefix(PUSHED)?.split_once('.')?.0.parse().ok()
}

/// An empty file named `<id>.<start>-<end>.<who>[@<order>]`, which offers those places in the list.
#[derive(Default, Clone)]
pub struct Token {
    /// Stays the same through every rename. The tokens with which a round starts have numbers.
    pub id: String,
    pub places: Range<u64>,
    pub who: String,
    /// The file with its [`Arrangement`].
    pub order: Option<String>,
}

impl Token {
    pub fn parse(name: &str) -> Option<Self> {
        let (name, order) =
            name.split_once('@').map_or((name, None), |(n, order)| (n, Some(order.into())));
        let (id, rest) = name.split_once('.')?;
        let (places, who) = rest.split_once('.')?;
        let (start, end) = places.split_once('-')?;
        let places = start.parse().ok()?..end.parse().ok()?;
        Some(Self { id: id.into(), places, who: who.into(), order })
    }

    /// Whether a worker made it, of cases that it handed back.
    pub fn is_returned(&self) -> bool {
        self.id.parse::<usize>().is_err()
    }

    /// The capacity that has proved too little for the token's cases, if one has.
    pub fn too_little(&self) -> Option<Capacity> {
        let mut fields = self.id.strip_prefix(LARGE)?.split('-');
        let mut amount = || fields.next()?.parse().ok();
        let (cpus, megabytes, gpu_thousandths) = (amount()?, amount()?, amount()?);
        Some(Capacity {
            cpus,
            megabytes,
            gpu_thousandths,
            milliseconds: fields.next()?.parse().ok()?,
        })
    }

    pub fn name(&self) -> String {
        let order = self.order.as_ref().map(|file| format!("@{file}")).unwrap_or_default();
        format!("{}.{}-{}.{}{order}", self.id, self.places.start, self.places.end, self.who)
    }
}

/// The order of a token's places: one frame, stored by position. `schedule::range` explains it.
#[derive(Serialize, Deserialize)]
pub struct Arrangement {
    pub positions: Range<u64>,
    pub near: Vec<u64>,
    pub far: Vec<u64>,
    pub based_on: u64,
}
