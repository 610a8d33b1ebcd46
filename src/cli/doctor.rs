//! `farm doctor`

use std::process::ExitCode;

use anyhow::Result;

use super::messages::collect_warnings;
use crate::inspect::doctor::{Doctor, EXAMINATIONS};
use crate::problem;
use crate::state::Farm;
use crate::state::plan::Size;
use crate::words::count;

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
        if place + 1 == EXAMINATIONS.len() && !errors.is_empty() {
            findings.push((topic, None));
            continue;
        }
        let (result, mut new) = collect_warnings(|| examine(&mut doctor));
        new.retain(|warning| !warnings.contains(warning));
        warnings.extend(new.clone());
        let error = result.err().map(|error| problem::explain(&error));
        errors.extend(error.clone());
        findings.push((topic, Some((error, new))));
    }

    for (topic, finding) in findings {
        let Some((error, mut warnings)) = finding else {
            say!("later    {topic}");
            continue;
        };
        warnings.retain(|warning| !errors.contains(warning));
        let verdict = if error.is_some() {
            "PROBLEM"
        } else if warnings.is_empty() {
            "ok"
        } else {
            "warning"
        };
        say!("{verdict:<9}{topic}");
        for line in error.iter().chain(&warnings).flat_map(|text| text.lines()) {
            say!("         {line}");
        }
    }
    match errors.len() {
        0 => say!("\nNothing stands in the way of `farm submit`."),
        problems => {
            say!("\n{} to mend. Then type `farm doctor` again.", count(problems, "problem"))
        }
    }
    Ok(ExitCode::from(u8::from(!errors.is_empty())))
}
