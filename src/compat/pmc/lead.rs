//! Rank 0: it reads the DAG, sets up the other ranks, schedules, and merges the output.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use fs4::{FileExt, TryLockError};
use tracing::{error, info};

use super::node::{self, NodeRanks};
use super::pool::RankPool;
use super::rank::{HostRank, SetupFailure};
use super::records::Summary;
use super::source::PmcSource;
use super::stdio::{Merger, NoOutput};
use super::{PmcArgs, setup};
use crate::case::Stop;
use crate::executor::EventLoop;
use crate::mpi::{Link, Ranks};
use crate::problem::Problem;
use crate::schedule::Scheduler;
use crate::store::fresh;
use crate::text;
use crate::time::Timestamp;
use crate::wording::count;
use crate::worker::{Environment, Setup, Signals, Worker};
use crate::workload::dag::Dag;

/// Returns whether every task has succeeded.
pub fn run(args: &PmcArgs, link: &mut Link, signals: Signals, started: Timestamp) -> Result<bool> {
    let (ranks, bell) = (link.size(), link.add_bell());
    let nodes = node::gather((1..ranks).map(|_| link.receive()).collect(), args);
    let mut call_off = |_: &_| (1..ranks).for_each(|rank| link.send(rank, &HostRank::None));

    let read = || anyhow::Ok((lock(args)?, read_dag(&args.dag)?));
    let (_lock, dag) = read().inspect_err(&mut call_off)?;
    let deadline = args.deadline(started);
    let prepare = || {
        let setup =
            Setup { deadline, bell, ..setup(0, Box::new(NoOutput), Environment::default())? };
        let worker = Worker::open(setup, signals)?;
        anyhow::Ok((worker, Merger::open(args)?, PmcSource::new(args, &dag, &nodes)?))
    };
    let (mut worker, merger, mut source) = prepare().inspect_err(call_off)?;
    let (workers, hosts) = (count(ranks - 1, "worker"), count(nodes.len() - 1, "host"));
    info!("Starting workflow: {} for {workers} on {hosts}", count(dag.len(), "task"));

    let failure = set_up_ranks(link, &nodes);
    let mut all_ranks = Ranks::new(link);
    all_ranks.is_eager = true;
    let too_late = deadline.filter(|at| Timestamp::now() >= *at).map(|_| Stop::TimeLimit);
    let stop = failure.map(Stop::Error).or(too_late).unwrap_or_else(|| {
        let hosts = nodes.iter().map(|node| node.host).collect();
        let event_loop = EventLoop {
            scheduler: &mut Scheduler::strict(hosts),
            source: &mut source,
            worker: &mut worker,
            remote: &mut RankPool::new(&mut all_ranks, &nodes),
            shared_stats: None,
            on_settle: &mut |_| {},
        };
        event_loop.run()
    });
    all_ranks.dismiss(&stop);

    let (all_succeeded, tally, events) = source.close();
    match &stop {
        Stop::NoCaseLeft => {}
        Stop::TooManyFailures => error!("Max failures reached: Aborting workflow"),
        Stop::TimeLimit => error!("Max wall time exceeded: Aborting workflow"),
        _ => error!("{stop}: Aborting workflow"),
    }
    let merged = merger.merge(ranks).inspect_err(|error| error!("{error:#}"));
    let summary = Summary {
        is_ok: all_succeeded && merged.is_ok() && !matches!(stop, Stop::Error(_)),
        tasks: dag.len(),
        tally,
        started,
        wall_time: Timestamp::now() - started,
        slots: ranks as u32 - 1,
        cpus: nodes.iter().fold(0, |sum, node| sum.saturating_add(node.host.cpus)),
    };
    events.close(summary.is_ok);
    std::io::stdout().write_all(summary.record().as_bytes())?;
    summary.log();
    match summary.is_ok {
        true => info!("Workflow succeeded"),
        false => error!("Workflow failed"),
    }
    Ok(summary.is_ok)
}

/// Tells each rank its number on its node, and waits until all are set up. Returns the first
/// failure.
fn set_up_ranks(link: &mut Link, nodes: &[NodeRanks]) -> SetupFailure {
    for (host_rank, rank) in nodes.iter().flat_map(|node| node.ranks.iter().enumerate()) {
        link.send(*rank, &HostRank::Some(host_rank));
    }
    let failures: Vec<SetupFailure> = (1..link.size()).map(|_| link.receive().1).collect();
    failures.into_iter().flatten().next()
}

fn read_dag(path: &Path) -> Result<Dag> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Dag::parse(text::read_stream(path, text::LARGE_FILE)?, &name)
}

fn lock(args: &PmcArgs) -> Result<Option<File>> {
    let path: &Path = &args.dag;
    // A pipe that was held open for writing would never end.
    if args.nolock || !fresh::is_file(path) {
        return Ok(None);
    }
    // NFS gives an exclusive lock only to a writer, but the DAG may be read-only.
    let file = File::options().write(true).read(true).open(path).or_else(|_| File::open(path));
    let file = file.with_context(|| format!("cannot read {}", path.display()))?;
    let (cause, help) = match FileExt::try_lock(&file) {
        Ok(()) => return Ok(Some(file)),
        Err(TryLockError::WouldBlock) => ("another run has it".into(), "wait for that run to end"),
        Err(TryLockError::Error(error)) => {
            (error.to_string(), "if this file system has no locks, give --nolock")
        }
    };
    bail!(Problem::new(format!("Unable to lock DAG file {}: {cause}", path.display()), help))
}
