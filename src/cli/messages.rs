//! Prints notes, warnings and errors on stderr.

use std::fmt::Debug;
use std::io::{self, BufRead, ErrorKind, Read};
use std::process::ExitCode;
use std::sync::mpsc::{Sender, channel};

use anyhow::Result;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::FmtContext;
use tracing_subscriber::fmt::format::{FormatEvent, FormatFields, Writer};
use tracing_subscriber::layer::{self, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::problem;
use crate::time::Timestamp;

/// What a shell reports for a program that a closed pipe has ended.
const BROKEN_PIPE: u8 = 141;
/// The most bytes to read as an answer, since piped input may have no newline.
const LONGEST_ANSWER: u64 = 1024;

/// Who reads the messages, which decides how each line begins.
#[derive(Clone, Copy)]
pub enum Audience {
    Person,
    /// A job's output file. It also holds the job script's lines, so ours begin with time and name.
    JobOutput,
    /// Scripts that read the log of pegasus-mpi-cluster.
    #[cfg(feature = "mpi")]
    Pegasus,
}

impl<S, F> FormatEvent<S, F> for Audience
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    F: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<S, F>,
        mut to: Writer,
        event: &Event,
    ) -> std::fmt::Result {
        if let Self::JobOutput = self {
            write!(to, "{} farm: ", Timestamp::now())?;
        }
        match (self, *event.metadata().level()) {
            #[cfg(feature = "mpi")]
            (Self::Pegasus, level) => write!(to, "[{}] ", level.as_str().to_lowercase())?,
            (_, Level::ERROR) => to.write_str("error: ")?,
            (_, Level::WARN) => to.write_str("warning: ")?,
            _ => {}
        }
        context.format_fields(to.by_ref(), event)?;
        writeln!(to)
    }
}

pub fn start(audience: Audience, level: LevelFilter) {
    // On a full disk, the logger would write its own error to stderr too, and panic.
    let builder = tracing_subscriber::fmt().log_internal_errors(false).with_max_level(level);
    builder.event_format(audience).with_writer(io::stderr).init();
}

/// Runs `action` without printing what it logs, and returns its warnings.
pub fn collect_warnings<T>(action: impl FnOnce() -> T) -> (T, Vec<String>) {
    struct Collector(Sender<String>);
    impl<S: Subscriber> Layer<S> for Collector {
        fn on_event(&self, event: &Event, _: layer::Context<S>) {
            if *event.metadata().level() == Level::WARN {
                event.record(&mut |_: &Field, message: &dyn Debug| {
                    drop(self.0.send(format!("{message:?}")))
                });
            }
        }
    }
    let (sender, warnings) = channel();
    let collector = tracing_subscriber::registry().with(Collector(sender));
    let result = tracing::subscriber::with_default(collector, action);
    (result, warnings.try_iter().collect())
}

/// Prints a command's error, if any, and returns the exit code.
pub fn conclude(result: Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == ErrorKind::BrokenPipe) {
            return BROKEN_PIPE.into();
        }
        tracing::error!("{}", problem::explain(&error));
        ExitCode::FAILURE
    })
}

/// Prints a question, and returns the answer in lower case.
pub fn ask(question: &str) -> Result<String> {
    eprint!("{question} ");
    let mut answer = String::new();
    io::stdin().lock().take(LONGEST_ANSWER).read_line(&mut answer)?;
    Ok(answer.trim().to_lowercase())
}

/// Replaces control characters, so that a case's command or output cannot drive the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\t' { '\u{fffd}' } else { c }).collect()
}
