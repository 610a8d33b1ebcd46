//! Time limits, as Slurm writes them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// Slurm counts the seconds in a C `int`.
const MAX_SECONDS: u64 = i32::MAX as u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeLimit {
    Limited(Duration),
    Unlimited,
}

impl TimeLimit {
    /// Gives `Unlimited` as the longest possible duration, so that limits can be compared.
    pub fn as_duration(self) -> Duration {
        match self {
            Self::Limited(limit) => limit,
            Self::Unlimited => Duration::MAX,
        }
    }
}

impl FromStr for TimeLimit {
    type Err = String;

    /// Rounds up to whole minutes, as Slurm does.
    fn from_str(text: &str) -> Result<Self, String> {
        if ["-1", "unlimited", "infinite"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
            return Ok(Self::Unlimited);
        }
        match seconds(text) {
            None => Err(format!("cannot read the time limit {text:?}")),
            Some(0) => Ok(Self::Unlimited),
            Some(seconds @ ..=MAX_SECONDS) => {
                Ok(Self::Limited(Duration::from_secs(seconds.next_multiple_of(MINUTE))))
            }
            Some(_) => Err(format!("the time limit {text:?} is longer than Slurm can count")),
        }
    }
}

fn seconds(text: &str) -> Option<u64> {
    let (days, clock) = match text.split_once('-') {
        // Any other number after a minus overflows in sbatch.
        Some(("", zeros)) if zeros.bytes().all(|byte| byte == b'0') => (None, zeros),
        Some((days, "")) => (Some(days), "0"),
        Some((days, clock)) => (Some(days), clock),
        None => (None, text),
    };
    let fields: Vec<&str> = days.into_iter().chain(clock.split(':')).collect();
    let units: &[u64] = match (days, fields.len()) {
        (Some(_), 2..=4) => &[DAY, HOUR, MINUTE, 1],
        (None, 1 | 2) => &[MINUTE, 1],
        (None, 3) => &[HOUR, MINUTE, 1],
        _ => return None,
    };
    let in_seconds = |(field, unit): (&&str, &u64)| {
        let count: u64 = field.parse().ok().filter(|_| !field.starts_with('+'))?;
        Some(count.saturating_mul(*unit))
    };
    fields.iter().zip(units).try_fold(0, |sum, field| Some(in_seconds(field)?.saturating_add(sum)))
}

impl fmt::Display for TimeLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self::Limited(limit) = self else {
            return f.write_str("UNLIMITED");
        };
        // Slurm would read zero as unlimited.
        let total = limit.as_secs().max(1);
        let (hours, minutes, seconds) = (total % DAY / HOUR, total % HOUR / MINUTE, total % MINUTE);
        match total / DAY {
            0 => write!(f, "{hours}:{minutes:02}:{seconds:02}"),
            days => write!(f, "{days}-{hours:02}:{minutes:02}:{seconds:02}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_format_is_read() {
        for (text, shown) in [
            ("5", "0:05:00"),
            ("5:01", "0:06:00"),
            ("0:90", "0:02:00"),
            ("1:00:00", "1:00:00"),
            ("48:00:00", "2-00:00:00"),
            ("1-", "1-00:00:00"),
            ("1-2", "1-02:00:00"),
            ("0-00:10", "0:10:00"),
            ("00-01:30:00", "1:30:00"),
            ("0", "UNLIMITED"),
            ("0-0:00", "UNLIMITED"),
            ("-1", "UNLIMITED"),
            ("Infinite", "UNLIMITED"),
            ("UNLIMITED", "UNLIMITED"),
        ] {
            assert_eq!(text.parse::<TimeLimit>().unwrap().to_string(), shown, "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "1h", "1.5", "+5", "-2", "-", "1:", "1:2:3:4", "1-2-3", "99999-0"] {
            assert!(text.parse::<TimeLimit>().unwrap_err().contains(text), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn what_is_read_is_shown_as_the_same_limit(text in "[0-9]{0,12}([-:+hé][0-9]{0,3}){0,4}") {
            if let Ok(limit) = text.parse::<TimeLimit>() {
                prop_assert_eq!(limit.to_string().parse(), Ok(limit));
            }
        }
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        crate::mangle::text("1-2:3:4", |text| text.parse::<TimeLimit>().is_ok());
    }
}
