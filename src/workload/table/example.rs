//! The tables that `farm init` writes, which count as no table until the user has changed them.

use std::path::Path;

use crate::text;

pub const EXAMPLE_TABLE: &str = include_str!("../../../templates/table.dat");

pub const META_TABLE: &str = include_str!("../../../templates/meta/table.dat");

/// Whether the file is a table that `init` writes, untouched.
pub fn is_example_table(path: &Path) -> bool {
    text::read(path, text::SMALL_FILE)
        .is_ok_and(|table| [EXAMPLE_TABLE, META_TABLE].contains(&table.as_str()))
}
