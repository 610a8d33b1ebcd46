//! Points in time as farm records them, and spans of time as people read them.

use std::fmt;
use std::ops::{Add, Sub};
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use chrono::{DateTime, Local};
use serde::{Deserialize, Serialize};

/// Microseconds since the Unix epoch.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(u64);

impl Timestamp {
    /// Reads the wall clock once and counts on from there, so that time never steps back.
    pub fn now() -> Self {
        seam!(now());
        static ORIGIN: LazyLock<(Timestamp, Instant)> =
            LazyLock::new(|| (SystemTime::now().into(), Instant::now()));
        ORIGIN.0 + ORIGIN.1.elapsed()
    }

    pub fn local(self) -> DateTime<Local> {
        DateTime::from_timestamp_micros(self.0 as i64).unwrap_or_default().into()
    }
}

pub fn sleep(span: Duration) {
    seam!(sleep(span));
    std::thread::sleep(span);
}

/// Measures time, leaving out any for which this process was suspended. A long gap between two
/// readings counts as a suspension, so it must be read at least about every second.
pub struct Stopwatch {
    started: Instant,
    last_look: Instant,
    suspended: Duration,
}

impl Stopwatch {
    /// A busy machine seldom keeps a thread waiting for this long.
    const SHORTEST_SUSPENSION: Duration = Duration::from_secs(2);

    pub fn start() -> Self {
        let now = Instant::now();
        Self { started: now, last_look: now, suspended: Duration::ZERO }
    }

    pub fn elapsed(&mut self) -> Duration {
        self.look(Instant::now())
    }

    pub fn suspended(&mut self) -> Duration {
        self.look(Instant::now());
        self.suspended
    }

    fn look(&mut self, now: Instant) -> Duration {
        let gap = now - std::mem::replace(&mut self.last_look, now);
        if gap >= Self::SHORTEST_SUSPENSION {
            self.suspended += gap;
        }
        now - self.started - self.suspended
    }
}

fn micros(span: Duration) -> u64 {
    span.as_micros().try_into().unwrap_or(u64::MAX)
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(micros(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(micros(span)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(micros(span)))
    }
}

/// The difference is zero if `earlier` is in fact later: the clocks of two nodes can disagree.
impl Sub for Timestamp {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.local().format("%Y-%m-%d %H:%M:%S").fmt(f)
    }
}

/// Reads a length of time such as `90s`, `1h 30m`, `1:30:00` or `2-12:00:00`. An error is the rest
/// of a sentence that begins with the text.
pub fn parse_length(text: &str) -> Result<Duration, &'static str> {
    const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
    let length = match text.split(':').collect::<Vec<_>>()[..] {
        ["0"] => Some(Duration::ZERO),
        [number] if number.parse::<f64>().is_ok() => {
            return Err("is ambiguous: it could be seconds or minutes");
        }
        [word] if word.ends_with('M') => return Err("is in months: minutes are \"m\""),
        [_, _] => return Err("is ambiguous: it could be H:M or M:S"),
        [hours, minutes, seconds] => {
            let (days, hours) = hours.split_once('-').unwrap_or(("0", hours));
            clock_time([(days, 86_400), (hours, 3600), (minutes, 60), (seconds, 1)])
        }
        _ => humantime::parse_duration(text).ok(),
    };
    match length {
        None => Err("is not a length of time"),
        Some(length) if length > YEAR => Err("is longer than a year"),
        Some(length) => Ok(length),
    }
}

/// Adds up fields, each of which comes with the seconds of its unit.
fn clock_time(fields: [(&str, u64); 4]) -> Option<Duration> {
    let seconds = fields.map(|(field, unit)| Some(u64::from(field.parse::<u32>().ok()?) * unit));
    seconds.into_iter().sum::<Option<u64>>().map(Duration::from_secs)
}

/// Shows a span in its two largest units.
pub struct Rounded(pub Duration);

impl fmt::Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.as_secs() {
            0 => write!(f, "{}ms", self.0.as_millis()),
            1..60 => write!(f, "{:.1}s", self.0.as_secs_f64()),
            s @ 60..3600 => write!(f, "{}m {:02}s", s / 60, s % 60),
            s @ 3600..86_400 => write!(f, "{}h {:02}m", s / 3600, s / 60 % 60),
            s => write!(f, "{}d {}h", s / 86_400, s / 3600 % 24),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stopwatch_leaves_out_a_long_gap_between_two_looks() {
        let mut stopwatch = Stopwatch::start();
        let started = stopwatch.started;
        let look = |seconds| stopwatch.look(started + Duration::from_secs(seconds)).as_secs();
        assert_eq!([1, 2, 3600, 3601].map(look), [1, 2, 2, 3]);
    }
}
