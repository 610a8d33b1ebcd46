//! Reads and writes one file of the inbox, and its spare. `format::inbox` gives its layout.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::format::frames::{self, decode_one};
use crate::format::inbox::{HEAD_NUMBERS, Message, NUMBER_SIZE};
use crate::store::files::{self, if_exists};
use crate::store::{fresh, spare};

/// The file in the folder of a loose message. Renaming a folder, unlike a file, replaces nothing.
pub fn path_in(folder: &Path) -> PathBuf {
    folder.join("part")
}

/// Writes a pack. There is at least one message.
pub fn write(path: &Path, commands: &[String], messages: &[Message]) -> Result<()> {
    let bytes = [encode_cases(commands, messages[0].at.cases), frames::encode(&messages)?].concat();
    copies(path).iter().try_for_each(|path| files::replace(path, &bytes))
}

/// Deletes a part as far as it can. What stays is harmless.
pub fn remove(path: &Path) {
    copies(path).iter().rev().for_each(|path| _ = files::remove(path));
}

/// Whether all that is left of a part is empty files, which keep its numbers from being used.
pub fn is_emptied(path: &Path) -> bool {
    copies(path).iter().flat_map(|it| fresh::stamp(it)).map(|it| it.size).max() == Some(0)
}

/// A part holds the only record of its cases, so it is kept twice.
fn copies(path: &Path) -> [PathBuf; 2] {
    [path.into(), spare::path_of(path)]
}

/// Returns the bytes of a part up to its frame. `first` is the index of its first case.
fn encode_cases(commands: &[impl AsRef<str>], first: u64) -> Vec<u8> {
    let mut numbers = vec![first, commands.len() as u64];
    let mut offset = (HEAD_NUMBERS + commands.len() as u64 + 1) * NUMBER_SIZE;
    for command in commands {
        numbers.push(offset);
        offset += command.as_ref().len() as u64 + 1;
    }
    numbers.push(offset);
    let mut bytes = Vec::from_iter(numbers.into_iter().flat_map(u64::to_le_bytes));
    for command in commands {
        bytes.extend(command.as_ref().as_bytes());
        bytes.push(b'\n');
    }
    bytes
}

pub struct Part {
    path: PathBuf,
    file: File,
    size: u64,
    cases: Range<u64>,
}

impl Part {
    /// Returns `None` if the part is missing or empty. Most looks are for parts that do not exist, so
    /// the spare is tried only if the part `was_listed`.
    pub fn open(path: &Path, was_listed: bool) -> io::Result<Option<Self>> {
        for path in copies(path).into_iter().take(if was_listed { 2 } else { 1 }) {
            let Some(file) = if_exists(fresh::open(&path))? else { continue };
            let mut part = Self { path, size: file.metadata()?.len(), file, cases: 0..0 };
            if part.size > 0 {
                let (first, count) = (part.number(0)?, part.number(1)?);
                part.cases = first..first.saturating_add(count.min(part.size));
                return Ok(Some(part));
            }
        }
        Ok(None)
    }

    /// The indices of its cases among all pushed cases.
    pub fn cases(&self) -> Range<u64> {
        self.cases.clone()
    }

    pub fn messages(&self) -> io::Result<Vec<Message>> {
        let mut frame = self.bytes(self.offset_of(self.cases.end)?..self.size)?;
        decode_one(&mut frame).ok_or_else(|| self.damaged())
    }

    /// Returns the commands of `cases`, as far as this part has them. It must have the first.
    pub fn commands(&self, cases: Range<u64>) -> io::Result<Vec<String>> {
        if !self.cases.contains(&cases.start) {
            return Err(self.damaged());
        }
        let end = cases.end.min(self.cases.end);
        let bytes = self.bytes(self.offset_of(cases.start)?..self.offset_of(end)?)?;
        let text = str::from_utf8(&bytes).map_err(|_| self.damaged())?;
        let commands = Vec::from_iter(text.split_terminator('\n').map(String::from));
        let is_whole = commands.len() as u64 == end - cases.start && !text.contains('\0');
        is_whole.then_some(commands).ok_or_else(|| self.damaged())
    }

    fn offset_of(&self, case: u64) -> io::Result<u64> {
        self.number(HEAD_NUMBERS + case - self.cases.start)
    }

    fn number(&self, index: u64) -> io::Result<u64> {
        let bytes = self.bytes(index * NUMBER_SIZE..(index + 1) * NUMBER_SIZE)?;
        Ok(u64::from_le_bytes(bytes.try_into().map_err(|_| self.damaged())?))
    }

    fn bytes(&self, stretch: Range<u64>) -> io::Result<Vec<u8>> {
        if stretch.start > stretch.end || stretch.end > self.size {
            return Err(self.damaged());
        }
        let mut bytes = vec![0; (stretch.end - stretch.start) as usize];
        self.file.read_exact_at(&mut bytes, stretch.start).map(|()| bytes)
    }

    fn damaged(&self) -> io::Error {
        let path = self.path.display();
        let text = format!("{path} is damaged; delete it, and any other copy will serve");
        io::Error::new(ErrorKind::InvalidData, text)
    }
}

/// A loose message that has no number yet. It is deleted if it never gets one.
pub struct Draft {
    folder: PathBuf,
    /// How many commands have been written, and where they end.
    written: Option<(usize, u64)>,
}

impl Draft {
    pub fn in_folder(inbox: &Path) -> Self {
        Self { folder: files::draft_of(&inbox.join("draft")), written: None }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Writes the message. After a lost race the commands stay as they are, or a large push could
    /// never keep up with a stream of small ones.
    pub fn write(&mut self, commands: &[&str], message: &Message) -> Result<()> {
        files::create_folders(&self.folder)?;
        let frame = frames::encode(&std::slice::from_ref(message))?;
        let [path, spare] = copies(&path_in(&self.folder));
        // The files are gone if an earlier rename has won its number in vain.
        let kept =
            self.written.filter(|(count, _)| *count == commands.len() && fresh::exists(&path));
        let (head, frame_at) = match kept {
            Some((_, frame_at)) => (message.at.cases.to_le_bytes().into(), frame_at),
            None => {
                let head = encode_cases(commands, message.at.cases);
                let frame_at = head.len() as u64;
                (head, frame_at)
            }
        };
        let write = |path| {
            let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
            file.set_len(frame_at)?;
            files::write(&mut file, &head)?;
            file.seek(SeekFrom::Start(frame_at))?;
            files::write(&mut file, &frame).map(|()| file)
        };
        write(&spare).with_context(|| files::cannot_write(&spare))?;
        write(&path).and_then(|it| it.sync_data()).with_context(|| files::cannot_write(&path))?;
        self.written = Some((commands.len(), frame_at));
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.folder);
    }
}
