//! Turns a case's line into columns of numbers, for a [regression](super::regression).
//!
//! The first column is the id, which stands for the case's place in the table. Each word then has
//! a column for its shape, with the numbers taken out, and a few for those numbers.
//! Jobs exchange these columns in files, so their meaning is part of the stored format.

use std::rc::Rc;

use crate::case::CaseId;

const MOST_WORDS: usize = 48;
/// How many of a word's numbers count. They are its last, which in a path are those of the file's
/// name.
const NUMBERS_PER_WORD: usize = 3;
const COLUMNS_PER_WORD: usize = 1 + NUMBERS_PER_WORD;
const LARGEST_NUMBER: f32 = 1e30;

#[derive(Debug, Clone, PartialEq)]
pub struct Features(pub Rc<[f32]>);

impl Features {
    pub fn of(case: CaseId, line: &str) -> Self {
        let mut columns = vec![case.0 as f32];
        line.split_ascii_whitespace().take(MOST_WORDS).for_each(|word| columns.extend(read(word)));
        Self(columns.into())
    }

    pub fn columns(&self) -> usize {
        self.0.len()
    }

    /// Returns a column's value, or zero where the line has no such column.
    pub fn get(&self, column: usize) -> f32 {
        self.0.get(column).copied().unwrap_or_default()
    }

    /// Whether the column's values name things, so that their size means nothing.
    pub fn is_shape(column: usize) -> bool {
        column % COLUMNS_PER_WORD == 1
    }
}

fn read(word: &str) -> [f32; COLUMNS_PER_WORD] {
    let (mut columns, mut shape) = ([0.0; COLUMNS_PER_WORD], crc32fast::Hasher::new());
    let mut rest = word;
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (before, number) = rest.split_at(start);
        // In `run-3` the dash is no sign.
        let unsigned = (before.strip_suffix('-'))
            .filter(|text| text.ends_with(['=', ',', ':', '(']) || start == 1 && rest == word);
        shape.update(unsigned.unwrap_or(before).as_bytes());
        shape.update(b"#");
        let (number, after) = number.split_at(number_length(number));
        let size = number.parse().unwrap_or(0.0_f32).min(LARGEST_NUMBER);
        columns[1..].rotate_right(1);
        columns[1] = if unsigned.is_some() { -size } else { size };
        rest = after;
    }
    shape.update(rest.as_bytes());
    // As many bits as an `f32` holds exactly.
    columns[0] = (shape.finalize() >> 8) as f32;
    columns
}

/// Returns the length of the digits, fraction and exponent with which `text` starts.
fn number_length(text: &str) -> usize {
    let digits = |from: usize| text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = digits(0);
    for marks in [&["."][..], &["e", "E", "e-", "E-", "e+", "E+"]] {
        let has_digits =
            |mark: &&&str| text[end..].starts_with(**mark) && digits(end + mark.len()) > 0;
        if let Some(mark) = marks.iter().find(has_digits) {
            end += mark.len() + digits(end + mark.len());
        }
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_wherever_they_stand_in_a_word() {
        for (word, numbers) in [
            ("512", [512.0, 0.0, 0.0]),
            ("-0.5", [-0.5, 0.0, 0.0]),
            ("--tolerance=-1e-3", [-0.001, 0.0, 0.0]),
            ("v1/run-7/größe_64x32.dat", [32.0, 64.0, 7.0]),
            ("1e999", [LARGEST_NUMBER, 0.0, 0.0]),
        ] {
            assert_eq!(read(word)[1..], numbers, "{word}");
        }
    }

    #[test]
    fn a_shape_leaves_out_the_numbers() {
        assert_eq!(read("--n=5")[0], read("--n=-2.5e3")[0]);
        assert_ne!(read("fast")[0], read("slow")[0]);
    }
}
