//! Frames records so that a reader finds every intact one, whatever lies between them.
//!
//! A frame is a zero byte, the record and its CRC-32 in COBS encoding, and another zero byte.
//! COBS leaves no zero inside, so the next zero always ends a damaged stretch.

use std::io::{self, BufRead, Read};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::files::if_exists;
use super::fresh;

/// Far above any record. It bounds what garbage can make a reader hold.
const MAX_FRAME: u64 = 1 << 20;

pub fn encode(record: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = postcard::to_stdvec(record).map_err(io::Error::other)?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(cobs::encode_vec_including_sentinels(&bytes))
}

fn decode<T: DeserializeOwned>(frame: &mut [u8]) -> Option<T> {
    let length = cobs::decode_in_place(frame).ok()?;
    let (bytes, checksum) = frame[..length].split_last_chunk()?;
    let intact = crc32fast::hash(bytes) == u32::from_le_bytes(*checksum);
    intact.then(|| postcard::from_bytes(bytes).ok())?
}

/// The record of a file that has only one. `None` if it is missing or damaged.
pub fn read_one<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    let mut bytes = if_exists(fresh::read(path))?.unwrap_or_default();
    Ok(if let [0, frame @ .., 0] = &mut bytes[..] { decode(frame) } else { None })
}

/// What a scan found besides records.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scan {
    /// Bytes up to the end of the last intact record, where a later scan can go on.
    pub intact_to: u64,
    /// Something unreadable lay before an intact record.
    pub damaged: bool,
    /// Something unreadable follows the last one: damage, unless the writer is still at it.
    pub torn_tail: bool,
}

pub fn scan<T: DeserializeOwned>(
    mut input: impl BufRead,
    mut visit: impl FnMut(T),
) -> io::Result<Scan> {
    let (mut scan, mut position, mut frame) = (Scan::default(), 0, Vec::new());
    loop {
        frame.clear();
        let length = input.by_ref().take(MAX_FRAME).read_until(0, &mut frame)? as u64;
        if length == 0 {
            scan.torn_tail = position > scan.intact_to;
            return Ok(scan);
        }
        if let [body @ .., 0] = &mut frame[..]
            && let Some(record) = decode(body)
        {
            // Only the frame's own leading zero should lie between it and the last one.
            scan.damaged |= position > scan.intact_to + 1;
            scan.intact_to = position + length;
            visit(record);
        }
        position += length;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn framed(records: &[&str]) -> Vec<u8> {
        records.iter().flat_map(|record| encode(record).unwrap()).collect()
    }

    fn read(bytes: &[u8]) -> (Vec<String>, Scan) {
        let mut records = Vec::new();
        let scan = scan(bytes, |record| records.push(record)).unwrap();
        (records, scan)
    }

    #[test]
    fn a_clean_file_reads_whole() {
        let bytes = framed(&["a", "\0\0", ""]);
        let (records, scan) = read(&bytes);
        assert_eq!(records, ["a", "\0\0", ""]);
        assert_eq!(scan, Scan { intact_to: bytes.len() as u64, ..Scan::default() });
    }

    #[test]
    fn a_record_cut_anywhere_is_a_torn_tail() {
        let (first, both) = (framed(&["first"]).len(), framed(&["first", "second"]));
        for cut in first + 1..both.len() {
            let (records, scan) = read(&both[..cut]);
            assert_eq!(records, ["first"]);
            assert_eq!(scan, Scan { intact_to: first as u64, damaged: false, torn_tail: true });
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn records_on_both_sides_of_any_damage_count(
            damage in prop_oneof![prop::collection::vec(any::<u8>(), 1..300), Just(vec![0; 4096])]
        ) {
            let (records, scan) = read(&[framed(&["before"]), damage, framed(&["after"])].concat());
            prop_assert_eq!(records, ["before", "after"]);
            prop_assert!(scan.damaged && !scan.torn_tail);
        }
    }
}
