//! Amounts of memory and of GPUs, as people write and read them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Reads an amount as Slurm writes it, such as `4G` or `500`, and as people do: `1.5 GB`.
pub fn megabytes(text: &str) -> Option<u32> {
    let text = text.trim().to_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = match unit {
        "K" | "KB" | "KIB" => -1,
        "" | "M" | "MB" | "MIB" => 0,
        "G" | "GB" | "GIB" => 1,
        "T" | "TB" | "TIB" => 2,
        _ => return None,
    };
    let amount = number.trim().parse::<f64>().ok()? * 1024_f64.powi(power);
    (0.0..=u32::MAX.into()).contains(&amount).then_some(amount.ceil() as u32)
}

/// Shows an amount of memory exactly, in a form that Slurm and a request both take.
pub struct Megabytes(pub u32);

impl fmt::Display for Megabytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            amount @ 1.. if amount.is_multiple_of(1024) => write!(f, "{}G", amount / 1024),
            amount => write!(f, "{amount}M"),
        }
    }
}

/// A whole number of GPUs, or a share of one. It counts thousandths.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gpus(u32);

impl Gpus {
    pub const NONE: Self = Self(0);
    const ONE: u32 = 1000;

    pub const fn whole(count: u32) -> Self {
        Self(count.saturating_mul(Self::ONE))
    }

    /// Rounds a share down, so that three of 0.3333 still fit one GPU. Refuses a number such as 1.5.
    pub fn of(number: f64) -> Option<Self> {
        let is_share = (0.001..1.0).contains(&number);
        let is_whole = number.fract() == 0.0 && (0.0..=u16::MAX.into()).contains(&number);
        (is_share || is_whole).then(|| Self((number * f64::from(Self::ONE) + 1e-6) as u32))
    }

    pub const fn from_thousandths(thousandths: u32) -> Self {
        Self(thousandths)
    }

    pub const fn thousandths(self) -> u32 {
        self.0
    }

    pub fn number(self) -> f64 {
        f64::from(self.0) / f64::from(Self::ONE)
    }

    /// How many GPUs this is on, wholly or in part.
    pub fn devices(self) -> u32 {
        self.0.div_ceil(Self::ONE)
    }
}

impl fmt::Display for Gpus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.number().fmt(f)
    }
}
