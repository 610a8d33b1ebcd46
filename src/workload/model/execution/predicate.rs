//! Wraps a predicate in a script that reports its answer, and tells false from a mistake.

use super::DataFiles;
use crate::shell::{Within, quote_on_one_line};

/// The variable that names the pipe for the answer. The answer is recorded before the predicate's
/// success is.
pub const ANSWER: &str = "FARM_ANSWER";
const SCRIPT: &str = include_str!("../../../../templates/predicate.sh");

pub fn script(predicate: &str, inputs: &[DataFiles]) -> String {
    let inputs = Vec::from_iter(inputs.iter().map(|files| files.words(Within::Line)));
    let predicate = quote_on_one_line(predicate);
    format!("farm_inputs=({}) farm_predicate={predicate}\n{SCRIPT}", inputs.join(" "))
}

/// Whether the answer that the script wrote to the pipe means true.
pub fn holds(answer: &[u8]) -> bool {
    answer == b"0\n"
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::workload::model::Parameter;

    fn answer(predicate: &str, inputs: &[DataFiles]) -> Option<bool> {
        let mut bash = Command::new("bash");
        bash.args(["-c", &script(predicate, inputs), "bash"]).env(ANSWER, "1").env("LC_ALL", "C");
        let output = bash.output().unwrap();
        output.status.success().then(|| holds(&output.stdout))
    }

    #[test]
    fn a_mistake_is_neither_true_nor_false() {
        for predicate in [
            "[ 1 -lt 2",
            "[ 1 -lt two ]",
            "test 1 -less 2",
            "((1 < ))",
            "[[ 1 -lt 2 ]",
            "echo 'unclosed",
            "grep -q x no-such-file",
            "cat no-such-file | grep -q x",
            "test \"$(no-such-program)\" = x",
            "no-such-program | grep -q x",
            "! no-such-program",
            "test -s $(<no-such-file)",
            "echo 'Traceback (most recent call last):' >&2; exit 1",
            "echo \"SyntaxError: '(' was never closed\" >&2; exit 1",
            "echo 'Execution halted' >&2; exit 1",
            "wc --line-count /dev/null",
            "sed -n 's/a' /dev/null",
            "cat / | grep -q x",
            "grep -E '(' /dev/null | grep -q x",
            "echo 'unknown option' >&2; exit 64",
            "kill -KILL $BASHPID",
        ] {
            assert_eq!(answer(predicate, &[]), None, "{predicate}");
        }
    }

    #[test]
    fn a_predicate_may_talk_and_may_say_no_with_a_code_of_its_own() {
        for (predicate, holds) in [
            ("echo converged >&2", true),
            ("echo not yet >&2; false", false),
            ("echo 'relative error: 0.3' >&2; false", false),
            ("echo a | cmp - /dev/null", false),
            ("exit 20", false),
            ("test -e no-such-file", false),
            ("cat no-such-file 2>/dev/null | grep -q x", false),
            ("test -n \"$(printf 'a\\0')\" # it's a comment\n", true),
        ] {
            assert_eq!(answer(predicate, &[]), Some(holds), "{predicate}");
        }
    }

    #[test]
    fn a_predicate_whose_input_is_gone_has_no_answer() {
        let gone = Parameter { name: "gone".into(), extension: String::new(), list: Some(200) };
        assert_eq!(answer("false", &[DataFiles::of(&gone)]), None);
    }
}
