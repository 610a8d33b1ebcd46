//! A place in a farm's stream of events, and the word that stands for it.
//!
//! Nodes' clocks differ and their writes show late, so the place is not a time. It says how far each
//! journal has been read.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::finished::Finished;
use crate::case::RoundNumber;
use crate::problem::Problem;
use crate::state::WorkerName;
use crate::time::Timestamp;

/// The first byte, which also keeps the word from beginning with a dash. Drivers store cursors, so
/// a change to the fields needs a new version.
const VERSION: u8 = 1;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// When the farm's first round was created, which tells one farm from another.
    pub farm: Timestamp,
    /// How many events of withdrawn cases have been given.
    pub withdrawn: u64,
    /// All events of earlier rounds have been given. The fields below are about this round.
    pub round: RoundNumber,
    /// The journals that have no more to give.
    pub finished: Finished,
    /// For other journals, the byte after the last end that has been read. Unlike a count of
    /// records, it keeps its meaning if an earlier record is damaged or shows late.
    pub read_to: BTreeMap<WorkerName, u64>,
    /// For a job that is over, how many of its failures without a retry have been given.
    pub unretried: BTreeMap<WorkerName, usize>,
}

impl Cursor {
    pub fn is_at_start(&self) -> bool {
        *self == Self { farm: self.farm, ..Self::default() }
    }

    /// Moves to the start of a later round.
    pub fn enter(&mut self, round: RoundNumber) {
        *self = Self { farm: self.farm, withdrawn: self.withdrawn, round, ..Self::default() };
    }

    /// Returns a word of letters, digits, `-` and `_`. It ends in a checksum, so that a word that has
    /// been cut short is not taken for another place.
    pub fn word(&self) -> Result<String> {
        let mut bytes = postcard::to_extend(&(VERSION, self), Vec::with_capacity(64))?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(URL_SAFE_NO_PAD.encode(bytes))
    }

    pub fn parse(word: &str) -> Result<Self> {
        let decode = || {
            let bytes = URL_SAFE_NO_PAD.decode(word).ok()?;
            let (bytes, checksum) = bytes.split_last_chunk()?;
            let is_intact = crc32fast::hash(bytes) == u32::from_le_bytes(*checksum);
            let fields = bytes.strip_prefix(&[VERSION]).filter(|_| is_intact)?;
            postcard::from_bytes(fields).ok()
        };
        decode().context(Problem::new(
            "what follows --after is not a cursor, or not a whole one",
            "give the `cursor` of the last event that was handled, without its quotes",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_reads_back_and_one_that_is_cut_or_changed_is_refused() {
        let mut cursor = Cursor { withdrawn: 3, round: RoundNumber(2), ..Cursor::default() };
        cursor.finished.insert(WorkerName::default());
        cursor.read_to.insert(WorkerName { task: 700, restart: 1, rank: 2 }, u64::MAX);
        let word = cursor.word().unwrap();
        assert_eq!(Cursor::parse(&word).unwrap(), cursor);
        for at in 0..word.len() {
            assert!(Cursor::parse(&word[..at]).is_err());
            for letter in ["A", "z", "é", " "] {
                let changed = [&word[..at], letter, &word[at + 1..]].concat();
                assert!(changed == word || Cursor::parse(&changed).is_err());
            }
        }
    }
}
