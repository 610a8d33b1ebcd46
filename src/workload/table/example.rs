//! Recognises the tables that `farm init` writes, which count as none until the user changes them.

use std::path::Path;

use crate::text;

const EXAMPLES: [&str; 2] = [
    include_str!("../../../templates/table.dat"),
    include_str!("../../../templates/meta/table.dat"),
];

pub fn is_example_table(path: &Path) -> bool {
    text::read(path, text::SMALL_FILE).is_ok_and(|table| EXAMPLES.contains(&table.as_str()))
}
