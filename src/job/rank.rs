//! A rank of the MPI executor: the worker of one node of a whole-node job.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::context::{JobContext, JobInfo};
use super::work::{exit_code, work_alone};
use crate::case::Stop;
use crate::mpi::{self, Link, Ranks};
use crate::state::{Farm, Round};
use crate::store::fresh;
use crate::worker::{Signals, affinity};

pub fn run(info: &Path) -> Result<ExitCode> {
    // This node has not run the job's script, which would have done so.
    fresh::refresh_way_to(info);
    let bytes = fresh::read(info).with_context(|| format!("cannot read {}", info.display()))?;
    let info: JobInfo = postcard::from_bytes(&bytes)?;
    let round = Round::open(&Farm::find(&info.farm_dir)?, info.round)?;
    let context = JobContext { info, round };
    let signals = Signals::catch_in_job(None)?;
    crate::worker::follow(&context.info.relay, &signals)?;
    // A single rank has no one to talk to, and starting MPI could only fail.
    if context.nodes() == 1 {
        return work_alone(&context, signals);
    }
    let mut link = Link::open()?;
    match work(&context, &mut link, signals) {
        Ok(stop) => Ok(exit_code(&stop)),
        Err(error) => link.abort(&error),
    }
}

fn work(context: &JobContext, link: &mut Link, signals: Signals) -> Result<Stop> {
    let nodes = context.nodes();
    anyhow::ensure!(
        link.size() == nodes,
        "MPI started {} of {nodes} ranks together; the launcher does not suit this MPI library\n\
         help: set `launcher` in farm.toml, for example to \"mpirun\" or \"srun --mpi=pmix\"",
        link.size()
    );
    if context.round.plan.config.whole_node {
        // Launchers pin a rank to one core, which all its cases would inherit.
        affinity::set(&affinity::all())?;
    }
    let mut node = context.open(link.rank(), signals)?;
    if link.rank() != mpi::LEADER {
        link.send(mpi::LEADER, &node.host);
        return mpi::follow(link, node.worker);
    }
    let hosts =
        std::iter::once(node.host).chain((1..nodes).map(|rank| link.receive_from(rank))).collect();
    let mut ranks = Ranks::new(link);
    let stop = context.lead(hosts, &mut node.worker, &mut ranks);
    node.worker.close(&stop)?;
    ranks.dismiss(&stop);
    Ok(stop)
}
