//! Finds the lines that count on their neighbours, as those of a script or a swarm file may.

use super::quoting::{Quotes, active_bytes};
use super::{Findings, Place, Verdict};
use crate::problem::Problem;
use crate::workload::table::lint::shell::{Token, is_assignment, tokens};

/// These change their own shell, and nothing else.
const SET_UP: [&str; 6] =
    ["cd ", "export ", "module load ", "module purge", "conda activate ", "source activate "];

pub(super) fn check(place: Place, line: &str, is_last: bool, findings: &mut Findings) {
    check_ending(place, line, findings);
    if is_last {
        return;
    }
    if line == "wait" {
        findings.add(place, "wait", Verdict::Warn, || {
            Problem::new(
                "`wait` is a case of its own here, so the lines after it wait for nothing",
                "delete it; if they must wait, move them to final.sh, or write a workflow.dag",
            )
        });
    } else if only_sets_up(line) {
        findings.add(place, "set-up", Verdict::Warn, || {
            Problem::new(
                format!("`{line}` is a case of its own here, so it does nothing for the others"),
                "put it before the command of each line, with &&; \
                 modules and exported variables can go in job_script.sh",
            )
        });
    }
}

fn check_ending(place: Place, line: &str, findings: &mut Findings) {
    let ends_in_operator = line.ends_with(['\\', '&', '|'])
        && active_bytes(line)
            .last()
            .is_some_and(|(at, _, quotes)| at + 1 == line.len() && quotes != Quotes::Single);
    if !ends_in_operator {
        return;
    }
    match ["\\", "&&", "||", "|"].into_iter().find(|ending| line.ends_with(ending)) {
        Some(ending) => {
            // Any other backslash may have lost the space that it escaped, and the rest fail aloud.
            let verdict = if line.ends_with(" \\") { Verdict::Refuse } else { Verdict::Warn };
            findings.add(place, ending, verdict, || {
                Problem::new(
                    format!("this line ends in {ending}, but the next one is a case of its own"),
                    match ending {
                        "\\" => r"join such lines: sed -i -e :a -e '/\\$/{N;s/\\\n//;ba}' table.dat",
                        _ => "join the two into one line",
                    },
                )
            });
        }
        None => findings.add(place, "&", Verdict::Warn, || {
            Problem::new(
                "this line ends in &, so its case succeeds at once, and its command is then killed",
                "remove the &, since farm runs the lines side by side; or end the line with `& wait`",
            )
        }),
    }
}

fn only_sets_up(line: &str) -> bool {
    let name = line.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let assigns = line.as_bytes().get(name.count()) == Some(&b'=');
    if !assigns && !SET_UP.iter().any(|start| line.starts_with(start)) {
        return false;
    }
    let line = line.trim_end_matches(';');
    !line.bytes().any(|byte| matches!(byte, b';' | b'&' | b'|' | b'(' | b'`' | b'>'))
        && !line.contains("$'")
        && tokens(line)
            .all(|token| matches!(token, Token::Word(word) if !assigns || is_assignment(word)))
}
