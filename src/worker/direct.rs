//! Works out how to execute a line without bash, where the result is the one that bash would give.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::libc::{O_APPEND, O_CREAT, O_RDONLY, O_TRUNC, O_WRONLY};

use super::launch::{Redirect, RedirectTo};
use super::programs::Search;
use super::startup::Startup;
use crate::shell::{self, Redirection, SimpleCommand, Source};

/// bash opens sockets for the first two. The others may name the worker's own descriptors, which a
/// new process has until it executes its program.
const NOT_PLAIN_FILES: [&str; 4] = ["/dev/tcp", "/dev/udp", "/dev/fd", "/proc"];

/// A line with its variables and quotes worked out.
pub struct Expanded {
    pub search: Search,
    pub words: Vec<CString>,
    /// The entries that the line adds to the environment.
    pub assignments: Vec<CString>,
    pub redirections: Vec<Redirect>,
    /// The line for bash to take over with. See [`super::launch::Bash`].
    pub script: String,
}

/// The variables that a line sees: the case's own entries, over what bash begins with.
#[derive(Clone, Copy)]
struct Scope<'a> {
    startup: &'a Startup,
    own: &'a [CString],
    assigned: &'a [CString],
}

/// Gives `None` if the line needs bash. `own` has the case's entries in the environment.
pub fn expand(line: &str, startup: &Startup, own: &[CString]) -> Option<Expanded> {
    let command = SimpleCommand::parse(line)?;
    if own.iter().any(|entry| startup.depends_on(parts(entry).0)) {
        return None;
    }
    // The words do not see the line's assignments, but each assignment sees those before it.
    let scope = Scope { startup, own, assigned: &[] };
    let mut words = Vec::new();
    for word in &command.words {
        words.extend(shell::expand_word(word, |name| scope.value_of(name))?);
    }
    let mut assignments = Vec::new();
    for word in &command.assignments {
        let scope = Scope { assigned: &assignments, ..scope };
        let entry =
            CString::new(shell::expand_assignment(word, |name| scope.value_of(name))?).ok()?;
        assignments.push(is_ordinary(&entry, startup).then_some(entry)?);
    }
    let scope = Scope { assigned: &assignments, ..scope };

    let (mut redirections, mut script) = (Vec::new(), String::new());
    for redirection in &command.redirections {
        let text = format!("{redirection} ");
        let (descriptors, to) = (redirection.descriptors, target(redirection, scope)?);
        redirections.push(Redirect { descriptors, to, length: text.len() });
        script += &text;
    }
    script += &command.bare();
    let search = search(&words, scope)?;
    // bash forks a program that has redirections, where it executes any other in its own place.
    if !redirections.is_empty() {
        // Without that fork, setsid would lead the process group. It then forks and exits at once.
        if words.iter().any(|word| word.ends_with(b"setsid")) {
            return None;
        }
        assignments.push(startup.level_if_forked.clone());
    }
    let words = words.into_iter().map(|word| CString::new(word).ok()).collect::<Option<_>>()?;
    Some(Expanded { search, words, assignments, redirections, script })
}

impl<'a> Scope<'a> {
    fn value_of(self, name: &str) -> Option<&'a [u8]> {
        let mut entries = self.own.iter().chain(self.assigned).rev().map(parts);
        match entries.find(|(set, _)| *set == name) {
            Some((_, value)) => Some(value),
            None if self.startup.is_private(name) => None,
            None => Some(self.startup.environment.get(name).unwrap_or_default().as_bytes()),
        }
    }
}

fn parts(entry: &CString) -> (&str, &[u8]) {
    let mut parts = entry.as_bytes().splitn(2, |byte| *byte == b'=');
    let name = str::from_utf8(parts.next().unwrap_or_default()).unwrap_or_default();
    (name, parts.next().unwrap_or_default())
}

/// Whether bash would only pass an assignment on. It warns of a locale that is not installed.
fn is_ordinary(assignment: &CString, startup: &Startup) -> bool {
    let (name, value) = parts(assignment);
    let is_locale = name == "LANG" || name.starts_with("LC_");
    !startup.is_private(name) && (!is_locale || matches!(value, b"C" | b"POSIX"))
}

fn target(redirection: &Redirection, scope: Scope) -> Option<RedirectTo> {
    let (word, flags) = match redirection.source {
        Source::Copy(number) => return Some(RedirectTo::Descriptor(number)),
        Source::Read(word) => (word, O_RDONLY),
        Source::Write(word) => (word, O_WRONLY | O_CREAT | O_TRUNC),
        Source::Append(word) => (word, O_WRONLY | O_CREAT | O_APPEND),
    };
    // Whether a redirection sees the line's assignments has changed between versions of bash.
    let is_assigned = |name: &str| scope.assigned.iter().any(|entry| parts(entry).0 == name);
    let value_of = |name: &str| scope.value_of(name).filter(|_| !is_assigned(name));
    let [file] = <[_; 1]>::try_from(shell::expand_word(word, value_of)?).ok()?;
    if NOT_PLAIN_FILES.iter().any(|start| Path::new(OsStr::from_bytes(&file)).starts_with(start)) {
        return None;
    }
    Some(RedirectTo::File(CString::new(file).ok()?, flags))
}

/// Says which program the words name, unless the first is something else to bash.
fn search(words: &[Vec<u8>], scope: Scope) -> Option<Search> {
    let (name, arguments) = words.split_first()?;
    let name = str::from_utf8(name).ok()?;
    // Such words may be an assignment, a job to resume, or one of `!`, `[`, `}` and their kin.
    let is_odd =
        name.contains('=') || name.starts_with(['%', '!', '[', ']', '}']) || name.is_empty();
    if is_odd || scope.startup.has_function(name) {
        return None;
    }
    match name {
        // The system's programs do just what the builtins do, unless they are asked for help.
        "true" | "false" if !arguments.iter().any(|word| word.starts_with(b"--")) => {
            Some(Search::new(format!("/bin/{name}").as_bytes(), b""))
        }
        _ if shell::is_builtin(name) => None,
        _ if name.contains('/') => Some(Search::new(name.as_bytes(), b"")),
        _ => Some(Search::new(name.as_bytes(), scope.value_of("PATH")?)),
    }
}
