//! The rescue file: an empty line, then `DONE <id>` for each task that has succeeded.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::problem::Problem;
use crate::store::files::{self, append_to, cannot_write, if_exists};
use crate::store::fresh;
use crate::text;
use crate::workload::dag::Dag;

/// The tasks that are done, in order and each once. `None` if there is no file.
pub fn read(path: &Path, dag: &Dag) -> Result<Option<Vec<usize>>> {
    // A pipe or a device can take the lines, but gives none back.
    if fresh::exists(path) && !fresh::is_file(path) {
        return Ok(None);
    }
    text::check_size(path, fresh::stamp(path).map_or(0, |file| file.size), text::LARGE_FILE)?;
    let bytes = if_exists(fresh::read(path));
    let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
    // Lossy, since a cut can fall within a character.
    bytes.map(|bytes| parse(&text::decode(&bytes).0, path, dag)).transpose()
}

fn parse(text: &str, path: &Path, dag: &Dag) -> Result<Vec<usize>> {
    let (mut done, mut is_done) = (Vec::new(), vec![false; dag.len()]);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let name = match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            [] => continue,
            [first, ..] if first.starts_with('#') => continue,
            ["DONE", name] => Some(name),
            _ => None,
        };
        let is_whole = line.ends_with('\n');
        let starts_another = |name: &str| {
            (0..dag.len()).any(|task| dag.name(task) != name && dag.name(task).starts_with(name))
        };
        match name.map(|name| (name, dag.index_of(name))) {
            // An editor may drop the last newline. Such a line still counts, unless it could be a
            // longer id that was cut off.
            Some((name, Some(task))) if is_whole || !starts_another(name) => {
                if !std::mem::replace(&mut is_done[task], true) {
                    done.push(task);
                }
            }
            // A crash of the node can also leave zeros in place of the last lines.
            _ if !is_whole || line.contains('\0') => {
                tracing::warn!("{}: a line is cut off, and marks nothing as done", path.display());
            }
            found => {
                let cause = match found {
                    Some((name, _)) => format!("the DAG has no task {name}"),
                    None => "this line is not `DONE <id>`".into(),
                };
                bail!(Problem::new(
                    format!("{}:{number}: {cause}", path.display()),
                    "remove the line, or run every task again with --skip-rescue",
                ));
            }
        }
    }
    Ok(done)
}

pub struct Rescue {
    path: PathBuf,
    file: File,
}

impl Rescue {
    /// Writes the file anew in one step, so that a crash cannot lose what is `done`.
    pub fn create<'a>(path: &Path, done: impl Iterator<Item = &'a str>) -> Result<Self> {
        let open = || append_to(path).with_context(|| cannot_write(path));
        // A link must stay one, and /dev/null must not be replaced.
        if open()?.metadata()?.is_file() {
            let text: String = std::iter::once("\n".into()).chain(done.map(line)).collect();
            files::replace(&path.canonicalize()?, text.as_bytes())?;
        }
        Ok(Self { path: path.into(), file: open()? })
    }

    pub fn add(&mut self, name: &str) -> Result<()> {
        self.file.write_all(line(name).as_bytes()).with_context(|| cannot_write(&self.path))
    }
}

fn line(name: &str) -> String {
    format!("DONE {name}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn done(text: &str) -> Result<Vec<usize>, String> {
        let dag = Dag::parse("TASK t1 x\nTASK t12 x\nTASK u x".into(), "x.dag").unwrap();
        parse(text, Path::new("r"), &dag).map_err(|error| error.to_string())
    }

    #[test]
    fn no_cut_marks_a_task_that_had_not_succeeded() {
        let text = "\nDONE u\nDONE t12\n";
        for cut in 0..=text.len() {
            assert!([2, 1].starts_with(&done(&text[..cut]).unwrap()), "{cut}");
        }
    }

    #[test]
    fn a_file_from_an_editor_reads_the_same() {
        assert_eq!(done("# mine\r\n\r\n DONE\tt1 \r\nDONE t1\r\nDONE u"), Ok(vec![0, 2]));
    }

    #[test]
    fn a_whole_line_that_is_wrong_is_refused() {
        assert_eq!(done("\r\nDONE v\r\n"), Err("r:2: the DAG has no task v".into()));
        assert_eq!(done("TASK u x\n"), Err("r:1: this line is not `DONE <id>`".into()));
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        crate::mangle::text("\nDONE u\n# a\nDONE t12\nDONE t1", |text| done(text).is_ok());
    }
}
