//! Task output: collected in files of each rank or each try, and merged by rank 0 at the end.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::PmcArgs;
use super::records::{self, Label};
use crate::case::{CaseId, Failure, Outcome};
use crate::store::files::{append_to, cannot_write, if_exists, if_new};
use crate::store::fresh;
use crate::store::journal::Record;
use crate::store::output::Stream;
use crate::worker::{Assignment, Recorder};

const SUFFIXES: [&str; 2] = ["out", "err"];

/// Writes the output of one rank's tasks, and PMC's record after each try.
pub struct TaskOutput {
    host: String,
    rank: usize,
    /// The folder in which each try gets files of its own, with `--per-task-stdio`.
    per_task_dir: Option<PathBuf>,
    /// Stdout and stderr, once they are known.
    files: Vec<(PathBuf, File)>,
    /// The files of each task's latest try, for late output from processes that it left running.
    latest_tries: HashMap<CaseId, [PathBuf; 2]>,
    case: Option<CaseId>,
    label: Label,
    /// The `SRC` of each `-F` of the task.
    file_forwards: Vec<PathBuf>,
    is_mid_line: bool,
}

impl TaskOutput {
    pub fn new(args: &PmcArgs, rank: usize, host: String) -> Result<Self> {
        let per_task_dir = args.has_per_task_stdio().then(|| args.dag.with_file_name(""));
        let shared = SUFFIXES.iter().filter(|_| per_task_dir.is_none());
        let files = shared.map(|suffix| open(args.dag_with(&format!("{suffix}.{rank}"))));
        let files: Vec<_> = files.collect::<Result<_>>()?;
        Ok(Self {
            is_mid_line: files.first().is_some_and(|(path, _)| ends_mid_line(path)),
            host,
            rank,
            per_task_dir,
            files,
            latest_tries: HashMap::new(),
            case: None,
            label: Label::default(),
            file_forwards: Vec::new(),
        })
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        let (path, file) = &mut self.files[stream as usize];
        file.write_all(bytes).with_context(|| cannot_write(path))
    }
}

fn open(path: PathBuf) -> Result<(PathBuf, File)> {
    let file = append_to(&path).with_context(|| cannot_write(&path))?;
    Ok((path, file))
}

/// Whether the file lacks a final newline, as it may after a crash.
fn ends_mid_line(path: &Path) -> bool {
    let mut last = [b'\n'];
    let read = |file: File| file.read_at(&mut last, file.metadata()?.len().saturating_sub(1));
    fresh::open(path).and_then(read).is_ok() && last != [b'\n']
}

/// Returns the paths for a task's next try, numbered on from the files that are there.
fn next_try(dir: &Path, task: &str) -> Result<[PathBuf; 2]> {
    // A task's id can be any text, and must not lead to another folder.
    let (task, mut number) = (task.replace('/', "_"), 0);
    loop {
        let paths = SUFFIXES.map(|suffix| dir.join(format!("{task}.{suffix}.{number:03}")));
        if if_new(File::create_new(&paths[0])).with_context(|| cannot_write(&paths[0]))?.is_some() {
            return Ok(paths);
        }
        number += 1;
    }
}

impl Recorder for TaskOutput {
    fn introduce(&mut self, assignment: &mut Assignment, _: u32) -> Result<()> {
        self.label = postcard::from_bytes(&assignment.label)?;
        self.case = Some(assignment.case);
        self.file_forwards.clone_from(&assignment.file_forwards);
        if let Some(dir) = &self.per_task_dir {
            let paths = next_try(dir, &self.label.name)?;
            self.files = paths.iter().cloned().map(open).collect::<Result<_>>()?;
            self.latest_tries.insert(assignment.case, paths);
            self.is_mid_line = false;
        }
        Ok(())
    }

    fn note(&mut self, record: &Record) -> Result<()> {
        let Record::Ended(ended) = record else { return Ok(()) };
        if ended.outcome == Outcome::Failed(Failure::Forwarding) {
            let is_no_file = |path: &&PathBuf| fresh::exists(path) && !fresh::is_file(path);
            for path in self.file_forwards.iter().filter(is_no_file) {
                tracing::error!("Task {}: {} is not a file", self.label.name, path.display());
            }
        }
        // Parsers look for the record at the start of a line.
        let newline = if std::mem::take(&mut self.is_mid_line) { "\n" } else { "" };
        let record = records::task(&self.label, ended, &self.host, self.rank);
        self.write(Stream::Stdout, format!("{newline}{record}").as_bytes())
    }

    fn capture(&mut self, case: CaseId, stream: Stream, bytes: &[u8]) -> Result<()> {
        if let Some(paths) = self.latest_tries.get(&case).filter(|_| self.case != Some(case)) {
            let (path, mut file) = open(paths[stream as usize].clone())?;
            return file.write_all(bytes).with_context(|| cannot_write(&path));
        }
        if stream == Stream::Stdout {
            self.is_mid_line = !bytes.ends_with(b"\n");
        }
        self.write(stream, bytes)
    }

    /// Flushes the rank's files. Rank 0 merges them while they are open, and NFS would hold data
    /// back.
    fn sync(&mut self) -> Result<()> {
        let shared = self.files.iter().filter(|_| self.per_task_dir.is_none());
        for (path, file) in shared.filter(|(_, file)| file.metadata().is_ok_and(|it| it.is_file()))
        {
            file.sync_data().with_context(|| cannot_write(path))?;
        }
        Ok(())
    }
}

/// Rank 0's recorder, which sees no task.
pub struct NoOutput;

impl Recorder for NoOutput {
    fn note(&mut self, _: &Record) -> Result<()> {
        Ok(())
    }

    fn capture(&mut self, _: CaseId, _: Stream, _: &[u8]) -> Result<()> {
        Ok(())
    }
}

/// Merges the ranks' files at the end. It is opened first, so that a bad path fails before any
/// task.
pub struct Merger<'a> {
    args: &'a PmcArgs,
    /// Stdout and stderr, with the path if the user gave one.
    targets: Vec<(Option<&'a PathBuf>, File)>,
}

impl<'a> Merger<'a> {
    pub fn open(args: &'a PmcArgs) -> Result<Self> {
        let (stdout, stderr) = (io::stdout(), io::stderr());
        let streams = [(&args.stdout, stdout.as_fd()), (&args.stderr, stderr.as_fd())];
        let merged = streams.into_iter().filter(|_| !args.has_per_task_stdio());
        let targets = merged.map(|(path, own)| match path {
            Some(path) => Ok((Some(path), open(path.clone())?.1)),
            None => Ok((None, own.try_clone_to_owned()?.into())),
        });
        Ok(Self { args, targets: targets.collect::<Result<_>>()? })
    }

    pub fn merge(mut self, ranks: usize) -> Result<()> {
        for (path, file) in &self.targets {
            if file.metadata()?.is_file()
                && let Some(path) = path
            {
                file.set_len(0).with_context(|| cannot_write(path))?;
            }
        }
        for ((_, target), suffix) in self.targets.iter_mut().zip(SUFFIXES) {
            let path_of = |rank| self.args.dag_with(&format!("{suffix}.{rank}"));
            // A run that crashed may have had more ranks.
            let has_file = |rank: &usize| *rank < ranks || fresh::exists(&path_of(*rank));
            for path in (1..).take_while(has_file).map(path_of) {
                let mut merge = || -> io::Result<_> {
                    let Some(mut file) = if_exists(fresh::open(&path))? else { return Ok(()) };
                    io::copy(&mut file, target)?;
                    // The summary may come next, and must start its line.
                    if suffix == SUFFIXES[0] && ends_mid_line(&path) {
                        target.write_all(b"\n")?;
                    }
                    fs::remove_file(&path)
                };
                merge().with_context(|| format!("cannot merge {}", path.display()))?;
            }
        }
        Ok(())
    }
}
