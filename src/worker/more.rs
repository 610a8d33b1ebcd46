//! Decides whether a case that has run out of memory or of time is to run again with more.
//!
//! The kernel only counts the kills in a job. It may pick any case's process, and a wrapper may turn
//! the kill into any exit code. So each case that fails while the count rises is a suspect.

use std::time::Duration;

use crate::case::{Again, Failure, Outcome};
use crate::request::{Capacity, Request};
use crate::schedule::had_whole_job;

/// Less than this many times what a case has had is not worth another whole job, or a whole node.
const WORTH_A_TRY: f64 = 1.1;

/// The most that a case may be given.
#[derive(Debug, Default, Clone, Copy)]
pub struct Allowance {
    /// In megabytes.
    pub memory: Option<u32>,
    pub time: Option<Duration>,
    /// The most that this job or a larger one could have. A case tries that before it asks for more.
    pub ceiling: Capacity,
}

/// What is known of an attempt that failed while something in its job ran out of memory.
#[derive(Clone, Copy)]
pub struct Suspect {
    /// The megabytes that it held, and the most that one of its processes used.
    pub held: u32,
    pub peak: u32,
    /// Whether no other case ran beside it.
    pub was_alone: bool,
    pub is_second_try: bool,
}

impl Allowance {
    /// Judges a suspect on a node with so many megabytes.
    pub fn after_kill(&self, suspect: Suspect, node: u32) -> Outcome {
        let Suspect { held, peak, was_alone, is_second_try } = suspect;
        if !(peak > held || was_alone || is_second_try) {
            return Outcome::Again(Again::AsSuspect);
        }
        let had = if was_alone { held.max(node) } else { held.max(peak) };
        let mut more = held.max(1);
        while more <= had && more < u32::MAX {
            more = more.saturating_mul(2);
        }
        if f64::from(self.ceiling.room.memory) > WORTH_A_TRY * f64::from(had) {
            more = more.min(self.ceiling.room.memory);
        }
        match more.min(self.memory.unwrap_or(0)) {
            more if more > had => Outcome::Again(Again::WithMemory(more)),
            _ => Outcome::Failed(Failure::OutOfMemory),
        }
    }

    /// Judges a case that has outlasted its time.
    pub fn after_timeout(&self, request: &Request) -> Outcome {
        let had = request.time.unwrap_or_default();
        self.twice(had, had).unwrap_or(Outcome::Failed(request.timeout))
    }

    /// Judges a case that the end of a job, which had `window` for cases, has cut off.
    pub fn after_cut_off(&self, request: &Request, ran: Duration, window: Duration) -> Outcome {
        let had = ran.max(request.promise.unwrap_or_default());
        let again = || self.twice(had, had.mul_f64(WORTH_A_TRY));
        had_whole_job(ran, window).then(again).flatten().unwrap_or(Outcome::Interrupted)
    }

    fn twice(&self, had: Duration, too_little: Duration) -> Option<Outcome> {
        let ceiling = Some(self.ceiling.time).filter(|it| *it > had.mul_f64(WORTH_A_TRY));
        let more = (2 * had).min(self.time?).min(ceiling.unwrap_or(Duration::MAX));
        let more = Some(more).filter(|more| *more > too_little)?;
        Some(Outcome::Again(Again::WithSeconds(more.as_secs_f64().ceil() as u32)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::{Gpus, Room};

    const ALLOWED: Allowance = Allowance {
        memory: Some(1000),
        time: Some(Duration::from_secs(150)),
        ceiling: Capacity {
            room: Room { cpus: 1, memory: 4000, gpus: Gpus::NONE },
            time: Duration::MAX,
        },
    };

    fn memory(megabytes: u32) -> Outcome {
        Outcome::Again(Again::WithMemory(megabytes))
    }

    #[test]
    fn a_suspect_is_judged_by_its_peak_its_company_or_a_second_try() {
        let one = Suspect { held: 50, peak: 40, was_alone: false, is_second_try: false };
        let judge = |suspect| ALLOWED.after_kill(suspect, 300);
        assert_eq!(judge(one), Outcome::Again(Again::AsSuspect));
        assert_eq!(judge(Suspect { is_second_try: true, ..one }), memory(100));
        assert_eq!(judge(Suspect { peak: 60, ..one }), memory(100));
        assert_eq!(judge(Suspect { peak: 130, ..one }), memory(200));
        assert_eq!(judge(Suspect { was_alone: true, ..one }), memory(400));
    }

    #[test]
    fn memory_grows_to_the_limit_and_tries_a_node_that_cannot_grow() {
        let holding = |held| Suspect { held, peak: held, was_alone: false, is_second_try: true };
        assert_eq!(ALLOWED.after_kill(holding(800), 900), memory(1000));
        assert_eq!(ALLOWED.after_kill(holding(1000), 2000), Outcome::Failed(Failure::OutOfMemory));
        let mut fixed = ALLOWED;
        fixed.ceiling.room.memory = 700;
        assert_eq!(
            [400, 700].map(|it| fixed.after_kill(holding(it), 700)),
            [700, 1000].map(memory)
        );
    }

    #[test]
    fn time_doubles_up_to_the_limit() {
        let (seconds, again) = (Duration::from_secs, |it| Outcome::Again(Again::WithSeconds(it)));
        let timeout = |time| {
            ALLOWED.after_timeout(&Request { time: Some(seconds(time)), ..Request::ONE_CPU })
        };
        let failed = Outcome::Failed(Failure::Timeout);
        assert_eq!([50, 100, 150].map(timeout), [again(100), again(150), failed]);
        let cut_off =
            |ran, window| ALLOWED.after_cut_off(&Request::ONE_CPU, seconds(ran), seconds(window));
        assert_eq!(cut_off(57, 57), again(114));
        assert_eq!([cut_off(30, 57), cut_off(147, 147)], [Outcome::Interrupted; 2]);
    }
}
