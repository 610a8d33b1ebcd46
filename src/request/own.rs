//! Reads the request that a case makes for itself, in a comment such as `#FARM cpus=4 mem=12G`.

use std::time::Duration;

use super::{Capacity, CpusFrom, Gpus, Request, megabytes};
use crate::case::Failure;
use crate::problem::Problem;
use crate::shell::{self, Scanner, Within};
use crate::time::parse_length;

const MARK: &str = "FARM";
const KEYS: [&str; 5] = ["cpus", "ranks", "mem", "gpus", "time"];
const EXAMPLE: &str = "#FARM cpus=4 mem=12G time=2h";

/// What a case asks for. The rest is left to the farm's settings.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct OwnRequest {
    pub cpus: Option<u16>,
    pub ranks: Option<u16>,
    pub memory: Option<u32>,
    pub gpus: Option<Gpus>,
    pub time: Option<Duration>,
}

/// Returns a line's command, and the words after its `#FARM` if it has any.
#[inline]
pub fn split(line: &str) -> (&str, Option<&str>) {
    if !line.contains('#') {
        return (line, None);
    }
    let mut marks = line.match_indices('#').map(|(at, _)| at);
    let found = marks.find_map(|at| Some((at, words_after(&line[at + 1..])?)));
    match found.and_then(|(first, _)| comment_from(first, line)) {
        Some((at, words)) => (line[..at].trim_end(), Some(words)),
        None => (line, None),
    }
}

/// Returns a line without its request.
#[inline]
pub fn command_of(line: &str) -> &str {
    split(line).0
}

/// Refuses a comment that is a request, and has a line to itself as an `#SBATCH` would.
pub fn refuse_alone(comment: &str) -> Result<(), Problem> {
    let words = comment.strip_prefix('#').and_then(words_after);
    if words.is_some_and(|words| words.contains('=') && has_known_key(words)) {
        let help =
            "put it at the end of its case's line; for all cases, use cpus_per_case and its kin";
        return Err(Problem::new("this request belongs to no case", help));
    }
    Ok(())
}

fn has_known_key(words: &str) -> bool {
    let mut keys = words.split_whitespace().filter_map(|word| word.split('=').next());
    keys.any(|key| KEYS.iter().any(|known| known.eq_ignore_ascii_case(key)))
}

/// The words of the request in a comment, which is given without its `#`. Other spellings of the
/// mark count only before `KEY=`, since `# farm run 3` is an ordinary comment.
fn words_after(comment: &str) -> Option<&str> {
    let (mark, rest) = comment.trim_start().split_at_checked(MARK.len())?;
    let words = rest.strip_prefix(':').unwrap_or(rest).trim_start();
    let has_key = || {
        let Some((first, _)) = words.split_once('=') else { return false };
        first.split_whitespace().count() == 1 && (mark == MARK || has_known_key(words))
    };
    let is_apart = rest.is_empty() || words.len() < rest.len();
    let is_mark = comment.starts_with(MARK) || (mark.eq_ignore_ascii_case(MARK) && has_key());
    (is_apart && is_mark).then_some(words)
}

/// Finds the first request from the offset `first` on that bash would take for a comment.
fn comment_from(first: usize, line: &str) -> Option<(usize, &str)> {
    let request_at = |at: usize| {
        let is_apart = |c: char| c.is_whitespace() || ";&".contains(c);
        let starts_word = line[..at].chars().next_back().is_none_or(is_apart);
        Some((at, words_after(line[at..].strip_prefix('#').filter(|_| starts_word)?)?))
    };
    if !line[..first].contains(['\'', '"', '`', '\\']) && request_at(first).is_some() {
        return request_at(first);
    }
    let (mut scanner, mut quoted) = (Scanner::new(line), None);
    for piece in scanner.by_ref() {
        match request_at(piece.at) {
            found @ Some(_) if matches!(piece.within, Within::Line | Within::Comment) => {
                return found;
            }
            found => quoted = found.or(quoted),
        }
    }
    // A table of arguments need not be shell, so its lines may have a lone apostrophe.
    quoted.filter(|_| scanner.within().is_quotes())
}

/// Parts `cpus=2,mem=1G`, but not a number with a decimal comma.
fn between_commas(word: &str) -> Vec<&str> {
    let parts = Vec::from_iter(word.split_terminator(','));
    if parts.iter().all(|part| part.contains('=')) { parts } else { vec![word] }
}

impl OwnRequest {
    /// The request of a line that has been checked. A mistake in it counts as no request.
    #[inline]
    pub fn of(line: &str) -> Self {
        split(line).1.and_then(|words| Self::parse(words).ok()).unwrap_or_default()
    }

    /// Reads the words that follow `#FARM`.
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let refuse = |message| Problem::new(message, format!("write it like `{EXAMPLE}`"));
        let text = text.replace(char::is_whitespace, " ");
        let text = text.replace(" #FARM ", " ").replace(" = ", "=");
        // A sweep quotes a value that is blank, or has a space in it.
        let words = shell::split(&text);
        let words = words.ok_or_else(|| refuse("the request has an unfinished quote".into()))?;
        let (mut request, mut seen) = (Self::default(), Vec::new());
        for word in words.iter().flat_map(|word| between_commas(word)) {
            let Some((key, value)) = word.split_once('=') else {
                return Err(refuse(format!("{word:?} in the request is not KEY=VALUE")));
            };
            let key = key.to_lowercase();
            if seen.contains(&key) {
                return Err(refuse(format!("the request gives {key} twice")));
            }
            request.set(&key, value)?;
            seen.push(key);
        }
        Ok(request)
    }

    /// Sets one part. A blank value, as from a sheet's empty cell, leaves the default.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Problem> {
        let refuse = |cause: &str, example: &str| {
            Problem::new(format!("{key}={value} {cause}"), format!("write, for example, {example}"))
        };
        let number = || value.trim().parse::<f64>().ok();
        let count = || {
            let is_count = |n: &f64| n.fract() == 0.0 && (1.0..=u16::MAX.into()).contains(n);
            let count = number().filter(is_count).map(|count| count as u16);
            count.ok_or_else(|| refuse("is no whole number from 1 to 65535", &format!("{key}=4")))
        };
        match key {
            _ if !KEYS.contains(&key) => {
                let help = "the keys are cpus, ranks, mem, gpus and time";
                return Err(Problem::new(format!("a request has no key {key:?}"), help));
            }
            _ if value.trim().is_empty() => {}
            "cpus" => self.cpus = Some(count()?),
            "ranks" => self.ranks = Some(count()?),
            "mem" => {
                let amount = megabytes(value).filter(|amount| *amount > 0);
                let fault = || refuse("is no amount of memory", "mem=12G or mem=500M");
                self.memory = Some(amount.ok_or_else(fault)?);
            }
            "gpus" => {
                let cause = "is neither a whole number nor a share of one GPU";
                let fault = || refuse(cause, "gpus=2 or gpus=0.25");
                self.gpus = Some(number().and_then(Gpus::of).ok_or_else(fault)?);
            }
            _ => {
                let time = parse_length(&value.trim().to_lowercase());
                let time =
                    time.and_then(|it| if it.is_zero() { Err("is no time") } else { Ok(it) });
                let fault = |cause| refuse(cause, "time=2h, time=90s or time=1:30:00");
                self.time = Some(time.map_err(fault)?);
            }
        }
        Ok(())
    }

    /// Whether the case asks for a part of a node, and not only for time.
    pub fn asks_for_room(&self) -> bool {
        Self { time: None, ..*self } != Self::default()
    }

    /// The amounts that it asks for. A case that asks only for time has no CPU in them, which is
    /// how `Config::has_room_requests` tells such tables from the others.
    pub fn asked(&self) -> Capacity {
        let cpus = self.asks_for_room().into();
        self.over(Request { cpus, ..Request::ONE_CPU }).need()
    }

    /// Returns `usual` with what the case asks for in its place.
    pub fn over(&self, usual: Request) -> Request {
        let has_cpus = self.cpus.or(self.ranks).is_some();
        Request {
            cpus: self.cpus.map_or(usual.cpus, u32::from),
            ranks: self.ranks.map_or(usual.ranks, u32::from),
            cpus_from: if has_cpus { CpusFrom::Comment } else { usual.cpus_from },
            memory: self.memory.unwrap_or(usual.memory),
            gpus: self.gpus.or(usual.gpus),
            time: self.time.or(usual.time),
            timeout: self.time.map_or(usual.timeout, |_| Failure::OwnTime),
            promise: self.time.or(usual.promise),
        }
    }
}
