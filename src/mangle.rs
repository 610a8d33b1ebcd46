//! Feeds a parser damaged copies of a sound input, and fails on a panic or a huge allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::TestRunner;

/// Above any buffer of ours, and thousands of times the size of an input.
const HUGE: usize = 8 << 20;

#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "", " ", "\n", "\r", "\0", "#", "'", "\"", "\\", "=", "-", ":", "é", "\u{feff}", "\u{a0}", "0",
    "-1", "1e308", "nan", "99999999", "2147483647", "4294967295", "18446744073709551615",
];

thread_local! {
    static LARGEST: Cell<usize> = const { Cell::new(0) };
}

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// `accepts` says whether the parser gave a value, which it must for the sample itself.
#[track_caller]
pub fn bytes(sample: &[u8], accepts: impl Fn(&[u8]) -> bool) {
    assert!(accepts(sample), "the sample is not sound");
    let patch = prop_oneof![
        3 => select(AWKWARD).prop_map(Vec::from),
        1 => prop::collection::vec(any::<u8>(), 1..12),
    ];
    let cut = prop_oneof![8 => 0..3_usize, 1 => 0..=sample.len()];
    let edits = prop::collection::vec((any::<Index>(), cut, patch), 1..4);
    let inputs = edits.prop_map(|edits| {
        let mut input = sample.to_vec();
        for (at, cut, patch) in edits {
            let at = at.index(input.len() + 1);
            input.splice(at..input.len().min(at + cut), patch);
        }
        input
    });
    let outcome = TestRunner::new(crate::seeded(1000)).run(&inputs, |input| {
        LARGEST.set(0);
        accepts(&input);
        prop_assert!(LARGEST.get() < HUGE, "allocated {} bytes", LARGEST.get());
        Ok(())
    });
    outcome.map_err(|error| error.to_string()).unwrap();
}

/// For a parser whose input has been decoded.
#[track_caller]
pub fn text(sample: &str, accepts: impl Fn(&str) -> bool) {
    bytes(sample.as_bytes(), |input| accepts(&String::from_utf8_lossy(input)));
}

/// For a parser that reads the file `name` itself. `accepts` gets the file's path.
#[track_caller]
pub fn file(name: &str, sample: &[u8], accepts: impl Fn(&Path) -> bool) {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join(name);
    bytes(sample, |input| {
        fs::write(&path, input).unwrap();
        let is_accepted = accepts(&path);
        // Overwriting would make ext4 flush each version.
        fs::remove_file(&path).unwrap();
        is_accepted
    });
}
