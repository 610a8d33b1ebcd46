//! Finds the lines that are comments to farm, and instructions to another tool.

use std::ops::Range;

use super::{Location, Severity, Tally};
use crate::problem::Problem;

/// Directives that give options, and where those go here.
const OPTIONS: [(&str, &str); 5] = [
    ("#SBATCH", "move it to job_script.sh; in place of --array, write a line for each case"),
    (
        "#SWARM",
        "in job_script.sh, write -t as #SBATCH --cpus-per-task, -g as #SBATCH --mem, --time as \
         #SBATCH --time for a whole job, and --module as `module load`",
    ),
    ("#HQ", "set cpus_per_case, memory_per_case or case_timeout in farm.toml"),
    ("#PBS", "write it as an #SBATCH line in job_script.sh"),
    ("#BSUB", "write it as an #SBATCH line in job_script.sh"),
];

/// `case_lines` runs from the line of the first case to that of the last. `barrier` is the
/// verdict on a barrier among them.
pub(super) fn check(text: &str, case_lines: Range<usize>, barrier: Severity, tally: &mut Tally) {
    if !text.contains('#') {
        return;
    }
    for (number, line) in (1..).zip(text.lines()) {
        // `cat -n` numbers comments too.
        let line = line.trim_start_matches(|c: char| c.is_ascii_digit() || c.is_whitespace());
        if !line.starts_with('#') {
            continue;
        }
        let (at, (tool, rest)) = (Location::Line(number), first_word(line));
        if tool == "#DISBATCH" {
            of_disbatch(at, rest, case_lines.contains(&number).then_some(barrier), tally);
        } else if let Some((_, help)) = OPTIONS.iter().find(|(name, _)| *name == tool)
            && rest.starts_with('-')
        {
            tally.add(at, tool, Severity::Warn, || {
                Problem::new(format!("{tool} is a comment here, so `{rest}` has no effect"), *help)
            });
        }
    }
}

fn of_disbatch(at: Location, directive: &str, barrier: Option<Severity>, tally: &mut Tally) {
    let (keyword, rest) = first_word(directive);
    let keyword = keyword.to_ascii_uppercase();
    let severity = match keyword.as_str() {
        "PREFIX" | "SUFFIX" if rest.is_empty() => None,
        "BARRIER" => barrier,
        _ => Some(Severity::Refuse),
    };
    let Some(severity) = severity else { return };
    let (effect, help) = match keyword.as_str() {
        "PREFIX" => (
            "the lines would run without it",
            "put its text before each line, or set command = 'TEXT eval \"$COMM\"' in farm.toml"
                .into(),
        ),
        "SUFFIX" => (
            "the lines would run without it",
            "put its text after each line, or set command = 'eval \"$COMM\" TEXT' in farm.toml"
                .into(),
        ),
        "BARRIER" => (
            "nothing makes the cases after it wait for those before",
            "move one last step to final.sh, or write the stages as a workflow.dag".into(),
        ),
        "REPEAT" => (
            "its tasks would not run",
            format!(
                "write them with `farm sweep 'COMMAND {{i}}' i={} --append`, \
                 with {{i}} for $DISBATCH_REPEAT_INDEX",
                range_of_repeat(rest).unwrap_or("0..9".into())
            ),
        ),
        "PERENGINE" | "PERNODE" => (
            "its command would not run",
            "put a START command in a script, and name that with node_setup in farm.toml; \
             put a STOP command after `farm work` in job_script.sh"
                .into(),
        ),
        _ => return,
    };
    tally.add(at, &keyword, severity, || {
        Problem::new(
            format!("#DISBATCH {keyword} is a comment here, so {effect}"),
            format!("{help}; then delete this line"),
        )
    });
}

/// The indexes of `N [start S] [step D]`, as a range of `farm sweep`.
fn range_of_repeat(arguments: &str) -> Option<String> {
    let mut words = arguments.split_whitespace().peekable();
    let count: u64 = words.next()?.parse().ok()?;
    let mut option = |name: &str, default: u64| match words.next_if_eq(&name) {
        Some(_) => words.next()?.parse().ok(),
        None => Some(default),
    };
    let (start, step) = (option("start", 0)?, option("step", 1)?);
    let last = count.checked_sub(1)?.checked_mul(step)?.checked_add(start)?;
    Some(if step == 1 { format!("{start}..{last}") } else { format!("{start}..{last}..{step}") })
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}
