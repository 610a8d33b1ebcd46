//! Tells srun's options from the command that follows them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::slurm::options::table::{self, Takes};

/// The options with a value that sbatch lacks, or reads in another way.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "accel-bind", "bcast-exclude", "context", "cpu-bind", "cpu_bind", "epilog", "het-group",
    "jobid", "mpi", "msg-timeout", "ntasks-per-tres", "pack-group", "prolog", "relative",
    "slurmd-debug", "task-epilog", "task-prolog", "threads", "treewidth", "wait",
];

pub struct SrunOption {
    /// The long name, in full.
    pub name: String,
    pub value: String,
    /// The arguments that give this option to srun.
    pub words: Vec<OsString>,
}

/// Returns the options and the rest. An unknown option is taken to have no separate value, so at
/// worst the rest begins too early, and the command's own arguments are never taken for options.
pub fn split(arguments: &[OsString]) -> (Vec<SrunOption>, &[OsString]) {
    let (mut options, mut rest) = (Vec::new(), arguments);
    while let [word, after @ ..] = rest {
        let mut next_words = after.iter();
        match word.as_bytes() {
            b"-" | b"--" => break,
            [b'-', b'-', text @ ..] => {
                let mut parts = text.splitn(2, |byte| *byte == b'=');
                let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
                options.push(read_option(long(&name), word.clone(), parts.next(), &mut next_words));
            }
            [b'-', letters @ ..] => {
                for (place, letter) in letters.iter().enumerate() {
                    let (name, takes) = short(*letter as char);
                    let tail = if takes == Takes::Nothing { &[] } else { &letters[place + 1..] };
                    let word = OsStr::from_bytes(&[&[b'-', *letter], tail].concat()).to_owned();
                    let attached = Some(tail).filter(|tail| !tail.is_empty());
                    options.push(read_option((name, takes), word, attached, &mut next_words));
                    if takes != Takes::Nothing {
                        break;
                    }
                }
            }
            _ => break,
        }
        rest = next_words.as_slice();
    }
    (options, rest)
}

fn read_option(
    (name, takes): (&str, Takes),
    word: OsString,
    attached: Option<&[u8]>,
    next_words: &mut std::slice::Iter<OsString>,
) -> SrunOption {
    let has_separate_value = takes == Takes::Value && attached.is_none();
    let separate = if has_separate_value { next_words.next() } else { None };
    let value = attached.or(separate.map(|word| word.as_bytes())).unwrap_or_default();
    SrunOption {
        name: name.into(),
        value: String::from_utf8_lossy(value).into(),
        words: [word].into_iter().chain(separate.cloned()).collect(),
    }
}

fn long(name: &str) -> (&str, Takes) {
    match table::long(name)[..] {
        _ if WITH_VALUE.contains(&name) => (name, Takes::Value),
        [only] => only,
        _ => (name, Takes::Nothing),
    }
}

fn short(letter: char) -> (&'static str, Takes) {
    match letter {
        'I' => ("immediate", Takes::OptionalValue),
        'K' => ("kill-on-bad-exit", Takes::OptionalValue),
        'r' => ("relative", Takes::Value),
        'T' => ("threads", Takes::Value),
        'W' => ("wait", Takes::Value),
        _ => table::short(letter).unwrap_or(("", Takes::Nothing)),
    }
}
