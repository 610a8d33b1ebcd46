//! sbatch's `--signal`, by which a job asks for a warning before its time limit.

use anyhow::Result;
use nix::sys::signal::Signal;

use super::{JobId, Options, command};

/// Splits `[R][B][:]SIGNAL[@SECONDS]` into the letters and what follows their colon.
fn parts(options: &Options) -> Option<(&str, &str)> {
    let value = options.value("signal")?;
    let rest = value.trim_start_matches(['R', 'r', 'B', 'b']);
    Some((&value[..value.len() - rest.len()], rest.strip_prefix(':').unwrap_or(rest)))
}

/// The signal that the job has asked for.
pub fn warning_signal(options: &Options) -> Option<Signal> {
    signal_named(parts(options)?.1.split('@').next()?)
}

/// Reads a signal as Slurm does: a number, or a name with or without `SIG`.
pub fn signal_named(name: &str) -> Option<Signal> {
    let name = name.trim().to_uppercase();
    match name.parse::<i32>() {
        Ok(number) => Signal::try_from(number).ok(),
        Err(_) => format!("SIG{}", name.trim_start_matches("SIG")).parse().ok(),
    }
}

/// Returns a `--signal` that sends the warning to the batch script instead of the job's steps.
/// `None` if there is no warning, or it already goes there.
pub fn warning_for_batch_script(options: &Options) -> Option<String> {
    let (flags, rest) = parts(options).filter(|(flags, _)| !flags.contains(['B', 'b']))?;
    warning_signal(options).map(|_| format!("--signal={flags}B:{rest}"))
}

/// Sends a signal to the steps of one job of an array.
pub fn signal_steps(array: JobId, index: u32, signal: Signal) -> Result<()> {
    let words = [format!("--signal={}", signal as i32), format!("{array}_{index}")];
    command::stdout(command::new("scancel").args(words))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_sent_to_the_batch_script() {
        for (value, signal, argument) in [
            ("USR1", Some(Signal::SIGUSR1), Some("B:USR1")),
            ("sigusr2@90", Some(Signal::SIGUSR2), Some("B:sigusr2@90")),
            ("R:15@300", Some(Signal::SIGTERM), Some("RB:15@300")),
            ("B:SIGINT@60", Some(Signal::SIGINT), None),
            ("br:URG", Some(Signal::SIGURG), None),
            ("RUSR1", Some(Signal::SIGUSR1), Some("RB:USR1")),
            ("NONSENSE@5", None, None),
        ] {
            let options = Options::from_args(&[format!("--signal={value}")]).unwrap();
            assert_eq!(warning_signal(&options), signal, "{value}");
            let argument = argument.map(|value| format!("--signal={value}"));
            assert_eq!(warning_for_batch_script(&options), argument, "{value}");
        }
    }
}
