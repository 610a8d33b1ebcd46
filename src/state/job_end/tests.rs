use super::*;
use crate::format::notes;
use crate::state::JobEnd::*;

/// Reads evidence from words such as `began closed told:Preempted slurm:Cancelled`.
fn evidence(words: &str) -> RunEvidence {
    let has = |word| words.split(' ').any(|it| it == word);
    let value = |key| words.split(' ').find_map(|word| word.strip_prefix(key));
    RunEvidence {
        has_begun: has("began"),
        has_closed: has("closed"),
        cause: value("told:").map(|it| serde_json::from_value(it.into()).unwrap()),
        was_requeued: has("requeued"),
        has_come_back: has("back"),
        was_suspended: has("suspended"),
        was_pruned: has("pruned"),
        final_state: value("slurm:")
            .map(|it| serde_json::from_value::<notes::FinalState>(it.into()).unwrap().into()),
    }
}

#[test]
fn the_records_alone_tell_why_a_job_ended_and_slurm_agrees() {
    for (records, slurm, end) in [
        ("began closed told:NoCaseLeft", "Other", Finished),
        ("began closed told:Signal", "Other", Finished),
        ("began closed told:TimeLimit", "Other", TimedOut),
        ("began told:TimeLimit", "TimedOut", TimedOut),
        ("began", "Other", Died),
        ("began closed told:Cancelled", "Cancelled", Cancelled),
        ("began told:Cancelled", "Cancelled", Cancelled),
        ("began suspended", "Cancelled", Cancelled),
        ("began closed told:NoCaseLeft suspended", "Cancelled", Cancelled),
        // PreemptMode=CANCEL, and a job that leaves in the grace time.
        ("began closed told:Preempted", "Preempted", Preempted),
        ("began closed told:Preempted", "Other", Preempted),
        ("", "Cancelled", CancelledInQueue),
        ("began closed told:Requeued", "Cancelled", CancelledInQueue),
        ("began closed told:Preempted requeued", "Cancelled", CancelledInQueue),
        ("pruned", "Cancelled", Pruned),
        ("began closed told:Requeued pruned", "Cancelled", Pruned),
        ("began closed told:Preempted requeued pruned", "Cancelled", Pruned),
        // scancel hit it as it started.
        ("began pruned", "Cancelled", Pruned),
        // It had started before it was listed, so scancel spared it.
        ("began closed told:NoCaseLeft pruned", "Other", Finished),
        ("began closed told:Cancelled pruned", "Cancelled", Cancelled),
    ] {
        assert_eq!(evidence(records).job_end(), end, "{records}");
        assert_eq!(evidence(&format!("{records} slurm:{slurm}")).job_end(), end, "{records}");
    }
}

#[test]
fn slurms_last_word_corrects_what_the_records_suggest() {
    for (records, alone, slurm, end) in [
        // Its launch failed, or its --deadline passed.
        ("", CancelledInQueue, "Other", Died),
        ("", CancelledInQueue, "TimedOut", TimedOut),
        ("began closed told:Requeued", CancelledInQueue, "Other", Died),
        // KILL came first, or the controller did not answer the job.
        ("began", Died, "Cancelled", Cancelled),
        ("began", Died, "Preempted", Preempted),
        ("began closed told:Signal", Finished, "Cancelled", Cancelled),
        // A gang scheduler's preemption looks like a cancel while the job ends.
        ("began closed told:Cancelled", Cancelled, "Preempted", Preempted),
        ("began closed told:Preempted", Preempted, "Cancelled", Cancelled),
        // Its node went down while it was suspended.
        ("began suspended", Cancelled, "Other", Died),
    ] {
        assert_eq!(evidence(records).job_end(), alone, "{records}");
        assert_eq!(evidence(&format!("{records} slurm:{slurm}")).job_end(), end, "{records}");
    }
}

#[test]
fn a_killed_workers_cases_are_blamed_unless_slurm_ended_the_job() {
    for (words, stop) in [
        ("began", None),
        ("began slurm:Other", None),
        ("began back", None),
        ("began told:Requeued back", None),
        ("began told:TimeLimit", None),
        ("began pruned slurm:Cancelled", None),
        ("began told:Cancelled", Some(Stop::Cancelled)),
        ("began slurm:Cancelled", Some(Stop::Cancelled)),
        ("began suspended", Some(Stop::Cancelled)),
        ("began suspended back", Some(Stop::Requeued)),
        ("began slurm:Preempted", Some(Stop::Preempted)),
        ("began told:Preempted requeued slurm:Cancelled", Some(Stop::Preempted)),
    ] {
        assert_eq!(evidence(words).worker_stop(None, false), stop, "{words}");
    }
}

#[test]
fn a_worker_that_only_saw_a_signal_gets_the_jobs_cause() {
    for (own, words, stop) in [
        (Stop::Signal, "began told:Requeued", Stop::Requeued),
        (Stop::Signal, "began slurm:TimedOut", Stop::TimeLimit),
        (Stop::Signal, "began closed told:Signal", Stop::Signal),
        (Stop::Cancelled, "began told:Cancelled slurm:Preempted", Stop::Preempted),
        (Stop::NoCaseLeft, "began told:Cancelled", Stop::NoCaseLeft),
    ] {
        assert_eq!(evidence(words).worker_stop(Some(own), true), Some(stop), "{words}");
    }
}
