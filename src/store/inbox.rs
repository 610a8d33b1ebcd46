//! The farm's inbox: messages from any number of nodes at once, in one order that all agree on.
//!
//! A sender writes its message aside, and renames it to the next free number. Only one can win that
//! number, and the others read on and try the next. So the inbox needs no lock, and a message is
//! there whole or not at all.
//!
//! To keep the files few, whoever fills a group of numbers packs it, and then deletes what the pack
//! replaces. That frees those numbers, and a slow sender may then win one in vain. So **a pack
//! overrules a loose message**, and a reader looks for packs last. A sender learns whether it has
//! won in the same way as anyone else: it reads the inbox.

mod part;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::fs;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use tracing::warn;

use self::part::{Draft, Part};
use super::{files, fresh, spare};
use crate::case::CaseId;
pub use crate::format::inbox::{Body, IdRuns, Key, Message, Position, Push, digest};
use crate::time;

/// The numbers of messages in a pack. A pack starts at a multiple of its size.
const PACK_SIZES: [u64; 4] = [16, 256, 4096, 65_536];
/// The most parts that a reader keeps open.
const MOST_OPEN_PARTS: usize = 16;
/// A sender that has lost a race pauses for up to this long, times the races that it has lost.
const PAUSE: Duration = Duration::from_millis(2);

/// One reader's view of the inbox, from some position on.
pub struct Inbox {
    dir: PathBuf,
    position: Position,
    messages: Vec<Message>,
    /// The next id according to the messages that were skipped, as far as is known.
    least_id: CaseId,
    open_parts: RefCell<Vec<Part>>,
    /// The numbers of the messages in each part that the last listing showed.
    listed: Vec<Range<u64>>,
}

impl Inbox {
    /// Opens the inbox at `position`, and reads nothing yet.
    pub fn at(dir: PathBuf, position: Position) -> Self {
        let (messages, open_parts, listed) = Default::default();
        Self { dir, position, messages, least_id: CaseId(1), open_parts, listed }
    }

    /// Another reader, which starts at a message of its own.
    fn reader_from(&self, number: u64) -> Self {
        let position = Position { messages: number, cases: 0 };
        Self { listed: self.listed.clone(), ..Self::at(self.dir.clone(), position) }
    }

    /// How far this reader has got.
    pub fn position(&self) -> Position {
        self.position
    }

    /// All that this reader has read.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// An id above all that the messages have given out.
    pub fn next_id(&self) -> CaseId {
        self.messages.last().map_or(self.least_id, |last| last.next_id)
    }

    /// Whether a listing shows unread messages. That is cheap, but may lag by a moment.
    pub fn seems_to_have_more(&mut self) -> Result<bool> {
        self.list()?;
        Ok(self.listed.iter().any(|numbers| numbers.end > self.position.messages))
    }

    /// Leaves out the messages before `position`.
    pub fn skip_to(&mut self, position: Position) {
        self.position = self.position.max(position);
    }

    /// Leaves out all but the last few messages, for a sender that needs to know no more.
    pub fn skip_to_last(&mut self) -> Result<()> {
        self.list()?;
        let last = self.listed.iter().map(|numbers| numbers.end - 1).max();
        self.position.messages = self.position.messages.max(last.unwrap_or(0));
        Ok(())
    }

    /// Reads every message that had been sent before this call, and returns the new ones.
    pub fn catch_up(&mut self) -> Result<&[Message]> {
        let known = self.messages.len();
        self.list()?;
        loop {
            while self.read_group()? {}
            // A number is taken only after the one before it, so a gap means a lost file.
            let next = self.position.messages;
            let beyond = self.listed.iter().filter_map(|numbers| match numbers.contains(&next) {
                true => part::is_emptied(&self.path_of(numbers)).then_some(numbers.end),
                false => (numbers.start > next).then_some(numbers.start),
            });
            let Some(start) = beyond.min() else { return Ok(&self.messages[known..]) };
            warn!("{} has lost files, and with them any cases that they held", self.dir.display());
            self.position.messages = start;
        }
    }

    /// Returns the commands of pushed cases, by their indices. Their messages must have been read.
    pub fn commands(&self, mut cases: Range<u64>) -> Result<Vec<String>> {
        let mut commands = Vec::new();
        while !cases.is_empty() {
            let read = || {
                let result = self.commands_in_one_part(cases.clone());
                result.inspect_err(|_| self.open_parts.borrow_mut().clear())
            };
            let more = fresh::again_if_replaced(read).with_context(|| self.cannot_read())?;
            cases.start += more.len() as u64;
            commands.extend(more);
        }
        Ok(commands)
    }

    /// Like [`Self::commands`], with each case's id.
    pub fn cases(&self, cases: Range<u64>) -> Result<Vec<(CaseId, String)>> {
        let id_of = |case| {
            let message = self.message_with(case)?;
            message.push()?.ids.get(case - message.at.cases)
        };
        let ids = cases.clone().map(id_of).collect::<Option<Vec<_>>>();
        let ids = ids.with_context(|| self.cannot_read())?;
        Ok(ids.into_iter().zip(self.commands(cases)?).collect())
    }

    /// Returns the message that pushed the case with this index, if it has been read.
    fn message_with(&self, case: u64) -> Option<&Message> {
        let after = self.messages.partition_point(|message| message.at.cases <= case);
        self.messages[..after].last().filter(|message| case < message.end().cases)
    }

    /// Sends the message that `compose` makes of all the messages before it, unless it makes none.
    /// `commands` are those of a push. `compose` is called again whenever another sender is quicker.
    pub fn send(
        &mut self,
        commands: &[&str],
        mut compose: impl FnMut(&Self) -> Result<Option<Body>>,
    ) -> Result<Option<Message>> {
        let (mut draft, nonce) = (Draft::in_folder(&self.dir), fastrand::u64(..));
        // The last message says which ids are taken, so it is read even if the caller has skipped it.
        if self.messages.is_empty() && self.position.messages > 0 {
            if self.listed.is_empty() {
                self.list()?;
            }
            let mut earlier = self.reader_from(self.position.messages - 1);
            earlier.read_group()?;
            self.least_id = earlier.next_id();
        }
        for lost_races in 0.. {
            time::sleep(PAUSE.mul_f64(fastrand::f64()) * lost_races);
            self.catch_up()?;
            let Some(body) = compose(self)? else { break };
            let (own_next_id, commands) = match &body {
                Body::Push(push) => (push.ids.0.iter().map(|run| run.end).max(), commands),
                Body::Reserve(next_id) => (Some(next_id.0), &[][..]),
                _ => (None, &[][..]),
            };
            let next_id = self.next_id().max(CaseId(own_next_id.unwrap_or(0)));
            let message = Message { at: self.position, nonce, next_id, body };
            draft.write(commands, &message)?;
            let target = self.dir.join(message.at.messages.to_string());
            let renamed = files::rename(draft.folder(), &target);
            match self.catch_up()?.first() {
                Some(first) if *first == message => {
                    // The messages are as good unpacked, and a larger pack will take them in.
                    _ = self.pack_up_to(message.end().messages);
                    return Ok(Some(message));
                }
                Some(_) => {}
                None => renamed.with_context(|| files::cannot_write(&target))?,
            }
        }
        Ok(None)
    }

    /// Reads on within one group of numbers, and says whether the next group may have messages.
    fn read_group(&mut self) -> Result<bool> {
        let next = self.position.messages;
        let read = || {
            let mut messages = Vec::new();
            for number in next..(next + 1).next_multiple_of(PACK_SIZES[0]) {
                let Some(part) = self.loose(number)? else { break };
                messages.extend(part.messages()?);
            }
            self.pack_with(next)?.map_or(Ok(messages), |pack| pack.messages())
        };
        let mut messages = fresh::again_if_replaced(read).with_context(|| self.cannot_read())?;
        messages.retain(|message| message.at.messages >= next);
        let Some(last) = messages.last() else { return Ok(false) };
        self.position = last.end();
        self.messages.extend(messages);
        Ok(self.position.messages.is_multiple_of(PACK_SIZES[0]))
    }

    fn commands_in_one_part(&self, cases: Range<u64>) -> io::Result<Vec<String>> {
        let mut parts = self.open_parts.borrow_mut();
        if let Some(part) = parts.iter().find(|part| part.cases().contains(&cases.start)) {
            return part.commands(cases);
        }
        let number = self.message_with(cases.start).ok_or(io::ErrorKind::NotFound)?.at.messages;
        let loose = self.loose(number)?;
        let part = self.pack_with(number)?.or(loose).ok_or(io::ErrorKind::NotFound)?;
        parts.truncate(MOST_OPEN_PARTS - 1);
        parts.insert(0, part);
        parts[0].commands(cases)
    }

    fn loose(&self, number: u64) -> io::Result<Option<Part>> {
        self.open(number..number + 1)
    }

    /// Looks from the smallest pack to the largest. A part is deleted only once a larger one holds
    /// its messages, so this order cannot miss them.
    fn pack_with(&self, number: u64) -> io::Result<Option<Part>> {
        let open = |size: u64| {
            let first = number - number % size;
            self.open(first..first + size)
        };
        PACK_SIZES.into_iter().find_map(|size| open(size).transpose()).transpose()
    }

    fn open(&self, numbers: Range<u64>) -> io::Result<Option<Part>> {
        Part::open(&self.path_of(&numbers), self.listed.contains(&numbers))
    }

    /// Where the part with these messages lies.
    fn path_of(&self, &Range { start, end }: &Range<u64>) -> PathBuf {
        match end - start {
            1 => part::path_in(&self.dir.join(start.to_string())),
            _ => self.dir.join(format!("{start}-{end}")),
        }
    }

    /// Makes the largest pack that ends at `end`, if any does, and deletes what it replaces.
    fn pack_up_to(&mut self, end: u64) -> Result<()> {
        let Some(size) = PACK_SIZES.into_iter().rfind(|size| end.is_multiple_of(*size)) else {
            return Ok(());
        };
        let first = end - size;
        let mut reader = self.reader_from(first);
        while reader.position.messages < end && reader.read_group()? {}
        reader.messages.retain(|message| message.at.messages < end);
        let messages = reader.messages();
        anyhow::ensure!(messages.len() as u64 == size, "some of the messages are lost");
        let commands =
            reader.commands(messages[0].at.cases..messages[size as usize - 1].end().cases)?;
        part::write(&self.path_of(&(first..end)), &commands, messages)?;
        drop(reader);

        self.list()?;
        let is_replaced =
            |it: &&Range<u64>| first <= it.start && it.end <= end && **it != (first..end);
        for numbers in self.listed.iter().filter(is_replaced) {
            part::remove(&self.path_of(numbers));
            if numbers.end - numbers.start == 1 {
                _ = fs::remove_dir(self.dir.join(numbers.start.to_string()));
            }
        }
        Ok(())
    }

    fn list(&mut self) -> Result<()> {
        let numbers = |name: &String| match name.split_once('-') {
            Some((first, end)) => {
                Some(first.parse().ok()?..end.trim_end_matches(spare::SUFFIX).parse().ok()?)
            }
            None => name.parse::<u32>().ok().map(|it| u64::from(it)..u64::from(it) + 1),
        };
        let names = files::names_in(&self.dir)?;
        self.listed = names.iter().filter_map(numbers).filter(|it| !it.is_empty()).collect();
        Ok(())
    }

    fn cannot_read(&self) -> String {
        format!("cannot read {}", self.dir.display())
    }
}
