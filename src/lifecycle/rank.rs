//! A rank of the MPI executor: the worker of one node of a whole-node job.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::job::{exit_code, work_alone};
use super::station::{Briefing, Station};
use crate::case::Stop;
use crate::farm::Farm;
use crate::farm::round::Round;
use crate::mpi::{self, Link, Ranks};
use crate::store::fresh;
use crate::worker::{Signals, affinity};

pub fn run(briefing: &Path) -> Result<ExitCode> {
    // This node has not run the job's script, which would have done so.
    fresh::refresh_way_to(briefing);
    let bytes =
        fresh::read(briefing).with_context(|| format!("cannot read {}", briefing.display()))?;
    let briefing: Briefing = postcard::from_bytes(&bytes)?;
    let round = Round::open(&Farm::find(&briefing.farm_dir)?, briefing.round)?;
    let station = Station { briefing, round };
    let signals = Signals::catch_in_job(None)?;
    crate::worker::follow(&station.briefing.relay, &signals)?;
    // A single rank has no one to talk to, and starting MPI could only fail.
    if station.nodes() == 1 {
        return work_alone(&station, signals);
    }
    let mut link = Link::open()?;
    match work(&station, &mut link, signals) {
        Ok(stop) => Ok(exit_code(&stop)),
        Err(error) => link.abort(&error),
    }
}

fn work(station: &Station, link: &mut Link, signals: Signals) -> Result<Stop> {
    let nodes = station.nodes();
    anyhow::ensure!(
        link.size() == nodes,
        "MPI started {} of {nodes} ranks together; the launcher does not suit this MPI library\n\
         help: set `launcher` in farm.toml, for example to \"mpirun\" or \"srun --mpi=pmix\"",
        link.size()
    );
    if station.round.plan.config.whole_node {
        // Launchers pin a rank to one core, which all its cases would inherit.
        affinity::set(&affinity::all())?;
    }
    let mut node = station.open(link.rank(), signals)?;
    if link.rank() != mpi::LEADER {
        link.send(mpi::LEADER, &node.host);
        let stop = mpi::follow(link, &mut node.worker);
        node.worker.close(&stop)?;
        mpi::leave(link);
        return Ok(stop);
    }
    let offers =
        std::iter::once(node.host).chain((1..nodes).map(|rank| link.receive_from(rank))).collect();
    let mut crew = Ranks::new(link);
    let stop = station.lead(offers, &mut node.worker, &mut crew);
    node.worker.close(&stop)?;
    crew.dismiss(&stop);
    Ok(stop)
}
