//! The files that Slurm may have made of an `--output` pattern.

use std::path::PathBuf;

use glob::Pattern;

use super::JobId;

/// A part of a pattern.
enum Piece<'a> {
    Text(&'a str),
    /// Such as `%4j`.
    Field {
        letter: char,
        width: usize,
    },
}

fn pieces(name: &str) -> Vec<Piece<'_>> {
    // A backslash is dropped, and turns every field off.
    if name.contains('\\') {
        return name.split('\\').map(Piece::Text).collect();
    }
    let (mut pieces, mut rest) = (Vec::new(), name);
    while let Some((text, after)) = rest.split_once('%') {
        let mut letters = after.trim_start_matches(|c: char| c.is_ascii_digit()).chars();
        let width = after[..after.len() - letters.as_str().len()].parse().unwrap_or(0).min(10);
        pieces.push(Piece::Text(text));
        pieces.push(match letters.next() {
            Some('%') | None => Piece::Text("%"),
            Some(letter) => Piece::Field { letter, width },
        });
        rest = letters.as_str();
    }
    pieces.push(Piece::Text(rest));
    pieces
}

/// Returns a glob for one job of an array. It has a `*` for what is unknown, such as the node.
pub fn output_glob(name: &str, array: JobId, index: u32, job: JobId) -> String {
    let mut pattern = String::new();
    for piece in pieces(name) {
        match piece {
            Piece::Text(text) => pattern += &Pattern::escape(text),
            Piece::Field { letter: 'j', width } => pattern += &format!("{:0width$}", job.0),
            Piece::Field { letter: 'A', width } => pattern += &format!("{:0width$}", array.0),
            Piece::Field { letter: 'a', width } => pattern += &format!("{index:0width$}"),
            Piece::Field { .. } if pattern.ends_with('*') => {}
            Piece::Field { .. } => pattern.push('*'),
        }
    }
    pattern
}

/// Where a job's output file will be, as far as is known before the job exists.
#[derive(Debug, PartialEq, Eq)]
pub enum OutputPlace {
    File(PathBuf),
    InFolder(PathBuf),
    /// In some folder below this one.
    Below(PathBuf),
    /// Below this folder, in one that is named after the job's id, and so cannot exist yet.
    NewFolderIn(PathBuf),
}

impl OutputPlace {
    pub fn of(name: &str, job_name: &str, user: &str) -> Self {
        let (mut known, mut is_known, mut has_id) = (String::new(), true, false);
        let mut place: fn(PathBuf) -> Self = Self::InFolder;
        for piece in pieces(name) {
            match piece {
                Piece::Text(text) if is_known => known += text,
                Piece::Text(text) if !text.contains('/') => {}
                Piece::Text(_) => place = if has_id { Self::NewFolderIn } else { Self::Below },
                Piece::Field { letter: 'x', .. } if is_known => known += job_name,
                Piece::Field { letter: 'u', .. } if is_known => known += user,
                Piece::Field { letter, .. } => {
                    is_known = false;
                    has_id |= matches!(letter, 'j' | 'J' | 'A');
                }
            }
        }
        if is_known {
            return Self::File(known.into());
        }
        place(known[..known.rfind('/').map_or(0, |at| at + 1)].into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_filled_in_and_the_rest_is_left_open() {
        assert_eq!(
            output_glob("5%%/[%x%N]-%A_%3a.%j", JobId(70), 2, JobId(72)),
            "5%/[[]*[]]-70_002.72"
        );
    }

    #[test]
    fn a_path_is_known_up_to_its_first_field_that_depends_on_the_job() {
        for (name, place) in [
            ("/%u/%x/5%%", OutputPlace::File("/ann/fit/5%".into())),
            (r"a\/%j/b", OutputPlace::File("a/%j/b".into())),
            ("logs/%x-%j.out", OutputPlace::InFolder("logs".into())),
            ("logs/%a/out", OutputPlace::Below("logs".into())),
            ("run-%4A/%a", OutputPlace::NewFolderIn("".into())),
        ] {
            assert_eq!(OutputPlace::of(name, "fit", "ann"), place, "{name}");
        }
    }

    #[test]
    fn any_text_gives_a_pattern() {
        crate::mangle::text("a%%/%x-%4j.%", |name| {
            !output_glob(name, JobId(7), 1, JobId(8)).is_empty()
        });
    }
}
