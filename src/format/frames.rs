//! Frames records so that a reader finds every intact one, whatever lies between them.
//!
//! A frame is a zero byte, the record and its CRC-32 in COBS encoding, and another zero byte.
//! COBS leaves no zero inside, so the next zero always ends a damaged stretch.
//!
//! Earlier releases wrote up to two more zeros after some long frames. That padding is no damage.

use std::io::{self, BufRead, Read};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Far above any record. It bounds what garbage can make a reader hold.
const MAX_FRAME: u64 = 1 << 20;
const MAX_PADDING: usize = 2;

pub fn encode(record: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = postcard::to_stdvec(record).map_err(io::Error::other)?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok([&[0], &cobs::encode_vec(&bytes)[..], &[0]].concat())
}

pub fn encode_all(records: impl IntoIterator<Item: Serialize>) -> io::Result<Vec<u8>> {
    let frames = records.into_iter().map(|record| encode(&record));
    Ok(frames.collect::<io::Result<Vec<_>>>()?.concat())
}

/// Returns the record, and the padding that an earlier release would have put after its frame:
/// what was left of the room that COBS could have needed.
fn decode<T: DeserializeOwned>(body: &mut [u8]) -> Option<(T, u64)> {
    let length = cobs::decode_in_place(body).ok()?;
    let padding = cobs::max_encoding_length(length).saturating_sub(body.len()).min(MAX_PADDING);
    let (bytes, checksum) = body[..length].split_last_chunk()?;
    let intact = crc32fast::hash(bytes) == u32::from_le_bytes(*checksum);
    intact.then(|| Some((postcard::from_bytes(bytes).ok()?, padding as u64)))?
}

/// The record of a file that has only one. `None` if it is damaged.
pub fn decode_one<T: DeserializeOwned>(file: &mut [u8]) -> Option<T> {
    file.split_mut(|byte| *byte == 0).nth(1).and_then(decode).map(|(record, _)| record)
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
    input: impl BufRead,
    mut visit: impl FnMut(T),
) -> io::Result<Scan> {
    scan_stepwise(input, |record, _| visit(record))
}

/// Like [`scan`], but each record comes with what the scan has found up to that record's end.
pub fn scan_stepwise<T: DeserializeOwned>(
    mut input: impl BufRead,
    mut visit: impl FnMut(T, Scan),
) -> io::Result<Scan> {
    let (mut scan, mut position, mut frame) = (Scan::default(), 0, Vec::new());
    // A scan that goes on from an earlier one may begin with the padding of that one's last frame.
    let mut padding = MAX_PADDING as u64;
    loop {
        frame.clear();
        let length = input.by_ref().take(MAX_FRAME).read_until(0, &mut frame)? as u64;
        if length == 0 {
            scan.torn_tail = position > scan.intact_to + padding;
            return Ok(scan);
        }
        if let [body @ .., 0] = &mut frame[..]
            && let Some((record, its_padding)) = decode(body)
        {
            // Only padding and the frame's own leading zero should lie between it and the last one.
            scan.damaged |= position > scan.intact_to + padding + 1;
            (scan.intact_to, padding) = (position + length, its_padding);
            visit(record, scan);
        } else if frame != [0] {
            padding = 0;
        }
        position += length;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::store::frames::read_one;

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

    /// A frame as earlier releases wrote it.
    fn padded(record: &str) -> Vec<u8> {
        let mut frame = encode(&record).unwrap();
        let bytes = cobs::decode_vec(&frame[1..]).unwrap();
        let room = cobs::max_encoding_length(bytes.len()) + 2;
        frame.resize(room.min(frame.len() + 2), 0);
        frame
    }

    /// Text of any length, with zeros from never to often, since they decide what COBS adds.
    fn texts() -> impl Strategy<Value = String> {
        let text = |(length, run)| (1..=length).map(move |n| if n % run == 0 { '\0' } else { 'a' });
        (0..2500_usize, 1..3000_usize).prop_map(move |shape| text(shape).collect())
    }

    #[test]
    fn a_frame_of_any_length_has_one_zero_at_each_end_and_none_inside() {
        for length in 0..1100 {
            for text in ["a", "\0"].map(|letter| letter.repeat(length)) {
                let frame = encode(&text).unwrap();
                assert!(matches!(&frame[..], [0, body @ .., 0] if !body.contains(&0)), "{length}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn intact_records_of_any_length_are_no_damage_whichever_release_wrote_them(
            records in prop::collection::vec((texts(), any::<bool>()), 1..5),
            seen_first in any::<prop::sample::Index>(),
        ) {
            let frames = records.iter().map(|(text, is_old)| match is_old {
                true => padded(text),
                false => framed(&[text]),
            });
            let bytes = frames.collect::<Vec<_>>().concat();
            let texts = Vec::from_iter(records.into_iter().map(|(text, _)| text));

            let (whole, scan) = read(&bytes);
            prop_assert!(whole == texts && !scan.damaged && !scan.torn_tail);

            // A reader that came while the file was being written goes on from where it got.
            let (first, early) = read(&bytes[..seen_first.index(bytes.len() + 1)]);
            let (rest, late) = read(&bytes[early.intact_to as usize..]);
            prop_assert_eq!([first, rest].concat(), texts);
            prop_assert!(!early.damaged && !late.damaged && !late.torn_tail);
        }

        #[test]
        fn a_file_of_one_record_of_any_length_reads_back(text in texts()) {
            let file = tempfile::NamedTempFile::new().unwrap();
            for bytes in [framed(&[&text]), padded(&text)] {
                std::fs::write(&file, bytes).unwrap();
                prop_assert_eq!(read_one::<String>(file.path()).unwrap(), Some(text.clone()));
            }
        }

        #[test]
        fn the_start_of_a_record_is_never_taken_for_padding(text in texts(), kept in 2..7_usize) {
            let torn = [&padded(&text), &framed(&["next"])[..kept]].concat();
            prop_assert!(read(&torn).1.torn_tail);
            prop_assert!(read(&[torn, framed(&["last"])].concat()).1.damaged);
        }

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
