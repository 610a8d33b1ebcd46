//! `farm doctor`

use std::process::ExitCode;

use anyhow::Result;

use super::messages::collect_warnings;
use crate::inspect::doctor::{Doctor, EXAMINATIONS};
use crate::problem;
use crate::state::{Farm, Size};
use crate::wording::count;

#[derive(clap::Args)]
pub struct Args {
    /// The N that you mean to submit [default: the least possible]
    #[arg(value_name = "N", allow_negative_numbers = true)]
    size: Option<Size>,
}

pub fn run(farm: &Farm, args: &Args) -> Result<ExitCode> {
    let (mut doctor, mut findings) = (Doctor::new(farm, args.size)?, Vec::new());
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    for (place, (topic, examine)) in EXAMINATIONS.into_iter().enumerate() {
        let is_skipped = place + 1 == EXAMINATIONS.len() && !errors.is_empty();
        let (result, mut new) =
            collect_warnings(|| if is_skipped { Ok(()) } else { examine(&mut doctor) });
        new.retain(|warning| !warnings.contains(warning));
        warnings.extend(new.clone());
        let error = result.err().map(|error| problem::explain(&error));
        errors.extend(error.clone());
        findings.push((topic, is_skipped, error, new));
    }

    for (topic, is_skipped, error, mut warnings) in findings {
        // One examination may warn of what another reports as an error.
        warnings.retain(|warning| !errors.contains(warning));
        let label = match error {
            Some(_) => "PROBLEM",
            None if is_skipped => "later",
            None if warnings.is_empty() => "ok",
            None => "warning",
        };
        say!("{label:<9}{topic}");
        for line in error.iter().chain(&warnings).flat_map(|text| text.lines()) {
            say!("         {line}");
        }
    }
    match errors.len() {
        0 => say!("\nNothing stands in the way of `farm submit`."),
        n => say!("\n{} to mend. Then type `farm doctor` again.", count(n, "problem")),
    }
    Ok(ExitCode::from(u8::from(!errors.is_empty())))
}
