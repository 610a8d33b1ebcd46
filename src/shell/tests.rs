use std::process::Command;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::Lexeme::{Pipe, Redirection, Separator, Word};
use super::*;

/// The arguments that bash gives to a command that is followed by `words`.
fn arguments_in_bash(words: &str) -> Vec<String> {
    let script = format!("show() {{ for it; do printf '%s\\0' \"$it\"; done; }}; show {words}");
    let output = Command::new("bash").env_remove("BASH_ENV").args(["-c", &script]).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{script}");
    String::from_utf8(output.stdout).unwrap().split_terminator('\0').map(String::from).collect()
}

/// Parts of words that bash leaves whole, whatever they expand to.
#[rustfmt::skip]
const PARTS: [&str; 17] = [
    "a", "é", "x#", r"\ ", r"\'", r"\;", r"\\", "''", r#"'"; \'"#, r#""a ' #\" (""#, "'$(' ",
    r#"$(echo "a)" | tr -d ' ')"#, r#""$(echo ")" '"')""#, "`echo 'a;b'`", r"`echo \`echo a\``",
    "$(( (1 + 2) * (3 > 1) ))", " ",
];

#[test]
fn a_line_splits_into_words_and_operators() {
    let line = r#"A=1 a "b c"$(d; e) <in 2>&1|f&&g # h"#;
    let start = [Word("A=1"), Word("a"), Word(r#""b c"$(d; e)"#), Redirection("<"), Word("in")];
    let end = [Word("2"), Redirection(">&"), Word("1"), Pipe, Word("f"), Separator, Word("g")];
    assert_eq!(Vec::from_iter(lex(line)), [&start[..], &end].concat());
}

#[test]
fn the_split_stops_where_it_would_be_a_guess() {
    for line in ["a (b) c", "a <<END b", "a $'b' c", "a 'b c", "a $(b c", "a `b c"] {
        assert_eq!(Vec::from_iter(lex(line)), [Word("a")], "{line}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn bash_reads_a_quoted_value_as_itself(value in r#"[aé =,%~*#!^{}$`'"\\;(\n\r\t-]{0,10}"#) {
        let on_one_line = quote_on_one_line(&value);
        prop_assert!(!on_one_line.contains(['\n', '\r']));
        let words = [quote(&value).unwrap().into(), quote_for_display(&value), on_one_line];
        prop_assert_eq!(arguments_in_bash(&words.join(" ")), [value.as_str(); 3]);
    }

    #[test]
    fn words_end_where_bash_ends_them(parts in vec(select(&PARTS[..]), 0..10)) {
        let line = parts.concat() + " # it's";
        let numbered = lex(&line).enumerate().map(|(number, lexeme)| match lexeme {
            Word(word) => format!("{number}:{word} "),
            other => panic!("{other:?} in {line}"),
        });
        let expected = arguments_in_bash(&line).into_iter().enumerate();
        let expected = Vec::from_iter(expected.map(|(number, it)| format!("{number}:{it}")));
        prop_assert_eq!(arguments_in_bash(&String::from_iter(numbered)), expected);
    }

    #[test]
    fn a_dollar_is_inert_where_bash_leaves_it_alone(
        parts in vec(select(&PARTS[..]), 0..6),
        opening in select(&["", "'", "\"", r"$'\'", "# ", "\"'", "'\""][..]),
    ) {
        let closing = opening.matches(['\'', '"']).next().unwrap_or_default();
        let line = format!("{} {opening}${{unset-yes}}{closing}", parts.concat());
        let dollar = Scanner::new(&line).filter(|piece| piece.text == "$").last().unwrap();
        let expands = arguments_in_bash(&line).last().is_some_and(|it| it.ends_with("yes"));
        prop_assert_eq!(dollar.within.is_inert(), !expands, "{}", line);
    }
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn the_pieces_of_any_text_add_up_to_it(text in r#"[aé ;|#$(){}`'"\\\n]{0,20}"#) {
        prop_assert_eq!(String::from_iter(Scanner::new(&text).map(|piece| piece.text)), &*text);
        prop_assert!(lex(&text).count() <= text.len());
    }
}
