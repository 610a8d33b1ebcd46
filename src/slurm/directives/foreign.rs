//! The `#PBS` and `#BSUB` lines that sbatch translates, and lets win over the `#SBATCH` lines.
//!
//! Only the options that farm looks at are read. farm itself sets the name, output file and array.

use super::{Backslash, split};
use crate::slurm::options::Word;

/// sbatch looks no further than this many lines that are not comments.
const MOST_COMMANDS: usize = 100;

/// Turns an option's letter and value into long options of sbatch.
type Translate = fn(char, &str) -> Vec<(&'static str, String)>;

/// Returns the script's `#BSUB` lines as sbatch options, or its `#PBS` lines if it has no `#BSUB`.
pub fn translated(file_name: &str, text: &str) -> Vec<Word> {
    let dialects: [(&str, Translate); 2] = [("#BSUB", of_bsub), ("#PBS", of_pbs)];
    let mut commands = 0;
    let lines = Vec::from_iter(text.lines().zip(1..).take_while(|(line, _)| {
        commands += usize::from(!line.starts_with('#'));
        commands <= MOST_COMMANDS
    }));
    let is_used = |(start, _): &(&str, _)| lines.iter().any(|(line, _)| line.starts_with(start));
    let Some((start, translate)) = dialects.into_iter().find(is_used) else { return Vec::new() };

    let mut translation = Vec::new();
    for (line, number) in lines {
        let split = line.strip_prefix(start).and_then(|rest| split(rest, Backslash::KeepsSpace));
        let words = split.map(|split| split.words).unwrap_or_default();
        for (at, word) in words.iter().enumerate() {
            let word = if word == "-cwd" { "-c" } else { word };
            let mut letters = word.strip_prefix('-').unwrap_or_default().chars();
            let Some(letter) = letters.next() else { continue };
            let value = match letters.as_str() {
                "" => words.get(at + 1).map_or("", String::as_str),
                attached => attached,
            };
            translation.extend(translate(letter, value).into_iter().map(|(name, value)| Word {
                text: format!("--{name}={value}"),
                origin: format!("{file_name}:{number}"),
            }));
        }
    }
    translation
}

fn of_pbs(letter: char, value: &str) -> Vec<(&'static str, String)> {
    match letter {
        'A' => vec![("account", value.into())],
        'd' | 'w' => vec![("chdir", value.into())],
        'e' => vec![("error", value.into())],
        'q' => vec![("partition", value.into())],
        'l' => value.split(',').flat_map(pbs_resources).collect(),
        _ => Vec::new(),
    }
}

/// Reads `walltime=1:00:00`, or a chunk such as `select=2:ncpus=4:mem=8gb`.
fn pbs_resources(item: &str) -> Vec<(&'static str, String)> {
    // A time has colons of its own, so it runs to the end.
    let timed = item.split_once("walltime=").or_else(|| item.split_once("cput="));
    let (chunk, time) = timed.map_or((item, None), |(chunk, time)| (chunk, Some(time)));
    let resource = |part: &str| match part.split_once('=')? {
        ("mem", amount) => Some(("mem", amount.into())),
        ("nodes" | "select", nodes) => nodes.parse::<u32>().ok().map(|_| ("nodes", nodes.into())),
        ("ncpus", cpus) => Some(("mincpus", cpus.into())),
        ("ppn" | "mpiprocs", tasks) => Some(("ntasks-per-node", tasks.into())),
        ("naccelerators", gpus) => Some(("gpus-per-node", gpus.into())),
        ("accelerator", "true" | "True") => Some(("gpus", "1".into())),
        _ => None,
    };
    chunk.split(':').filter_map(resource).chain(time.map(|time| ("time", time.into()))).collect()
}

fn of_bsub(letter: char, value: &str) -> Vec<(&'static str, String)> {
    match letter {
        'c' => vec![("chdir", value.into())],
        'e' => vec![("error", value.into())],
        'M' if value.ends_with(|c: char| c.is_ascii_digit()) => {
            vec![("mem-per-cpu", format!("{value}K"))]
        }
        'M' => vec![("mem-per-cpu", value.into())],
        // Of `least,most`, sbatch takes the most.
        'n' => vec![("ntasks", value.rsplit(',').take(1).collect())],
        'q' => vec![("partition", value.into())],
        'W' => vec![("time", value.into())],
        'x' => vec![("exclusive", String::new())],
        _ => Vec::new(),
    }
}
