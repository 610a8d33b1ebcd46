//! Finds the lines that count on their neighbours, as those of a script or a swarm file may.

use super::{Location, Severity, Tally};
use crate::problem::Problem;
use crate::shell::{Lexeme, Scanner, is_assignment, lex};

/// These change their own shell, and nothing else.
const SET_UP: [&str; 6] =
    ["cd ", "export ", "module load ", "module purge", "conda activate ", "source activate "];

pub(super) fn check(at: Location, line: &str, is_last: bool, tally: &mut Tally) {
    check_ending(at, line, tally);
    if is_last {
        return;
    }
    if line == "wait" {
        tally.add(at, "wait", Severity::Warn, || {
            Problem::new(
                "`wait` is a case of its own here, so the lines after it wait for nothing",
                "delete it; if they must wait, move them to final.sh, or write a workflow.dag",
            )
        });
    } else if only_sets_up(line) {
        tally.add(at, "set-up", Severity::Warn, || {
            Problem::new(
                format!("`{line}` is a case of its own here, so it does nothing for the others"),
                "put it before the command of each line, with &&; \
                 modules and exported variables can go in job_script.sh",
            )
        });
    }
}

fn check_ending(at: Location, line: &str, tally: &mut Tally) {
    let ends_in_operator = line.ends_with(['\\', '&', '|'])
        && Scanner::new(line).last().is_some_and(|it| it.text.len() == 1 && !it.within.is_inert());
    if !ends_in_operator {
        return;
    }
    match ["\\", "&&", "||", "|"].into_iter().find(|ending| line.ends_with(ending)) {
        Some(ending) => {
            // Only ` \` surely continues a line. Another backslash may have escaped a space that was
            // trimmed, and bash itself refuses a line that ends in an operator.
            let severity = if line.ends_with(" \\") { Severity::Refuse } else { Severity::Warn };
            tally.add(at, ending, severity, || {
                Problem::new(
                    format!("this line ends in {ending}, but the next one is a case of its own"),
                    match ending {
                        "\\" => r"join such lines: sed -i -e :a -e '/\\$/{N;s/\\\n//;ba}' table.dat",
                        _ => "join the two into one line",
                    },
                )
            });
        }
        None => tally.add(at, "&", Severity::Warn, || {
            Problem::new(
                "this line ends in &, so its case succeeds at once, and its command is then killed",
                "remove the &, since farm runs the lines side by side; or end the line with `& wait`",
            )
        }),
    }
}

fn only_sets_up(line: &str) -> bool {
    let assigns = is_assignment(line);
    if !assigns && !SET_UP.iter().any(|start| line.starts_with(start)) {
        return false;
    }
    let line = line.trim_end_matches(';');
    !line.bytes().any(|byte| matches!(byte, b';' | b'&' | b'|' | b'(' | b'`' | b'>'))
        && !line.contains("$'")
        && lex(line)
            .all(|lexeme| matches!(lexeme, Lexeme::Word(word) if !assigns || is_assignment(word)))
}
