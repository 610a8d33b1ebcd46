//! Errors and warnings that a user can act on.

/// An error or warning. `message` names the thing and the cause, and `help` the next step.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub message: String,
    pub help: String,
}

impl Problem {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into() }
    }

    /// `what` is the kind of farm.
    pub fn takes_no_push(what: &str) -> Self {
        Self::new(
            format!("{what} takes no pushed cases"),
            "pushes and --open need a table, run with `farm submit N -auto` or `farm run`",
        )
    }

    pub fn nothing_submitted() -> Self {
        Self::new("nothing has been submitted yet", "start with `farm submit N`")
    }

    /// Puts where the problem lies, such as `table.dat:4`, before its message.
    pub fn at(self, location: impl std::fmt::Display) -> Self {
        Self { message: format!("{location}: {}", self.message), ..self }
    }

    /// The message and the help on two lines, for a warning or a log.
    pub fn with_help(&self) -> String {
        format!("{}\nhelp: {}", self.message, self.help)
    }

    /// Logs the message and the help as a warning.
    pub fn warn(&self) {
        tracing::warn!("{}", self.with_help());
    }
}

/// An error with its causes, and the next step if one is known.
pub fn explain(error: &anyhow::Error) -> String {
    match error.downcast_ref::<Problem>() {
        Some(problem) => Problem::new(format!("{error:#}"), &problem.help).with_help(),
        None => format!("{error:#}"),
    }
}

/// Like [`explain`], but on one line, to stand within another message.
pub fn in_one_line(error: &anyhow::Error) -> String {
    explain(error).replace("\nhelp: ", "; ")
}
