//! `farm add` and `farm drain`

use std::num::NonZeroU32;

use anyhow::Result;

use crate::rounds::steer;
use crate::state::Farm;
use crate::wording::count;

#[derive(clap::Args)]
pub struct Args {
    /// How many more jobs, or nodes with `whole_node = true`
    #[arg(value_name = "N")]
    size: NonZeroU32,
}

pub fn add(farm: &Farm, args: &Args) -> Result<()> {
    let (array, jobs) = steer::add(farm, args.size.get())?;
    say!("Added {} to this round, as array {array}.", count(jobs, "job"));
    Ok(())
}

pub fn drain(farm: &Farm) -> Result<()> {
    match steer::drain(farm)? {
        true => say!(
            "Running cases will end, no more will start, and queued jobs are cancelled.\nNext: farm wait"
        ),
        false => say!("Nothing of this farm is running or queued."),
    }
    Ok(())
}
