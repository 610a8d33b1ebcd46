//! What to do differently next time.

use super::figures::Figures;
use crate::case::Failure;
use crate::inspect::failures::Group;
use crate::inspect::suggestions;
use crate::rounds::Snapshot;
use crate::schedule::Rule;
use crate::wording::count;

pub fn for_next_run(snapshot: &Snapshot, figures: &Figures, groups: &[Group]) -> Vec<String> {
    let mut advice = Vec::from_iter(snapshot.stuck_cases.iter().map(|it| format!("Stuck: {it}.")));
    advice.extend(failures(groups));
    advice.extend(bad_node(figures));
    advice.extend(memory(snapshot, figures, groups));
    advice.extend(requests(snapshot));
    advice.extend(waste(snapshot, figures));
    advice.extend(snapshot.next_command().map(|command| format!("Next, type `{command}`.")));
    if advice.is_empty() {
        advice.push("Nothing stands out. Run the next farm like this one.".into());
    }
    advice
}

fn failures(groups: &[Group]) -> Option<String> {
    let Group { failure, cases, .. } = groups.first()?;
    let (cases, first) = (count(cases.len(), "case"), cases[0]);
    Some(format!(
        "{cases} failed with {failure}, the commonest cause. Start with `farm log {first}`."
    ))
}

fn bad_node(figures: &Figures) -> Option<String> {
    let (name, worst) = *figures.failing_nodes().first()?;
    let others = figures.nodes.iter().filter(|(other, _)| *other != name);
    let (ended, failed) =
        others.fold((0, 0), |(ended, failed), (_, it)| (ended + it.ended, failed + it.failed));
    let is_far_worse = worst.failed >= 5 && worst.failed * ended > 5 * (failed + 1) * worst.ended;
    is_far_worse.then(|| format!("Cases fail far more often on {name} than elsewhere. Try `--exclude={name}`, and tell the site."))
}

fn memory(snapshot: &Snapshot, figures: &Figures, groups: &[Group]) -> Option<String> {
    if groups.iter().any(|group| group.failure == Failure::OutOfMemory) {
        return Some("Cases ran out of memory. Ask for more in job_script.sh, give those cases a `#FARM mem=`, or set `max_memory_per_case` to have them tried with more.".into());
    }
    let (peak, asked) = (f64::from(*figures.peaks.last()?), figures.memory_asked?);
    let enough = (1.25 * peak / 100.0).ceil() * 100.0;
    // A case that has not run to its end may need any amount.
    let has_seen_all = snapshot.counts.pending + snapshot.counts.running == 0;
    if peak > 0.9 * asked {
        let hedge = if has_seen_all { "" } else { "at least " };
        return Some(format!(
            "A case reached {peak:.0} MB of the {asked:.0} MB asked for. Ask for {hedge}{enough:.0} MB."
        ));
    }
    let of_whom = if has_seen_all { "" } else { " for the cases so far" };
    (2.0 * enough < asked).then(|| {
        format!("No process of a case passed {peak:.0} MB, and {asked:.0} MB were asked for. If a case is one process, {enough:.0} MB would do{of_whom}, and jobs would start sooner.")
    })
}

/// What the cases of a table with requests have used. They have no one amount to be measured by.
fn requests(snapshot: &Snapshot) -> Vec<String> {
    let config = snapshot.round().map(|round| &round.plan.config);
    let config = config.filter(|it| snapshot.has_requests() && !it.workload.is_workflow());
    let sentences = config.and_then(|it| suggestions::requests(&snapshot.ledger, it).ok());
    sentences.into_iter().flatten().map(|sentence| format!("Measured: {sentence}.")).collect()
}

fn waste(snapshot: &Snapshot, figures: &Figures) -> Vec<String> {
    let (usage, mut advice) = (figures.usage, Vec::new());
    let percent = |hours: f64| 100.0 * hours / usage.held();
    if percent(usage.spent.killed) > 3.0 {
        let is_auto = snapshot.round().is_some_and(|round| round.plan.config.cutoff == Rule::Auto);
        let cutoff = if is_auto { "" } else { "`cutoff = \"auto\"`, or " };
        advice.push(format!("{:.0}% of the core-hours went to interrupted attempts. If the time limit ended them, use {cutoff}a longer time limit.", percent(usage.spent.killed)));
    }
    if percent(usage.idle) > 15.0 {
        advice.push(format!("{:.0}% of the core-hours were idle. Fewer or smaller jobs would each have more cases to even out.", percent(usage.idle)));
    }
    let Some(median) = figures.runtimes.get(figures.runtimes.len() / 2) else { return advice };
    if *median < 0.05 {
        advice.push("Most cases are so short that starting them is much of their cost. Do several in one line.".into());
    } else if figures.cpu_hours < 0.5 * usage.spent.useful {
        let busy = 100.0 * figures.cpu_hours / usage.spent.useful;
        advice.push(format!("Cases kept their CPUs {busy:.0}% busy. Unless they use `srun` or a GPU, give each fewer CPUs, or see what they wait for."));
    }
    advice
}
