//! What can go wrong, and how often it does under one seed.

use fastrand::Rng;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    CommandCrash,
    WorkerCrash,
    /// A follow-up job crashes, or the job of `final.sh` does.
    SmallJobCrash,
    /// Slurm starts a job again after its node has failed.
    Requeue,
    RequeueWhileRunning,
    Preemption,
    /// The user types `scancel`, for one job or its whole array.
    Cancel,
    /// The user types `farm kill`.
    Kill,
    /// The user types `farm drain`.
    Drain,
    /// A job is cancelled or requeued while it is suspended, and so gets no TERM.
    Suspension,
    /// A process stands still for seconds.
    Stall,
    /// A rename happens, and reports failure.
    LyingRename,
    StaleListing,
    /// A listing misses the names that have just changed.
    PartialListing,
    /// A node remembers for a minute that a name was missing.
    CachedAbsence,
    /// A read fails as it does when another node has just replaced the file.
    StaleHandle,
    /// The process dies in the middle of a write.
    TornWrite,
    /// A write fails part of the way, and the process lives.
    FullDisk,
    /// sbatch times out, and the job is in the queue.
    LostAnswer,
    /// sbatch times out, and there is no job.
    LostRequest,
    /// Any of Slurm's commands cannot connect.
    SlurmDown,
    /// The user types `farm resubmit` while the farm is live, or in two terminals.
    Impatience,
    CaseFailure,
    /// When one case runs out of memory, the kernel kills its neighbour too.
    InnocentKill,
}

impl Fault {
    /// Each fault strikes at most once in this many chances, on average.
    pub const ODDS: [(Self, u32); 24] = [
        (Self::CommandCrash, 80),
        (Self::WorkerCrash, 80),
        (Self::SmallJobCrash, 40),
        (Self::Requeue, 2),
        (Self::RequeueWhileRunning, 2),
        (Self::Preemption, 3),
        (Self::Cancel, 10),
        (Self::Kill, 25),
        (Self::Drain, 25),
        (Self::Suspension, 2),
        (Self::Stall, 30),
        (Self::LyingRename, 4),
        (Self::StaleListing, 2),
        (Self::PartialListing, 3),
        (Self::CachedAbsence, 1),
        (Self::StaleHandle, 50),
        (Self::TornWrite, 40),
        (Self::FullDisk, 40),
        (Self::LostAnswer, 2),
        (Self::LostRequest, 6),
        (Self::SlurmDown, 10),
        (Self::Impatience, 15),
        (Self::CaseFailure, 4),
        (Self::InnocentKill, 1),
    ];

    /// Whether a chain that meets it may stop short, and need the user.
    pub fn may_stop_chain(self) -> bool {
        use Fault::*;
        !matches!(
            self,
            Stall
                | LyingRename
                | StaleListing
                | PartialListing
                | CachedAbsence
                | StaleHandle
                | LostAnswer
                | Impatience
                | InnocentKill
        )
    }
}

pub struct Faults {
    odds: Vec<(Fault, u32)>,
    pub struck: Vec<Fault>,
}

impl Faults {
    /// Each seed has only some kinds, since with all at once few farms would get far.
    pub fn new(rng: &mut Rng) -> Self {
        let choose = |(fault, odds)| rng.bool().then(|| (fault, odds * rng.u32(1..=4)));
        Self { odds: Fault::ODDS.into_iter().filter_map(choose).collect(), struck: Vec::new() }
    }

    /// Whether this seed has that kind at all.
    pub fn has(&self, fault: Fault) -> bool {
        self.odds.iter().any(|(kind, _)| *kind == fault)
    }

    pub fn strikes(&mut self, fault: Fault, rng: &mut Rng) -> bool {
        let strikes = self.odds.iter().any(|(kind, odds)| *kind == fault && rng.u32(..*odds) == 0);
        self.struck.extend(strikes.then_some(fault));
        strikes
    }

    /// Keeps only the faults that must not stop a chain.
    pub fn ease(&mut self) {
        self.odds.retain(|(fault, _)| !fault.may_stop_chain());
    }
}
